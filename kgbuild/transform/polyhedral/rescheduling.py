"""Decides which nests isl is asked about, and whether its answer beats the sites inside them."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import partial, reduce

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.affine_nests import AffineNest, Statement, union
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.parallelism import has_parallel_loop, is_repetition, is_tiny_loop
from kgbuild.analysis.polyhedra import IslError, limit_operations
from kgbuild.ir.build import op
from kgbuild.ir.nodes import Array, Body, Expr, For, Kernel, Space, Stmt, Var
from kgbuild.ir.types import I64
from kgbuild.ir.walk import (
    bodies,
    expressions,
    has_load,
    kernels,
    map_bodies,
    rewrite_statements,
    variables,
)
from kgbuild.transform.handover import as_a_scalar
from kgbuild.transform.polyhedral.generation import LARGEST_VALUE, Unwritable, as_steps
from kgbuild.transform.polyhedral.phases import Phase, find_phases
from kgbuild.transform.polyhedral.temporaries import fits_a_scalar, flow_through

_MOST_STATEMENTS = 8
_MOST_ELEMENTS = 256  # of arrays that the nest changes
_MOST_PHASES = 4
_MOST_GROWTH = 6  # of the code, as isl may write a statement several times
_MOST_OPERATIONS = 2_000_000  # for each of scheduling and generating


@dataclass(frozen=True)
class Rescheduled:
    steps: Body
    requirements: tuple[Expr, ...]
    has_inner_sites: bool  # which do better on a processor, as they walk along the arrays


def _depth(body: Body) -> int:
    def of(stmt: Stmt) -> int:
        own = isinstance(stmt, For) and not is_tiny_loop(stmt)
        return own + max(map(_depth, bodies(stmt)), default=0)

    return max(map(of, body), default=0)


def _work(statement: Statement) -> int:
    """How many long loops it is in, or holds."""
    outer = (For(axis.counter, axis.lower, axis.upper, ()) for axis in statement.axes)
    return sum(not is_tiny_loop(loop) for loop in outer) + _depth(statement.body)


def _is_wide(phase: Phase, nest: AffineNest, has_inner_sites: bool) -> bool:
    """Whether a nest in it has threads, along as many axes as inner sites could have, or two."""
    own = (each for each, points in nest.points.items() if not points.is_disjoint(phase.points))
    return len(phase.axes) >= min(max(map(_work, own)) - 1, 2 if has_inner_sites else 1)


def _schedule(
    nest: AffineNest, arrays: list[Array], dead: Set[Array]
) -> tuple[list[Phase], list[Array]] | None:
    """Also gives the work arrays that must become scalars."""
    flows = {a: flow for a in arrays if a in dead and (flow := flow_through(a, nest)) is not None}
    parts = [flows[array] if array in flows else nest.conflicts(array) for array in arrays]
    points = reduce(lambda a, b: a.union(b), nest.points.values())
    limit_operations(_MOST_OPERATIONS)
    phases = find_phases(points, union(parts).coalesce(), fuses_all=bool(flows))
    if not phases:
        return None
    fitting = {array for array, flow in flows.items() if fits_a_scalar(array, flow, nest, phases)}
    return (phases, list(flows)) if fitting == flows.keys() else _schedule(nest, arrays, fitting)


def _limits(nest: AffineNest, steps: Body, inputs: Set[Var]) -> tuple[Expr, ...]:
    used = set(expressions(steps))
    wide = [value for value in nest.model.parameters if value.type == I64 and value in used]
    if has_load(*wide) or not variables(*wide) <= inputs:
        raise Unwritable
    ends = (("le", LARGEST_VALUE), ("ge", -LARGEST_VALUE))
    return tuple(op(name, value, end) for value in wide for name, end in ends)


def _rescheduled(loop: For, inputs: Set[Var], dead: Set[Array]) -> Rescheduled | None:
    nest, arrays = AffineNest((loop,), inputs), effects.stored(loop.body)
    changed = {element for element in effects.elements(loop.body) if element.array in arrays}
    if len(nest.statements) > _MOST_STATEMENTS or len(changed) > _MOST_ELEMENTS:
        return None
    if all(len(statement.axes) < 2 for statement in nest.statements):
        return None
    inside = Context(inputs, may_assume=True).inside(axis_of(loop))
    has_inner_sites = has_parallel_loop(loop.body, inside)
    if has_inner_sites and is_repetition(loop):
        return None
    if not (found := _schedule(nest, arrays, dead)):
        return None
    phases, scalars = found
    if len(phases) > _MOST_PHASES or not all(_is_wide(p, nest, has_inner_sites) for p in phases):
        return None
    if has_inner_sites and any(phase.front is not None for phase in phases):
        return None  # they take no more launches, and walk along the arrays
    limit_operations(_MOST_OPERATIONS)
    steps = _without(scalars, as_steps(phases, nest, loop.line))
    is_bloated = len(effects.elements(steps)) > _MOST_GROWTH * len(effects.elements(loop.body))
    if is_bloated or not any(kernel.axes for kernel in kernels(steps)):
        return None
    return Rescheduled(steps, _limits(nest, steps, inputs), has_inner_sites)


def _without(arrays: list[Array], steps: Body) -> Body:
    def rule(stmt: Stmt) -> list[Stmt]:
        for array in arrays if isinstance(stmt, Kernel) else ():
            stmt = map_bodies(stmt, partial(as_a_scalar, array))
        return [stmt]

    return rewrite_statements(steps, rule)


def reschedule(
    body: Body, inputs: Set[Var], outputs: effects.Live, dead: Set[Array]
) -> Rescheduled | None:
    """Kernels for a body that is one nest, with only scalar code before and after it."""
    places = [place for place, stmt in enumerate(body) if effects.touched((stmt,))]
    loop = body[places[0]] if len(places) == 1 else None
    if not isinstance(loop, For) or is_tiny_loop(loop) or _depth((loop,)) < 2:
        return None
    before, after = body[: places[0]], body[places[0] + 1 :]
    carried = effects.live_before((loop,)) | effects.live_before(after, outputs)
    if effects.assigned((loop,)) & carried or any(map(effects.escaping_breaks, zip(body))):
        return None
    if any(array.space is not Space.PROGRAM for array in effects.touched(body)):
        return None
    try:
        found = _rescheduled(loop, inputs, {array for array in dead if not array.may_alias})
    except (IslError, Unwritable):
        return None
    return found and replace(found, steps=before + found.steps + after)
