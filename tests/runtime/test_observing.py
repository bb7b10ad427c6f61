"""What the profile, profilers and `kgbuild doctor` learn from a driver."""

import json
import re
import sys
from pathlib import Path

import pytest

from runtime.harness import PARALLEL_SITE, SUM_SITE, TWO_KERNEL_SITE, Builder, Outcome, Program
from support.commands import run
from support.devices import available_targets


def site_at(outcome: Outcome, line: int):
    (site,) = (site for site in outcome.profile["sites"] if site["line"] == line)
    return site


def test_timing_some_runs_gives_the_time_of_all_and_adds_no_wait(fake: Program) -> None:
    """On the stand-in's clock, each run takes 10 microseconds, and the first is delayed."""
    short, long = (fake.run("steady_loops", steps) for steps in (5, 3000))
    for outcome, steps in (short, 5), (long, 3000):
        work = site_at(outcome, PARALLEL_SITE)["work"]["cuda"]
        assert work["seconds"] == pytest.approx(steps * 10e-6, rel=1e-3)
        assert site_at(outcome, PARALLEL_SITE)["loading_seconds"] > 0.99e-3
        assert min(steps, 100) <= work["timed_runs"] <= 400
    assert long["waits"] == short["waits"]


def test_the_driver_describes_kernels_and_the_device(fake: Program) -> None:
    outcome = fake.run("mixed_work")
    site = site_at(outcome, SUM_SITE)
    assert (site["registers"], site["local_bytes"]) == (24, 40)
    assert site["work"]["cuda"]["timed_runs"] == 1
    assert outcome["peak_bytes_per_second"] == 1024 * 10**9


def test_every_byte_has_a_cause(program: Program) -> None:
    outcome = program.run("mixed_work")
    causes = outcome.profile["transfer_causes"]
    for direction in ("to_host_bytes", "to_device_bytes"):
        assert sum(cause[direction] for cause in causes) == outcome[direction]
    assert {cause["kind"] for cause in causes} == {"access", "site"}


def test_sampling_can_be_switched_off(fake: Program) -> None:
    assert "host_samples" in fake.run("one_loop", 1).profile
    assert "host_samples" not in fake.run("one_loop", 1, profile_host=0).profile


def test_a_profiler_gets_a_range_for_each_run(program: Program) -> None:
    roots = [*(Path(folder, "nvidia/nvtx") for folder in sys.path), Path("/usr/local/cuda")]
    headers = next(root / "include" for root in roots if (root / "include/nvtx3").is_dir())
    flags = ["-shared", "-fPIC", "-isystem", str(headers)]
    tool = program.builder.link("libtool.so", ["nvtx_tool"], flags)
    stderr = program.run("mixed_work", profile="", NVTX_INJECTION64_PATH=tool).process.stderr
    lines = re.fullmatch(r"push .+\.f90:(\d+)\npop\n" * 5, stderr)
    assert lines, stderr
    sites = [TWO_KERNEL_SITE, PARALLEL_SITE, PARALLEL_SITE, SUM_SITE, TWO_KERNEL_SITE]
    assert list(map(int, lines.groups())) == sites

    process = program.run("mixed_work", NVTX_INJECTION64_PATH="missing.so").process
    assert (process.stdout, process.stderr) == ("right\n", "")


def doctor(folder: Path, *arguments: str, **env: str) -> tuple[int, dict[str, dict[str, str]]]:
    result = run(["kgbuild", "doctor", "--json", *arguments], folder, env, check=False)
    return result.returncode, {each["name"]: each for each in json.loads(result.stdout)["checks"]}


def test_doctor_runs_a_kernel_on_each_target(tmp_path: Path) -> None:
    status, checks = doctor(tmp_path, KERNELGEN_TARGET="nonsense")
    assert status == 0
    for target in available_targets():
        assert (checks[target]["status"], checks[target]["hint"]) == ("ok", "")
    assert checks["cuda"]["status"] in ("ok", "absent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "settings", "fragment"),
    [
        ([], {"DRIVER_FAIL_IN": "cuLaunchKernel"}, "cuLaunchKernel"),
        (["--require", "cuda"], {"FAKE_CUDA_DEVICES": "0"}, "no device was found"),
    ],
)
def test_doctor_fails_for_a_broken_or_required_device(
    builder: Builder, tmp_path: Path, arguments: list[str], settings: dict[str, str], fragment: str
) -> None:
    driver = builder.stand_in("fake_cuda", "libcuda.so.1")
    status, checks = doctor(tmp_path, *arguments, LD_LIBRARY_PATH=str(driver.parent), **settings)
    assert (status, checks["cuda"]["status"], checks["cpu"]["status"]) == (1, "failed", "ok")
    assert fragment in checks["cuda"]["detail"]


def test_doctor_says_what_to_do_without_a_compiler(tmp_path: Path) -> None:
    result = run(["kgbuild", "doctor"], tmp_path, {"KERNELGEN_FC": "no-fortran"}, check=False)
    assert result.returncode == 1
    assert re.search(r"failed +Fortran compiler +no-fortran: .*\n.*install gfortran", result.stdout)
