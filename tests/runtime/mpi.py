"""The MPI libraries of this machine."""

import functools
import shutil
from dataclasses import dataclass

from support.commands import REPOSITORY, run

_OPEN_MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_osc": "^ucx",  # Debian's own choice cannot make windows in a sandbox
    "OMPI_MCA_btl": "^tcp,openib,ofi",
}


@dataclass(frozen=True)
class Mpi:
    name: str
    suffix: str  # by which Debian tells the commands of several libraries apart

    def command(self, name: str) -> str:
        return name + self.suffix

    def launcher(self, ranks: int) -> list[str]:
        settings = [f"{name}={value}" for name, value in _OPEN_MPI_SETTINGS.items()]
        return ["env", *settings, self.command("mpiexec"), "-n", str(ranks)]

    def flags(self, compiler: str) -> list[str]:
        """Those that the wrapper adds to find MPI."""
        words = run([self.command(compiler), "-show"], REPOSITORY).stdout.split()
        return [word for word in words if word.startswith(("-I", "-L", "-l", "-Wl,-rpath"))]


@functools.cache
def mpi_libraries() -> list[Mpi]:
    found = [Mpi(name, f".{name}") for name in ("openmpi", "mpich")]
    return [mpi for mpi in found if shutil.which(mpi.command("mpicc"))] or [Mpi("mpi", "")]
