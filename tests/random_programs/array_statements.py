"""Section assignments, WHERE, FORALL and DO CONCURRENT."""

from dataclasses import replace

from .expressions import condition, extent, mask, reduced, small, storable
from .loops import free_counters, loop_range
from .scope import Scope, Statement
from .subscripts import section
from .values import SMALL, at_most
from .variables import Variable


def shaped(scope: Scope, most: int) -> Scope:
    rank = max(1, min(most, scope.data.rank - len(scope.counters)))
    return replace(scope, shape=tuple(extent(scope) for _ in range(rank)))


def _assignment(scope: Scope) -> str:
    array = scope.pick([a for a in scope.data.results if len(a.bounds) >= len(scope.shape)])
    target = section(scope, array, scope.daring)
    if scope.chance(0.4):
        return f"{target} = {section(scope, array, scope.daring)} + {array.cast(small(scope))}"
    return f"{target} = {storable(scope)}"


def section_assignment(scope: Scope) -> Statement:
    return (_assignment(shaped(scope, scope.pick((1, 2, 3, 3)))),)


def array_reduction(scope: Scope) -> Statement:
    total = scope.pick(scope.data.totals)
    result = at_most(reduced(shaped(scope, 3)), SMALL if scope.counters else SMALL**3)
    return (f"{total.name} = {total.name} + {total.cast(result)}",)


def where(scope: Scope) -> Statement:
    scope = shaped(scope, 3)
    if scope.chance(0.3):
        return (f"where ({mask(scope)}) {_assignment(scope)}",)
    heads = [f"where ({mask(scope)})"]
    heads += [f"elsewhere ({mask(scope)})"] if scope.chance(0.3) else []
    heads += ["elsewhere"] if scope.chance(0.6) else []
    blocks = [[(_assignment(scope),) for _ in range(scope.pick((1, 1, 2)))] for _ in heads]
    return (*(part for pair in zip(heads, blocks, strict=True) for part in pair), "end where")


def _index_space(scope: Scope, array: Variable) -> tuple[str, Scope, str]:
    """A header, the scope inside it, and an element that each point has to itself."""
    names = [name for name in free_counters(scope) if name in array.home]
    inner, triplets = scope, []
    for name in names:
        span = loop_range(replace(scope, trips=inner.trips), name)
        if not span.values.within(1, scope.data.size):
            span = loop_range(replace(scope, trips=inner.trips * 10**6), name)
        forward = f"{name} = {span.first}:{span.last}"
        backward = f"{name} = {span.last}:{span.first}:-1"
        stepped = scope.sometimes("steps", 0.3)
        triplets.append(scope.pick((f"{forward}:2", backward)) if stepped else forward)
        inner = span.enter(inner)
    fits = {name for name, c in inner.counters.items() if c.within(1, scope.data.size)}
    subscripts = ", ".join(name if name in fits else "1" for name in array.home)
    if scope.chance(0.4):
        triplets.append(condition(inner))
    return ", ".join(triplets), inner, f"{array.designator}({subscripts})"


def forall(scope: Scope) -> Statement:
    arrays = scope.data.results[:2]
    header, inner, target = _index_space(scope, arrays[0])
    inner = replace(inner, daring=0.4)
    body = [(f"{target} = {storable(inner)}",) for _ in range(scope.pick((1, 1, 2)))]
    return (f"forall ({header})", body, "end forall")


def concurrent(scope: Scope) -> Statement:
    array = scope.pick(scope.data.results[:2])
    header, inner, target = _index_space(replace(scope, reads_results=False), array)
    update = f"{target} = {target} + {array.cast(small(inner))}"
    guarded = f"if ({condition(inner)}) {target} = {storable(inner)}"
    return (f"do concurrent ({header})", [(update,), (guarded,)][: scope.pick((1, 2))], "end do")
