"""Where the accesses of two kernels can meet in an array."""

from collections.abc import Iterator, Sequence, Set

from kgbuild.analysis.accesses import Access, by_array, collect
from kgbuild.analysis.comparisons import distinct
from kgbuild.analysis.footprints import Interval, boxes
from kgbuild.analysis.linear import constant_difference, linear, tidy
from kgbuild.ir.build import all_of, any_of, op, sub
from kgbuild.ir.nodes import TRUE, Array, Expr, Kernel, Var, remembered
from kgbuild.ir.walk import has_load, variables


@remembered
def accesses_of(kernel: Kernel) -> dict[Array, list[Access]]:
    return {array: distinct(found) for array, found in by_array(collect((kernel,))).items()}


def rivals(earlier: Sequence[Kernel], later: Sequence[Kernel]) -> Iterator[tuple[Access, Access]]:
    """Pairs of accesses to one array, one from each side, whose order could matter."""
    for first in earlier:
        for second in later:
            for array, accesses in accesses_of(first).items():
                others = accesses_of(second).get(array, ())
                yield from ((a, b) for a in accesses for b in others if a.is_store or b.is_store)


def follows(index: Expr, counter: Var, known: Set[Var]) -> bool:
    """Whether a subscript is the counter plus something that the launcher knows."""
    rest = tidy(sub(index, counter))
    return not has_load(rest) and variables(rest) <= known


def are_of_one_point(a: Access, b: Access, counters: Sequence[Var], known: Set[Var]) -> bool:
    """Whether they can name the same element only where all the counters agree."""
    alike = [x for x, y in zip(a.indices, b.indices, strict=True) if constant_difference(x, y) == 0]
    moving = [
        [term for term in linear(index).terms if has_load(term) or not variables(term) <= known]
        for index in alike
    ]
    return all([counter] in moving for counter in counters)


def spans_of(access: Access, known: Set[Var]) -> tuple[Interval | None, ...]:
    return boxes([access], known)[0].dims


def _are_apart(a: Interval, b: Interval) -> Expr | None:
    gaps = constant_difference(b.low, a.high), constant_difference(a.low, b.high)
    if any(gap is not None and gap > 0 for gap in gaps):
        return TRUE
    are_narrow = all(constant_difference(each.high, each.low) is not None for each in (a, b))
    if not are_narrow or gaps != (None, None):
        return None
    return op("or", op("lt", a.high, b.low), op("lt", b.high, a.low))


def separation(a: Access, b: Access, known: Set[Var]) -> Expr | None:
    """The condition under which they never meet, if it is likely to hold, as for rows 1 and n."""
    pairs = zip(spans_of(a, known), spans_of(b, known), strict=True)
    reasons = [reason for x, y in pairs if x and y and (reason := _are_apart(x, y))]
    return any_of(reasons) if reasons else None


def independence(pairs: Iterator[tuple[Access, Access]], known: Set[Var]) -> Expr | None:
    conditions = []
    for a, b in pairs:
        if (condition := separation(a, b, known)) is None:
            return None
        conditions.append(condition)
    return all_of(conditions)
