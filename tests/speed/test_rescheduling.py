"""Nests that get threads only from isl's scheduler."""

import pytest

from kgbuild.driver.port import PortRequest, port_source
from kgbuild.frontend.fortran.options import FortranOptions
from kgbuild.transform.polyhedral import phases, rescheduling
from support.placement import sites_run_on
from support.porting import run_on

MAIN = """
program main
  integer :: one = 1, sizes(2, 4) = reshape([40, 30, 1, 30, 40, 0, -2, 7], [2, 4])
  real(8) :: a(0:41, 0:41), b(0:41, 0:41)
  a = reshape([(mod(i * 37, 101), i = one, size(a))], shape(a))
  b = transpose(a) / 99
  do k = 1, 4
    call sweeps(sizes(1, k), sizes(2, k), a, b)
    print *, a, b
  end do
end program
"""
HEAD = """subroutine sweeps(n, m, a, b)
  real(8) :: a(0:41, 0:41), b(0:41, 0:41), t(0:41)
"""
GAUSS_SEIDEL = """\
  do j = 1, m ! device
    do i = 1, n
      a(i, j) = 0.25d0 * (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1))
    end do
  end do
"""


def program(nests):
    return f"{HEAD}{nests}end subroutine{MAIN}"


def launches(result, line):
    """Of all four calls, on each device."""
    sites = (site for profile in result.profiles.values() for site in profile["sites"])
    return {site["launches"] for site in sites if site["line"] == line}


def test_diagonals_and_triangles_take_one_launch(port):
    nests = """\
  do j = 1, m ! device
    do i = 1, n
      a(i, j) = a(i - 1, j - 1) / 2 + b(i, j)
    end do
  end do
  do j = 1, m ! device
    do i = j, n
      b(i, j) = b(i, j - 1) / 3 + a(j, i)
    end do
  end do
  do j = m, 1, -1 ! device
    do i = 1, n - 3, 3
      a(i, j) = a(i + 3, j + 1) / 2
    end do
  end do
  if (m > 0) print *, i, j
"""
    result = port(program(nests))
    assert "parallel over diagonal" in result.remark_at(3).message
    assert "parallel over i," in result.remark_at(8).message
    assert all(max(launches(result, line)) <= 4 for line in (3, 8, 13))
    _, on_cpu = run_on("cpu", result.program)
    assert {line for _, line in sites_run_on(on_cpu, "cpu")} & {3, 4, 8, 9} == {4, 9}


def test_loops_and_array_statements_are_fused_and_their_work_array_goes(port):
    nests = """\
  do j = 1, m ! device
    t(1:n) = a(0:n - 1, j - 1) * b(1:n, j)
    a(1:n, j) = t(1:n) / 3 + 1
    do i = 0, n - 1
      b(i + 1, j) = t(i + 1) / (9 + a(i + 1, j)**2)
    end do
  end do
"""
    result = port(program(nests))
    assert "1 kernel, parallel over diagonal" in result.remark_at(3).message


@pytest.mark.parametrize(
    ("used", "after"), [("t(i) + t(i - 1)", ""), ("t(i)", "print *, t"), ("t(n + 1 - i)", "")]
)
def test_a_work_array_stays_where_a_scalar_would_not_do(port, used, after):
    nests = f"""\
  t = 2 ! device
  do j = 1, m
    t(1:n) = a(0:n - 1, j - 1) * b(1:n, j)
    do i = 1, n
      a(i, j) = ({used}) / 3
    end do
  end do
  {after}
"""
    assert "by isl" not in port(program(nests)).remark_at(4).message


@pytest.mark.parametrize("flags", [[], ["-Wk,--reproducible"], ["-ffpe-trap=invalid"]])
def test_wavefronts_go_by_tiles(port, flags):
    nests = f"""{GAUSS_SEIDEL}\
  do j = 1, m ! device
    b(j, 0) = a(j, 0)
    do i = 1, j - 1
      b(j, 0) = b(j, 0) - b(i, j) * b(i, 0) / 50
    end do
    b(j, 0) = b(j, 0) / (1 + b(j, j))
  end do
"""
    result = port(program(nests), flags=flags, rtol=1e-12)
    assert "wavefronts of tiles" in result.remark_at(3).message
    assert max(launches(result, 3)) < (40 + 30 + 1 + 30) / 2


def test_bounds_are_not_worked_out_for_a_loop_that_never_starts(port):
    nests = GAUSS_SEIDEL.replace("1, n", "1, 20 + n / m")
    port(program(nests))


def test_sweeps_with_odd_bodies_and_bounds(port):
    nests = """\
  do j = 1, m ! device
    do i = 1, n
      x = a(i - 1, j) + a(i, j - 1)
      do l = 1, 20
        x = (x + 2 / x) / 2
        if (x < 1.5) exit
      end do
      a(i, j) = x
    end do
  end do
  do j = 1, m ! device
    do i = j, n
      b(i, j) = (b(i - 1, j) + b(i, j - 1)) / 2
    end do
  end do
  do j = 1, m ! device
    do i = j, j - 1
      b(i, j) = 0
    end do
    do i = 1, n
      a(i, j) = (a(i - 1, j) + a(i, j - 1)) / 2
    end do
  end do
"""
    result = port(program(nests))
    assert all(min(launches(result, line)) > 8 for line in (3, 13, 18))


def test_a_sweep_that_is_parallel_for_some_values_is_rescheduled_for_the_others(port):
    nests = """\
  call sweep(0)
  call sweep(1)
contains
subroutine sweep(back)
  integer :: back
  do j = 1, m ! device
    do i = 1, n
      a(i, j) = (a(i - 1, j) + a(i, j - back)) / 2
    end do
  end do
end subroutine
"""
    result = port(program(nests))
    assert "rescheduled by isl for values" in result.remark_at(8).message
    sites = (site for profile in result.profiles.values() for site in profile["sites"])
    assert not any(site["runs"]["host"] for site in sites if site["line"] == 8)


def test_vast_bounds_give_right_answers_and_empty_nests_no_launch(port):
    result = port("""
subroutine sweep(first, n, m, a)
  integer(8) :: first, n, m, i, j
  real(8) :: a(0:20, 0:20)
  do j = first + 1, first + m ! device
    do i = first + 1, first + n
      a(i - first, j - first) = a(i - first - 1, j - first) / 2 + a(i - first, j - first - 1)
    end do
  end do
end subroutine
program main
  real(8) :: a(0:20, 0:20)
  a = 1
  call sweep(0_8, 20_8, 20_8, a)
  call sweep(2_8**62 + 5, 20_8, 20_8, a)
  call sweep(0_8, 0_8, 200000_8, a)
  print *, a
end program
""")
    assert max(launches(result, 5)) < 20


def remark_for(nests):
    targets = frozenset(["opencl"])
    request = PortRequest(program(nests).encode(), "main.f90", FortranOptions(), targets, None)
    return next(each.message for each in port_source(request).remarks if each.line == 3)


def test_beyond_the_limit_on_operations_the_nest_stays_serial(monkeypatch):
    assert "by isl" in remark_for(GAUSS_SEIDEL)
    monkeypatch.setattr(rescheduling, "_MOST_OPERATIONS", 500)
    assert remark_for(GAUSS_SEIDEL).startswith("not offloaded in parallel")


def test_a_schedule_that_breaks_a_dependence_is_rejected(monkeypatch):
    real = phases._phase
    monkeypatch.setattr(phases, "_phase", lambda node, known: real(node, known.subtract(known)))
    assert remark_for(GAUSS_SEIDEL).startswith("not offloaded in parallel")
