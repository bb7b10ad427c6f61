"""Threads, commands, signals, clocks and libraries around a ported program."""

import signal
import sys
from pathlib import Path

import pytest

from support.commands import HOST_COMPILER, run, write_files
from support.devices import device_targets
from support.placement import read_profile, sites_run_on
from support.porting import Port, run_on

MODEL = """\
module model
  implicit none
  integer, parameter :: n = 200000
  integer, allocatable :: a(:)
contains
  subroutine advance(v, by)
    integer, intent(inout) :: v(:)
    integer, intent(in) :: by
    integer :: i
    do i = 1, size(v) ! device
      v(i) = mod(3 * v(i) + i + by, 887)
    end do
  end subroutine
  subroutine start()
    allocate (a(n), source=1)
    call advance(a, 0)
  end subroutine
  subroutine checkpoint()
    integer :: file, last
    open (newunit=file, status='scratch', access='stream')
    write (file) a
    read (file, pos=4 * n - 3) last
    close (file)
    print *, a(1), last
  end subroutine
end module
"""


def program(body: str) -> str:
    return f"{MODEL}program main\n  use model\n{body}\nend program\n"


def test_openmp_threads_launch_and_read(port: Port) -> None:
    body = """integer :: seen(4), part, step
  call start()
  do step = 1, 20
    !$omp parallel do num_threads(4)
    do part = 1, 4
      call advance(a((part - 1) * n / 4 + 1:part * n / 4), part)
      seen(part) = a(part * n / 4)
    end do
    print *, seen
  end do"""
    port(program(body), flags=["-fopenmp"])


def test_commands_and_stop(port: Port) -> None:
    body = """integer :: status
  call start()
  call execute_command_line('exit 4', exitstat=status)
  call system('true')
  call advance(a, status)
  call execute_command_line('true', wait=.false.)
  call advance(a, 1)
  call checkpoint()
  call advance(a, 2)
  stop 3"""
    for process in port(program(body), status=3).runs.values():
        assert process.stderr == "STOP 3\n"


def test_a_checkpoint_from_the_programs_signal_handler(port: Port) -> None:
    body = f"""call signal({signal.SIGUSR1.value}, checkpoint)
  call start()
  call kill(getpid(), {signal.SIGUSR1.value})
  call advance(a, 1)
  call kill(getpid(), {signal.SIGUSR1.value})"""
    assert len(port(program(body)).stdout.splitlines()) == 2


def test_a_real_crash_gives_gfortrans_backtrace(port: Port, tmp_path: Path) -> None:
    body = """integer, pointer, volatile :: nowhere => null()
  call start()
  call checkpoint()
  if (command_argument_count() > 0) nowhere = 1"""
    result = port(program(body), flags=["-g"])
    for target in device_targets():
        process, _ = run_on(target, result.program, ["crash"])
        assert process.returncode == -signal.SIGSEGV
        assert "Backtrace for this error" in process.stderr
        assert f"main.f90:{len(program(body).splitlines()) - 1}" in process.stderr


def test_each_clock_waits_for_kernels(port: Port) -> None:
    body = """use omp_lib
  integer :: ticks, date(8)
  real(8), volatile :: seconds
  call start()
  call system_clock(ticks)
  call advance(a, 1)
  call cpu_time(seconds)
  call advance(a, 1)
  call date_and_time(values=date)
  call advance(a, 1)
  seconds = omp_get_wtime()
  call advance(a, 1)
  call advance(a, 1)"""
    for profile in port(program(body), flags=["-fopenmp"]).profiles.values():
        assert profile["device"]["waits"] == 5  # the last is at exit


LIBRARY = """\
subroutine work(n, given, last) bind(c)
  use model, only: a, start, advance, checkpoint
  implicit none
  integer, value :: n
  integer :: given(n), last, step
  call start()
  do step = 1, 5
    call advance(a, step)
    call advance(given, step)
  end do
  call checkpoint()
  last = a(size(a))
end subroutine
"""

CALLER = """\
import ctypes, sys, numpy
given, last = numpy.arange(100_000, dtype="i4"), ctypes.c_int()
for path in sys.argv[1:]:
    ctypes.CDLL(path).work(len(given), ctypes.c_void_p(given.ctypes.data), ctypes.byref(last))
    print(given.sum(), last.value, file=sys.stderr)
"""


@pytest.mark.parametrize("target", device_targets())
def test_two_libraries_loaded_by_python(tmp_path: Path, target: str) -> None:
    write_files(tmp_path, {f"{name}.f90": MODEL + LIBRARY for name in ("one", "two")})
    settings = {"TARGET": target, "POLICY": "always", "STRICT": "1", "PROFILE": "profile.json"}
    env = {f"KERNELGEN_{name}": value for name, value in settings.items()}
    outputs = []
    for compiler in (HOST_COMPILER, "kgen-gfortran"):
        for name in ("one", "two"):
            run([compiler, "-O2", "-shared", "-fPIC", f"{name}.f90", "-o", f"{name}.so"], tmp_path)
        process = run([sys.executable, "-c", CALLER, "./one.so", "./two.so"], tmp_path, env)
        outputs.append((process.stdout, process.stderr))
    assert outputs[0] == outputs[1]
    profile = read_profile(tmp_path / "profile.json")
    assert {name for name, _ in sites_run_on(profile, target)} == {"one.f90", "two.f90"}
    # NumPy's array once, and the two that the libraries own.
    assert profile["transfers"]["to_device_bytes"] < 4 * (110_000 + 2 * 210_000)
