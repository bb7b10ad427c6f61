"""Keeps a small procedure as cheap to call as in the plain build.

Launches give a procedure a stack frame, and make it too large to inline. So the ported text takes
a new name, and a twin with the original text takes its place. The twin hands the call over unless
every site's run is below its gate. It is right whatever it decides, as is any run on the host.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kgbuild.frontend.fortran.declarations import NON_EXECUTABLE
from kgbuild.frontend.fortran.early_sizes import (
    MAY_BE_MISSING,
    can_be_repeated,
    intrinsics_in,
    is_known_early,
    place_of,
)
from kgbuild.frontend.fortran.host_automatics import NUMERIC, automatic_arrays
from kgbuild.frontend.fortran.host_call import GATE_MODULE, GATES
from kgbuild.frontend.fortran.planned_shapes import (
    allocates_only_its_own,
    is_own_allocatable,
    planned_shapes,
    with_shapes,
)
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.reader import Statement
from kgbuild.frontend.fortran.rewrite import Editor
from kgbuild.frontend.fortran.sites import Site
from kgbuild.frontend.fortran.symbols import Symbol
from kgbuild.frontend.fortran.text import NAME
from kgbuild.frontend.fortran.tree import walk

_PORTED, _FAR = "kgq_ported", "kgq_far"
_MOST_STATEMENTS, _MOST_LOCAL_ELEMENTS = 100, 256
_KINDS = frozenset((
    "use", "implicit", "typed", "parameter", "dimension", "intent", "optional", "target", "value",
    "contiguous", "pointer", "allocatable", "common", "intrinsic", "external", "format",
    "statement-function", "assignment", "do", "if", "if-statement", "where", "where-statement",
    "forall", "forall-statement", "select", "continue", "exit", "cycle", "goto", "arithmetic-if",
    "return", "stop", "errorstop", "write", "print", "allocate", "deallocate",
))  # fmt: skip
_HEADER = re.compile(rf"{NAME}(?:\(([\w$,]*)\))?(?:result\(({NAME})\))?")


@dataclass(frozen=True)
class Gate:
    number: int  # of the gate for twins
    size: str | None  # of a run, in the user's own variables


def _can_be_passed_on(dummy: Symbol, procedure: Procedure) -> bool:
    if dummy.category != "variable" or dummy.has("unsupported", "volatile", "asynchronous"):
        return False
    if not dummy.bounds and dummy.name in procedure.called_names:
        return False
    if procedure.host is None:  # the call has no explicit interface
        is_plain = not dummy.has(*MAY_BE_MISSING, "value", "target", "class")
        if not is_plain or not all(each.upper not in ("", "..") for each in dummy.bounds):
            return False
    if dummy.has("optional") and dummy.has("value", "contiguous"):
        return False
    base = dummy.declared_type()[0].base
    # A second INTENT(OUT) would finalise a structure twice.
    is_simple = not dummy.has("intent(out)") and not (dummy.has("class") and dummy.bounds)
    return base in NUMERIC or (base == "derived" and is_simple)


def _can_exist_twice(symbol: Symbol, procedure: Procedure) -> bool:
    if symbol.has("dummy"):
        return _can_be_passed_on(symbol, procedure)
    if symbol.category != "variable" or symbol.has("common", "intrinsic"):
        return not (symbol.category == "parameter" and symbol.bounds)  # which the link looks for
    if symbol.has("result") and symbol.bounds:
        return False
    if is_own_allocatable(symbol, procedure):
        return not symbol.has("unsupported") and symbol.declared_type()[0].base in NUMERIC
    return (
        not procedure.keeps(symbol)
        and not symbol.has(*MAY_BE_MISSING, "unsupported")
        and symbol.declared_type()[0].base in NUMERIC
        and all(each.lower in "01" and each.upper.isdigit() for each in symbol.bounds)
        and math.prod(int(each.upper) for each in symbol.bounds) <= _MOST_LOCAL_ELEMENTS
    )


def _is_small_and_stateless(procedure: Procedure, keeps_stack_arrays: bool) -> bool:
    unit, scope, host = procedure.unit, procedure.scope, procedure.host
    nodes = list(walk(unit.body))
    # The twin's own would be on the stack, at no cost to a call that it hands over.
    free = [a for a in automatic_arrays(scope) if keeps_stack_arrays and not procedure.keeps(a)]
    return (
        unit.kind in ("subroutine", "function")
        and (host.unit.kind == "module" if host else not procedure.may_be_pure)
        and not ("module" in unit.prefix or unit.contained or scope.problem)
        and not (scope.options.all_saved or scope.options.checks_host_code)
        and scope.options.multiplies_powers_out  # that is, the user asked for speed
        and len(nodes) <= _MOST_STATEMENTS
        and all(node.kind in _KINDS for node in nodes)
        and allocates_only_its_own(procedure)
        and all(
            each in free or _can_exist_twice(each, procedure) for each in scope.symbols.values()
        )
    )


class Twins:
    def __init__(self, editor: Editor, statements: list[Statement]) -> None:
        self.editor, self.statements = editor, statements
        self.positions = {statement: number for number, statement in enumerate(statements)}
        self.count = 0

    def add(
        self, procedure: Procedure, gates: Mapping[Site, Gate], keeps_stack_arrays: bool
    ) -> None:
        """Does nothing unless the procedure, which has some of these sites, is suitable."""
        unit, nodes = procedure.unit, set(walk(procedure.unit.body))
        own = {site: gate for site, gate in gates.items() if place_of(site) in nodes}
        header = _HEADER.fullmatch(unit.header)
        if not own or not header or not _is_small_and_stateless(procedure, keeps_stack_arrays):
            return
        shapes = planned_shapes(procedure)
        own = {s: replace(g, size=g.size and with_shapes(g.size, shapes)) for s, g in own.items()}
        inside_sites = {node for site in own for node in (place_of(site), *site.lowered.nodes)}
        rest = [n for n in unit.body if n.kind not in {*NON_EXECUTABLE, "statement-function"}]
        while rest[0] not in inside_sites and can_be_repeated(rest[0], procedure):
            rest.pop(0)
        first = self.positions[unit.body[0].first] - 1
        last = self.positions[unit.body[-1].first]
        is_decided_early = all(
            gate.size
            and not site.is_waiting
            and is_known_early(gate.size, site, rest, procedure, bool(shapes))
            for site, gate in own.items()
        )
        is_hidden = not _intrinsics(own).isdisjoint(
            {*procedure.scope.symbols, *procedure.variable_names}
        )
        if is_decided_early and not is_hidden and self._has_lines_of_its_own(first, last):
            arguments = header[1] or ""
            result = (header[2] or unit.name) if unit.kind == "function" else ""
            name = f"{_PORTED}{self.count}_{unit.name}"[:63]
            guard = self._guard(procedure, own, name, arguments, result)
            self.editor.repeat(self.statements[first], self.statements[last], rest[0].first, guard)
            self._rename(procedure, first, last, name, arguments, result)
            self.count += 1

    def _has_lines_of_its_own(self, first: int, last: int) -> bool:
        start, end = self.statements[first], self.statements[last]
        return (
            start.label is None
            and end.label is None
            and all(s.end[0] < start.start[0] for s in self.statements[max(first - 1, 0) : first])
            and all(s.start[0] > end.end[0] for s in self.statements[last + 1 : last + 2])
        )

    def _guard(
        self, procedure: Procedure, own: dict[Site, Gate], name: str, arguments: str, result: str
    ) -> list[str]:
        # Under a name that only the assembly defines, or gfortran would inline the ported text.
        far = f"{_FAR}{self.count}"
        declaration = f"procedure({name}) :: {far}" if procedure.host else f"external {far}"
        if result and not procedure.host:
            base = procedure.symbol(result).declared_type()[0].base
            declaration = f"{base}(kind({result})), external :: {far}"
        small = [f"{g.size} > 0 .and. {g.size} < {GATES}({g.number})" for g in own.values()]
        skip_label = self.editor.new_label()
        return [
            "block",
            f"use {GATE_MODULE}, only: {GATES}",
            f"intrinsic :: {', '.join(sorted(_intrinsics(own)))}",
            declaration,
            f"if ({' .and. '.join(small)}) goto {skip_label}",
            f"{result} = {far}({arguments})" if result else f"call {far}({arguments})",
            "return",
            "end block",
            f"{skip_label} continue",
        ]

    def _rename(
        self, procedure: Procedure, first: int, last: int, name: str, arguments: str, result: str
    ) -> None:
        unit = procedure.unit
        words = re.findall("impure|pure|elemental|non_recursive|recursive", unit.prefix)
        header = f"{' '.join(words)} {unit.type} {unit.kind} {name}({arguments})".lstrip()
        self.editor.replace(self.statements[first], header + f" result({result})" * bool(result))
        self.editor.replace(self.statements[last], f"end {unit.kind}")
        if procedure.host:  # nothing that gfortran sees calls it
            before = self.statements[
                : self.positions[procedure.host.unit.contained[0].body[0].first]
            ]
            contains = next(each for each in reversed(before) if each.text == "contains")
            self.editor.insert_before(contains, [f"public :: {name}"])


def _intrinsics(gates: Mapping[Site, Gate]) -> set[str]:
    """Those that the guard calls."""
    return {"kind"}.union(*(intrinsics_in(g.size or "", site) for site, g in gates.items()))


def join_twins(assembly: str) -> str:
    """Points each twin's call at its ported procedure, which no other object needs to see."""
    ported = rf"[\w$]*{_PORTED}(\d+)_[\w$]*"
    symbols = {found[2]: found[1] for found in re.finditer(rf'(?m)^"?({ported})"?:', assembly)}
    if not symbols:
        return assembly
    assembly = re.sub(rf'(?m)^\t\.globl\s+"?{ported}"?\n', "", assembly)
    return re.sub(rf"\b{_FAR}(\d+)_*\b", lambda found: symbols[found[1]], assembly)
