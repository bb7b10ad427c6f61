"""Loop headers, in every spelling, and the scope inside them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .scope import Block, Scope, Statement
from .subscripts import indirect, invariant
from .values import Value, constant, maximum, minimum
from .variables import COUNTERS


@dataclass(frozen=True)
class Range:
    counter: str
    first: Value
    last: Value

    @property
    def values(self) -> Value:
        return Value(self.counter, self.first.low, max(self.first.low, self.last.high))

    def enter(self, scope: Scope) -> Scope:
        values = self.values
        trips = scope.trips * (values.high - values.low + 1)
        return replace(scope, counters={**scope.counters, self.counter: values}, trips=trips)


def free_counters(scope: Scope) -> list[str]:
    """The routine's own axes come first, the outermost in memory before the others."""
    order = [*reversed(scope.data.axes), *COUNTERS[scope.data.rank :]]
    return [name for name in order if name not in scope.counters]


def loop_range(scope: Scope, counter: str) -> Range:
    data = scope.data
    one, n = constant(1), data.argument("m" if counter == "j" else "n")
    if not scope.affords(data.size + 2) or (counter not in data.axes and scope.chance(0.6)):
        return Range(counter, one, scope.pick((constant(2), constant(3), data.argument("lo"))))
    first = scope.pick((one, one, one, constant(2), constant(2), data.argument("lo")))
    last = scope.pick((n, n, n, n - 1, n - 1, constant(data.size), data.argument("far")))
    if scope.counters and scope.sometimes("triangles", 0.45):
        outer = scope.pick(list(scope.counters.values()))
        band = maximum(first, outer - 2), minimum(last, outer + 1)
        options = [(outer, last), (outer + 1, last), (first, outer), (first, outer - 1), band]
        first, last = scope.pick([*options, (first, n - outer), (first, (outer + 1) // 2)])
    elif scope.sometimes("indirect", 0.12):
        last = indirect(scope, scope.pick([*scope.counters.values(), invariant(scope)]))
    elif scope.sometimes("cursor", 0.1) and scope.reads_results:
        last = data.cursor.read()
    elif scope.chance(0.08):
        array = scope.pick([each for each in data.results if each.storage != "sized"] or data.work)
        dim = scope.random.randrange(len(array.bounds))
        first, last = (
            Value(f"{name}({array.designator}, {dim + 1})", bound, bound) + inward
            for name, bound, inward in zip(
                ("lbound", "ubound"), array.bounds[dim], (1, -1), strict=True
            )
        )
    elif scope.chance(0.08):
        first = scope.pick((constant(0), constant(-1), data.argument("off")))
    return Range(counter, first, last)


def _control(scope: Scope, span: Range) -> str:
    first, last = span.first, span.last
    if not scope.sometimes("steps", 0.4):
        return f"{first}, {last}"
    either = f"merge({first}, {last}, dir > 0), merge({last}, {first}, dir > 0), dir"
    forward = [f"{first}, {last}, {step}" for step in ("2", "3", "inc")]
    backward = [f"{last}, {first}, {step}" for step in ("-1", "-1", "-1", "-2", "-inc")]
    return scope.pick([*forward, *backward, either])


def loop(scope: Scope, span: Range, body: Callable[[Scope], Block]) -> Statement:
    label, after = next(scope.supplies.labels), next(scope.supplies.labels)
    counter, inner = span.counter, span.enter(scope)

    def inside(jump: str, leave: str) -> Block:
        return body(replace(inner, jumps=(*scope.jumps, jump), exits=(*scope.exits, leave)))

    if not scope.sometimes("old loops", 0.4):
        name = f"loop{label}"
        block = inside(f"cycle {name}", f"exit {name}")
        return (f"{name}: do {counter} = {_control(scope, span)}", block, f"end do {name}")
    block = inside(f"goto {label}", f"goto {after}")
    start, end = f"{counter} = {span.first}", f"{after} continue"
    step = f"{label} {counter} = {counter} + {scope.pick(('1', '1', '2', 'inc'))}"
    down = f"{counter} = {span.last}", f"do while ({counter} >= {span.first})"
    beyond = f"if ({counter} > {span.last})"
    again = f"{label + 1} {beyond} goto {after}"
    return scope.pick(
        [
            (f"do {label} {counter} = {_control(scope, span)}", block, f"{label} continue", end),
            (start, f"do while ({counter} <= {span.last})", block, step, "end do", end),
            (*down, block, f"{label} {counter} = {counter} - 1", "end do", end),
            (start, "do", f"{beyond} exit", block, step, "end do", end),
            (start, again, block, step, f"goto {label + 1}", end),
        ]
    )
