"""A thread's serial loops over one column become fewer, where every element keeps its order."""

import re
from collections import Counter

from support.devices import QUICK_POCL

ROUTINE = """
subroutine work{number}(n, m, a, b, q, s)
  integer :: a(n, 0:m + 1), b(n, 0:m + 1), q(n, 0:m + 1, 3), s(n)
  do i = 1, n ! device
    call column(a(i, :), b(i, :), q(i, :, :), s(i))
  end do
  print *, a, b, q, s
contains
  subroutine column(a, b, q, s)
    integer :: a(0:), b(0:), q(0:, :), s, t, k, j
    t = 0
    do k = 1, m
      a(k) = mod(a(k - 1) + b(k), 31)
      t = a(k)
    end do
{second}
    s = t
  end subroutine
end subroutine
"""
MAIN = """
program main
  integer :: a(50, 0:21), b(50, 0:21), q(50, 0:21, 3), s(50)
  a = reshape([(mod(i * 7, 23), i = 1, size(a))], shape(a))
  b = mod(a * 5, 19)
  q = spread(b, 3, 3)
{calls}
end
"""


def levels(statement, span="1, m"):
    return f"do k = {span}\n{statement}\nend do"


CASES = {
    "same level": (levels("b(k) = a(k) + b(k - 1)"), 1),
    "level above": (levels("b(k) = a(k - 1) + b(k - 1)"), 1),
    "shifted range": (levels("b(k + 1) = a(k + 1) + b(k)", "0, m - 1"), 1),
    "species": (
        "do j = 1, 3\n" + levels("q(k, j) = q(k - 1, j) + b(k)\nb(k) = q(k, j) / 2") + "\nend do",
        1,
    ),
    "unrelated statement between": (
        "q(0, 1) = 4\n" + levels("b(k) = a(k) + b(k - 1) + q(0, 1)"),
        1,
    ),
    "level below": (levels("b(k) = a(k + 1) + b(k - 1)"), 2),
    "overwrites what is still needed": (levels("b(k + 1) = a(k) + b(k)"), 2),
    "last value": (levels("b(k) = t + b(k - 1)"), 2),
    "sometimes sets a result": (levels("if (a(k) > 25) t = k\nb(k) = b(k - 1) + 1"), 2),
    "dependent statement between": ("q(0, 1) = a(m)\n" + levels("b(k) = b(k - 1) + q(0, 1)"), 2),
}


def test_nested_turns_do_not_multiply_the_code(port):
    turns = "".join(f"do j{n} = 1, 8\n" for n in range(4))
    second = turns + levels("b(k) = mod(b(k) * j0 + j1 + j2 * j3 + a(k), 31)") + "\nend do" * 4
    source = ROUTINE.format(number=0, second=second)
    result = port(source + MAIN.format(calls="call work0(50, 20, a, b, q, s)"), env=QUICK_POCL)
    assert sum(unit.opencl.count("\n") for unit in result.units) < 3000


def test_passes_are_joined_only_where_that_keeps_the_order(port):
    routines = (ROUTINE.format(number=n, second=case[0]) for n, case in enumerate(CASES.values()))
    calls = "\n".join(f"  call work{n}(50, 20, a, b, q, s)" for n in range(len(CASES)))
    result = port("".join(routines) + MAIN.format(calls=calls), env=QUICK_POCL)

    code = "".join(unit.opencl for unit in result.units)
    kernels = re.findall(r"(?ms)^__kernel void kg_work(\d+)_(.*?)(?=^__kernel|\Z)", code)
    names, passes = list(CASES), Counter()
    for number, text in kernels:  # loops with longer steps are strips of these, or go over points
        passes[names[int(number)]] += len(
            re.findall(r"for \(.*(\+\+|\+= \(\(long\)1\))\) \{", text)
        )
    assert passes == {name: count for name, (_, count) in CASES.items()}
