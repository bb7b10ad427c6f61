"""Lays a kernel's points out over blocks and threads.

A block's threads are shared among up to three directions, in powers of two that depend on the
extents alone, so that thin loops fill their blocks too.
"""

from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.codegen.abi import BLOCK_SHIFT, MOST_BLOCKS_YZ
from kgbuild.codegen.vectors import Vectors
from kgbuild.ir.build import ONE, ZERO, add, all_of, combine, const, fresh, mul, op, sub, trip_count
from kgbuild.ir.nodes import THREAD, Assign, Axis, Body, Expr, For, If, Op, Stmt, Var
from kgbuild.ir.types import BOOL, I64
from kgbuild.ir.walk import substitute_body

MOST_REDUCING_BLOCKS = 2048


@dataclass(frozen=True)
class Shape:
    points_per_thread: int = 1
    x_shift: int = 7  # preferred; 7 leaves two rows to a block, which share their neighbours
    lead: Expr = ZERO  # idle threads before a row's first point, which align the warps' stores


def _query(name: str, direction: int) -> Expr:
    return Op(f"{name}_{'xyz'[direction]}", (), I64)


def _shifted(value: Expr, shift: Expr) -> Expr:
    return op("shl", value, shift)


def _quotient_up(a: Expr, b: Expr) -> Expr:
    return op("div", add(a, sub(b, 1)), b)


def _several(
    index: Var, counters: Body, loads: Body, body: Body, first: Var, gap: int, count: int
) -> Body:
    """The loads of `count` points, and then the rest of each."""
    fetches: Body = ()
    uses: Body = ()
    for number in range(count):
        place = (Assign(index, add(first, gap * number)), *counters)
        own = {
            v: fresh(v.name, v.type) for v in sorted(effects.assigned(loads), key=lambda v: v.name)
        }
        fetches += place + substitute_body(loads, own)
        uses += place + substitute_body(body, own)
    return fetches + uses


@dataclass(frozen=True)
class _Direction:
    axes: tuple[Axis, ...]
    extent: Var
    shift: Expr  # log2 of a block's threads along it
    blocks: Var
    first_block: Expr  # of this launch, where one cannot hold them all


class Grid:
    def __init__(self, axes: list[Axis], reducing: bool, preferred: Shape) -> None:
        """The first of `axes` goes to neighbouring threads."""
        self.reducing = reducing
        self.preferred, self.points_per_thread = preferred, preferred.points_per_thread
        self.lead = ZERO if preferred.lead == ZERO else fresh("lead", I64)
        self.alignment: Body = ()
        self.lowers = {axis: fresh("lower", I64) for axis in axes}
        self.extents = {axis: fresh("extent", I64) for axis in axes}
        groups = [tuple(group) for group in (axes[:1], axes[1:2], axes[2:]) if group]
        self.directions = [
            _Direction(
                group,
                self.extents[group[0]] if len(group) == 1 else fresh("extent", I64),
                fresh("shift", I64) if len(groups) > 1 else const(BLOCK_SHIFT),
                fresh("blocks", I64),
                ZERO if reducing or group is groups[0] else fresh("first_block", I64),
            )
            for group in groups
        ]

    def use_blocks_of(self, threads: int) -> None:
        """For one axis. Few long points then spread over more of the device."""
        self.directions = [replace(self.directions[0], shift=const(threads.bit_length() - 1))]
        self.points_per_thread = 1

    # In the launcher

    def measure(self) -> tuple[Body, Expr]:
        """Statements that find the extents, and the condition that there is a point at all."""
        body: list[Stmt] = []
        for axis, extent in self.extents.items():
            body.append(Assign(self.lowers[axis], axis.lower))
            body.append(Assign(extent, trip_count(axis.lower, axis.upper)))
        return tuple(body), all_of(op("gt", extent, 0) for extent in self.extents.values())

    def shape(self) -> Body:
        body: list[Stmt] = [
            Assign(each.extent, combine("mul", (self.extents[axis] for axis in each.axes)))
            for each in self.directions
            if len(each.axes) > 1
        ]
        body += [Assign(self.lead, self.preferred.lead)] if isinstance(self.lead, Var) else []
        wanted = [sub(const(64), op("leading_zeros", sub(d.extent, 1))) for d in self.directions]
        free: Expr = const(BLOCK_SHIFT)
        allowed: Expr = const(MOST_REDUCING_BLOCKS)
        for position, each in enumerate(self.directions):
            is_last = each is self.directions[-1]
            share = free if is_last else op("min", wanted[position], free)
            if position == 0 and not is_last:
                unused = sub(free, combine("add", wanted[1:]))
                share = op("min", share, op("max", unused, self.preferred.x_shift))
            if isinstance(each.shift, Var):
                body.append(Assign(each.shift, share))
            free = sub(free, each.shift)
            span = _shifted(const(self.points_per_thread if is_last else 1), each.shift)
            blocks = _quotient_up(add(each.extent, self.lead if position == 0 else ZERO), span)
            body.append(
                Assign(each.blocks, op("min", blocks, allowed) if self.reducing else blocks)
            )
            allowed = op("div", allowed, each.blocks)
        return (*body, *self.alignment)

    def block_count(self) -> Expr:
        return combine("mul", (each.blocks for each in self.directions), ONE)

    def launch_sizes(self) -> list[Expr]:
        sizes = [
            op("min", sub(each.blocks, each.first_block), MOST_BLOCKS_YZ)
            if isinstance(each.first_block, Var)
            else each.blocks
            for each in self.directions
        ]
        return sizes + [ONE] * (3 - len(sizes))

    def shaping(self) -> dict[Var, str]:
        """A reduction's order follows from its grid, which must therefore stay as it is."""
        if self.reducing:
            return {}
        shifts = {each.shift: letter for each, letter in zip(self.directions, "xyz", strict=False)}
        letters = shifts | {each.first_block: "f" for each in self.directions}
        return {item: letter for item, letter in letters.items() if isinstance(item, Var)}

    def over_launches(self, launch: Body) -> Body:
        for each in self.directions:
            if isinstance(each.first_block, Var):
                last, step = sub(each.blocks, 1), const(MOST_BLOCKS_YZ)
                launch = (For(each.first_block, ZERO, last, launch, step=step),)
        return launch

    # In the kernel

    def is_first_launch(self) -> Expr:
        return all_of(op("eq", each.first_block, 0) for each in self.directions)

    def block_number(self) -> Expr:
        number: Expr = ZERO
        for position in reversed(range(len(self.directions))):
            number = add(mul(number, _query("blocks", position)), _query("block", position))
        return number

    def serial_order(self, axes: tuple[Axis, ...]) -> Expr:
        """The current point's place in the source's order of iterations."""
        order: Expr = ZERO
        for axis in axes:
            order = add(mul(order, self.extents[axis]), sub(axis.counter, self.lowers[axis]))
        return order

    def _lane(self, position: int) -> Expr:
        below = combine("add", (each.shift for each in self.directions[:position]), ZERO)
        lane = op("shr", THREAD, below)
        if position == len(self.directions) - 1:
            return lane
        return op("bit_and", lane, sub(_shifted(ONE, self.directions[position].shift), 1))

    def _counters(self, direction: _Direction, index: Expr) -> Body:
        body = []
        for axis in direction.axes:
            extent = self.extents[axis]
            own = index if axis is direction.axes[-1] else op("rem", index, extent)
            body.append(Assign(axis.counter, add(self.lowers[axis], own)))
            index = op("div", index, extent)
        return tuple(body)

    def over_points(self, loads: Body, body: Body) -> Body:
        """A thread with several points runs `loads` for all of them first."""
        if not self.directions:
            return (If(op("eq", THREAD, 0), loads + body),)
        positions = list(range(len(self.directions)))
        # A thread's several points go innermost, where they can share their loads.
        for position in positions if self.reducing else reversed(positions):
            loads, body = (), self._along(position, loads, body)
        return body

    def _along(self, position: int, loads: Body, body: Body) -> Body:
        each, index = self.directions[position], fresh("index", I64)
        block, lane = add(_query("block", position), each.first_block), self._lane(position)
        start = add(_shifted(block, each.shift), lane)
        counters = self._counters(each, index)
        point = counters + loads + body
        if self.reducing:
            step = _shifted(_query("blocks", position), each.shift)
            return (For(index, start, sub(each.extent, 1), point, step=step),)
        count = self.points_per_thread if each is self.directions[-1] else 1
        if position == 0 and self.lead != ZERO:
            exists = op("and", op("ge", index, 0), op("lt", index, each.extent))
            return Assign(index, sub(start, self.lead)), If(exists, point)
        if count == 1:
            return Assign(index, start), If(op("lt", index, each.extent), point)
        first, gap = fresh("first", I64), (1 << BLOCK_SHIFT) if position == 0 else 1
        start = add(mul(block, count * gap), lane) if position == 0 else mul(start, count)
        batch = _several(index, counters, loads, body, first, gap, count)
        last = add(first, (count - 1) * gap)
        edge = For(index, first, sub(each.extent, 1), point, step=const(gap))
        spaced = (Assign(first, start), If(op("lt", last, each.extent), batch, (edge,)))
        axis = each.axes[0]
        vectors = position == 0 and Vectors.of(axis.counter, loads, body, count)
        if not vectors:
            return spaced
        lower, block_end = self.lowers[axis], mul(add(block, 1), count * gap)
        own = add(lower, mul(add(mul(block, gap), lane), count))
        # The launcher tests this, or LLVM would drop the masks that tell it the alignment.
        self.alignment = (
            Assign(are_aligned := fresh("aligned", BOOL), vectors.are_aligned(lower)),
        )
        fits = op("and", op("le", block_end, each.extent), are_aligned)
        return (If(fits, vectors.points_from(own), spaced),)
