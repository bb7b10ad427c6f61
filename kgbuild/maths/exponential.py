"""Exponentials, logarithms and what is made of them."""

from collections.abc import Callable
from fractions import Fraction
from math import factorial, inf, nan

from kgbuild.ir.build import ZERO, all_of, any_of, bitcast, cast, const, op, select
from kgbuild.ir.nodes import Expr
from kgbuild.ir.types import F64
from kgbuild.maths import constants
from kgbuild.maths.numbers import Pair, Real, exact_sum, ordered_sum, polynomial, series

LOG_2 = constants.log(Fraction(2))
LOG_2_PIECES = constants.pieces(LOG_2, 40, 2)
BEYOND_RANGE = 760.0  # the exponential of this overflows, and its reciprocal vanishes
_NEGLIGIBLE = 2.0**-28  # the square of anything less is lost beside 1


def _reduce(x: Real, correction: Real | None = None) -> tuple[Pair, Expr]:
    """x + correction as a small rest, and a multiple of log 2."""
    code, limited = x.code, x.within(BEYOND_RANGE)
    steps, exponent = (limited * float(1 / LOG_2)).nearest_integer()
    low = steps * -LOG_2_PIECES[1]
    if correction:
        low = low + code.choose(limited.equals(x), correction, 0)
    return exact_sum(limited - steps * LOG_2_PIECES[0], low), exponent


def _exp(x: Real, correction: Real | None = None) -> Real:
    r, exponent = _reduce(x, correction)
    rest = r.hi * r.hi * polynomial(r.hi, [Fraction(1, factorial(n)) for n in range(2, 15)])
    head = ordered_sum(x.code.real(1), r.hi)
    return times_two_to(head.hi + (rest + (head.lo + r.lo * head.hi)), exponent)


def times_two_to(x: Real, exponent: Expr) -> Real:
    half = x.code.let(op("sar", exponent, 1))
    return x * x.code.power_of_two(half) * x.code.power_of_two(op("sub", exponent, half))


def exp(x: Real) -> Real:
    return _exp(x)


def _precise_log(x: Real, precise_terms: int) -> Pair:
    """Of a positive, finite number, by the series of 2 atanh((m - 1) / (m + 1))."""
    code = x.code
    is_subnormal = code.let(x < 2.0**-1022)
    bits = (x * code.choose(is_subnormal, 2.0**54, 1)).bits()
    exponent = code.let(op("sar", op("sub", bits, code.real(0.5**0.5).bits()), 52))
    m = code.real(bitcast(op("sub", bits, op("shl", exponent, 52)), F64))
    steps = code.real(cast(op("sub", exponent, select(is_subnormal, const(54), ZERO)), F64))
    s = (m - 1).alone() / exact_sum(m, code.real(1))
    odd_terms = series(s * s, [Fraction(2, 2 * n + 1) for n in range(14)], precise_terms)
    return Pair(steps * LOG_2_PIECES[0], steps * LOG_2_PIECES[1]) + s * odd_terms


def _is_ordinary(x: Real) -> Expr:
    return x.code.let(all_of([x > 0, x < inf]))


def _logarithm(x: Real, factor: Fraction | None) -> Real:
    code, is_ordinary = x.code, _is_ordinary(x)
    value = _precise_log(code.choose(is_ordinary, x, 1), 1)
    value = value * code.pair(factor) if factor else value
    special = code.choose(x.equals(0), -inf, code.choose(x < 0, nan, x))
    return code.choose(is_ordinary, value.rounded(), special)


def log(x: Real) -> Real:
    return _logarithm(x, None)


def log10(x: Real) -> Real:
    return _logarithm(x, 1 / constants.log(Fraction(10)))


def _is_integer(size: Real) -> Expr:
    return size.code.let(any_of([size > 2.0**52 - 0.5, ((size + 2.0**52) - 2.0**52).equals(size)]))


def with_special_powers(x: Real, y: Real, of_size: Real) -> Real:
    """`of_size` is |x|**y, wherever x is finite and not zero."""
    code, size = x.code, abs(x)
    is_ordinary = _is_ordinary(size)
    extreme = code.choose(op("eq", size.equals(0), y < 0), inf, 0)
    value = code.choose(is_ordinary, of_size, extreme)
    is_whole = _is_integer(abs(y))
    is_odd = all_of([is_whole, op("not", _is_integer(abs(y) * 0.5))])
    value = code.choose(all_of([x.is_negative(), is_odd]), -value, value)
    is_undefined = any_of(
        [x.is_nan(), y.is_nan(), all_of([x < 0, is_ordinary, op("not", is_whole)])]
    )
    return code.choose(any_of([x.equals(1), y.equals(0)]), 1, code.choose(is_undefined, nan, value))


def power(x: Real, y: Real) -> Real:
    code, size = x.code, abs(x)
    product = _precise_log(code.choose(_is_ordinary(size), size, 1), 3) * y.within(2.0**900).alone()
    value = with_special_powers(x, y, _exp(product.hi, product.lo))
    # Compilers replace these powers where they know the exponent.
    value = code.choose(y.equals(2), x * code.choose(y.equals(2), x, 1), value)
    return code.choose(y.equals(-1), code.real(1) / code.choose(y.equals(-1), x, 1), value)


def _both_ways(x: Real) -> tuple[Pair, Pair, Expr]:
    """exp(|x|) and exp(-|x|), each over the same power of two."""
    r, exponent = _reduce(abs(x))
    rising = series(r, [Fraction(1, factorial(n)) for n in range(16)], 3)
    shrink = x.code.power_of_two(op("mul", op("min", exponent, 100), -2))
    return rising, shrink.alone() / rising, exponent


def sinh(x: Real) -> Real:
    rising, falling, exponent = _both_ways(x)
    size = times_two_to((rising - falling).hi, op("sub", exponent, 1))
    return x.code.choose(abs(x) < _NEGLIGIBLE, x, size.with_sign_of(x))


def cosh(x: Real) -> Real:
    rising, falling, exponent = _both_ways(x)
    return times_two_to((rising + falling).hi, op("sub", exponent, 1))


def tanh(x: Real) -> Real:
    rising, falling, _ = _both_ways(x)
    size = ((rising - falling) / (rising + falling)).rounded()
    return x.code.choose(abs(x) < _NEGLIGIBLE, x, size.with_sign_of(x))


FUNCTIONS: dict[str, Callable[..., Real]] = {
    "pow": power,
    **{f.__name__: f for f in (exp, log, log10, sinh, cosh, tanh)},
}
