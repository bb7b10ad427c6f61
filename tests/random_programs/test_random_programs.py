"""Random loop nests give gfortran's results on every target. For a long run:

    RANDOM_PROGRAMS=5000 RANDOM_SEED=2 RANDOM_FAILURES=failures TEST_TARGETS=cuda \\
        pytest -n 16 tests/random_programs

Each routine that fails is saved in RANDOM_FAILURES as a program of its own.
"""

import os
from pathlib import Path

import pytest

from support.commands import HOST_COMPILER, run
from support.devices import QUICK_POCL
from support.placement import sites_run_on

from .checking import build, check, save
from .columns import columns_program
from .routines import draw_neighbours, draw_routines
from .source import program_text
from .sweeps import sweeps_program

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "32"))
SEED = int(os.environ.get("RANDOM_SEED", "1"))
BATCH = 40


def in_batches(count):
    batches = [range(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]
    return pytest.mark.parametrize("numbers", batches, ids=lambda each: f"{each[0]}-{each[-1]}")


def checked(routines, name, tmp_path, request):
    outcome = check(routines, tmp_path)
    request.node.user_properties.append(("random programs", outcome.counts(len(routines))))
    folder = Path(os.environ.get("RANDOM_FAILURES", tmp_path))
    reports = []
    for routine in routines:
        if fault := outcome.faults.get(routine.number):
            path = folder / f"seed{SEED}_{name}{routine.number}.f90"
            save(routine, fault, path)
            reports.append(f"{path}: {fault}")
    assert not reports, "\n".join(reports)
    return outcome


@in_batches(COUNT)
def test_random_routines_match_gfortran(numbers, tmp_path, request):
    outcome = checked(draw_routines(SEED, numbers), "routine", tmp_path, request)
    assert len(outcome.in_parallel) >= len(numbers) // 3


@in_batches(COUNT // 3)
def test_random_neighbours_match_gfortran(numbers, tmp_path, request):
    outcome = checked(draw_neighbours(SEED, numbers), "neighbours", tmp_path, request)
    assert len(outcome.joined) >= len(numbers) // 4


@in_batches(COUNT // 3)
def test_random_columns_match_gfortran(numbers, port):
    port(columns_program(SEED, numbers), env=QUICK_POCL)


@in_batches(COUNT // 2)
def test_random_sweeps_match_gfortran(numbers, port):
    result = port(sweeps_program(SEED, numbers), flags=["-ffree-line-length-0"], env=QUICK_POCL)
    by_isl = {("main.f90", each.line) for each in result.remarks if "by isl" in each.message}
    assert len(by_isl) >= len(numbers) // 16
    assert all(by_isl <= sites_run_on(each, target) for target, each in result.profiles.items())


def test_the_routines_are_valid_fortran(tmp_path):
    routines = draw_routines(SEED, range(BATCH)) + draw_neighbours(SEED, range(BATCH, BATCH + 10))
    checks = ("-fcheck=bounds,do,pointer", "-ftrapv", "-finit-integer=123456789")
    strict = build(routines, tmp_path / "checked", HOST_COMPILER, "-O0", *checks)
    plain = build(routines, tmp_path / "plain", HOST_COMPILER, "-O0")
    assert run([strict], tmp_path).stdout == run([plain], tmp_path).stdout


def test_a_seed_decides_the_routines():
    first, again, other = (program_text(draw_routines(seed, range(5))) for seed in (1, 1, 2))
    assert first == again != other
