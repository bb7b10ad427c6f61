"""Arithmetic on doubles and on pairs of them, written out as IR. Nothing here needs a fused
multiply-add, and every operation is one that all targets round alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from kgbuild.ir.build import bitcast, const, fresh, op, select
from kgbuild.ir.nodes import Assign, Const, Expr, If, Stmt, Var
from kgbuild.ir.types import F64, I64

ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits


class Code:
    def __init__(self) -> None:
        self.body: list[Stmt] = []

    def let(self, value: Expr) -> Expr:
        if isinstance(value, Const | Var):
            return value
        variable = fresh("t", value.type)
        self.body.append(Assign(variable, value))
        return variable

    def real(self, value: Expr | float) -> Real:
        return Real(self, const(value, F64) if isinstance(value, int | float) else self.let(value))

    def pair(self, value: Fraction | int) -> Pair:
        return Pair(self.real(float(value)), self.real(float(value - Fraction(float(value)))))

    def choose(self, condition: Expr, then: Real | float, otherwise: Real | float) -> Real:
        a, b = (x if isinstance(x, Real) else self.real(x) for x in (then, otherwise))
        return self.real(select(condition, a.expr, b.expr))

    def choose_pair(self, condition: Expr, then: Pair, otherwise: Pair) -> Pair:
        test = self.let(condition)
        return Pair(
            self.choose(test, then.hi, otherwise.hi), self.choose(test, then.lo, otherwise.lo)
        )

    def unless(self, is_usual: Expr, usual: Real, rare: Callable[[], Real]) -> Real:
        """The rare value is worked out in a branch."""
        result, outer = fresh("t", F64), self.body
        self.body = []
        value = rare()
        outer += [
            Assign(result, usual.expr),
            If(op("not", is_usual), (*self.body, Assign(result, value.expr))),
        ]
        self.body = outer
        return Real(self, result)

    def power_of_two(self, exponent: Expr) -> Real:
        return self.real(bitcast(op("shl", op("add", exponent, 1023), 52), F64))


@dataclass(frozen=True, eq=False)
class Real:
    code: Code
    expr: Expr

    def _with(self, name: str, other: Real | float) -> Expr:
        return op(name, self.expr, other.expr if isinstance(other, Real) else other)

    def __add__(self, other: Real | float) -> Real:
        return self.code.real(self._with("add", other))

    def __sub__(self, other: Real | float) -> Real:
        return self.code.real(self._with("sub", other))

    def __mul__(self, other: Real | float) -> Real:
        return self.code.real(self._with("mul", other))

    def __truediv__(self, other: Real | float) -> Real:
        return self.code.real(self._with("div", other))

    def __neg__(self) -> Real:
        return self.code.real(op("neg", self.expr))

    def __abs__(self) -> Real:
        return self.code.real(op("abs", self.expr))

    def __lt__(self, other: Real | float) -> Expr:
        return self._with("lt", other)

    def __gt__(self, other: Real | float) -> Expr:
        return self._with("gt", other)

    def equals(self, other: Real | float) -> Expr:
        return self._with("eq", other)

    def is_nan(self) -> Expr:
        return self._with("ne", self)

    def is_negative(self) -> Expr:
        """As -0 is."""
        return op("lt", self.bits(), 0)

    def bits(self) -> Expr:
        return self.code.let(bitcast(self.expr, I64))

    def with_sign_of(self, other: Real) -> Real:
        return self.code.real(self._with("copysign", other))

    def within(self, limit: float) -> Real:
        """A NaN stays one."""
        return self.code.choose(self > limit, limit, self.code.choose(self < -limit, -limit, self))

    def nearest_integer(self) -> tuple[Real, Expr]:
        """In both types, for magnitudes below 2**51."""
        shifted = self + ROUNDER
        number = op("sub", shifted.bits(), self.code.real(ROUNDER).bits())
        return shifted - ROUNDER, self.code.let(number)

    def halves(self) -> tuple[Real, Real]:
        high = self.code.real(bitcast(op("bit_and", self.bits(), -(1 << 27)), F64))
        return high, self - high

    def alone(self) -> Pair:
        return Pair(self, self.code.real(0))


def exact_sum(a: Real, b: Real) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def ordered_sum(larger: Real, smaller: Real) -> Pair:
    total = larger + smaller
    return Pair(total, smaller - (total - larger))


def exact_product(a: Real, b: Real) -> Pair:
    product, (a1, a2), (b1, b2) = a * b, a.halves(), b.halves()
    return Pair(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


@dataclass(frozen=True, eq=False)
class Pair:
    """A number to about 100 bits, as the sum of a double and a far smaller one."""

    hi: Real
    lo: Real

    def __add__(self, other: Pair) -> Pair:
        high = exact_sum(self.hi, other.hi)
        return ordered_sum(high.hi, high.lo + (self.lo + other.lo))

    def __neg__(self) -> Pair:
        return Pair(-self.hi, -self.lo)

    def __sub__(self, other: Pair) -> Pair:
        return self + -other

    def __mul__(self, other: Pair) -> Pair:
        high = exact_product(self.hi, other.hi)
        return Pair(high.hi, high.lo + (self.hi * other.lo + self.lo * other.hi))

    def __truediv__(self, other: Pair) -> Pair:
        quotient = self.hi / other.hi
        back = exact_product(quotient, other.hi)
        rest = ((self.hi - back.hi) - back.lo) + (self.lo - quotient * other.lo)
        return Pair(quotient, rest / other.hi)

    def scaled(self, power_of_two: Real | float) -> Pair:
        return Pair(self.hi * power_of_two, self.lo * power_of_two)

    def sqrt(self) -> Pair:
        code = self.hi.code
        root = code.real(op("sqrt", self.hi.expr))
        rest = (self - exact_product(root, root)).hi
        return Pair(root, rest / code.choose(root.equals(0), 1, root * 2))

    def rounded(self) -> Real:
        return self.hi + self.lo


def polynomial(x: Real, coefficients: Sequence[Fraction]) -> Real:
    """The constant term comes first."""
    total = x.code.real(float(coefficients[-1]))
    for coefficient in coefficients[-2::-1]:
        total = total * x + float(coefficient)
    return total


def series(x: Pair, coefficients: Sequence[Fraction], precise: int) -> Pair:
    """A polynomial whose first `precise` terms are added up as pairs."""
    code = x.hi.code
    tail = x.hi * polynomial(x.hi, coefficients[precise:])
    last = code.pair(coefficients[precise - 1])
    total = ordered_sum(last.hi, tail)
    total = Pair(total.hi, total.lo + last.lo)
    for coefficient in reversed(coefficients[: precise - 1]):
        total = code.pair(coefficient) + x * total
    return total
