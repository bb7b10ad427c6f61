"""The example's OpenMP and OpenACC versions, and the arithmetic that compares it with them."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.directives import EXAMPLE_SOURCES, with_directives
from benchmarks.matching import require_match
from benchmarks.openacc import openacc_program
from benchmarks.running import BenchmarkError, Run, build, run
from benchmarks.steps import Figures, Pace, time_step
from benchmarks.summary import summarise
from benchmarks.typical import OPENACC_SOURCES


def require_the_plain_results(program: Path, folder: Path) -> None:
    plain = build(folder / "plain", EXAMPLE_SOURCES, ["-O2"], ported=False)
    environment = {"OMP_NUM_THREADS": "3", "ACC_DEVICE_TYPE": "host"}
    fields, summaries = [], []
    for each in (program, plain):
        output = run([each, "50", "25", "-", "fields.bin"], each.parent, environment).stdout
        fields.append(np.fromfile(each.with_name("fields.bin")).reshape(3, -1))
        summaries.append([float(line.split()[-1]) for line in output.splitlines()[1:]])
    require_match(*fields)
    assert summaries[0] == pytest.approx(summaries[1], rel=1e-11)


@pytest.mark.parametrize("flags", ["-fopenmp", "-fopenacc -foffload=disable"])
def test_the_directives_apply_build_and_match(flags: str, tmp_path: Path) -> None:
    options = ["-O2", "-fcheck=bounds", *flags.split()]
    program = build(tmp_path / "rival", with_directives(tmp_path), options, ported=False)
    require_the_plain_results(program, tmp_path)


def test_the_openacc_version_links_for_a_gpu(tmp_path: Path) -> None:
    program = openacc_program(tmp_path / "rival", with_directives(tmp_path), None)
    if not program and not openacc_program(tmp_path / "loops", OPENACC_SOURCES, None):
        pytest.skip("this gfortran cannot offload")
    assert program
    require_the_plain_results(program, tmp_path)


def test_a_lost_anchor_is_named(tmp_path: Path) -> None:
    changed = tmp_path / "main.f90"
    changed.write_text("end\n")
    with pytest.raises(BenchmarkError, match=r"main\.f90 has 'call print_summary' 0 times"):
        with_directives(tmp_path / "edited", [changed])


def test_a_run_is_lengthened_until_its_start_hardly_counts() -> None:
    starts = iter([1.3])

    def run_for(steps: int) -> Run:
        assert steps % 20 == 2
        return Run("", next(starts, 1.0) + steps * 1e-4, {}, 0, 0)

    assert time_step(run_for, Pace(2, 20, seconds=6)) == pytest.approx(1e-4, rel=0.05)


def test_the_summary_has_the_rivals_that_ran_every_case() -> None:
    results: dict[str, Figures] = {
        "kernels": {"dot_over_limit": 1, "dot_over_cuda": 2, "mean_over_cuda": 2},
        "example": {"over_limit": 0.5, "over_cuda": 1},
        "small_example": {"over_limit": 0.25},
    }
    assert summarise(results) == {
        "cases": 3,
        "mean_over_limit": pytest.approx(0.5),
        "least_over_limit": 0.25,
        "least_over_limit_in": "small_example",
    }
    for name in results:
        assert summarise(results | {name: {"error": "it failed"}}) == {}
