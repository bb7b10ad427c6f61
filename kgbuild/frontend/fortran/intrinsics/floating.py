"""Intrinsics on the representation of real numbers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from kgbuild.frontend.fortran.intrinsics.inquiry import REAL_MODELS
from kgbuild.frontend.fortran.intrinsics.table import intrinsic
from kgbuild.frontend.fortran.values import Value, elementwise
from kgbuild.ir.build import add, bitcast, cast, const, make, op, select, sub
from kgbuild.ir.nodes import Expr
from kgbuild.ir.types import I32, I64, Type

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions

_BEYOND_ANY_EXPONENT = 1 << 16


def _digits(x: Expr) -> int:
    return int(REAL_MODELS[x.type.size]["digits"])


def _is_finite(x: Expr) -> Expr:
    return op("lt", op("abs", x), math.inf)


def _if_finite(x: Expr, value: Expr) -> Expr:
    return select(_is_finite(x), value, const(math.nan, x.type))


def _scaled(x: Expr, power: Expr) -> Expr:
    limited = op("max", op("min", cast(power, I64), _BEYOND_ANY_EXPONENT), -_BEYOND_ANY_EXPONENT)
    return make("ldexp", (x, cast(limited, I32)), x.type)


def _exponent_of(lower: Expressions, x: Expr) -> Expr:
    model, digits = REAL_MODELS[x.type.size], _digits(x)
    is_subnormal = op("lt", op("abs", x), model["tiny"])
    normal = op("abs", select(is_subnormal, op("mul", x, 2.0**digits), x))
    field = cast(op("shr", bitcast(normal, Type("int", x.type.size)), digits - 1), I32)
    exponent = sub(
        add(field, int(model["minexponent"]) - 1),
        select(is_subnormal, const(digits, I32), const(0, I32)),
    )
    return lower.code.pin(select(op("eq", x, 0), const(0, I32), exponent))


def _fraction_of(lower: Expressions, value: Expr) -> Expr:
    x = lower.code.pin(value)
    return _if_finite(x, _scaled(x, op("neg", _exponent_of(lower, x))))


@intrinsic("exponent")
def _exponent(lower: Expressions, x: Value) -> Value:
    type = lower.default("integer")

    def compute(value: Expr) -> Expr:
        value = lower.code.pin(value)
        return cast(
            select(_is_finite(value), _exponent_of(lower, value), const(2**31 - 1, I32)), type.ir
        )

    return elementwise(type, compute, x)


@intrinsic("fraction")
def _fraction(lower: Expressions, x: Value) -> Value:
    return elementwise(x.type, lambda value: _fraction_of(lower, value), x)


@intrinsic("scale")
def _scale(lower: Expressions, x: Value, i: Value) -> Value:
    return elementwise(x.type, _scaled, x, i)


@intrinsic("set_exponent")
def _set_exponent(lower: Expressions, x: Value, i: Value) -> Value:
    return elementwise(
        x.type, lambda value, power: _scaled(_fraction_of(lower, value), power), x, i
    )


@intrinsic("rrspacing")
def _rrspacing(lower: Expressions, x: Value) -> Value:
    return elementwise(
        x.type, lambda v: op("mul", op("abs", _fraction_of(lower, v)), 2.0 ** _digits(v)), x
    )


@intrinsic("spacing")
def _spacing(lower: Expressions, x: Value) -> Value:
    def compute(value: Expr) -> Expr:
        value, tiny = lower.code.pin(value), const(REAL_MODELS[x.type.kind]["tiny"], x.type.ir)
        gap = _scaled(const(1, value.type), sub(_exponent_of(lower, value), _digits(value)))
        return _if_finite(value, select(op("eq", value, 0), tiny, op("max", gap, tiny)))

    return elementwise(x.type, compute, x)


@intrinsic("nearest")
def _nearest(lower: Expressions, x: Value, s: Value) -> Value:
    def compute(value: Expr, direction: Expr) -> Expr:
        return op(
            "nextafter",
            value,
            op("copysign", const(math.inf, value.type), cast(direction, value.type)),
        )

    return elementwise(x.type, compute, x, s)


@intrinsic("ieee_is_finite")
def _ieee_is_finite(lower: Expressions, x: Value) -> Value:
    return elementwise(lower.default("logical"), _is_finite, x)


@intrinsic("isnan", "ieee_is_nan")
def _isnan(lower: Expressions, x: Value) -> Value:
    return elementwise(lower.default("logical"), lambda value: op("ne", value, value), x)
