"""Removes work arrays whose values, under a new schedule, stay with one thread, one at a time."""

from collections.abc import Sequence

from kgbuild.analysis.affine_nests import AffineNest, IslMap, value_flow
from kgbuild.ir.nodes import Array
from kgbuild.transform.polyhedral.phases import Phase, are_together


def flow_through(array: Array, nest: AffineNest) -> IslMap | None:
    """All that a schedule must keep of a work array, if the nest reads only what it has stored."""
    loads = nest.uses(array, stores=False)
    if loads.is_empty() or not nest.is_plainly_used(array):
        return None
    return value_flow(nest.uses(array, stores=True), loads, nest.source_order())


def fits_a_scalar(array: Array, flow: IslMap, nest: AffineNest, phases: Sequence[Phase]) -> bool:
    """Whether a scalar in each thread would hand every load the value that the array did."""
    for phase in (form for each in phases for form in each.forms):
        own = flow.intersect_range(phase.points)
        if not are_together(own, phase.place):
            return False
        stores, loads = (
            phase.place.intersect_domain(nest.uses(array, each).domain()) for each in (True, False)
        )
        found = value_flow(stores, loads, phase.order)
        if found is None or not found.is_equal(own):
            return False
    return True
