"""Our own maths functions, against quadruple precision and the C library."""

from fractions import Fraction

import pytest

from kgbuild.ir.operations import FUSED, LIBRARY, PORTABLE
from kgbuild.maths.constants import PRECISE
from support.commands import run, write_files

# Arguments come from random bits, from ranges in which the functions are mostly used, and from
# places where they are hard: near 1, and near multiples of pi/2.
_HEAD = """
module checks
  use ieee_arithmetic
  implicit none
  integer, parameter :: wp = {kind}, count = 6000
  real(wp) :: x(count), y(count)
contains
  subroutine draw()
    real(8) :: r(4)
    real(wp) :: edges(24)
    integer :: i, j
    call random_init(.true., .true.)
    do i = 1, count
      call random_number(r)
      r(1:2) = 2 * r(1:2) - 1
      select case (mod(i, 8))
      case (0)
        x(i) = scale(real(r(1), wp), int((2 * r(3) - 1) * maxexponent(x)))
        y(i) = scale(real(r(2), wp), int((2 * r(4) - 1) * maxexponent(x)))
      case (1)
        x(i) = r(1); y(i) = 30 * r(2)
      case (2)
        x(i) = 12 * r(1); y(i) = nint(12 * r(2))
      case (3)
        x(i) = 1.06 * maxexponent(x) * 0.7 * r(1); y(i) = 3 * r(2)
      case (4)
        x(i) = 1 + r(1) * 0.5**(40 * r(3)); y(i) = 0.6 * maxexponent(x) * r(2) / (x(i) - 1)
      case (5)
        x(i) = anint(r(1) * 2.0_8**(40 * r(3))) * acos(0.0_16); y(i) = r(2)
      case (6)
        x(i) = r(1) * 0.5**(40 * r(3)); y(i) = r(2)
      case (7)
        x(i) = tiny(x) * r(1) * 0.5**(20 * r(3)); y(i) = tiny(x) * r(2)
      end select
    end do
    edges(:11) = [real(wp) :: 0, 0.5, 1, 2, 3, 10, 1000, huge(x), tiny(x), 1 + 1 / epsilon(x), 0]
    edges(11) = ieee_value(x(1), ieee_positive_inf)
    edges(12:22) = -edges(:11)
    edges(23) = ieee_value(x(1), ieee_quiet_nan)
    edges(24) = merge(scale(6381956970095103.0_16, 797), 1.0_16, wp == 8) ! next to a quarter turn
    x(:576) = [((edges(i), i = 1, 24), j = 1, 24)]
    y(:576) = [((edges(j), i = 1, 24), j = 1, 24)]
  end subroutine

  real(8) function units_off(found, exact)
    real(wp), intent(in) :: found
    real(16), intent(in) :: exact
    real(wp) :: nearest
    nearest = real(exact, wp)
    if (ieee_is_nan(nearest) .or. ieee_is_nan(found)) then
      units_off = merge(0, 99, ieee_is_nan(nearest) .and. ieee_is_nan(found))
    else if (sign(1.0_wp, found) /= sign(1.0_wp, nearest)) then
      units_off = 99
    else if (abs(nearest) > huge(nearest) .or. nearest == exact) then
      units_off = merge(0, 99, found == nearest)
    else
      units_off = scale(abs(found - exact), digits(x) - max(exponent(exact), minexponent(x)))
    end if
  end function
end module
program main
  use checks
  real(8) :: worst
  call draw()
"""
_CHECK = """
  worst = 0
  do i = 1, count
    worst = max(worst, units_off({own}, {exact}))
  end do
  print *, '{name}', worst
"""


def _call(name, *arguments):
    return (
        "**".join(arguments)
        if name == "pow"
        else f"{name}({', '.join(arguments[: LIBRARY[name]])})"
    )


@pytest.mark.parametrize("kind", [4, 8])
def test_each_function_is_within_a_unit_in_the_last_place(tmp_path, kind):
    wide = ("real(x(i), 16)", "real(y(i), 16)")
    checks = (
        _CHECK.format(name=name, own=_call(name, "x(i)", "y(i)"), exact=_call(name, *wide))
        for name in PORTABLE
    )
    write_files(tmp_path, {"main.f90": _HEAD.format(kind=kind) + "".join(checks) + "end program\n"})
    run(["kgen-gfortran", "-O1", "-Wk,--reproducible,--exclude=main.f90", "main.f90"], tmp_path)
    imported = run(["nm", "-u", "a.out"], tmp_path).stdout.replace("@", " ").split()
    assert not {name + "f" * (kind == 4) for name in PORTABLE} & set(imported)
    lines = run([tmp_path / "a.out"], tmp_path).stdout.splitlines()
    errors = {name: float(worst) for name, worst in map(str.split, lines)}
    assert errors.keys() == PORTABLE.keys()
    assert max(errors.values()) < (0.501 if kind == 4 else 0.7), errors


_ON_DEVICE = """
  do i = 1, count ! device
    found(i) = {own}
  end do
  print *, '{name}', maxval([(units_off(found(i), {exact}), i = 1, count)]), &
    sum([(merge(1.0, 0.0, units_off(found(i), {exact}) > 0.5), i = 1, count)])
"""


def test_devices_round_exp_log_and_pow_nearly_as_well_as_the_host(port):
    wide = ("real(x(i), 16)", "real(y(i), 16)")
    checks = (
        _ON_DEVICE.format(name=name, own=_call(name, "x(i)", "y(i)"), exact=_call(name, *wide))
        for name in FUSED
    )
    head = _HEAD.format(kind=8).replace("real(8) :: worst", "real(8) :: found(count)")
    result = port(head + "".join(checks) + "end program\n", atol=6000)
    for target in result.profiles:
        rows = [line.split() for line in result.runs[target].stdout.splitlines()]
        assert [name for name, _, _ in rows] == list(FUSED)
        assert all(float(worst) < 0.7 and float(wrong) < 15 for _, worst, wrong in rows), rows


def test_constants_are_rounded_as_gfortran_rounds_them(tmp_path):
    cases = [(name, (x, 1.75)[: LIBRARY[name]]) for name in PORTABLE for x in (0.3, 0.999, 1e-30)]
    cases += [("sin", (1e300,)), ("atan", (-7.0,)), ("atan2", (-1.0, -3.0)), ("exp", (-700.0,))]
    calls = (_call(name, *(f"{x:.17e}_8" for x in args)) for name, args in cases)
    write_files(tmp_path, {"main.f90": "".join(f"print *, {call}\n" for call in calls) + "end\n"})
    run(["gfortran", "main.f90"], tmp_path)
    folded = list(map(float, run([tmp_path / "a.out"], tmp_path).stdout.split()))
    assert [float(PRECISE[name](*map(Fraction, args))) for name, args in cases] == folded
