"""Intrinsics that ask about a type, a shape or whether something is there."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from kgbuild.frontend.fortran.designators import Designator
from kgbuild.frontend.fortran.intrinsics.table import (
    INTRINSICS,
    Lowering,
    constant_argument,
    intrinsic,
    result_type,
    unsupported_form,
)
from kgbuild.frontend.fortran.sections import size_of
from kgbuild.frontend.fortran.syntax import Argument, Reference
from kgbuild.frontend.fortran.values import FType, Point, Value, scalar
from kgbuild.ir.build import ONE, ZERO, add, const, narrow, op, select, sub
from kgbuild.ir.nodes import Expr

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions

ASKED_OF_THE_HOST = ("present", "allocated", "associated")

REAL_MODELS: dict[int, dict[str, float]] = {
    4: {
        "huge": (2 - 2.0**-23) * 2.0**127, "tiny": 2.0**-126, "epsilon": 2.0**-23, "digits": 24,
        "precision": 6, "range": 37, "maxexponent": 128, "minexponent": -125, "radix": 2,
    },
    8: {
        "huge": sys.float_info.max, "tiny": sys.float_info.min, "epsilon": 2.0**-52, "digits": 53,
        "precision": 15, "range": 307, "maxexponent": 1024, "minexponent": -1021, "radix": 2,
    },
}  # fmt: skip
_INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18}


def ask_host(name: str, arguments: tuple[Argument, ...], lower: Expressions) -> Value:
    """No site changes these, so host code can answer beforehand."""
    node = arguments[0].value
    if len(arguments) > 1 or not isinstance(node, Reference) or node.parts[0].name in lower.names:
        raise unsupported_form(f"'{name}' with these arguments")
    text = f"{name}({arguments[0].text})"
    lower.host.names.add(node.parts[0].name)
    if name != "present":
        Designator(lower.steps(node.parts), lower.scope, lower)  # adds the guards for its name
    return scalar(lower.default("logical"), op("ne", lower.host.word(name, "1", text, text), 0))


def require_presence(argument: Argument, lower: Expressions) -> None:
    """An absent dummy means another thing to an intrinsic, so that case is left to the host."""
    node = argument.value
    name = node.parts[0].name if isinstance(node, Reference) else None
    if name and name not in lower.names and lower.symbol(name).has("optional"):
        lower.host.guards[f"present({name})"] = None


def _integer(lower: Expressions, value: int) -> Value:
    return scalar(lower.default("integer"), const(value, lower.default("integer").ir))


def _model(name: str) -> Lowering:
    def ask(lower: Expressions, x: Value) -> Value:
        bits = x.type.stored.bits
        integers = {"huge": 2 ** (bits - 1) - 1, "digits": bits - 1, "bit_size": bits, "radix": 2}
        integers["range"] = _INTEGER_RANGES[x.type.kind]
        value = (integers if x.type.base == "integer" else REAL_MODELS[x.type.kind])[name]
        if name in ("huge", "tiny", "epsilon", "bit_size"):
            return scalar(x.type, const(value, x.type.ir))
        return _integer(lower, int(value))

    return ask


INTRINSICS.update({name: _model(name) for name in (*REAL_MODELS[4], "bit_size")})


@intrinsic("kind")
def _kind(lower: Expressions, x: Value) -> Value:
    return _integer(lower, x.type.stored.size)


@intrinsic("storage_size")
def _storage_size(lower: Expressions, a: Value, kind: Value | None = None) -> Value:
    type = result_type(lower, "integer", kind)
    return scalar(type, const(a.type.stored.bits * (1 + (a.type.base == "complex")), type.ir))


@intrinsic("selected_int_kind")
def _selected_int_kind(lower: Expressions, r: Value) -> Value:
    digits = constant_argument(r, "R")
    return _integer(lower, next((k for k, most in _INTEGER_RANGES.items() if digits <= most), 16))


@intrinsic("selected_real_kind")
def _selected_real_kind(
    lower: Expressions, p: Value | None = None, r: Value | None = None
) -> Value:
    digits, span = (constant_argument(each, "precision") if each else 0 for each in (p, r))
    fitting = (k for k, m in REAL_MODELS.items() if digits <= m["precision"] and span <= m["range"])
    return _integer(lower, next(fitting, 16))


def by_dimension(type: FType, values: list[Expr], dim: Value | None) -> Value:
    """One value for each dimension, or with DIM, one of them."""

    def at(point: Point) -> Expr:
        result = values[-1]
        for position, value in enumerate(values[:-1]):
            result = select(op("eq", point[0], position), value, result)
        return narrow(result, type.ir)

    return (
        scalar(type, at((sub(dim.expr(), 1),))) if dim else Value(type, at, (const(len(values)),))
    )


def _sizes(array: Value) -> list[Expr]:
    return [op("max", extent, 0) for extent in array.shape]


@intrinsic("size")
def _size(
    lower: Expressions, array: Value, dim: Value | None = None, kind: Value | None = None
) -> Value:
    type = result_type(lower, "integer", kind)
    return (
        by_dimension(type, _sizes(array), dim)
        if dim
        else scalar(type, narrow(size_of(array.shape), type.ir))
    )


@intrinsic("shape")
def _shape(lower: Expressions, source: Value, kind: Value | None = None) -> Value:
    return by_dimension(result_type(lower, "integer", kind), _sizes(source), None)


def _bound(is_upper: bool) -> Lowering:
    def ask(
        lower: Expressions, array: Value, dim: Value | None = None, kind: Value | None = None
    ) -> Value:
        values = []
        for low, extent in zip(array.lower or (ONE,) * array.rank, array.shape, strict=True):
            end = add(low, sub(extent, 1)) if is_upper else low
            empty = ZERO if is_upper else ONE
            values.append(
                op("max", end, empty) if low == ONE else select(op("gt", extent, 0), end, empty)
            )
        return by_dimension(result_type(lower, "integer", kind), values, dim)

    return ask


INTRINSICS.update(lbound=_bound(False), ubound=_bound(True))
