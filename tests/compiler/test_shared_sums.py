"""Long sums inside a parallel loop, which several threads share."""

SOURCE = """
program main
  implicit none
  integer, allocatable :: row(:), column(:)
  real(8), allocatable :: a(:), x(:), y(:), f(:, :, :), profile(:), plane(:, :)
  real(8) :: s
  integer :: i, j, k, n
  read *, n
  allocate (row(n + 1), x(n), y(n), f(150, 100, n / 100), profile(n / 100))
  row(1) = 1
  do j = 1, n
    row(j + 1) = row(j) + mod(j * 7, 301)
  end do
  allocate (a(row(n + 1)), column(row(n + 1)))
  do k = 1, size(a)
    a(k) = mod(k, 11)
    column(k) = 1 + mod(k * 13, n)
  end do
  x = [(mod(i, 5), i = 1, n)]
  do j = 1, n ! device
    s = 1
    do k = row(j), row(j + 1) - 1
      s = s + a(k) * x(column(k))
    end do
    y(j) = s
  end do
  do concurrent (i = 1:150, j = 1:100, k = 1:n / 100)
    f(i, j, k) = mod(i * j + k, 23)
  end do
  do k = 1, n / 100 ! device
    profile(k) = sum(f(:, :, k)) / maxval(f(:, :, k))
  end do
  plane = sum(f, dim=1) ! device
  print *, sum(y * x), profile, sum(plane * plane)
end program
"""


def _launches(result):
    sites = next(iter(result.profiles.values()))["sites"]
    return [site["launches"] for site in sites if site["line"] in (20, 30, 33)]


def test_large_sums_are_shared(port):
    result = port(SOURCE, stdin="3000")
    assert "shared among threads" in result.remark_at(20).message
    assert _launches(result) == [1, 2, 1]  # lanes meet in block memory


def test_small_sums_keep_one_kernel(port):
    assert _launches(port(SOURCE, stdin="100")) == [1, 1, 1]
