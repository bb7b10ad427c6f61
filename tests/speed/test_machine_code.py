"""What makes a kernel fast is there in its PTX. Other tests show that it is right."""

import re

import pytest

from support.porting import port_and_compare

SOURCE = """
subroutine powers(n, x, y)
  real(8) :: x(n), y(n)
  do i = 1, n ! device
    y(i) = x(i)**2 + x(i)**3 - x(i)**(-2) + x(i)**2d0
  end do
end
subroutine planes(n, a, b)
  real(8) :: a(n, n, n), b(n, n, n)
  do k = 2, n - 1 ! device
    do j = 1, n
      do i = 1, n
        a(i, j, k) = b(i, j, k - 1) + b(i, j, k) + b(i, j, k + 1)
      end do
    end do
  end do
end
subroutine columns(n, m, a, b)
  real(8) :: a(n, m), b(n, m)
  do i = 1, n ! device
    do k = 2, m
      a(i, k) = a(i, k - 1) / 2 + b(i, k)
    end do
  end do
end
program main
  real(8), allocatable :: a(:), b(:)
  read *, n
  b = [(2**mod(i, 3), i = 1, n**3)]
  a = b
  call powers(n**3, b, a)
  call planes(n, b, a)
  call columns(n * n, n, a, b)
  print *, a(::997)
end
"""


@pytest.fixture(scope="module")
def code_of(tmp_path_factory):
    result = port_and_compare(tmp_path_factory.mktemp("code"), SOURCE, stdin="24")
    entries = "".join(unit.ptx for unit in result.units).split(".entry kg_")
    return lambda procedure: next(each for each in entries if each.startswith(procedure))


def accesses(code):
    """In order, with L for a load and S for a store."""
    return "".join(kind[0].upper() for kind in re.findall(r"\b(ld|st)\.global", code))


def test_small_integer_powers_are_products(code_of):
    code = code_of("powers")
    assert "mul" in code
    assert not re.search(r"\bcall\b|ex2|lg2|rcp\.approx", code)


def test_arrays_that_are_only_read_are_loaded_as_such(code_of):
    loads = re.findall(r"ld\.global(\.nc)?", code_of("planes"))
    assert loads
    assert all(loads)


def test_a_threads_points_share_their_planes(code_of):
    groups = re.findall("(L+)(S+)", accesses(code_of("planes")))
    assert any(len(stores) >= 4 and len(loads) == len(stores) + 2 for loads, stores in groups)


def test_a_column_is_loaded_in_strips_ahead_of_its_stores(code_of):
    assert "LLLLSSSS" in accesses(code_of("columns"))
