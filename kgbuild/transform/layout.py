"""Gives scratch arrays a shape: just large enough, and contiguous across neighbouring threads."""

from collections.abc import Set
from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import by_array, collect
from kgbuild.analysis.footprints import boxes, merge
from kgbuild.analysis.linear import tidy
from kgbuild.ir.build import ONE, add, mul, op, source_name, sub
from kgbuild.ir.nodes import Array, Body, Dim, Expr, Space, Var
from kgbuild.ir.walk import kernels, rename_arrays, variables
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform.coalescing import by_closeness


def _dimension_order(array: Array, body: Body) -> list[int]:
    order = list(range(len(array.dims)))
    users = [kernel for kernel in kernels(body) if array in effects.touched(kernel.body)]
    widest = max(users, key=lambda kernel: len(kernel.axes))
    if widest.axes:
        first = by_closeness((axis.counter for axis in widest.axes), widest.body)[0]
        indices = next(e.indices for e in effects.elements(widest.body) if e.array is array)
        order.sort(key=lambda dim: first not in variables(indices[dim]))
    return order


def shape_scratch(body: Body, known: Set[Var]) -> Body:
    shaped = {}
    for array, accesses in by_array(collect(body)).items():
        if array.space is not Space.SCRATCH:
            continue
        spans = merge(box.dims for box in boxes(accesses, known))
        dims = list(array.dims)
        stride: Expr = ONE
        for position in _dimension_order(array, body):
            lower, extent = dims[position].lower, dims[position].extent
            if span := spans[position]:
                lower, extent = span.low, tidy(add(sub(span.high, span.low), 1))
            if extent is None:
                reason = f"the size of a temporary for '{source_name(array.name)}' is not known"
                raise Refusal(Verdict.TOO_COMPLEX, f"{reason} before it starts")
            dims[position] = Dim(lower, op("max", extent, 1), stride)
            stride = mul(stride, op("max", extent, 1))
        shaped[array] = replace(array, dims=tuple(dims))
    return rename_arrays(body, shaped) if shaped else body
