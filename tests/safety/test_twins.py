"""Small procedures have a twin without launches, which takes the calls that are too small."""

import re

from support.commands import HOST_COMPILER, run, write_files
from support.placement import assert_placement, expected_placement
from support.porting import run_on

PORT = ["kgen-gfortran", "-O2", "-Wk,--kernel-target=cpu"]
INLINED = """
module inlined
contains
  subroutine halve(x)
    real :: x(:)
    x = x / 2
  end subroutine
  subroutine twice(x, y, n)
    real :: x(n), y(n)
    call halve(x)
    call halve(y)
  end subroutine
  subroutine rotate(a, b, c)
    real :: a(3, 3), b(3, 3), c(3, 3)
    c = matmul(a, b) + a
  end subroutine
end module
"""
MODULE = """
module small
  implicit none
  private
  public :: blend, norm, scaled, counted, halves, series, fluxes
  type, public :: cells
    integer :: n
    real, allocatable :: h(:)
  end type
contains
  pure subroutine blend(n, x, y, weight)
    integer, intent(in) :: n
    real, intent(in) :: x(n)
    real, intent(inout) :: y(:)
    real, intent(in), optional :: weight
    integer :: i
    do i = 1, n ! device
      y(i) = 0.5 * y(i) + 0.25 * x(i)
    end do
    if (present(weight)) y(1) = weight
  end subroutine blend
  integer(8) function norm(k)
    integer, intent(in) :: k(:)
    integer :: i, last
    norm = 0
    last = size(k) - 1
    if (last < 1) return
    each: do i = 1, last ! device
      norm = norm + k(i)
    end do each
  end function norm
  recursive function scaled(c, times) result(top)
    type(cells), intent(inout) :: c
    integer, value :: times
    integer :: i
    real :: top
    do i = 1, c%n ! device
      c%h(i) = 0.5 * c%h(i) + 1
    end do
    times = times - 1
    top = c%h(1)
    if (times > 0) top = scaled(c, times)
  end function
  integer function counted(n, x)
    integer :: n, i, calls = 0
    real :: x(n)
    do i = 1, n ! device
      x(i) = x(i) + 1
    end do
    calls = calls + 1
    counted = calls
  end function
  subroutine halves(x, c)
    real :: x(:)
    type(cells), optional :: c
    integer :: i
    x = x / 2 ! device
    if (.not. present(c)) return
    do i = 1, c%n
      c%h(i) = 0
    end do
  end subroutine
  elemental integer function series(n, k)
    integer, intent(in) :: n, k
    integer :: i
    series = 0
    do i = 1, n ! device
      series = series + mod(i, k)
    end do
  end function
  subroutine fluxes(n, x)
    integer :: n
    real :: x(:)
    real, allocatable :: flux(:), old(:, :)
    allocate(flux(0:n), old(size(x), 2))
    flux(0) = 0
    flux(1:) = x(:n) / 2 ! device
    old(1, 1) = 1
    x(:n) = flux(:n - 1) + old(1, 1) ! device
    deallocate(flux)
  end subroutine
end module
"""
EXTERNAL = """\
      double precision function total(n, k)
      dimension k(*)
      common /shift/ m
      total = 0
      do 10 i = 1, n ! device
   10 total = total + k(i) + m
      end
      subroutine twice(size, x)
      integer size
      real x(size)
      do 10 i = 1, size ! device
   10 x(i) = min(2 * x(i), 9.)
      end
"""
MAIN = """
program main
  use small
  real :: x(200000) = 1, y(200000) = 2, top
  integer :: k(200000) = 3
  double precision :: sums = 0
  double precision, external :: total
  type(cells) :: c
  common /shift/ m
  m = 1
  c%h = x
  call step(3, 3000)
  call step(0, 1)
  call step(200000, 50)
contains
  subroutine step(n, times)
    integer :: n, times
    c%n = n
    do j = 1, times
      call blend(n, x, y)
      call blend(n, y, x(::1), 4.)
      top = scaled(c, 2)
      calls = counted(n, x)
      call halves(y(:n))
      call twice(n, y)
      call fluxes(n, y)
      sums = sums + total(n, k) + norm(k(:n))
    end do
    print *, x(2), y(2), top, calls, sums, series(n, [3, 4])
  end subroutine
end program
"""
USE = "\nw(:) = sin(x(1))\nx(1) = w(1)"
UNSURE_SHAPES = {
    "sure": "allocate(real :: w(n), stat=k)" + USE,
    "absent": "if (allocated(w)) w(:) = 1\nif (present(m)) allocate(w(m))",
    "twice": "if (n < 8) allocate(w(8))\nif (n >= 8) allocate(real :: w(n))" + USE,
    "assigned": "allocate(w(1))\nw = pack(x, x > 0)" + USE,
    "asked": "k = 1\nstatus = needed(n, k)\nallocate(w(k))" + USE,
    "divided": "if (x(1) > 0) stop\nallocate(w(100 / n))" + USE,
    "shared": "1 g(:) = sin(g)\nif (size(g) > n) return\ndeallocate(g)\nallocate(g(n + 1))\ngoto 1",
}


def test_twins_take_small_calls_and_hand_large_ones_over(tmp_path):
    write_files(tmp_path, {"small.f90": MODULE, "old.f": EXTERNAL, "main.f90": MAIN})
    run([HOST_COMPILER, "-O2", "-c", "small.f90", "old.f", "main.f90"], tmp_path)
    run([HOST_COMPILER, "small.o", "old.o", "main.o", "-o", "plain"], tmp_path)
    run([*PORT, "small.f90", "old.f", "main.o", "-o", "ported"], tmp_path)
    symbols = run(["nm", "ported"], tmp_path).stdout
    twins = set(re.findall(r" t \w*kgq_ported\d+_([a-z]+)", symbols))
    assert twins == {"blend", "norm", "scaled", "series", "fluxes", "total", "twice"}

    expected = run(["./plain"], tmp_path).stdout
    result, profile = run_on("cpu", tmp_path / "ported")
    assert result.stdout == expected
    placement = expected_placement({"small.f90": MODULE, "old.f": EXTERNAL}, "")
    assert_placement(placement, profile, "cpu")

    result, profile = run_on("cpu", tmp_path / "ported", env={"KERNELGEN_POLICY": "auto"})
    assert result.stdout == expected
    sites = {s["line"]: s for s in profile["sites"] if s["file"] == "small.f90"}
    flux = MODULE.splitlines().index("    flux(1:) = x(:n) / 2 ! device") + 1
    # A profile counts the first 1,000 small runs, and then only the 100 large ones arrive.
    assert 1100 <= sum(sites[17]["runs"].values()) <= 1120
    assert 1050 <= sum(sites[flux]["runs"].values()) <= 1070


def test_no_twin_trusts_a_shape_that_may_not_come(tmp_path):
    routines = "".join(
        f"subroutine {name}(n, x, m)\ninteger, optional :: m\nreal :: x(n)\n"
        f"real, allocatable :: w(:)\n{body}\nend subroutine\n"
        for name, body in UNSURE_SHAPES.items()
    )
    source = f"module unsure\nreal, allocatable :: g(:)\ncontains\n{routines}end module\n"
    write_files(tmp_path, {"unsure.f90": source})
    run([*PORT, "-c", "unsure.f90"], tmp_path)
    symbols = run(["nm", "unsure.o"], tmp_path).stdout
    assert re.findall(r" t \w*kgq_ported\d+_([a-z]+)", symbols) == ["sure"]


def test_what_the_plain_build_inlines_is_still_inlined(tmp_path):
    write_files(tmp_path, {"inlined.f90": INLINED})
    for compiler in ([HOST_COMPILER, "-O2"], PORT):
        run([*compiler, "-S", "inlined.f90"], tmp_path)
        assembly = (tmp_path / "inlined.s").read_text()
        assert not re.search(r"\t(call|jmp)\t__inlined_MOD_halve", assembly)
        assert "_gfortran_matmul" not in assembly
    assert "kgq_site0" in assembly
