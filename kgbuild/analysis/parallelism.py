"""Whether a loop's iterations can run at once, and if not, why."""

from dataclasses import dataclass

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.dependence import Conflict, Context, LoopDependences
from kgbuild.analysis.linear import constant_trips
from kgbuild.analysis.reductions import Carried, classify_scalars
from kgbuild.ir.build import all_of, source_name
from kgbuild.ir.nodes import Array, Body, Expr, For, Reduction
from kgbuild.ir.walk import bodies, loops, variables
from kgbuild.report.remarks import Verdict

TINY_TRIPS = 8


@dataclass(frozen=True)
class Parallel:
    reductions: tuple[Reduction, ...]
    condition: Expr


@dataclass(frozen=True)
class Serial:
    verdict: Verdict
    reason: str


def shared_stores(loop: For) -> list[Array]:
    private = {array for inner in loops((loop,)) for array in inner.private}
    return [array for array in effects.stored(loop.body) if array not in private]


def is_repetition(loop: For) -> bool:
    """Whether the loop sweeps no array, like a time loop."""
    return all(loop.counter not in variables(*e.indices) for e in effects.elements(loop.body))


def scalar_parallelism(loop: For, live_after: effects.Live) -> tuple[Reduction, ...] | Serial:
    if exits := effects.escaping_breaks(loop.body):
        return Serial(Verdict.EARLY_EXIT, f"it can end early, at line {exits[0].line}")
    scalars = classify_scalars(loop, live_after)
    if isinstance(scalars, Carried):
        name = source_name(scalars.variable.name)
        reason = (
            f"'{name}', set at line {scalars.line}, carries a value from one iteration to the next"
        )
        return Serial(Verdict.SCALAR_DEPENDENCE, reason)
    return scalars


def _explain(conflict: Conflict) -> Serial:
    first, second = conflict.earlier, conflict.later
    did, does = ("write" if access.is_store else "read" for access in (first, second))
    reason = (
        f"one iteration may {did} an element of '{source_name(first.array.name)}'"
        f" at line {first.line} that a later one {does}s at line {second.line}"
    )
    return Serial(Verdict.ARRAY_DEPENDENCE, reason)


def parallelism(loop: For, context: Context, live_after: effects.Live) -> Parallel | Serial:
    reductions = scalar_parallelism(loop, live_after)
    if isinstance(reductions, Serial):
        return reductions
    dependences, conditions = LoopDependences(loop, context), []
    for array in shared_stores(loop):
        proof = dependences.independence(array)
        if isinstance(proof, Conflict):
            return _explain(proof)
        conditions.append(proof)
    return Parallel(reductions, all_of(conditions))


def is_tiny_loop(loop: For) -> bool:
    trips = constant_trips(loop.lower, loop.upper)
    return trips is not None and trips <= TINY_TRIPS


def has_parallel_loop(body: Body, context: Context) -> bool:
    """Such a loop does better as a site of its own."""
    for stmt in body:
        inside = context
        if isinstance(stmt, For):
            if not is_tiny_loop(stmt) and isinstance(
                parallelism(stmt, context, frozenset()), Parallel
            ):
                return True
            inside = context.inside(axis_of(stmt))
        if any(has_parallel_loop(inner, inside) for inner in bodies(stmt)):
            return True
    return False
