"""The shapes of loops, and the values that they leave behind."""

from support.porting import Port


def test_imperfect_nests_with_serial_loops_and_branches(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: g(12, 10) = 0, edge(10), tri(12, 12) = 0, i, j, k, t, step
  do j = 1, 10 ! device
    t = j * j
    edge(j) = t
    do i = 1, 12
      g(i, j) = t + i
      k = 0
      do while (g(i, j) > 9)
        g(i, j) = g(i, j) / 2
        k = k + 1
      end do
      if (k > 2) then
        g(i, j) = -k
      else if (k == 1) then
        g(i, j) = 100
      end if
    end do
    edge(j) = edge(j) + g(12, j)
  end do
  print *, i, j, k, t
  do j = 1, 12 ! device
    do i = j, min(12, j + edge(1) / 4), 2
      tri(i, j) = i - j + 1
    end do
  end do
  print *, i, j
  do step = 1, 3 ! host
    do i = 2, 11 ! device
      g(i, 1) = g(i - 1, 2) + g(i + 1, 2)
    end do
    g(:, 2) = g(12:1:-1, 1) + step ! device
  end do
  print *, g, edge, tri, step, i
end program
""")


def test_select_case_exit_and_cycle(port: Port) -> None:
    port("""
program main
  implicit none
  integer, parameter :: seven = 7
  integer :: a(30), g(12, 10), i, j, k
  do i = 1, 30 ! device
    a(i) = 0
    pick: select case (i - 10)
    case (:-8)
      a(i) = 1
    case default pick
      a(i) = 2
      if (i > 28) exit pick
      a(i) = 3
    case (-3, 0:2, seven)
      cycle
    case (5:4)
      a(i) = 4
    case (10)
    case (12:13)
      select case (i > 22)
      case (.true.)
        a(i) = 5
      end select
    end select pick
    check: block
      if (mod(i, 2) == 0) exit check
      a(i) = a(i) + 10
    end block check
  end do
  g = 0 ! device
  columns: do j = 1, 10 ! device
    rows: do i = 1, 12
      do k = 1, 5
        if (k == i) cycle rows
        if (i + k > j + 6) exit rows
        if (i * k == 24) cycle columns
        g(i, j) = g(i, j) + k
      end do
    end do rows
    g(1, j) = 100 * i + k
  end do columns
  print *, i, j, k
  do i = 1, 30 ! host
    if (a(i) == 5) exit
    a(i) = -a(i)
  end do
  print *, i, a, g
end program
""")


def test_bounds_steps_and_counters(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: a(-50:50) = 0, i, j, n, zero, step
  integer(1) :: small
  integer(8) :: big
  zero = command_argument_count()
  do step = -7, 7, 7
    do i = -5 * step, 5 * step + 11, step + 1 ! device
      a(i) = a(i) + step
    end do
    print *, i
  end do
  n = 30
  do i = 1, n ! device
    n = i - 9 ! the trip count was fixed on entry
    a(i) = n
  end do
  print *, i, n
  do i = a(1), a(20) ! device
    a(i) = a(i) + 50
  end do
  do i = i - 30, i ! device
    a(i) = a(i) + 1
  end do
  do small = -120, 120, 6 ! device
    a(small / 6) = a(small / 6) + small
  end do
  do big = 5000000000_8, 5000000030_8 + zero ! device
    a(big - 5000000000_8) = a(big - 5000000000_8) + int(big / 7)
  end do
  do j = huge(0) - 21, huge(0) - 1 + zero ! device
    a(huge(0) - j) = mod(j, 1000)
  end do
  print *, i, small, big, j
  do i = -2000000000, 1900000000 + zero, 100000000 ! device
    a(i / 100000000) = a(i / 100000000) + i / 1000
  end do
  print *, i, a
end program
""")


def test_last_values_of_loops_that_may_not_run(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: g(12, 12) = 0, i, j, k, t, hit, m, n
  real :: x
  do m = 0, 12, 12
    do n = -3, 12, 15
      i = -1; j = -2; k = -3; t = -4; hit = -5; x = -6
      do j = 1, m ! device
        t = j
        do i = 1, n
          x = i + 0.5 * j
          if (mod(i * j, 35) == 0) hit = 100 * i + j
          do k = j, 6
            g(i, j) = g(i, j) + k
          end do
        end do
      end do
      print *, i, j, k, t, hit, x
    end do
  end do
  print *, g
end program
""")


def test_scalars_that_are_read_later_in_less_obvious_ways(port: Port) -> None:
    port("""
module seen
  integer :: global
contains
  subroutine fill(a, dummy)
    integer :: a(12), dummy, i, common_one, listed
    integer, target :: aimed
    integer, pointer :: p
    integer :: kept = 0
    common /c/ common_one
    namelist /group/ listed
    print *, kept
    p => aimed
    do i = 1, 12 ! device
      global = i + 1; dummy = i + 2; common_one = i + 3; listed = i + 4; aimed = i + 5; kept = i + 6
      a(i) = global + dummy + common_one + listed + aimed + kept
    end do
    write (*, group)
    print *, p
  end subroutine
  integer function last(a)
    integer :: a(12), i
    do i = 1, 12 ! device
      last = a(i)
      a(i) = last + 1
    end do
  end function
end module
program main
  use seen
  integer :: a(12), d, c, t, u, pass, again, twin(1)
  common /c/ c
  equivalence (again, twin)
  call fill(a, d)
  call fill(a, d)
  print *, global, d, c, last(a)
  t = 0
  u = 0
  do pass = 1, 2
    print *, t
    do i = 1, 12 ! device
      t = a(i)
      again = t
      a(i) = t + again
    end do
  end do
10 print *, u, twin
  do i = 1, 12 ! device
    u = a(i)
    a(i) = u + 1
  end do
  pass = pass + 1
  if (pass < 5) go to 10
end program
""")


def test_conditionally_set_and_carried_scalars(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: a(30), b(30), i, k, t, previous
  logical :: on
  on = command_argument_count() == 0
  do i = 1, 30 ! device
    if (mod(i, 2) == 0) then
      t = i
    else
      t = -i
    end if
    a(i) = t
  end do
  do i = 1, 30 ! device
    if (a(i) > 10) t = a(i) * 2
    b(i) = 0
    if (a(i) > 10) b(i) = t
  end do
  print *, t, b
  do i = 1, 30 ! device
    if (.not. on) t = a(i)
    b(i) = b(i) + t
  end do
  do i = 1, 30 ! host
    do k = 1, mod(i, 3)
      t = k + i
    end do
    b(i) = b(i) + t
  end do
  previous = 7
  do i = 1, 30
    b(i) = b(i) + previous
    previous = a(i)
  end do
  do i = 1, 30 ! host
    if (a(i) > 10) t = a(i)
    a(i) = -a(i)
    if (a(i) > 10) b(i) = t
  end do
  print *, a, b, t, previous
end program
""")


def test_induction_variables(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: a(200) = 0, i, j, k, m, n
  real :: x, y(30)
  n = 12 + command_argument_count()
  k = 0
  m = 201
  do i = 1, 30 ! device
    k = k + 2
    a(k) = m
    m = m - n
    k = k + 1
    a(k) = -i
  end do
  print *, k, m, a
  k = 3
  do j = 1, 10 ! device
    do i = 1, n
      k = k + 1
      a(k) = 100 * i + j
    end do
  end do
  print *, k, a
  k = 0
  do j = 1, 12
    do i = 1, j
      k = k + 1
      a(k) = i - j
    end do
  end do
  print *, k, a
  k = 0
  do i = 1, 30 ! host
    if (a(i + 100) > 500) k = k + 1
    a(k + 1) = i
  end do
  x = 0
  do i = 1, 30 ! host
    x = x + 0.1 ! rounding makes this differ from 0.1 * i
    y(i) = x
  end do
  print *, k, a, y
end program
""")


def test_grids_with_more_blocks_than_an_axis_allows(port: Port) -> None:
    port("""
program main
  implicit none
  call sweep(1, 1100000, 1)
  call sweep(1, 1, 600000)
  call sweep(130, 66000, 1)
  call sweep(33, 3, 66000)
contains
  subroutine sweep(l, m, n)
    integer :: l, m, n, i, j, k
    integer(1), allocatable :: g(:, :, :)
    integer(8) :: total
    allocate (g(l, m, n), source=1_1)
    do k = 1, n ! device
      do j = 1, m
        do i = 1, l
          g(i, j, k) = g(i, j, k) + int(mod(i + 3 * j + 7 * k, 101), 1)
        end do
      end do
    end do
    total = sum(int(g, 8)) ! device
    print *, total, g(l, m, n)
  end subroutine
end program
""")


def test_nests_of_rank_four_and_more(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: four(3, 0:3, 2, 5), seven(2, 3, 1, 2, 3, 2, 2), ten(2, 1, 2, 1, 2, 1, 2, 1, 2, 3)
  integer :: i, j, k, l, m, n, o
  do i = 1, 3 ! device
    do l = 5, 1, -1
      do j = 0, 3
        do k = 1, 2
          four(i, j, k, l) = i + 10 * j + 100 * k + 1000 * l
        end do
      end do
    end do
  end do
  do concurrent (i = 1:2, j = 1:3, k = 1:1, l = 1:2, m = 1:3, n = 1:2, o = 1:2) ! device
    seven(i, j, k, l, m, n, o) = four(j, m, l, i + n + o - 1)
  end do
  seven(:, 2:, :, :, :2, :, :) = seven(:, :2, :, :, 2:, :, 2:1:-1) + 1 ! device
  ten = reshape(four, shape(ten)) ! device
  four(:2, :2, :, :2) = sum(seven(:, :, 1, :, :, 1, :), 4) ! device
  print *, four, seven, ten
end program
""")


def test_serial_work_follows_resident_data(port: Port) -> None:
    result = port("""
program main
  implicit none
  real, allocatable :: u(:, :)
  integer :: i, step
  allocate (u(200, 200))
  u = 1 ! device
  do step = 1, 20
    u = u * 0.5 + step ! device
    u(1, 1) = u(2, 1) + u(1, 2) ! device
    u(200, 200) = u(1, 1) - step
    do i = 2, 20 ! device
      u(i, 7) = u(i - 1, 7) * 0.5 + u(i, 7)
    end do
    u(1:4, 9) = u(1:4, 7) ! device
  end do
  print *, u(1:21, 7:9), u(1, 1), u(200, 200)
end program
""")
    for profile in result.profiles.values():
        assert profile["transfers"]["to_host_bytes"] <= 4 * 200 * 200
