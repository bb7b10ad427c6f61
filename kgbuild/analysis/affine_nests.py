"""A nest as isl sees it: statements that run at integer points, and the elements that they use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import islpy as isl

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import Access, axis_of, collect
from kgbuild.analysis.comparisons import distinct
from kgbuild.analysis.polyhedra import Instance, IslSet, Model
from kgbuild.ir.nodes import Array, Axis, Body, For, Op, Var
from kgbuild.ir.walk import has_load, loops

IslMap = Any  # a union, over statements

_DEEPEST = 4  # isl's time grows steeply with the depth, and not all of it counts as operations


@dataclass(frozen=True)
class Statement:
    """Runs whole at each point of its loops. No scalar passes from one such run to another."""

    name: str
    axes: tuple[Axis, ...]
    body: Body
    places: tuple[int, ...]  # among its neighbours, outside each loop and inside the last

    @property
    def point(self) -> str:
        return f"{self.name}[{', '.join(f'i{n}' for n in range(len(self.axes)))}]"


class _Execution(Instance):
    def _piecewise(self, term: Op, products: bool) -> str | None:
        """What is fixed stays one parameter, or loops would be generated for each of its cases."""
        return None if self.model.is_fixed(term) else super()._piecewise(term, products)


def union(maps: Iterable[IslMap]) -> IslMap:
    return reduce(lambda a, b: a.union(b), maps, isl.UnionMap("{}"))


class AffineNest:
    """For a body that no break leaves, and that reads no scalar of its own before setting it."""

    def __init__(self, body: Body, inputs: Set[Var]) -> None:
        self.changing = effects.assigned(body)
        self.model = Model(self.changing, set(effects.stored(body)), inputs)
        self.statements = list(self._statements(body, (), ()))
        self.points = {each: self._points(each) for each in self.statements}
        self.accesses = {each: collect(each.body, each.axes) for each in self.statements}

    def _stands_alone(self, body: Body, axes: tuple[Axis, ...]) -> bool:
        return effects.live_before(body) & self.changing <= {axis.counter for axis in axes}

    def _can_enter(self, body: Body, axes: tuple[Axis, ...]) -> bool:
        loop = body[0]
        if body[1:] or not isinstance(loop, For) or effects.escaping_breaks(loop.body):
            return False
        inner = (*axes, axis_of(loop))
        return (
            len(inner) <= _DEEPEST
            and not has_load(loop.lower, loop.upper)
            and not _Execution(self.model, "i").follow(inner)
            and self._stands_alone(loop.body, inner)
        )

    def _statements(
        self, body: Body, axes: tuple[Axis, ...], places: tuple[int, ...]
    ) -> Iterator[Statement]:
        cuts = [
            cut
            for cut in range(1, len(body))
            if loops(body[cut - 1 : cut + 1]) and self._stands_alone(body[cut:], axes)
        ]
        for start, end in pairwise([0, *cuts, len(body)]):
            part, own = body[start:end], (*places, start)
            if part and isinstance(loop := part[0], For) and self._can_enter(part, axes):
                yield from self._statements(loop.body, (*axes, axis_of(loop)), own)
            elif effects.stored(part):
                yield Statement("S" + "_".join(map(str, own)), axes, part, own)

    def _points(self, statement: Statement) -> IslSet:
        run = _Execution(self.model, "i")
        run.follow(statement.axes)
        points = self.model.make_set(run.names, [], run.constraints)
        return isl.UnionSet.from_set(points.set_tuple_name(statement.name))

    def source_order(self) -> IslMap:
        depth = max(len(each.axes) for each in self.statements)

        def time(each: Statement) -> IslMap:
            steps = [f"{place}, i{n}" for n, place in enumerate(each.places[:-1])]
            steps += [str(each.places[-1]), *["0, 0"] * (depth - len(each.axes))]
            order = isl.UnionMap(f"{{ {each.point} -> [{', '.join(steps)}] }}")
            return order.intersect_domain(self.points[each])

        return union(map(time, self.statements))

    def _elements(self, statement: Statement, access: Access) -> IslMap:
        run, depth = _Execution(self.model, "i"), len(statement.axes)
        run.follow(access.path)
        element = [f"e{dim}" for dim in range(len(access.indices))]
        values = zip(element, map(run.value, access.indices), strict=True)
        facts = [f"{name} = {value}" for name, value in values if value] + run.constraints
        both = self.model.make_set(run.names[:depth] + element, run.names[depth:], facts)
        pairs = isl.Map.from_range(both).move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, depth)
        return isl.UnionMap.from_map(pairs.set_tuple_name(isl.dim_type.in_, statement.name))

    def uses(self, array: Array, stores: bool) -> IslMap:
        """From runs of statements to the elements that they may store, or else load."""
        return union(
            self._elements(statement, access)
            for statement, accesses in self.accesses.items()
            for access in distinct([each for each in accesses if each.array is array])
            if access.is_store == stores
        )

    def is_plainly_used(self, array: Array) -> bool:
        """Whether each statement only loads it, or only stores one element that isl knows."""
        for statement, accesses in self.accesses.items():
            own = [access for access in accesses if access.array is array]
            run = _Execution(self.model, "i")
            run.follow(statement.axes)
            if any(access.is_store for access in own) and (
                own[1:] or own[0].path != statement.axes or own[0].combine
            ):
                return False
            if not all(run.value(index) for access in own for index in access.indices):
                return False
        return True

    def conflicts(self, array: Array) -> IslMap:
        """From each run to the later ones that may meet it in an element, one of them writing."""
        stores, loads, order = self.uses(array, True), self.uses(array, False), self.source_order()
        meetings = stores.apply_range(stores.union(loads).reverse())
        return meetings.union(meetings.reverse()).intersect(order.lex_lt_union_map(order))


def value_flow(stores: IslMap, loads: IslMap, order: IslMap) -> IslMap | None:
    """From each store to the loads that get its value. None if a load may come before any."""
    uses = isl.UnionAccessInfo.from_sink(loads).set_must_source(stores)
    flow = uses.set_schedule_map(order).compute_flow()
    return flow.get_must_dependence() if flow.get_may_no_source().is_empty() else None
