"""Thin launches in a graph are merged into kernels that do just what they would have done."""

import re

import pytest

from runtime.harness import PARALLEL_SITE
from support.porting import cubin_of


def merges(outcome):
    assert outcome.process.stdout == "right\n"
    assert outcome.runs(PARALLEL_SITE)["host"] == 0
    found = re.findall(r"merged a graph's (\d+) launches into (\d+)", outcome.process.stderr)
    return [(int(before), int(after)) for before, after in found]


@pytest.mark.parametrize("seed", range(4))
def test_merged_launches_keep_their_dependences(program, seed):
    found = merges(program.run("thin_steps", seed, verbose=1, trials="all"))
    assert bool(found) == (program.target != "opencl")
    assert all(after < 0.7 * before for before, after in found)


def test_by_default_a_graph_is_merged_once_it_has_often_run(program):
    assert not merges(program.run("many_thin_steps", 200, verbose=1))
    found = merges(program.run("many_thin_steps", 3000, verbose=1))
    assert bool(found) == (program.target != "opencl")


@pytest.mark.parametrize("settings", [{"trials": "shapes"}, {"trials": "none"}, {"join": 0}])
def test_merging_can_be_turned_off(fake, settings):
    assert not merges(fake.run("many_thin_steps", 500, verbose=1, **settings))


def test_a_kernel_that_the_driver_rejects_leaves_the_graph_as_it_was(fake):
    rejecting = {"FAKE_CUDA_REJECTS_MERGED": 1, "code_cache_limit": 0}
    outcome = fake.run("thin_steps", 1, verbose=1, trials="all", **rejecting)
    assert not merges(outcome)
    assert "rejected a variant of kg_merged" in outcome.process.stderr


def test_merged_code_assembles_and_is_kept(fake):
    assert merges(fake.run("thin_steps", 1, verbose=1, trials="all", cache_dir=fake.folder))
    entries = [path for path in (fake.folder / "code").rglob("*") if path.is_file()]
    assert entries
    for entry in entries:
        code = re.search(rb"\.version 7[^\0]*\nret;\n}\n", entry.read_bytes())[0]
        assert b"\n.maxntid" not in entry.read_bytes().partition(b"\177ELF")[2]
        cubin_of(code.decode(), fake.folder / "merged.ptx")
