"""The passes for a region with inlined calls and events, in order."""

from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.parallelism import Serial, scalar_parallelism
from kgbuild.ir.build import ONE, ZERO, all_of, any_of, fresh_name
from kgbuild.ir.events import Exit, ExitKind
from kgbuild.ir.nodes import Array, Body, Dim, Expr, For, Load, Space, Var
from kgbuild.ir.site import Ensemble, Log, Plan, Planned, Region, Variant
from kgbuild.ir.types import I64
from kgbuild.ir.verify import verify
from kgbuild.ir.walk import kernels, loops, rename_arrays
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform import events
from kgbuild.transform.conditional_scalars import reset_in_every_loop
from kgbuild.transform.ensemble import isolate
from kgbuild.transform.ensemble_kernel import EnsembleScheduler
from kgbuild.transform.float_checks import check_floats
from kgbuild.transform.fusion import fuse_kernels
from kgbuild.transform.lanes import share_inner_sums
from kgbuild.transform.latches import assume_latched
from kgbuild.transform.layout import UnknownSize, shape_scratch
from kgbuild.transform.limits import limit_temporaries
from kgbuild.transform.nesting import NestingScheduler
from kgbuild.transform.ordering import finish_order, keep_order
from kgbuild.transform.planner import alias_classes, normalise, uncounted_loops
from kgbuild.transform.portable import with_portable_maths
from kgbuild.transform.presumption import presume_private
from kgbuild.transform.privatise import privatise
from kgbuild.transform.simplify import remove_unread_temporaries, simplify
from kgbuild.transform.snapshots import resolve_overlaps


@dataclass(frozen=True)
class LinkedPlan:
    planned: Planned
    ruled_out: tuple[Exit, ...]  # by values at the launch
    abandons: bool
    presumed: tuple[str, ...] = ()  # scalars that kernels check to be private

    def is_held_back_by_scalar(self, line: int) -> bool:
        verdict, _ = self.planned.obstacles.get(line, (None, ""))
        return verdict is Verdict.SCALAR_DEPENDENCE


def plan_linked(region: Region, ensemble: Ensemble | None = None, line: int = 0) -> LinkedPlan:
    """With the `line` of the site's loop, scalars that keep it serial may be presumed private."""
    region = region if ensemble else assume_latched(region)
    keyed, prints = events.add_keys(region.body, region.prints)
    body, preloads, requirements = normalise(replace(region, body=keyed))
    region = replace(region, body=body, prints=prints, requirements=requirements)

    def attempt(presumes: bool) -> LinkedPlan:
        try:
            return _plan(region, preloads, ensemble, presumes, guesses_sizes=False)
        except UnknownSize:
            return _plan(region, preloads, ensemble, presumes, guesses_sizes=True)

    proven = attempt(presumes=False)
    if ensemble or not proven.is_held_back_by_scalar(line):
        return proven
    try:
        presumed = attempt(presumes=True)
    except Refusal:
        return proven
    return proven if line in presumed.planned.obstacles else presumed


def _is_serial_by_scalars(body: Body) -> bool:
    """Whether all its loops are inside one that no work on arrays could make parallel."""
    nests = [stmt for stmt in body if loops((stmt,))]
    if len(nests) != 1 or not isinstance(nests[0], For):
        return False
    return isinstance(scalar_parallelism(nests[0], frozenset()), Serial)


def _plan(
    region: Region,
    preloads: dict[Var, Load],
    ensemble: Ensemble | None,
    presumes: bool,
    guesses_sizes: bool,
) -> LinkedPlan:
    """For a region that is normalised."""
    body, requirements = region.body, region.requirements
    inputs = region.inputs.union(preloads)
    presumed: tuple[str, ...] = ()
    if presumes:
        body, presumed = presume_private(body, len(region.exits))
        if not presumed:
            raise Refusal(Verdict.SCALAR_DEPENDENCE, "no scalar looks private")
        region = replace(region, exits=(*region.exits, Exit(ExitKind.CHECK, 0)))
    if guesses_sizes:
        body = limit_temporaries(body, inputs, len(region.exits))
        region = replace(region, exits=(*region.exits, Exit(ExitKind.CHECK, 0)))
    body, settled = events.settle_exits(events.size_temporaries(body, inputs), region.exits, inputs)
    body, switches = reset_in_every_loop(simplify(body, region.outputs), inputs)
    body = remove_unread_temporaries(simplify(body, region.outputs), region.outputs)
    requirements += tuple(switches)
    isolated = ensemble and isolate(body, ensemble, inputs, region.reproducible)
    if isolated:
        body, requirements = isolated.body, requirements + isolated.requirements
    if region.reproducible:
        body, limits = keep_order(with_portable_maths(body), inputs)
        requirements += limits
    # While loops are scheduled, the log is like any array of the program's.
    log = Array(fresh_name("_log"), I64, (Dim(ZERO, None, ONE),), present=any_of(settled.logging))
    own_log = replace(log, space=Space.SCRATCH)

    def schedule(may_assume: bool) -> tuple[Variant, NestingScheduler]:
        context = Context(inputs, may_assume)
        conditions: list[Expr] = []
        prepared = events.as_stores(resolve_overlaps(body, context, conditions), log, region.exits)
        if isolated or not _is_serial_by_scalars(prepared):
            prepared = privatise(prepared, context, region.dead_arrays, conditions)
        scheduler = NestingScheduler(conditions, region.reproducible)
        if isolated:
            scheduler = EnsembleScheduler(conditions, region.reproducible, isolated)
        steps = scheduler.run(prepared, context, region.outputs, launcher_loops=False)
        if any(kernel.axes for kernel in kernels(steps)):
            steps = steps if isolated else share_inner_sums(fuse_kernels(steps), inputs)
            steps = finish_order(steps) if region.reproducible else steps
            steps = rename_arrays(shape_scratch(steps, inputs), {log: own_log})
            verify(steps)
        return Variant(steps, all_of(conditions)), scheduler

    variant, scheduler = schedule(may_assume=True)
    variants = (
        (variant, schedule(may_assume=False)[0]) if scheduler.assumes_switches else (variant,)
    )
    obstacles = uncounted_loops(body) | scheduler.obstacles
    is_for_stops = all(each.kind is ExitKind.STOP for each in settled.kept)
    plan = Plan(
        variants=(variant, *(each for each in variants[1:] if each.has_threads)),
        preloads=tuple(preloads.items()),
        inputs=region.inputs,
        outputs=region.outputs & effects.assigned(body),
        requirements=(*requirements, *settled.requirements),
        alias_classes=()
        if scheduler.swapped_statements or isolated
        else alias_classes(body, inputs),
        log=Log(own_log, region.prints, is_for_stops) if settled.logging else None,
        batch=isolated.batch if isolated else None,
    )
    if region.checks_floats:
        plan = check_floats(plan, has_callees=True)
    planned = Planned(plan, {line: (why.verdict, why.reason) for line, why in obstacles.items()})
    if ensemble:  # a STOP is then no reason to give a run up, so the remark names the others
        return LinkedPlan(planned, (*settled.ruled_out, *settled.kept), abandons=False)
    return LinkedPlan(planned, tuple(settled.ruled_out), bool(settled.kept), presumed)
