"""Proves, with isl, that iterations do not meet in an array."""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import Access, Guard, Path, by_array, collect
from kgbuild.analysis.comparisons import (
    common_prefix,
    differ_by_a_constant,
    distinct,
    subscript_pairs,
)
from kgbuild.analysis.linear import constant_difference, linear
from kgbuild.analysis.polyhedra import (
    Instance,
    IslError,
    IslSet,
    Model,
    is_checkable,
    too_complex,
    without,
)
from kgbuild.ir.build import all_of, op, sub
from kgbuild.ir.nodes import TRUE, Array, Axis, Body, Expr, For, If, Op, Var
from kgbuild.ir.walk import loops, substitute, variables

# A condition that leaves only shorter loops than this is not worth a kernel.
_USEFUL_TRIPS = 8
_MANY_PAIRS = 100
_MOST_BRANCHES = 8


@dataclass(frozen=True)
class Context:
    """Where a loop stands."""

    inputs: Set[Var]
    may_assume: bool  # whether a proof may rest on a condition that the launcher checks
    axes: tuple[Axis, ...] = ()

    def inside(self, axis: Axis) -> "Context":
        return Context(self.inputs, self.may_assume, (*self.axes, axis))


@dataclass(frozen=True)
class Conflict:
    earlier: Access
    later: Access


class LoopDependences:
    """Questions about one loop. A proof comes back as the condition under which it holds."""

    def __init__(self, loop: For, context: Context) -> None:
        self.loop = loop
        self.context = context
        self.accesses = by_array(collect((loop,), context.axes))
        changing, stored = effects.assigned((loop,)), set(effects.stored(loop.body))
        self.model = Model(changing, stored, context.inputs)
        self._reached: dict[tuple[Path, str], Instance] = {}
        self._useful: dict[int, IslSet] = {}  # by the number of values that the model has named

    def independence(self, array: Array) -> Expr | Conflict:
        """That no two iterations touch the same element, one of them writing."""
        return self.separation(self.accesses[array], self.accesses[array])

    def separation(self, earlier: list[Access], later: list[Access]) -> Expr | Conflict:
        """That none of `earlier` meets one of `later` in a later iteration."""
        found = self._harm_between(earlier, later)
        return found if isinstance(found, Conflict) else self._avoiding(found)

    def has_conflict(self, array: Array) -> bool:
        """Whether `independence` fails; the condition is dear to write out."""
        return isinstance(self._harm_between(self.accesses[array], self.accesses[array]), Conflict)

    def is_reused_either_way(self, array: Array) -> bool:
        """Whether iterations overwrite each other in two branches, chosen by launch values.

        `independence` may still hold, but only for runs that take neither.
        """
        harms: list[IslSet] = []
        for store in distinct([access for access in self.accesses[array] if access.is_store]):
            if self._plainly_apart(store, store) or store.combine:
                continue
            if (found := self._harm(self._meetings(store, store, "<"))) is None:
                return False  # a conflict in any case
            for harm in found:
                with suppress(IslError):
                    if any(harm.is_disjoint(other) for other in harms[:_MOST_BRANCHES]):
                        return True
                harms.append(harm)
        return False

    def _harm_between(self, earlier: list[Access], later: list[Access]) -> list[IslSet] | Conflict:
        pairs = list(self._pairs(earlier, later))
        if len(pairs) > _MANY_PAIRS:  # most conflicts are between neighbours in the text
            pairs.sort(key=lambda pair: abs(pair[0].position - pair[1].position))
        found: dict[str, IslSet] = {}
        left = None  # the launch values that no pair so far rules out
        for first, second in pairs:
            harmful = self._harm(self._meetings(first, second, "<"))
            if harmful is None:
                return Conflict(first, second)
            for values in harmful:
                if found.setdefault(str(values), values) is values:
                    left = without(left, values)
                    if len(found) > 1 and self._is_useless(left):
                        return Conflict(first, second)
        return list(found.values())

    def _is_useless(self, values: IslSet) -> bool:
        try:
            return bool(self._useful_values().is_disjoint(values))
        except IslError:
            return False

    def never_meet(self, first: list[Access], second: list[Access]) -> bool:
        """Whether none of `first` meets one of `second` in the same or a later iteration."""
        pairs = (
            (a, b) for a in distinct(first) for b in distinct(second) if a.is_store or b.is_store
        )
        return all(self._absence(self._meetings(a, b, "<=")) == TRUE for a, b in pairs)

    def reads_no_stored_element(self, array: Array) -> Expr | None:
        """That no load in the nest names an element that another of its points stores."""
        accesses, conditions = self.accesses[array], []
        for store in (access for access in accesses if access.is_store):
            for load in distinct([access for access in accesses if not access.is_store]):
                condition = self._absence(self._meetings(store, load, None))
                if condition is None:
                    return None
                conditions.append(condition)
        return all_of(conditions)

    def coverage(self, array: Array) -> Expr | None:
        """That each iteration reads only elements that it has itself written."""
        accesses = by_array(collect((self.loop,), self.context.axes, merge_branches=True))[array]
        if any(access.combine for access in accesses):
            return None
        stores = [access for access in accesses if access.is_store]
        loads = [access for access in accesses if not access.is_store]
        return self._all_covered(loads, stores, by_last_iteration=False)

    def last_iteration_overwrites(self, array: Array) -> Expr | None:
        """That the last iteration stores every element that any other stores."""
        accesses = by_array(collect((self.loop,), self.context.axes, merge_branches=True))[array]
        stores = [access for access in accesses if access.is_store]
        return self._all_covered(stores, stores, by_last_iteration=True)

    def _pairs(self, earlier: list[Access], later: list[Access]) -> Iterator[tuple[Access, Access]]:
        candidates = distinct(later)
        for first in distinct(earlier):
            for second in candidates:
                commute = first.combine and first.combine == second.combine
                interfere = (first.is_store or second.is_store) and not commute
                if interfere and not self._plainly_apart(first, second):
                    yield first, second

    def _plainly_apart(self, first: Access, second: Access) -> bool:
        """Spares isl the usual case: both have the counter, and it alone, in one dimension."""
        if differ_by_a_constant(first, second):
            return True
        for a, b in zip(first.indices, second.indices, strict=True):
            moving = [term for term in linear(a).terms if not self.model.is_fixed(term)]
            if moving == [self.loop.counter] and constant_difference(a, b) == 0:
                return True
        return False

    def _meetings(self, first: Access, second: Access, order: str | None) -> IslSet:
        """`order` relates their iterations of this loop; without it, any counter differs."""
        a, b = self._reaching(first, "a"), self._reaching(second, "b")
        if order:
            facts = [f"{a.counters[self.loop.counter]} {order} {b.counters[self.loop.counter]}"]
        else:
            shared = [counter for counter in a.counters if counter in b.counters]
            facts = [" or ".join(f"{a.counters[c]} != {b.counters[c]}" for c in shared)]
        for x, y in subscript_pairs(first.indices, second.indices, self.model.is_fixed):
            left, right = a.value(x, products=True), b.value(y, products=True)
            if left and right:
                facts.append(f"{left} = {right}")
        facts += a.related_products(b) + a.constraints + b.constraints
        try:
            return self.model.make_set(a.names + b.names, [], facts)
        except IslError as error:
            raise too_complex() from error

    def _reaching(self, access: Access, prefix: str) -> Instance:
        if (found := self._reached.get((access.path, prefix))) is None:
            found = self._reached[access.path, prefix] = Instance(self.model, prefix)
            found.follow(access.path, products=True)
        return found.copy()

    def _absence(self, points: IslSet) -> Expr | None:
        """The condition for `points` to be empty, unless that leaves nothing worth running."""
        harmful = self._harm(points)
        return None if harmful is None else self._avoiding(harmful)

    def _harm(self, points: IslSet) -> list[IslSet] | None:
        """The launch values, if any, that `_absence` rules out."""
        try:
            if points.is_empty():
                return []
            if not self.context.may_assume:
                return None
            harmful = self.model.launch_values(points)
            if not is_checkable(harmful) or self._useful_values().is_subset(harmful):
                return None
        except IslError:
            return None
        return [harmful]

    def _avoiding(self, harmful: list[IslSet]) -> Expr:
        return all_of(op("not", self.model.to_condition(values)) for values in harmful)

    def _useful_values(self) -> IslSet:
        """Launch values under which every loop is long, or failing that, this one."""
        if (useful := self._useful.get(len(self.model.parameters))) is None:
            inner = (each for each in loops(self.loop.body) if not _picks_points(each))
            useful = self._values_making_long([*self.context.axes, self.loop, *inner])
            useful = self._values_making_long([self.loop]) if useful.is_empty() else useful
            self._useful[len(self.model.parameters)] = useful
        return useful

    def _sides_of_triangle(self, length: Expr) -> list[Expr]:
        """An inner loop's length in the first and last iteration, if it changes steadily."""
        loop = self.loop
        sides = [substitute(length, {loop.counter: end}) for end in (loop.lower, loop.upper)]
        is_known = all(map(self.model.is_known_at_launch, sides))
        return sides if is_known and loop.counter in linear(length).terms else []

    def _values_making_long(self, ranges: list[Axis | For]) -> IslSet:
        instance, facts = Instance(self.model, "u"), []
        for each in ranges:
            length = linear(sub(each.upper, each.lower))
            if length.terms and self.model.is_known_at_launch(length.to_expr()):
                facts.append(f"{instance.value(length.to_expr())} >= {_USEFUL_TRIPS - 1}")
            elif each is not self.loop and (sides := self._sides_of_triangle(length.to_expr())):
                long = (f"{instance.value(side)} >= {_USEFUL_TRIPS - 1}" for side in sides)
                facts.append(" or ".join(long))
        # A length that moves with outer counters, as a block's does, is useful if it is ever long.
        if variables(self.loop.lower, self.loop.upper) & {a.counter for a in self.context.axes}:
            instance.follow(self.context.axes)
            if moving := instance.value(sub(self.loop.upper, self.loop.lower)):
                facts += [f"{moving} >= {_USEFUL_TRIPS - 1}", *instance.constraints]
        extents = {dim.extent for array in self.accesses for dim in array.dims}
        facts += [f"{name} >= 1" for expr, name in self.model.parameters.items() if expr in extents]
        return self.model.make_set([], instance.names, list(dict.fromkeys(facts))).params()

    def _all_covered(
        self, accesses: list[Access], stores: list[Access], by_last_iteration: bool
    ) -> Expr | None:
        conditions = []
        try:
            for access in distinct(accesses):
                condition = self._absence(self._uncovered(access, stores, by_last_iteration))
                if condition is None:
                    return None
                conditions.append(condition)
        except IslError:
            return None
        return all_of(conditions)

    def _uncovered(self, access: Access, stores: list[Access], by_last_iteration: bool) -> IslSet:
        """The executions of `access`, each with its element, that no store is sure to serve."""
        user = Instance(self.model, "r")
        is_unbounded = any(isinstance(step, Axis) for step in user.follow(access.path))
        element = [f"e{dim}" for dim in range(len(access.indices))]
        for name, index, dim in zip(element, access.indices, access.array.dims, strict=True):
            if value := user.value(index):
                user.constraints.append(f"{name} = {value}")
            if dim.extent is not None and (is_unbounded or not value):
                lower, extent = user.value(dim.lower), user.value(dim.extent)
                user.constraints.append(f"{lower} <= {name} < {lower} + {extent}")
        dims = user.names + element
        remaining = self.model.make_set(dims, [], user.constraints)
        for store in stores:
            if differ_by_a_constant(store, access):
                continue
            if remaining.plain_is_empty():
                break
            writer = Instance(self.model, "w")
            inexact = writer.follow(store.path)
            inexact = [step for step in inexact if step not in self.context.axes]
            values = [writer.value(index) for index in store.indices]
            if by_last_iteration:
                last = writer.value(self.loop.upper)
                order = f"{writer.counters[self.loop.counter]} = {last}"
                timing = order if last and not inexact else None
            else:
                timing = self._before(store, writer, access, user, inexact)
            if timing and all(values):
                same = [f"{name} = {value}" for name, value in zip(element, values, strict=True)]
                facts = [timing, *same, *writer.constraints]
                remaining = remaining.subtract(self.model.make_set(dims, writer.names, facts))
        return remaining

    def _before(
        self,
        store: Access,
        writer: Instance,
        load: Access,
        reader: Instance,
        inexact: list[Axis | Guard],
    ) -> str | None:
        """When the store surely runs before the load, in the same iteration of this loop."""
        common = common_prefix(store.path, load.path)[len(self.context.axes) :]
        if any(step not in common for step in inexact):
            return None
        # A step that isl cannot follow is only known to be taken on the load's own way there.
        pinned = max([1, *(common.index(step) + 1 for step in inexact)])
        equal: list[str] = []
        options = []
        for depth, step in enumerate(common):
            if isinstance(step, Axis):
                w, r = writer.counters[step.counter], reader.counters[step.counter]
                if depth >= pinned:
                    options.append([*equal, f"{w} < {r}"])
                equal.append(f"{w} = {r}")
        if store.position < load.position:
            options.append(equal)
        return " or ".join(f"({' and '.join(option)})" for option in options) or None


def _picks_points(loop: For) -> bool:
    """Whether it only acts at single values of its counter, as a short loop over an edge does."""

    def is_point(condition: Expr) -> bool:
        is_equality = isinstance(condition, Op) and condition.name == "eq"
        return is_equality and loop.counter in variables(condition)

    def picks(body: Body) -> bool:
        return all(isinstance(s, If) and is_point(s.condition) and picks(s.otherwise) for s in body)

    return picks(loop.body)
