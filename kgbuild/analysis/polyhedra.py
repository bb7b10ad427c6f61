"""Writes loop bounds, conditions and subscripts as isl constraints, and reads answers back.

What is not affine is left out, so a set of executions can only grow; callers that need an exact
set are told.
"""

from __future__ import annotations

from collections.abc import Iterable, Set
from contextlib import suppress
from functools import lru_cache
from typing import Any

import islpy as isl

from kgbuild.analysis.accesses import Guard, Path
from kgbuild.analysis.linear import Linear, linear
from kgbuild.ir.build import all_of, any_of, cast, integer_value, op
from kgbuild.ir.nodes import Array, Axis, Const, Expr, Load, Op, Var
from kgbuild.ir.types import BOOL, I64
from kgbuild.ir.walk import has_load, subexpressions, variables
from kgbuild.report.remarks import Refusal, Verdict

IslSet = Any

_MAX_OPERATIONS = 400_000  # for one question
_MAX_PIECES = 16  # of a condition that a launcher checks
_RELATIONS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}


def limit_operations(most: int = _MAX_OPERATIONS) -> None:
    """Beyond so many from now, isl raises an error."""
    isl.DEFAULT_CONTEXT.set_max_operations(most)
    isl.DEFAULT_CONTEXT.reset_operations()


@lru_cache(maxsize=4096)
def _parsed(text: str) -> IslSet:
    """Several passes ask the same question."""
    return isl.Set(text)


class Model:
    """Names for the values that stay fixed while one loop runs."""

    def __init__(self, changing: Set[Var], stored: Set[Array], inputs: Set[Var]) -> None:
        self.changing = changing
        self.stored = stored
        self.inputs = inputs
        self.parameters: dict[Expr, str] = {}
        self.quotients: dict[tuple[str, int], str] = {}
        self._fixed: dict[Expr, bool] = {}

    def is_fixed(self, expr: Expr) -> bool:
        if expr not in self._fixed:
            self._fixed[expr] = not any(
                node.array in self.stored if isinstance(node, Load) else node in self.changing
                for node in subexpressions(expr)
                if isinstance(node, Load | Var)
            )
        return self._fixed[expr]

    def is_known_at_launch(self, expr: Expr) -> bool:
        return not has_load(expr) and variables(expr) <= self.inputs

    def parameter(self, expr: Expr) -> str:
        return self.parameters.setdefault(expr, f"p{len(self.parameters)}")

    def quotient(self, dividend: str, divisor: int) -> str:
        """A name for it, as isl would otherwise split a set again at each mention."""
        return self.quotients.setdefault((dividend, divisor), f"q{len(self.quotients)}_")

    def make_set(self, dims: Iterable[str], hidden: list[str], constraints: list[str]) -> IslSet:
        formula = " and ".join(f"({constraint})" for constraint in constraints) or "true"
        for (a, divisor), name in reversed(self.quotients.items()):
            if name in formula:
                hidden = [*hidden, name]
                formula = (
                    f"(({a} >= 0 and {name} = floor(({a})/{divisor}))"
                    f" or ({a} < 0 and {name} = ceil(({a})/{divisor}))) and {formula}"
                )
        if hidden:
            formula = f"exists ({', '.join(hidden)} : {formula})"
        names = ", ".join(self.parameters.values())
        limit_operations()
        return _parsed(f"[{names}] -> {{ [{', '.join(dims)}] : {formula} }}")

    def launch_values(self, points: IslSet) -> IslSet:
        """The values known at launch for which `points` may be non-empty."""
        values = points.params()
        for expr, name in self.parameters.items():
            position = values.find_dim_by_name(isl.dim_type.param, name)
            if position >= 0 and not self.is_known_at_launch(expr):
                values = values.project_out(isl.dim_type.param, position, 1)
        return values.remove_divs().coalesce()

    def to_condition(self, values: IslSet) -> Expr:
        isl.DEFAULT_CONTEXT.reset_operations()
        pieces = values.get_basic_sets()
        meanings = {name: cast(expr, I64) for expr, name in self.parameters.items()}

        def convert(constraint: Any) -> Expr:
            named = constraint.get_coefficients_by_name()
            terms = {meanings[name]: int(str(c)) for name, c in named.items() if name != 1}
            total = Linear(terms, int(str(named.get(1, 0)))).to_expr()
            return op("eq" if constraint.is_equality() else "ge", total, 0)

        return any_of(all_of(map(convert, piece.get_constraints())) for piece in pieces)


class Instance:
    """One execution of a statement: a name for each counter, and constraints on them."""

    def __init__(self, model: Model, prefix: str) -> None:
        self.model = model
        self.prefix = prefix
        self.counters: dict[Var, str] = {}
        # A counter times a fixed value is not affine, but two such products can be compared.
        self.products: dict[tuple[Var, Expr], str] = {}
        self.constraints: list[str] = []

    def copy(self) -> Instance:
        other = Instance(self.model, self.prefix)
        other.counters, other.products = dict(self.counters), dict(self.products)
        other.constraints = list(self.constraints)
        return other

    @property
    def names(self) -> list[str]:
        return [*self.counters.values(), *self.products.values()]

    def follow(self, path: Path, products: bool = False) -> list[Axis | Guard]:
        """Constrains this instance to the path. Returns the steps that it could not express."""
        inexact: list[Axis | Guard] = []
        for step in path:
            if isinstance(step, Guard):
                text, exact = self.condition(step.condition) if step.condition else ("true", False)
                self.constraints.append(text)
            else:
                if self.model.is_fixed(step.counter):
                    name = self.model.parameter(step.counter)
                else:
                    name = self.counters[step.counter] = f"{self.prefix}{len(self.counters)}"
                lower, upper = (self.value(end, products) for end in (step.lower, step.upper))
                self.constraints += [f"{lower} <= {name}"] if lower else []
                self.constraints += [f"{name} <= {upper}"] if upper else []
                exact = bool(lower and upper)
            if not exact:
                inexact.append(step)
        return inexact

    def value(self, expr: Expr, products: bool = False) -> str | None:
        form = linear(expr)
        parts = [str(form.constant)]
        for term, coefficient in form.terms.items():
            text = self._term(term, products) or (self._product(term) if products else None)
            if text is None:
                return None
            parts.append(f"{coefficient}*({text})")
        return " + ".join(parts)

    def _term(self, term: Expr, products: bool) -> str | None:
        if isinstance(term, Var) and term in self.counters:
            return self.counters[term]
        if isinstance(term, Op) and (text := self._piecewise(term, products)):
            return text
        return self.model.parameter(term) if self.model.is_fixed(term) else None

    def _piecewise(self, term: Op, products: bool) -> str | None:
        if term.name not in ("min", "max", "div", "rem"):
            return None
        a, b = (self.value(arg, products) for arg in term.args)
        if a is None or b is None:
            return None
        if term.name in ("min", "max"):
            return f"{term.name}({a}, {b})"
        divisor = integer_value(term.args[1])
        if divisor is None or not 0 < divisor <= 64:
            return None
        quotient = self.model.quotient(a, divisor)
        return quotient if term.name == "div" else f"{a} - {divisor}*{quotient}"

    def _product(self, term: Expr) -> str | None:
        if not isinstance(term, Op) or term.name != "mul":
            return None
        for factor, other in (term.args, term.args[::-1]):
            if self.model.is_fixed(factor):
                return self._scaled(other, cast(factor, I64))
        return None

    def _scaled(self, expr: Expr, factor: Expr) -> str | None:
        form, parts = linear(expr), []
        rest = {term: c for term, c in form.terms.items() if self.model.is_fixed(term)}
        for term, coefficient in form.terms.items():
            if isinstance(term, Var) and term in self.counters:
                name = f"{self.prefix}x{len(self.products)}"
                parts.append(f"{coefficient}*{self.products.setdefault((term, factor), name)}")
            elif term not in rest:
                return None
        for term, coefficient in rest.items():
            parts.append(
                f"{coefficient}*{self.model.parameter(op('mul', factor, cast(term, I64)))}"
            )
        return " + ".join([*parts, f"{form.constant}*({self.value(factor)})"])

    def condition(self, expr: Expr, holds: bool = True) -> tuple[str, bool]:
        """A formula that the condition implies, and whether the two are equivalent."""
        if isinstance(expr, Const):
            return "true" if bool(expr.value) == holds else "false", True
        if isinstance(expr, Op):
            if expr.name == "not":
                return self.condition(expr.args[0], not holds)
            if expr.name in ("and", "or"):
                (a, exact_a), (b, exact_b) = (self.condition(arg, holds) for arg in expr.args)
                word = "and" if (expr.name == "and") == holds else "or"
                return f"({a}) {word} ({b})", exact_a and exact_b
            if expr.name in _RELATIONS and expr.args[0].type.is_int:
                left, right = (self.value(arg) for arg in expr.args)
                if left and right:
                    relation = _RELATIONS[expr.name if holds else _NEGATED[expr.name]]
                    return f"{left} {relation} {right}", True
        if expr.type == BOOL and self.model.is_fixed(expr):
            return f"{self.model.parameter(expr)} {'>' if holds else '<='} 0", True
        return "true", False

    def related_products(self, other: Instance) -> list[str]:
        """Products of one factor differ by at least that factor where their counters differ."""
        facts = []
        for key in self.products:
            if key not in other.products:
                continue
            counter, factor = key
            i, j = self.counters[counter], other.counters[counter]
            gap, size = f"{self.products[key]} - {other.products[key]}", self.value(factor)
            facts.append(
                f"({i} = {j} and {gap} = 0)"
                f" or ({i} > {j} and {size} >= 0 and {gap} >= {size})"
                f" or ({i} > {j} and {size} < 0 and {gap} <= {size})"
                f" or ({i} < {j} and {size} >= 0 and {gap} <= -({size}))"
                f" or ({i} < {j} and {size} < 0 and {gap} >= -({size}))"
            )
        return facts


def is_checkable(values: IslSet) -> bool:
    return bool(values.n_basic_set() <= _MAX_PIECES)


def without(values: IslSet | None, others: IslSet) -> IslSet:
    """None is all values. Where the exact answer would be unwieldy, a larger set is given."""
    values = others.universe(others.get_space()) if values is None else values
    with suppress(IslError):
        if is_checkable(rest := values.subtract(others).coalesce()):
            return rest
    return values


def too_complex() -> Refusal:
    return Refusal(Verdict.TOO_COMPLEX, "its subscripts are too complex to analyse")


IslError = isl.Error
