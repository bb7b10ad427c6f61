"""Splits a loop at the one iteration that all others depend on, or that depends on them: a pivot.

The iterations before it are then parallel, and so are those after it.
"""

from collections.abc import Set
from dataclasses import replace
from itertools import product

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of, by_array, collect
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.linear import Linear, linear, tidy
from kgbuild.analysis.parallelism import Parallel, parallelism
from kgbuild.ir.build import add, fresh, op, sub
from kgbuild.ir.nodes import Body, Expr, For, Stmt, Var
from kgbuild.ir.walk import has_load, loops, rewrite_statements, substitute_body, variables

_MOST_LEVELS = 2  # each triples the kernels


def _pivots(loop: For, known: Set[Var]) -> set[Expr]:
    """The counts at which a store and a load meet, where just one moves with the counter."""

    def is_known(index: Expr) -> bool:
        return not has_load(index) and variables(index) <= known

    found = set()
    for accesses in by_array(collect(loop.body)).values():
        stored, read = ({a.indices for a in accesses if a.is_store == is_} for is_ in (True, False))
        pairs = {pair for a, b in product(stored, read) for pair in zip(a, b, strict=True)}
        for moving, fixed in pairs | {pair[::-1] for pair in pairs}:
            shift = linear(moving).plus(Linear({loop.counter: 1}), -1).to_expr()
            found |= {tidy(sub(fixed, shift))} if is_known(fixed) and is_known(shift) else set()
    return found


def _with_own_counters(loop: For) -> For:
    def rule(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, For):
            counter = fresh(stmt.counter.name, stmt.counter.type)
            body = substitute_body(stmt.body, {stmt.counter: counter})
            stmt = replace(stmt, counter=counter, body=body)
        return [stmt]

    (renamed,) = rewrite_statements((loop,), rule)
    assert isinstance(renamed, For)
    return renamed


def _pieces(loop: For, context: Context, live: effects.Live) -> list[For]:
    changing = effects.assigned((loop,))
    pivots = _pivots(loop, context.inputs - changing)
    has_fixed_ends = all(effects.is_invariant(end, changing) for end in (loop.lower, loop.upper))
    is_plain = not any(each.private or each.simultaneous or each.step for each in loops((loop,)))
    if len(pivots) != 1 or not has_fixed_ends or not is_plain or changing & live:
        return [loop]
    if isinstance(parallelism(loop, context, live), Parallel):
        return [loop]
    (pivot,) = pivots
    before = replace(loop, upper=op("min", loop.upper, sub(pivot, 1)))
    at = replace(loop, lower=op("max", loop.lower, pivot), upper=op("min", loop.upper, pivot))
    after = replace(loop, lower=op("max", loop.lower, add(pivot, 1)))
    if all(isinstance(parallelism(each, context, live), Parallel) for each in (before, after)):
        return [_with_own_counters(each) for each in (before, at, after)]
    return [loop]


def _split(body: Body, context: Context, live: effects.Live, levels: int) -> Body:
    if not levels:
        return body
    result: list[Stmt] = []
    for stmt, after in zip(body, effects.live_after_each(body, live), strict=True):
        if not isinstance(stmt, For) or stmt.simultaneous or effects.escaping_breaks(stmt.body):
            result.append(stmt)
            continue
        at_end = effects.live_after_iteration(stmt.body, after, {})
        for piece in _pieces(stmt, context, after):
            inner = _split(piece.body, context.inside(axis_of(piece)), at_end, levels - 1)
            result.append(replace(piece, body=inner))
    return tuple(result)


def split_at_pivots(body: Body, inputs: effects.Live, outputs: effects.Live) -> Body:
    """Only nests repay the further launches."""
    if not any(loops(loop.body) for loop in loops(body)):
        return body
    return _split(body, Context(inputs, may_assume=False), outputs, _MOST_LEVELS)
