"""Recurrences along the contiguous axis, whose rows pass through block memory."""

SWEEPS = """
subroutine sweeps(nx, ny, nz, a, b, c, u, flags, counts)
  real(8) :: a(nx, ny, nz), b(0:, :, :), c(nx, ny, nz), upper(nx), carry
  real :: u(-1:nx + 2, ny * nz, 2)
  logical :: flags(nx, ny * nz)
  integer(2) :: counts(nx, ny * nz)
  do k = 1, nz ! device
    do j = 2, ny
      upper(1) = 0
      a(1, j, k) = b(0, j, k)
      do i = 2, nx
        upper(i) = mod(c(i, j, k) * (2 - upper(i - 1)), 5d0)
        a(i, j, k) = mod(b(i - 1, j, k) + c(i, j - 1, k) * a(i - 1, j, k), 64d0)
      end do
      a(nx, j, k) = a(nx, j, k) + a(2, j, k)
      do i = nx - 1, 1, -1
        a(i, j, k) = mod(a(i, j, k) + upper(i) * a(i + 1, j, k), 64d0)
      end do
    end do
  end do
  do j = 1, ny * nz ! device
    carry = j
    do i = 1, nx
      u(i, j, 1) = mod(u(i - 2, j, 1) + u(i + 2, j, 1) + u(i - 1, j, 1) * u(i, j, 2), 32.)
      if (u(i, j, 1) > 20) u(i, j, 1) = u(i + 1, j, 1)
      carry = mod(carry + u(i, j, 1), 9d0)
      flags(i, j) = carry > 4
    end do
    u(-1, j, 2) = carry
  end do
  do j = 1, ny * nz ! device
    n = 0
    do i = 1, nx
      if (flags(i, j)) counts(i, j) = counts(i, j) + int(n, 2)
      if (i > 1) n = n + counts(i - 1, j) / 16
      n = mod(n + 1, 50)
    end do
  end do
end subroutine
"""
MAIN = """
program main
  implicit none
  interface
    subroutine sweeps(nx, ny, nz, a, b, c, u, flags, counts)
      real(8) :: a(nx, ny, nz), b(0:, :, :), c(nx, ny, nz)
      real :: u(-1:nx + 2, ny * nz, 2)
      logical :: flags(nx, ny * nz)
      integer(2) :: counts(nx, ny * nz)
    end subroutine
  end interface
  real(8), allocatable :: a(:), b(:, :, :), c(:), weights(:)
  real, allocatable :: u(:)
  logical, allocatable :: flags(:)
  integer(2), allocatable :: counts(:)
  integer :: widths(4) = [33, 49, 70, 5], ny = 48, nz = 45, nx, n, i, turn
  do turn = 1, 4
    nx = widths(turn)
    n = nx * ny * nz
    weights = [(mod(i, 101), i = 1, 3 * n + 8 * ny * nz)]
    a = weights(:n); c = mod(weights(7:n + 6), 3d0); u = real(weights)
    b = reshape(weights(:2 * n), [2 * nx, ny, nz])
    flags = a > 0; counts = int(a, 2)
    call sweeps(nx, ny, nz, a, b(2 * nx:1:-2, :, :), c, u, flags, counts)
    print *, sum(a * weights(:n)), sum(u * weights), sum(weights(:n), flags), sum(counts * a)
  end do
end program
"""


def test_sweeps_along_rows(port):
    result = port({"sweeps.f90": SWEEPS, "main.f90": MAIN})
    code = next(unit.opencl for unit in result.units if "sweeps" in unit.opencl)
    kernels = [text for text in code.split("__kernel void ") if "_tile[" in text]
    assert [text.split("_")[2] for text in kernels] == ["line7", "line8", "line21", "line31"]
    assert "_counts[" in kernels[3]  # used under conditions only, so never ahead of time


def test_a_load_stays_behind_a_store_through_another_pointer(port):
    source = """
program main
  real(8), pointer :: x(:, :), y(:, :)
  real :: c(40, 2100)
  allocate (x(40, 2100), source=5d0)
  y => x
  do j = 1, 2100 ! device
    t = j
    do i = 1, 40
      x(i, j) = t
      t = mod(y(i, j) + i, 17d0)
      c(i, j) = t
    end do
  end do
  print *, x(:, 9), c(:, 2100)
end program
"""
    assert any("_tile[" in unit.opencl for unit in port(source).units)
