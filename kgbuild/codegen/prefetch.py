"""Starts loads before the arithmetic around them, which may branch and so hold them back."""

from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import collect
from kgbuild.analysis.linear import constant_difference, constant_trips
from kgbuild.codegen.cost import own_cost
from kgbuild.ir.build import ONE, add, fresh, mul, sub
from kgbuild.ir.nodes import (
    Array,
    Assign,
    Block,
    Body,
    Call,
    Expr,
    For,
    Kernel,
    Load,
    Op,
    Repeat,
    Space,
    Stmt,
    Var,
)
from kgbuild.ir.types import I64
from kgbuild.ir.walk import (
    loads,
    loops,
    map_own_expressions,
    rewrite_statements,
    statements,
    substitute_body,
    variables,
)

_MOST_LOADS = 16  # each holds a register until it is used
_STRIP = 4  # iterations
_MOST_TINY_TRIPS = 8
_MOST_COPIED_COST = 120
_MOST_COPIED_LOOPS = 4  # more would lengthen the build, and such a kernel is short of registers


def is_tiny(loop: For) -> bool:
    trips = constant_trips(loop.lower, loop.upper)
    return trips is not None and trips <= _MOST_TINY_TRIPS


def may_be_same(a: Load, b: Load) -> bool:
    return not any(constant_difference(x, y) for x, y in zip(a.indices, b.indices, strict=True))


def _early_loads(body: Body, aliased: frozenset[Array]) -> list[Load]:
    """Each comes after those in its subscripts."""
    changing = effects.assigned(body)
    unknown = {added.array for s in statements(body) if (added := effects.fetch_added(s))}
    stores: dict[Array, list[Load]] = {}
    stale: set[Load] = set()  # elements that are also loaded after a store that may hit them
    sure: dict[Load, None] = {}
    for access in collect(body):
        element = Load(access.array, access.indices)
        if access.is_store:
            stores.setdefault(access.array, []).append(element)
            unknown |= aliased if access.array in aliased else set()
        elif access.array in unknown or any(
            may_be_same(element, s) for s in stores.get(access.array, ())
        ):
            stale.add(element)
        elif not access.path and access.array.space is not Space.THREAD:
            sure[element] = None
    early: list[Load] = []
    for element in sure:
        inner = loads(*element.indices)
        is_fixed = changing.isdisjoint(variables(element)) and not effects.asks_about_threads(
            element
        )
        # A subscript that is itself loaded may differ between a store and a load that look alike.
        is_plain = not inner or element.array not in stores
        if is_fixed and is_plain and element not in stale and all(each in early for each in inner):
            early.append(element)
    return early[:_MOST_LOADS]


def _named(expr: Expr, names: dict[Expr, Var]) -> Expr:
    if isinstance(expr, Load):
        return names.get(expr) or Load(expr.array, tuple(_named(i, names) for i in expr.indices))
    if not isinstance(expr, Op) or not loads(expr):
        return expr
    return Op(expr.name, tuple(_named(arg, names) for arg in expr.args), expr.type)


def split_loads(body: Body, aliased: frozenset[Array]) -> tuple[Body, Body]:
    """Loads that are sure to happen and to see the values from before the body, and the rest."""
    if any(isinstance(stmt, For | Repeat | Call) for stmt in statements(body)):
        return (), body
    names: dict[Expr, Var] = {}
    fetches = []
    for element in _early_loads(body, aliased):
        value = _named(element, names)
        names[element] = fresh(element.array.name, element.type)
        fetches.append(Assign(names[element], value))
    rest = rewrite_statements(body, lambda s: [map_own_expressions(s, lambda e: _named(e, names))])
    return tuple(fetches), rest


def _can_be_copied(stmt: Stmt) -> bool:
    if not isinstance(stmt, For) or effects.escaping_breaks(stmt.body):
        return False
    is_plain = not any(isinstance(s, For | Repeat | Call | Block) for s in statements(stmt.body))
    return is_plain and own_cost(stmt.body) <= _MOST_COPIED_COST


def _copies(loop: For, first: Expr, count: int) -> Body:
    counts = (add(first, mul(loop.step or ONE, n)) for n in range(count))
    return tuple(s for each in counts for s in substitute_body(loop.body, {loop.counter: each}))


def few_turns(loop: For) -> int | None:
    """How many, where each could be written out with its own value of the counter."""
    is_fixed = effects.is_invariant(loop.lower, effects.assigned(loop.body))
    is_plain = is_fixed and not loop.step and is_tiny(loop)
    return constant_trips(loop.lower, loop.upper) if is_plain else None


def unrolled_if_tiny(stmt: Stmt) -> Body:
    if isinstance(stmt, For) and (turns := few_turns(stmt)) is not None and _can_be_copied(stmt):
        return _copies(stmt, stmt.lower, turns)
    return (stmt,)


def unroll_tiny_loops(body: Body) -> Body:
    """So that a stencil written as a loop over its weights is treated as one written out."""
    return rewrite_statements(body, unrolled_if_tiny) if len(loops(body)) == 1 else body


def in_strips(body: Body, aliased: frozenset[Array]) -> Body:
    """A serial loop waits for memory once a strip, instead of once an iteration."""

    def rule(stmt: Stmt) -> Body:
        if not isinstance(stmt, For) or not _can_be_copied(stmt) or is_tiny(stmt):
            return (stmt,)
        rest, last, first = (fresh(name, I64) for name in ("rest", "last", "first"))
        fetches, uses = split_loads(_copies(stmt, first, _STRIP), aliased)
        if len(fetches) < _STRIP:
            return (stmt,)
        step = stmt.step or ONE
        stride = mul(step, _STRIP)
        strip = (*fetches, *uses, Assign(rest, add(first, stride)))
        return (
            Assign(rest, stmt.lower),
            Assign(last, stmt.upper),
            For(first, rest, sub(last, mul(step, _STRIP - 1)), strip, step=stride),
            replace(stmt, lower=rest, upper=last),
        )

    return rewrite_statements(body, rule) if len(loops(body)) <= _MOST_COPIED_LOOPS else body


def with_steps_as_parameters(kernel: Kernel) -> tuple[Body, Kernel]:
    steps = (loop.step for loop in loops(kernel.body) if loop.step)
    names = {step: fresh("step", I64) for step in steps if not effects.asks_about_threads(step)}
    body = rewrite_statements(
        kernel.body,
        lambda s: [
            replace(s, step=names.get(s.step, s.step)) if isinstance(s, For) and s.step else s
        ],
    )
    return tuple(Assign(name, step) for step, name in names.items()), replace(kernel, body=body)
