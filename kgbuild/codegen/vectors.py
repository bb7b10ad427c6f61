"""Gives a thread neighbouring points of a one-dimensional loop, so that it moves 16 bytes at once.

LLVM joins the accesses, once their offsets show the alignment and nothing stands between them.
"""

from dataclasses import dataclass, replace
from itertools import chain

from kgbuild.analysis import effects
from kgbuild.analysis.linear import Linear, linear
from kgbuild.codegen.abi import BUFFER_ALIGNMENT, END_OF_PATH
from kgbuild.ir.build import add, all_of, fresh, op
from kgbuild.ir.nodes import Assign, Body, Call, Expr, Load, Space, Stmt, Store, Var
from kgbuild.ir.types import I64
from kgbuild.ir.walk import rewrite_accesses, substitute, substitute_body, variables


@dataclass(frozen=True)
class Vectors:
    counter: Var
    loads: Body
    body: Body
    streams: tuple[Load, ...]
    count: int

    @classmethod
    def of(cls, counter: Var, loads: Body, body: Body, count: int) -> "Vectors | None":
        """For flat arrays, each of which is used at one element that moves with the counter."""
        is_straight = all(
            isinstance(s, Assign) or (isinstance(s, Store) and not s.combine) for s in body
        )
        if not is_straight or effects.loaded(body):
            return None
        changing = effects.assigned(loads + body) | {counter}
        elements = dict.fromkeys(effects.elements(loads + body))
        streams = tuple(each for each in elements if variables(each) & changing)
        for each in streams:
            rest = linear(each.indices[0]).plus(Linear({counter: 1}), -1).to_expr()
            fills = (
                each.type.size * count == BUFFER_ALIGNMENT and each.array.space is not Space.THREAD
            )
            if not fills or not effects.is_invariant(rest, changing):
                return None
        are_apart = len({each.array for each in streams}) == len(streams)
        return cls(counter, loads, body, streams, count) if streams and are_apart else None

    def _offset(self, stream: Load, count: Expr) -> Expr:
        return substitute(stream.indices[0], {self.counter: count})

    def are_aligned(self, lower: Expr) -> Expr:
        misses = (op("bit_and", self._offset(each, lower), self.count - 1) for each in self.streams)
        return all_of(op("eq", each, 0) for each in misses)

    def points_from(self, first: Expr) -> Body:
        starts = {each: fresh("start", I64) for each in self.streams}
        head: list[Stmt] = [
            Assign(start, op("bit_and", self._offset(each, first), -self.count))
            for each, start in starts.items()
        ]
        work: list[Stmt] = []
        stores: list[list[Stmt]] = [[] for _ in self.body]
        for number in range(self.count):
            places = {each: Load(each.array, (add(at, number),)) for each, at in starts.items()}
            own = sorted(effects.assigned(self.loads), key=lambda v: v.name)
            values: dict[Var, Expr] = {v: fresh(v.name, v.type) for v in own}
            values[self.counter] = add(first, number)
            loads, body = (_moved(part, places, values) for part in (self.loads, self.body))
            head += loads
            for stmt, alike in zip(body, stores, strict=True):
                if isinstance(stmt, Store):
                    result = fresh("result", stmt.value.type)
                    alike.append(replace(stmt, value=result))
                    stmt = Assign(result, stmt.value, stmt.line)
                work.append(stmt)
        return (*head, *work, *chain.from_iterable(stores), Call(END_OF_PATH))


def _moved(body: Body, places: dict[Load, Load], values: dict[Var, Expr]) -> Body:
    return substitute_body(rewrite_accesses(body, lambda e: places.get(e, e)), values)
