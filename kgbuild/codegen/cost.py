"""Estimates the work of a plan, for the runtime to choose between host and device."""

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import product

from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.effects import asks_about_threads, is_invariant
from kgbuild.analysis.footprints import Ranges, axis_range
from kgbuild.analysis.linear import constant_trips
from kgbuild.ir.build import add, cast, const, mul, op, select, trip_count
from kgbuild.ir.events import is_print
from kgbuild.ir.nodes import Axis, Body, Expr, For, If, Kernel, Load, Op, Repeat, Stmt, Store, Var
from kgbuild.ir.operations import LARGEST_TEAM, LIBRARY, PORTABLE
from kgbuild.ir.site import Variant
from kgbuild.ir.types import F64
from kgbuild.ir.walk import bodies, kernels, own_expressions, statements, variables

_UNKNOWN_TRIPS = const(32, F64)
_WEIGHTS = {
    **dict.fromkeys(LIBRARY, 30),
    **dict.fromkeys(PORTABLE.values(), 100),
    "div": 6,
    "rem": 6,
    "sqrt": 6,
    "powi": 10,
    "cast": 0,
    "narrow": 0,
}
_RECORD = 0.1  # of a launch: what fetching, sorting and replaying adds to an output statement
_NOTHING = const(0, F64)


def expression_cost(expr: Expr) -> int:
    if isinstance(expr, Op):
        return _WEIGHTS.get(expr.name, 1) + sum(map(expression_cost, expr.args))
    return int(isinstance(expr, Load))


def own_cost(body: Body) -> int:
    """Of every statement, once."""
    return sum(expression_cost(e) for stmt in statements(body) for e in own_expressions(stmt))


@dataclass(frozen=True)
class Cost:
    operations: Expr = _NOTHING
    span: Expr = _NOTHING
    launches: Expr = _NOTHING

    @property
    def parts(self) -> tuple[Expr, Expr, Expr]:
        return self.operations, self.span, self.launches


def _candidates(bound: Expr, name: str) -> list[Expr]:
    if isinstance(bound, Op) and bound.name == name:
        return [each for arg in bound.args for each in _candidates(arg, name)]
    return [bound]


def _trips(axis: Axis, ranges: Ranges, known: Set[Var]) -> tuple[Expr, Ranges]:
    span = axis_range(axis, ranges, known)
    trips = cast(trip_count(span.low, span.high), F64) if span else _UNKNOWN_TRIPS
    if span and not span.exact:  # a tile's loop is short, wherever the tile lies
        ends = product(_candidates(axis.lower, "max"), _candidates(axis.upper, "min"))
        lengths = [n for pair in ends if (n := constant_trips(*pair)) is not None]
        trips = op("min", trips, min(lengths)) if lengths else trips
    return trips, {**ranges, axis.counter: span}


def _inner_cost(stmt: Stmt, ranges: Ranges, known: Set[Var]) -> Cost:
    if isinstance(stmt, If):
        then, otherwise = (plan_cost(body, known, ranges) for body in bodies(stmt))
        pairs = zip(then.parts, otherwise.parts, strict=True)
        if is_invariant(stmt.condition, variables(stmt.condition) - known):
            return Cost(*(select(stmt.condition, a, b) for a, b in pairs))
        dearer = Cost(*(op("max", a, b) for a, b in pairs))
        if kernels((stmt,)):
            return dearer
        return replace(
            dearer, launches=op("min", then.launches, otherwise.launches)
        )  # output is rare
    if isinstance(stmt, Kernel):
        points: Expr = const(1, F64)
        for axis in stmt.axes:
            trips, ranges = _trips(axis, ranges, known)
            points = mul(points, trips)
        point = plan_cost(stmt.body, known, ranges)
        # Fetching a result costs about as much as two more launches.
        launches = add(mul(points, point.launches), const(4 if stmt.reductions else 1, F64))
        return Cost(mul(points, point.operations), point.span, launches)
    trips = _UNKNOWN_TRIPS if isinstance(stmt, Repeat) else const(1, F64)
    if isinstance(stmt, For):
        trips, ranges = _trips(axis_of(stmt), ranges, known)
        if stmt.step and asks_about_threads(stmt.step):
            turn, turns = plan_cost(stmt.body, known, ranges), op("div", trips, LARGEST_TEAM)
            return Cost(mul(trips, turn.operations), mul(op("max", turns, 1), turn.span))
        if stmt.step:
            trips = op("max", op("div", trips, cast(stmt.step, F64)), 1)
    return Cost(*(mul(trips, part) for part in plan_cost(bodies(stmt)[0], known, ranges).parts))


def plan_cost(body: Body, known: Set[Var], ranges: Ranges | None = None) -> Cost:
    plain = sum(isinstance(s, Store) + sum(map(expression_cost, own_expressions(s))) for s in body)
    records = sum(map(is_print, body))
    total = Cost(const(plain, F64), const(plain, F64), const(records * _RECORD, F64))
    for stmt in body:
        if bodies(stmt):
            inner = _inner_cost(stmt, ranges or {}, known)
            total = Cost(*(add(a, b) for a, b in zip(total.parts, inner.parts, strict=True)))
    return total


def variant_cost(variant: Variant, known: Set[Var]) -> Cost:
    """The box around a skewed nest can be far larger than the nest, so the original bounds it."""
    cost = plan_cost(variant.body, known)
    if not variant.serial or kernels(variant.serial):
        return cost
    original = plan_cost(variant.serial, known)
    return replace(cost, operations=op("min", cost.operations, original.operations))


def of_experiments(cost: Cost, is_open_ended: bool) -> Cost:
    """A time loop has far more steps than is guessed for a loop of unknown length. And a thread
    that goes over its own state again and again seldom waits for memory, as the runtime assumes."""
    steps = 1000 if is_open_ended else 1
    return Cost(mul(cost.operations, steps), op("mul", cost.span, steps / 5), cost.launches)
