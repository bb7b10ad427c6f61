"""Turns a source that the host compiler has accepted into the assembly of its ported object."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import kgbuild
from kgbuild.driver.assembly import (
    append_launchers,
    assembly_bytes,
    check_assembles,
    restore_library_options,
)
from kgbuild.driver.c_compile import port_c
from kgbuild.driver.c_flags import is_c
from kgbuild.driver.errors import UnsupportedFlag
from kgbuild.driver.exception_flags import mark_if_reading_flags, watches_exceptions
from kgbuild.driver.f951 import F951Command
from kgbuild.driver.flags import automatics_of, fortran_options, may_realign_statics
from kgbuild.driver.flang import FlangCommand
from kgbuild.driver.host_compile import compile_host_source
from kgbuild.driver.installation import find_libdevice
from kgbuild.driver.reproducible import MARK_ASSEMBLY, with_portable_calls
from kgbuild.driver.requirements import for_whole_file, lost_names
from kgbuild.driver.settings import (
    DEFAULT_PROCEDURE_TIME_LIMIT,
    LoopName,
    Settings,
    loops_in,
    matches,
)
from kgbuild.driver.statics import pad_statics
from kgbuild.report.remarks import Remark, Verdict

if TYPE_CHECKING:
    from kgbuild.driver.port import PortedUnit
    from kgbuild.frontend.fortran.choices import Choices


@dataclass(frozen=True)
class Outcome:
    assembly: str
    remarks: tuple[Remark, ...]
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # these fail the build
    has_ensembles: bool = False


def ported_assembly(command: F951Command, settings: Settings, plain: str, work: Path) -> Outcome:
    source = command.user_source()
    unit, assembly, store = None, plain, None
    if reason := _exclusion(source, settings):
        remarks = _file_remark(source, Verdict.EXCLUDED, reason)
    else:
        try:
            unit, assembly, store = _port(command, settings, plain, work)
            remarks = unit.remarks
            if settings.keep:
                _save_intermediates(unit, work)
        except UnsupportedFlag as error:
            remarks = _file_remark(source, Verdict.COMPILER_FLAG, str(error))
    linkage = _linkage_assembly(unit, assembly, settings)
    # Files without sites too: their module variables and COMMON blocks serve others' loops.
    if may_realign_statics(command):
        assembly = pad_statics(assembly)
    if settings.reproducible:
        assembly = with_portable_calls(assembly) + MARK_ASSEMBLY
    assembly += linkage + mark_if_reading_flags(plain)
    edited = assembly != plain
    assembly += registry_assembly(source, remarks, unit)
    if edited and (store or not unit):
        (work / "ported.s").write_bytes(assembly_bytes(assembly))
        check_assembles(work / "ported.s")
    if store:
        store()
    if unit is None or unit.found_loops is None:
        return Outcome(
            assembly, remarks, errors=for_whole_file(source, settings, remarks[0].message)
        )
    others = settings.excluded_loops + settings.forced_loops
    warnings = lost_names(source, others, unit.found_loops, "warning")
    errors = lost_names(source, settings.required_loops, unit.found_loops, "error")
    has_ensembles = bool(linkage) and any(each.is_ensemble for each in unit.waiting)
    return Outcome(assembly, remarks, warnings, errors + unit.unmet, has_ensembles)


def _linkage_assembly(unit: "PortedUnit | None", assembly: str, settings: Settings) -> str:
    from kgbuild.registry.embedding import record_assembly

    if unit is None or unit.packed is None:
        return ""
    excluded = settings.excluded_procedures.union(unit.not_to_inline)
    settings = replace(settings, excluded_procedures=excluded)
    record, table = unit.packed.finish(assembly, unit.waiting, settings)
    return table + record_assembly(record) if record else ""


def registry_assembly(
    source: str, remarks: tuple[Remark, ...], unit: "PortedUnit | None" = None
) -> str:
    # Imported late, as in _port: the fallback must work even where these imports fail.
    from kgbuild.registry.embedding import record_assembly
    from kgbuild.registry.unit import RemarkRecord, UnitRecord, source_digest

    record = UnitRecord(
        producer=kgbuild.__version__,
        source=source,
        source_digest=source_digest(Path(source)),
        remarks=tuple(
            RemarkRecord(
                file=remark.file,
                line=remark.line,
                id=remark.verdict.value,
                message=remark.message,
                end_line=remark.end_line,
            )
            for remark in remarks
        ),
    )
    if unit is not None:
        fields = ("sites", "llvm_ir", "launcher_ir", "ptx", "opencl")
        record = record.model_copy(update={name: getattr(unit, name) for name in fields})
    return record_assembly(record)


def _port(
    command: F951Command, settings: Settings, plain: str, work: Path
) -> tuple["PortedUnit", str, Callable[[], None] | None]:
    """With the assembly, and what stores both in the cache unless they came from there."""
    if not command.reads_a_file:
        raise UnsupportedFlag("the source comes from a pipe")
    if is_c(command):
        return port_c(command, settings, _choices(command.user_source(), settings), plain, work)
    options = fortran_options(command, settings.reproducible)
    if watches_exceptions(command.compiled_text()):
        options = replace(options, checks_floats=True)

    from kgbuild.driver.port import PortRequest, port_source
    from kgbuild.driver.unit_cache import UnitCache
    from kgbuild.frontend.fortran.host_twins import join_twins

    request = PortRequest(
        text=command.compiled_text(),
        path=command.user_source(),
        options=options,
        targets=settings.targets or frozenset(),
        libdevice=find_libdevice(),
        excluded_procedures=settings.excluded_procedures,
        choices=_choices(command.user_source(), settings),
        automatics=automatics_of(command, options),
        cuda_architectures=settings.cuda_architectures or frozenset(),
    )
    cache = UnitCache.for_fortran(command, request, plain)
    if not settings.keep and (found := cache.get()):
        return *found, None
    unit, assembly = port_source(request), plain
    if unit.host_source:
        if isinstance(command, FlangCommand):
            is_fixed, gates = options.fixed_form, unit.gate_symbol
            host = command.compile_host_source(unit.host_source, is_fixed, gates, work)
        else:
            host = compile_host_source(
                command, unit.host_source, options, work, plain, unit.keeps_stack_arrays
            )
        host = restore_library_options(join_twins(host), plain)
        assembly = append_launchers(host, unit.assembly, unit.gate_symbol)
    return unit, assembly, lambda: cache.put(unit, assembly)


def _choices(source: str, settings: Settings) -> "Choices":
    from kgbuild.frontend.fortran.choices import Choices

    def names(loops: tuple[LoopName, ...]) -> tuple[str, ...]:
        return tuple(loop.name for loop in loops_in(source, loops))

    return Choices(
        excluded_loops=names(settings.excluded_loops),
        forces_all=any(matches(source, pattern) for pattern in settings.forced_files),
        forced_loops=(*names(settings.forced_loops), *sorted(settings.forced_procedures)),
        required_loops=names(settings.required_loops),
        ensembles=names(settings.ensemble_loops),
        seconds=settings.procedure_time_limit or DEFAULT_PROCEDURE_TIME_LIMIT,
    )


def _exclusion(source: str, settings: Settings) -> str | None:
    if any(matches(source, pattern) for pattern in settings.excluded_files):
        return "it is excluded by a setting"
    return None if settings.targets else "no target with kernels is selected"


def _file_remark(source: str, verdict: Verdict, reason: str) -> tuple[Remark, ...]:
    return (Remark(source, 1, verdict, f"file left to the host compiler: {reason}"),)


def _save_intermediates(unit: "PortedUnit", work: Path) -> None:
    for name, text in {
        "kernels.ll": unit.llvm_ir,
        "launchers.ll": unit.launcher_ir,
        "kernels.ptx": unit.ptx,
        "kernels.cl": unit.opencl,
    }.items():
        if text:
            (work / name).write_text(text)
