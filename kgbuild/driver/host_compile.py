"""Compiles the rewritten host source, with no effect but its assembly."""

import os
import re
import subprocess
from pathlib import Path

from kgbuild.driver.assembly import ToolFailure, read_assembly
from kgbuild.driver.errors import UnsupportedFlag
from kgbuild.driver.f951 import F951Command, Flag
from kgbuild.driver.host_inlining import keeping_inlining
from kgbuild.frontend.fortran.options import FortranOptions

# The plain compile has already given the diagnostics, modules, dependencies and reports.
_SIDE_EFFECTS = re.compile(
    r"-cpp(=.*)?|-[DUAJ].*|-M.*|-[PCH]|-CC|-d[DMNIU]|-i(?!multi).*|-undef|-nostdinc|-v|-version"
    r"|-f(no-)?working-directory|-w|-W.*|-pedantic.*|-fmax-errors=.*|-fdiagnostics-.*|-fdump-.*"
    r"|-fopt-info.*|-fc-prototypes.*|-fstack-usage|-fcallgraph-info.*|-aux-info.*|-ftime-report.*"
    r"|-fsave-optimization-record"
)
# Generated text is newer and looser than these allow, and our assembly must stay visible.
_RESTRICTIONS = re.compile(
    r"-std=f.*|-fimplicit-none|-fmax-identifier-length=.*|-flto(=.*)?|-fwhole-program"
    r"|-fopenmp-simd"  # alone, its directives count as comments, and a launch may follow one
)
# Launches move all the code after them, and a short loop that comes to straddle a cache line can
# take twice as long as in the plain build. The user's own flags come later, and so win.
ALIGNMENT = ("-falign-loops=32", "-falign-jumps=32")
# Debug information records -J, where a temporary name would make every object differ. So the
# folder for modules is opened as the compiler's standard input, and goes by this name.
_STDIN = "/proc/self/fd/0"


def compile_host_source(
    command: F951Command,
    text: bytes,
    options: FortranOptions,
    work: Path,
    plain: str,
    keeps_stack_arrays: bool,
) -> str:
    _check_standard_is_dispensable(command, work)
    folder = work / "host"
    folder.mkdir()
    source = folder / os.path.basename(command.user_source())
    source.write_bytes(text)
    flags = [
        *map(Flag, ALIGNMENT),
        *(flag for flag in _quiet_flags(command, folder) if not _RESTRICTIONS.fullmatch(flag.name)),
        Flag("-fpreprocessed"),
        Flag("-w"),
        Flag("-ffixed-form" if options.fixed_form else "-ffree-form"),
        Flag("-frealloc-lhs" if options.realloc_lhs else "-fno-realloc-lhs"),
        Flag("-fcray-pointer"),  # see `host_automatics`
        # Arrays on the stack cannot stay on the device.
        Flag("-fstack-arrays" if keeps_stack_arrays else "-fno-stack-arrays"),
    ]
    output = work / "host.s"

    def compile_with(first: list[Flag]) -> str:
        result = _run(command.words(str(source), [*first, *flags], output), folder)
        if result.returncode:
            raise ToolFailure("the compiler rejected the rewritten source", result.stderr)
        return read_assembly(output)

    return keeping_inlining(compile_with, plain)


def _quiet_flags(command: F951Command, module_folder: Path) -> list[Flag]:
    """The user's flags, with the same search path but modules written elsewhere."""
    return [
        Flag("-I", os.path.dirname(command.user_source()) or "."),
        *(flag for flag in command.flags if not _SIDE_EFFECTS.fullmatch(flag.name)),
        *(Flag("-I", folder) for folder in command.values("-J")),
        Flag("-J", _STDIN if os.path.isdir(os.path.dirname(_STDIN)) else str(module_folder)),
    ]


def _check_standard_is_dispensable(command: F951Command, work: Path) -> None:
    """Without -std, a call of the user's own `rand` or `gamma` would reach the intrinsic."""
    standards = command.values("-std=")
    if not standards or not standards[-1].startswith("f"):
        return
    folder = work / "standard"
    folder.mkdir()
    source = folder / os.path.basename(command.input)
    source.write_bytes(command.compiled_text())
    checks = map(Flag, ("-fsyntax-only", "-Wintrinsics-std", "-Wno-line-truncation"))
    flags = [*_quiet_flags(command, folder), *checks]
    result = _run(command.words(str(source), flags, Path(os.devnull)), folder)
    if name := re.search(r"The intrinsic .(\w+). .*not included in the selected", result.stderr):
        raise UnsupportedFlag(
            f"-std={standards[-1]} hides the intrinsic '{name[1]}'; declare it EXTERNAL"
        )
    if result.returncode:
        raise ToolFailure("the compiler rejected the source on a second reading", result.stderr)


def _run(words: list[str], module_folder: Path) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "LC_ALL": "C"}
    folder = os.open(module_folder, os.O_RDONLY)
    try:
        return subprocess.run(
            words, stdin=folder, capture_output=True, text=True, errors="replace", env=env
        )
    finally:
        os.close(folder)
