"""Arrays of every storage class, as they come and go."""

from typing import Any

import pytest

from support.porting import Port, PortResult, run_on


def per_step(result: PortResult) -> list[dict[str, Any]]:
    """For each device, the counters that grow with the program's argument."""

    def counters(target: str, steps: int) -> dict[str, Any]:
        _, profile = run_on(target, result.program, [str(steps)])
        return {**profile["transfers"], **profile["device"]}

    pairs = [(counters(target, 3), counters(target, 13)) for target in result.profiles]
    return [
        {name: (long[name] - short[name]) / 10 for name in short if long[name] != short[name]}
        for short, long in pairs
    ]


STEPS = """character(8) :: text
  call get_command_argument(1, text)
  read (text, *) steps"""


def test_automatic_static_and_common_arrays_cost_nothing_a_step(port: Port) -> None:
    source = f"""\
module fields
  implicit none
  integer, parameter :: n = 100003
  integer :: in_module(n)
contains
  subroutine advance(m)
    integer, intent(in) :: m
    integer :: automatic(m), in_common(n), i
    integer, save :: saved(n) = 1
    common /state/ in_common
    do i = 1, m ! device
      automatic(i) = in_module(i) + saved(i)
    end do
    do i = 1, m ! device
      in_common(i) = automatic(m + 1 - i)
      in_module(i) = mod(in_common(i) + i, 1000)
      saved(i) = mod(saved(i) + 3, 17)
    end do
  end subroutine
end module
program storage
  use fields
  implicit none
  integer :: step, steps
  {STEPS}
  in_module = 0 ! device
  do step = 1, steps
    call advance(n)
  end do
  print *, in_module(1), in_module(n)
end program
"""
    assert not any(per_step(port(source, args=["4"])))


CALLER = """\
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
enum { N = 100000 };
void advance(int *u, int *v, int n);
int main(int count, char **arguments) {
    int *u = mmap(0, 8 * N, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int step = atoi(arguments[count - 1]); step > 0; step--) {
        advance(u, u + N, N);
        printf("%d %d %d\\n", u[0], u[N - 1], u[N + 7]);
    }
}
"""


def test_a_c_callers_arrays_come_back_once_a_call(port: Port) -> None:
    source = """\
subroutine advance(u, v, n) bind(c)
  implicit none
  integer, value :: n
  integer :: u(n), v(n), i
  do i = 1, n ! device
    v(i) = u(n + 1 - i) + i
  end do
  do i = 1, n ! device
    u(i) = mod(v(n + 1 - i) + v(i), 1000)
  end do
  do i = 1, n ! device
    v(i) = v(i) + u(n + 1 - i)
  end do
  do i = 1, n ! device
    u(i) = u(i) + mod(v(n + 1 - i), 7)
  end do
end subroutine
"""
    for step in per_step(port({"advance.f90": source, "caller.c": CALLER}, args=["3"])):
        assert step == {"to_host_bytes": 2 * 4 * 100000, "waits": 2}


def test_a_refused_site_sees_what_the_one_before_wrote(port: Port) -> None:
    source = """\
subroutine advance(u, v, n) bind(c)
  implicit none
  integer, value :: n
  integer :: u(n), v(n), i, lag
  lag = mod(u(n), 2)
  do i = 1, n ! device
    v(i) = mod(u(n + 1 - i) + i, 1000)
  end do
  do i = 2, n ! device
    u(i) = mod(u(i - lag) + v(n + 1 - i), 1000)
  end do
end subroutine
"""
    result = port({"advance.f90": source, "caller.c": CALLER}, args=["6"])
    for profile in result.profiles.values():
        assert any(site["refusals"] for site in profile["sites"])


def test_allocatables_change_hands(port: Port) -> None:
    source = """\
module states
  implicit none
  type state
    integer, allocatable :: q(:)
  end type
contains
  subroutine bump(v, by)
    integer, intent(inout) :: v(:)
    integer, intent(in) :: by
    integer :: i
    do i = 1, size(v) ! device
      v(i) = mod(3 * v(i) + i + by, 887)
    end do
  end subroutine
  subroutine reset(s, n)
    type(state), intent(out) :: s
    integer, intent(in) :: n
    allocate (s%q(n), source=4)
  end subroutine
end module
program lifetimes
  use states
  implicit none
  type(state) :: now, saved
  integer, allocatable :: a(:), b(:)
  integer :: round
  allocate (a(10), source=1)
  do round = 1, 6
    call reset(now, 50000 - round)
    call bump(now%q, round)
    saved = now
    call bump(now%q, 1)
    a = [a, saved%q(::round), now%q]
    call bump(a, 2)
    call move_alloc(a, b)
    call bump(b, 3)
    a = b(size(b) / 2:)
    deallocate (b)
    print *, size(a), a(1), a(size(a) / 2), a(size(a)), saved%q(777)
  end do
end program
"""
    port(source)


def test_stack_arrays_of_a_recursive_routine(port: Port) -> None:
    source = """\
program frames
  implicit none
  integer :: f(20000), k
  f = 1
  do k = 1, 3
    call descend(k)
  end do
  print *, f(1), f(777), f(20000)
contains
  recursive subroutine descend(depth)
    integer, intent(in) :: depth
    integer :: frame(20000), i
    frame(1) = depth
    do i = 2, 20000
      frame(i) = mod(3 * frame(i - 1) + 1, 127)
    end do
    do i = 1, 20000 ! device
      frame(i) = frame(i) + mod(f(i), 10)
    end do
    if (depth > 1) call descend(depth - 1)
    do i = 1, 20000 ! device
      f(i) = f(i) + frame(i)
    end do
  end subroutine
end program
"""
    port(source)


@pytest.mark.gpu
def test_more_than_two_billion_elements(port: Port) -> None:
    source = """\
program large
  implicit none
  integer(8), parameter :: n = 2_8**31 + 1000
  integer(1), allocatable :: a(:)
  integer(8) :: i
  allocate (a(n))
  do i = 1, n ! device
    a(i) = int(iand(i, 63_8) + i / 2_8**30, 1)
  end do
  print *, a(1), a(n - 2000), a(n)
end program
"""
    for profile in port(source, flags=["-O3"]).profiles.values():
        assert profile["transfers"]["to_host_bytes"] < 1 << 20
