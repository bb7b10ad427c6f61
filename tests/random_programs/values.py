"""Integer expressions that know their range, so that nothing overflows or leaves its bounds."""

from dataclasses import dataclass

# Variables start small, and an assignment passes the largest of them by SMALL at most. As a
# statement runs MOST_TRIPS times at most, none reaches LARGE.
SMALL = 100
MOST_TRIPS = 30_000
LARGE = 10**8
HUGE = 2**31 - 1


@dataclass(frozen=True)
class Value:
    text: str
    low: int
    high: int
    is_sum: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.is_sum else self.text

    @property
    def size(self) -> int:
        return max(-self.low, self.high)

    def within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def __add__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            if self.text.lstrip("-").isdigit():
                return constant(self.low + other)
            if other <= 0:
                return self - constant(-other) if other else self
            other = constant(other)
        a, b = at_most(self, HUGE // 2), at_most(other, HUGE // 2)
        return Value(f"{a} + {b.operand}", a.low + b.low, a.high + b.high, True)

    def __sub__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            return self + -other
        a, b = at_most(self, HUGE // 2), at_most(other, HUGE // 2)
        return Value(f"{a} - {b.operand}", a.low - b.high, a.high - b.low, True)

    def __mul__(self, other: "Value | int") -> "Value":
        b = constant(other) if isinstance(other, int) else at_most(other, SMALL**2)
        a = at_most(self, HUGE // max(b.size, 1))
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return Value(f"{a.operand} * {b.operand}", min(corners), max(corners))

    def __floordiv__(self, divisor: int) -> "Value":
        return Value(f"{self.operand} / {divisor}", self.low // divisor, -(-self.high // divisor))


def constant(number: int) -> Value:
    return Value(str(number), number, number, number < 0)


def mod(value: Value, divisor: int) -> Value:
    return Value(f"mod({value}, {divisor})", 1 - divisor if value.low < 0 else 0, divisor - 1)


def modulo(value: Value, divisor: int) -> Value:
    return Value(f"modulo({value}, {divisor})", 0, divisor - 1)


def minimum(a: Value, b: Value) -> Value:
    return Value(f"min({a}, {b})", min(a.low, b.low), min(a.high, b.high))


def maximum(a: Value, b: Value) -> Value:
    return Value(f"max({a}, {b})", max(a.low, b.low), max(a.high, b.high))


def merge(a: Value, b: Value, condition: str) -> Value:
    return Value(f"merge({a}, {b}, {condition})", min(a.low, b.low), max(a.high, b.high))


def at_most(value: Value, size: int) -> Value:
    return value if value.size <= size else mod(value, 97)


def clamp(value: Value, low: int, high: int) -> Value:
    value = maximum(value, constant(low)) if value.low < low else value
    return minimum(value, constant(high)) if value.high > high else value
