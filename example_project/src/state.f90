!> The model's fields and their initial values.
module state
  use grid, only: dp, depth, width, n, rows, rows_before, dx, fill_halo
  implicit none
  private
  public :: h, u, v, initialise_state

  real(dp), allocatable :: h(:, :) ! thickness of the water, at cell centres
  real(dp), allocatable :: u(:, :) ! eastward velocity, on western faces
  real(dp), allocatable :: v(:, :) ! northward velocity, on southern faces

contains

  !> Water at rest, with two mounds and a hollow that will spread as waves.
  subroutine initialise_state()
    real(dp), parameter :: radius = 0.03_dp
    real(dp) :: x, y
    integer :: i, j

    allocate (h(0:n + 1, 0:rows + 1), u(0:n + 1, 0:rows + 1), v(0:n + 1, 0:rows + 1))
    u = 0
    v = 0
    do j = 0, rows + 1
      do i = 0, n + 1
        x = (i - 0.5_dp) * dx / width
        y = (rows_before + j - 0.5_dp) * dx / width
        h(i, j) = depth &
          + 3.0_dp * exp(-((x - 0.35_dp)**2 + (y - 0.40_dp)**2) / radius**2) &
          + 2.0_dp * exp(-((x - 0.62_dp)**2 + (y - 0.66_dp)**2) / radius**2) &
          - 2.5_dp * exp(-((x - 0.68_dp)**2 + (y - 0.30_dp)**2) / radius**2)
      end do
    end do
    call fill_halo(h)
  end subroutine initialise_state

end module state
