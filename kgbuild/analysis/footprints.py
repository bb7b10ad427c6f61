"""Bounds, in terms of a site's inputs, on the subscripts that it uses."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from kgbuild.analysis.accesses import Access, Guard, Path
from kgbuild.analysis.effects import asks_about_threads
from kgbuild.analysis.linear import Linear, constant_difference, linear, tidy
from kgbuild.ir.build import all_of, cast, combine, conjuncts, const, integer_value, mul, op
from kgbuild.ir.nodes import Axis, Expr, Op, Var
from kgbuild.ir.operations import LARGEST_TEAM
from kgbuild.ir.types import I64
from kgbuild.ir.walk import has_load, variables


@dataclass(frozen=True)
class Interval:
    low: Expr
    high: Expr
    exact: bool = True  # both ends are reached


Ranges = Mapping[Var, Interval | None]


def _is_known(expr: Expr, known: Set[Var]) -> bool:
    return not has_load(expr) and variables(expr) <= known and not asks_about_threads(expr)


def interval(expr: Expr, ranges: Ranges, known: Set[Var]) -> Interval | None:
    form = linear(expr)
    low = high = Linear({}, form.constant)
    exact, moving = True, 0
    for term, coefficient in form.terms.items():
        part = _term_interval(term, ranges, known)
        if part is None:
            return None
        ends = (part.low, part.high) if coefficient > 0 else (part.high, part.low)
        low, high = low.plus(linear(ends[0]), coefficient), high.plus(linear(ends[1]), coefficient)
        exact = exact and part.exact
        moving += isinstance(term, Op) and part.low != part.high
    # Two compound terms may share a counter, and then do not reach their ends together.
    independent = moving == 0 or sum(not _is_known(t, known) for t in form.terms) == 1
    return Interval(low.to_expr(), high.to_expr(), exact and independent)


def _term_interval(term: Expr, ranges: Ranges, known: Set[Var]) -> Interval | None:
    if _is_known(term, known):
        return Interval(cast(term, I64), cast(term, I64))
    if isinstance(term, Var):
        return ranges.get(term)
    if not isinstance(term, Op):
        return None
    if term.name in ("thread", "threads"):
        return Interval(const(0), const(LARGEST_TEAM - (term.name == "thread")), exact=False)
    if term.name not in ("min", "max", "mul", "div", "rem", "sar", "select"):
        return None
    a, b = (interval(arg, ranges, known) for arg in term.args[-2:])
    if term.name == "rem" and b and b.low == b.high:
        largest = op("sub", op("abs", b.high), 1)
        return Interval(op("neg", largest), largest, exact=False)
    if a is None or b is None:
        return None
    if term.name in ("min", "max"):
        return Interval(op(term.name, a.low, b.low), op(term.name, a.high, b.high), exact=False)
    if term.name == "select":
        return hull([a, b], exact=False)
    if term.name == "mul":
        corners = list(dict.fromkeys(mul(x, y) for x in (a.low, a.high) for y in (b.low, b.high)))
        exact = a.exact and b.exact and (a.low == a.high or b.low == b.high)
        return Interval(combine("min", corners), combine("max", corners), exact)
    if term.name in ("div", "sar") and b.low == b.high and (integer_value(b.low) or 0) > 0:
        if term.name == "sar" and term.type != I64:  # the operand may have wrapped around
            return None
        return Interval(op(term.name, a.low, b.low), op(term.name, a.high, b.low), a.exact)
    return None


def _extreme(name: str, values: Iterable[Expr]) -> Expr:
    kept: list[Expr] = []
    for value in values:
        for position, other in enumerate(kept):
            if (difference := constant_difference(value, other)) is not None:
                if (difference < 0) == (name == "min"):
                    kept[position] = value
                break
        else:
            kept.append(value)
    return combine(name, map(tidy, kept))


def hull(parts: list[Interval], exact: bool = True) -> Interval:
    return Interval(
        _extreme("min", (part.low for part in parts)),
        _extreme("max", (part.high for part in parts)),
        exact and all(part.exact for part in parts),
    )


def axis_range(axis: Axis, ranges: Ranges, known: Set[Var]) -> Interval | None:
    lower, upper = interval(axis.lower, ranges, known), interval(axis.upper, ranges, known)
    if lower is None or upper is None:
        return None
    return Interval(lower.low, upper.high, lower.low == lower.high and upper.low == upper.high)


def counter_ranges(path: Path, known: Set[Var]) -> dict[Var, Interval | None]:
    ranges: dict[Var, Interval | None] = {}
    for step in path:
        if isinstance(step, Axis):
            ranges[step.counter] = axis_range(step, ranges, known)
    return ranges


@dataclass(frozen=True)
class Box:
    """Where some accesses to one array fall."""

    condition: Expr  # without which they do not happen
    dims: tuple[Interval | None, ...]  # the exact ones are reached if the condition holds


def _box(access: Access, known: Set[Var]) -> Box:
    ranges = counter_ranges(access.path, known)
    conditions = [op("le", each.low, each.high) for each in ranges.values() if each]
    certain = all(each and each.exact for each in ranges.values())
    for step in access.path:
        if isinstance(step, Guard):
            parts = conjuncts(step.condition) if step.condition else []
            decided = [part for part in parts if _is_known(part, known)]
            conditions += decided
            certain = certain and bool(parts) and len(decided) == len(parts)
    spans = (interval(index, ranges, known) for index in access.indices)
    dims = tuple(span and hull([span], certain) for span in spans)
    return Box(all_of(conditions), dims)


def merge(dims: Iterable[tuple[Interval | None, ...]]) -> tuple[Interval | None, ...]:
    return tuple(
        None if None in spans else hull(list(dict.fromkeys(span for span in spans if span)))
        for spans in zip(*dims, strict=True)
    )


def boxes(accesses: list[Access], known: Set[Var]) -> list[Box]:
    groups: dict[tuple[Expr, tuple[bool, ...]], list[tuple[Interval | None, ...]]] = {}
    for access in accesses:
        box = _box(access, known)
        exactness = tuple(bool(span and span.exact) for span in box.dims)
        groups.setdefault((box.condition, exactness), []).append(box.dims)
    return [Box(condition, merge(dims)) for (condition, _), dims in groups.items()]


def constant_shape(accesses: list[Access], at_most: int) -> list[tuple[int, int]] | None:
    """The lower bound and extent of each dimension, where few elements hold every access."""
    shape = []
    spans = merge(box.dims for box in boxes(accesses, frozenset()))
    for span, dim in zip(spans, accesses[0].array.dims, strict=True):
        if span is None and dim.extent is not None:
            span = Interval(dim.lower, op("add", dim.lower, op("sub", dim.extent, const(1))))
        low, high = (integer_value(span.low), integer_value(span.high)) if span else (None, None)
        if low is None or high is None:
            return None
        shape.append((low, max(high - low + 1, 1)))
    return shape if math.prod(extent for _, extent in shape) <= at_most else None
