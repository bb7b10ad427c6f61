"""What a front end hands over, and what the planner makes of it."""

from dataclasses import dataclass

from kgbuild.ir.events import Exit, Print
from kgbuild.ir.nodes import TRUE, Array, Body, Expr, Load, Space, Store, Var
from kgbuild.ir.walk import expressions, kernels, statements
from kgbuild.report.remarks import Verdict

# The names of scratch arrays in which kernels hand parts of a sum to each other.
PARTIAL_SUMS, SCAN_STARTS = "_partials", "_starts"
FRONT = "_front"  # the counter of a launcher's loop over wavefronts


@dataclass(frozen=True)
class Region:
    """Statements of the program, with what they share with the code around them."""

    body: Body
    inputs: frozenset[Var]  # hold the program's values on entry, and are never assigned
    outputs: frozenset[Var]  # read by the program afterwards
    dead_arrays: frozenset[Array]  # of the program, but not read afterwards
    requirements: tuple[Expr, ...] = ()  # on the inputs; the host runs the code unless all hold
    reproducible: bool = False  # every target must give the host's bits
    checks_floats: bool = False  # a run that gives a NaN or an infinity is the host's
    # What the body's events refer to by number.
    exits: tuple[Exit, ...] = ()
    prints: tuple[Print, ...] = ()


@dataclass(frozen=True)
class Ensemble:
    """A region's loop whose iterations all start from the same contents of these arrays."""

    counter: Var
    state: tuple[Array, ...]  # which the loop leaves as they were
    results: tuple[Array, ...]  # an element ends as the last iteration that changed it left it
    unread: tuple[Array, ...]  # results in which any store counts as a change


@dataclass(frozen=True)
class Batch:
    """The experiments of one launch."""

    size: Expr
    copied: frozenset[Array]  # no other variable may share their memory
    is_open_ended: bool  # nothing at the launch says how many steps an experiment has


@dataclass(frozen=True)
class Variant:
    """One way to run a region. Outside its kernels the body is scalar code for the launcher."""

    body: Body
    condition: Expr = TRUE
    # Where skewed or chunked loops hide which elements they use: the code as it was before.
    serial: Body = ()
    is_by_isl: bool = False

    @property
    def has_threads(self) -> bool:
        return any(kernel.axes for kernel in kernels(self.body))


@dataclass(frozen=True)
class Log:
    """Where kernels record output, and that the run is to be undone."""

    array: Array  # needed where it is present
    prints: tuple[Print, ...]
    is_for_stops_only: bool  # the host never goes on to read what an abandoned run wrote


@dataclass(frozen=True)
class Plan:
    variants: tuple[Variant, ...]  # the first whose condition holds is run
    # Elements that the launcher reads first, in this order; they then count as inputs.
    preloads: tuple[tuple[Var, Load], ...]
    inputs: frozenset[Var]
    outputs: frozenset[Var]
    requirements: tuple[Expr, ...]
    # Arrays with the same number may be one and the same, element for element.
    alias_classes: tuple[tuple[Array, int], ...]
    log: Log | None = None
    batch: Batch | None = None
    checks_floats: bool = False
    may_fuse: bool = False  # multiplications with additions, in tiles
    is_for_devices: bool = False  # a processor does better with the sites inside it


@dataclass(frozen=True)
class Planned:
    plan: Plan
    obstacles: dict[int, tuple[Verdict, str]]  # why the loop on a line is serial

    @property
    def is_parallel(self) -> bool:
        return self.plan.variants[0].has_threads

    @property
    def arrays(self) -> set[Array]:
        body = self.plan.variants[0].body
        users = (*expressions(body), *statements(body))
        return {user.array for user in users if isinstance(user, Load | Store)}

    @property
    def may_decline(self) -> bool:
        """Whether it can fail for reasons that would not stop the loops inside it."""
        large = (a for a in self.arrays if a.dims[1:] and not a.name.startswith(PARTIAL_SUMS))
        needs_memory = any(array.space is Space.SCRATCH for array in large)
        return needs_memory or self.plan.is_for_devices or self.plan.variants[-1].condition != TRUE


@dataclass(frozen=True)
class ScalarArgument:
    """A scalar that the launcher gets from host code."""

    variable: Var  # for a complex number, its real part
    size: int  # in the program's memory
    by_address: bool  # so that it can be checked against the arrays; null where it is absent
    written: bool
    imaginary: Var | None = None
    address: Var | None = None  # to set; the overlap check is then left to `Reach.scalars`


@dataclass(frozen=True)
class ArrayArgument:
    """The address of the first element, then that of its neighbour along each listed dimension."""

    array: Array
    strided_dims: tuple[int, ...]


@dataclass(frozen=True)
class Result:
    """A scalar to assign afterwards, but only if it has changed: it may be a constant's memory."""

    parts: tuple[Var, ...]
    before: tuple[Var, ...]  # empty: always assign it


@dataclass(frozen=True)
class ComparedArray:
    array: Array
    name: str
    base: str  # "integer", "real", "logical" or "complex"


@dataclass(frozen=True)
class ComparedScalar:
    parts: tuple[Var, ...]  # the device's value
    name: str
    base: str
    kind: int
    incoming: Var  # by which the launcher knows its address, if it does
    number: int | None  # under which host code reports its value; None: it is read at its address


@dataclass(frozen=True)
class Comparison:
    """What compare mode looks at: the scalars, and those of the arrays that a plan stores to."""

    arrays: tuple[ComparedArray, ...]
    scalars: tuple[ComparedScalar, ...]


@dataclass(frozen=True)
class Located:
    """A scalar in the program's memory."""

    incoming: Var
    address: Expr  # zero where it is absent
    size: Expr
    written: bool


@dataclass(frozen=True)
class Reach:
    """What a launcher finds by itself, from its arguments and from symbols."""

    prologue: Body = ()  # sets the plan's other inputs
    arrays: tuple[tuple[Array, Expr], ...] = ()  # with the addresses of their first elements
    scalars: tuple[Located, ...] = ()
    epilogue: Body = ()  # stores the plan's other outputs
    constants: tuple[tuple[str, bytes], ...] = ()  # data, by symbol


def symbol_address(symbol: str) -> str:
    """The name of a call that gives a symbol's address, or zero if there is no such symbol."""
    return f"&{symbol}"


@dataclass(frozen=True)
class Signature:
    """The launcher's parameters: the address of the words, scalars, arrays, results' addresses.

    Word 0 comes back as 1 where the launcher ran the site, and word 1 holds the run's size. After
    the inputs comes a word for each result, which says whether to assign it.
    """

    words: tuple[Var, ...]  # 64-bit integers, from word 2 on
    scalars: tuple[ScalarArgument, ...]
    arrays: tuple[ArrayArgument, ...]
    results: tuple[Result, ...]
    comparison: Comparison | None = None  # None: host code cannot take part in compare mode
    reach: Reach = Reach()
