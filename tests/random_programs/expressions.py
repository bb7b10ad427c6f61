"""Right-hand sides and conditions, scalar or of the scope's shape."""

from dataclasses import replace

from .scope import Scope
from .subscripts import element, section
from .values import HUGE, SMALL, Value, at_most, constant, maximum, merge, minimum, mod, modulo
from .variables import Variable


def _source(scope: Scope, rank: int = 1) -> tuple[Variable, float]:
    """An array to read, and how often its subscripts should stray."""
    data = scope.data
    if scope.reads_results:
        work = [each for each in scope.fresh if len(each.bounds) >= rank]
        if work and scope.chance(0.5):
            return scope.pick(work), scope.daring
        if scope.chance(0.45):
            arrays = data.results if scope.dares() else data.results[:2]
            return scope.pick([each for each in arrays if len(each.bounds) >= rank]), scope.daring
    return scope.pick([each for each in data.inputs if len(each.bounds) >= rank]), 0.4


def _leaf(scope: Scope) -> Value:
    data = scope.data
    if scope.reads_results:
        scalars = [each for each in scope.fresh if not each.bounds]
        if scalars and scope.chance(0.4):
            return scope.pick(scalars).read()
        if scope.chance(scope.daring / 3):
            ended = [each for each in data.counters if each.name not in scope.counters]
            carried = [*data.temporaries, *data.totals, data.induction, data.place, *ended[:1]]
            return scope.pick(carried).read()
    if scope.chance(0.25):
        named = [data.argument("off"), data.argument("n"), constant(scope.random.randint(1, 9))]
        return scope.pick([*named, *scope.counters.values(), *scope.counters.values()])
    if scope.shape:
        return array_leaf(scope)
    if scope.sometimes("intrinsics", 0.12) and scope.affords(data.size):
        return reduced(replace(scope, shape=(extent(scope),)))
    array, stray = _source(scope)
    return array.read(element(scope, array, stray))


def extent(scope: Scope) -> Value:
    data = scope.data
    options = [data.argument("n"), data.argument("m"), data.argument("n") - 1, data.argument("far")]
    options += [constant(data.size), constant(3)]
    return scope.pick(options + [c for c in scope.counters.values() if c.high <= data.size][-1:])


def array_leaf(scope: Scope) -> Value:
    if scope.sometimes("intrinsics", 0.3):
        return _transformed(scope)
    array, stray = _source(scope, len(scope.shape))
    return array.read(section(scope, array, stray))


def array_value(scope: Scope) -> Value:
    return array_leaf(scope) + value(scope, 0) if scope.chance(0.4) else array_leaf(scope)


def _reshaped(scope: Scope, shape: tuple[Value, ...]) -> Scope:
    """For an operand. gfortran's library loses the shape of an empty result of its own."""
    may_be_empty = any(count.low < 1 for count in shape)
    features = scope.features - {"intrinsics"} if may_be_empty else scope.features
    return replace(scope, shape=shape, features=features)


def _transformed(scope: Scope) -> Value:
    shape, data = scope.shape, scope.data
    dim = scope.random.randint(1, len(shape))
    shift = scope.pick((1, -1, 2, "off", "far"))
    kinds = ["cshift", "eoshift"]
    kinds += ["spread"] if len(shape) > 1 else ["constructor"]
    kinds += ["transpose", "reshape"] if len(shape) == 2 else []
    if len(shape) < data.rank and scope.affords(data.size ** (len(shape) + 1)):
        kinds += ["reduce", "reduce", "matmul"]
    kind = scope.pick(kinds)
    if kind == "constructor":
        if shape[0].low > 0 and scope.chance(0.6):
            first = value(replace(scope, shape=()), 0)
            others = array_leaf(_reshaped(scope, (shape[0] - 1,)))
            size = max(first.size, others.size)
            return Value(f"[{first}, {others}]", -size, size)
        return Value(f"[(mod(ii * 7, 11), ii = 1, {shape[0]})]", 0, 10)
    if kind == "reduce":
        dim = scope.random.randint(1, len(shape) + 1)
        wider = (*shape[: dim - 1], extent(scope), *shape[dim - 1 :])
        return reduced(_reshaped(scope, wider), dim)
    if kind == "matmul":
        inner = constant(scope.pick((3, data.size)))
        left = at_most(array_leaf(_reshaped(scope, (shape[0], inner))), SMALL)
        right = at_most(array_leaf(_reshaped(scope, (inner, *shape[1:]))), SMALL)
        size = left.size * right.size * inner.high
        return Value(f"matmul({left}, {right})", -size, size)
    shapes = dict.fromkeys(("transpose", "reshape"), shape[::-1])
    shapes["spread"] = shape[: dim - 1] + shape[dim:]
    operand = array_leaf(_reshaped(scope, shapes.get(kind, shape)))
    rest = {
        "cshift": f", {shift}, {dim}",
        "eoshift": f", {shift}, {scope.pick((0, 7))}, {dim}",
        "spread": f", {dim}, {shape[dim - 1]}",
        "reshape": f", [{', '.join(f'max({count}, 0)' for count in shape)}]",
        "transpose": "",
    }
    return Value(f"{kind}({operand}{rest[kind]})", min(operand.low, 0), max(operand.high, 7))


def reduced(scope: Scope, dim: int = 0) -> Value:
    """A reduction over the scope's shape, or over one dimension of it."""
    count = scope.data.size ** (1 if dim else len(scope.shape))
    scope = replace(scope, trips=scope.trips * count)
    along = f", dim={dim}" if dim else ""
    kinds = ["sum", "sum", "maxval", "minval", "count", "any", "all", "iany", "product"]
    kinds += ["maxloc", "minloc"] if dim or len(scope.shape) == 1 else []
    kinds += ["dot_product"] if len(scope.shape) == 1 else []
    kind = scope.pick(kinds)
    if kind == "count":
        return Value(f"count({mask(scope)}{along})", 0, count)
    if kind in ("any", "all"):
        return merge(constant(3), constant(5), f"{kind}({mask(scope)}{along})")
    operand = at_most(array_value(scope), SMALL)
    if kind == "dot_product":
        other = at_most(array_leaf(scope), SMALL)
        return Value(f"dot_product({operand}, {other})", -count * SMALL**2, count * SMALL**2)
    masked = f", mask={mask(scope)}" if scope.chance(0.3) else ""
    if kind.endswith("loc"):
        return Value(f"{kind}({operand}, dim={dim or 1}{masked})", 0, count)
    if kind == "product":
        return Value(f"product(sign(1, {operand}){along}{masked})", -1, 1)
    size = count * SMALL if kind == "sum" else HUGE + 1
    return at_most(Value(f"{kind}({operand}{along}{masked})", -size, size), HUGE)


def _elemental(scope: Scope, a: Value, b: Value) -> Value:
    divisor = f"ior({b}, 1)"
    options = [f"{name}({a}, {b})" for name in ("sign", "dim", "iand", "ieor")]
    options += [f"{name}({a}, {divisor})" for name in ("mod", "modulo")]
    options += [f"{name}({a.operand} * 0.25)" for name in ("nint", "floor", "ceiling", "int")]
    options += [f"abs({a})", f"not({a})", f"popcnt({a})", f"shifta({a}, 2)", f"ibits({a}, 1, 4)"]
    options += [f"{a.operand} / {divisor}", f"ishft(abs({a}), mod({b}, 2))", f"mod({a}, 9)**2"]
    return Value(scope.pick(options), -2 * SMALL, 2 * SMALL, is_sum=True)


def value(scope: Scope, depth: int = 1) -> Value:
    if depth == 0 or scope.chance(0.2):
        return _leaf(scope)
    a, b = value(scope, depth - 1), value(scope, depth - 1)
    if scope.chance(0.08):
        return merge(a, b, condition(scope))
    options = [a + b, a + b, a - b, a - b, a * b, a * 3 + b, maximum(a, b), minimum(a, b)]
    if scope.chance(0.12):
        return _elemental(scope, at_most(a, SMALL), at_most(b, SMALL))
    return scope.pick([*options, a // 2 + b, modulo(a, 7) - b])


def small(scope: Scope) -> Value:
    return at_most(value(scope, scope.pick((0, 0, 1))), SMALL)


def storable(scope: Scope) -> Value:
    """No more than SMALL beyond what some variable holds."""
    if scope.chance(0.5):
        return at_most(value(scope, scope.pick((1, 1, 2))), SMALL)
    base = _leaf(scope)
    is_variable = not any(name in base.text for name in ("sum", "matmul", "dot_product"))
    return (base if is_variable else mod(base, 1009)) + small(scope)


def _compared(scope: Scope, left: Value) -> str:
    if scope.chance(0.3):
        return f"{mod(left, scope.pick((2, 3, 5)))} {scope.pick(('==', '/='))} 0"
    return f"{left} {scope.pick(('>', '<', '>=', '<='))} {scope.pick((0, 5, -10, 30, -35))}"


def mask(scope: Scope) -> str:
    return _compared(scope, array_leaf(scope))


def condition(scope: Scope) -> str:
    if scope.chance(0.15):
        return f"({condition(scope)}) {scope.pick(('.and.', '.or.'))} ({condition(scope)})"
    kind = scope.weighted({"data": 3, "switch": 1.5, "counter": 2 if scope.counters else 0})
    if scope.reads_results and scope.chance(0.5 if scope.data.flag in scope.fresh else 0.01):
        return scope.pick(("flag", ".not. flag"))
    if kind == "data":
        return _compared(scope, _leaf(scope))
    if kind == "switch":
        return scope.pick(("mode == 0", "mode /= 1", "mode > 0", "off >= 0", "n > m", "n > 2"))
    counter = scope.pick(list(scope.counters))
    others = [name for name in scope.counters if name != counter]
    if scope.chance(0.25):
        return f"mod({counter}, {scope.pick((2, 3))}) == {scope.pick((0, 1))}"
    limit = scope.pick(["n", "m", "lo", "far", "1", "3", *others, *others])
    return f"{counter} {scope.pick(('<', '>', '==', '/=', '<=', '>='))} {limit}"
