"""Writes routines as Fortran: a module each, with a driver that makes its data and prints it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .routines import Routine
from .scope import Block
from .variables import TYPES, Variable

_HELPERS = """\
subroutine fill_{kind}(a, n, seed, low, high)
  integer :: n, seed, low, high, i
  integer(8) :: state
  {type} :: a(n)
  state = seed
  do i = 1, n
    state = mod(state * 48271 + 11, 2147483647_8)
    a(i) = low + mod(state / 7, int(high - low + 1, 8))
  end do
end subroutine
subroutine show_{kind}(label, a, n)
  character(*) :: label
  integer :: n, i
  integer(8) :: hash
  {type} :: a(n)
  hash = 0
  do i = 1, n
    hash = mod(hash * 31 + int(a(i) * (1d0, 3d0), 8), 1000000007_8)
  end do
  print *, label, hash
end subroutine
"""
HELPERS = "".join(_HELPERS.format(kind=kind, type=type) for kind, type in TYPES.items())
HELPERS += """\
subroutine mirror(number, total)
  integer :: number, total
  number = total - number
end subroutine
"""


@dataclass
class _Procedure:
    declarations: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def _lines(block: Block, indent: str = "") -> Iterator[str]:
    for statement in block:
        for part in statement:
            if isinstance(part, str):
                yield indent + part
            else:
                yield from _lines(part, indent + "  " * (len(statement) > 1))


def _shape(variable: Variable, size: int = 0) -> str:
    """With `size`, upper bounds are known only at run time."""
    return ", ".join(
        f"{low}:nx + {high - size}" if size else f"{low}:{high}" for low, high in variable.bounds
    )


class _Module:
    def __init__(self, routine: Routine) -> None:
        self.routine, self.size = routine, routine.data.size
        self.body = list(_lines(routine.body))
        self.names = set(re.findall(r"\w+", " ".join(self.body)))
        self.shared: list[str] = []
        self.components: list[str] = []
        self.work, self.driver = _Procedure(), _Procedure()
        self.actuals = {"nx": str(self.size)}
        for name in routine.data.calls[0]:
            if name in self.names:
                values = ", ".join(str(call[name]) for call in routine.data.calls)
                self.driver.declarations.append(f"integer :: {name}(4) = [{values}]")
                self.actuals[name] = f"{name}(turn)"
        self.work.declarations.append(f"integer, value :: {', '.join(self.actuals)}")
        self.work.declarations += [f"integer :: {n}" for n in ("ii", "step") if n in self.names]
        variables = routine.data.variables
        self.names |= {each.shares for each in variables if each.name in self.names}
        for seed, variable in enumerate(variables, start=1):
            if variable.name in self.names:
                (self._array if variable.bounds else self._scalar)(variable, seed)

    def _scalar(self, variable: Variable, seed: int) -> None:
        name, is_logical = variable.name, variable.type == "l4"
        declaration = f"{'logical' if is_logical else TYPES[variable.type]} :: {name}"
        owner = self.work if variable.is_local else self.driver
        (self.shared if variable.storage == "module" else owner.declarations).append(declaration)
        if variable.is_dummy:
            self.work.declarations.append(declaration)
            self.actuals[name] = name
        start = {"at": -7, "flag": f".{self.routine.number % 2 == 0}.".lower()}
        owner.before.append(f"{name} = {start.get(name, seed % 5 + 1)}")
        if variable.is_printed:
            shown = name if is_logical else f"int({name}, 8)"
            owner.after.append(f"print *, '{self.routine.number} {name}', {shown}")

    def _array(self, variable: Variable, seed: int) -> None:
        name, type, storage = variable.name, TYPES[variable.type], variable.storage
        fixed, sized = _shape(variable), _shape(variable, self.size)
        colons = ", ".join(":" for _ in variable.bounds)
        lows = ", ".join(f"{low}:" for low, _ in variable.bounds)
        allocatable = f"{type}, allocatable :: {name}({colons})"
        declaration = {
            "explicit": f"{type} :: {name}({sized})",
            "automatic": f"{type} :: {name}({sized})",
            "local": f"{type} :: {name}({fixed})",
            "module": f"{type} :: {name}({fixed})",
            "saved": f"{type} :: {name}({fixed}) = {seed}",
            "member": f"type(cell_{name}) :: {name}({fixed})",
            "sized": f"{type} :: {name}({sized.rpartition(':')[0]}:*)",
            "assumed": f"{type} :: {name}({lows})",
            "strided": f"{type} :: {name}({lows})",
            "pointer": f"{type}, pointer :: {name}({colons})",
        }.get(storage, allocatable)
        lists = {"module": self.shared, "member": self.shared, "component": self.components}
        if storage == "member":
            self.shared += [f"type cell_{name}", "integer(2) :: pad", f"{type} :: item", "end type"]
        lists.get(storage, self.work.declarations).append(declaration)
        owner, whole = self.work if variable.is_local else self.driver, variable.designator
        whole += "%item" if storage == "member" else ""
        if variable.is_dummy:
            self.actuals[name] = name
        if storage == "pointer":
            whole, fixed = self._point(variable, declaration, lows)
        elif variable.shares:
            self.actuals[name] = variable.shares
        elif storage == "strided":
            fixed = ", ".join(str(2 * (high - low + 1)) for low, high in variable.bounds)
            steps = [("::2", f"{n}:1:-2")[(seed + d) % 2] for d, n in enumerate(fixed.split(", "))]
            self.actuals[name] = f"{name}({', '.join(steps)})"
        if variable.shares:
            return
        if variable.is_dummy:
            self.driver.declarations.append(f"{type}, allocatable, target :: {whole}({colons})")
        if variable.is_dummy or storage in ("heap", "component"):
            owner.before.insert(0, f"if (.not. allocated({whole})) allocate({whole}({fixed}))")
        extent, low, high = f"{whole}, size({whole})", max(variable.low, -40), variable.high
        high = high if low == 1 else min(high, 40)
        if storage != "saved":
            owner.before.append(f"call fill_{variable.type}({extent}, {seed}, {low}, {high})")
        if variable.is_printed:
            label = f"'{self.routine.number} {name}'"
            owner.after.append(f"call show_{variable.type}({label}, {extent})")

    def _point(self, variable: Variable, declaration: str, lows: str) -> tuple[str, str]:
        """A second pointer is the same as the first, or shifted, or apart, from call to call."""
        whole = f"{variable.shares or variable.name}_target"
        *others, last = (high - low + 1 for low, high in variable.bounds)
        start = f"merge({last + 2}, turn - 1, turn == 1)" if variable.shares else "2"
        part = ", ".join([*(":" for _ in others), f"{start}:{start} + {last - 1}"])
        self.driver.declarations.append(declaration)
        self.driver.before.append(f"{variable.name}({lows}) => {whole}({part})")
        return whole, ", ".join(map(str, [*others, 2 * last + 1]))

    def lines(self) -> list[str]:
        number, work, driver = self.routine.number, self.work, self.driver
        if self.components:
            self.shared += ["type fields", *self.components, "end type", "type(fields) :: state"]
        call = f"call work{number}({', '.join(self.actuals.values())})"
        turn = [*driver.before, call, *driver.after]
        return [
            f"module routine{number}",
            *_indented(["implicit none", *self.shared]),
            "contains",
            f"subroutine work{number}({', '.join(self.actuals)})",
            *_indented([*work.declarations, *work.before, "", *self.body, "", *work.after]),
            "end subroutine",
            f"subroutine drive{number}",
            *_indented([*driver.declarations, "integer :: turn"]),
            *_indented(["do turn = 1, 4", *_indented(turn), "end do"]),
            "end subroutine",
            "end module",
        ]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def _continued(line: str) -> str:
    pieces = textwrap.wrap(line, 120, break_long_words=False, break_on_hyphens=False)
    return " &\n      ".join(pieces)


def program_text(routines: Sequence[Routine]) -> str:
    """To be linked with HELPERS. Each line of output starts with its routine's number."""
    lines = [line for routine in routines for line in _Module(routine).lines()]
    lines += [
        "program main",
        *(f"  use routine{r.number}, only: drive{r.number}" for r in routines),
    ]
    lines += [*(f"  call drive{r.number}" for r in routines), "end program"]
    return "".join(f"{_continued(line)}\n" for line in lines)
