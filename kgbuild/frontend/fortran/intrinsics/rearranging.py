"""Intrinsics that only move elements about, and so only change subscripts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kgbuild.frontend.fortran.arithmetic import choose
from kgbuild.frontend.fortran.intrinsics.numeric import floored_remainder
from kgbuild.frontend.fortran.intrinsics.table import constant_argument, intrinsic, unsupported_form
from kgbuild.frontend.fortran.sections import position_in, size_of
from kgbuild.frontend.fortran.values import Point, Scalar, Value, convert, scalar
from kgbuild.ir.build import ZERO, add, all_of, cast, const, integer_value, mul, op, select, sub
from kgbuild.ir.nodes import Expr
from kgbuild.ir.types import I64

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions


def _axis(dim: Value | None) -> int:
    return constant_argument(dim, "DIM") - 1 if dim else 0


def _without(point: Point, axis: int) -> Point:
    return point[:axis] + point[axis + 1 :]


def _with(point: Point, axis: int, position: Expr) -> Point:
    return (*point[:axis], position, *point[axis + 1 :])


@intrinsic("transpose")
def _transpose(lower: Expressions, matrix: Value) -> Value:
    return Value(matrix.type, lambda point: matrix.at(point[::-1]), matrix.shape[::-1])


@intrinsic("cshift")
def _cshift(lower: Expressions, array: Value, shift: Value, dim: Value | None = None) -> Value:
    axis = _axis(dim)
    extent = array.shape[axis]

    def at(point: Point) -> Scalar:
        distance = cast(shift.expr(_without(point, axis)), I64)
        if integer_value(distance) not in (-1, 0, 1):
            distance = floored_remainder(lower.code.pin(distance), op("max", extent, 1))
        moved = lower.code.pin(add(point[axis], distance))
        if integer_value(distance) == -1:
            return array.at(
                _with(point, axis, select(op("lt", moved, 0), add(moved, extent), moved))
            )
        return array.at(
            _with(point, axis, select(op("ge", moved, extent), sub(moved, extent), moved))
        )

    return Value(array.type, at, array.shape)


@intrinsic("eoshift")
def _eoshift(
    lower: Expressions,
    array: Value,
    shift: Value,
    boundary: Value | None = None,
    dim: Value | None = None,
) -> Value:
    axis = _axis(dim)
    fill = boundary or scalar(array.type, convert(const(0, array.type.ir), array.type))

    def at(point: Point) -> Scalar:
        others = _without(point, axis)
        moved = lower.code.pin(add(point[axis], cast(shift.expr(others), I64)))
        inside = all_of([op("ge", moved, 0), op("lt", moved, array.shape[axis])])
        return choose(
            lower.code,
            inside,
            lambda: array.at(_with(point, axis, moved)),
            lambda: fill.element(others),
        )

    return Value(array.type, at, array.shape)


@intrinsic("spread")
def _spread(lower: Expressions, source: Value, dim: Value, ncopies: Value) -> Value:
    axis, copies = _axis(dim), lower.code.pin_loads(cast(ncopies.expr(), I64))
    shape = (*source.shape[:axis], copies, *source.shape[axis:])
    return Value(source.type, lambda point: source.at(_without(point, axis)), shape)


def _listed(vector: Value) -> list[Expr]:
    length = integer_value(vector.shape[0])
    if length is None:
        raise unsupported_form("'reshape' to a rank that is not plain to see")
    return [cast(vector.expr((const(position),)), I64) for position in range(length)]


@intrinsic("reshape")
def _reshape(
    lower: Expressions,
    source: Value,
    shape: Value,
    pad: Value | None = None,
    order: Value | None = None,
) -> Value:
    extents = tuple(map(lower.code.pin_loads, _listed(shape)))
    axes = list(range(len(extents)))
    if order:
        axes = [constant_argument(scalar(order.type, each), "ORDER") - 1 for each in _listed(order)]

    def at(point: Point) -> Scalar:
        number: Expr = ZERO
        for axis in reversed(axes):
            number = add(mul(number, extents[axis]), point[axis])
        if pad is None:
            return source.at(position_in(source.shape, number))
        beyond = sub(number, size_of(source.shape))
        return choose(
            lower.code,
            op("lt", beyond, 0),
            lambda: source.at(position_in(source.shape, number)),
            lambda: pad.at(position_in(pad.shape, op("rem", beyond, size_of(pad.shape)))),
        )

    return Value(source.type, at, extents)
