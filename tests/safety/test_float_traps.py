"""Traps, flags and modes of floating-point arithmetic hold in offloaded loops too."""

import signal

import pytest

from kgbuild.driver.commands.inspect import read_records
from support.commands import HOST_COMPILER, run, write_files
from support.devices import available_targets
from support.placement import sites_run_on
from support.porting import THREE_THREADS, assemble_ptx, run_on

# Each `fault` line goes wrong in one run, in which its `v(k)` is a bad value in place of 1.
_MAIN = """
program main
  integer, parameter :: n = 3000
  real :: a(n), b(n), v(13) = 1, bad(13), missing(n)
  real(8) :: wide(n), rows(600, 500), sums(500)
  integer :: whole(n)
  bad = [0.0, -1.0, 1e38, 0.0, 0.0, 1e30, 1e36, 0.0, transfer(-1, 0.0), -1.0, 1e38, 0.0, 0.0]
  read *, k
  if (k > 0) v(k) = bad(k)
  a = 1; wide = 1d200; rows = 1; missing = transfer(-1, 0.0)
  do i = 1, n ! device
    b(i) = a(i) / merge(v(1), 1.0, i == 77) ! fault
    b(i) = b(i) + sqrt(v(2) * i) ! fault
    if (a(i) < 0) b(i) = 1 / (a(i) - 1)
    a(i) = 1 / (v(3) * 8 * a(i)) * 8 ! fault
    b(i) = min(b(i) / v(4), 5.0) ! fault
    if (log(v(5) * a(i)) > 3) b(i) = 0 ! fault
    whole(i) = int(v(6) * i) ! fault
  end do
  total = sum(a * v(7)) ! device ! fault
  x = v(8)
  mean = sum(a) / x ! device ! fault
  a(9) = v(9)
  top = maxval(a) ! device ! fault
  do i = 1, n ! device
    b(i) = b(i) + root(v(10) * i) ! fault
  end do
  rows(:, 7) = real(v(11), 8)**8 * 100
  sums = sum(rows * 100, 1) ! device ! fault
  whole = 7 / (whole - 5 + int(v(12)) * 5) ! device ! fault
  whole = mod(whole, int(v(13)) * 2) ! device ! fault
  b(2:) = merge(missing(2:), b(2:), a(2:) > 5) ! device
  print *, b(::499), whole(n), total, mean, top, sums(7), norm2(wide) > 1d200 ! device
contains
  real function root(x)
    root = sqrt(x)
  end function
end program
"""
_LINES = dict(enumerate(_MAIN.splitlines(), start=1))
_FAULTS = [number for number, line in _LINES.items() if "! fault" in line]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traps")
    write_files(folder, {"main.f90": _MAIN})
    flags = ["-ffpe-trap=invalid,zero,overflow", "-fno-backtrace"]
    for compiler, name in ((HOST_COMPILER, "plain"), ("kgen-gfortran", "ported")):
        run([compiler, *flags, "main.f90", "-o", name], folder)
    assemble_ptx(read_records(folder / "ported"), folder)
    return folder


@pytest.mark.parametrize("target", available_targets())
def test_a_sound_run_is_offloaded(folder, target):
    result, profile = run_on(target, folder / "ported", env=THREE_THREADS, stdin="0")
    assert (result.stdout, result.stderr) == (run(["./plain"], folder, stdin="0").stdout, "")
    marked = {("main.f90", number) for number, line in _LINES.items() if "! device" in line}
    assert marked <= set(sites_run_on(profile, target))
    assert not any(site["abandoned"] for site in profile["sites"])


@pytest.mark.parametrize(("fault", "line"), list(enumerate(_FAULTS, start=1)))
def test_a_fault_traps_and_its_line_is_named(folder, fault, line):
    assert run(["./plain"], folder, check=False, stdin=str(fault)).returncode == -signal.SIGFPE
    for target in available_targets():
        env = {**THREE_THREADS, "KERNELGEN_TARGET": target, "KERNELGEN_POLICY": "always"}
        result = run(["./ported"], folder, env, check=False, stdin=str(fault))
        assert result.returncode == -signal.SIGFPE, target
        assert "main.f90:" in result.stderr
        assert f"invalid operation at line {line}" in result.stderr


def test_a_false_alarm_only_costs_the_run(port):
    source = """
program main
  real :: a(3000) = 1
  a = a + 1 ! device
  a(9) = transfer(-1, 0.0)
  a = a * 2 ! host
  print *, a(8:10)
end program
"""
    port(source, flags=["-ffpe-trap=invalid,zero,overflow"])


_THIRDS = """
subroutine thirds(a, by)
  real :: a(3000)
  a = a / by
end subroutine
"""


def test_other_modes_of_arithmetic_are_left_to_the_host(port):
    main = """
program main
  use ieee_arithmetic
  real :: a(3000)
  a = 1
  call ieee_set_rounding_mode(ieee_down)
  call thirds(a, 3.0)
  call ieee_set_rounding_mode(ieee_nearest)
  print '(z8)', a(1)
  call ieee_set_underflow_mode(gradual=.false.)
  call thirds(a, 1e38)
  call ieee_set_underflow_mode(gradual=.true.)
  print '(z8)', a(1)
  call ieee_set_halting_mode(ieee_overflow, .true.)
  call thirds(a, 3.0)
  a = a + 1 ! device
  call ieee_set_halting_mode(ieee_overflow, .false.)
  call thirds(a, 3.0)
  print '(z8)', a(1)
end program
"""
    result = port({"thirds.f90": _THIRDS, "main.f90": main})
    for target, profile in result.profiles.items():
        (site,) = (each for each in profile["sites"] if each["file"].endswith("thirds.f90"))
        assert (site["refusals"], site["runs"][target]) == (3, 1)


def test_flags_that_the_program_reads_are_raised(port):
    main = """
program main
  use ieee_exceptions
  real :: a(3000)
  logical :: raised(3)
  a = 1e30 ! device
  call thirds(a, 0.0)
  call ieee_get_flag(ieee_usual, raised)
  print *, raised
  a = 1e30
  a = a * a ! host
  call ieee_get_flag(ieee_usual, raised)
  print *, raised, a(1)
end program
"""
    result = port({"thirds.f90": _THIRDS, "main.f90": main}, host=[("thirds.f90", 4)])
    assert result.stdout.split()[:6] == ["F", "T", "F", "T", "T", "F"]
    assert not any("warning" in each.stderr for each in result.runs.values())


def test_a_file_that_reads_the_underflow_flag_stays_on_the_host(port):
    source = """
program main
  use ieee_exceptions
  real :: a(3000) = 1e-30
  logical :: raised
  a = a * a ! host
  call ieee_get_flag(ieee_underflow, raised)
  print *, raised, a(1)
end program
"""
    (remark,) = port(source).remarks
    assert "underflow" in remark.message
