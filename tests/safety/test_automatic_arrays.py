"""Automatic arrays are on the stack while they are small, and can stay on a device when large."""

import pytest

from support.commands import run, write_files

SHAPES = """
module shapes
  implicit none
  integer :: depth = 3
contains
  pure subroutine column(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8) :: w(0:n), z(size(w), depth), t, twice
    complex :: c(n)
    logical(1) :: odd(n)
    integer :: i
    twice(t) = 2 * t + w(0)
    w(0) = 1
    do i = 1, n ! device
      w(i) = x(i) + i
      c(i) = cmplx(i, 1)
      odd(i) = mod(i, 2) == 1
    end do
    call inner(z)
    x = merge(z(2:, 2), aimag(c) * 1d0, odd) ! device
    if (n > 0) x(1) = twice(x(1))
  contains
    pure subroutine inner(z)
      real(8), intent(out) :: z(:, :)
      integer :: k
      real(8) :: q(size(w))
      q = w / 2 ! device
      do k = 1, depth
        z(:, k) = q + k
      end do
    end subroutine
  end subroutine
  subroutine flip(size, x)
    integer :: size, i, passes
    real(8) :: x(size), w(size)
    passes = 0
10  do i = 1, size ! device
      w(i) = x(size + 1 - i)
    end do
    x = w / 2 ! device
    passes = passes + 1
    if (passes < 2) goto 10
  end subroutine
  subroutine halve(x)
    real(8) :: x(:), w(size(x))
    w = x / 2 ! device
    x = w(size(x):1:-1) ! device
  end subroutine
end module
"""
UNMOVED = """
recursive subroutine deep(n, x)
  real(8) :: x(n), w(n)
  w = x + 1 ! device
  if (n > 900) call deep(n / 50, w)
  x = w ! device
end subroutine
subroutine odd_ones(n, x)
  real(8) :: x(n), named(n), both(n)
  real(8), target :: aimed(n)
  real(8), pointer :: p(:)
  p => aimed
  aimed = x ! device
  associate (a => named)
    a = p + 1
  end associate
  block
    real(8) :: inner(n)
    inner = named - 1 ! device
    both = inner
  end block
  x = both ! device
end subroutine
"""
MAIN = """
program main
  use shapes
  real(8), allocatable :: x(:)
  integer :: sizes(6) = [0, 1, 983, 984, 985, 30000]
  do k = 1, 6
    n = sizes(k)
    allocate(x(n), source=1d0)
    do j = 1, 3
      call column(n, x)
      call flip(n, x)
      call halve(x)
      call deep(n, x)
      call odd_ones(n, x)
    end do
    print *, x(:min(n, 2)), x(max(n, 1):)
    deallocate(x)
  end do
end program
"""
# Prints whether its work array is on the stack, and so near a scalar that is.
WHERE = """
subroutine place(n)
  real :: w(n)
  w = 1
  call report(w, n + 0)
end subroutine
subroutine report(w, n)
  real :: w(n)
  print '(l1)', abs(loc(w) - loc(n)) < 2**23 .and. w(n) == 1
end subroutine
call place(100)
call place(100000)
end
"""


@pytest.mark.parametrize("flags", [[], ["-fstack-arrays"]], ids=["heap", "stack"])
def test_they_work_at_every_size(port, flags):
    files = {"shapes.f90": SHAPES, "unmoved.f90": UNMOVED, "main.f90": MAIN}
    port(files, flags=flags, rtol=1e-12)


@pytest.mark.parametrize(
    ("flags", "on_stack"), [("-O2", "TF"), ("-Ofast", "TF"), ("-Ofast -finit-real=nan", "FF")]
)
def test_only_large_ones_leave_the_stack(tmp_path, flags, on_stack):
    write_files(tmp_path, {"where.f90": WHERE})
    run(["kgen-gfortran", *flags.split(), "-Wk,--kernel-target=cpu", "where.f90"], tmp_path)
    assert "".join(run(["./a.out"], tmp_path).stdout.split()) == on_stack


DEEP = """
module chain
  type link
  contains
    procedure :: down
  end type
contains
  recursive integer function down(self, depth, n) result(total)
    class(link) :: self
    integer :: depth, w(n)
    w = depth
    total = 0
    if (depth > 0) total = self%down(depth - 1, n)
    total = total + w(n)
  end function
  subroutine unmarked(depth, n, total)
    integer :: depth, total, w(n)
    w = depth
    if (depth > 0) call again(depth - 1, n, total)
    total = total + w(n)
  end subroutine
  subroutine again(depth, n, total)
    integer :: depth, total
    call unmarked(depth, n, total)
  end subroutine
end module
use chain
type(link) :: first
integer :: total = 0
call unmarked(5000, 4, total)
print *, total, first%down(5000, 4)
end
"""


def test_deep_recursion_fits_the_stack(tmp_path):
    write_files(tmp_path, {"deep.f90": DEEP})
    run(["kgen-gfortran", "-O2", "-frecursive", "-Wk,--kernel-target=cpu", "deep.f90"], tmp_path)
    assert run(["./a.out"], tmp_path).stdout.split() == ["12502500"] * 2


# gfortran makes large arrays of constant size static, and old programs count on that.
STATIC = """
module kinds
  type table
    real :: fixed(90000)
  end type
end module
subroutine count_calls(t, text, known, is_first)
  use kinds
  type(table) :: t
  character(90000) :: text
  real :: known(90000, 2)
  logical :: is_first
  integer :: a(size(t%fixed)), b(len(text)), c(size(known(:, 1)))
  do i = 1, 90000 ! device
    a(i) = merge(0, a(i), is_first) + 1
    b(i) = merge(0, b(i), is_first) + 2
    c(i) = merge(0, c(i), is_first) + 3
  end do
  print *, a(7), b(7), c(7)
end subroutine
use kinds
type(table) :: t
character(90000) :: text
real :: known(90000, 2)
real, allocatable :: other(:)
do k = 1, 3
  call count_calls(t, text, known, k == 1)
  allocate(other(90000), source=7.0)
  print *, other(k)
  deallocate(other)
end do
end
"""


def test_an_inquiry_with_a_constant_answer_makes_no_array_automatic(port):
    assert port(STATIC).stdout.split()[-4:-1] == ["3", "6", "9"]
