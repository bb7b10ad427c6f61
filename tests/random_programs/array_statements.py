"""Section assignments, WHERE, FORALL and DO CONCURRENT."""

from dataclasses import replace

from .expressions import condition, extent, mask, reduced, small, storable
from .loops import Range, free_counters, loop_range
from .scope import Scope, Statement
from .subscripts import section
from .values import SMALL, at_most, constant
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
    array = scope.pick(scope.data.results)
    if not scope.counters and array.storage not in ("sized", "member") and scope.chance(0.2):
        name = array.designator
        return (f"{name} = {name} + {array.cast(small(scope))}",)
    return (_assignment(shaped(scope, scope.pick((1, 2, 3, 3)))),)


def array_reduction(scope: Scope) -> Statement:
    total = scope.pick(scope.data.totals)
    result = at_most(reduced(shaped(scope, 3)), SMALL if scope.counters else SMALL**3)
    return (f"{total.name} = {total.name} + {total.cast(result)}",)


def where(scope: Scope) -> Statement:
    scope = scope if scope.shape else shaped(scope, 3)
    if scope.chance(0.3):
        return (f"where ({mask(scope)}) {_assignment(scope)}",)
    heads = [f"where ({mask(scope)})"]
    heads += [f"elsewhere ({mask(scope)})"] if scope.chance(0.3) else []
    heads += ["elsewhere"] if scope.chance(0.6) else []
    blocks = [[(_assignment(scope),) for _ in range(scope.pick((1, 1, 2)))] for _ in heads]
    blocks[-1] += [where(scope)] if scope.chance(0.15) else []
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
    subscripts = [name if name in fits else "1" for name in array.home]
    if scope.chance(0.4):
        triplets.append(condition(inner))
    return ", ".join(triplets), inner, array.part(subscripts)


def _forall_of_sections(scope: Scope, array: Variable) -> Statement:
    span = Range(free_counters(scope)[0], constant(1), scope.data.argument("n"))
    inner = span.enter(replace(scope, daring=0.4))
    count = scope.pick((scope.data.argument("m"), span.values))
    swept = next(name for name in array.home if name not in inner.counters)
    parts = {**dict.fromkeys(array.home, "1"), span.counter: span.counter, swept: f"1:{count}"}
    text = f"{array.part(parts.values())} = {storable(replace(inner, shape=(count,)))}"
    return (f"forall ({span.counter} = 1:n) {text}",)


def forall(scope: Scope) -> Statement:
    if len(set(scope.data.axes) - set(scope.counters)) > 1 and scope.chance(0.3):
        return _forall_of_sections(scope, scope.data.results[0])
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
