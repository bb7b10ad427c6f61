! Programs that tempt the runtime into a bad choice. Arguments: CASE ROWS COLUMNS STEPS SECONDS.
! With SECONDS above 0 it runs that long, and prints the steps a second of the second half.
program awkward
  use awkward_loops
  implicit none
  character(32) :: name, word
  real(8), allocatable :: u(:, :), v(:, :)
  real(8) :: seconds, half_time
  integer :: rows, columns, steps, step, half_steps, i, j, checked = 0

  call get_command_argument(1, name)
  rows = int(argument(2))
  columns = int(argument(3))
  steps = int(argument(4))
  seconds = argument(5)
  half_time = now()
  allocate(u(rows, columns), v(rows, columns))
  do j = 1, columns
    do i = 1, rows
      u(i, j) = 1 + mod(7 * i + 3 * j, 11) / 11d0
      v(i, j) = 1
    end do
  end do

  if (seconds > 0) then
    call run_until(seconds / 2, half_steps)
    half_time = now()
    call run_until(half_time + seconds / 2, steps)
    print *, steps / (now() - half_time)
  else
    do step = 1, steps
      call take_step()
    end do
    print *, u(rows / 2, (columns + 1) / 2), v(2, (columns + 1) / 2), checked
  end if

contains

  subroutine take_step()
    integer :: k
    select case (name)
    case ('tiny_calls')
      do k = 1, 100000
        call blend(rows, u(:, 1 + iand(k, 7)), v(:, 1 + iand(k, 15)))
      end do
    case ('tiny_loops')
      call blend_in_place(100000, rows - 8, u(:, 1), v(:, 1))
    case ('small_sites')
      call smooth(u, v)
      do k = 2, columns
        call blend(rows, v(:, k - 1), v(:, k))
        if (v(1, k) < 0) exit
      end do
      call smooth(v, u)
    case ('host_reads')
      call smooth(u, v)
      checked = max(checked, first_bad(size(v), v))
      call smooth(v, u)
      checked = max(checked, first_bad(size(u), u))
    case ('host_writes')
      call smooth(u, v)
      call damp_until_bad(size(v), v)
      call smooth(v, u)
      call damp_until_bad(size(u), u)
    case ('temporaries')
      call smooth_through_temporary(u)
    case ('work_arrays')
      do k = 1, 10000
        call mix_column(rows, u(:, 1 + iand(k, 7)))
      end do
    case ('allocations')
      do k = 1, 10000
        call mix_allocated_column(rows, u(:, 1 + iand(k, 7)))
      end do
    case ('triangle')
      call substitute(u, v(:, (columns + 1) / 2))
    case ('early_exit')
      do k = 1, 1000
        if (has_positive(u)) checked = checked + 1
        call blend(64, u(:, 1), v(:, 1))
      end do
    case ('rare_branch')
      call repair(u)
      call damp_until_bad(size(u), u)
    case ('sums')
      call normalise(size(u), u, v)
    case ('physics')
      call react(u)
      checked = max(checked, first_bad(size(u), u))
    case ('stencil')
      call smooth(u, v)
      call smooth(v, u)
    case default
      call get_command_argument(1, word)
      error stop 'no case is called ' // trim(word)
    end select
  end subroutine

  ! Reading the clock waits for the device, so it is read about once a millisecond.
  subroutine run_until(time, taken)
    real(8), intent(in) :: time
    integer, intent(out) :: taken
    real(8) :: before, after
    integer :: batch, next_reading
    taken = 0
    batch = 1
    next_reading = 1
    after = now()
    do while (taken == 0 .or. after < time)
      call take_step()
      taken = taken + 1
      if (taken < next_reading) cycle
      before = after
      after = now()
      if (after - before < 1d-3) batch = 2 * batch
      if (after - before > 1d-2) batch = max(1, batch / 2)
      next_reading = taken + batch
    end do
  end subroutine

  real(8) function argument(number)
    integer, intent(in) :: number
    call get_command_argument(number, word)
    read (word, *) argument
  end function

  real(8) function now()
    integer(8), save :: start = -1
    integer(8) :: count, rate
    call system_clock(count, rate)
    if (start < 0) start = count
    now = real(count - start, 8) / rate
  end function
end program
