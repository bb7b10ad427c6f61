"""Scans and wavefronts: loops that have no parallel axis as they stand."""


def test_running_totals_become_scans(port):
    result = port(
        """
subroutine totals(n, first, x, a, b, s)
  integer :: n, first, x(n), a(0:n), b(n), s
  a(first - 1) = 5
  do i = first, n ! device
    a(i) = a(i - 1) + x(i)
  end do
  do i = n, first, -1 ! device
    b(i) = s
    if (x(i) > 3) s = s - x(i)
    x(i) = s
  end do
  print *, i, s, a(n), sum(int(a(first:), 8)), sum(int(b(first:), 8)), sum(int(x, 8))
end subroutine
program main
  integer :: one = 1
  integer, parameter :: n = 300001
  integer :: x(n), a(0:n), b(n), s, peak, sizes(5) = [1, 70, n - 2047, n - 5, n + 1]
  real(8) :: z(n), weight
  do k = 1, 5
    x = [(mod(i * 7, 11), i = one, n)]
    s = k
    call totals(n, sizes(k), x, a, b, s)
  end do
  peak = -1
  do i = 1, n ! device
    peak = max(peak, mod(i * 31, 100003) + i / 3)
    b(i) = peak - i
  end do
  z = 1d0 / b(n)
  do i = 2, n ! device
    z(i) = z(i) + z(i - 1)
  end do
  print *, peak, sum(int(b, 8)), z(77777), z(n)
  weight = 0
  do i = 1, n ! device
    weight = weight + 1d0 / (7 + i)
    z(i) = weight
  end do
  print *, weight, weight == z(n)
  call beyond_its_bounds(n, a)
  print *, a(n - 1)
end program
subroutine beyond_its_bounds(n, a)
  integer :: a(10)
  do i = 2, n ! host
    a(i) = a(i - 1) + 1
  end do
end subroutine
""",
        rtol=1e-10,
    )
    assert all("as a scan" in result.remark_at(line).message for line in (5, 8, 26, 31, 36, 46))


def test_lists_are_gathered_in_order(port):
    port("""
program main
  integer :: one = 1
  integer, parameter :: n = 300, m = 200
  integer :: field(n, m), places(2, n * m), line(n * m), picked(n * m), count, total
  field = reshape([(mod(i * 37, 101), i = one, n * m)], [n, m])
  places = 0; picked = 0; count = 0; total = 0
  do j = 1, m ! device
    do i = 1, n
      if (field(i, j) > 80) then
        count = count + 1
        places(1, count) = i
        places(2, count) = j
      end if
    end do
  end do
  print *, count, places(:, count), sum(places(1, :) * mod([(i, i = one, n * m)], 13))
  line = reshape(field, [n * m])
  count = 1
  do i = 1, n * m ! device
    total = total + line(i)
    if (line(i) < 9) then
      picked(count) = i
      count = count + 2
    end if
  end do
  print *, count, total, sum(picked * mod([(i, i = one, n * m)], 7))
end program
""")


def test_what_only_looks_like_a_scan_stays_serial(port):
    result = port("""
program main
  integer :: one = 1
  integer, parameter :: n = 9000
  integer, target :: x(0:n), y(0:n), s; real :: z(n)
  x = [(mod(i * 7, 11), i = one - 1, n)] ! device
  y = 0; s = 0
  do i = 1, n
    if (mod(s, 3) == 0) s = s + 1
    s = s + x(i)
    y(i) = s
  end do
  print *, s, sum(y)
  s = 1
  do i = 1, n
    y(s) = i
    if (x(i) > 5) s = s + 1
  end do
  print *, s, sum(y)
  s = 0
  do i = 1, n
    x(i) = mod(x(i) + 4, 5)
    s = s + x(i)
    y(i) = s
  end do
  print *, s, sum(y)
  do i = 1, n
    s = s + x(i - 1)
    x(i) = mod(s, 7)
  end do
  print *, s, sum(x)
  do i = 1, n
    x(i) = mod(2 * x(i - 1) + i, 1000)
  end do
  print *, sum(x)
  do i = 1, n
    do while (x(i) > 1)
      x(i) = x(i) / 2
      s = s + 1
    end do
    y(i) = s
  end do
  print *, s, sum(y)
  place = 0
  do i = 1, n
    place = place + 0.1
    z(i) = place
  end do
  print *, count(z > 500), place
  do i = 1, n
    place = place + 0.1 * x(i)
    z(i) = 2 * place
    y(i) = int(z(i))
  end do
  print *, sum(y)
  call refill(x, x, y)
contains
  subroutine refill(terms, fresh, totals)
    integer, target :: terms(:), fresh(:), totals(:)
    do i = 1, n
      fresh(i) = mod(i, 5)
      s = s + terms(i)
      totals(i) = s
    end do
    print *, s, sum(totals / 100)
  end subroutine
end program
""")
    assert {result.remark_at(line).id for line in (8, 15, 21, 27, 32, 36, 45, 50)} <= {
        "scalar-dependence",
        "array-dependence",
    }


def test_sweeps_run_as_wavefronts_with_the_hosts_bits(port):
    result = port("""
subroutine sweeps(n, m, a, c)
  real(8) :: a(0:n + 1, 0:m + 1), c(0:n, 0:m, 0:12), mean
  do k = 1, n / 4 ! device
    do j = 1, m
      do i = 1, n
        mean = (a(i - 1, j - 1) + a(i + 1, j - 1) + a(i - 1, j + 1) + a(i + 1, j + 1)) / 4
        a(i, j) = 0.3d0 * mean + 0.35d0 * (a(i - 1, j) + a(i + 1, j))
      end do
    end do
  end do
  print *, i, j, k
  do j = m, 1, -1 ! device
    do i = 1, n
      a(i, j) = 0.5d0 * (a(i - 1, j) + a(i + 1, j + 1))
    end do
  end do
  do k = 1, 12 ! device
    do j = 1, m
      do i = 1, n
        c(i, j, k) = a(i, j) + (c(i - 1, j, k) + c(i, j - 1, k) + c(i, j, k - 1)) / 3
      end do
    end do
  end do
  do j = 1, m
    do i = 1, n
      a(i, j) = 0.5d0 * (a(i - 1, j) + a(n + 1 - i, j - 1))
    end do
  end do
end subroutine
program main
  integer :: one = 1
  real(8) :: a(0:41, 0:31), c(0:40, 0:30, 0:12)
  a = reshape([(mod(i * 37, 101), i = one, size(a))], shape(a))
  c = 1
  call sweeps(40, 30, a, c)
  print *, a, c(:, :, 12)
end program
""")
    assert all("wavefronts" in result.remark_at(line).message for line in (4, 13, 18))
    assert "wavefronts" not in result.remark_at(25).message


def test_a_narrow_wavefront_is_not_taken_for_more_work(port):
    result = port(
        """
subroutine sweep(a, n, m)
  real(8) :: a(0:n + 1, 0:m + 1)
  do j = 1, m ! device
    do i = 1, n
      a(i, j) = (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1)) / 4
    end do
  end do
end
program main
  real(8), allocatable :: a(:, :)
  read *, n, m
  allocate (a(0:n + 1, 0:m + 1), source=1d0)
  a(0, :) = 5
  call sweep(a, n, m)
  print *, a(n, m)
end
""",
        stdin="3 2000",
    )
    for target, profile in result.profiles.items():
        (site,) = (site for site in profile["sites"] if site["line"] == 4)
        assert 5 <= site["work"][target]["operations"] / (3 * 2000) <= 30
