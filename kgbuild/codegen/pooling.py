"""Puts many scratch arrays in a few buffers, as a kernel can be given only so many."""

from kgbuild.codegen.addressing import element_count
from kgbuild.ir.build import (
    ONE,
    ZERO,
    add,
    cast,
    combine,
    const,
    fresh,
    fresh_name,
    mul,
    op,
    select,
)
from kgbuild.ir.nodes import Array, Assign, Dim, Expr, Space, Stmt
from kgbuild.ir.types import F64, I8, I64

_MOST_SEPARATE_ARRAYS = 8
_POOLS = 4  # so that 32-bit offsets reach through each, on any device
_ALIGNMENT = 128
_IMPOSSIBLE = 1 << 50  # bytes; thousands of these still add up without wrapping around


def _slot_bytes(array: Array) -> Expr:
    """An odd number of cache lines, so that arrays of one size do not compete for cache sets."""
    extents = (cast(dim.extent, F64) for dim in array.dims if dim.extent)
    fits = op("lt", combine("mul", extents, const(array.type.size, F64)), float(_IMPOSSIBLE))
    size = select(fits, mul(element_count(array), array.type.size), const(_IMPOSSIBLE))
    return mul(op("bit_or", op("div", add(size, _ALIGNMENT - 1), _ALIGNMENT), 1), _ALIGNMENT)


class ScratchPool:
    """`buffers` are the arrays that need a range; `places` says where the others lie in them."""

    def __init__(self, arrays: list[Array]) -> None:
        self.code: list[Stmt] = []
        self.places: dict[Array, tuple[Array, Expr]] = {}
        self.buffers = list(arrays)
        if len(arrays) > _MOST_SEPARATE_ARRAYS:
            self.buffers = [self._pool(arrays[first::_POOLS]) for first in range(_POOLS)]

    def _pool(self, arrays: list[Array]) -> Array:
        ends: list[Expr] = [ZERO]
        for array in arrays:
            end = fresh("pool_end", I64)
            self.code.append(Assign(end, add(ends[-1], _slot_bytes(array))))
            ends.append(end)
        pool = Array(fresh_name("pool"), I8, (Dim(ZERO, ends[-1], ONE),), Space.SCRATCH)
        self.places |= {array: (pool, start) for array, start in zip(arrays, ends, strict=False)}
        return pool
