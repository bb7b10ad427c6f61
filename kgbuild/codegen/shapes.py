"""Chooses the shape of a kernel's blocks, and the points of a thread, from the way it reads."""

from kgbuild.analysis import effects
from kgbuild.analysis.coalescing import is_transposing
from kgbuild.analysis.linear import linear
from kgbuild.codegen.addressing import Addressing
from kgbuild.codegen.cost import own_cost
from kgbuild.codegen.grid import Shape
from kgbuild.ir.build import ZERO, all_of, op, select, trip_count
from kgbuild.ir.nodes import Axis, Expr, For, If, Kernel, Load, Repeat, Space, Store, Var
from kgbuild.ir.walk import statements, substitute

LIGHT_POINT = 120  # operations
_BYTES_IN_FLIGHT = 16  # for each array and thread, to keep the memory system busy
_MOST_POINTS = 4
_SHARING_POINTS = 4
_MOST_SHARING_ARRAYS = 4
_WARP_SHIFT = 5
_LINE_BYTES = 128


def _shares_along(counter: Var, elements: list[Load]) -> bool:
    """Whether neighbours along the counter read some of the same elements."""
    rows: dict[object, Load] = {}
    for element in elements:
        forms = [linear(index) for index in element.indices]
        rest = tuple((*f.terms.items(), 0 if counter in f.terms else f.constant) for f in forms)
        if rows.setdefault((element.array, rest), element) != element:
            return True
    return False


def _lead(kernel: Kernel, order: list[Axis], addressing: Addressing) -> Expr:
    """How far into a cache line every row of the first store begins, if they all agree."""
    store = next((s for s in kernel.body if isinstance(s, Store) and s.indices[1:]), None)
    if not store or store.array.space is Space.THREAD or not order[1:]:
        return ZERO
    if linear(store.indices[0]).terms.get(order[0].counter) != 1:
        return ZERO
    if not all(effects.is_invariant(i, effects.assigned(kernel.body)) for i in store.indices):
        return ZERO
    line = _LINE_BYTES // store.array.type.size
    (offset,) = addressing.flat(store.array, store.indices).indices
    first = substitute(offset, {axis.counter: axis.lower for axis in order})
    unit, row, *_ = addressing.place(store.array).strides
    is_long = op("ge", trip_count(order[0].lower, order[0].upper), 4 * line)
    agree = all_of((is_long, op("eq", unit, 1), op("eq", op("bit_and", row, line - 1), 0)))
    return select(agree, op("bit_and", first, line - 1), ZERO)


def choose_shape(kernel: Kernel, order: list[Axis], addressing: Addressing) -> Shape:
    arrays, elements = effects.touched(kernel.body), effects.elements(kernel.body)
    if kernel.reductions or not arrays or not order:
        return Shape()
    lead = _lead(kernel, order, addressing)
    branches = any(isinstance(stmt, For | Repeat | If) for stmt in statements(kernel.body))
    if branches or own_cost(kernel.body) > LIGHT_POINT:
        return Shape(lead=lead)
    # A light point cannot hide the latency of its loads, so a thread takes several.
    points = min(_BYTES_IN_FLIGHT // max(array.type.size for array in arrays), _MOST_POINTS)
    if len(order) == 2 and is_transposing(order[0].counter, order[1].counter, kernel.body):
        return Shape(_MOST_POINTS, _WARP_SHIFT)
    if len(order) in (2, 3) and len(arrays) <= _MOST_SHARING_ARRAYS:
        points = _SHARING_POINTS if _shares_along(order[-1].counter, elements) else points
    return Shape(points, lead=lead)
