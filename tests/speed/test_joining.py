"""Neighbouring loops and array statements share a launch, where that gives the same results."""

import json
import re

import pytest

from support.commands import run
from support.devices import QUICK_POCL, device_targets
from support.porting import port_and_compare, run_on

# `launches N` is for the statements from there to the next blank line, and for one call.
SOURCE = """\
module cases
  implicit none
  type field
    integer :: n
    integer, allocatable :: x(:), y(:)
  end type
contains
  subroutine chain(a, b, c, e)
    integer :: a(:, :), b(0:, 2:), c(:, :), e(:, :)
    integer :: gone(size(a, 1), size(a, 2))
    ! launches 1
    gone = a * b  ! device
    c = gone + 3  ! device
    e = e + c  ! device

  end subroutine
  subroutine kept(a, c, n)
    integer :: n, a(n), c(n), t(n), i, k, total
    ! launches 2
    do i = 1, n  ! device
      t(i) = a(i) + 1
    end do
    k = 2 * n
    do i = 1, n  ! device
      c(i) = t(i) + k
    end do
    total = sum(c)  ! device

    print *, i, k, total, t(n)
  end subroutine
  subroutine rims(a, b, c, n, m)
    integer :: n, m, a(0:41, 0:41), b(0:41, 0:41), c(0:41, 0:41), rim(0:41, 0:41), i, j
    i = -1
    ! launches 1
    do j = 0, m + 1  ! device
      do i = 0, n
        rim(i + 1, j) = a(i, j) + a(i + 1, j)
        b(i, j) = a(i, j) - 1
      end do
    end do
    do j = 1, m  ! device
      do i = 1, n + 1
        c(i, j) = rim(i, j) * a(i, j)
      end do
    end do

    print *, i, j
  end subroutine
  subroutine neighbours(a, b, c, n)
    integer :: n, a(n), b(n), c(n), total
    ! launches 6
    b(2:n - 1) = a(1:n - 2) + a(3:n)  ! device
    c(2:n - 1) = b(1:n - 2) + b(3:n)  ! device
    b(2:n - 1) = c(2:n - 1) + 1  ! device
    total = sum(a(::2))  ! device
    a = a + mod(total, 7)  ! device

  end subroutine
  subroutine halos(u, v, n, m)
    integer :: n, m, u(:, :), v(:, :), j
    ! launches 2
    u(1, :) = u(n - 1, :)  ! device
    u(n, :) = u(2, :)  ! device
    v(2:n - 1, 1) = v(2:n - 1, m - 1)  ! device
    do j = 2, m - 1  ! device
      v(1, j) = v(3, j) + j
    end do
    v(1, 1) = v(4, 4)  ! device
    u(:, 1) = u(:, m - 1)  ! device
    u(:, m) = u(:, 2)  ! device

  end subroutine
  subroutine overlapping(a, b, c, d, n)
    integer :: n, a(n), b(n), c(n), d(n)
    ! launches 2
    b = a + 1  ! device
    d = c * 2  ! device

  end subroutine
  subroutine growing(a, t, c)
    integer :: a(:)
    integer, allocatable :: t(:), c(:)
    t = a * 2  ! device
    c = t + a  ! device
  end subroutine
  subroutine leftovers(a, c, n)
    integer :: n, a(:), c(:)
    integer, save :: old(3000)
    old(1:n) = a(1:n)  ! device
    c(:) = old(1:size(c)) + 1  ! device
  end subroutine
  subroutine entered(f, skips)
    type(field) :: f
    logical :: skips
    if (skips) goto 10
    f%x(1:f%n) = f%y(1:f%n) + 1  ! device
10  f%y(1:f%n) = f%x(1:f%n) * 2  ! device
    f%x(1:f%n) = f%x(1:f%n) - f%y(1:f%n)  ! device
  end subroutine
  subroutine lent(a, c, n)
    integer :: n, a(n), c(n), buffer(n)
    buffer = 0
    call keep(buffer)
    buffer = a + 2  ! device
    c = buffer * 3  ! device
    call recall()
  end subroutine
  subroutine unused(a, c, n)
    integer :: n, a(n), c(n)
    integer, allocatable :: heap(:)
    allocate (heap(n))
    heap = a + 2  ! device
    c = heap * a  ! device
    deallocate (heap)
  end subroutine
  subroutine sizing(a, c, n)
    integer :: n, a(n), c(n), counts(n)
    integer, allocatable :: list(:)
    counts = a + 1000  ! device
    c = counts * 2  ! device
    allocate (list(counts(5)))
    print *, size(list)
  end subroutine
  subroutine stacked(a, n)
    integer :: n, a(n), p(100), q(100), r(100)
    p = a(1:100)  ! device
    q = p + 1  ! device
    r = cshift(q, 1) + p(100:1:-1)  ! device
    print *, p(3), q(5), r(7)
  end subroutine
end module

program main
  use cases
  implicit none
  integer, parameter :: n = 3000
  integer :: a(60, 50), b(60, 50), c(60, 50), e(60, 50), x(n + 1), y(n + 1), z(n + 1)
  integer, allocatable :: t(:), w(:)
  type(field) :: f
  x(n + 1) = 0; y(n + 1) = 1; z(n + 1) = 2
  call fill(a, 1); call fill(b, 2); call fill(e, 3); call fill(x, 4); call fill(y, 5)
  call fill(z, 6); call fill(c, 7)
  call chain(a, b, c, e); call show(c); call show(e)
  call kept(x, y, n); call show(y)
  call rims(a, b, c, 40, 39); call show(b); call show(c)
  call neighbours(x, y, z, n); call show(x); call show(y); call show(z)
  call halos(a, b, 60, 50); call show(a); call show(b)
  call overlapping(x, y, y(2:), z, n); call show(y); call show(z)
  if (command_argument_count() > 0) stop
  call rims(a, b, c, 7, 0); call rims(a, b, c, -1, 3); call show(b); call show(c)
  call halos(a, b, 4, 4); call halos(a(:, 1:9), b, 5, 9); call show(a); call show(b)
  call growing(x(1:n), t, w); call growing(y(1:n), t, w); call show(t); call show(w)
  call growing(z(1:9), t, w); print *, t, w
  call leftovers(x, y(1:n), n); call leftovers(z, y(1:n), 50); call show(y)
  f = field(n, x, z)
  call entered(f, .false.); call entered(f, .true.); call show(f%x); call show(f%y)
  call stacked(x, n)
  call lent(x, y, n); call unused(y, z, n); call show(z)
  call sizing(y, z, n)
end program
"""
HELPERS = """\
subroutine fill(a, seed)
  integer :: a(3000), seed, i
  write (*, *) seed
  a = [(mod(i * i * seed + i, 89), i = 1, 3000)]
end subroutine
subroutine keep(a)
  integer :: a(3000), b(3000)
  pointer (address, b)
  save address
  address = loc(a)
  return
entry recall()
  call show(b)
end subroutine
subroutine show(a)
  integer :: a(3000), hash, i
  hash = 0
  do i = 1, 3000
    hash = mod(hash * 31 + a(i), 1000003)
  end do
  print *, hash
end subroutine
"""
LINES = SOURCE.splitlines()


def line_of(text):
    return next(number for number, line in enumerate(LINES, start=1) if text in line)


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    files = {"main.f90": SOURCE, "helpers.f90": HELPERS}
    folder = tmp_path_factory.mktemp("joining")
    return port_and_compare(folder, files, flags=["-fcray-pointer"], env=QUICK_POCL)


def sites_of(profile):
    return {s["line"]: s for s in profile["sites"] if s["file"].endswith("main.f90")}


@pytest.mark.parametrize("target", device_targets())
def test_neighbours_share_launches(ported, target):
    sites = sites_of(run_on(target, ported.program, ["once"], QUICK_POCL)[1])
    for start, line in enumerate(LINES, start=1):
        if expected := re.search(r"! launches (\d+)", line):
            own = [sites[n] for n in range(start, LINES.index("", start) + 1) if n in sites]
            assert sum(site["launches"] for site in own) == int(expected[1]), f"line {start}"
            assert all(site["runs"][target] == 1 and not site["runs"]["host"] for site in own)


def test_joining_can_be_switched_off(ported):
    target = device_targets()[-1]
    result, profile = run_on(target, ported.program, env={"KERNELGEN_JOIN": "0", **QUICK_POCL})
    assert result.stdout == ported.stdout
    members = [sites_of(profile)[line_of("gone = a * b") + n] for n in range(3)]
    assert [(site["runs"][target], site["launches"]) for site in members] == [(1, 1)] * 3


def test_remarks_name_the_neighbours_and_the_temporaries(ported):
    first = line_of("gone = a * b")
    remark = ported.remark_at(first + 1, "main.f90")
    assert remark.id == "offloaded"
    assert remark.message.endswith(f"lines {first}, {first + 2}, with 'gone' in registers")
    messages = " ".join(each.message for each in ported.remarks)
    assert set(re.findall(r"'([^']*)' in registers", messages)) == {"gone", "rim", "heap"}


def test_compare_mode_checks_members_and_joined_sites_in_turns(ported):
    target, settings = device_targets()[-1], {"KERNELGEN_COMPARE": "1", **QUICK_POCL}
    result, profile = run_on(target, ported.program, env=settings)
    assert result.returncode == 0, result.stderr
    assert result.stdout == ported.stdout
    first, second = (sites_of(profile)[line_of(text)] for text in ("u(1, :) =", "u(n, :) ="))
    assert first["compared"] == second["compared"] == second["runs"][target] == 3
    assert second["launches"] == 2


def test_the_report_has_every_line(ported):
    target, folder = device_targets()[-1], ported.program.parent
    run_on(target, ported.program, env=QUICK_POCL)
    command = ["kgbuild", "report", ".", "--profile", f"profile-{target}.json", "--json"]
    sites = {site["line"]: site for site in json.loads(run(command, folder).stdout)["sites"]}
    first = line_of("gone = a * b")
    assert [sites[first + n]["runs"][target] for n in range(3)] == [1, 1, 1]
    assert [sites[first + n]["launches"] for n in range(3)] == [1, 0, 0]


def test_the_settings_keep_a_statement_out(tmp_path):
    source = """\
program main
  integer :: a(5000), b(5000), c(5000), d(5000)
  a = 3  ! device
  b = a + 1  ! host
  c = b + a  ! device
  d = c + b  ! device
  print *, d(17), c(4)
end program
"""
    files = {"main.f90": source, "kernelgen.toml": 'exclude-loops = ["main.f90:4"]\n'}
    for profile in port_and_compare(tmp_path, files, env=QUICK_POCL).profiles.values():
        assert [site["launches"] for site in profile["sites"]] == [1, 1, 0]
