"""Decides which loops become the axes of kernels, and which stay serial, on the device or off."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.effects import Live
from kgbuild.analysis.footprints import Interval, axis_range
from kgbuild.analysis.linear import constant_trips
from kgbuild.analysis.parallelism import TINY_TRIPS, Parallel, Serial, is_repetition, parallelism
from kgbuild.ir.build import all_of, fresh, op
from kgbuild.ir.nodes import Array, Assign, Axis, Body, Expr, For, If, Kernel, Reduction, Stmt, Var
from kgbuild.ir.types import BOOL
from kgbuild.ir.walk import kernels, loops, variables
from kgbuild.transform.guards import sink_guards
from kgbuild.transform.reorder import distribute, distribute_sweeps, interchanges
from kgbuild.transform.storage import carry_scalars, place_arrays

_MOST_PIECES = 12


@dataclass(frozen=True)
class Grid:
    """The parallel loops that enclose the statements being scheduled."""

    context: Context  # these loops and the launcher's
    axes: tuple[Axis, ...] = ()
    varying: frozenset[Var] = frozenset()  # scalars that the launcher does not know
    reductions: tuple[Reduction, ...] = ()
    has_private_arrays: bool = False
    # A serial loop around the whole site is better left to the host, with sites inside it.
    launcher_loops: bool = False

    @property
    def reduced(self) -> frozenset[Var]:
        return frozenset(v for reduction in self.reductions for v in reduction.variables)

    def is_uniform(self, *exprs: Expr) -> bool:
        return all(effects.is_invariant(expr, self.varying) for expr in exprs)

    def enclosing_range(self, loop: For) -> Axis | None:
        """Bounds that the launcher knows, and that hold the loop's at every point."""
        if self.is_uniform(loop.lower, loop.upper):
            return axis_of(loop)
        bounds = [
            bound for axis in (*self.axes, axis_of(loop)) for bound in (axis.lower, axis.upper)
        ]
        ranges = {axis.counter: Interval(axis.lower, axis.upper) for axis in self.axes}
        span = axis_range(axis_of(loop), ranges, variables(*bounds) - self.varying)
        return Axis(loop.counter, span.low, span.high) if span else None

    def is_widened_by(self, steps: Body) -> bool:
        return any(len(kernel.axes) > len(self.axes) for kernel in kernels(steps))


def is_tiny(loop: For, grid: Grid) -> bool:
    trips = [constant_trips(each.lower, each.upper) for each in loops((loop,))]
    counts = [math.inf if count is None else count for count in trips]
    return (max(counts) if grid.axes else math.prod(counts)) <= TINY_TRIPS


def _is_worth_spreading(stmt: Stmt, grid: Grid, body: Body) -> bool:
    """Whether more threads would repay cutting the grid's body into several kernels."""
    inner = loops((stmt,))
    if not inner:
        return False
    if all(is_tiny(loop, grid) for loop in inner):
        return bool(grid.axes) and len(body) == 1 and not grid.has_private_arrays
    if not grid.axes or len(body) == 1:
        return True
    own = [axis.counter for axis in grid.axes]
    sweeps = [loop.counter for loop in inner if not is_tiny(loop, grid)]
    if by_closeness(own + sweeps, body)[0] not in own:
        return True
    return len(own) == 1 and not grid.has_private_arrays


def _keeps_order(reduction: Reduction, steps: Body) -> bool:
    """Whether the iterations that compete for the result are all points of one launch."""
    names = set(reduction.variables)
    users = [k for k in kernels(steps) if names & (effects.assigned(k.body) | effects.read(k.body))]
    repeated = [k for loop in loops(steps) for k in kernels(loop.body)]
    return len(users) <= 1 and all(k is not user for k in repeated for user in users)


class Scheduler:
    def __init__(self, conditions: list[Expr]) -> None:
        self.conditions = conditions
        self.swapped_statements = False  # possibly
        self.obstacles: dict[int, Serial] = {}  # why the loop on a line is serial

    def run(self, body: Body, context: Context, outputs: Live, launcher_loops: bool) -> Body:
        return self._body(body, Grid(context, launcher_loops=launcher_loops), outputs)

    def _is_worth_spreading(self, stmt: Stmt, grid: Grid, body: Body) -> bool:
        return _is_worth_spreading(stmt, grid, body)

    def _body(self, body: Body, grid: Grid, live: Live, split_ifs: bool = True) -> Body:
        steps: list[Stmt] = []
        pending: list[Stmt] = []
        live_after_pending = live
        for stmt, after in zip(body, effects.live_after_each(body, live), strict=True):
            spread = None
            if self._is_worth_spreading(stmt, grid, body):
                assumed = len(self.conditions)
                if isinstance(stmt, For):
                    spread = self._loop(stmt, grid, after)
                elif isinstance(stmt, If) and split_ifs:
                    spread = self._branches(stmt, grid, after)
                if spread is None or not grid.is_widened_by(spread):
                    spread = None
                    del self.conditions[assumed:]
            if spread is None:
                pending.append(stmt)
                live_after_pending = after
            else:
                steps += (*self._kernel(tuple(pending), grid, live_after_pending), *spread)
                pending = []
        return (*steps, *self._kernel(tuple(pending), grid, live_after_pending))

    def _kernel(self, body: Body, grid: Grid, live: Live) -> Body:
        """Runs `body` as it stands at each point of the grid."""
        before: Body = ()
        after: Body = ()
        if grid.axes:
            changed = effects.assigned(body)
            reductions = tuple(r for r in grid.reductions if changed.intersection(r.variables))
        else:
            on_device = [position for position, s in enumerate(body) if effects.touched((s,))]
            if not on_device:
                return body
            first, end = on_device[0], on_device[-1] + 1
            before, body, after = body[:first], body[first:end], body[end:]
            results = effects.assigned(body) & effects.live_before(after, live)
            reductions = tuple(
                Reduction("last", (v,)) for v in sorted(results, key=lambda v: v.name)
            )
        if not body:
            return ()
        private = [array for loop in loops(body) for array in loop.private]
        kernel = Kernel(grid.axes, body, reductions)
        return before + place_arrays(dict.fromkeys(private), grid.axes, (kernel,)) + after

    def _branches(self, stmt: If, grid: Grid, live: Live) -> Body:
        if grid.is_uniform(stmt.condition):
            then, otherwise = (self._body(b, grid, live) for b in (stmt.then, stmt.otherwise))
            return (If(stmt.condition, then, otherwise, stmt.line),)
        if not grid.axes:
            flag = fresh("taken", BOOL)
            return self._body(
                (Assign(flag, stmt.condition), replace(stmt, condition=flag)), grid, live
            )
        pieces = sink_guards((stmt,), lambda loop: grid.enclosing_range(loop) is not None)
        widened = replace(grid, varying=grid.varying | effects.assigned(pieces))
        return self._body(pieces, widened, live, split_ifs=False)

    def _loop(self, loop: For, grid: Grid, live: Live) -> Body | None:
        if steps := self._as_axis(loop, grid, live) or self._reordered(loop, grid, live):
            return steps
        if not grid.launcher_loops or len(grid.axes) > 1 or effects.escaping_breaks(loop.body):
            return None
        if not grid.is_uniform(loop.lower, loop.upper):
            return None
        context = grid.context.inside(axis_of(loop))
        inner = replace(grid, context=context, varying=grid.varying - {loop.counter})
        steps = self._body(loop.body, inner, effects.live_after_iteration(loop.body, live, {}))
        if any(kernel.reductions and not kernel.axes for kernel in kernels(steps)):
            return None  # the launcher would wait for the device in every iteration
        return (replace(loop, body=place_arrays(loop.private, grid.axes, steps), private=()),)

    def _reordered(self, loop: For, grid: Grid, live: Live) -> Body | None:
        if not grid.axes and is_repetition(loop):
            return None
        if not loops(loop.body):
            return self._statement_by_statement(loop, grid, live)
        for outer in interchanges(loop, live):
            if is_tiny(replace(outer, body=()), grid):
                continue
            if steps := self._as_axis(outer, grid, live, explain=False):
                return steps
        pieces = tuple(distribute(loop, grid.context, live, anywhere=False))
        steps = self._piece_by_piece(pieces, grid, live)
        if steps or grid.axes:
            return steps
        steps = self._piece_by_piece(distribute_sweeps(loop, grid.context, live), grid, live)
        self.swapped_statements |= bool(steps)
        return steps

    def _piece_by_piece(self, pieces: Body, grid: Grid, live: Live) -> Body | None:
        if len(pieces) == 1:
            return None
        assumed = len(self.conditions)
        steps = self._body(pieces, replace(grid, launcher_loops=True), live)
        direct = tuple(step for step in steps if not isinstance(step, For))
        leaves_a_nest = any(not k.axes and len(loops(k.body)) > 1 for k in kernels(steps))
        if grid.is_widened_by(direct) and not leaves_a_nest:
            return steps
        del self.conditions[assumed:]
        return None

    def _statement_by_statement(self, loop: For, grid: Grid, live: Live) -> Body | None:
        """For an innermost loop, which is only worth splitting if every piece is then parallel."""
        if len(loop.body) > _MOST_PIECES:
            return None
        pieces = tuple(distribute(loop, grid.context, live, anywhere=True))
        assumed = len(self.conditions)
        afters = zip(pieces, effects.live_after_each(pieces, live), strict=True)
        steps = [
            self._as_axis(piece, grid, after, explain=False)
            for piece, after in afters
            if pieces[1:]
        ]
        if not steps or None in steps:
            del self.conditions[assumed:]
            return None
        self.swapped_statements = True
        return tuple(step for each in steps for step in each or ())

    def _as_axis(self, loop: For, grid: Grid, live: Live, explain: bool = True) -> Body | None:
        verdict = parallelism(loop, grid.context, live)
        if not isinstance(verdict, Parallel):
            if explain:
                self.obstacles.setdefault(loop.line, verdict)
            return None
        axis = grid.enclosing_range(loop)
        if axis is None or (grid.axes and not set(verdict.reductions) <= set(grid.reductions)):
            return None
        self.conditions.append(verdict.condition)
        body = loop.body
        if axis != axis_of(loop):
            inside = all_of(
                (op("ge", loop.counter, loop.lower), op("le", loop.counter, loop.upper))
            )
            body = (If(inside, body, line=loop.line),)
        inner = Grid(
            context=grid.context.inside(axis),
            axes=(*grid.axes, axis),
            varying=grid.varying | effects.assigned((loop,)),
            reductions=verdict.reductions,
            has_private_arrays=grid.has_private_arrays or bool(loop.private),
            launcher_loops=True,
        )
        return self._at_points(body, loop.private, inner)

    def _at_points(self, body: Body, private: tuple[Array, ...], grid: Grid) -> Body:
        """Runs the body of a parallel loop, with what is private to each iteration."""
        steps = self._body(body, grid, grid.reduced)
        if not all(_keeps_order(r, steps) for r in grid.reductions if r.is_ordered):
            steps = self._kernel(body, grid, grid.reduced)
        return place_arrays(private, grid.axes, carry_scalars(grid.axes, steps, grid.reduced))
