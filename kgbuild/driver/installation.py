"""Finds the files that were installed with KernelGen, and NVIDIA's that it uses."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import kgbuild
from kgbuild.driver.errors import UsageError


def installed_file(relative: str) -> Path:
    # An editable installation spreads the package over the checkout and site-packages.
    for folder in kgbuild.__path__:
        if (path := Path(folder, relative)).exists():
            return path
    raise UsageError(f"this installation lacks kgbuild/{relative}: reinstall KernelGen with pip")


def runtime_library() -> Path:
    return installed_file("lib/libkernelgen.a")


def find_libdevice() -> Path | None:
    return _find_cuda_file("nvvm/libdevice/libdevice.10.bc")


def find_ptxas() -> Path | None:
    return _find_cuda_file("bin/ptxas")


def _find_cuda_file(relative: str) -> Path | None:
    return next((root / relative for root in _cuda_roots() if (root / relative).is_file()), None)


def _cuda_roots() -> Iterator[Path]:
    for folder in sys.path:
        yield Path(folder, "nvidia/cuda_nvcc")
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            yield Path(home)
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent
    yield Path("/usr/local/cuda")
