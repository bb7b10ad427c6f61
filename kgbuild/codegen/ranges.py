"""The launcher's table of the memory that a run touches, and the checks made on it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from kgbuild.analysis.accesses import Access
from kgbuild.analysis.footprints import Box, boxes
from kgbuild.codegen.abi import (
    RANGE_LOG,
    RANGE_MAY_OVERHANG,
    RANGE_ONE_ALLOCATION,
    RANGE_OPEN_END,
    RANGE_SCRATCH,
    RangeField,
)
from kgbuild.codegen.addressing import element_count, offset_from_first
from kgbuild.ir.build import (
    ONE,
    ZERO,
    add,
    address_of,
    all_of,
    any_of,
    cast,
    combine,
    const,
    flat_array,
    fresh,
    integer_value,
    mul,
    op,
    select,
    sub,
)
from kgbuild.ir.nodes import (
    TRUE,
    Array,
    Assign,
    Body,
    Dim,
    Expr,
    For,
    If,
    Load,
    Space,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.types import F64, I64

_FAR = 1 << 60


def _upper(dim: Dim) -> Expr | None:
    return dim.extent and sub(add(dim.lower, dim.extent), 1)


def outside(array: Array, spans: list[tuple[Expr, Expr] | None]) -> Expr:
    """Whether subscripts that are sure to be used leave the array."""
    checks = []
    for dim, span in zip(array.dims, spans, strict=True):
        if span:
            checks += [op("not", array.present), op("lt", span[0], dim.lower)]
            checks += [op("gt", span[1], upper)] if (upper := _upper(dim)) else []
    return any_of(checks)


@dataclass(frozen=True)
class Row:
    begin: Expr
    end: Expr
    write_begin: Expr = ZERO
    write_end: Expr = ZERO
    flags: int = 0
    # Rows may overlap where these are equal and not empty.
    identity: tuple[Expr, ...] = ()
    # Where the row is made of slabs: the first one's address, their width and their spacing.
    slabs: tuple[Expr, Expr, Expr] | None = None
    flags_if: Expr = TRUE  # otherwise it is plain scratch memory


@dataclass(frozen=True)
class Footprint:
    limits: tuple[tuple[Expr, Expr], ...]  # the lowest and highest of each subscript
    is_used: Expr
    is_open: bool  # the last has no known highest


def _flags(row: Row) -> Expr:
    return select(row.flags_if, const(row.flags), const(RANGE_SCRATCH))


def _slabs(array: Array, address: Expr) -> tuple[Expr, Expr, Expr] | None:
    if not array.is_slabs:
        return None
    ends = (mul(sub(dim.extent or ONE, 1), dim.stride) for dim in array.dims[:-1])
    width, spacing = combine("add", ends, ONE), array.dims[-1].stride
    return address, mul(width, array.type.size), mul(spacing, array.type.size)


class RangeTable:
    def __init__(self, known: Set[Var]) -> None:
        self.known = known
        self.code: list[Stmt] = []
        self.out_of_bounds: list[Expr] = []
        self.rows: list[Row] = []
        self.touched: dict[Array, Footprint | None] = {}
        self.written: dict[Array, Footprint | None] = {}

    def _pin(self, value: Expr) -> Expr:
        if integer_value(value) is not None:
            return value
        variable = fresh("bound", value.type)
        self.code.append(Assign(variable, value))
        return variable

    def _limits(self, dim: Dim, position: int, parts: list[Box]) -> tuple[Expr, Expr]:
        upper, lows, highs = _upper(dim), [], []
        for box in parts:
            span = box.dims[position]
            low, high = (span.low, span.high) if span else (dim.lower, upper or dim.lower)
            lows.append(select(box.condition, low, const(_FAR)))
            highs.append(select(box.condition, high, const(-_FAR)))
        return self._pin(combine("max", [combine("min", lows), dim.lower])), self._pin(
            combine("min", [combine("max", highs), *([upper] if upper else [])])
        )

    def _footprint(self, array: Array, parts: list[Box]) -> Footprint | None:
        if not parts:
            return None
        limits = [self._limits(dim, position, parts) for position, dim in enumerate(array.dims)]
        used = self._pin(all_of([array.present, *(op("le", low, high) for low, high in limits)]))
        is_open = array.dims[-1].extent is None and any(box.dims[-1] is None for box in parts)
        return Footprint(tuple(limits), used, is_open)

    def _bytes(self, array: Array, address: Expr, footprint: Footprint | None) -> tuple[Expr, Expr]:
        if not footprint:
            return ZERO, ZERO
        limits, used, ends = footprint.limits, footprint.is_used, []
        for lowest in (True, False):
            corner = tuple(
                select(op("ge", dim.stride, 0), *(limit if lowest else limit[::-1]))
                for dim, limit in zip(array.dims, limits, strict=True)
            )
            offset = add(offset_from_first(array, corner), int(not lowest))
            ends.append(self._pin(select(used, add(address, mul(offset, array.type.size)), ZERO)))
        return ends[0], ends[1]

    def _confined(
        self, within: tuple[Expr, Expr], span: tuple[Expr, Expr], footprint: Footprint | None
    ) -> tuple[Expr, Expr]:
        """The part of the bytes that is in the array's allocation; if they are open, all that."""
        if not footprint:
            return span
        is_known, ends = op("ne", within[1], 0), within
        is_unfit = op("not", is_known)
        if not footprint.is_open:
            inside = op("max", span[0], within[0]), op("min", span[1], within[1])
            ends = select(is_known, inside[0], span[0]), select(is_known, inside[1], span[1])
            is_unfit = op("ge", *ends)
        self.out_of_bounds.append(op("and", footprint.is_used, is_unfit))
        begin, end = (self._pin(select(footprint.is_used, each, ZERO)) for each in ends)
        return begin, end

    def add_array(
        self,
        array: Array,
        address: Expr,
        accesses: list[Access],
        identity: tuple[Expr, ...],
        flags: int,
    ) -> Row:
        every, stores = (
            [Box(self._pin(box.condition), box.dims) for box in boxes(chosen, self.known)]
            for chosen in (accesses, [access for access in accesses if access.is_store])
        )
        for box in every:
            sure = [(span.low, span.high) if span and span.exact else None for span in box.dims]
            self.out_of_bounds.append(op("and", box.condition, outside(array, sure)))
            if array.within and len(sure) == 1 and sure[0]:
                ends = self._bytes(array, address, Footprint((sure[0],), box.condition, False))
                beyond = op(
                    "or", op("lt", ends[0], array.within[0]), op("gt", ends[1], array.within[1])
                )
                self.out_of_bounds.append(
                    all_of([box.condition, op("ne", array.within[1], 0), beyond])
                )
        touched = self.touched[array] = self._footprint(array, every)
        self.written[array] = self._footprint(array, stores)
        is_open = bool(touched and touched.is_open)
        whole = self._bytes(array, address, touched)
        to_the_end = is_open and stores and not array.within
        written = whole if to_the_end else self._bytes(array, address, self.written[array])
        if array.within:
            whole = self._confined(array.within, whole, touched)
            written = self._confined(array.within, written, self.written[array])
        flags |= RANGE_MAY_OVERHANG if array.within else RANGE_OPEN_END * is_open
        flags |= RANGE_ONE_ALLOCATION * array.is_slabs
        self.rows.append(Row(*whole, *written, flags, identity, _slabs(array, address)))
        return self.rows[-1]

    def add_scalar(self, address: Expr, size: Expr | int, written: bool) -> None:
        end = select(op("ne", address, 0), add(address, size), ZERO)
        self.rows.append(Row(address, end, *((address, end) if written else (ZERO, ZERO))))

    def add_log(self, log: Array) -> None:
        self.rows.append(Row(ZERO, ZERO, flags=RANGE_SCRATCH | RANGE_LOG, flags_if=log.present))

    def add_scratch(self, array: Array) -> Row:
        # In floating point, where an absurd size cannot wrap around to a plausible one.
        extents = (cast(dim.extent, F64) for dim in array.dims if dim.extent)
        fits = op("lt", combine("mul", extents, const(1, F64)), float(_FAR >> 4))
        size = select(fits, mul(element_count(array), array.type.size), const(_FAR))
        self.rows.append(Row(ZERO, size, flags=RANGE_SCRATCH))
        return self.rows[-1]


def _interleaving(rows: list[Row], first: Var, second: Var) -> tuple[Body, Expr]:
    """Whether the slabs of two rows have one spacing, and never meet."""
    table = flat_array("slabs", I64, Space.THREAD, 3 * len(rows))
    fill = tuple(
        Store(table, (const(3 * number + column),), value)
        for number, row in enumerate(rows)
        for column, value in enumerate(row.slabs or (ZERO,) * 3)
    )
    (start, width, spacing), (other_start, other_width, other_spacing) = (
        [Load(table, (add(mul(row, 3), column),)) for column in range(3)] for row in (first, second)
    )
    gap = op("rem", add(op("rem", sub(other_start, start), spacing), spacing), spacing)
    is_alike = all_of([op("gt", spacing, 0), op("eq", spacing, other_spacing)])
    return fill, all_of([is_alike, op("ge", gap, width), op("le", add(gap, other_width), spacing)])


class FilledTable:
    """The rows as an array of `kg_range`."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.table = flat_array("ranges", I64, Space.THREAD, max(len(rows), 1) * len(RangeField))

    def field(self, row: Expr, field: RangeField) -> Load:
        return Load(self.table, (add(mul(row, len(RangeField)), int(field)),))

    def address(self, row: int) -> Expr:
        return address_of(self.table, const(row * len(RangeField)))

    def fill(self) -> Body:
        return tuple(
            Store(self.table, self.field(const(number), field).indices, value)
            for number, row in enumerate(self.rows)
            for field, value in zip(
                RangeField,
                (row.begin, row.end, row.write_begin, row.write_end, _flags(row)),
                strict=False,
            )
        )

    def on_reaching_beyond(self, limit: int, first: int, is_bound: bool, action: Body) -> Body:
        """Runs `action` if a row from `first` on is larger or, once the runtime has bound it, ends
        further into its buffer."""
        row = fresh("row", I64)
        size = sub(self.field(row, RangeField.END), self.field(row, RangeField.BEGIN))
        end = add(size, self.field(row, RangeField.OFFSET)) if is_bound else size
        is_beyond = op("and", op("gt", size, 0), op("gt", end, limit))
        return (For(row, const(first), const(len(self.rows) - 1), (If(is_beyond, action),)),)

    def on_overlap(self, action: Body, copied: Sequence[int] = ()) -> Body:
        """Runs `action` if memory that one row writes, or a `copied` one has, is another's."""
        rows = [row for row in self.rows if not row.flags & RANGE_SCRATCH]
        if len(rows) < 2:
            return ()
        width = max(len(row.identity) for row in rows)
        keys = flat_array("identities", I64, Space.THREAD, max(width, 1) * len(rows))
        fill: Body = tuple(
            Store(keys, (const(number * width + column),), value)
            for number, row in enumerate(rows)
            for column, value in enumerate(row.identity + (ZERO,) * (width - len(row.identity)))
        )
        writer, other = fresh("writer", I64), fresh("other", I64)
        own, others = (
            [Load(keys, (add(mul(row, width), column),)) for column in range(width)]
            for row in (writer, other)
        )
        equal = [op("eq", a, b) for a, b in zip(own, others, strict=True)]
        harmless = any_of(
            [op("eq", writer, other), *([all_of([op("ne", own[0], 0), *equal])] if own else [])]
        )
        if any(row.slabs for row in rows):
            setup, interleave = _interleaving(rows, writer, other)
            fill, harmless = fill + setup, op("or", harmless, interleave)
        is_copied = any_of(op("eq", writer, row) for row in copied)
        write_begin, write_end = (
            select(is_copied, self.field(writer, whole), self.field(writer, part))
            for whole, part in (
                (RangeField.BEGIN, RangeField.WRITE_BEGIN),
                (RangeField.END, RangeField.WRITE_END),
            )
        )
        overlap = all_of(
            [
                op("lt", write_begin, self.field(other, RangeField.END)),
                op("lt", self.field(other, RangeField.BEGIN), write_end),
                op("not", harmless),
            ]
        )
        last = const(len(rows) - 1)
        search = If(op("ne", write_end, 0), (For(other, ZERO, last, (If(overlap, action),)),))
        return (*fill, For(writer, ZERO, last, (search,)))
