"""Each call into a driver is made to fail in turn."""

import os
import re
from dataclasses import replace

import pytest

from runtime.harness import PARALLEL_SITE, TWO_KERNEL_SITE, Outcome, Program


def ending_of(outcome: Outcome) -> str:
    """The scenario checks its own results, so a wrong one is none of these."""
    process = outcome.process
    lines = process.stderr.splitlines()
    assert len(lines) <= 1, process.stderr
    if process.returncode == 0:
        assert process.stdout == "right\n"
        return "fell back" if lines else "unharmed"
    assert process.returncode == 1, process.stderr
    if "is not available" in process.stderr:
        return "no device"
    assert re.search(r"error: .*\.f90:\d+: results of this loop were lost", process.stderr)
    return "lost"


def endings(program: Program, scenario: str = "mixed_work", **settings: object) -> set[str]:
    log = program.folder / "calls"
    assert ending_of(program.run(scenario, DRIVER_LOG=log, **settings)) == "unharmed"
    calls = ["", *log.read_text().split()]
    return {
        ending_of(program.run(scenario, status=None, DRIVER_FAIL_AT=number, **settings))
        for number in range(1, len(calls))
        if calls[number] != calls[number - 1]
    }


@pytest.mark.parametrize("memory", ["resident", "copy", "mapped"])
@pytest.mark.parametrize("sticky", [0, 1])
def test_cuda(fake: Program, memory: str, sticky: int) -> None:
    found = endings(fake, memory=memory, DRIVER_STICKY=sticky)
    assert "fell back" in found
    assert ("lost" in found) == (memory != "copy")


@pytest.mark.parametrize("sticky", [0, 1])
def test_results_of_followed_sites_are_saved_or_reported(fake: Program, sticky: int) -> None:
    assert {"fell back", "lost"} <= endings(fake, "followed_work", DRIVER_STICKY=sticky)


def test_opencl(fake: Program) -> None:
    opencl = replace(fake, target="opencl")
    search = opencl.run("one_loop", 1, LD_DEBUG="libs").process.stderr
    (real,) = re.findall(r"calling init: (.*libOpenCL\.so\.1)", search)
    shim = fake.builder.stand_in("failing_opencl", "libOpenCL.so.1")
    path = os.environ.get("LD_LIBRARY_PATH", "")
    found = endings(opencl, REAL_OPENCL=real, LD_LIBRARY_PATH=f"{shim.parent}:{path}")
    assert {"fell back", "lost"} <= found


@pytest.mark.parametrize(
    "function", ["cuModuleLoadDataEx", "cuLaunchKernel", "cuStreamSynchronize"]
)
def test_before_data_is_at_stake_the_host_takes_over(fake: Program, function: str) -> None:
    outcome = fake.run("mixed_work", DRIVER_FAIL_IN=function)
    assert ending_of(outcome) == "fell back"
    assert outcome.runs(PARALLEL_SITE)["device"] == outcome.runs(TWO_KERNEL_SITE)["device"] == 0


@pytest.mark.parametrize("function", ["cuStreamCreate", "cuModuleLoadDataEx", "cuLaunchKernel"])
def test_strict_makes_a_failure_fatal(fake: Program, function: str) -> None:
    process = fake.run("mixed_work", status=1, strict=1, DRIVER_FAIL_IN=function).process
    (line,) = process.stderr.splitlines()
    assert function in line
