"""The environment variables, and the profile."""

import json

import pytest

from runtime.harness import PARALLEL_SITE, SUM_SITE, Program
from support.commands import run

ONE_LOOP = ("one_loop", 1000)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"target": "gpu"}, "KERNELGEN_TARGET=gpu"),
        ({"policy": "often"}, "KERNELGEN_POLICY"),
        ({"compare": "some"}, "KERNELGEN_COMPARE"),
        ({"compare_runs": "-1"}, "KERNELGEN_COMPARE_RUNS"),
        ({"compare_rtol": "tight"}, "KERNELGEN_COMPARE_RTOL"),
        ({"strict": "maybe"}, "KERNELGEN_STRICT"),
        ({"device": "-1"}, "KERNELGEN_DEVICE"),
        ({"device": "1"}, "has 1 device"),
        ({"memory_limit": "lots"}, "KERNELGEN_MEMORY_LIMIT"),
        ({"memory_limit": "99999999999T"}, "KERNELGEN_MEMORY_LIMIT"),
        ({"code_cache_limit": "off"}, "KERNELGEN_CODE_CACHE_LIMIT"),
        ({"trials": "some"}, "none, shapes, auto or all"),
        ({"memory": "managed"}, "KERNELGEN_MEMORY"),
        ({"page_size": "5000"}, "KERNELGEN_PAGE_SIZE"),
        ({"target": "", "kernelgen_runmode": "8"}, "kernelgen_runmode"),
        ({"FAKE_CUDA_DEVICES": "0"}, "cuda is not available"),
        ({"DRIVER_FAIL_IN": "cuInit"}, "cuda is not available"),
        ({"target": "opencl", "OCL_ICD_VENDORS": "/nonexistent"}, "opencl is not available"),
    ],
)
def test_a_bad_setting_is_one_line_before_the_program_starts(
    fake: Program, settings: dict[str, str], named: str
) -> None:
    process = fake.run(*ONE_LOOP, status=1, **settings).process
    (line,) = process.stderr.splitlines()
    assert named in line
    assert not process.stdout


@pytest.mark.parametrize(("mask", "on_device"), [(1, 0), (2, 1), (6, 1)])
def test_the_older_run_mode(fake: Program, mask: int, on_device: int) -> None:
    outcome = fake.run(*ONE_LOOP, target="", kernelgen_runmode=mask)
    assert outcome.runs(PARALLEL_SITE)["device"] == on_device


@pytest.mark.parametrize("name", ["verbose", "kernelgen_verbose", "kernelgen_debug_output"])
def test_messages_go_to_standard_error_on_request(fake: Program, name: str) -> None:
    assert not fake.run(*ONE_LOOP).process.stderr
    process = fake.run(*ONE_LOOP, **{name: 1}).process
    assert "using cuda device 0" in process.stderr
    assert "model.f90:30: on the host, as a written array overlaps" in process.stderr
    assert process.stdout == "finished\n"


@pytest.mark.parametrize(
    ("settings", "device"),
    [
        ({}, 0),
        ({"OMPI_COMM_WORLD_LOCAL_RANK": 5, "SLURM_LOCALID": 0}, 2),
        ({"MPI_LOCALRANKID": 1}, 1),
        ({"SLURM_LOCALID": 4}, 1),
        ({"SLURM_LOCALID": 4, "device": 2}, 2),
    ],
)
def test_ranks_take_devices_in_turn(fake: Program, settings: dict[str, int], device: int) -> None:
    outcome = fake.run(*ONE_LOOP, FAKE_CUDA_DEVICES=3, **settings)
    assert outcome.profile["device"]["name"] == f"fake {device}"


def test_auto_without_a_gpu_means_the_host(fake: Program) -> None:
    outcome = fake.run(
        *ONE_LOOP, target="auto", strict=1, FAKE_CUDA_DEVICES=0, OCL_ICD_VENDORS="/nonexistent"
    )
    assert outcome.runs(PARALLEL_SITE) == {"host": 1, "device": 0}
    assert not outcome.process.stderr


def test_a_gpu_that_is_hidden_is_not_opened(fake: Program) -> None:
    no_others = {"target": "auto", "OCL_ICD_VENDORS": "/nonexistent", "OCL_ICD_FILENAMES": ""}
    for visible, on_device in (("0", 1), ("", 0)):
        outcome = fake.run(*ONE_LOOP, CUDA_VISIBLE_DEVICES=visible, **no_others)
        assert outcome.runs(PARALLEL_SITE)["device"] == on_device


@pytest.mark.parametrize("profile", ["", "host.json"])
def test_the_host_target_closes_gates_and_loads_no_driver(fake: Program, profile: str) -> None:
    process = fake.run("tiny_loops", 5000, target="host", profile=profile, LD_DEBUG="files").process
    assert "libc.so" in process.stderr
    assert "libcuda" not in process.stderr


def test_the_profile_lists_every_site(fake: Program) -> None:
    fake.run(*ONE_LOOP, profile="rank%r.json", PMI_RANK=12)
    profile = json.loads((fake.folder / "rank12.json").read_text(encoding="utf-8"))
    sites = {site["line"]: site for site in profile["sites"]}
    assert profile["version"] == 1
    assert sites[PARALLEL_SITE]["runs"] == {"host": 0, "cpu": 0, "cuda": 1, "opencl": 0}
    assert (sites[SUM_SITE]["runs"]["host"], sites[SUM_SITE]["refusals"]) == (1, 1)
    files = [site["file"] for site in sites.values()]
    assert files == [*["model.f90"] * 3, 'odd "name\\\téé.f90', *["model.f90"] * 2]


def test_an_unwritable_profile_is_a_warning(fake: Program) -> None:
    process = fake.run(*ONE_LOOP, profile="missing/profile.json").process
    assert "cannot write the profile" in process.stderr


def test_only_kg_names_are_global(fake: Program) -> None:
    archive = fake.builder.runtime()[1]
    listing = run(["nm", "--defined-only", "--extern-only", "-j", archive], fake.folder).stdout
    names = [name for name in listing.split() if not name.endswith(":")]
    assert names
    # The linker dictates the names for --wrap.
    assert [name for name in names if not name.startswith(("kg_", "__wrap_"))] == []
