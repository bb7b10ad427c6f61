"""Builds routines with and without KernelGen, and finds those whose results differ."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kgbuild.driver.commands.inspect import read_records
from support.commands import HOST_COMPILER, run, write_files
from support.devices import QUICK_POCL, available_targets
from support.placement import sites_run_on
from support.porting import THREE_THREADS, assemble_ptx, run_on

from .routines import Routine
from .source import HELPERS, program_text


@dataclass
class Outcome:
    """Routines by number."""

    faults: dict[int, str] = field(default_factory=dict)
    on_device: set[int] = field(default_factory=set)
    in_parallel: set[int] = field(default_factory=set)
    joined: set[int] = field(default_factory=set)

    def counts(self, compared: int) -> dict[str, int]:
        return {
            "compared": compared,
            "ran on the device": len(self.on_device),
            "of them in parallel": len(self.in_parallel),
            "with joined sites": len(self.joined),
            "failed": len(self.faults),
        }


def build(routines: Sequence[Routine], folder: Path, compiler: str, *flags: str) -> Path:
    write_files(folder, {"main.f90": program_text(routines), "helpers.f90": HELPERS})
    run([HOST_COMPILER, "-O1", "-c", "helpers.f90"], folder)
    run([compiler, *flags, "main.f90", "helpers.o", "-o", "program"], folder)
    return folder / "program"


@dataclass(frozen=True)
class Language:
    build: Callable[..., Path]
    plain_compiler: str
    porting_compiler: str


FORTRAN = Language(build, HOST_COMPILER, "kgen-gfortran")


def _by_routine(output: str) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for line in output.splitlines():
        number, *rest = line.split()
        found.setdefault(int(number), []).append(" = ".join(rest))
    return found


def _compare(routines: Sequence[Routine], folder: Path, language: Language) -> Outcome:
    plain = language.build(routines, folder / "plain", language.plain_compiler, "-O2")
    expected = _by_routine(run([plain], folder).stdout)
    # Unless targets are named, PTX is made and assembled even where nothing can run it.
    named = os.environ.get("TEST_TARGETS")
    flags = [f"-Wk,--kernel-target={named}"] if named else []
    program = language.build(routines, folder / "ported", language.porting_compiler, "-O2", *flags)
    units = read_records(program)
    if "cuda" not in available_targets():
        assemble_ptx(units, folder)
    sites = {site.line: site for unit in units for site in unit.sites}
    outcome = Outcome()
    for target in ("host", *available_targets()):
        result, profile = run_on(target, program, env=QUICK_POCL | THREE_THREADS)
        assert result.returncode == 0, f"status {result.returncode} on {target}\n{result.stderr}"
        actual = _by_routine(result.stdout)
        for number, lines in expected.items():
            for wanted, got in zip(lines, actual.get(number, ()), strict=True):
                if wanted != got:
                    outcome.faults.setdefault(number, f"{got} on {target}, but {wanted} is right")
        # A site that ran without a launch of its own was part of another's.
        passengers = {
            site["line"]
            for site in profile["sites"]
            if "joined_at" in site and site["runs"][target] > site["launches"] and target != "host"
        }
        for _, line in sites_run_on(profile, target) if target != "host" else ():
            if name := re.fullmatch(r"work(\d+)", sites[line].procedure):
                outcome.on_device.add(int(name[1]))
                outcome.in_parallel |= set() if sites[line].serial else {int(name[1])}
                outcome.joined |= {int(name[1])} if line in passengers else set()
    return outcome


def check(routines: Sequence[Routine], parent: Path, language: Language = FORTRAN) -> Outcome:
    """A failed build or a crash is traced to its routines by halving."""
    try:
        return _compare(routines, Path(tempfile.mkdtemp(dir=parent)), language)
    except AssertionError as error:
        if len(routines) == 1:
            return Outcome({routines[0].number: str(error)})
        middle = len(routines) // 2
        a, b = (check(half, parent, language) for half in (routines[:middle], routines[middle:]))
        faults = a.faults | b.faults or {routines[0].number: f"only with its neighbours: {error}"}
        return Outcome(
            faults, a.on_device | b.on_device, a.in_parallel | b.in_parallel, a.joined | b.joined
        )


def save(routine: Routine, fault: str, path: Path) -> None:
    comment = "".join(f"! {line}\n" for line in fault.splitlines())
    write_files(path.parent, {path.name: comment + program_text([routine]) + HELPERS})
