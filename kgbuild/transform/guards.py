"""Moves conditions that differ between threads inside the loops that they hold."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from kgbuild.analysis import effects
from kgbuild.ir.build import fresh, op
from kgbuild.ir.nodes import TRUE, Assign, Body, Expr, For, If, Stmt
from kgbuild.ir.types import BOOL
from kgbuild.ir.walk import loops


def _guarded(body: Body, condition: Expr) -> list[Stmt]:
    return list(body) if condition == TRUE else [If(condition, body)]


def _holds_loops(stmt: Stmt) -> bool:
    return isinstance(stmt, For | If) and bool(loops((stmt,)))


def sink_guards(body: Body, is_movable: Callable[[For], bool], condition: Expr = TRUE) -> Body:
    """Leaves no loop under an IF, but those whose bounds are safe only there."""
    result: list[Stmt] = []
    for holds_loops, run in groupby(body, _holds_loops):
        if not holds_loops:
            result += _guarded(tuple(run), condition)
            continue
        for stmt in run:
            if isinstance(stmt, If):
                test = stmt.condition
                if not effects.is_invariant(test, effects.assigned((stmt,))):
                    flag = fresh("taken", BOOL)
                    result.append(Assign(flag, op("and", condition, test), stmt.line))
                    test = flag
                for branch, taken in ((stmt.then, test), (stmt.otherwise, op("not", test))):
                    result += sink_guards(branch, is_movable, op("and", condition, taken))
            elif isinstance(stmt, For) and is_movable(stmt):
                result.append(replace(stmt, body=tuple(_guarded(stmt.body, condition))))
            else:
                result += _guarded((stmt,), condition)
    return tuple(result)
