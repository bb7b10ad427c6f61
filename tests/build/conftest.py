from pathlib import Path

import pytest

from support.commands import write_files

SCALE = """\
module work
  implicit none
contains
  subroutine scale_up(a, n)
    integer, intent(in) :: n
    real, intent(inout) :: a(n)
    integer :: i
    do i = 1, n
      a(i) = 2 * a(i)
    end do
  end subroutine
end module

program main
  use work
  implicit none
  real, allocatable :: a(:)
  allocate (a(5000), source=2000.0)
  call scale_up(a, 5000)
  print '(f0.1)', a(4321)
end program
"""


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """Holds main.f90, with a module whose one site is at line 8. The program prints 4000.0."""
    write_files(tmp_path, {"main.f90": SCALE})
    return tmp_path
