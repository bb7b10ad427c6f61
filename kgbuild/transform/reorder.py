"""Interchange and distribution: ways to find parallel loops in and around a serial one."""

from collections.abc import Iterator
from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of, collect
from kgbuild.analysis.dependence import Conflict, Context, LoopDependences
from kgbuild.analysis.footprints import Interval, hull
from kgbuild.analysis.linear import constant_difference
from kgbuild.analysis.parallelism import Serial, scalar_parallelism
from kgbuild.ir.build import all_of, fresh, op
from kgbuild.ir.events import is_abandon
from kgbuild.ir.nodes import TRUE, Body, For, If, Stmt, Store
from kgbuild.ir.walk import bodies, loops, map_bodies, statements, substitute_body, variables


def _swept_dimension(loop: For) -> int | None:
    dims = (
        dim
        for element in effects.elements(loop.body)
        for dim, index in enumerate(element.indices)
        if loop.counter in variables(index)
    )
    return next(dims, None)


def _members(body: Body, seed: For) -> list[For] | None:
    """Loops like `seed` that between them hold every store of `body`."""
    found: list[For] = []
    for stmt in body:
        inner = loops((stmt,))
        if isinstance(stmt, For) and (stmt is seed or _is_like(stmt, seed, inner)):
            found.append(stmt)
        elif isinstance(stmt, If) or (isinstance(stmt, For) and not stmt.private):
            for child in bodies(stmt):
                members = _members(child, seed)
                if members is None:
                    return None
                found += members
        elif effects.stored((stmt,)):
            return None
    return found


def _is_like(loop: For, seed: For, inner: list[For]) -> bool:
    gaps = constant_difference(loop.lower, seed.lower), constant_difference(loop.upper, seed.upper)
    if None in gaps or any(each is seed for each in inner):
        return False
    return _swept_dimension(loop) == _swept_dimension(seed)


def _without(body: Body, members: list[For], axis: For | None) -> Body:
    """Replaces the members by their bodies at the axis's counter; with no axis, by nothing."""
    result: list[Stmt] = []
    for stmt in body:
        if not isinstance(stmt, For) or all(stmt is not member for member in members):
            result.append(map_bodies(stmt, lambda inner: _without(inner, members, axis)))
        elif axis:
            limits = (("ge", stmt.lower, axis.lower), ("le", stmt.upper, axis.upper))
            inside = all_of(
                op(name, axis.counter, own)
                for name, own, all in limits
                if constant_difference(own, all)
            )
            inner = substitute_body(stmt.body, {stmt.counter: axis.counter})
            result += inner if inside == TRUE else [If(inside, inner, line=stmt.line)]
    return tuple(result)


def _keeps_scalars(loop: For, members: list[For], outer: For, live: effects.Live) -> bool:
    """Whether every scalar read still sees the assignment that it saw before the interchange."""
    combined = scalar_parallelism(outer, live)
    if isinstance(combined, Serial) or any(reduction.is_ordered for reduction in combined):
        return False
    replicated = _without((loop,), members, None)
    if effects.assigned(replicated) & {v for each in combined for v in each.variables}:
        return False
    wanted = live.union(effects.read(replicated), *(effects.live_before((m,)) for m in members))
    for member in members:
        own = scalar_parallelism(member, wanted)
        if isinstance(own, Serial) or not set(own) <= set(combined):
            return False
    return True


def interchanges(loop: For, live: effects.Live) -> Iterator[For]:
    """Versions of `loop` with inner loops moved outside it; each is right if it is parallel."""
    changing = effects.assigned((loop,))
    tried: set[int] = set()
    for seed in loops(loop.body):
        if id(seed) in tried or variables(seed.lower, seed.upper) & changing or loop.private:
            continue
        members = _members(loop.body, seed)
        if not members:
            continue
        tried.update(map(id, members))
        span = hull([Interval(member.lower, member.upper) for member in members])
        private = tuple(array for member in members for array in member.private)
        axis = For(fresh(seed.counter.name, seed.counter.type), span.low, span.high, (), seed.line)
        outer = replace(axis, body=_without((loop,), members, axis), private=private)
        if _keeps_scalars(loop, members, outer, live):
            yield outer


def _split(
    loop: For, position: int, context: Context, live: effects.Live, may_swap: bool
) -> tuple[Body, Body] | None:
    """The two parts of the body, in an order in which each can have a loop of its own."""
    head, tail = loop.body[:position], loop.body[position:]
    in_head, in_tail = effects.assigned(head), effects.assigned(tail)
    if in_head & effects.live_before(tail) or in_tail & effects.live_before(head):
        return None
    if in_head & in_tail & live:
        return None
    dependences = LoopDependences(loop, replace(context, may_assume=False))
    boundary = len(collect(head))
    sides = [
        (
            [a for a in accesses if a.position < boundary],
            [a for a in accesses if a.position >= boundary],
        )
        for accesses in dependences.accesses.values()
    ]
    if not any(isinstance(dependences.separation(late, early), Conflict) for early, late in sides):
        return head, tail
    is_guarded = any(is_abandon(stmt) for stmt in statements(head))
    if (
        may_swap
        and not is_guarded
        and all(dependences.never_meet(early, late) for early, late in sides)
    ):
        return tail, head
    return None


def distribute(loop: For, context: Context, live: effects.Live, anywhere: bool) -> list[For]:
    """Splits a loop next to its inner loops; with `anywhere`, between any two statements."""
    if loop.private or effects.escaping_breaks(loop.body):
        return [loop]
    for position in range(1, len(loop.body)):
        if not anywhere and not loops(loop.body[position - 1 : position + 1]):
            continue
        if parts := _split(loop, position, context, live, may_swap=anywhere):
            pieces = (replace(loop, body=part) for part in parts)
            return [each for piece in pieces for each in distribute(piece, context, live, anywhere)]
    return [loop]


def distribute_sweeps(loop: For, context: Context, live: effects.Live) -> Body:
    """Splits a nest that sums along its rows and its columns at once, so that each sum gets the
    order of loops that suits it."""
    *first, inner = loop.body
    if not isinstance(inner, For) or loops(first) or loop.private:
        return (loop,)
    stores = [s for s in inner.body if isinstance(s, Store)]
    owners = {frozenset(variables(*s.indices) & {loop.counter, inner.counter}) for s in stores}
    if len(stores) != len(inner.body) or owners != {
        frozenset([each.counter]) for each in (loop, inner)
    }:
        return (loop,)
    at_end = effects.live_after_iteration(loop.body, live, {})
    sweeps = distribute(inner, context.inside(axis_of(loop)), at_end, anywhere=True)
    return tuple(distribute(replace(loop, body=(*first, *sweeps)), context, live, anywhere=False))
