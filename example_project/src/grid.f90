!> A square, doubly periodic ocean on an Arakawa C grid, with one halo cell on each side.
module grid
  use, intrinsic :: iso_fortran_env, only: real64
  use ranks, only: rank, rank_count, exchange_rows
  implicit none
  private
  public :: dp, gravity, coriolis, depth, width, n, rows, rows_before, dx, dt, set_up_grid, fill_halo

  integer, parameter :: dp = real64
  real(dp), parameter :: gravity = 9.81_dp ! m/s^2
  real(dp), parameter :: coriolis = 1.0e-4_dp ! 1/s
  real(dp), parameter :: depth = 100.0_dp ! m, at rest
  real(dp), parameter :: width = 2.0e6_dp ! m

  integer :: n ! cells along each side
  integer :: rows, rows_before ! of this rank, and of the ranks south of it
  real(dp) :: dx, dt

contains

  subroutine set_up_grid(cells)
    integer, intent(in) :: cells
    real(dp), parameter :: courant_number = 0.25_dp

    if (cells < rank_count) error stop 'there are more ranks than rows'
    n = cells
    rows_before = n * rank / rank_count
    rows = n * (rank + 1) / rank_count - rows_before
    dx = width / n
    dt = courant_number * dx / sqrt(gravity * depth)
  end subroutine set_up_grid

  subroutine fill_halo(field)
    real(dp), intent(inout) :: field(0:n + 1, 0:rows + 1)
    integer :: j

    do j = 1, rows
      field(0, j) = field(n, j)
      field(n + 1, j) = field(1, j)
    end do
    call exchange_rows(field, n, rows)
  end subroutine fill_halo

end module grid
