"""Nests that are parallel only in pieces."""

PIVOTS = """
subroutine relax(n, k, first, last, path)
  integer :: n, k, first, last, i, j
  real(8) :: path(n, n)
  do i = first, last ! device
    do j = 1, n
      path(j, i) = min(path(j, i), path(k, i) + path(j, k)) - 1
    end do
  end do
  if (k == 1) print *, i, j
end
subroutine combine(n, i, a, b)
  integer :: n, i, j, k
  real(8) :: a(n, n), b(n, n)
  do j = 1, n ! device
    do k = 1, i - 1
      b(j, i) = b(j, i) + a(k, i) * b(k, j)
    end do
  end do
end
program main
  real(8), allocatable :: a(:, :), b(:, :)
  read *, n
  a = reshape([(mod(i * i, 97), i = 1, n * n)], [n, n])
  b = mod(a, 3.0d0)
  do k = 1, n, 13
    call relax(n, k, 1, n, a)
    call relax(n, k, 14, 27, a)
  end do
  print *, sum(a), sum(a * a)
  a = mod(a, 2.0d0)
  do i = 1, n, 13
    call combine(n, i, a, b)
  end do
  print *, sum(b), sum(b * a)
end
"""

BOTH_WAYS = """
subroutine products(n, m, a, p, r, s, q)
  integer :: n, m, i, j
  real(8) :: a(m, n), p(m), r(n), s(m), q(n)
  do i = 1, n ! device
    q(i) = 0
    do j = 1, m
      s(j) = s(j) + r(i) * a(j, i)
      q(i) = q(i) + a(j, i) * p(j)
    end do
  end do
end
subroutine coupled(n, m, a, s, q)
  integer :: n, m, i, j
  real(8) :: a(m, n), s(m), q(n)
  do i = 1, n ! device
    do j = 1, m
      s(j) = mod(s(j) + q(i), 7.0d0)
      q(i) = q(i) + a(j, i) * s(j)
    end do
  end do
end
program main
  real(8), allocatable :: a(:, :), p(:), r(:), s(:), q(:)
  read *, n, m
  a = reshape([(mod(i * 7, 11), i = 1, n * m)], [m, n])
  p = a(:, 2); s = a(:, 3); r = a(1, :); q = r
  call products(n, m, a, p, r, s, q)
  print *, sum(s * p), sum(q * r)
  call coupled(n, m, a, s, q)
  print *, sum(s * p), sum(q * r)
end
"""


def _most_launches(result, line):
    sites = (site for profile in result.profiles.values() for site in profile["sites"])
    return max(site["launches"] for site in sites if site["line"] == line)


def test_loops_are_split_at_a_pivot(port):
    result = port(PIVOTS, stdin="40")
    assert _most_launches(result, 5) <= 8 * 9
    assert _most_launches(result, 15) <= 4 * 3


def test_sums_along_rows_and_columns_get_a_nest_each(port):
    assert _most_launches(port(BOTH_WAYS, stdin="700 500"), 5) <= 5


def test_an_assignment_that_reads_its_pivot_first_stays_whole(port):
    source = """
subroutine add_row(a, n, k, first, last)
  integer :: first
  real(8) :: a(n, n)
  a(first:last, :) = a(first:last, :) + spread(a(k, :), 1, last - first + 1) ! device
end
program main
  real(8) :: a(40, 40)
  a = reshape([(mod(i * i, 97), i = 1, 1600)], [40, 40])
  call add_row(a, 40, 7, 2, 39)
  print *, sum(a * a)
end
"""
    port(source)
