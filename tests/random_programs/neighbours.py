"""Runs of loops and array statements that can share a launch, or very nearly can."""

from dataclasses import replace

from . import scalar_statements
from .expressions import condition, small
from .loops import Range, loop
from .scope import Block, Scope, Statement
from .values import Value, constant, mod
from .variables import Variable

# For each counter, outermost first: its range, or the one subscript that takes its place.
Space = dict[str, Range | Value]


def _last(scope: Scope, counter: str) -> Value:
    return scope.data.argument("m" if counter == "j" else "n")


def _moved(scope: Scope, space: Space, probability: float) -> Space:
    def moved(span: Range | Value) -> Range | Value:
        if isinstance(span, Value) or not scope.chance(probability):
            return span
        if scope.dares():
            return replace(span, last=scope.data.argument(scope.pick(("n", "m", "far"))))
        first, last = span.first + scope.pick((0, 1)), span.last - scope.pick((0, 1, 2))
        return Range(span.counter, first, last)

    return {counter: moved(span) for counter, span in space.items()}


def _face(scope: Scope, space: Space) -> Space:
    """With a counter or more fixed at one of the ends."""
    fixed = scope.random.sample(list(space), scope.pick((1, 1, 1, 1, len(space))))
    return {
        counter: _end(scope, counter) if counter in fixed else span
        for counter, span in _moved(scope, space, 0.6).items()
    }


def _end(scope: Scope, counter: str) -> Value:
    last, size = _last(scope, counter), scope.data.size
    ends = [constant(1), constant(1), constant(2), constant(size), scope.data.argument("lo")]
    return scope.pick(ends + [end for end in (last, last, last - 1) if end.within(1, size)])


def _use(scope: Scope, array: Variable, space: Space, stray: float, as_section: bool) -> str:
    parts = []
    for counter, (low, high) in zip(array.home, array.bounds, strict=True):
        span = space[counter]
        if isinstance(span, Value):
            parts.append(str(_end(scope, counter) if scope.chance(0.5) else span))
            continue
        shift = scope.pick((-1, 1, 1, 2)) if scope.chance(stray) else 0
        shift *= (span.values + shift).within(low, high)
        triplet = f"{span.first + shift}:{span.last + shift}"
        is_whole = triplet == f"{low}:{high}" and array.storage != "sized"
        parts.append((":" if is_whole else triplet) if as_section else str(span.values + shift))
    return array.part(parts)


def _member(scope: Scope, space: Space, target: Variable, sources: list[Variable]) -> Statement:
    spans = [span for span in space.values() if isinstance(span, Range)]
    as_section = bool(spans) and scope.chance(0.5) and all(a.home == target.home for a in sources)
    reads = [a.read(_use(scope, a, space, scope.daring, as_section)) for a in sources]
    value = mod(sum(reads[1:], reads[0]) + scope.pick((1, 2, 5)), 97)
    text = f"{_use(scope, target, space, scope.daring, as_section)} = {value}"
    total = scope.pick(scope.data.totals)
    if as_section and scope.chance(0.15):
        return (f"{total.name} = {total.name} + {total.cast(Value(f'sum({value})', 0, 0))}",)
    if as_section:
        return (f"where ({reads[0]} > 0) {text}" if scope.chance(0.1) else text,)

    def inside(inner: Scope, rest: list[Range]) -> Block:
        if rest:
            return [loop(inner, rest[0], lambda deeper: inside(deeper, rest[1:]))]
        body = [(f"if ({condition(inner)}) {text}" if inner.chance(0.1) else text,)]
        extras = (scalar_statements.store, scalar_statements.reduction, scalar_statements.scatter)
        return body + ([inner.pick(extras)(inner)] if inner.chance(0.2) else [])

    return (inside(scope, spans),)


def _between(scope: Scope) -> Statement:
    """Later members may read these scalars, or count to them."""
    changed = scope.data.argument(scope.pick(("n", "m", "lo")))
    mirrored = f"{changed} = {changed.low + changed.high} - {changed}"
    defined = f"{scope.pick(scope.data.temporaries).name} = {small(scope)}"
    return (scope.pick((mirrored, defined, "t = n + 1")),)


def neighbours(scope: Scope) -> Block:
    data = scope.data
    like = data.results[0]
    is_whole = scope.chance(0.3)
    space: Space = {
        counter: Range(
            counter, constant(1), constant(data.size) if is_whole else _last(scope, counter)
        )
        for counter in reversed(data.axes)
    }
    # The driver never passes a saved array on, so that one may stay in registers.
    hidden = {"storage": "saved", "is_printed": False} if scope.chance(0.6) else {}
    data.work[0] = work = replace(data.work[0], bounds=like.bounds, home=like.home, **hidden)
    fields, are_faces = [*data.results[:2], work], scope.chance(0.35)
    written: list[Variable] = []
    statements: Block = []
    for _ in range(scope.pick((2, 3, 3, 4, 5))):
        own = _face(scope, space) if are_faces else _moved(scope, space, scope.daring)
        target = scope.pick(fields if written or are_faces else [work, work, *fields])
        near = written if written and scope.chance(0.8) else [*fields[:2], data.inputs[0]]
        sources = [scope.pick(near), *([data.inputs[0]] if scope.chance(0.5) else [])]
        statements.append(_member(scope, own, target, sources))
        statements += [_between(scope)] if scope.chance(0.1) else []
        written.append(target)
    if "time loop" in scope.features:
        changed = data.argument(scope.pick(("n", "m")))
        call = f"call mirror({changed}, {changed.low + changed.high})"
        return [("do step = 1, 2", statements, call, "end do")]
    return statements
