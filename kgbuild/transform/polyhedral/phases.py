"""Asks isl for a schedule, tiles it where it must be skewed, and checks the result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import islpy as isl

from kgbuild.analysis.affine_nests import IslMap
from kgbuild.analysis.parallelism import TINY_TRIPS
from kgbuild.analysis.polyhedra import IslSet

_LARGEST_SKEW = 8
# By the number of axes. On a device, a thread's tile takes about as long as its front's launch.
_DEVICE_EDGES, _CPU_EDGES = {2: 4, 3: 2}, {2: 32, 3: 8}


@dataclass(frozen=True)
class Phase:
    """The runs of statements that one kernel makes. Each map gives a run one or more numbers."""

    points: IslSet
    front: IslMap | None  # which launch; None if there is only one
    axes: tuple[IslMap, ...]  # which thread
    order: IslMap  # when, in that thread
    on_cpu: "Phase | None" = None  # the same runs, in larger tiles

    @property
    def forms(self) -> list["Phase"]:
        return [self, self.on_cpu] if self.on_cpu else [self]

    @property
    def place(self) -> IslMap:
        parts = self.axes if self.front is None else (self.front, *self.axes)
        start = isl.UnionMap.from_domain(self.points)
        return reduce(lambda a, b: a.flat_range_product(b), parts, start)


def _schedule(points: IslSet, dependences: IslMap, fuses_all: bool) -> Any:
    context = isl.DEFAULT_CONTEXT
    context.set_schedule_max_coefficient(_LARGEST_SKEW)
    context.set_schedule_maximize_coincidence(not fuses_all)  # else only what keeps its threads
    context.set_schedule_maximize_band_depth(not fuses_all)
    context.set_schedule_whole_component(0)
    wishes = isl.ScheduleConstraints.on_domain(points).set_validity(dependences)
    return wishes.set_coincidence(dependences).set_proximity(dependences).compute_schedule()


def _outermost_bands(node: Any) -> Iterator[Any]:
    """And the leaves that lie in none."""
    if node.get_type() in (isl.schedule_node_type.band, isl.schedule_node_type.leaf):
        yield node
    else:
        for position in range(node.n_children()):
            yield from _outermost_bands(node.get_child(position))


def are_together(pairs: IslMap, numbers: IslMap) -> bool:
    return bool(pairs.is_subset(numbers.apply_range(numbers.reverse())))


def _is_tiny(axis: IslMap) -> bool:
    span = f"{{ [gap] : gap < {TINY_TRIPS} }}"
    values = axis.range()
    gaps = isl.UnionMap.from_domain_and_range(values, values).deltas()
    return bool(gaps.is_subset(isl.UnionSet(span)))


def _in_wavefronts(phase: Phase, edge: int) -> Phase:
    """No dependence runs backwards along any axis, so tiles with one sum are independent."""
    cut = isl.UnionMap(f"{{ [x] -> [floor(x / {edge})] }}")
    tiles = [axis.apply_range(cut) for axis in phase.axes]
    total = isl.UnionMap("{ [x, y] -> [x + y] }")
    front = reduce(lambda a, b: a.flat_range_product(b).apply_range(total), tiles)
    return replace(phase, front=front, axes=tuple(tiles[:-1]))


def _phase(node: Any, dependences: IslMap) -> Phase:
    points = node.get_domain()
    order = node.get_subtree_schedule_union_map().intersect_domain(points)
    if node.get_type() != isl.schedule_node_type.band:
        return Phase(points, None, (), order)
    band = node.band_get_partial_schedule()
    members = [
        isl.UnionMap.from_union_pw_aff(band.get_union_pw_aff(n)).intersect_domain(points)
        for n in range(node.band_n_member())
    ]
    members = [member for member in members if not _is_tiny(member)]
    own = dependences.intersect_domain(points).intersect_range(points)
    axes = tuple(member for member in members if are_together(own, member))
    members = members[: max(_DEVICE_EDGES)]
    if axes or len(members) < 2 or not node.band_get_permutable():
        return Phase(points, None, axes, order)
    on_device, on_cpu = (
        _in_wavefronts(Phase(points, None, tuple(members), order), edges[len(members)])
        for edges in (_DEVICE_EDGES, _CPU_EDGES)
    )
    return replace(on_device, on_cpu=on_cpu)


def _keeps_dependences(phases: list[Phase], dependences: IslMap) -> bool:
    """Rests on nothing that the scheduler says of its own work."""
    for phase in phases:
        for form in phase.forms:
            incoming = dependences.intersect_range(form.points)  # none from earlier phases are left
            if form.front is not None:
                incoming = incoming.subtract(form.front.lex_lt_union_map(form.front))
            in_turn = incoming.is_subset(form.order.lex_lt_union_map(form.order))
            if not in_turn or not are_together(incoming, form.place):
                return False
        dependences = dependences.subtract_domain(phase.points)
    return True


def find_phases(points: IslSet, dependences: IslMap, fuses_all: bool) -> list[Phase] | None:
    root = _schedule(points, dependences, fuses_all).get_root()
    bands = (node for node in _outermost_bands(root) if not node.get_domain().is_empty())
    phases = [_phase(node, dependences) for node in bands]
    return phases if _keeps_dependences(phases, dependences) else None
