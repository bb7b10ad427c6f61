"""Statements that hold no others: stores, reductions, searches, scatters and jumps."""

from .expressions import condition, small, storable, value
from .scope import Scope, Statement
from .subscripts import element, fit, indirect, invariant, subscript
from .values import SMALL, Value, at_most, constant
from .variables import Variable


def _innermost(scope: Scope) -> Value:
    return [invariant(scope), *scope.counters.values()][-1]


def _update(scope: Scope, variable: Variable, target: str) -> str:
    operand = variable.cast(small(scope))
    forms = ["{t} + {x}", "{t} + {x}", "{x} + {t}", "{t} - {x}"]
    forms += ["max({t}, {x})", "min({x}, {t})"] if variable.type != "c8" else []
    forms += ["ieor({t}, {x})", "ior({t}, {x})"] if variable.type in ("i4", "i8") else []
    forms += ["{x} - {t}", "{x}"] * 2 if scope.dares() else []
    return f"{target} = {scope.pick(forms).format(t=target, x=operand)}"


def _maybe_guarded(scope: Scope, text: str, probability: float = 0.2) -> Statement:
    return (f"if ({condition(scope)}) {text}" if scope.chance(probability) else text,)


def _owned(scope: Scope) -> Variable:
    """Usually an array with an element for each iteration."""
    results = scope.data.results
    wanted = set(scope.counters) & set(scope.data.axes)
    fitting = [array for array in results if wanted <= set(array.home)]
    return scope.pick(results if scope.dares() else fitting)


def store(scope: Scope) -> Statement:
    array = _owned(scope)
    target = element(scope, array, scope.daring)
    if scope.chance(0.25):
        return _maybe_guarded(scope, _update(scope, array, target))
    return _maybe_guarded(scope, f"{target} = {storable(scope)}")


def recurrence(scope: Scope) -> Statement:
    array = _owned(scope)
    target = element(scope, array, 0)
    earlier = element(scope, array, 1 / len(array.bounds))
    return (f"{target} = {earlier} + {array.cast(small(scope))}",)


def at_an_edge(scope: Scope) -> Statement:
    """Only its guard keeps this statement in bounds, or from dividing by zero."""
    data = scope.data
    array, source = _owned(scope), scope.pick([*data.inputs, *data.results])
    off, far = data.argument("off"), data.argument("far")
    near = _innermost(scope)
    quotient = Value("n / off", -data.size, data.size)
    index = scope.pick((near - 4, near + far, near * 2, off * 10**6 + 1, near + quotient))
    subscripts = [subscript(scope, source, dim, 0) for dim in range(len(source.bounds))]
    dim = scope.random.randrange(len(subscripts))
    subscripts[dim], (low, high) = index, source.bounds[dim]
    part = source.part(subscripts)
    text = f"{element(scope, array, 0)} = {source.read(part) + small(scope)}"
    if source in data.results and scope.chance(0.5):
        text = _update(scope, source, part)
    guarded = f"if ({index} >= {low} .and. {index} <= {high}) {text}"
    return ("if (off /= 0) then", guarded, "end if") if "/" in index.text else (guarded,)


def convergence(scope: Scope) -> Statement:
    """A loop whose length depends on the data."""
    name = scope.pick(scope.data.temporaries).name
    steps = f"do while (abs({name}) > 3)", f"  {name} = {name} / 2", "end do"
    return (f"{name} = {storable(scope)}", *steps, f"{element(scope, _owned(scope), 0)} = {name}")


def counter_value(scope: Scope, counter: str) -> Statement:
    """Reads the counter of a loop that has ended."""
    return (f"{element(scope, _owned(scope), 0)} = mod({counter}, 1009)",)


def define(scope: Scope, variable: Variable) -> Statement:
    if variable is scope.data.flag:
        return _maybe_guarded(scope, f"flag = {condition(scope)}", scope.daring)
    if variable is scope.data.cursor:
        near = _innermost(scope) + scope.pick((-1, 0, 1))
        result = fit(scope, scope.pick((near, near, value(scope))), 1, scope.data.size)
    else:
        result = _innermost(scope) if scope.chance(0.15) else storable(scope)
    return _maybe_guarded(scope, f"{variable.name} = {result}", scope.daring)


def reduction(scope: Scope) -> Statement:
    if scope.chance(0.2):
        test, join = condition(scope), scope.pick((".or.", ".and.", ".neqv.", ".eqv."))
        return (scope.pick((f"flag = flag {join} ({test})", f"if ({test}) flag = .true.")),)
    total = scope.pick(scope.data.totals)
    return _maybe_guarded(scope, _update(scope, total, total.name))


def search(scope: Scope) -> Statement:
    best, place = scope.pick(scope.data.totals), scope.data.place.name
    where = scope.pick([_innermost(scope), *scope.counters.values()])
    if scope.chance(0.25):
        first = f"{place} < 0 .and. " if scope.chance(0.4) else ""
        return (f"if ({first}({condition(scope)})) {place} = {where}",)
    found, compare = best.cast(small(scope)), scope.pick((">", ">=", "<", "<="))
    body = [(f"{best.name} = {found}",), (f"{place} = {where}",)]
    body += [store(scope)] if scope.dares() else []
    scope.random.shuffle(body)
    return (f"if ({found} {compare} {best.name}) then", body, "end if")


def scatter(scope: Scope) -> Statement:
    bins = scope.data.bins
    options = [indirect(scope, _innermost(scope)), value(scope, 0), invariant(scope)]
    index = fit(scope, scope.pick([*options, subscript(scope, bins, 0, 0.5)]), *bins.bounds[0])
    return _maybe_guarded(scope, _update(scope, bins, bins.part([index])))


def induction(scope: Scope) -> Statement:
    data = scope.data
    step = scope.pick([*map(constant, (1, 1, 1, 2, -1)), *map(data.argument, ("inc", "off"))])
    if step.size * scope.trips > scope.supplies.travel:
        return store(scope)
    scope.supplies.travel -= step.size * scope.trips
    position = data.induction.read() + (scope.pick((-1, 1)) if scope.dares() else 0)
    array = _owned(scope)
    packing = f"pk({position}) = {at_most(value(scope), SMALL)}"
    unpacking = f"{element(scope, array, 0)} = pk({position})"
    pair = [
        _maybe_guarded(scope, f"p = {data.induction.read() + step}", scope.daring),
        (scope.pick((packing, unpacking)),),
    ]
    scope.random.shuffle(pair)
    return (pair,)


def jump(scope: Scope) -> Statement:
    # Leaving the outermost loop would make the whole nest serial.
    exits = scope.exits if scope.dares() else scope.exits[1:][-1:]
    return (f"if ({condition(scope)}) {scope.pick([*scope.jumps, scope.jumps[-1], *exits])}",)
