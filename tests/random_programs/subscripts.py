"""Elements and sections, always in bounds, and mostly a small step from the obvious ones."""

from .scope import Scope
from .values import Value, clamp, constant, modulo
from .variables import Variable


def invariant(scope: Scope) -> Value:
    data = scope.data
    if scope.sometimes("indirect", 0.15):
        return data.index.read(data.index.part([scope.pick((1, 2, "lo"))]))
    named = [data.argument(name) for name in ("lo", "n", "m")]
    return scope.pick([*named, *map(constant, (1, 1, 2, 3, data.size))])


def _moved(scope: Scope, base: Value) -> Value:
    argument = scope.data.argument
    options = [base + step for step in (-1, -1, -1, 1, 1, -2, 2)]
    options += [base + argument("off"), base - argument("off"), base + argument("dir")]
    if "odd subscripts" in scope.features:
        other = scope.pick([*scope.counters.values(), argument("lo")])
        options += [argument("n") + 1 - base, base + argument("far"), base * 2, base * 2 - 1]
        options += [(base + 1) // 2, base + other, base - other, other, invariant(scope)]
        options += [base * argument("inc"), base * argument("mode") + 1]
        options += [modulo(base, scope.data.size) + 1]
    if "indirect" in scope.features:
        options += [indirect(scope, base)] * 3
    if "cursor" in scope.features and scope.reads_results:
        options += [scope.data.cursor.read()] * 2
    return scope.pick(options)


def indirect(scope: Scope, base: Value) -> Value:
    index = scope.data.index
    return index.read(index.part([fit(scope, base, *index.bounds[0])]))


def fit(scope: Scope, value: Value, low: int, high: int) -> Value:
    if value.within(low, high):
        return value
    if value.size > 4 * scope.data.size or scope.chance(0.2):
        return modulo(value, high - low + 1) + low
    return clamp(value, low, high)


def subscript(scope: Scope, array: Variable, dim: int, stray: float) -> Value:
    base = scope.counters.get(array.home[dim])
    if base is None:
        spare = [value for name, value in scope.counters.items() if name not in array.home]
        base = scope.pick(spare) if spare and scope.chance(0.6) else invariant(scope)
    if scope.data.cursor in scope.fresh and scope.chance(stray):
        base = scope.data.cursor.read()
    elif scope.chance(stray):
        tries = [_moved(scope, base) for _ in range(3)]
        base = next((each for each in tries if each.within(*array.bounds[dim])), tries[0])
    return fit(scope, base, *array.bounds[dim])


def element(scope: Scope, array: Variable, stray: float) -> str:
    subscripts = (subscript(scope, array, dim, stray) for dim in range(len(array.bounds)))
    return array.part(subscripts)


def _triplet(scope: Scope, count: Value, bounds: tuple[int, int], stray: float) -> str:
    if scope.chance(stray):
        off, far = scope.data.argument("off"), scope.data.argument("far")
        first = scope.pick([*map(constant, (0, 2, 2, 3, 1)), off + 1, far + 1])
        step = scope.pick((1, 1, 1, -1, 2))
        last = first + (count - 1) * 2 if step == 2 else count - 1 + first
        if first.within(*bounds) and last.high <= bounds[1]:
            return {1: f"{first}:{last}", -1: f"{last}:{first}:-1", 2: f"{first}:{last}:2"}[step]
    return f"1:{count}"


def section(scope: Scope, array: Variable, stray: float) -> str:
    """Of the scope's shape, whose rank the array must have at least."""
    dims = sorted(range(len(array.bounds)), key=lambda dim: array.home[dim] in scope.counters)
    counts = dict(zip(sorted(dims[: len(scope.shape)]), scope.shape, strict=True))
    parts = [
        _triplet(scope, counts[dim], bounds, max(stray, 0.3))
        if dim in counts
        else str(subscript(scope, array, dim, stray))
        for dim, bounds in enumerate(array.bounds)
    ]
    if array in scope.data.inputs and scope.sometimes("indirect", 0.3):
        dim = scope.pick(list(counts))
        parts[dim] = scope.data.index.part([f"1:{counts[dim]}"])
    elif array.storage != "sized":
        for dim in counts:
            low, high = array.bounds[dim]
            parts[dim] = ":" if parts[dim] == f"{low}:{high}" else parts[dim]
    return array.part(parts)
