"""The passes, in order."""

from contextlib import suppress
from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import by_array, collect
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.linear import linear
from kgbuild.analysis.parallelism import Serial, scalar_parallelism
from kgbuild.ir.build import ONE, ZERO, all_of, any_of, fresh_name
from kgbuild.ir.nodes import TRUE, Array, Body, Dim, Expr, For, Load, Repeat, Space, Var
from kgbuild.ir.site import Log, Plan, Planned, Region, Variant
from kgbuild.ir.types import I64
from kgbuild.ir.verify import verify
from kgbuild.ir.walk import has_load, kernels, rename_arrays, statements, variables
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform.accumulators import hold_accumulators
from kgbuild.transform.closed_forms import replace_inductions, sink_last_values
from kgbuild.transform.conditional_scalars import reset_conditional_scalars
from kgbuild.transform.events import Settled, as_stores, settle_exits
from kgbuild.transform.fission import split_updates_from_uses
from kgbuild.transform.float_checks import check_floats
from kgbuild.transform.fusion import fuse_kernels
from kgbuild.transform.lanes import share_inner_sums
from kgbuild.transform.layout import shape_scratch
from kgbuild.transform.ordering import finish_order, keep_order
from kgbuild.transform.pivots import split_at_pivots
from kgbuild.transform.polyhedral.rescheduling import reschedule
from kgbuild.transform.portable import with_portable_maths
from kgbuild.transform.preload import preload_indices
from kgbuild.transform.privatise import privatise
from kgbuild.transform.producers import inline_producers
from kgbuild.transform.recurrences import spread_recurrences
from kgbuild.transform.schedule import Scheduler
from kgbuild.transform.simplify import simplify
from kgbuild.transform.snapshots import resolve_overlaps
from kgbuild.transform.structure import restructure

_MOST_INDIRECTIONS = 3


def normalise(region: Region) -> tuple[Body, dict[Var, Load], tuple[Expr, ...]]:
    verify(region.body)
    body, requirements = restructure(region.body, region.inputs)
    body = simplify(body, region.outputs)
    preloads: dict[Var, Load] = {}
    for _ in range(_MOST_INDIRECTIONS):
        body, found = preload_indices(body, region.inputs | preloads.keys())
        if not found:
            break
        preloads |= found
        body = simplify(body, region.outputs)
    for run_pass in (replace_inductions, sink_last_values):
        if (changed := run_pass(body)) != body:
            body = simplify(changed, region.outputs)
    body = reset_conditional_scalars(body, region.outputs)
    verify(body)
    return body, preloads, region.requirements + requirements


def alias_classes(body: Body, inputs: frozenset[Var]) -> tuple[tuple[Array, int], ...]:
    """Arrays that are all used at one element a point may be the same array, like x in x = x + y.

    No other point touches the element, so only the order of one point's statements matters.
    """
    classes: dict[object, list[Array]] = {}
    for array, accesses in by_array(collect(body)).items():
        uses = {(access.indices, tuple(access.axes)) for access in accesses}
        indices, axes = uses.pop()
        counters = [axis.counter for axis in axes]
        if not uses and counters and _is_one_to_one(counters, indices, inputs):
            classes.setdefault((array.type, indices), []).append(array)
    shared = [arrays for arrays in classes.values() if any(array.may_alias for array in arrays)]
    return tuple((a, number) for number, arrays in enumerate(shared) if arrays[1:] for a in arrays)


def _is_one_to_one(counters: list[Var], indices: tuple[Expr, ...], inputs: frozenset[Var]) -> bool:
    moving = [[t for t in linear(index).terms if not variables(t) <= inputs] for index in indices]
    fixed_rest = not has_load(*indices) and variables(*indices) <= inputs.union(counters)
    return fixed_rest and all([counter] in moving for counter in counters)


def uncounted_loops(body: Body) -> dict[int, Serial]:
    """Loops that the scheduler does not even try."""
    found = {}
    for stmt in statements(body):
        if isinstance(stmt, Repeat):
            reason = "its number of iterations is not known when it starts"
            found[stmt.line] = Serial(Verdict.EARLY_EXIT, reason)
        elif isinstance(stmt, For) and effects.escaping_breaks(stmt.body):
            verdict = scalar_parallelism(stmt, frozenset())
            found |= {stmt.line: verdict} if isinstance(verdict, Serial) else {}
    return found


def _with_isl_schedule(plan: Plan, body: Body, region: Region) -> Plan | None:
    """For a plan that has no threads, or has them for some values only."""
    hopeful = plan.variants[:1] if plan.variants[0].has_threads else ()
    if plan.log or (hopeful and (plan.variants[-1].condition == TRUE or plan.alias_classes)):
        return None
    inputs = plan.inputs.union(variable for variable, _ in plan.preloads)
    body = resolve_overlaps(body, Context(inputs, may_assume=False), [])
    found = reschedule(body, inputs, region.outputs, region.dead_arrays)
    if not found or (hopeful and found.has_inner_sites):
        return None
    steps = finish_order(found.steps) if region.reproducible else found.steps
    verify(steps)
    return replace(
        plan,
        variants=(*hopeful, Variant(steps, serial=body, is_by_isl=True)),
        requirements=plan.requirements + found.requirements,
        alias_classes=(),
        is_for_devices=found.has_inner_sites,
    )


def plan_region(region: Region, launcher_loops: bool = False) -> Planned:
    """With `launcher_loops`, outermost serial loops run in the launcher, around kernels."""
    body, preloads, requirements = normalise(region)
    inputs, settled = region.inputs.union(preloads), Settled()
    if region.exits:
        body, settled = settle_exits(body, region.exits, inputs)
        body = simplify(body, region.outputs)
        requirements += tuple(dict.fromkeys(settled.requirements))
    body = split_updates_from_uses(body, inputs, region.outputs)
    # While loops are scheduled, the log is like any array of the program's.
    log = Array(fresh_name("_log"), I64, (Dim(ZERO, None, ONE),), present=any_of(settled.logging))
    own_log = replace(log, space=Space.SCRATCH)
    if region.reproducible:
        body, limits = keep_order(with_portable_maths(body), inputs)
        requirements += limits

    swapped: list[bool] = []

    def schedule(may_assume: bool) -> tuple[Variant, dict[int, Serial]]:
        context = Context(inputs, may_assume)
        conditions: list[Expr] = []
        prepared = (
            body if may_assume or settled.kept else split_at_pivots(body, inputs, region.outputs)
        )
        prepared = resolve_overlaps(prepared, context, conditions)
        prepared = as_stores(prepared, log, region.exits) if settled.kept else prepared
        prepared = privatise(prepared, context, region.dead_arrays, conditions)
        scheduler = Scheduler(conditions)
        steps = scheduler.run(prepared, context, region.outputs, launcher_loops)
        steps = fuse_kernels(steps)
        in_order = steps
        steps = steps if region.reproducible else inline_producers(steps)
        moved_reads = steps != in_order
        steps = steps if region.reproducible else hold_accumulators(steps)
        steps = share_inner_sums(steps, inputs)
        serial: Body = ()
        if not any(kernel.axes for kernel in kernels(steps)):
            serial = steps
            steps = spread_recurrences(steps, context, may_reorder=not region.reproducible)
            moved_reads |= steps != serial
        steps = finish_order(steps) if region.reproducible else steps
        steps = shape_scratch(steps, inputs)
        steps = rename_arrays(steps, {log: own_log}) if settled.kept else steps
        verify(steps)
        swapped.append(scheduler.swapped_statements or moved_reads)
        return Variant(steps, all_of(conditions), serial), scheduler.obstacles

    hopeful, obstacles = schedule(may_assume=True)
    variants = [hopeful]
    if hopeful.condition != TRUE:
        sure, _ = schedule(may_assume=False)
        if not hopeful.has_threads:
            variants = [sure]
        elif sure.has_threads:
            variants.append(sure)
    obstacles = uncounted_loops(body) | obstacles
    plan = Plan(
        variants=tuple(variants),
        preloads=tuple(preloads.items()),
        inputs=region.inputs,
        outputs=region.outputs & effects.assigned(body),
        requirements=requirements,
        alias_classes=() if any(swapped) else alias_classes(body, inputs),
        log=Log(own_log, (), is_for_stops_only=False) if settled.kept else None,
        may_fuse=not region.reproducible,
    )
    with suppress(Refusal):
        plan = _with_isl_schedule(plan, body, region) or plan
    if region.checks_floats:
        plan = check_floats(plan, has_callees=False)
    return Planned(plan, {line: (why.verdict, why.reason) for line, why in obstacles.items()})
