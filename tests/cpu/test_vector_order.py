"""Vectors must keep the order of one point's loads and stores."""

import random

import pytest

SWEEP = """
subroutine sweep(n, r, old, new)
  integer :: old, new
  real(8) :: r({width}, n, 2)
  do i = 1, n ! device
{steps}
  end do
end subroutine
program main
  real(8) :: r({width}, 203, 2)
  r = reshape([(mod(i * 5, 7) - 3, i = 1, size(r))], shape(r))
  call sweep(203, r, 1, 2)
  print *, r
  call sweep(203, r, 2, 2)
  print *, r
end program
"""


@pytest.mark.parametrize("width", [2, 3, 5])
def test_components_that_are_updated_in_turn(port, width):
    """The two levels may be the same, so the compiler cannot keep elements in registers."""
    chance = random.Random(width)

    def element():
        return f"r({chance.randint(1, width)}, i, {chance.choice(['old', 'new'])})"

    steps = "\n".join(f"{element()} = {element()} - {element()} + {n}" for n in range(8 * width))
    port(SWEEP.format(width=width, steps=steps))
