"""Holds the elements that an iteration is sure to use in scalars, and loads them all at its start.

A long body would otherwise wait for memory at each first use, and again after each store.
"""

from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import Access, Guard, by_array, collect
from kgbuild.codegen.prefetch import is_tiny, may_be_same, unrolled_if_tiny
from kgbuild.ir.build import all_of, conjuncts, const, fresh, op
from kgbuild.ir.nodes import Array, Assign, Body, Expr, For, If, Load, Space, Stmt, Store, Var
from kgbuild.ir.walk import has_load, map_bodies, map_own_expressions, rewrite, rewrite_statements

MOST_HELD_LOADS = 48  # each takes registers until its last use

_Tests = tuple[Expr, ...]  # conditions that stay the same throughout the iteration


@dataclass(frozen=True)
class _Held:
    variable: Var
    tests: _Tests  # under which the variable holds the element
    is_loaded: bool  # or else its first use stores it


def _is_far(array: Array) -> bool:
    return array.space in (Space.PROGRAM, Space.SCRATCH)


def _tests_on_the_way(access: Access, changing: set[Var]) -> tuple[_Tests, bool]:
    """And whether the access is sure to happen when they hold."""
    steps = (step.condition if isinstance(step, Guard) else None for step in access.path)
    parts = [part for step in steps for part in (conjuncts(step) if step else [None])]
    tests = [part for part in parts if part and effects.is_invariant(part, changing)]
    return tuple(dict.fromkeys(tests)), len(tests) == len(parts)


def _held(element: Load, accesses: list[Access], changing: set[Var]) -> _Held | None:
    own = [each for each in accesses if each.indices == element.indices]
    others = (a for a in accesses if a.is_store and a.indices != element.indices)
    if any(may_be_same(element, Load(a.array, a.indices)) for a in others):
        return None
    ways = [(each, *_tests_on_the_way(each, changing)) for each in own]
    sure = [(each, tests) for each, tests, is_sure in ways if is_sure]
    if not sure:
        return None
    first, tests = min(sure, key=lambda way: len(way[1]))
    served = [each for each, its, _ in ways if set(tests) <= set(its)]
    if all(each.is_store for each in served):
        return None
    is_loaded = not (first.is_store and first is served[0])
    return _Held(fresh(element.array.name, element.type), tests, is_loaded)


def _choose(body: Body, aliased: frozenset[Array]) -> dict[Load, _Held]:
    changing, chosen, loads = effects.assigned(body), {}, 0
    unsafe = frozenset() if aliased.isdisjoint(effects.stored(body)) else aliased
    for array, accesses in by_array(collect(body)).items():
        if not _is_far(array) or array in unsafe or any(each.combine for each in accesses):
            continue
        for element in dict.fromkeys(Load(array, each.indices) for each in accesses):
            is_fixed = all(effects.is_invariant(index, changing) for index in element.indices)
            held = _held(element, accesses, changing) if is_fixed else None
            if held and loads + held.is_loaded <= MOST_HELD_LOADS:
                chosen[element], loads = held, loads + held.is_loaded
    return chosen


def _using(body: Body, chosen: dict[Load, _Held], holding: frozenset[Expr]) -> Body:
    def scalar(expr: Expr) -> Expr:
        held = chosen.get(expr) if isinstance(expr, Load) else None
        return held.variable if held and holding.issuperset(held.tests) else expr

    result: list[Stmt] = []
    for stmt in body:
        if isinstance(stmt, If):
            then = _using(stmt.then, chosen, holding.union(conjuncts(stmt.condition)))
            fails = holding.union(conjuncts(op("not", stmt.condition)))
            stmt = replace(stmt, then=then, otherwise=_using(stmt.otherwise, chosen, fails))
        else:
            stmt = map_bodies(stmt, lambda inner: _using(inner, chosen, holding))
        stmt = map_own_expressions(stmt, lambda e: rewrite(e, scalar) if has_load(e) else e)
        if isinstance(stmt, Store) and (held := chosen.get(Load(stmt.array, stmt.indices))):
            result.append(Assign(held.variable, stmt.value, stmt.line))
            stmt = replace(stmt, value=held.variable)
        result.append(stmt)
    return tuple(result)


def _unrolled_if_it_waits(stmt: Stmt) -> Body:
    """Only then are the elements of a tiny loop known."""
    waits = isinstance(stmt, For) and any(map(_is_far, effects.loaded(stmt.body)))
    return unrolled_if_tiny(stmt) if waits else (stmt,)


def _holding(body: Body, aliased: frozenset[Array]) -> Body:
    body = rewrite_statements(body, _unrolled_if_it_waits)
    chosen = _choose(body, aliased)
    fetches: dict[_Tests, list[Stmt]] = {}
    for element, held in chosen.items():
        if held.is_loaded:
            fetches.setdefault(held.tests, []).append(Assign(held.variable, element))
    return (
        *(Assign(each.variable, const(0, each.variable.type)) for each in chosen.values()),
        *(If(all_of(tests), tuple(group)) for tests, group in fetches.items()),
        *_using(body, chosen, frozenset()),
    )


def hold_elements(body: Body, aliased: frozenset[Array]) -> Body:
    def rule(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, For) and not is_tiny(stmt):
            stmt = replace(stmt, body=_holding(stmt.body, aliased))
        return [stmt]

    return rewrite_statements(body, rule)
