"""Mathematical constants and functions as fractions, to far more bits than a double has."""

from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction

_BITS = 1400  # the largest double must still be reduced by multiples of pi
_ONE = 1 << _BITS
_DIGITS = Context(prec=60, Emax=10**6, Emin=-(10**6))


def _decimal(x: Fraction) -> Decimal:
    return _DIGITS.divide(x.numerator, x.denominator)


def _small_atan(x: Fraction) -> Fraction:
    power, square, total, divisor = _ONE, int(x * x * _ONE), 0, 1
    while power:
        total += power // divisor * (1 if divisor % 4 == 1 else -1)
        power, divisor = power * square >> _BITS, divisor + 2
    return x * Fraction(total, _ONE)


PI = 4 * (_small_atan(Fraction(1, 2)) + _small_atan(Fraction(1, 3)))


def atan(x: Fraction) -> Fraction:
    if x < 0:
        return -atan(-x)
    return _small_atan(x) if x <= 0.5 else PI / 4 + atan((x - 1) / (x + 1))


def atan2(y: Fraction, x: Fraction) -> Fraction:
    half_turn = PI if y >= 0 else -PI
    return half_turn / 2 if x == 0 else atan(y / x) + half_turn * (x < 0)


def sin(x: Fraction) -> Fraction:
    turns = round(x / PI)
    x -= turns * PI
    term, square, total, count = _ONE, int(x * x * _ONE), 0, 1
    while term:
        total += term * (1 if count % 4 == 1 else -1)
        term, count = (term * square >> _BITS) // ((count + 1) * (count + 2)), count + 2
    return x * Fraction(total, _ONE) * (-1 if turns % 2 else 1)


def cos(x: Fraction) -> Fraction:
    return sin(x + PI / 2)


def exp(x: Fraction) -> Fraction:
    if abs(x) < 1e-20:
        return 1 + x + x * x / 2
    return Fraction(_DIGITS.exp(_decimal(max(min(x, Fraction(2000)), Fraction(-2000)))))


def log(x: Fraction) -> Fraction:
    return Fraction(_DIGITS.ln(_decimal(x)))


def _cosine_of_asin(x: Fraction) -> Fraction:
    return Fraction(_DIGITS.sqrt(_decimal(1 - x * x)))


def _pow(x: Fraction, y: Fraction) -> Fraction:
    if y.denominator == 1 and abs(y) < 2000:
        return x ** int(y)
    return exp(y * log(x)) if x else x


PRECISE: dict[str, Callable[..., Fraction]] = {
    **{function.__name__: function for function in (exp, log, sin, cos, atan, atan2)},
    "pow": _pow,
    "log10": lambda x: log(x) / log(Fraction(10)),
    "tan": lambda x: sin(x) / cos(x),
    "asin": lambda x: atan2(x, _cosine_of_asin(x)),
    "acos": lambda x: atan2(_cosine_of_asin(x), x),
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": lambda x: (exp(x) - exp(-x)) / (exp(x) + exp(-x)),
}


def pieces(value: Fraction, bits: int, count: int) -> list[float]:
    """Doubles that add up to a value near 1. All but the last are short, so multiply exactly."""
    found = []
    for number in range(1, count):
        found.append(int(value * 2 ** (bits * number)) / 2 ** (bits * number))
        value -= Fraction(found[-1])
    return [*found, float(value)]


def economised(series: list[Fraction], low: float, high: float, count: int) -> list[float]:
    """A polynomial of `count` terms that stays close to a longer one between two limits."""
    middle, radius = Fraction(high + low) / 2, Fraction(high - low) / 2
    zero = Fraction(0)
    chebyshev = [[Fraction(1)], [-middle / radius, 1 / radius]]
    while len(chebyshev) < len(series):
        older, last = chebyshev[-2:]
        terms = zip([zero, *last], [*last, zero], [*older, zero, zero], strict=True)
        chebyshev.append([2 * (up - middle * own) / radius - back for up, own, back in terms])
    while len(series) > count:
        least = chebyshev[len(series) - 1]
        series = [a - b * series[-1] / least[-1] for a, b in zip(series, least, strict=True)][:-1]
    return list(map(float, series))
