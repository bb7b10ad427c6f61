"""Work arrays that every iteration fills before it reads them."""

from support.porting import Port, PortResult


def assert_parallel_over(result: PortResult, line: int, counter: str) -> None:
    """An inner loop alone would also put the nest on the device."""
    message = result.remark_at(line).message
    assert counter in message.split("parallel over ")[1].split(", with")[0].split(", "), message
    assert "reordered or split" not in message


def test_small_and_large_work_arrays(port: Port) -> None:
    result = port("""
subroutine work(g, m, n)
  integer :: m, n, g(m, n), small(3), square(2, 0:1), column(0:m), i, j
  integer, allocatable :: heap(:)
  allocate (heap(m))
  do j = 1, n ! device
    do i = 1, 3
      small(i) = g(i, j) + i * j
    end do
    square = j
    square(2, mod(j, 2)) = small(1 + mod(j, 3))
    g(1, j) = sum(square) + small(2)
  end do
  do j = 1, n ! device
    column(0) = j
    do i = 1, m
      column(i) = mod(3 * column(i - 1) + g(i, j), 1000)
    end do
    heap(:) = column(m:1:-1)
    do i = 1, m
      g(i, j) = heap(i) - column(i - 1)
    end do
  end do
end subroutine
program main
  integer :: g(300, 40) = 1
  call work(g, 300, 40)
  print *, g(1, :), g(::7, 17), g(300, :)
end program
""")
    assert_parallel_over(result, 6, "j")
    assert_parallel_over(result, 14, "j")


def test_work_arrays_that_are_read_afterwards(port: Port) -> None:
    result = port("""
program main
  integer :: g(20, 30) = 1, w(25) = -1, few(2), c, i, j, n
  common /scratch/ c(20)
  n = 20 + command_argument_count()
  do j = 1, 30 ! device
    few = [j, -j]
    do i = 1, n
      w(i) = g(i, j) + i * j
    end do
    do i = 1, n
      g(i, j) = w(n + 1 - i) + few(1 + mod(i, 2))
    end do
  end do
  print *, w, few
  do j = 30, 1, -1 ! device
    c(1) = j
    do i = 2, 20
      c(i) = c(i - 1) + g(i, j)
    end do
    g(:, j) = c
  end do
  call show
  do j = 1, 20
    do i = 1, 21 - j ! the last iteration writes least
      w(i) = g(i, j)
    end do
    g(1, j) = sum(w(1:21 - j))
  end do
  print *, w
  do j = 1, 30
    if (mod(j, 4) == 0) then
      w(1:20) = g(:, j)
      g(:, j) = w(20:1:-1)
    end if
  end do
  print *, w, g
end program
subroutine show
  common /scratch/ k(20)
  print *, k
end subroutine
""")
    assert_parallel_over(result, 6, "j")
    assert_parallel_over(result, 16, "j")


def test_work_arrays_that_carry_values(port: Port) -> None:
    port("""
program main
  integer :: g(12, 30), w(0:12), i, j
  g = 2 ! device
  w = 5 ! device
  do j = 1, 30
    do i = 1, 12
      w(i) = g(i, j) + i * j
    end do
    do i = 1, 12
      g(i, j) = w(i) - w(i - 1) ! w(0) comes from before the loop
    end do
  end do
  print *, w, g
  do j = 1, 30
    do i = 1, 12
      if (mod(i + j, 5) == 0) w(i) = j
    end do
    g(:, j) = g(:, j) + w(12:1:-1)
  end do
  print *, w, g
  do j = 1, 30
    do i = 1, 12
      w(i - 1) = j * i
      g(i, j) = g(i, j) + w(i)
    end do
  end do
  print *, w, g
  do j = 1, 30
    w(mod(j, 3)) = j
    g(1, j) = w(0) + w(1) + w(2)
  end do
  print *, w, g
end program
""")


def test_a_work_array_that_each_scheme_fills_in_its_own_branch(port: Port) -> None:
    result = port("""
subroutine step(g, n, scheme)
  integer :: n, scheme, g(4, n), w(4), i, j
  do j = 1, n ! device
    if (scheme == 1) then
      w = g(:, j) + j
    else if (scheme == 2) then
      w = 2 * g(4:1:-1, j)
    end if
    do i = 2, 4
      g(i, j) = g(i - 1, j) + w(i - 1) - w(i)
    end do
  end do
end subroutine
program main
  integer :: g(4, 3000) = 1
  call step(g, 3000, 1)
  call step(g, 3000, 2)
  print *, g(:, ::700)
end program
""")
    assert_parallel_over(result, 4, "j")


def test_a_work_row_whose_edge_is_filled_point_by_point(port: Port) -> None:
    result = port("""
subroutine step(g, m, n, first, inner)
  integer :: m, n, first, inner, g(m, n), flux(m), i, j
  do j = 1, n ! device
    do i = inner, m
      flux(i) = g(i, j) + g(i - 1, j) * g(i - 2, j)
    end do
    do i = first, inner - 1
      if (i == 1) flux(i) = j
      if (i == 2) flux(i) = g(1, j) - j
    end do
    do i = first, m - 1
      g(i, j) = flux(i + 1) - flux(i)
    end do
  end do
end subroutine
program main
  integer :: g(50, 300) = 2
  call step(g, 50, 300, 1, 3)
  print *, g(:4, ::70)
end program
""")
    assert_parallel_over(result, 4, "j")


def test_a_gather_sees_the_stores_before_it(port: Port) -> None:
    port("""
program main
  real :: a(4, 600), held(4)
  integer :: back(4) = [4, 3, 2, 1]
  a = reshape([(j, j = 1, 2400)], [4, 600])
  do j = 1, 600 ! device
    a(:, j) = a(:, j) + 1
    held = a(back, j)
    a(:, j) = held
  end do
  print *, a(:, 7)
end program
""")
