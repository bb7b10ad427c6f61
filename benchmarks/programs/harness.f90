!> The command line and the clock of the loop benchmarks: NX NY NZ SWEEPS BATCHES FIELD_FILE
module harness
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none

  integer :: nx, ny, nz, sweeps, batches
  character(256) :: field_file ! '-' for none

contains

  subroutine read_command_line()
    nx = integer_argument(1)
    ny = integer_argument(2)
    nz = integer_argument(3)
    sweeps = integer_argument(4)
    batches = integer_argument(5)
    call get_command_argument(6, field_file)
  end subroutine read_command_line

  integer function integer_argument(position) result(number)
    integer, intent(in) :: position
    character(32) :: text

    call get_command_argument(position, text)
    read (text, *) number
  end function integer_argument

  real(real64) function seconds()
    integer(int64) :: count, rate

    call system_clock(count, rate)
    seconds = real(count, real64) / rate
  end function seconds

  !> Taking a result by value makes sure that the sweeps are over before the clock is read.
  subroutine print_sweep_time(start, sample)
    real(real64), value :: start, sample

    print *, (seconds() - start) / sweeps, sample
  end subroutine print_sweep_time

end module harness
