"""Joins a thread's serial loops over the same levels, so that it passes over its column less often.

Each pass waits for memory at every level, and fetches again what the one before it has stored.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from kgbuild.analysis import effects
from kgbuild.analysis.effects import Live
from kgbuild.analysis.interleaving import may_interleave
from kgbuild.analysis.linear import constant_difference, tidy
from kgbuild.codegen.cost import own_cost
from kgbuild.codegen.holding import MOST_HELD_LOADS
from kgbuild.codegen.prefetch import few_turns, is_tiny
from kgbuild.ir.build import add
from kgbuild.ir.nodes import Array, Block, Body, Expr, For, If, Load, Repeat, Stmt
from kgbuild.ir.walk import loops, map_bodies, rewrite_accesses, statements, substitute_body

_MOST_PARTNERS = 4  # earlier passes that a pass is tried with
_MOST_COPIED = 600  # operations and statements, as nested turns multiply the copies


@dataclass(frozen=True)
class _Piece:
    """A statement under conditions that it does not change, and what may be read after it."""

    tests: tuple[Expr, ...]
    stmt: Stmt
    live: Live


def _as_body(pieces: list[_Piece], depth: int = 0) -> Body:
    body: list[Stmt] = []
    for test, run in groupby(pieces, key=lambda piece: piece.tests[depth : depth + 1]):
        inner = list(run)
        body += [If(test[0], _as_body(inner, depth + 1))] if test else [p.stmt for p in inner]
    return tuple(body)


def _has_long_loop(body: Body) -> bool:
    return not all(map(is_tiny, loops(body)))


def _is_pass(stmt: Stmt) -> bool:
    return isinstance(stmt, For) and not (stmt.step or is_tiny(stmt) or _has_long_loop(stmt.body))


def _bulk(body: Body) -> int:
    return own_cost(body) + sum(1 for _ in statements(body))


def _body_at(loop: For, value: Expr) -> Body:
    body = substitute_body(loop.body, {loop.counter: value})
    return rewrite_accesses(body, lambda each: Load(each.array, tuple(map(tidy, each.indices))))


class _Joiner:
    def __init__(self, aliased: frozenset[Array]) -> None:
        self.aliased = aliased

    def joined(self, early: _Piece, late: _Piece) -> _Piece | None:
        first, second = early.stmt, late.stmt
        if early.tests != late.tests or not (_is_pass(first) and _is_pass(second)):
            return None
        assert isinstance(first, For) and isinstance(second, For)
        shift = constant_difference(second.lower, first.lower)
        if shift is None or shift != constant_difference(second.upper, first.upper):
            return None
        changing = effects.assigned((first, second))
        limits = (first.lower, first.upper, second.lower, second.upper)
        if not all(effects.is_invariant(each, changing) for each in limits):
            return None
        added = _body_at(second, add(first.counter, shift))
        body = _body_at(first, first.counter) + added
        if len(set(effects.elements(body))) > MOST_HELD_LOADS:
            return None
        if not may_interleave(first.body, added, first.counter, late.live, self.aliased):
            return None
        return replace(late, stmt=replace(first, body=body))

    def turned_inside_out(self, loop: For, live: Live) -> _Piece | None:
        """A few turns around a pass, as over a handful of species, become one pass."""
        trips = few_turns(loop)
        if not trips or any(isinstance(stmt, Block) for stmt in statements(loop.body)):
            return None
        whole = None
        for turn in range(trips):
            pieces = self.pieces(_body_at(loop, tidy(add(loop.lower, turn))), (), live)
            if len(pieces) != 1 or not _is_pass(pieces[0].stmt):
                return None
            whole = self.joined(whole, pieces[0]) if whole else pieces[0]
            if not whole or _bulk((whole.stmt,)) > _MOST_COPIED:
                return None
        return whole

    def pieces(self, body: Body, tests: tuple[Expr, ...], live: Live) -> list[_Piece]:
        """Nothing is taken from `live`, so it also covers the ends of blocks that are left."""
        found = []
        for stmt, ahead in zip(body, effects.live_after_each(body, frozenset()), strict=True):
            after = inside = live | ahead
            if isinstance(stmt, For | Repeat):
                inside = effects.live_after_iteration(stmt.body, after, {})
            if not _has_long_loop((stmt,)):
                found.append(_Piece(tests, stmt, after))
            elif (
                isinstance(stmt, If)
                and not stmt.otherwise
                and effects.is_invariant(stmt.condition, effects.assigned(stmt.then))
            ):
                found += self.pieces(stmt.then, (*tests, stmt.condition), after)
            elif isinstance(stmt, For) and (whole := self.turned_inside_out(stmt, inside)):
                found.append(_Piece(tests + whole.tests, whole.stmt, after))
            else:
                stmt = map_bodies(stmt, partial(self.body, live=inside))
                found.append(_Piece(tests, stmt, after))
        return found

    def appended(self, done: list[_Piece], late: _Piece) -> list[_Piece]:
        """An earlier pass sinks below what does not concern it, to join the late one."""
        passes = [place for place, piece in enumerate(done) if _is_pass(piece.stmt)]
        for place in reversed(passes[-_MOST_PARTNERS:]):
            early, between = done[place], done[place + 1 :]
            if (whole := self.joined(early, late)) and may_interleave(
                _as_body([early]), _as_body(between), None, done[-1].live, self.aliased
            ):
                return [*done[:place], *between, whole]
        return [*done, late]

    def body(self, body: Body, live: Live) -> Body:
        done: list[_Piece] = []
        for piece in self.pieces(body, (), live):
            done = self.appended(done, piece) if _is_pass(piece.stmt) else [*done, piece]
        return _as_body(done)


def in_fewer_passes(body: Body, live: Live, aliased: frozenset[Array]) -> Body:
    """Every element sees the same operations in the same order. `live` is read after the body."""
    return _Joiner(aliased).body(body, live) if len(loops(body)) > 1 else body
