!> One process, which has every row. ranks_mpi.f90 takes its place in a build with MPI.
module ranks
  use, intrinsic :: iso_fortran_env, only: dp => real64
  implicit none
  private
  public :: rank, rank_count, start_ranks, stop_ranks, exchange_rows, total, greatest, gathered

  integer, parameter :: rank = 0, rank_count = 1

contains

  subroutine start_ranks()
  end subroutine start_ranks

  subroutine stop_ranks()
  end subroutine stop_ranks

  subroutine exchange_rows(field, n, rows)
    integer, intent(in) :: n, rows
    real(dp), intent(inout) :: field(0:n + 1, 0:rows + 1)
    integer :: i

    do i = 0, n + 1
      field(i, 0) = field(i, rows)
      field(i, rows + 1) = field(i, 1)
    end do
  end subroutine exchange_rows

  real(dp) function total(part)
    real(dp), intent(in) :: part

    total = part
  end function total

  real(dp) function greatest(candidate)
    real(dp), intent(in) :: candidate

    greatest = candidate
  end function greatest

  function gathered(field) result(whole)
    real(dp), intent(in) :: field(:, :)
    real(dp), allocatable :: whole(:, :)

    allocate (whole, source=field)
  end function gathered

end module ranks
