!> A square, doubly periodic ocean on an Arakawa C grid, with one halo cell on each side.
module grid
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private
  public :: dp, gravity, coriolis, depth, width, n, dx, dt, set_up_grid, fill_halo

  integer, parameter :: dp = real64
  real(dp), parameter :: gravity = 9.81_dp ! m/s^2
  real(dp), parameter :: coriolis = 1.0e-4_dp ! 1/s
  real(dp), parameter :: depth = 100.0_dp ! m, at rest
  real(dp), parameter :: width = 2.0e6_dp ! m

  integer :: n ! cells along each side
  real(dp) :: dx, dt

contains

  subroutine set_up_grid(cells)
    integer, intent(in) :: cells
    real(dp), parameter :: courant_number = 0.25_dp

    n = cells
    dx = width / n
    dt = courant_number * dx / sqrt(gravity * depth)
  end subroutine set_up_grid

  subroutine fill_halo(field)
    real(dp), intent(inout) :: field(0:n + 1, 0:n + 1)
    integer :: i, j

    do j = 1, n
      field(0, j) = field(n, j)
      field(n + 1, j) = field(1, j)
    end do
    do i = 0, n + 1
      field(i, 0) = field(i, n)
      field(i, n + 1) = field(i, 1)
    end do
  end subroutine fill_halo

end module grid
