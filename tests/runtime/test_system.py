"""Resident data beside system calls, threads, processes, signals and libraries."""

import signal
from dataclasses import replace

import pytest

from runtime.harness import PARALLEL_SITE, PROGRAMS, Program


@pytest.mark.parametrize(
    "arguments",
    [
        "input_and_output",
        "kernels_during_a_system_call",
        "threads_read_together",
        "threads_share_pages 0",
        "threads_share_pages 1",
        "checkpoint_from_a_signal_handler 0",
        "checkpoint_from_a_signal_handler 1",
    ],
)
def test_the_host_sees_right_values(program: Program, arguments: str) -> None:
    outcome = program.run(*arguments.split())
    assert outcome.runs(PARALLEL_SITE)["host"] == 0
    assert not outcome.process.stderr


def test_a_forked_child_has_the_data_and_leaves_the_profile_alone(program: Program) -> None:
    assert program.run("child_processes").runs(PARALLEL_SITE) == {"host": 0, "device": 2}


@pytest.mark.parametrize("status", [0, 5])
def test_exit_with_kernels_in_flight(program: Program, status: int) -> None:
    outcome = program.run("exit_with_kernels_queued", status, status=status, POCL_KERNEL_CACHE=0)
    assert (outcome.runs(PARALLEL_SITE)["device"], outcome["to_host_bytes"]) == (21, 0)


def test_an_exit_handler_reads_resident_data(program: Program) -> None:
    assert program.run("exit_handler").process.stdout == "checked\n"


@pytest.mark.parametrize(
    ("handler", "status"),
    [(0, -signal.SIGSEGV), (1, 100 + signal.SIGSEGV), (2, 100 + signal.SIGSEGV)],
    ids=["default", "earlier", "later"],
)
def test_a_real_crash_reaches_the_programs_handler(
    program: Program, handler: int, status: int
) -> None:
    assert program.run("real_crash", handler, status=None).process.returncode == status


def test_a_driver_does_not_hide_division_by_zero(program: Program) -> None:
    ported, plain = (
        program.run("integer_division_by_zero", 0, status=None, **settings).process.returncode
        for settings in ({}, {"memory": "copy"})
    )
    assert ported == plain == -signal.SIGFPE


def test_the_profile_survives_sigterm(program: Program) -> None:
    assert program.run("terminated", status=-signal.SIGTERM).runs(PARALLEL_SITE)["device"] == 1


def test_flags_rounding_errno_and_signal_mask_are_kept(program: Program) -> None:
    assert program.run("program_state_is_kept", DRIVER_LOG="calls")["host_faults"] == 1


def test_clocks_wait_for_kernels(fake: Program) -> None:
    assert fake.run("clocks_wait")["waits"] == 3


def test_libraries_share_one_runtime_and_can_be_unloaded(program: Program) -> None:
    builder = program.builder
    shared = ["-shared", "-fPIC", "-fvisibility=hidden"]
    libraries = [builder.link("libplain.so", ["library"], [*shared, "-DPLAIN"])]
    for name in ("first", "second"):
        arguments = [*shared, f'-DSITE_FILE="{name}.f90"', *builder.runtime()]
        libraries.append(builder.link(f"lib{name}.so", ["library", "launcher"], arguments))
    run_path = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    outcome = replace(program, path=builder.link("loader", ["loader"], [*run_path, "-ldl"])).run()
    launches = [(s["file"], s["launches"]) for s in outcome.profile["sites"] if s["launches"]]
    assert launches == [("first.f90", 3), ("second.f90", 12)]
    assert outcome["to_device_bytes"] == 0


def test_hooks_that_fail_mean_copying(fake: Program) -> None:
    outcome = fake.built_with([str(PROGRAMS / "own_write.c")]).run("input_and_output", verbose=1)
    assert "copying arrays around every launch" in outcome.process.stderr
    assert outcome["protections"] == 0
