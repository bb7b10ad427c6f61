"""The profile looks up the stack from wherever the program is, and must come to no harm there."""

import pytest

from support.commands import run, write_files
from support.devices import device_targets
from support.porting import run_on

# Its unwind table knows nothing of the push, and so takes 8 for the return address.
ADD_UP = """
    .globl add_up_
add_up_:
    .cfi_startproc
    push $8
    movslq (%rsi), %rcx
    xor %eax, %eax
1:  add -4(%rdi, %rcx, 4), %eax
    dec %rcx
    jnz 1b
    pop %rcx
    ret
    .cfi_endproc
    .section .note.GNU-stack, ""
"""
MAIN = """
integer, allocatable :: a(:)
integer :: add_up, total = 0
n = 100000
allocate(a(n))
do k = 1, 3
  a = k
  do j = 1, 1000
    total = total + add_up(a, n)
  end do
end do
print *, total
end
"""


@pytest.mark.parametrize("target", ["cpu", *device_targets()])
def test_wrong_unwind_tables_are_survived(tmp_path, target):
    """Both in samples and in the faults that fetch the array."""
    write_files(tmp_path, {"add_up.s": ADD_UP, "main.f90": MAIN})
    run(["kgen-gfortran", "-O2", "main.f90", "add_up.s"], tmp_path)
    result, profile = run_on(target, tmp_path / "a.out")
    assert (result.returncode, result.stdout.split()) == (0, ["600000000"]), result.stderr
    assert [site["runs"][target] for site in profile["sites"] if site["line"] == 7] == [3]
    assert profile["host_samples"]
