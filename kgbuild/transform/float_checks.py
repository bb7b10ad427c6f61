"""Makes a finished plan abandon a run in which a NaN or an infinity arises, for -ffpe-trap.
So does an integer division by zero, on which the host would trap.

Each test stands before its statement and repeats its expressions, which compilers then share. Most
operations pass such a value on, so it is looked for only where it could be lost.
"""

import math
from collections.abc import Set
from dataclasses import replace

from kgbuild.ir.build import ONE, ZERO, any_of, const, fresh, fresh_name, op, select
from kgbuild.ir.events import ABANDON, MAY_BE_IN_CALLEE, NOT_FINITE
from kgbuild.ir.nodes import (
    FALSE,
    TRUE,
    Array,
    Assign,
    Block,
    Body,
    Break,
    Dim,
    Expr,
    If,
    Kernel,
    Load,
    Op,
    Repeat,
    Space,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.operations import LIBRARY, PORTABLE
from kgbuild.ir.site import Log, Plan
from kgbuild.ir.types import I64
from kgbuild.ir.walk import (
    kernels,
    map_bodies,
    operands,
    own_expressions,
    rename_arrays,
    statements,
    variables,
)

_COPYING = frozenset({"neg", "abs", "floor", "ceil", "trunc", "round", "in_order", "varying"})
_PASSING_ON = _COPYING | {"add", "sub", "mul", "sqrt", "cast"}
_PRODUCING = frozenset(
    {"add", "sub", "mul", "div", "rem", "sqrt", "cast", "powi", "ldexp"}
    | {*LIBRARY, *PORTABLE.values()}
)
_ORDERING = frozenset({"lt", "le", "gt", "ge", "min", "max"})  # invalid for any NaN


def _is_not_below(value: Expr, limit: float) -> Expr:
    return op("not", op("lt", op("abs", value), limit))


class _Checker:
    def __init__(self, log: Array, inputs: Set[Var], body: Body, marks: int) -> None:
        self.log, self.marks, self.line = log, marks, 0
        self.noted = fresh("_failure", I64)  # by the launcher
        self.unchecked = set(inputs)  # scalars that may hold a copy of the program's NaN
        assignments = [stmt for stmt in statements(body) if isinstance(stmt, Assign)]
        while found := {a.target for a in assignments if self.is_copy(a.value)} - self.unchecked:
            self.unchecked |= found

    def is_copy(self, expr: Expr) -> bool:
        """Of data from the program. Our own NaNs, the identities of MIN and MAX, are no fault."""
        if isinstance(expr, Op):
            is_copying = expr.name in _COPYING or expr.name in ("select", "copysign")
            return is_copying and expr.type.is_real and any(map(self.is_copy, expr.args))
        is_loaded = isinstance(expr, Load) and expr.array.space is Space.PROGRAM
        return expr.type.is_real and (is_loaded or expr in self.unchecked)

    def failure(self, expr: Expr, partial: Set[Var], is_watched: bool = False) -> Expr:
        """With `is_watched`, what uses the value is sure to show that it is not finite."""
        if not isinstance(expr, Op):
            return any_of(self.failure(index, partial) for index in operands(expr))
        if expr.name in ("and", "or", "select"):
            test, *sides = (self.failure(arg, partial, is_watched) for arg in expr.args)
            sides = {"and": [*sides, FALSE], "or": [FALSE, *sides]}.get(expr.name, sides)
            return op("or", test, select(expr.args[0], *sides))
        takes_reals = bool(expr.args) and expr.args[0].type.is_real
        produces = takes_reals and expr.type.is_real and expr.name in _PRODUCING
        is_tested = produces and not is_watched and partial.isdisjoint(variables(expr))
        parts = []
        for position, arg in enumerate(expr.args):
            is_passed_on = expr.name in _PASSING_ON or (expr.name, position) == ("div", 0)
            parts.append(self.failure(arg, partial, is_passed_on and (is_watched or is_tested)))
        if is_tested:
            parts.append(_is_not_below(expr, math.inf))
        elif takes_reals and expr.name in _ORDERING:
            copies = (arg for arg in expr.args if self.is_copy(arg) and arg not in partial)
            parts += [op("ne", arg, arg) for arg in copies]
        elif takes_reals and expr.name == "cast" and expr.type.is_int:
            parts.append(_is_not_below(expr.args[0], 2.0 ** (max(expr.type.bits, 32) - 1)))
        elif expr.name in ("div", "rem") and expr.type.is_int:
            parts.append(op("eq", expr.args[1], const(0, expr.type)))
        return any_of(parts)

    def own_failure(self, stmt: Stmt, partial: Set[Var]) -> Expr:
        self.line = getattr(stmt, "line", 0) or self.line
        return any_of(self.failure(expr, partial) for expr in own_expressions(stmt))

    def abandon(self, code: Expr) -> Stmt:
        return Store(self.log, (ZERO,), Op(ABANDON, (code,), I64), combine="log")

    def in_kernel(self, body: Body, partial: Set[Var]) -> Body:
        """`partial` belong to reductions, whose results the launcher tests."""
        result: list[Stmt] = []
        for stmt in body:
            if (failure := self.own_failure(stmt, partial)) != FALSE:
                result.append(If(failure, (self.abandon(const(self.marks + self.line)),)))
            result.append(map_bodies(stmt, lambda inner: self.in_kernel(inner, partial)))
        return tuple(result)

    def note(self, failure: Expr) -> Body:
        is_first = op("and", op("eq", self.noted, 0), failure)
        noting = If(is_first, (Assign(self.noted, const(self.marks + self.line)),))
        return () if failure == FALSE else (noting,)

    def in_scalar_code(self, stmt: Stmt) -> Body:
        noting = self.note(self.own_failure(stmt, frozenset()))
        new = map_bodies(stmt, lambda b: tuple(s for each in b for s in self.in_scalar_code(each)))
        if isinstance(new, Repeat) and new != stmt:  # a NaN might never let it end
            end = fresh_name("failed")
            leave = If(op("ne", self.noted, 0), (Break(end),))
            new = Block(end, (replace(new, body=(leave, *new.body)),))
        return (*noting, new)

    def in_launcher(self, body: Body) -> Body:
        """Only a kernel can abandon a run, and those after it then do nothing."""
        result: list[Stmt] = []
        report = If(op("ne", self.noted, 0), (Kernel((), (self.abandon(self.noted),)),))
        is_due = False
        for stmt in body:
            if not kernels((stmt,)):
                result += (checked := self.in_scalar_code(stmt))
                is_due |= checked != (stmt,)
                continue
            result += (noting := self.note(self.own_failure(stmt, frozenset())))
            result += [report] if is_due or noting else []
            if not isinstance(stmt, Kernel):
                result.append(map_bodies(stmt, self.in_launcher))
                is_due = False
                continue
            folds = [each for each in stmt.reductions if each.operation != "last"]
            partial = {variable for each in folds for variable in each.variables}
            result.append(replace(stmt, body=self.in_kernel(stmt.body, partial)))
            totals = (each.variables[0] for each in folds if each.operation in ("add", "mul"))
            noting = self.note(any_of(_is_not_below(v, math.inf) for v in totals if v.type.is_real))
            result += noting
            is_due = bool(noting)
        return (*result, *([report] if is_due else []))

    def run(self, body: Body) -> Body:
        checked = self.in_launcher(body)
        return body if checked == body else (Assign(self.noted, ZERO), *checked)


def check_floats(plan: Plan, has_callees: bool) -> Plan:
    log = Array(fresh_name("_log"), I64, (Dim(ZERO, None, ONE),), Space.SCRATCH, TRUE)
    marks = NOT_FINITE + MAY_BE_IN_CALLEE * has_callees
    variants, is_changed = [], False
    for variant in plan.variants:
        body = rename_arrays(variant.body, {plan.log.array: log}) if plan.log else variant.body
        checked = _Checker(log, plan.inputs, body, marks).run(body)
        variants.append(replace(variant, body=checked))
        is_changed |= checked is not body
    if not is_changed:
        return replace(plan, checks_floats=True)
    own = Log(log, plan.log.prints if plan.log else (), is_for_stops_only=False)
    return replace(plan, variants=tuple(variants), log=own, checks_floats=True)
