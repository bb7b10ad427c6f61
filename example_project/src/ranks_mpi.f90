!> Each MPI rank has a band of rows. Messages go straight from the model's arrays.
module ranks
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use mpi_f08
  implicit none
  private
  public :: rank, rank_count, start_ranks, stop_ranks, exchange_rows, total, greatest, gathered

  integer, protected :: rank, rank_count

contains

  subroutine start_ranks()
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, rank_count)
  end subroutine start_ranks

  subroutine stop_ranks()
    call MPI_Finalize()
  end subroutine stop_ranks

  subroutine exchange_rows(field, n, rows)
    integer, intent(in) :: n, rows
    real(dp), intent(inout) :: field(0:n + 1, 0:rows + 1)
    integer :: north, south

    north = modulo(rank + 1, rank_count)
    south = modulo(rank - 1, rank_count)
    call MPI_Sendrecv(field(:, rows), n + 2, MPI_REAL8, north, 0, &
      field(:, 0), n + 2, MPI_REAL8, south, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(field(:, 1), n + 2, MPI_REAL8, south, 0, &
      field(:, rows + 1), n + 2, MPI_REAL8, north, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine exchange_rows

  real(dp) function total(part)
    real(dp), intent(in) :: part

    call MPI_Allreduce(part, total, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
  end function total

  real(dp) function greatest(candidate)
    real(dp), intent(in) :: candidate

    call MPI_Allreduce(candidate, greatest, 1, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD)
  end function greatest

  !> The field of the whole ocean with its halo, on rank 0.
  function gathered(field) result(whole)
    real(dp), intent(in), contiguous :: field(:, :)
    real(dp), allocatable :: whole(:, :)
    integer :: counts(0:rank_count - 1), starts(0:rank_count - 1), side, first, last, sent, r

    side = size(field, 1)
    first = merge(1, 2, rank == 0)
    last = size(field, 2) - merge(0, 1, rank == rank_count - 1)
    sent = side * (last - first + 1)
    call MPI_Allgather(sent, 1, MPI_INTEGER, counts, 1, MPI_INTEGER, MPI_COMM_WORLD)
    starts = [(sum(counts(:r - 1)), r = 0, rank_count - 1)]
    allocate (whole(side, merge(side, 1, rank == 0)))
    call MPI_Gatherv(field(:, first:last), sent, MPI_REAL8, whole, counts, starts, MPI_REAL8, &
      0, MPI_COMM_WORLD)
  end function gathered

end module ranks
