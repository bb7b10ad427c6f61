"""Expressions and statements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias, TypeVar

from kgbuild.ir.types import BOOL, I64, Type


class Node:
    """Nodes never change, so what is worked out about one can be kept with it."""

    __slots__ = ("_hash", "_memo")
    _hash: int
    _memo: dict[object, Any]


_Node = TypeVar("_Node", bound=Node)
_Fact = TypeVar("_Fact")


def remembered(compute: Callable[[_Node], _Fact]) -> Callable[[_Node], _Fact]:
    def look_up(node: _Node) -> _Fact:
        memo = getattr(node, "_memo", None)
        if memo is None:
            object.__setattr__(node, "_memo", memo := {})
        if compute not in memo:
            memo[compute] = compute(node)
        fact: _Fact = memo[compute]
        return fact

    return look_up


def _kept_hash(node: Node, *parts: object) -> int:
    object.__setattr__(node, "_hash", hash(parts))
    return node._hash


@dataclass(frozen=True, slots=True)
class Const:
    value: int | float
    type: Type
    # 0.0 == -0.0 in Python, but they are different constants.
    negative_zero: bool = False

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True, slots=True)
class Var:
    """A scalar. Text after a dot in the name only makes it unique."""

    name: str
    type: Type

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True, slots=True)
class Op(Node):
    """See `operations.py`. Integers wrap; `and`, `or` and `select` evaluate only what they need."""

    name: str
    args: tuple[Expr, ...]
    type: Type

    def __hash__(self) -> int:
        return getattr(self, "_hash", 0) or _kept_hash(self, self.name, self.args)


@dataclass(frozen=True, slots=True)
class Load(Node):
    array: Array
    indices: tuple[Expr, ...]

    @property
    def type(self) -> Type:
        return self.array.type

    def __hash__(self) -> int:
        return getattr(self, "_hash", 0) or _kept_hash(self, self.array, self.indices)


Expr: TypeAlias = Const | Var | Op | Load

TRUE, FALSE = Const(1, BOOL), Const(0, BOOL)
# In a plan, chooses between kernels that touch the same memory of the program. It is false until
# the run has begun, so footprints and costs are those of the device.
ON_CPU = Var("on_cpu.run", BOOL)

THREAD, THREADS = Op("thread", (), I64), Op("threads", (), I64)
IS_LEADER = Op("eq", (THREAD, Const(0, I64)), BOOL)
TEAM_SIZE = 256  # at most


class Space(Enum):
    PROGRAM = "program"  # the user's memory
    SCRATCH = "scratch"  # device memory that lives for one run of a site
    THREAD = "thread"
    BLOCK = "block"


@dataclass(frozen=True, slots=True)
class Dim:
    lower: Expr
    extent: Expr | None  # None: unknown, as for an assumed size
    stride: Expr  # in elements


@dataclass(frozen=True, eq=False, slots=True)
class Array:
    """Elements of one type at fixed strides. A field of an array of structures is one too."""

    name: str
    type: Type
    dims: tuple[Dim, ...]
    space: Space = Space.PROGRAM
    present: Expr = TRUE
    # Different arrays of one family are fields of the same structures: interleaved, but disjoint.
    family: str | None = None
    # Whether another array's name can stand for the same elements.
    may_alias: bool = False
    # Made of separate slabs along its last dimension. Other arrays' slabs may lie between them.
    is_slabs: bool = False
    # Where subscripts have no declared bounds: the addresses between which its elements lie.
    # The second is zero where that is not known.
    within: tuple[Expr, Expr] | None = None


@dataclass(frozen=True, slots=True)
class Assign(Node):
    target: Var
    value: Expr
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Store(Node):
    array: Array
    indices: tuple[Expr, ...]
    value: Expr
    line: int = field(default=0, compare=False)
    # An operation that merges the value into the element atomically, in any order.
    combine: str | None = None


@dataclass(frozen=True, slots=True)
class If(Node):
    condition: Expr
    then: Body
    otherwise: Body = ()
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class For(Node):
    """Counts up from `lower` to `upper` inclusive. Nothing else assigns the 64-bit counter."""

    counter: Var
    lower: Expr
    upper: Expr
    body: Body
    line: int = field(default=0, compare=False)
    # The nest holds one store, and reads everything before it stores anything.
    simultaneous: bool = False
    # Scratch arrays of which each iteration has its own.
    private: tuple[Array, ...] = ()
    step: Expr | None = None  # positive, and known to the launcher; only once scheduled
    is_shared: bool = False  # among the threads of a team


@dataclass(frozen=True, slots=True)
class Repeat(Node):
    """Runs until a `Break` leaves it."""

    body: Body
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Block(Node):
    label: str
    body: Body


@dataclass(frozen=True, slots=True)
class Break(Node):
    """Goes to the end of the enclosing `Block` with this label: EXIT, CYCLE and GOTO."""

    label: str
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Call(Node):
    """Calls a function by name. An array argument is passed as its address."""

    name: str
    args: tuple[Expr | Array, ...] = ()
    result: Var | None = None


@dataclass(frozen=True, slots=True)
class Axis:
    counter: Var
    lower: Expr
    upper: Expr


@dataclass(frozen=True, slots=True)
class Reduction:
    """How the iterations of a parallel loop together produce scalars.

    `operation` is an associative operation; or a comparison, which keeps the winning value in
    the first variable and what came with it in the others; or `last`, for the latest assignment.
    """

    operation: str
    variables: tuple[Var, ...]

    @property
    def is_ordered(self) -> bool:
        return self.operation == "last" or len(self.variables) > 1


@dataclass(frozen=True, slots=True)
class Kernel(Node):
    """Runs its body on the device for every point of the axes at once; with none, once.

    Other than the reductions' variables, the scalars that it assigns are private to a point.

    In a `team` kernel, several threads run the body for each point. It may use `thread`, `threads`,
    `Call("barrier")` and arrays in `Space.BLOCK`. Reductions take the values of thread 0.
    """

    axes: tuple[Axis, ...]  # in the source's order, outermost first
    body: Body
    reductions: tuple[Reduction, ...] = ()
    team: bool = False
    threads: int = TEAM_SIZE  # in a block. Fewer only in a team, or on one axis without reductions


Stmt: TypeAlias = Assign | Store | If | For | Repeat | Block | Break | Call | Kernel
Body: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True, slots=True)
class Function:
    """What the emitters take: explicit threads, and arrays with one subscript from zero."""

    name: str
    parameters: tuple[Var | Array, ...]
    body: Body
    # Array parameters that may share elements; the others are the only way to theirs.
    aliased: frozenset[Array] = frozenset()
    # Array parameters that are given the same buffer as the parameter before them.
    repeated: frozenset[Array] = frozenset()
    # Parameters through which the runtime may reshape blocks, with their letters in a signature.
    shaping: tuple[tuple[Var, str], ...] = ()
    # No subscript of an array parameter with elements of four bytes or more needs over 32 bits.
    has_short_offsets: bool = False
