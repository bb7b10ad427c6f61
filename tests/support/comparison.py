"""Compares the output of two programs."""

import math
import re

# Fortran drops the exponent's letter when it has three digits.
_REAL = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+))(?:[eEdD]([-+]?\d+)|([-+]\d{3}))?")


def assert_same_output(actual: str, expected: str, label: str, rtol: float, atol: float) -> None:
    """Exact, unless a tolerance is given. That applies to reals only, never to integers."""
    if not rtol and not atol:
        assert actual == expected, f"{label} prints something else than the plain build"
        return
    assert _outline(actual) == _outline(expected), f"{label} prints other text or integers"
    for index, (got, wanted) in enumerate(zip(_reals(actual), _reals(expected), strict=True)):
        assert math.isclose(got, wanted, rel_tol=rtol, abs_tol=atol), (
            f"{label}: real number {index + 1} is {got!r}, but {wanted!r} in the plain build"
        )


def _outline(output: str) -> list[list[str]]:
    return [_REAL.sub(" <real> ", line).split() for line in output.splitlines()]


def _reals(output: str) -> list[float]:
    return [float(f"{m[1]}e{m[2] or m[3] or 0}") for m in _REAL.finditer(output)]
