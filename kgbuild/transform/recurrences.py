"""Tries a scan for a nest in which no loop is parallel as it stands."""

from kgbuild.analysis import effects
from kgbuild.analysis.dependence import Context
from kgbuild.analysis.parallelism import has_parallel_loop, is_tiny_loop
from kgbuild.ir.nodes import Body, For, Kernel, Stmt, Store
from kgbuild.ir.walk import statements
from kgbuild.transform.scans import as_scan


def _spread(step: Stmt, context: Context, may_reorder: bool) -> Body | None:
    if not isinstance(step, Kernel) or step.axes or len(step.body) != 1:
        return None
    (loop,) = step.body
    if not isinstance(loop, For) or effects.escaping_breaks(loop.body):
        return None
    if not all(
        effects.is_invariant(end, effects.assigned((loop,))) for end in (loop.lower, loop.upper)
    ):
        return None
    if any(isinstance(stmt, Store) and stmt.combine for stmt in statements(loop.body)):
        return None
    if is_tiny_loop(loop) or has_parallel_loop((loop,), context):
        return None
    live = frozenset(v for reduction in step.reductions for v in reduction.variables)
    return as_scan(step, loop, context, live, may_reorder)


def spread_recurrences(steps: Body, context: Context, may_reorder: bool) -> Body:
    return tuple(new for step in steps for new in _spread(step, context, may_reorder) or (step,))
