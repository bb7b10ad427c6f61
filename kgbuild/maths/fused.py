"""`exp`, `log` and `pow` for devices, which have a fused multiply-add.

The C library nearly always rounds these correctly, and a device's own library often does not. So
these are carried far enough to give the host's bits in all but a few cases in a thousand.
"""

from collections.abc import Callable
from fractions import Fraction
from math import factorial, inf, nan

from kgbuild.ir.build import bitcast, cast, op
from kgbuild.ir.nodes import Expr
from kgbuild.ir.types import F64, I32, I64
from kgbuild.maths.constants import economised
from kgbuild.maths.exponential import (
    BEYOND_RANGE,
    LOG_2,
    LOG_2_PIECES,
    times_two_to,
    with_special_powers,
)
from kgbuild.maths.numbers import ROUNDER, Pair, Real, ordered_sum

_NORMAL_RANGE = 708.0  # below which an exponential is a normal number
_LEAST_NORMAL = 2.0**-1022
_HUGE_EXPONENT = 2.0**900
# Of (exp(r) - 1 - r - r^2/2) / (r^3/2), in r.
_EXP_TERMS = economised([Fraction(2, factorial(n)) for n in range(3, 20)], -0.3467, 0.3467, 11)
# Of (2 atanh(s) - 2s - 2s^3/3) / s^5, in s^2.
_LOG_TERMS = economised([Fraction(2, 2 * n + 1) for n in range(2, 18)], 0, 0.02944, 8)


def _fma(a: Real, b: Real | float, c: Real | float) -> Real:
    others = (each.expr if isinstance(each, Real) else each for each in (b, c))
    return a.code.real(op("fma", a.expr, *others))


def _polynomial(x: Real, coefficients: list[float]) -> Real:
    total = x.code.real(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _fma(total, x, coefficient)
    return total


def _product(a: Real, b: Real) -> Pair:
    rounded = a * b
    return Pair(rounded, _fma(a, b, -rounded))


def _exp(x: Real, correction: Real | None = None) -> Real:
    code = x.code
    shifted = _fma(x, float(1 / LOG_2), ROUNDER)
    steps, exponent = shifted - ROUNDER, code.let(cast(cast(shifted.bits(), I32), I64))
    r = _fma(steps, -float(LOG_2), x)  # exact
    log_2_rest = float(Fraction(float(LOG_2)) - LOG_2)
    low = _fma(steps, log_2_rest, correction) if correction else steps * log_2_rest
    half_square = _product(r, r * 0.5)
    first = ordered_sum(code.real(1), r)
    head = ordered_sum(first.hi, half_square.hi)
    errors = first.lo + head.lo + half_square.lo
    tail = _fma(half_square.hi * r, _polynomial(r, _EXP_TERMS), errors)
    near_one = head.hi + _fma(low, head.hi + tail, tail)

    def at_the_limits() -> Real:
        value = code.choose(x < -BEYOND_RANGE, 0, times_two_to(near_one, exponent))
        return code.choose(x > BEYOND_RANGE, inf, value)

    usual = code.real(bitcast(op("add", near_one.bits(), op("shl", exponent, 52)), F64))
    return code.unless(abs(x) < _NORMAL_RANGE, usual, at_the_limits)


def exp(x: Real) -> Real:
    return _exp(x)


def _reciprocal(d: Real) -> Real:
    """Of a number between 1.7 and 2.42, without the branches of a division."""
    guess = _polynomial(d, [1.4771, -0.72185, 0.11673])
    error = _fma(-d, guess, 1)
    better = _fma(guess, _fma(error, error, error), guess)
    return _fma(better, _fma(-d, better, 1), better)


def _log(x: Real, is_for_power: bool) -> Pair:
    """Of a positive, finite number, by the series of 2 atanh((m - 1) / (m + 1))."""
    code = x.code
    is_subnormal = code.let(x < _LEAST_NORMAL)
    bits = code.choose(is_subnormal, x * 2.0**54, x).bits()
    exponent = code.let(op("sar", op("sub", bits, code.real(0.5**0.5).bits()), 52))
    m = code.real(bitcast(op("sub", bits, op("shl", exponent, 52)), F64))
    steps = code.real(cast(cast(exponent, I32), F64)) - code.choose(is_subnormal, 54, 0)
    above, inverse = m - 1, _reciprocal(m + 1)
    s = above * inverse
    s_rest = _fma(-s, above, _fma(s, -2, above)) * inverse
    square, two_thirds = _product(s, s), code.pair(Fraction(2, 3))
    terms = _polynomial(square.hi, _LOG_TERMS)
    head = ordered_sum(steps * LOG_2_PIECES[0], s + s)
    low = _fma(steps, LOG_2_PIECES[1], head.lo)
    low = _fma(s_rest, _fma(square.hi, _fma(square.hi, 2, 2), 2), low)
    if not is_for_power:
        return Pair(head.hi, _fma(square.hi * s, _fma(square.hi, terms, two_thirds.hi), low))
    factor = ordered_sum(two_thirds.hi, _fma(square.hi, terms, two_thirds.lo))
    cube = _product(square.hi, s)
    odd = _product(cube.hi, factor.hi)
    odd_rest = _fma(_fma(square.lo, s, cube.lo), factor.hi, _fma(cube.hi, factor.lo, odd.lo))
    total = ordered_sum(head.hi, odd.hi)
    return ordered_sum(total.hi, total.lo + odd_rest + low)


def _is_ordinary(x: Real) -> Expr:
    return x.code.let(op("and", x > 0, x < inf))


def log(x: Real) -> Real:
    code = x.code
    return code.unless(
        _is_ordinary(x),
        _log(x, is_for_power=False).rounded(),
        lambda: code.choose(x.equals(0), -inf, code.choose(x < 0, nan, x)),
    )


def power(x: Real, y: Real) -> Real:
    code, logarithm = x.code, _log(abs(x), is_for_power=True)
    product = _product(logarithm.hi, y)
    value = _exp(product.hi, _fma(logarithm.lo, y, product.lo))
    is_usual = op("and", _is_ordinary(x), abs(y) < _HUGE_EXPONENT)
    return code.unless(
        is_usual, value, lambda: with_special_powers(x, y, code.choose(abs(x).equals(1), 1, value))
    )


FUNCTIONS: dict[str, Callable[..., Real]] = {"exp": exp, "log": log, "pow": power}
