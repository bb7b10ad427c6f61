"""FORALL and DO CONCURRENT, whose indices are variables of their own."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from kgbuild.analysis import effects
from kgbuild.frontend.fortran.assignments import Assignments, simultaneous
from kgbuild.frontend.fortran.declarations import parse_type
from kgbuild.frontend.fortran.expressions import Expressions
from kgbuild.frontend.fortran.sections import count_steps
from kgbuild.frontend.fortran.symbols import Symbol
from kgbuild.frontend.fortran.syntax import Range, parse, parse_argument
from kgbuild.frontend.fortran.text import split, take_group
from kgbuild.frontend.fortran.tree import Node
from kgbuild.frontend.fortran.values import FType, scalar, unsupported
from kgbuild.ir.build import ONE, ZERO, add, cast, fresh, mul, narrow, sub
from kgbuild.ir.nodes import Body, Expr, For, Load, Store, Var
from kgbuild.ir.types import BOOL, I64


@dataclass(frozen=True)
class Count:
    """A DO loop's limits, as a counter that steps by one."""

    start: Expr
    stop: Expr
    step: Expr

    @classmethod
    def of(cls, limits: list[Expr], lower: Expressions) -> Count:
        return cls(*(lower.code.pin(cast(limit, I64)) for limit in (*limits, ONE)[:3]))

    @property
    def trips(self) -> Expr:
        return count_steps(self.start, self.stop, self.step)

    def value(self, counter: Var) -> Expr:
        return counter if self.step == ONE else add(self.start, mul(counter, self.step))

    def loop(self, counter: Var, body: Body, line: int) -> For:
        if self.step == ONE:
            return For(counter, self.start, self.stop, body, line)
        return For(counter, ZERO, sub(self.trips, 1), body, line)


class IndexSpace:
    """The header of a FORALL or DO CONCURRENT. Its limits are evaluated when this is made."""

    def __init__(self, header: str, lower: Expressions) -> None:
        self.lower, self.line = lower, lower.code.line
        *declared, controls = split(header, "::")
        self.indices: list[tuple[str, FType, Count]] = []
        self.mask: Callable[[tuple[Var, ...]], Expr] | None = None
        for control in map(parse_argument, split(controls)):
            name, span = control.keyword, control.value
            if name is None or not isinstance(span, Range):
                self.mask = self._test(control.text)
                continue
            symbol = lower.symbol(name)
            if declared:
                symbol = Symbol(
                    name, lower.scope, type=parse_type(declared[0], lower.scope.options)
                )
            limits = [
                lower.value(node).expr() for node in (span.start, span.stop, span.step) if node
            ]
            self.indices.append((name, lower.type_of(symbol), Count.of(limits, lower)))

    def _test(self, text: str) -> Callable[[tuple[Var, ...]], Expr]:
        return lambda _: self.lower.value(parse(text)).expr()

    def nest(self, build: Callable[..., object], masked: bool = True) -> Body:
        lower, code = self.lower, self.lower.code
        counters = tuple(fresh(name, I64) for name, _, _ in self.indices)
        names = {
            name: scalar(type, narrow(count.value(counter), type.ir))
            for (name, type, count), counter in zip(self.indices, counters, strict=True)
        }
        with lower.within(lower.scope, {**lower.names, **names}), code.capture() as inner:
            if self.mask and masked:
                code.when(self.mask(counters), lambda: build(counters))
            else:
                build(counters)
        body = tuple(inner)
        for (_, _, count), counter in reversed(list(zip(self.indices, counters, strict=True))):
            body = (count.loop(counter, body, self.line),)
        return body

    def settle_mask(self) -> None:
        """Keeps the mask's values now, where an assignment could change them."""
        code, test = self.lower.code, self.mask
        if test is None:
            return
        array = code.temporary_array("mask", BOOL, len(self.indices))
        nest = self.nest(lambda at: code.emit(Store(array, at, test(at), self.line)), masked=False)
        if effects.loaded(nest):
            code.emit(*nest)
            self.mask = lambda counters: Load(array, counters)


def forall(node: Node, assignments: Assignments) -> None:
    lower = assignments.lower

    def header(each: Node) -> IndexSpace:
        return IndexSpace(take_group(each.text.removeprefix("forall"))[0], lower)

    def lower_alone(each: Node) -> None:
        """One statement, which is run for every index before the next one starts."""
        if each.kind.startswith("forall"):
            inner = [n for n in each.body if n.kind != "continue"]
            if len(inner) != 1:
                raise unsupported("a FORALL construct of several statements inside another")
            lower.code.emit(*header(each).nest(lambda _: lower_alone(inner[0])))
        elif each.kind.startswith("where"):
            assignments.where(each)
        else:
            assignments.assign(each)

    space = header(node)
    space.settle_mask()
    for each in node.body:
        if each.kind != "continue":
            lower.code.emit(*simultaneous(space.nest(lambda _, each=each: lower_alone(each))))


def locality(text: str, keyword: str) -> list[str]:
    """The names that follow a DO CONCURRENT header in clauses with this keyword."""
    return [
        name
        for names in re.findall(rf"(?<!\w){keyword}\(([^)]*)\)", text)
        for name in names.split(",")
    ]
