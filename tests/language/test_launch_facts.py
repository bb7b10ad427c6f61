"""Loops that are parallel for some arguments only, which each launch must check."""

from support.porting import Port, PortResult


def assert_device_runs(result: PortResult, line: int, count: int) -> None:
    for target, profile in result.profiles.items():
        runs = [site["runs"][target] for site in profile["sites"] if site["line"] == line]
        assert sum(runs) == count, f"line {line} on {target}"


def test_one_array_as_two_dummies(port: Port) -> None:
    routines = """
subroutine add(n, x, y, z)
  integer :: n, x(n), y(n), z(n)
  do i = 1, n ! device
    z(i) = x(i) + 2 * y(i)
    z(i) = z(i) + x(i)
  end do
end subroutine
subroutine smooth(x, y)
  integer, target :: x(:), y(:)
  do i = 2, size(x) ! device
    y(i) = x(i - 1) + x(i)
  end do
end subroutine
subroutine reverse(x, y)
  integer, target :: x(:), y(:)
  y = x(size(x):1:-1) + 1 ! device
end subroutine
"""
    main = """
program main
  use routines
  integer, target :: a(40) = [(i, i = 1, 40)], b(40) = 1
  call add(40, a, a, b)
  call add(20, a, b, a(21))
  call smooth(a, b)
  call smooth(a, a)
  call smooth(a(:20), a(21:))
  call reverse(a, b)
  call reverse(a, a)
  call reverse(b(:30), b(11:))
  print *, a, b
  call add(40, a, b, b)
  print *, b
end program
"""
    module = f"module routines; contains{routines}end module\n"
    result = port({"routines.f90": module, "main.f90": main})
    assert_device_runs(result, 4, 3)
    assert_device_runs(result, 11, 2)


def test_offsets_that_keep_a_halo_apart_from_its_source(port: Port) -> None:
    result = port("""
subroutine halo(a, n, width, from, to)
  integer :: n, width, from, to, a(n)
  do i = 1, width ! device
    a(to + i) = a(from + i) + 1
  end do
end subroutine
subroutine periodic(g, m, n, h)
  integer :: m, n, h, g(1 - h:m + h, n)
  do j = 1, n ! device
    do i = 1, h
      g(1 - i, j) = g(m + 1 - i, j)
      g(m + i, j) = g(i, j)
    end do
  end do
end subroutine
subroutine levels(g, n, old, new)
  integer :: n, old, new, g(n, 2)
  do i = 2, n - 1 ! device
    g(i, new) = g(i - 1, old) + g(i + 1, old)
  end do
end subroutine
program main
  integer :: a(100) = [(i, i = 1, 100)]
  call halo(a, 100, 20, 0, 20)
  call halo(a, 100, 20, 70, 50)
  call halo(a, 100, 20, 30, 30)
  call halo(a, 100, 20, 0, 19)
  call halo(a, 100, 20, 40, 41)
  print *, a
  call periodic(a, 6, 10, 2)
  call periodic(a, 2, 10, 4)
  print *, a
  call levels(a, 50, 1, 2)
  call levels(a, 50, 2, 1)
  call levels(a, 50, 1, 1)
  print *, a
end program
""")
    assert_device_runs(result, 4, 3)
    assert_device_runs(result, 19, 2)


def test_strides_and_switches(port: Port) -> None:
    result = port("""
subroutine strided(a, n, inc)
  integer :: a(*)
  do i = 0, n - 1 ! device
    a(1 + i * inc) = 2 * a(1 + i * inc) + i
  end do
end subroutine
subroutine flat(a, m, n, lda)
  integer :: a(*)
  do j = 1, n ! device
    do i = 1, m
      a(i + (j - 1) * lda) = 2 * a(i + (j - 1) * lda) + j
    end do
  end do
end subroutine
subroutine switched(a, running, scheme)
  integer :: a(200), scheme
  logical :: running
  do i = 2, 200 ! device
    if (running) a(i) = a(i - 1) + 1
    if (scheme == 2) a(i - 1) = a(i) + a(i - 1)
    a(i) = a(i) + 3
  end do
end subroutine
program main
  integer :: a(200) = 1
  call strided(a, 12, 3)
  call strided(a, 12, 0)
  call flat(a, 12, 10, 12)
  call flat(a, 12, 10, 20)
  call flat(a, 12, 10, 11)
  call flat(a, 12, 10, 0)
  print *, a
  call switched(a, .false., 1)
  call switched(a, .true., 1)
  call switched(a, .false., 2)
  print *, a
end program
""")
    assert_device_runs(result, 4, 1)


def test_switches_that_are_text(port: Port) -> None:
    port("""
subroutine turn(way, a)
  character(*) :: way
  integer :: a(12)
  do i = 1, 12 ! device
    if (way == 'up') a(i) = -a(i)
    a(i) = a(i) + len(way)
  end do
  do i = 1, 12 ! device
    select case (way)
    case ('down', 'left')
      a(i) = a(i) * i
    end select
  end do
end subroutine
program main
  integer :: a(12) = 1
  call turn('up  ', a)
  call turn('down', a)
  print *, a
end program
""")


def test_a_scalar_argument_that_is_an_element_of_the_array(port: Port) -> None:
    port("""
module routines
contains
  subroutine scale(a, factor, total)
    integer, target :: a(:), factor, total
    do i = 1, size(a) ! device
      a(i) = a(i) * factor
      total = total + 1
    end do
  end subroutine
end module
program main
  use routines
  integer, target :: a(20) = 2, k = 3, total = 0
  call scale(a, k, total)
  call scale(a, a(5), total)
  call scale(a, k, a(9))
  call scale(a, k, k)
  print *, a, k, total
end program
""")
