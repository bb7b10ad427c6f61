"""Fortran's operators on scalars, complex ones included."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from kgbuild.frontend.fortran.values import (
    Complex,
    Emitter,
    FType,
    Scalar,
    convert,
    from_parts,
    parts_of,
    plain,
)
from kgbuild.ir.build import add, cast, const, fresh, integer_value, make, mul, op, select, sub
from kgbuild.ir.nodes import Assign, Const, Expr, For, If, Var
from kgbuild.ir.types import I64

_LARGEST_UNROLLED_POWER = 64
_LARGEST_EXACT_POWER = 2000


def _divide_complex(code: Emitter, a: Complex, b: Complex) -> Complex:
    """Smith's method, as gfortran does it: scaled by the divisor's larger part."""
    swap = code.pin(op("lt", op("abs", b.re), op("abs", b.im)))
    small, large = code.pin(select(swap, b.re, b.im)), code.pin(select(swap, b.im, b.re))
    ratio = code.pin(op("div", small, large))
    scale = code.pin(add(mul(small, ratio), large))
    re = select(swap, add(mul(a.re, ratio), a.im), add(mul(a.im, ratio), a.re))
    im = select(swap, sub(mul(a.im, ratio), a.re), sub(a.im, mul(a.re, ratio)))
    return Complex(op("div", re, scale), op("div", im, scale))


def as_complex(code: Emitter, value: Scalar) -> Complex:
    re, im = (*parts_of(code.pin_scalar(value)), const(0, parts_of(value)[0].type))[:2]
    return Complex(re, im)


def binary(code: Emitter, name: str, a: Scalar, b: Scalar, type: FType) -> Scalar:
    """`add`, `sub`, `mul` or `div`, with a result of the given type."""
    if type.base != "complex":
        return op(name, plain(convert(a, type)), plain(convert(b, type)))
    if name == "mul" and not isinstance(a, Complex):
        a, b = b, a
    if name in ("mul", "div") and not isinstance(b, Complex):
        factor = code.pin(cast(b, type.ir))
        return from_parts([op(name, part, factor) for part in parts_of(convert(a, type))])
    if name in ("add", "sub"):
        pairs = zip(parts_of(convert(a, type)), parts_of(convert(b, type)), strict=True)
        return from_parts([op(name, x, y) for x, y in pairs])
    z, w = (as_complex(code, convert(value, type)) for value in (a, b))
    if name == "div":
        return _divide_complex(code, z, w)
    return Complex(sub(mul(z.re, w.re), mul(z.im, w.im)), add(mul(z.re, w.im), mul(z.im, w.re)))


def _by_squaring(base: Scalar, exponent: int, times: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
    if exponent == 1:
        return base
    if exponent % 2 and exponent != 5:
        return times(_by_squaring(base, exponent - 1, times), base)
    half = _by_squaring(base, exponent // 2, times)
    return times(half, times(half, base) if exponent % 2 else half)


def _complex_to_integer(code: Emitter, base: Complex, exponent: Expr, type: FType) -> Scalar:
    count, one = code.pin(exponent), convert(const(1), type)
    start = choose(
        code, op("lt", count, 0), lambda: binary(code, "div", one, base, type), lambda: base
    )
    square, product = ([code.variable(part) for part in parts_of(z)] for z in (start, one))
    bits, bit = code.pin(op("abs", count)), fresh("bit", I64)

    def multiply(target: list[Var]) -> None:
        new = binary(code, "mul", from_parts(target), from_parts(square), type)
        for variable, part in zip(target, parts_of(new), strict=True):
            code.assign(variable, part)

    with code.capture() as body:
        code.when(op("ne", op("bit_and", op("shr", bits, bit), 1), 0), lambda: multiply(product))
        multiply(square)
    code.emit(
        For(
            bit,
            const(0),
            code.pin(sub(const(63), op("leading_zeros", bits))),
            tuple(body),
            code.line,
        )
    )
    return from_parts(product)


def _complex_power(code: Emitter, base: Complex, exponent: Scalar, type: FType) -> Scalar:
    radius = code.pin(op("hypot", base.re, base.im))
    logarithm = Complex(op("log", radius), op("atan2", base.im, base.re))
    z = as_complex(code, binary(code, "mul", logarithm, exponent, type))
    size, zero = code.pin(op("exp", z.re)), const(0, type.ir)
    return from_parts(
        [select(op("eq", radius, 0), zero, mul(size, op(name, z.im))) for name in ("cos", "sin")]
    )


def _integer_power(code: Emitter, base: Scalar, exponent: Expr, type: FType) -> Scalar:
    count, one = integer_value(exponent), convert(const(1), type)
    if count == 0:
        return one
    if (
        count
        and isinstance(base, Const)
        and type.base == "real"
        and abs(count) < _LARGEST_EXACT_POWER
    ):
        # The host's compiler rounds a constant power only once.
        with suppress(ArithmeticError, ValueError):
            return const(float(Fraction(base.value) ** count), type.ir)
    if count and abs(count) <= _LARGEST_UNROLLED_POWER and (count > 0 or type.base != "integer"):
        if count == 2 and type.base == "integer":
            return mul(plain(base), plain(base))
        product = _by_squaring(
            code.pin_scalar(base),
            abs(count),
            lambda a, b: code.pin_scalar(binary(code, "mul", a, b, type)),
        )
        return product if count > 0 else binary(code, "div", one, product, type)
    if isinstance(base, Complex):
        return _complex_to_integer(code, base, cast(exponent, I64), type)
    return make("powi", (base, cast(exponent, I64)), type.ir)


def power(code: Emitter, base: Scalar, exponent: Scalar, type: FType) -> Scalar:
    base = convert(base, type)
    if not isinstance(exponent, Complex) and exponent.type.is_int:
        return _integer_power(code, base, exponent, type)
    if type.base == "complex":
        return _complex_power(code, as_complex(code, base), convert(exponent, type), type)
    exponent = plain(convert(exponent, type))
    # These the host's compiler also works out exactly.
    if isinstance(exponent, Const) and exponent.value in (-1, 0, 1, 2):
        return _integer_power(code, base, const(exponent.value), type)
    return op("pow", plain(base), exponent)


def compare(name: str, a: Scalar, b: Scalar, type: FType) -> Expr:
    pairs = zip(parts_of(convert(a, type)), parts_of(convert(b, type)), strict=True)
    results = [op(name, x, y) for x, y in pairs]
    return op("and" if name == "eq" else "or", *results) if len(results) > 1 else results[0]


def choose(
    code: Emitter, test: Expr, then: Callable[[], Scalar], otherwise: Callable[[], Scalar]
) -> Scalar:
    """Evaluates only the side that is needed, even where that takes statements."""
    if isinstance(test, Const):
        return then() if test.value else otherwise()
    with code.capture() as then_code:
        a = parts_of(then())
    with code.capture() as otherwise_code:
        b = parts_of(otherwise())
    if not then_code and not otherwise_code:
        return from_parts([select(test, x, y) for x, y in zip(a, b, strict=True)])
    results = [fresh("choice", part.type) for part in a]
    then_body, otherwise_body = (
        (*before, *(Assign(result, part) for result, part in zip(results, parts, strict=True)))
        for before, parts in ((then_code, a), (otherwise_code, b))
    )
    code.emit(If(test, then_body, otherwise_body))
    return from_parts(results)
