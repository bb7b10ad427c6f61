"""Adds the launch runtime to a link."""

from kgbuild.driver.installation import runtime_library
from kgbuild.driver.response_files import expand_response_files

# Launchers refer to the runtime weakly, which alone would take nothing from the archive.
_ENTRY_POINT = "kg_site_begin"
_SYSTEM_LIBRARIES = ("-ldl", "-lpthread")


def runtime_link_flags() -> list[str]:
    """For a compiler's command line."""
    return [f"-Wl,--undefined={_ENTRY_POINT}", str(runtime_library()), *_SYSTEM_LIBRARIES]


def with_runtime(collect2: list[str]) -> list[str]:
    if not _can_load_drivers(expand_response_files(collect2)) or "-lc" not in collect2:
        return collect2
    libc = len(collect2) - 1 - collect2[::-1].index("-lc")
    runtime = ["-u", _ENTRY_POINT, str(runtime_library()), *_SYSTEM_LIBRARIES]
    return [*collect2[:libc], *runtime, *collect2[libc:]]


def _can_load_drivers(arguments: list[str]) -> bool:
    """False for partial links, fully static programs and other architectures."""
    dynamic = "-dynamic-linker" in arguments or "-shared" in arguments
    partial = "-r" in arguments or "--relocatable" in arguments
    return dynamic and not partial and "elf_x86_64" in arguments
