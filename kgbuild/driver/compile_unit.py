"""Compiles one source: first as the user asked, then ported, with the first as the fallback."""

import contextlib
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from kgbuild.driver.assembly import assembler_command, assembly_bytes
from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.cache import size_limit
from kgbuild.driver.config_file import settings_for
from kgbuild.driver.ensemble_check import check_ensembles
from kgbuild.driver.errors import UnsupportedFlag, UsageError
from kgbuild.driver.f951 import F951Command
from kgbuild.driver.flang import FlangCommand
from kgbuild.driver.host_tools import run_host_tool
from kgbuild.driver.isolation import OUT_OF_TIME, Failure, run_isolated
from kgbuild.driver.machine_code import check_architectures
from kgbuild.driver.ported_assembly import Outcome, ported_assembly, registry_assembly
from kgbuild.driver.reproducible import with_repeatable_arithmetic
from kgbuild.driver.requirements import for_whole_file
from kgbuild.driver.settings import DEFAULT_TIME_LIMIT, Settings, debugging
from kgbuild.driver.targets import choose_targets
from kgbuild.report.remarks import Remark, Verdict

_LINES_PER_TIME_LIMIT = 5_000


def compile_unit(command: F951Command, command_line: Settings) -> int:
    """Returns f951's status, negative for a signal."""
    source = command.user_source()
    settings = settings_for(source, command_line)
    settings = replace(settings, targets=choose_targets(settings.targets))
    check_architectures(settings.cuda_architectures or ())
    size_limit()  # a bad value is the user's error, and no failure of ours
    if settings.reproducible:
        if isinstance(command, FlangCommand):
            raise UsageError("--reproducible needs gfortran")
        command = with_repeatable_arithmetic(command)
    with tempfile.TemporaryDirectory(prefix="kernelgen-", ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        plain = work / "plain.s"
        words = command.words(command.input, command.flags, plain)
        start = time.monotonic()
        if status := run_host_tool(words):
            return status
        # The limit is on our own work, which comes with more runs of the host compiler.
        time_limit = _own_time_limit(command, settings) + 4 * (time.monotonic() - start)
        outcome = _port_or_fall_back(
            command, settings, command.read_output(plain), work, time_limit
        )
        if settings.keep:
            _keep(work, command.auxiliary_path(".kernelgen"))
        if outcome is None or not check_ensembles(command, settings, outcome):
            return 1
    for remark in outcome.remarks:
        if settings.verbose or remark.verdict is Verdict.INTERNAL_ERROR:
            print(remark, file=sys.stderr)
    for message in (*outcome.warnings, *outcome.errors):
        print(message, file=sys.stderr)
    if outcome.errors:
        return 1
    if isinstance(command, FlangCommand):
        return _assemble(command, assembly_bytes(outcome.assembly))
    _write(command.output, assembly_bytes(outcome.assembly))
    return 0


def _assemble(command: FlangCommand, assembly: bytes) -> int:
    """The object appears whole or not at all."""
    with tempfile.TemporaryDirectory(prefix="kernelgen-") as folder:
        source, finished = Path(folder, "unit.s"), Path(folder, "unit.o")
        source.write_bytes(assembly)
        if run_host_tool(assembler_command(source, finished)):
            return run_host_tool(command.own_words())
        replace_file(Path(command.output or ""), finished.read_bytes())
    return 0


def _own_time_limit(command: F951Command, settings: Settings) -> float:
    lines = 0
    with contextlib.suppress(UnsupportedFlag):
        lines = command.compiled_text().count(b"\n") if command.reads_a_file else 0
    return (settings.time_limit or DEFAULT_TIME_LIMIT) * max(1, lines / _LINES_PER_TIME_LIMIT)


def _port_or_fall_back(
    command: F951Command, settings: Settings, plain: str, work: Path, time_limit: float
) -> Outcome | None:
    """The one place that gives up on a file. None: it failed, and failures are to be fatal."""
    source = command.user_source()
    log = work / "log.txt"
    try:
        return run_isolated(
            lambda: ported_assembly(command, settings, plain, work), time_limit, log
        )
    except (Failure, OSError) as error:
        failure = error if isinstance(error, Failure) else Failure(str(error))
    finally:
        if debugging():
            sys.stderr.write(log.read_text(errors="replace"))
    if debugging():
        print(f"{failure.details}{source}: internal error: {failure.summary}", file=sys.stderr)
        return None
    message = f"file left to the host compiler after an internal error: {failure.summary}"
    if is_late := failure.summary == OUT_OF_TIME:
        message = f"file left to the host compiler: {failure.summary}"
    verdict = Verdict.TOO_COMPLEX if is_late else Verdict.INTERNAL_ERROR
    remarks = (Remark(source, 1, verdict, message),)
    with contextlib.suppress(Exception):  # even a broken installation must compile
        plain += registry_assembly(source, remarks)
    warnings = (str(remarks[0]),) if is_late and not settings.verbose else ()
    return Outcome(plain, remarks, warnings, for_whole_file(source, settings, message))


def _keep(work: Path, destination: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    # Stray module files would be found by a later compile that searches this folder.
    shutil.copytree(work, destination, ignore=shutil.ignore_patterns("*.mod", "*.smod", "*.o"))


def _write(output: str | None, assembly: bytes) -> None:
    if output is None or output == "-":
        sys.stdout.buffer.write(assembly)
        sys.stdout.buffer.flush()
    else:
        Path(output).write_bytes(assembly)
