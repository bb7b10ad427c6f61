"""Consecutive kernels that can run as one, point by point over the same axes, where that pays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.analysis.crossings import (
    are_of_one_point,
    follows,
    independence,
    rivals,
)
from kgbuild.analysis.linear import constant_difference, constant_trips, linear, tidy
from kgbuild.codegen.cost import own_cost
from kgbuild.ir.build import add, all_of, op, sub
from kgbuild.ir.nodes import TRUE, Array, Axis, Body, Call, Expr, For, If, Kernel, Load, Repeat, Var
from kgbuild.ir.walk import has_load, rewrite_accesses, statements, substitute_body, variables

_WIDEST_RIM = 4  # by which the ends of two axes may differ
_SHORT_AXIS = 8
_MOST_LONG_THIN_AXES = 2
# Beyond these, a kernel would run short of registers, or a processor of prefetched streams.
_MOST_OPERATIONS, _MOST_STREAMS = 400, 20
_MOST_UNRELATED_OPERATIONS, _MOST_UNRELATED_STREAMS = 100, 8
MOST_KERNELS = 24
_STREAMS_PER_SAVED_ONE = 4  # at most, where guards are to pay


@dataclass(frozen=True)
class Bundle:
    """Consecutive kernels, rewritten in the counters of the first."""

    parts: tuple[Kernel, ...]
    axes: tuple[Axis, ...]  # which hold those of every part
    condition: Expr = TRUE
    shares_data: bool = False

    @property
    def has_guards(self) -> bool:
        return any(part.axes != self.axes for part in self.parts)

    @property
    def is_thin(self) -> bool:
        return all(map(_is_thin, self.parts))

    @property
    def body(self) -> Body:
        body: Body = ()
        for part in self.parts:
            pairs = list(zip(part.axes, self.axes, strict=True))
            inside = all_of(
                [op("ge", a.counter, a.lower) for a, whole in pairs if a.lower != whole.lower]
                + [op("le", a.counter, a.upper) for a, whole in pairs if a.upper != whole.upper]
            )
            body += part.body if inside == TRUE else (If(inside, part.body),)
        return body


def can_be_bundled(kernel: Kernel, known: Set[Var]) -> bool:
    """Kernels with loops inside have forms of their own, such as tiles, which they would lose."""
    bounds = [bound for axis in kernel.axes for bound in (axis.lower, axis.upper)]
    return (
        not kernel.team
        and not any(isinstance(stmt, For | Repeat | Call) for stmt in statements(kernel.body))
        and not any(reduction.is_ordered for reduction in kernel.reductions)
        and not has_load(*bounds)
        and variables(*bounds) <= known
    )


def nearest_first(axes: Sequence[Axis], body: Body) -> list[Axis]:
    by_counter = {axis.counter: axis for axis in axes}
    return [by_counter[counter] for counter in by_closeness(by_counter, body)]


def _is_thin(kernel: Kernel) -> bool:
    """Whether it only writes faces, edges or single elements of its arrays."""
    trips = (constant_trips(axis.lower, axis.upper) for axis in kernel.axes)
    long = sum(count is None or count > _SHORT_AXIS for count in trips)
    is_lower = all(len(array.dims) > long for array in effects.stored(kernel.body))
    return is_lower and long <= _MOST_LONG_THIN_AXES and not kernel.reductions


def _streams(*kernels: Kernel) -> set[Array]:
    """The arrays of which each point has elements of its own."""
    return {
        element.array
        for kernel in kernels
        for element in effects.elements(kernel.body)
        if variables(*element.indices) >= {axis.counter for axis in kernel.axes}
    }


def share_scalars(earlier: Body, later: Body) -> bool:
    first, second = effects.assigned(earlier), effects.assigned(later)
    return bool(first & (second | effects.read(later)) or second & effects.read(earlier))


def _alignments(bundle: Bundle, kernel: Kernel, known: Set[Var]) -> Iterator[dict[Var, Expr]]:
    """The kernel's counters in terms of the bundle's: starting together, or meeting in an array."""
    orders = (
        nearest_first(bundle.axes, bundle.parts[0].body),
        nearest_first(kernel.axes, kernel.body),
    )
    pairs = list(zip(*orders, strict=True))
    together = {b.counter: tidy(add(a.counter, sub(b.lower, a.lower))) for a, b in pairs}
    yield together
    for first, second in rivals(bundle.parts, [kernel]):
        meeting = {
            b.counter: tidy(sub(x, sub(y, b.counter)))
            for a, b in pairs
            for x, y in zip(first.indices, second.indices, strict=True)
            if follows(x, a.counter, known) and follows(y, b.counter, known)
        }
        if len(meeting) == len(pairs) and meeting != together:
            yield meeting
            return


def _may_be_equal(a: Axis, b: Axis, shapes: Set[Var]) -> bool:
    """Arrays that are used together mostly have the same shape, which only a launch can tell."""
    start, end = linear(sub(a.lower, b.lower)), linear(sub(a.upper, b.upper))
    return abs(start.constant) <= bool(start.terms) and all(
        not shapes.isdisjoint(form.terms) if form.terms else not form.constant
        for form in (start, end)
    )


def _aligned(
    bundle: Bundle, kernel: Kernel, values: dict[Var, Expr]
) -> tuple[Kernel, tuple[Axis, ...], Expr] | None:
    """The kernel in the bundle's counters, axes that hold both, and what was taken for granted."""
    arrays = effects.touched((*bundle.parts, kernel))
    shapes = variables(*(x for a in arrays for d in a.dims for x in (d.lower, d.extent) if x))
    own, hull, assumed = [], [], []
    for whole in bundle.axes:
        (old,) = (a for a in kernel.axes if whole.counter in variables(values[a.counter]))
        shift = sub(values[old.counter], whole.counter)
        axis = Axis(whole.counter, tidy(sub(old.lower, shift)), tidy(sub(old.upper, shift)))
        below = constant_difference(whole.lower, axis.lower)
        above = constant_difference(axis.upper, whole.upper)
        if below is None or above is None:
            if not _may_be_equal(whole, axis, shapes):
                return None
            ends = [(axis.lower, whole.lower, below), (axis.upper, whole.upper, above)]
            assumed += [op("eq", a, b) for a, b, difference in ends if difference is None]
            below = above = 0
        if max(abs(below), abs(above)) > _WIDEST_RIM:
            return None
        lower, upper = axis.lower if below else whole.lower, axis.upper if above else whole.upper
        own.append(Axis(whole.counter, lower, upper))
        hull.append(
            Axis(
                whole.counter,
                lower if below > 0 else whole.lower,
                upper if above > 0 else whole.upper,
            )
        )
    body = rewrite_accesses(
        substitute_body(kernel.body, values), lambda e: Load(e.array, tuple(map(tidy, e.indices)))
    )
    return replace(kernel, axes=tuple(own), body=body), tuple(hull), all_of(assumed)


def _pays(old: Bundle, new: Bundle, is_assumed: bool, following: Sequence[Kernel]) -> bool:
    added = new.parts[-1]
    shared, streams = _streams(*old.parts) & _streams(added), _streams(*new.parts)
    operations = sum(own_cost(part.body) for part in new.parts)
    if operations > _MOST_OPERATIONS or len(streams) > _MOST_STREAMS:
        return False
    if new.is_thin:  # they can go side by side, whatever their sizes
        return bool(shared) or not (is_assumed or new.has_guards)
    if new.has_guards:
        return len(shared) * _STREAMS_PER_SAVED_ONE >= len(_streams(added)) and bool(shared)
    if shared:
        return True
    # Only a launch is saved. A wrong guess at the shapes must not cost more than that.
    ahead = _streams(*following[:1])
    leads_on = ahead & _streams(added) and not ahead & _streams(*old.parts)
    is_light = operations <= _MOST_UNRELATED_OPERATIONS and len(streams) <= _MOST_UNRELATED_STREAMS
    return is_light and not (is_assumed and (old.shares_data or leads_on))


def _extended(
    bundle: Bundle, kernel: Kernel, following: Sequence[Kernel], known: Set[Var]
) -> Bundle | None:
    if not kernel.axes or len(kernel.axes) != len(bundle.axes) or len(bundle.parts) >= MOST_KERNELS:
        return None
    if share_scalars(bundle.parts, (kernel,)):
        return None
    counters = [axis.counter for axis in bundle.axes]
    for values in _alignments(bundle, kernel, known):
        if not (found := _aligned(bundle, kernel, values)):
            continue
        part, axes, assumed = found
        pairs = rivals(bundle.parts, [part])
        crossing = ((a, b) for a, b in pairs if not are_of_one_point(a, b, counters, known))
        if (apart := independence(crossing, known)) is None:
            continue
        shares_data = bundle.shares_data or bool(_streams(*bundle.parts) & _streams(part))
        condition = all_of([bundle.condition, assumed, apart])
        longer = Bundle((*bundle.parts, part), axes, condition, shares_data)
        if _keeps_sums(longer) and _pays(bundle, longer, assumed != TRUE, following):
            return longer
    return None


def _keeps_sums(bundle: Bundle) -> bool:
    """A reduction's bits follow from its grid, and must not depend on whether it was joined."""
    order = nearest_first(bundle.axes, bundle.body)
    return all(
        not bundle.has_guards and nearest_first(part.axes, part.body) == order
        for part in bundle.parts
        if part.reductions
    )


def as_bundles(kernels: Sequence[Kernel], known: Set[Var]) -> list[Bundle]:
    bundles: list[Bundle] = []
    for position, kernel in enumerate(kernels):
        if bundles and (longer := _extended(bundles[-1], kernel, kernels[position + 1 :], known)):
            bundles[-1] = longer
        else:
            bundles.append(Bundle((kernel,), kernel.axes))
    return bundles
