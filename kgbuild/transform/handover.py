"""Keeps in a scalar an array through which joined kernels only hand a value on, within a point."""

from collections.abc import Sequence, Set

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import Access
from kgbuild.analysis.crossings import accesses_of, follows, spans_of
from kgbuild.analysis.footprints import Interval
from kgbuild.analysis.linear import constant_difference
from kgbuild.ir.build import add, const, fresh, sub
from kgbuild.ir.nodes import Array, Assign, Body, Dim, Expr, Kernel, Load, Stmt, Store, Var
from kgbuild.ir.walk import rewrite_expressions, rewrite_statements, statements, variables


def _fills_its_box(store: Access, kernel: Kernel, known: Set[Var]) -> bool:
    moving = [
        index
        for index in store.indices
        if not effects.is_invariant(index, variables(index) - known)
    ]
    return (
        store.is_store
        and store.path == kernel.axes
        and len(moving) == len(kernel.axes)
        and all(any(follows(i, axis.counter, known) for i in moving) for axis in kernel.axes)
    )


def _holds(outer: Interval | None, inner: Interval | None, dim: Dim) -> bool:
    def is_at_most(a: Expr, b: Expr) -> bool:
        difference = constant_difference(a, b)
        return difference is not None and difference <= 0

    if not outer:
        return False
    last = dim.extent and sub(add(dim.lower, dim.extent), 1)
    lows = [dim.lower, *([inner.low] if inner else [])]
    highs = [*([last] if last else []), *([inner.high] if inner else [])]
    return any(is_at_most(outer.low, low) for low in lows) and any(
        is_at_most(high, outer.high) for high in highs
    )


def is_written_first(array: Array, kernels: Sequence[Kernel], known: Set[Var]) -> bool:
    """Whether the kernels read only elements that they have stored, whatever the launch values.

    It must hold for runs that cannot be joined too, as they would read what earlier runs left.
    """
    users = [kernel for kernel in kernels if array in accesses_of(kernel)]
    first, *others = (access for kernel in users for access in accesses_of(kernel)[array])
    written = spans_of(first, known)
    return _fills_its_box(first, users[0], known) and all(
        all(map(_holds, written, spans_of(other, known), array.dims)) for other in others
    )


def in_a_scalar(array: Array, body: Body) -> Body:
    """Does nothing unless every use is of one element."""
    uses = [element for element in effects.elements(body) if element.array is array]
    is_one = all(
        constant_difference(a, b) == 0
        for use in uses
        for a, b in zip(use.indices, uses[0].indices, strict=True)
    )
    if not is_one or array not in effects.loaded(body):
        return body
    if any(isinstance(s, Store) and s.array is array and s.combine for s in statements(body)):
        return body
    return as_a_scalar(array, body)


def as_a_scalar(array: Array, body: Body) -> Body:
    value = fresh(array.name, array.type)

    def store(stmt: Stmt) -> list[Stmt]:
        is_own = isinstance(stmt, Store) and stmt.array is array
        return [
            Assign(value, stmt.value, stmt.line) if isinstance(stmt, Store) and is_own else stmt
        ]

    body = rewrite_expressions(
        body, lambda e: value if isinstance(e, Load) and e.array is array else e
    )
    return Assign(value, const(0, array.type)), *rewrite_statements(body, store)
