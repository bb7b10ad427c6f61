"""Turns rows round in block memory, so that a warp reads and writes neighbouring elements even
though each of its threads walks along a row."""

from collections import Counter
from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.rows import Row, walked_rows
from kgbuild.codegen.addressing import Addressing
from kgbuild.codegen.cost import own_cost
from kgbuild.codegen.grid import Grid
from kgbuild.codegen.prefetch import in_strips
from kgbuild.ir.build import (
    ONE,
    ZERO,
    add,
    any_of,
    combine,
    const,
    flat_array,
    fresh,
    mul,
    op,
    select,
    sub,
    trip_count,
)
from kgbuild.ir.nodes import (
    THREAD,
    Array,
    Assign,
    Body,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Load,
    Op,
    Space,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.types import BOOL, I64, Type
from kgbuild.ir.walk import loops, rewrite_accesses, substitute, substitute_body

THREADS = 64
_WIDTH = 16  # iterations in a tile
_MOST_BYTES = 40_000
_HEAVIEST_ITERATION = 120  # operations; heavier ones hide their loads anyway
_FEWEST_POINTS, _FEWEST_TRIPS = 2048, 32
_BARRIER = Call("barrier")


def _store(element: Load, value: Expr) -> Store:
    return Store(element.array, element.indices, value)


@dataclass(frozen=True)
class _Share:
    """What a thread moves between memory and a tile in each turn. Each half warp has one row."""

    turn: Var
    element: Load
    slot: Load
    exists: Expr


class Staging:
    def __init__(
        self,
        kernel: Kernel,
        grid: Grid,
        rows: dict[For, list[Row]],
        aliased: frozenset[Array],
        addressing: Addressing,
    ) -> None:
        self.kernel, self.grid, self.rows, self.addressing = kernel, grid, rows, addressing
        self.aliased = aliased
        self.last = fresh("last", I64)  # of the current tile
        self.points = combine("mul", grid.extents.values())
        every_row = [row for each in rows.values() for row in each]
        # Odd, which spreads the rows over the banks.
        self.pitch = (_WIDTH + max(row.reach for row in every_row)) | 1
        needs: Counter[Type] = Counter()
        for each in rows.values():
            needs |= Counter(row.array.type for row in each)
        self.tiles = {
            type: [
                flat_array("tile", type, Space.BLOCK, THREADS * self.pitch) for _ in range(count)
            ]
            for type, count in needs.items()
        }
        self.counters = {
            a.counter: flat_array("at", I64, Space.BLOCK, THREADS) for a in grid.extents
        }
        self.first, self.exists = fresh("first", I64), fresh("exists", BOOL)
        # Threads hand these to each other, so no compiler may move an access across a barrier.
        self.shared = frozenset(row.array for row in every_row) & set(effects.stored(kernel.body))

    @classmethod
    def of(
        cls, kernel: Kernel, grid: Grid, aliased: frozenset[Array], addressing: Addressing
    ) -> "Staging | None":
        rows = walked_rows(kernel, aliased)
        if not rows or any(
            own_cost(loop.body) > _HEAVIEST_ITERATION for loop in loops(kernel.body)
        ):
            return None
        found = cls(kernel, grid, rows, aliased, addressing)
        size = sum(type.size * len(tiles) for type, tiles in found.tiles.items())
        return found if THREADS * found.pitch * size <= _MOST_BYTES else None

    def pays(self) -> Expr:
        trips = (trip_count(loop.lower, loop.upper) for loop in self.rows)
        is_long = any_of(op("ge", each, _FEWEST_TRIPS) for each in trips)
        return op("and", op("ge", self.points, _FEWEST_POINTS), is_long)

    def launch_sizes(self) -> list[Expr]:
        return [op("div", add(self.points, THREADS - 1), THREADS), ONE, const(1 + (THREADS << 32))]

    def _find_point(self) -> Body:
        """Threads beyond the last point take its counters, and so read only what exists."""
        own = add(self.first, THREAD)
        body: list[Stmt] = [
            Assign(self.first, mul(Op("block_x", (), I64), THREADS)),
            Assign(self.exists, op("lt", own, self.points)),
        ]
        rest = op("min", own, sub(self.points, 1))
        for axis, extent in self.grid.extents.items():
            body.append(Assign(axis.counter, add(self.grid.lowers[axis], op("rem", rest, extent))))
            body.append(Store(self.counters[axis.counter], (THREAD,), axis.counter))
            rest = op("div", rest, extent)
        scalars = effects.assigned(self.kernel.body) - effects.live_before(self.kernel.body)
        starts = (Assign(v, const(0, v.type)) for v in sorted(scalars, key=lambda v: v.name))
        return (*body, *starts)

    def _slot(self, tile: Array, thread: Expr, place: Expr) -> Load:
        return Load(tile, (add(mul(thread, self.pitch), place),))

    def _share(self, start: Var, row: Row, tile: Array, offset: int) -> _Share:
        turn, column = fresh("turn", I64), op("bit_and", THREAD, _WIDTH - 1)
        thread = add(op("shr", THREAD, _WIDTH.bit_length() - 1), mul(turn, THREADS // _WIDTH))
        counters: dict[Var, Expr] = {v: Load(at, (thread,)) for v, at in self.counters.items()}
        count = add(start, column)
        element = substitute(row.element(add(op("min", count, self.last), offset)), counters)
        assert isinstance(element, Load)
        has_point = op("lt", add(self.first, thread), self.points)
        slot = self._slot(tile, thread, add(column, offset - row.lowest))
        return _Share(turn, element, slot, op("and", op("le", count, self.last), has_point))

    def _fetch(self, start: Var, row: Row, tile: Array) -> tuple[Body, Body]:
        """Loads into registers, which can all be under way at once, and then stores in the tile.
        Each thread itself fetches the few elements that come before the block's share."""
        shared_from = row.stored if row.foremost_read is None else row.foremost_read
        assert shared_from is not None
        loads: list[Stmt] = []
        stores: list[Stmt] = []
        for offset in range(row.lowest, shared_from):
            value = fresh("earlier", tile.type)
            loads.append(Assign(value, row.element(add(start, offset))))
            stores.append(_store(self._slot(tile, THREAD, const(offset - row.lowest)), value))
        if row.foremost_read is not None:
            share = self._share(start, row, tile, row.foremost_read)
            for turn in range(_WIDTH):
                value, now = fresh("ahead", tile.type), {share.turn: const(turn)}
                loads += substitute_body((Assign(value, share.element),), now)
                stores += substitute_body((_store(share.slot, value),), now)
        return tuple(loads), tuple(stores)

    def _put_back(self, start: Var, row: Row, tile: Array) -> Body:
        if row.stored is None:
            return ()
        share = self._share(start, row, tile, row.stored)
        move = If(share.exists, (_store(share.element, share.slot),))
        return (For(share.turn, ZERO, const(_WIDTH - 1), (move,)),)

    def _in_tiles(self, loop: For) -> Body:
        free = {type: iter(tiles) for type, tiles in self.tiles.items()}
        pairs = [(row, next(free[row.array.type])) for row in self.rows[loop]]
        start, origin = fresh("start", I64), fresh("origin", I64)
        slots = {
            element: Load(tile, (add(add(origin, loop.counter), offset - row.lowest),))
            for row, tile in pairs
            for element, offset in row.offsets.items()
        }
        body = rewrite_accesses(loop.body, lambda element: slots.get(element, element))
        walk = (
            Assign(origin, sub(mul(THREAD, self.pitch), start)),
            *in_strips((replace(loop, lower=start, upper=self.last, body=body),), self.aliased),
        )
        loads, stores = zip(*(self._fetch(start, *pair) for pair in pairs), strict=True)
        results = tuple(stmt for pair in pairs for stmt in self._put_back(start, *pair))
        tile = (*sum(loads + stores, ()), _BARRIER, If(self.exists, walk), _BARRIER, *results)
        tile += (_BARRIER,) if results else ()
        mark = fresh("mark", I64)
        ends = (
            Assign(start, op("max", mark, loop.lower)),
            Assign(self.last, op("min", add(mark, _WIDTH - 1), loop.upper)),
        )
        lead = select(op("le", loop.lower, loop.upper), self._lead(loop), ZERO)
        first_mark = sub(loop.lower, lead)
        tiles = For(mark, first_mark, loop.upper, ends + tile, step=const(_WIDTH))
        return _BARRIER, tiles

    def _lead(self, loop: For) -> Expr:
        """By how much the first tile falls short, so that the others start at a cache line. Stores
        that fill lines only in part cost twice as much."""
        row = max(self.rows[loop], key=lambda each: each.stored is not None)
        element = row.element(add(loop.lower, row.lowest if row.stored is None else row.stored))
        (offset,) = self.addressing.flat(element.array, element.indices).indices
        first = substitute(offset, {axis.counter: at for axis, at in self.grid.lowers.items()})
        return op("bit_and", first if row.direction > 0 else sub(const(-1), first), _WIDTH - 1)

    def body(self) -> Body:
        steps = (
            self._in_tiles(stmt)
            if isinstance(stmt, For) and stmt in self.rows
            else (If(self.exists, (stmt,)),)
            for stmt in self.kernel.body
        )
        return self._find_point() + tuple(stmt for step in steps for stmt in step)
