"""Bit manipulation. Fortran allows a shift by the whole width, which hardware does not."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kgbuild.frontend.fortran.intrinsics.numeric import same_type
from kgbuild.frontend.fortran.intrinsics.table import INTRINSICS, Lowering, intrinsic, result_type
from kgbuild.frontend.fortran.values import Value, elementwise, scalar
from kgbuild.ir.build import add, cast, const, op, select, sub
from kgbuild.ir.nodes import Expr

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions


def _shift(name: str, value: Expr, count: Expr) -> Expr:
    bits = value.type.bits
    if name == "sar":
        return op(name, value, op("min", count, bits - 1))
    return select(op("lt", count, bits), op(name, value, count), const(0, value.type))


def _inverted(value: Expr) -> Expr:
    return op("bit_xor", value, -1)


def _bit(position: Expr) -> Expr:
    return op("shl", const(1, position.type), position)


def _low_bits(count: Expr) -> Expr:
    return sub(_shift("shl", const(1, count.type), count), 1)


def _rotated(value: Expr, shift: Expr, size: Expr) -> Expr:
    left = select(op("lt", shift, 0), add(shift, size), shift)
    field = op("bit_and", value, _low_bits(size))
    turned = op("bit_or", _shift("shl", field, left), _shift("shr", field, sub(size, left)))
    return op("bit_or", op("bit_xor", value, field), op("bit_and", turned, _low_bits(size)))


def _like_first(
    lower: Expressions, compute: Callable[..., Expr], i: Value, *others: Value
) -> Value:
    def apply(*values: Expr) -> Expr:
        return compute(*(lower.code.pin(cast(value, i.type.ir)) for value in values))

    return elementwise(i.type, apply, i, *others)


def _logic(name: str) -> Lowering:
    return lambda lower, i, j: same_type(lambda a, b: op(name, a, b), i, j)


def _shifting(name: str) -> Lowering:
    return lambda lower, i, shift: _like_first(lower, lambda a, n: _shift(name, a, n), i, shift)


def _changing(name: str, mask: Callable[[Expr], Expr]) -> Lowering:
    return lambda lower, i, pos: _like_first(lower, lambda a, n: op(name, a, mask(n)), i, pos)


def _counting(count: Callable[[Expr], Expr]) -> Lowering:
    def apply(lower: Expressions, i: Value) -> Value:
        type = lower.default("integer")
        return elementwise(type, lambda a: cast(count(lower.code.pin(a)), type.ir), i)

    return apply


def _unsigned(name: str) -> Lowering:
    def apply(lower: Expressions, i: Value, j: Value) -> Value:
        type = same_type(add, i, j).type.ir

        def flipped(value: Expr) -> Expr:
            own = const(2**value.type.bits - 1, type)
            return op("bit_xor", op("bit_and", cast(value, type), own), 1 << (type.bits - 1))

        return elementwise(
            lower.default("logical"), lambda a, b: op(name, flipped(a), flipped(b)), i, j
        )

    return apply


INTRINSICS.update(
    iand=_logic("bit_and"),
    ior=_logic("bit_or"),
    ieor=_logic("bit_xor"),
    **{name: _logic(f"bit_{name}") for name in ("and", "or", "xor")},
    shiftl=_shifting("shl"),
    lshift=_shifting("shl"),
    shiftr=_shifting("shr"),
    shifta=_shifting("sar"),
    rshift=_shifting("sar"),
    ibset=_changing("bit_or", _bit),
    ibclr=_changing("bit_and", lambda position: _inverted(_bit(position))),
    popcnt=_counting(lambda a: op("popcount", a)),
    poppar=_counting(lambda a: op("bit_and", op("popcount", a), 1)),
    leadz=_counting(lambda a: op("leading_zeros", a)),
    trailz=_counting(lambda a: op("popcount", op("bit_and", _inverted(a), sub(a, 1)))),
    **{f"b{name}": _unsigned(name) for name in ("ge", "gt", "le", "lt")},
)


@intrinsic("not")
def _not(lower: Expressions, i: Value) -> Value:
    return elementwise(i.type, _inverted, i)


@intrinsic("ishft")
def _ishft(lower: Expressions, i: Value, shift: Value) -> Value:
    def compute(a: Expr, n: Expr) -> Expr:
        return select(op("ge", n, 0), _shift("shl", a, n), _shift("shr", a, op("neg", n)))

    return _like_first(lower, compute, i, shift)


@intrinsic("ishftc")
def _ishftc(lower: Expressions, i: Value, shift: Value, size: Value | None = None) -> Value:
    return _like_first(lower, _rotated, i, shift, size or scalar(i.type, const(i.type.ir.bits)))


@intrinsic("ibits")
def _ibits(lower: Expressions, i: Value, pos: Value, len: Value) -> Value:
    return _like_first(
        lower, lambda a, p, n: op("bit_and", _shift("shr", a, p), _low_bits(n)), i, pos, len
    )


@intrinsic("btest")
def _btest(lower: Expressions, i: Value, pos: Value) -> Value:
    masked = _like_first(lower, lambda a, n: op("bit_and", a, _bit(n)), i, pos)
    return elementwise(lower.default("logical"), lambda a: op("ne", a, 0), masked)


@intrinsic("merge_bits")
def _merge_bits(lower: Expressions, i: Value, j: Value, mask: Value) -> Value:
    return same_type(
        lambda a, b, m: op("bit_xor", b, op("bit_and", op("bit_xor", a, b), m)), i, j, mask
    )


def _mask(from_left: bool) -> Lowering:
    def apply(lower: Expressions, i: Value, kind: Value | None = None) -> Value:
        type = result_type(lower, "integer", kind)

        def compute(count: Expr) -> Expr:
            count = lower.code.pin(cast(count, type.ir))
            return (
                _inverted(_shift("shr", const(-1, type.ir), count))
                if from_left
                else _low_bits(count)
            )

        return elementwise(type, compute, i)

    return apply


def _double_shift(left: bool) -> Lowering:
    def compute(high: Expr, low: Expr, count: Expr) -> Expr:
        rest = sub(const(high.type.bits, high.type), count)
        up, down = (count, rest) if left else (rest, count)
        return op("bit_or", _shift("shl", high, up), _shift("shr", low, down))

    return lambda lower, i, j, shift: _like_first(lower, compute, i, j, shift)


INTRINSICS.update(
    maskl=_mask(True), maskr=_mask(False), dshiftl=_double_shift(True), dshiftr=_double_shift(False)
)
