"""Shares a long sum inside a parallel loop among several threads, as for the rows of a matrix.

One kernel leaves a partial result for each lane, and the next adds those up. The number of lanes
depends on extents alone, so the order of the sum does too.
"""

from collections.abc import Set
from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.analysis.contractions import contraction
from kgbuild.analysis.footprints import axis_range, counter_ranges
from kgbuild.analysis.linear import linear
from kgbuild.analysis.parallelism import Serial, scalar_parallelism
from kgbuild.ir.build import (
    ONE,
    ZERO,
    add,
    all_of,
    combine,
    const,
    fresh,
    identity,
    op,
    scratch_array,
    sub,
    trip_count,
)
from kgbuild.ir.nodes import (
    ON_CPU,
    Assign,
    Axis,
    Body,
    Expr,
    For,
    If,
    Kernel,
    Load,
    Reduction,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.operations import ASSOCIATIVE
from kgbuild.ir.site import PARTIAL_SUMS
from kgbuild.ir.types import I64
from kgbuild.ir.walk import perfect_nest, rewrite_statements, variables
from kgbuild.transform.simplify import remove_dead_code

_COALESCED_LANES = 16
_MOST_LANES = 1024
_FEWEST_LANES = 4
_TRIPS_PER_LANE = 2
_THREADS_TO_FILL_A_DEVICE = 1 << 18
_POINTS_TO_FILL_A_CPU = 16
_LEAST_WORK = 1 << 18  # iterations; below this the second launch costs more than it saves


def _trips(loop: For, kernel: Kernel, points: Expr, known: Set[Var]) -> Expr | None:
    if span := axis_range(axis_of(loop), counter_ranges(kernel.axes, known), known):
        return trip_count(span.low, span.high)
    # Limits that come from an array usually cut another into rows.
    for element in effects.elements(loop.body):
        extent = element.array.dims[0].extent
        if extent and linear(element.indices[0]).terms == {loop.counter: 1}:
            return op("div", extent, op("max", points, 1)) if variables(extent) <= known else None
    return None


def _lane_count(kernel: Kernel, nest: list[For], known: Set[Var]) -> tuple[For, Expr, Expr] | None:
    """The loop to share, among how many lanes, and when that pays."""
    own = [axis.counter for axis in kernel.axes]
    order = by_closeness(own + [loop.counter for loop in nest], nest[0].body)
    shared = min(nest, key=lambda loop: order.index(loop.counter))
    is_contiguous = order[0] == shared.counter
    points = combine("mul", (trip_count(axis.lower, axis.upper) for axis in kernel.axes))
    if not variables(points) <= known or (own[1:] and not is_contiguous):
        return None
    trips = {loop.counter: _trips(loop, kernel, points, known) for loop in nest}
    own_trips = trips[shared.counter]
    if own_trips is None:
        return None
    to_fill = op("div", const(_THREADS_TO_FILL_A_DEVICE), op("max", points, 1))
    wanted = op("min", op("max", to_fill, _COALESCED_LANES if is_contiguous else 1), _MOST_LANES)
    lanes = op("max", op("min", wanted, op("div", own_trips, _TRIPS_PER_LANE)), 1)
    lanes = op("shl", ONE, sub(const(63), op("leading_zeros", lanes)))
    work = combine("mul", (count for count in trips.values() if count), points)
    is_wanted = op("or", op("not", ON_CPU), op("lt", points, _POINTS_TO_FILL_A_CPU))
    pays = all_of([op("ge", lanes, _FEWEST_LANES), op("ge", work, _LEAST_WORK), is_wanted])
    return shared, lanes, pays


def _folds(kernel: Kernel, position: int) -> tuple[Reduction, ...]:
    """What the loop at `position` accumulates, if that is all that the point has done so far."""
    loop, so_far = kernel.body[position], kernel.body[: position + 1]
    reduced = frozenset(v for reduction in kernel.reductions for v in reduction.variables)
    if not isinstance(loop, For) or effects.stored(so_far) or reduced & effects.assigned(so_far):
        return ()
    found = scalar_parallelism(loop, effects.live_before(kernel.body[position + 1 :]))
    if isinstance(found, Serial) or any(each.operation not in ASSOCIATIVE for each in found):
        return ()
    return () if any(each.operation == "mul" for each in found) else found  # may overflow


def _share(kernel: Kernel, known: Set[Var], start: int = 0) -> Stmt:
    for position, loop in enumerate(kernel.body[start:], start):
        folds = _folds(kernel, position) if isinstance(loop, For) else ()
        if isinstance(loop, For) and folds:
            choice = _lane_count(kernel, perfect_nest(loop), known)
            if choice:
                break
    else:
        return kernel
    shared, lanes, pays = choice
    if tiled := contraction(kernel):
        pays = op("and", pays, op("not", tiled.is_large))
    lane, turn = Axis(fresh("lane", I64), ZERO, sub(lanes, 1)), fresh("lane", I64)
    point = tuple(axis.counter for axis in kernel.axes)
    starts, saves, merges = [], [], []
    for fold in folds:
        (total,) = fold.variables
        partials = scratch_array(PARTIAL_SUMS, total.type, len(point) + 1)
        starts.append(Assign(total, identity(fold.operation, total.type)))
        saves.append(Store(partials, (lane.counter, *point), total))
        merges.append(Assign(total, op(fold.operation, total, Load(partials, (turn, *point)))))

    def stride(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, For) and stmt.counter == shared.counter:
            stmt = replace(stmt, lower=add(stmt.lower, lane.counter), step=lanes)
        return [stmt]

    before, after = kernel.body[:position], kernel.body[position + 1 :]
    partial = (*before, *starts, *rewrite_statements((loop,), stride), *saves)
    first = Kernel((*kernel.axes, lane), remove_dead_code(partial, frozenset()))
    second = replace(kernel, body=(*before, For(turn, ZERO, lane.upper, tuple(merges)), *after))
    return If(pays, (first, _share(second, known, position + 1)), (kernel,))


def share_inner_sums(steps: Body, known: Set[Var]) -> Body:
    return rewrite_statements(
        steps,
        lambda step: [
            _share(step, known)
            if isinstance(step, Kernel) and step.axes and not step.team
            else step
        ],
    )
