"""Runs both kernels of a shared sum as one, where a point's lanes are neighbours in a block.

The partial results then stay in block memory, and are added up in the same order.
"""

from kgbuild.analysis import effects
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.codegen.abi import BLOCK_SHIFT, BLOCK_THREADS
from kgbuild.codegen.prefetch import with_steps_as_parameters
from kgbuild.ir.build import ONE, add, combine, const, flat_array, fresh, op, sub, trip_count
from kgbuild.ir.nodes import (
    THREAD,
    Assign,
    Body,
    Call,
    Expr,
    If,
    Kernel,
    Load,
    Op,
    Space,
    Stmt,
)
from kgbuild.ir.site import PARTIAL_SUMS
from kgbuild.ir.types import I64
from kgbuild.ir.walk import rewrite_accesses


class LaneSums:
    def __init__(self, first: Kernel, second: Kernel) -> None:
        self.steps, first = with_steps_as_parameters(first)
        self.first, self.second, self.lane = first, second, first.axes[-1]
        own = {axis.counter: axis for axis in second.axes}
        self.axes = [own[counter] for counter in by_closeness(own, first.body)]
        self.lowers = [fresh("lower", I64) for _ in self.axes]
        self.extents = [fresh("extent", I64) for _ in self.axes]
        self.tiles = {
            array: flat_array(array.name, array.type, Space.BLOCK, BLOCK_THREADS)
            for array in effects.stored(first.body)
        }
        self.points, self.lane_shift = fresh("points", I64), fresh("shift", I64)

    @classmethod
    def of(cls, first: Stmt, second: Stmt) -> "LaneSums | None":
        if not isinstance(first, Kernel) or not isinstance(second, Kernel):
            return None
        partials = effects.stored(first.body)
        if not partials or not all(array.name.startswith(PARTIAL_SUMS) for array in partials):
            return None
        if first.axes[:-1] != second.axes or first.reductions or second.reductions:
            return None
        closest = by_closeness((axis.counter for axis in first.axes), first.body)[0]
        return cls(first, second) if closest == first.axes[-1].counter else None

    def measure(self) -> Body:
        body: list[Stmt] = []
        for axis, lower, extent in zip(self.axes, self.lowers, self.extents, strict=True):
            body += [Assign(lower, axis.lower), Assign(extent, trip_count(axis.lower, axis.upper))]
        lanes = trip_count(self.lane.lower, self.lane.upper)  # a power of two
        return (
            *self.steps,
            *body,
            Assign(self.points, combine("mul", self.extents)),
            Assign(self.lane_shift, sub(const(63), op("leading_zeros", lanes))),
        )

    def pays(self) -> Expr:
        return op("and", op("le", self.lane_shift, BLOCK_SHIFT), op("gt", self.points, 0))

    def _block_points(self) -> Expr:
        return op("shr", const(BLOCK_THREADS), self.lane_shift)

    def launch_sizes(self) -> list[Expr]:
        each = self._block_points()
        return [op("div", add(self.points, sub(each, 1)), each), ONE, ONE]

    def _at_point(self, place: Expr, body: Body) -> Body:
        """`place` counts the block's points."""
        tiles, start = self.tiles, op("shl", place, self.lane_shift)
        body = rewrite_accesses(
            body,
            lambda e: Load(tiles[e.array], (add(start, e.indices[0]),)) if e.array in tiles else e,
        )
        number = fresh("point", I64)
        counters: list[Stmt] = []
        rest: Expr = number
        for axis, lower, extent in zip(self.axes, self.lowers, self.extents, strict=True):
            own = rest if axis is self.axes[-1] else op("rem", rest, extent)
            counters.append(Assign(axis.counter, add(lower, own)))
            rest = op("div", rest, extent)
        before = op("mul", Op("block_x", (), I64), self._block_points())
        exists = op("and", op("lt", place, self._block_points()), op("lt", number, self.points))
        return Assign(number, add(before, place)), If(exists, (*counters, *body))

    def body(self) -> Body:
        lane = op("bit_and", THREAD, sub(op("shl", ONE, self.lane_shift), 1))
        partial = (Assign(self.lane.counter, lane), *self.first.body)
        return (
            *self._at_point(op("shr", THREAD, self.lane_shift), partial),
            Call("barrier"),
            *self._at_point(THREAD, self.second.body),
        )
