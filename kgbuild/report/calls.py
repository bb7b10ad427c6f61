"""Which procedures lead to kernels. It reads names off the source, as no record has the calls.

That is enough to tell a time loop from a loop that failed; nothing that runs depends on it.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

_HEADER = re.compile(r"(?!\s*end)(?:[\w*=(), ]+\s)?(?:subroutine|function|program)\s+(\w+)")
_CALL = re.compile(r"(?:\bcall\s+|%)(\w+)\s*$|\b(\w+)\s*[(&]")
_NOT_CODE = re.compile(r"^[c*](\s|[-=*c]|$).*|'[^']*'|\"[^\"]*\"|!.*")
_INTERFACE = re.compile(r"\s*(end\s*|abstract\s+)?interface\b(?!\s*=)")
_NOT_C_CODE = re.compile(
    r"""/\*[\s\S]*?(?:\*/|\Z)|//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|^[ \t]*#(?:.*\\\n)*.*",
    re.MULTILINE,
)
_C_TOKEN = re.compile(r"\b(\w+)\s*\(|[(){};]")


def is_c_file(name: str | None) -> bool:
    return (name or "").endswith((".c", ".h", ".i"))


class Outline:
    """The procedures of one file, and the names that each line may call."""

    def __init__(self, lines: list[str], is_c: bool = False) -> None:
        self._starts, self._procedures = [0], [""]
        self.calls: dict[int, set[str]] = {}
        (self._read_c if is_c else self._read_fortran)(lines)

    def _read_c(self, lines: list[str]) -> None:
        text = _NOT_C_CODE.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(lines))
        braces, brackets, declared = 0, 0, ""
        for number, line in enumerate(text.split("\n"), start=1):
            for token in _C_TOKEN.finditer(line):
                name, mark = token[1], token[0][-1]
                if name and braces:  # Fortran's procedures go by two names
                    self.calls.setdefault(number, set()).update((name, name.removesuffix("_")))
                elif name and not brackets and name != "__attribute__":
                    declared = name
                elif mark in "{;" and not braces:
                    if mark == "{":
                        self._starts.append(number)
                        self._procedures.append(declared)
                    declared = ""
                braces = max(0, braces + (mark == "{") - (mark == "}"))
                brackets = 0 if braces else max(0, brackets + (mark == "(") - (mark == ")"))

    def _read_fortran(self, lines: list[str]) -> None:
        interfaces = 0
        for number, line in enumerate(lines, start=1):
            code = _NOT_CODE.sub("", line[:1000].lower()).rstrip()
            if found := _INTERFACE.match(code):
                interfaces += -1 if (found[1] or "").startswith("end") else 1
            elif interfaces > 0:
                continue
            elif header := _HEADER.match(code):
                self._starts.append(number)
                self._procedures.append(header[1])
            elif names := {called or named for called, named in _CALL.findall(code)}:
                self.calls[number] = names

    def procedure_at(self, line: int) -> str:
        return self._procedures[bisect_right(self._starts, line) - 1]

    def lines_calling(self, procedures: set[str]) -> list[int]:
        return [line for line, names in self.calls.items() if not names.isdisjoint(procedures)]


def with_callers(procedures: Iterable[str], outlines: Iterable[Outline]) -> set[str]:
    callers: dict[str, set[str]] = defaultdict(set)
    for outline in outlines:
        for line, names in outline.calls.items():
            for name in names:
                callers[name].add(outline.procedure_at(line))
    pending = list(procedures)
    found = set(pending)
    while pending:
        new = callers[pending.pop()] - found
        found |= new
        pending += new
    return found
