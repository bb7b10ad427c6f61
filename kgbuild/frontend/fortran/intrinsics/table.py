"""The table of intrinsics. Each is a function whose parameters have the standard's keywords."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from kgbuild.frontend.fortran.values import FType, Value
from kgbuild.ir.build import integer_value
from kgbuild.report.remarks import Refusal, Verdict

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions

Lowering = Callable[..., Value]
F = TypeVar("F", bound=Lowering)

INTRINSICS: dict[str, Lowering] = {}


def intrinsic(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        INTRINSICS.update(dict.fromkeys(names, function))
        return function

    return register


def unsupported_form(what: str) -> Refusal:
    return Refusal(Verdict.UNSUPPORTED_INTRINSIC, f"it uses {what}")


def constant_argument(value: Value, keyword: str) -> int:
    found = None if value.rank else integer_value(value.expr())
    if found is None:
        raise unsupported_form(f"an intrinsic whose {keyword} is not a constant")
    return found


def result_type(lower: Expressions, base: str, kind: Value | None) -> FType:
    return FType(base, constant_argument(kind, "KIND")) if kind else lower.default(base)
