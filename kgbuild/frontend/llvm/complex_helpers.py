"""The products and quotients of complex numbers that clang leaves to its runtime library.

They keep infinities where the plain formulas give two NaNs, as Annex G of C17 asks.
"""

import re

_DECLARATION = re.compile(
    r"(?m)^declare [^@\n]*?(\{ (float|double), \2 \}|<2 x (float|double)>)"
    r" @(__(mul|div)[sd]c3)\((?:(?:\2|\3)[ a-z]*(?:, |\))){4}.*"
)
_INFINITY = "0x7FF0000000000000"
_NAN_CLASS, _INFINITE_CLASS, _FINITE_CLASS, _ZERO_CLASS = 0x3, 0x204, 0x1F8, 0x60
_Pair = tuple[str, str]


class _Body:
    def __init__(self, real: str) -> None:
        self.real, self.suffix = real, "f32" if real == "float" else "f64"
        self.lines: list[str] = []

    def emit(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def op(self, name: str, x: str, y: str) -> str:
        return self.emit(f"f{name} {self.real} {x}, {y}")

    def call(self, name: str, *values: str) -> str:
        listed = ", ".join(f"{self.real} {value}" for value in values)
        return self.emit(f"call {self.real} @llvm.{name}.{self.suffix}({listed})")

    def scaled(self, x: str, exponent: str) -> str:
        real = self.real
        return self.emit(f"call {real} @llvm.ldexp.{self.suffix}.i32({real} {x}, i32 {exponent})")

    def join(self, name: str, first: str, *others: str) -> str:
        for other in others:
            first = self.emit(f"{name} i1 {first}, {other}")
        return first

    def are(self, joined_by: str, kind: int, *values: str) -> str:
        test = f"call i1 @llvm.is.fpclass.{self.suffix}({self.real}"
        return self.join(joined_by, *(self.emit(f"{test} {x}, i32 {kind})") for x in values))

    def select(self, condition: str, x: str, y: str) -> str:
        return self.emit(f"select i1 {condition}, {self.real} {x}, {self.real} {y}")

    def choose(self, condition: str, z: _Pair, w: _Pair) -> _Pair:
        return self.select(condition, z[0], w[0]), self.select(condition, z[1], w[1])

    def times(self, factor: str, z: _Pair) -> _Pair:
        return self.op("mul", factor, z[0]), self.op("mul", factor, z[1])

    def product(self, z: _Pair, w: _Pair) -> _Pair:
        (ac, ad), (bc, bd) = self.times(z[0], w), self.times(z[1], w)
        return self.op("sub", ac, bd), self.op("add", ad, bc)

    def by_conjugate(self, z: _Pair, w: _Pair) -> _Pair:
        return self.product(z, (w[0], self.emit(f"fneg {self.real} {w[1]}")))

    def direction(self, z: _Pair) -> _Pair:
        """Of an infinite number."""
        sizes = [self.select(self.are("or", _INFINITE_CLASS, x), "1.0", "0.0") for x in z]
        return self.call("copysign", sizes[0], z[0]), self.call("copysign", sizes[1], z[1])

    def without_nans(self, z: _Pair) -> _Pair:
        x, y = (self.select(self.are("or", _NAN_CLASS, part), "0.0", part) for part in z)
        return x, y


def _multiply(body: _Body, z: _Pair, w: _Pair) -> _Pair:
    plain, terms = body.product(z, w), (*body.times(z[0], w), *body.times(z[1], w))
    is_lost = body.join(
        "and", body.are("and", _NAN_CLASS, *plain), body.are("or", _INFINITE_CLASS, *z, *w, *terms)
    )
    z, w = (
        body.choose(body.are("or", _INFINITE_CLASS, *v), body.direction(v), body.without_nans(v))
        for v in (z, w)
    )
    return body.choose(is_lost, body.times(_INFINITY, body.product(z, w)), plain)


def _divide(body: _Body, z: _Pair, w: _Pair) -> _Pair:
    real, parts = body.real, f"{{{body.real}, i32}}"

    def near_one(v: _Pair) -> tuple[_Pair, str]:
        """So that no square overflows or vanishes. With the exponent that was taken out."""
        size = body.call("maxnum", *(body.call("fabs", x) for x in v))
        size = body.select(body.are("or", _FINITE_CLASS, size), size, "0.0")
        split = body.emit(f"call {parts} @llvm.frexp.{body.suffix}.i32({real} {size})")
        exponent = body.emit(f"extractvalue {parts} {split}, 1")
        down = body.emit(f"sub i32 0, {exponent}")
        return (body.scaled(v[0], down), body.scaled(v[1], down)), exponent

    (top, above), (bottom, below) = near_one(z), near_one(w)
    norm, exponent = body.by_conjugate(bottom, bottom)[0], body.emit(f"sub i32 {above}, {below}")
    x, y = (body.scaled(body.op("div", v, norm), exponent) for v in body.by_conjugate(top, bottom))
    rescued = body.choose(
        body.are("and", _ZERO_CLASS, *w),
        body.times(body.call("copysign", _INFINITY, w[0]), z),
        (x, y),
    )
    for infinite, finite, factor, pair in (
        (z, w, _INFINITY, (body.direction(z), w)),
        (w, z, "0.0", (top, body.direction(w))),
    ):
        is_nonzero = body.join("xor", body.are("and", _ZERO_CLASS, *w), "true")
        applies = (
            body.are("or", _INFINITE_CLASS, *infinite),
            body.are("and", _FINITE_CLASS, *finite),
        )
        limit = body.times(factor, body.by_conjugate(*pair))
        rescued = body.choose(body.join("and", is_nonzero, *applies), limit, rescued)
    return body.choose(body.are("and", _NAN_CLASS, x, y), rescued, (x, y))


def _definition(found: re.Match[str]) -> str:
    result, real, name = found[1], found[2] or found[3], found[4]
    body, value = _Body(real), "poison"
    parts = (_multiply if found[5] == "mul" else _divide)(body, ("%a", "%b"), ("%c", "%d"))
    insert, index = ("insertvalue", "") if found[2] else ("insertelement", "i32 ")
    for number, part in enumerate(parts):
        value = body.emit(f"{insert} {result} {value}, {real} {part}, {index}{number}")
    head = f"define internal {result} @{name}({', '.join(f'{real} %{x}' for x in 'abcd')}) {{"
    return "\n  ".join([head, *body.lines, f"ret {result} {value}"]) + "\n}"


def with_complex_helpers(text: str) -> str:
    return _DECLARATION.sub(_definition, text)
