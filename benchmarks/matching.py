"""Decides whether a ported program's fields match those of its plain build."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.running import BenchmarkError

Fields = NDArray[np.floating]  # one field a row
TOLERANCE = 1e-12
FAST_MATH = ("-O3", "-march=native", "-ffast-math")


def differences(actual: Fields, expected: Fields) -> NDArray[np.floating]:
    """For each field, the largest difference as a share of its largest value."""
    if actual.shape != expected.shape:
        raise BenchmarkError(f"the output has shape {actual.shape}, not {expected.shape}")
    scale = np.maximum(np.abs(expected).max(axis=1), np.finfo(expected.dtype).tiny)
    shares: NDArray[np.floating] = np.abs(actual - expected).max(axis=1) / scale
    return shares


def require_match(
    ported: Fields, plain: Fields, fast_math: Fields | None = None, tolerance: float = TOLERANCE
) -> float:
    """Allows `tolerance`, or ten times the difference between two plain builds."""
    found = differences(ported, plain)
    allowed = np.full_like(found, tolerance)
    if fast_math is not None:
        allowed = np.fmax(allowed, 10 * differences(fast_math, plain))
    if not (found <= allowed).all():
        raise BenchmarkError(f"the fields differ from the plain build's by {found}, over {allowed}")
    return float(found.max())
