"""Takes one Fortran source through the front end, the planner and code generation."""

from dataclasses import dataclass
from pathlib import Path

from kgbuild.frontend.fortran.options import FortranOptions
from kgbuild.registry.unit import SiteRecord
from kgbuild.report.remarks import Remark


@dataclass(frozen=True)
class PortRequest:
    text: bytes  # valid Fortran, after any preprocessing; line markers are honoured
    path: str  # as the compiler was given it
    options: FortranOptions
    targets: frozenset[str]  # of "cuda" and "opencl"
    libdevice: Path | None  # needed for "cuda"
    excluded_procedures: frozenset[str] = frozenset()  # in lower case


@dataclass(frozen=True)
class PortedUnit:
    remarks: tuple[Remark, ...]
    sites: tuple[SiteRecord, ...] = ()
    # The rest is empty where there is no site.
    host_source: bytes = b""  # to compile with -fpreprocessed; INCLUDE lines are expanded
    assembly: str = ""  # to append to the host source's: launchers, tables, PTX and OpenCL C
    # The host source defines this symbol; the driver makes it local to the object.
    gate_symbol: str = ""
    llvm_ir: str = ""
    launcher_ir: str = ""
    ptx: str = ""
    opencl: str = ""


def port_source(request: PortRequest) -> PortedUnit:
    return PortedUnit(remarks=())
