"""Decides which kernel targets an object gets."""

from kgbuild.driver.errors import UsageError
from kgbuild.driver.installation import find_libdevice

_WITH_KERNELS = frozenset({"cuda", "opencl"})  # "cpu" is accepted, and embeds nothing


def choose_targets(requested: frozenset[str] | None) -> frozenset[str]:
    if requested is None:
        return _WITH_KERNELS if find_libdevice() else _WITH_KERNELS - {"cuda"}
    if "cuda" in requested and not find_libdevice():
        raise UsageError(
            "the cuda target needs libdevice: pip install nvidia-cuda-nvcc-cu12, or set CUDA_HOME"
        )
    return requested & _WITH_KERNELS
