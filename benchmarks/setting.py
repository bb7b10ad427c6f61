"""What every benchmark of one run shares."""

from dataclasses import dataclass
from pathlib import Path

# Kernels are then specialised from the start, as they are by default after some seconds each.
AS_IN_A_LONG_RUN = {"KERNELGEN_POLICY": "always", "KERNELGEN_TRIALS": "all"}


@dataclass(frozen=True)
class Setting:
    work: Path
    target: str
    small: bool
    tra_adv: Path | None = None
    openacc: Path | None = None  # the typical loops, built on another machine
    openacc_example: Path | None = None  # the example, likewise

    @property
    def environment(self) -> dict[str, str]:
        """For ported programs. Full sizes must reach the device under the default policy."""
        policy = {"KERNELGEN_POLICY": "always"} if self.small else {}
        return {"KERNELGEN_TARGET": self.target, "KERNELGEN_STRICT": "1", **policy}
