!> The rotating shallow-water equations in vector-invariant form: Sadourny's
!> enstrophy-conserving scheme in space, and three Runge-Kutta stages in time.
module dynamics
  use grid, only: dp, gravity, coriolis, n, rows, dx, dt, fill_halo
  use state, only: h, u, v
  implicit none
  private
  public :: initialise_dynamics, advance

  real(dp), allocatable, dimension(:, :) :: h_start, u_start, v_start
  real(dp), allocatable, dimension(:, :) :: flux_x, flux_y, bernoulli, vorticity

contains

  subroutine initialise_dynamics()
    allocate (h_start(n, rows), u_start(n, rows), v_start(n, rows))
    allocate (flux_x(0:n + 1, 0:rows + 1), source=0.0_dp)
    allocate (flux_y, bernoulli, vorticity, source=flux_x)
  end subroutine initialise_dynamics

  subroutine advance()
    integer :: stage

    h_start(:, :) = h(1:n, 1:rows)
    u_start(:, :) = u(1:n, 1:rows)
    v_start(:, :) = v(1:n, 1:rows)
    do stage = 1, 3
      call compute_fluxes()
      call fill_halo(flux_x)
      call fill_halo(flux_y)
      call fill_halo(bernoulli)
      call fill_halo(vorticity)
      call update_fields(dt / (4 - stage))
      call fill_halo(h)
      call fill_halo(u)
      call fill_halo(v)
    end do
  end subroutine advance

  !> Mass fluxes on faces, the Bernoulli function at centres and potential vorticity at corners.
  subroutine compute_fluxes()
    real(dp) :: kinetic, curl, corner_thickness
    integer :: i, j

    do j = 1, rows
      do i = 1, n
        flux_x(i, j) = 0.5_dp * (h(i - 1, j) + h(i, j)) * u(i, j)
        flux_y(i, j) = 0.5_dp * (h(i, j - 1) + h(i, j)) * v(i, j)
        kinetic = 0.25_dp * (u(i, j)**2 + u(i + 1, j)**2 + v(i, j)**2 + v(i, j + 1)**2)
        bernoulli(i, j) = gravity * h(i, j) + kinetic
        curl = (v(i, j) - v(i - 1, j) - u(i, j) + u(i, j - 1)) / dx
        corner_thickness = 0.25_dp * (h(i - 1, j - 1) + h(i, j - 1) + h(i - 1, j) + h(i, j))
        vorticity(i, j) = (coriolis + curl) / corner_thickness
      end do
    end do
  end subroutine compute_fluxes

  subroutine update_fields(interval)
    real(dp), intent(in) :: interval
    real(dp) :: per_cell, turning
    integer :: i, j

    per_cell = interval / dx
    do j = 1, rows
      do i = 1, n
        h(i, j) = h_start(i, j) &
          - per_cell * (flux_x(i + 1, j) - flux_x(i, j) + flux_y(i, j + 1) - flux_y(i, j))

        turning = 0.125_dp * (vorticity(i, j) + vorticity(i, j + 1)) &
          * (flux_y(i - 1, j) + flux_y(i, j) + flux_y(i - 1, j + 1) + flux_y(i, j + 1))
        u(i, j) = u_start(i, j) + interval * turning &
          - per_cell * (bernoulli(i, j) - bernoulli(i - 1, j))

        turning = 0.125_dp * (vorticity(i, j) + vorticity(i + 1, j)) &
          * (flux_x(i, j - 1) + flux_x(i + 1, j - 1) + flux_x(i, j) + flux_x(i + 1, j))
        v(i, j) = v_start(i, j) - interval * turning &
          - per_cell * (bernoulli(i, j) - bernoulli(i, j - 1))
      end do
    end do
  end subroutine update_fields

end module dynamics
