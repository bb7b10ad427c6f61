"""Recurrences leave the other axes parallel, and the contiguous one on neighbouring threads."""

import re

import pytest

from support.porting import Port, PortResult


def mapping(result: PortResult, line: int) -> tuple[set[str], str]:
    """The parallel counters of the site at a line, and the one on neighbouring threads."""
    message = result.remark_at(line).message
    found = re.search(r"parallel over (.*), with (\w+) on neighbouring threads", message)
    assert found, message
    return set(found[1].split(", ")), found[2]


def site_lines(source: str) -> list[int]:
    return [n for n, line in enumerate(source.split("\n"), start=1) if line.endswith("! device")]


def on_cubes(statements: str) -> str:
    return f"""
program main
  implicit none
  integer, parameter :: n = 10
  real(8) :: d(n, n, n), c(n, n, n), w(n), plane(n, n), pivot
  integer :: i, j, k
  d = reshape([(mod(i * i, 17), i = 1, n**3)], shape(d))
  c = 0
{statements}
  print *, d, c(2, 3, :)
end program
"""


def test_any_loop_order_puts_the_first_subscript_on_neighbouring_threads(port: Port) -> None:
    nest = "do {} = 1, n ! device\ndo {} = 1, n\ndo {} = 1, n\n{}\nend do\nend do\nend do\n"
    body = "c(i, j, k) = 2 * c(i, j, k) + d(i, j, k)"
    source = on_cubes("".join(nest.format(*order, body) for order in ("kji", "ijk", "jik")))
    result = port(source)
    for line in site_lines(source):
        assert mapping(result, line) == ({"i", "j", "k"}, "i")


@pytest.mark.parametrize(("axis", "outer", "inner"), ["ikj", "jki", "kji"])
def test_tridiagonal_sweeps(port: Port, axis: str, outer: str, inner: str) -> None:
    def at(index: str) -> str:
        return "(i, j, k)".replace(axis, index)

    here, before, after = at(axis), at(f"{axis} - 1"), at(f"{axis} + 1")
    source = on_cubes(f"""
  do {outer} = 1, n ! device
    do {inner} = 1, n
      w(1) = 0.25d0
      do {axis} = 2, n
        pivot = 1 / (4 - w({axis} - 1))
        w({axis}) = pivot
        d{here} = (d{here} - d{before}) * pivot
      end do
      do {axis} = n - 1, 1, -1
        d{here} = d{here} - w({axis}) * d{after}
      end do
    end do
  end do
  do k = {2 if axis == "k" else 1}, n ! device
    do j = {2 if axis == "j" else 1}, n
      do i = {2 if axis == "i" else 1}, n
        c{here} = 1 / (4 - c{before})
        d{here} = (d{here} - d{before}) * c{here}
      end do
    end do
  end do""")
    result = port(source)
    for line in site_lines(source):
        assert mapping(result, line) == ({outer, inner}, inner)


def test_columns_in_the_order_i_k_j(port: Port) -> None:
    source = on_cubes("""
  do j = 1, n ! device
    do i = 1, n
      c(i, 1, j) = d(i, 1, j)
    end do
    do k = 2, n
      do i = 1, n
        c(i, k, j) = c(i, k - 1, j) * 0.5d0 + d(i, k, j)
      end do
    end do
    do k = n - 1, 1, -1
      do i = 1, n
        d(i, k, j) = c(i, k, j) - 0.25d0 * d(i, k + 1, j)
      end do
    end do
  end do
  do j = 1, n ! device
    do i = 1, n
      w(i) = 0
    end do
    do k = 1, n
      do i = 1, n
        w(i) = w(i) + d(i, k, j)
        plane(i, k) = w(i)
      end do
    end do
    do k = 2, n
      do i = 2, n
        d(i, k, j) = plane(i, k) - plane(i - 1, k - 1)
      end do
    end do
  end do""")
    result = port(source)
    for line in site_lines(source):
        counters, neighbouring = mapping(result, line)
        assert {"i", "j"} <= counters
        assert neighbouring == "i"


def test_distribution_separates_dependent_statements(port: Port) -> None:
    source = on_cubes("""
  do k = 1, n ! device
    do j = 1, n
      do i = 2, n
        c(i, j, k) = d(i, j, k) * 2
        d(i, j, k) = c(i - 1, j, k) + 1
      end do
    end do
  end do
  do i = 2, n ! device
    c(i, 1, 1) = d(i - 1, 2, 2) + 1
    d(i, 2, 2) = 3 * d(i, 3, 3)
  end do""")
    result = port(source)
    assert mapping(result, site_lines(source)[0]) == ({"i", "j", "k"}, "i")


def test_dependences_that_forbid_an_interchange(port: Port) -> None:
    statements = """
  do j = 2, n ! device
    do i = 1, n - 1
      d(i, j, 1) = d(i + 1, j - 1, 1) + d(i, j, 1)
    end do
  end do
  do j = 2, n - 1 ! host
    do i = 2, n - 1 ! host
      d(i, j, 2) = (d(i - 1, j, 2) + d(i + 1, j, 2) + d(i, j - 1, 2) + d(i, j + 1, 2)) / 4
    end do
  end do
  do k = 0, 1 ! host
    do j = 2, n - 1 ! device
      do i = 2 + mod(j + k, 2), n - 1, 2
        d(i, j, 3) = (d(i - 1, j, 3) + d(i + 1, j, 3) + d(i, j - 1, 3) + d(i, j + 1, 3)) / 4
      end do
    end do
  end do
  do j = 1, n ! device
    do i = 1, j - 1
      pivot = d(i, j, 4)
      d(i, j, 4) = d(j, i, 4)
      d(j, i, 4) = pivot
    end do
  end do
  do k = 1, n - 1 ! host
    do j = k + 1, n ! device
      do i = k + 1, n
        d(i, j, 5) = d(i, j, 5) - d(i, k, 5) * d(k, j, 5) / 64
      end do
    end do
  end do"""
    assert "parallel over diagonal" in port(on_cubes(statements)).remark_at(10).message
