"""Makes one kernel of the plan for several neighbouring sites. It need not serve every run."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from kgbuild.analysis import effects
from kgbuild.analysis.crossings import independence, rivals
from kgbuild.ir.build import ONE, ZERO, add, all_of, cast, combine, fresh, op, sub, trip_count
from kgbuild.ir.nodes import Array, Assign, Axis, Body, Expr, If, Kernel, Space, Stmt, Var
from kgbuild.ir.site import Plan, Variant
from kgbuild.ir.types import I32, I64
from kgbuild.ir.verify import verify
from kgbuild.ir.walk import kernels, substitute_body
from kgbuild.transform.bundles import (
    MOST_KERNELS,
    Bundle,
    as_bundles,
    can_be_bundled,
    nearest_first,
    share_scalars,
)
from kgbuild.transform.handover import in_a_scalar, is_written_first

# With more, a launch is no longer what they cost.
_MOST_POINTS_SIDE_BY_SIDE = 1 << 20


@dataclass(frozen=True)
class Steps:
    """A plan as kernels in a row, with all its scalar code before or after them."""

    before: Body
    kernels: tuple[Kernel, ...]
    after: Body
    known: frozenset[Var]


@dataclass(frozen=True)
class Joined:
    plan: Plan
    is_for_devices: bool  # on a processor its branches would cost more than they save
    unstored: tuple[Array, ...]


@dataclass(frozen=True)
class Launch:
    """One bundle, or several thin ones that do not depend on each other."""

    bundles: tuple[Bundle, ...]
    condition: Expr

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return tuple(part for bundle in self.bundles for part in bundle.parts)


def _beside(launch: Launch, bundle: Bundle, known: Set[Var]) -> Launch | None:
    if not all(each.is_thin for each in (*launch.bundles, bundle)):
        return None
    if len(launch.parts + bundle.parts) > MOST_KERNELS or share_scalars(launch.parts, bundle.parts):
        return None
    if (apart := independence(rivals(launch.parts, bundle.parts), known)) is None:
        return None
    return Launch((*launch.bundles, bundle), all_of([launch.condition, bundle.condition, apart]))


def as_launches(kernels: Sequence[Kernel], known: Set[Var]) -> list[Launch]:
    """Cuts a sequence of kernels into few launches. No two arrays may share memory."""
    launches: list[Launch] = []
    for bundle in as_bundles(kernels, known):
        if launches and (wider := _beside(launches[-1], bundle, known)):
            launches[-1] = wider
        else:
            launches.append(Launch((bundle,), bundle.condition))
    return launches


def _with_own_scalars(kernel: Kernel) -> Kernel:
    reduced = {variable for each in kernel.reductions for variable in each.variables}
    private = effects.assigned(kernel.body) - reduced - effects.live_before(kernel.body)
    names: dict[Var, Expr] = {
        v: fresh(v.name, v.type) for v in sorted(private, key=lambda v: v.name)
    }
    return replace(kernel, body=substitute_body(kernel.body, names))


def plain_steps(plan: Plan) -> Steps | None:
    body, known = plan.variants[0].body, plan.inputs.union(v for v, _ in plan.preloads)
    every = kernels(body)
    if plan.log or plan.checks_floats or every != [s for s in body if isinstance(s, Kernel)]:
        return None
    if any(array.space is not Space.PROGRAM for array in effects.touched(body)):
        return None
    if not all(can_be_bundled(kernel, known) for kernel in every):
        return None
    before: Body = ()
    after: Body = ()
    row: tuple[Kernel, ...] = ()
    for stmt in body:
        if isinstance(stmt, Kernel):
            row += (_with_own_scalars(stmt),)
            if share_scalars(after, row[-1:]):
                return None
        elif share_scalars(row + after, (stmt,)):
            after += (stmt,)
        else:
            before += (stmt,)
    return Steps(before, row, after, known)


def _point_of(bundle: Bundle, number: Expr) -> Body:
    """Sets the counters for the bundle's point of that number."""
    rest, steps = fresh("rest", I32), list[Stmt]()
    steps.append(Assign(rest, cast(number, I32)))
    order = nearest_first(bundle.axes, bundle.body)
    for axis in order:
        extent = cast(trip_count(axis.lower, axis.upper), I32)
        place = rest if axis is order[-1] else op("rem", rest, extent)
        steps.append(Assign(axis.counter, add(axis.lower, cast(place, I64))))
        steps += [] if axis is order[-1] else [Assign(rest, op("div", rest, extent))]
    return tuple(steps) if order else ()


def _side_by_side(bundles: Sequence[Bundle]) -> tuple[Kernel, Expr]:
    """One axis runs through the points of each in turn. Also gives the condition for that."""
    point, starts = fresh("point", I64), list[Expr]([ZERO])
    for bundle in bundles:
        extents = (trip_count(axis.lower, axis.upper) for axis in bundle.axes)
        starts.append(add(starts[-1], combine("mul", extents, ONE)))
    body: Body = ()
    for bundle, start, end in reversed(list(zip(bundles, starts, starts[1:], strict=False))):
        own = _point_of(bundle, sub(point, start)) + bundle.body
        body = (If(op("lt", point, end), own, body),) if body else own
    total = starts[-1]
    kernel = Kernel((Axis(point, ZERO, sub(total, 1)),), body)
    return kernel, op("le", total, _MOST_POINTS_SIDE_BY_SIDE)


def _handed_over(body: Body, steps: Steps, is_dead: Callable[[Array], bool]) -> Body:
    loaded = set(effects.loaded(body))
    for array in effects.stored(body):
        if (
            array in loaded
            and is_written_first(array, steps.kernels, steps.known)
            and is_dead(array)
        ):
            body = in_a_scalar(array, body)
    return body


def join(plan: Plan, is_dead: Callable[[Array], bool]) -> Joined | None:
    """`is_dead` says that nothing else reads an array."""
    steps = plain_steps(plan)
    if not steps or len(launches := as_launches(steps.kernels, steps.known)) != 1:
        return None
    bundles, conditions = launches[0].bundles, [plan.variants[0].condition, launches[0].condition]
    if bundles[1:]:
        kernel, fits = _side_by_side(bundles)
        conditions.append(fits)
    else:
        early = {element.array for _, element in plan.preloads}
        body = _handed_over(bundles[0].body, steps, lambda a: a not in early and is_dead(a))
        reductions = tuple(each for part in bundles[0].parts for each in part.reductions)
        kernel = Kernel(bundles[0].axes, body, reductions)
    if not kernel.axes:
        return None
    variant = Variant((*steps.before, kernel, *steps.after), all_of(conditions), steps.kernels)
    verify(variant.body)
    stored = set(effects.stored(kernel.body))
    return Joined(
        replace(plan, variants=(variant,), alias_classes=()),
        is_for_devices=bool(bundles[1:]) or bundles[0].has_guards,
        unstored=tuple(array for array in effects.stored(steps.kernels) if array not in stored),
    )
