"""The Fortran that goes before a site: it calls the launcher, and skips the original on success.

It stands in a BLOCK, so the procedure's own declarations stay as they are. Every variable is passed
to a dummy of the type that the front end took it to have, so the compiler checks that as well.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kgbuild.analysis import effects
from kgbuild.frontend.fortran.host_check import INTERFACES, comparison, host_check
from kgbuild.frontend.fortran.host_variables import FIRST_WORD, WORDS, HostScalar
from kgbuild.frontend.fortran.regions import LoweredRegion
from kgbuild.frontend.fortran.text import NAME
from kgbuild.frontend.fortran.values import FType
from kgbuild.ir.nodes import Const, Expr, Op, Var
from kgbuild.ir.site import ArrayArgument, Plan, Result, ScalarArgument, Signature
from kgbuild.ir.walk import kernels, variables

GATE_MODULE, GATES = "kgq_gates", "kgq_gate"
GATE_SYMBOL = f"__{GATE_MODULE}_MOD_{GATES}"
SETTLE = "kgq_settle"
_CLOSED = 2**62
_SIZE = "kgq_size"
_ALLOCATED = re.compile(rf"allocated\({NAME}\)")
_INFIX = {"add": "+", "sub": "-", "mul": "*"}


def gate_module(site_count: int) -> list[str]:
    """The sites' gates, and then their gates for twins."""
    return [
        f"module {GATE_MODULE}",
        f"integer(8), public :: {GATES}(0:{2 * site_count - 1}) = 0",
        *INTERFACES,
        "end module",
    ]


def _is_quiet(number: int) -> str:
    """Tests a positive gate for KG_GATE_QUIET. An intrinsic's name might be the user's."""
    return f"{GATES}({number})/2*2 /= {GATES}({number})"


def _fortran(expr: Expr, texts: dict[Var, str], exact: bool) -> str | None:
    """An integer expression as host code; without `exact`, one of about the same size."""
    if isinstance(expr, Const):
        return f"({expr.value}_8)"
    if isinstance(expr, Var):
        return texts.get(expr) if expr.type.is_int else None
    if not isinstance(expr, Op) or not expr.type.is_int:
        return None
    args = [_fortran(arg, texts, exact) for arg in expr.args]
    if None in args:
        return None
    is_division = expr.name == "div" and isinstance(expr.args[1], Const) and expr.args[1].value != 0
    if expr.name in _INFIX or is_division:
        return f"({args[0]}{_INFIX.get(expr.name, '/')}{args[1]})"
    if expr.name in ("cast", "narrow") or (expr.name in ("min", "max") and not exact):
        return f"(0_8+{args[0]})"
    return f"(-{args[0]})" if expr.name == "neg" else None


def _used_inputs(plan: Plan) -> set[Var]:
    bodies = tuple(stmt for variant in plan.variants for stmt in variant.body + variant.serial)
    elements = [*effects.elements(bodies), *(element for _, element in plan.preloads)]
    layout = [x for e in elements for d in e.array.dims for x in (d.lower, d.extent, d.stride) if x]
    indices = [index for element in elements for index in element.indices]
    conditions = [variant.condition for variant in plan.variants]
    conditions += [plan.log.array.present] if plan.log else []
    return effects.read(bodies) | variables(*layout, *indices, *conditions, *plan.requirements)


@dataclass(frozen=True)
class HostCall:
    signature: Signature
    lines: list[str]
    check: list[str]  # follows the original text
    size: str | None  # of a run, where that needs nothing but the user's variables, once allocated


class _Writer:
    def __init__(self, lowered: LoweredRegion, plan: Plan) -> None:
        self.lowered, self.plan, self.host = lowered, plan, lowered.host
        # A waiting site may change whatever it has the address of, which TARGET allows for.
        self.escapes = ", target" * (lowered.waiting_size is not None)
        self.dummies = [f"integer(8), intent(inout){self.escapes} :: d0(*)"]
        self.actuals = [WORDS]
        self.word_count = FIRST_WORD + len(self.host.words)
        self.locals: list[str] = []
        self.results: list[str] = []
        self.texts = self.host.word_texts() | {
            lowered.incoming[scalar.variables[0]]: scalar.text
            for scalar in self.host.scalars.values()
            if not scalar.presence
        }

    def argument(self, actual: str, type: FType, attributes: str, shape: str = "") -> None:
        self.dummies.append(f"{type}, {attributes} :: d{len(self.dummies)}{shape}")
        self.actuals.append(actual)

    def scalars(self) -> tuple[ScalarArgument, ...]:
        used, arguments = _used_inputs(self.plan), []
        for scalar in self.host.scalars.values():
            parts = [self.lowered.incoming[variable] for variable in scalar.variables]
            if scalar.by_address or not used.isdisjoint(parts):
                passing = f"intent(in), optional{self.escapes}" if scalar.by_address else "value"
                self.argument(scalar.text, scalar.type, passing)
                written = not self.lowered.written.isdisjoint(scalar.variables)
                size = scalar.type.kind * len(parts)
                arguments.append(
                    ScalarArgument(parts[0], size, scalar.by_address, written, *parts[1:])
                )
        return tuple(arguments)

    def arrays(self) -> tuple[ArrayArgument, ...]:
        bodies = tuple(stmt for variant in self.plan.variants for stmt in variant.body)
        stored, arguments = set(effects.stored(bodies)), []
        for each in self.host.arrays.values():
            # TARGET makes the compiler allow for any element changing, not just the one passed.
            intent = f"target, intent({'inout' if each.array in stored else 'in'})"
            intent += ", optional" * each.may_be_absent
            for element in each.elements:
                self.argument(element, each.type, intent, "(*)" * each.is_whole)
            arguments.append(ArrayArgument(each.array, each.strided_dims))
        return tuple(arguments)

    def result(self, scalar: HostScalar) -> Result:
        type = FType("logical", 4) if scalar.type.base == "logical" else scalar.type
        name, changed = f"kgq_result{len(self.results)}", f"{WORDS}({self.word_count})"
        self.word_count += 1
        self.locals.append(f"{type} :: {name}")
        self.argument(name, type, "intent(out)")
        guard = f" .and. {scalar.presence}" if scalar.presence else ""
        self.results.append(f"if ({changed} /= 0{guard}) {scalar.text} = {name}")
        before = tuple(self.lowered.incoming[variable] for variable in scalar.variables)
        return Result(scalar.variables, before if scalar.by_address else ())

    def signature(self) -> Signature:
        scalars, arrays = self.scalars(), self.arrays()
        outputs = [
            s for s in self.host.scalars.values() if not self.plan.outputs.isdisjoint(s.variables)
        ]
        results = tuple(map(self.result, outputs))
        compared = comparison(self.lowered, self.plan.outputs)
        return Signature(tuple(self.host.word_texts()), scalars, arrays, results, compared)

    def words(self, used_by: str | None = None) -> list[str]:
        """All, or those that some host code needs. A word's text may name earlier ones."""
        lines: list[str] = []
        for word in reversed(self.host.words.values()):
            name = self.texts[word.variable]
            if used_by is None or any(name in text for text in (used_by, *lines)):
                assignment = f"{name} = {word.text}"
                guarded = [f"{name} = 0", f"if ({word.guard}) {assignment}"]
                lines[:0] = guarded if word.guard else [assignment]
        return lines

    def reallocation(self) -> list[str]:
        """Gives the array its new shape here, or the host would have to run the assignment."""
        wanted = self.lowered.reallocation
        target = wanted and self.host.arrays[wanted.name]
        if not wanted or not target:
            return []
        if (
            target.array in effects.loaded(self.lowered.region.body)
            or wanted.current == wanted.shape
        ):
            return []
        own = variables(*wanted.current, *(dim.lower for dim in target.array.dims))
        extents, lowers, currents = (
            [_fortran(each, self.texts, exact=True) for each in exprs]
            for exprs in (wanted.shape, wanted.lower, wanted.current)
        )
        if None in extents + lowers or own & variables(*wanted.shape, *wanted.lower):
            return []
        differs = " .or. ".join(f"{a} /= {b}" for a, b in zip(currents, extents, strict=True))
        bounds = ",".join(f"{low}:{low}+{n}-1" for low, n in zip(lowers, extents, strict=True))
        release = f"if (allocated({wanted.name}) .and. ({differs})) deallocate({wanted.name})"
        loaded = effects.loaded(self.lowered.region.body)
        may_be_source = target.array.may_alias and any(array.may_alias for array in loaded)
        return [
            *([] if may_be_source else [release]),
            f"if (.not. allocated({wanted.name})) allocate({wanted.name}({bounds}))",
            *self.words(),
        ]

    def size(self, texts: dict[Var, str]) -> str:
        if self.lowered.waiting_size is not None:
            return self.lowered.waiting_size
        widest = max(kernels(self.plan.variants[0].body), key=lambda kernel: len(kernel.axes))
        ends = (
            [_fortran(end, texts, exact=False) for end in (a.upper, a.lower)] for a in widest.axes
        )
        return "*".join(
            ["1_8", *(f"({upper}-{lower}+1_8)" for upper, lower in ends if upper and lower)]
        )

    def own_size(self, is_allocated: bool = False) -> str:
        own_texts = {
            word.variable: f"({word.text})"
            for word in self.host.words.values()
            if not word.guard or (is_allocated and _ALLOCATED.fullmatch(word.guard))
        }
        return self.size(self.texts | own_texts)

    def gate(self, gate: str) -> list[str]:
        """Opens an IF and fills in the words. A tiny loop should pay for one comparison only."""
        size, words = self.own_size(), self.words()
        before: list[str] = []
        after = words
        if reallocation := self.reallocation():
            before, after, size = [*words, *reallocation], [], self.size(self.texts)
        elif WORDS in size:
            size = self.size(self.texts)
            before = self.words(used_by=size)
        return [
            *before,
            f"{_SIZE} = {size}",
            f"if ({_SIZE} < 0) {_SIZE} = 0",
            f"if ({_SIZE} >= {gate}) then",
            *after,
            f"{WORDS}(1) = {_SIZE}",
        ]


def signature_of(lowered: LoweredRegion, plan: Plan) -> Signature:
    return _Writer(lowered, plan).signature()


def interface_text(lowered: LoweredRegion, plan: Plan) -> str:
    """All that host code passes, for the link to check its own idea against."""
    writer = _Writer(lowered, plan)
    writer.signature()
    return "\n".join([*writer.dummies, *writer.actuals, *writer.words(), *writer.results])


def _test(scalar: HostScalar) -> str:
    return "" if scalar.type.base == "logical" else "== 0"


def _settling(earlier: int) -> str:
    return f"if (.not. ({GATES}({earlier}) > 0 .and. {_is_quiet(earlier)})) call {SETTLE}()"


def host_call(
    lowered: LoweredRegion,
    plan: Plan,
    number: int,
    symbol: str,
    skip_label: int,
    follows: Sequence[int] = (),
) -> HostCall:
    """`follows` has the gates of sites that may have left results on the device for this one."""
    writer = _Writer(lowered, plan)
    signature = writer.signature()
    dummies = ",".join(f"d{n}" for n in range(len(writer.dummies)))
    conditions = [f"{GATES}({number}) < {_CLOSED}_8"] * bool(lowered.reallocation)
    conditions += lowered.host.guards
    # A BLOCK would make its own any implicitly typed variable that it is the first to name.
    implicit = [
        name for name in lowered.host.scalars if "%" not in name and not lowered.scope.find(name)
    ]
    lines = [
        *(
            f"if (.false. .and. {name} {_test(lowered.host.scalars[name])}) continue"
            for name in implicit
        ),
        "block",
        f"use {GATE_MODULE}, only: {GATES}",
        f"intrinsic :: {', '.join(sorted(lowered.host.intrinsics))}",
        "interface",
        f"pure subroutine {symbol}({dummies}) bind(c)",
        *writer.dummies,
        "end subroutine",
        *([f"pure subroutine {SETTLE}() bind(c)", "end subroutine"] if follows else []),
        "end interface",
        f"integer(8) :: {WORDS}(0:{writer.word_count - 1}), {_SIZE}",
        *writer.locals,
        *lowered.host.declarations,
        *(f"if ({condition}) then" for condition in conditions),
        *writer.gate(f"{GATES}({number})"),
        f"{WORDS}(0) = 0",
        f"call {symbol}({','.join(writer.actuals)})",
        f"if ({WORDS}(0) /= 0) then",
        *writer.results,
        f"goto {skip_label}",
        *["end if"] * (len(conditions) + 2),
        *map(_settling, follows),
        "end block",
    ]
    check = host_check(lowered, GATE_MODULE, GATES, number)
    size = writer.own_size(is_allocated=True)
    return HostCall(signature, lines, check, None if conditions or "kgq_" in size else size)
