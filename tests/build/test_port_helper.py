"""The shared helper must fail when it should, or no other test means anything."""

import pytest

from support.comparison import assert_same_output
from support.porting import Port

PRINTING_LOOP = """\
program main
  integer :: i
  do i = 1, 3 {marker}
    print *, i
  end do
end program
"""


def test_a_loop_marked_host_passes_and_gives_the_output(port: Port) -> None:
    result = port(PRINTING_LOOP.format(marker="! host"))
    assert result.stdout.split() == ["1", "2", "3"]
    assert [unit.source for unit in result.units] == ["main.f90"]


def test_a_loop_wrongly_marked_device_fails(port: Port) -> None:
    with pytest.raises(AssertionError, match=r"main\.f90:3 did not run on"):
        port(PRINTING_LOOP.format(marker="! device"))


def test_a_source_without_markers_fails(port: Port) -> None:
    with pytest.raises(AssertionError, match="mark a line"):
        port(PRINTING_LOOP.format(marker=""))


def test_a_tolerance_covers_rounding() -> None:
    assert_same_output(" 1.0000001E+00  0.1-100\n", "1.0 1.0E-101\n", "x", 1e-6, 0)


@pytest.mark.parametrize("actual", ["1.1 1000000", "NaN 1000000", "1.0 1000001", "1.0"])
def test_a_tolerance_covers_nothing_else(actual: str) -> None:
    with pytest.raises(AssertionError):
        assert_same_output(actual, "1.0 1000000", "x", 1e-3, 0)
