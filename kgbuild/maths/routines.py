"""The functions of `PORTABLE` and `FUSED`, for emitters. Each is within one ULP."""

from dataclasses import dataclass
from functools import cache

from kgbuild.ir.build import cast
from kgbuild.ir.nodes import Expr, Function, Op, Var
from kgbuild.ir.operations import FUSED, LIBRARY, OWN_ORIGINALS, PORTABLE
from kgbuild.ir.types import F64, Type


@dataclass(frozen=True)
class Routine:
    function: Function
    result: Expr
    is_short: bool  # and so worth inlining, which lets loops be vectorised


def on_a_device(expr: Op) -> Op:
    is_ours = expr.name in FUSED and expr.type == F64
    return Op(FUSED[expr.name], expr.args, F64) if is_ours else expr


def routine(name: str, type: Type) -> Routine:
    """The portable one, by its name in C's library."""
    return routine_for(PORTABLE[name], type)


@cache
def routine_for(operation: str, type: Type) -> Routine:
    """Single precision is rounded from double."""
    # Imported late, as they work out their constants first.
    from kgbuild.maths import exponential, fused, trigonometric
    from kgbuild.maths.numbers import Code

    name = OWN_ORIGINALS[operation]
    portable = exponential.FUNCTIONS | trigonometric.FUNCTIONS
    define = (fused.FUNCTIONS if operation in FUSED.values() else portable)[name]
    parameters, code = tuple(Var(f"x{n}", type) for n in range(LIBRARY[name])), Code()
    value = define(*(code.real(cast(each, F64)) for each in parameters))
    function = Function(f"kg_{operation}_{type}", parameters, tuple(code.body))
    return Routine(function, cast(value.expr, type), name in ("exp", "log", "log10"))
