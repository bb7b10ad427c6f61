! The loops of awkward.f90, in a file of their own so that calls stay calls.
module awkward_loops
  implicit none
contains
  subroutine blend(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(n)
    integer :: i
    do i = 1, n
      y(i) = 0.5d0 * y(i) + 0.25d0 * x(i)
    end do
  end subroutine

  ! Each pass needs the one before, so only the inner loop is parallel.
  subroutine blend_in_place(passes, n, x, y)
    integer, intent(in) :: passes, n
    real(8), intent(in) :: x(:)
    real(8), intent(inout) :: y(:)
    integer :: pass, i
    do pass = 1, passes
      do i = 1, n
        y(i) = 0.5d0 * y(i) + 0.25d0 * x(i + iand(pass, 7))
      end do
      if (y(1) < -1) exit
    end do
  end subroutine

  subroutine smooth(u, v)
    real(8), intent(in), contiguous :: u(:, :)
    real(8), intent(inout), contiguous :: v(:, :)
    integer :: i, j
    do j = 2, size(u, 2) - 1
      do i = 2, size(u, 1) - 1
        v(i, j) = 0.2d0 * (u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))
      end do
    end do
    do j = 1, size(u, 2)
      v(1, j) = v(2, j)
    end do
  end subroutine

  subroutine smooth_through_temporary(u)
    real(8), intent(inout), contiguous :: u(:, :)
    real(8) :: work(size(u, 1), size(u, 2))
    work = u
    call smooth(work, u)
  end subroutine

  subroutine mix_column(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8) :: weight(n), flux(0:n)
    weight = 1 / (4 + x * x)
    flux(0) = 0
    flux(1:) = weight * x
    x = x + flux(:n - 1) - flux(1:) + 1d-3
  end subroutine

  subroutine mix_allocated_column(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8), allocatable :: flux(:)
    allocate(flux(0:n))
    flux(0) = 0
    flux(1:) = x / (4 + x * x)
    x = x + flux(:n - 1) - flux(1:) + 1d-3
  end subroutine

  ! Runs of every size, each with a little serial work between.
  subroutine substitute(u, x)
    real(8), intent(in), contiguous :: u(:, :)
    real(8), intent(inout), contiguous :: x(:)
    integer :: j, n
    do j = 1, size(u, 2)
      n = size(x) * j / size(u, 2)
      x(:n) = 0.5d0 * x(:n) + 0.25d0 * u(:n, 1 + iand(j, 3))
      if (x(1) < 0) return
    end do
  end subroutine

  ! The host stops at the first element, and a kernel cannot.
  logical function has_positive(u)
    real(8), intent(in), contiguous :: u(:, :)
    has_positive = any(u > 0)
  end function

  subroutine repair(u)
    real(8), intent(inout), contiguous :: u(:, :)
    where (u < 0) u = exp(u) * log(2 - u) + sin(u)**2 * atan(u)
  end subroutine

  subroutine react(u)
    real(8), intent(inout), contiguous :: u(:, :)
    integer :: i, j
    do j = 1, size(u, 2)
      do i = 1, size(u, 1)
        u(i, j) = 0.9d0 * u(i, j) + 0.1d0 * exp(-u(i, j)) * sqrt(1 + u(i, j))
      end do
    end do
  end subroutine

  subroutine normalise(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(n)
    real(8) :: scale
    scale = sum(x) / dot_product(x, y + 1)
    y = scale * (y + x)
  end subroutine

  ! These two stop at a bad value, and so are serial.
  integer function first_bad(n, x)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    do first_bad = 1, n
      if (x(first_bad) < 0) return
    end do
  end function

  subroutine damp_until_bad(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: i
    do i = 1, n
      if (x(i) < 0) return
      x(i) = 0.99d0 * x(i) + 0.01d0
    end do
  end subroutine
end module
