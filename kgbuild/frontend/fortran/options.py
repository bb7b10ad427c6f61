"""The compiler settings that change what a Fortran source means."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


class Automatics(Enum):
    """Where the user's flags put automatic arrays."""

    HEAP = "heap"
    STACK = "stack"
    UNMOVABLE = "unmovable"  # they are initialised or checked, or the stack is limited


@dataclass(frozen=True)
class FortranOptions:
    fixed_form: bool = False
    line_length: int | None = 132  # None: unlimited
    d_lines_as_code: bool = False
    default_integer: int = 4
    default_real: int = 4
    default_double: int = 8
    all_saved: bool = False
    all_recursive: bool = False
    realloc_lhs: bool = True
    zeroes_locals: bool = False
    # Whether the link step can tell what this file's procedures do, and find its variables.
    is_linkable: bool = True
    openmp: bool = False
    openacc: bool = False
    reproducible: bool = False
    checks_bounds: bool = False
    checks_do: bool = False
    checks_pointers: bool = False
    checks_bits: bool = False
    checks_floats: bool = False  # the program is to notice a NaN or an infinity as it arises
    multiplies_powers_out: bool = True  # as gcc does when it optimises for speed
    # In the compiler's search order; both hold the source's own folder.
    include_dirs: tuple[Path, ...] = ()
    module_dirs: tuple[Path, ...] = ()
    intrinsic_module_dirs: tuple[Path, ...] = ()

    @property
    def checks_host_code(self) -> bool:
        """Whether generated Fortran may name only elements that exist."""
        return self.checks_bounds or self.checks_pointers
