"""Runs cc1 on our behalf: to preprocess a source, and to compile its rewritten text."""

import importlib.util
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kgbuild.driver.assembly import ToolFailure, append_launchers, read_assembly
from kgbuild.driver.c_flags import c_options
from kgbuild.driver.errors import UnsupportedFlag
from kgbuild.driver.f951 import F951Command, Flag
from kgbuild.driver.host_compile import ALIGNMENT
from kgbuild.driver.host_inlining import keeping_inlining
from kgbuild.driver.settings import Settings
from kgbuild.frontend.c.text import MAY_BE_SITE, Text

if TYPE_CHECKING:
    from kgbuild.driver.port import PortedUnit
    from kgbuild.frontend.fortran.choices import Choices

# The plain compile has already given the diagnostics, dependencies and reports.
_SIDE_EFFECTS = re.compile(
    r"-M.*|-[PCHQ]|-CC|-d[DMNIU]|-v|-version|-w|-W.*|-pedantic.*|-fmax-errors=.*|-fdiagnostics-.*"
    r"|-fdump-.*|-fopt-info.*|-fstack-usage|-fcallgraph-info.*|-aux-info.*|-ftime-report.*"
    r"|-fsave-optimization-record|-fanalyzer.*|-fpch-.*|-fdebug-cpp"
)
_PREPROCESSING = re.compile(
    r"-[DUAI].*|-i(?!multi).*|-undef|-nostdinc|-fdirectives-only|-finput-charset=.*"
)
_HIDES_OUR_ASSEMBLY = re.compile(r"-flto(=.*)?|-fwhole-program")
_OBSTACLES = {
    rb"\b(fetestexcept|fegetexceptflag|feenableexcept)\s*\(": (
        "it looks at floating-point flags, which kernels do not raise"
    ),
    rb"\bscalar_storage_order\b": "it changes the order of bytes in structures",
    rb'\boptimize\w*[\s(]*"[^)\n]*(wrapv|trapv|strict-overflow|single-precision)': (
        "it changes its arithmetic with an 'optimize' attribute or pragma"
    ),
}


def _run(command: F951Command, source: str, flags: list[Flag], output: Path, what: str) -> None:
    words = command.words(source, [*flags, Flag("-w")], output)
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise ToolFailure(f"the compiler rejected {what}", result.stderr)


def _quiet_flags(command: F951Command) -> list[Flag]:
    return [flag for flag in command.flags if not _SIDE_EFFECTS.fullmatch(flag.name)]


def _preprocessed(command: F951Command, work: Path) -> Text:
    """By gcc itself, so that every macro and condition means what it did in the plain compile."""
    flags = _quiet_flags(command)
    if not command.has("-fpreprocessed"):
        flags = [flag for flag in flags if flag.name != "-fdirectives-only"]
    _run(command, command.input, [Flag("-E"), *flags], work / "plain.i", "a second reading")
    text = Text((work / "plain.i").read_bytes(), command.user_source())
    for pattern, reason in _OBSTACLES.items():
        if re.search(pattern, text.own_code + "\n".join(text.pragmas).encode()):
            raise UnsupportedFlag(reason)
    return text


def _compile_host_source(command: F951Command, source: bytes, plain: str, work: Path) -> str:
    path = work / "host" / (os.path.basename(command.user_source()) + ".i")
    path.parent.mkdir()
    path.write_bytes(source)
    unwanted = (_PREPROCESSING, _HIDES_OUR_ASSEMBLY)
    kept = (
        f for f in _quiet_flags(command) if not any(each.fullmatch(f.name) for each in unwanted)
    )
    flags = [*map(Flag, ALIGNMENT), *kept, Flag("-fpreprocessed")]

    def compile_with(first: list[Flag]) -> str:
        _run(command, str(path), [*first, *flags], work / "host.s", "the rewritten source")
        return read_assembly(work / "host.s")

    return keeping_inlining(compile_with, plain)


def port_c(
    command: F951Command, settings: Settings, choices: "Choices", plain: str, work: Path
) -> tuple["PortedUnit", str, Callable[[], None] | None]:
    """With the assembly, and what stores both in the cache unless they came from there."""
    from kgbuild.driver.c_linkage import pack
    from kgbuild.driver.port import PortedUnit
    from kgbuild.driver.unit_cache import UnitCache

    if not importlib.util.find_spec("clang"):
        raise UnsupportedFlag("Python's package 'libclang' is not installed")
    options = c_options(command, settings.reproducible)
    text = _preprocessed(command, work)
    packed = pack(text, options, plain)
    if not MAY_BE_SITE.search(text.own_code):
        return PortedUnit((), packed, found_loops=frozenset()), plain, lambda: None
    cache = UnitCache.for_c(command, [packed.record.name, choices], settings, plain)
    if not settings.keep and (found := cache.get()):
        return *found, None

    from kgbuild.driver.c_port import port_c_source

    unit, assembly = port_c_source(text, packed, settings, choices), plain
    if unit.host_source:
        host = _compile_host_source(command, unit.host_source, plain, work)
        assembly = append_launchers(host, unit.assembly, unit.gate_symbol)
    return unit, assembly, lambda: cache.put(unit, assembly)
