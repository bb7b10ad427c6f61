"""Mirrors `runtime/kernelgen_abi.h`."""

from enum import IntEnum

from kgbuild.ir.build import bitcast, cast
from kgbuild.ir.nodes import Array, Expr, Function, Var
from kgbuild.ir.types import I64, Type

ABI_VERSION = 4
BLOCK_SHIFT = 8
BLOCK_THREADS = 1 << BLOCK_SHIFT
MOST_BLOCKS_YZ = 65535
MOST_DIRECT_PARAMETERS = 127
KERNEL_BYTES = 32
SITE_SERIAL, SITE_FOLLOWED, SITE_COMPARABLE, SITE_MAY_CANCEL = 1, 2, 4, 8
SITE_CHECKS_FLOATS, SITE_ENSEMBLE = 16, 64
SITE_FORCED = 256
SITE_JOINED, SITE_MEMBER, SITE_FOR_DEVICES = 2048, 4096, 8192
SITE_FOREIGN, SIZES_FOLLOW, MOST_FOREIGN_THREADS = 1024, "#", 1024
RUN_DONE, RUN_COMPARED = 1, 2
VARIABLE_IN_MEMORY, VARIABLE_OF_TERMS, VARIABLE_ADDED = -1, -2, -3
NO_UPPER_BOUND = 2**63 - 1
CALLED_BY_HOST = ("kg_compare_wants", "kg_compare_value", "kg_compare_finish")
RANGE_SCRATCH, RANGE_OPEN_END, RANGE_LOG, RANGE_DISPOSABLE = 1, 2, 4, 8
RANGE_ONE_ALLOCATION, RANGE_MAY_OVERHANG = 16, 32
PRINT_BEGINS, PRINT_NO_ADVANCE, PRINT_UNFORMATTED, PRINT_VARIABLE_FORMAT = 1, 2, 4, 8


# With more arrays, a kernel works out each address afresh. It may then do so in 32 bits, which for
# elements of four bytes or more reach this far into a buffer.
MOST_HOISTED_ARRAYS, SHORT_OFFSET_BYTES = 32, 4 << 32

BUFFER_ALIGNMENT = 16
END_OF_PATH = "end_of_path"  # a call that keeps LLVM from merging the ends of two branches


class RangeField(IntEnum):
    BEGIN, END, WRITE_BEGIN, WRITE_END, FLAGS, BUFFER, OFFSET = range(7)


class LogField(IntEnum):
    ABANDONED, USED, CAPACITY, RECORDS = range(4)


class Refused(IntEnum):
    OVERLAP, DEPENDENCE, SHAPE = 1, 2, 3
    ASSUMPTION, NARROW = 5, 6


def signature(kernel: Function) -> str:
    shaping = dict(kernel.shaping)

    def letter(item: Var | Array) -> str:
        if isinstance(item, Array):
            return "=" if item in kernel.repeated else "p"
        if item.type.is_real:
            return "s" if item.type.size == 4 else "d"
        return shaping.get(item, str(item.type.size))

    return "".join(map(letter, kernel.parameters))


def to_word(value: Expr) -> Expr:
    """Any scalar as 64 bits, with its own in the low end."""
    bits = bitcast(value, Type("int", value.type.size)) if value.type.is_real else value
    return cast(bits, I64)


def from_word(word: Expr, type: Type) -> Expr:
    return bitcast(cast(word, Type("int", type.size)), type) if type.is_real else cast(word, type)
