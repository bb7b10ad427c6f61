"""Threads are judged by the pace of the whole program, here on a pretended clock."""

from runtime.harness import CC, PROGRAMS, RUNTIME, WARNINGS
from support.commands import run


def test_short_runs_go_where_the_program_is_faster(tmp_path):
    sources = [PROGRAMS / "pace.c", RUNTIME / "pace.c"]
    run([*CC, *WARNINGS, *sources, "-o", "pace"], tmp_path)

    def over_best(*microseconds):
        return max(map(float, run(["./pace", *map(str, microseconds)], tmp_path).stdout.split()))

    assert over_best(1, 0, 0, 0) == 1  # no trial, as the host's code is too short to matter
    assert over_best(60, 0, 0, 0) < 1.02
    assert over_best(60, 60, 60, 0) < 1.02
    assert over_best(60, 60, 0, 0) < 1.04
    assert over_best(60, 0, 60, 0) < 1.04
    assert over_best(60, 0, 0, 2000) < 1.04
