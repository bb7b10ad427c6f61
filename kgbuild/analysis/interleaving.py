"""Whether two pieces of one thread's code may take turns in a loop, or change places."""

from collections.abc import Set
from itertools import product

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import Access, by_array, collect
from kgbuild.analysis.linear import constant_difference, linear
from kgbuild.ir.nodes import Array, Body, Call, Expr, Repeat, Var
from kgbuild.ir.walk import statements, variables


def _settles_order(early: Expr, late: Expr, counter: Var | None, changing: Set[Var]) -> bool:
    """Whether two subscripts are never equal, or only where the late one's turn is not earlier."""
    ahead, terms = constant_difference(late, early), dict(linear(early).terms)
    pace = terms.pop(counter, 0) if counter else 0
    if ahead is None or not all(
        effects.is_invariant(term, changing) and counter not in variables(term) for term in terms
    ):
        return False
    return ahead * pace <= 0 if pace else ahead != 0


def _distinct(accesses: list[Access]) -> set[tuple[tuple[Expr, ...], bool]]:
    return {(each.indices, each.is_store) for each in accesses}


def _elements_keep_order(early: Body, late: Body, counter: Var | None) -> bool:
    changing, later = effects.assigned(early + late), by_array(collect(late))
    return all(
        any(_settles_order(a, b, counter, changing) for a, b in zip(first, second, strict=True))
        for array, accesses in by_array(collect(early)).items()
        for (first, stores), (second, stores_too) in product(
            _distinct(accesses), _distinct(later.get(array, []))
        )
        if stores or stores_too
    )


def may_interleave(
    early: Body, late: Body, counter: Var | None, live: Set[Var], aliased: Set[Array]
) -> bool:
    """For the bodies of two loops over `counter`, after which `live` is read. Without a counter,
    whether `late` may simply come first."""
    both = early + late
    if effects.escaping_breaks(both) or any(isinstance(s, Call | Repeat) for s in statements(both)):
        return False
    if effects.assigned(early) & effects.assigned(late) & live:
        return False
    for one, other in ((early, late), (late, early)):
        if effects.assigned(one) & effects.live_before(other):
            return False
        if aliased & set(effects.stored(one)) and aliased & set(effects.touched(other)):
            return False
    return _elements_keep_order(early, late, counter)
