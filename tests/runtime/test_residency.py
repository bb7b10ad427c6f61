"""What is copied, and when."""

import pytest

from runtime.harness import PARALLEL_SITE, Program

MIB = 1 << 20
PAGE = 4096


@pytest.mark.parametrize(
    "scenario", ["heap_steps", "static_steps", "automatic_arrays", "work_array_after_idling"]
)
def test_a_steady_step_only_launches(program: Program, scenario: str) -> None:
    assert program.per_step(scenario) == {}


def test_only_the_edges_of_an_unpadded_static_are_copied(program: Program) -> None:
    step = program.per_step("unpadded_static_steps")
    assert step["to_host_bytes"] <= 2 * PAGE
    assert not {"to_device_bytes", "host_faults"} & step.keys()


def test_untouched_memory_is_not_uploaded(program: Program) -> None:
    outcome = program.run("fresh_arrays")
    assert (outcome["to_device_bytes"], outcome["to_host_bytes"]) == (0, 4)


def test_single_elements_move_single_pages(program: Program) -> None:
    step = program.per_step("host_touches")
    assert (step["to_device_bytes"], step["to_host_bytes"]) == (PAGE, 2 * PAGE)


@pytest.mark.parametrize("order", [0, 1, 2], ids=["upwards", "downwards", "scattered"])
def test_a_sweep_faults_in_growing_chunks(program: Program, order: int) -> None:
    outcome = program.run("sweep", order)
    assert outcome["host_faults"] < 250
    assert outcome["to_host_bytes"] < 66 * MIB


def test_reading_a_plane_moves_about_a_plane(program: Program) -> None:
    assert MIB <= program.run("one_plane")["to_host_bytes"] < 1.6 * MIB


def test_unchanged_foreign_memory_is_not_uploaded_again(program: Program) -> None:
    assert "to_device_bytes" not in program.per_step("foreign_steps")


@pytest.mark.parametrize(
    "scenario",
    [
        "reused_addresses",
        "long_lived_arrays_start_as_zeros",
        "reallocation",
        "stack_arrays",
        "overhanging_ranges",
        "unreadable_ranges",
        "open_ended_ranges",
    ],
)
@pytest.mark.parametrize("memory", ["resident", "mapped"])
def test_memory_of_every_kind(program: Program, scenario: str, memory: str) -> None:
    if memory == "mapped" and not program.can_map:
        memory = "resident"
    assert program.run(scenario, memory=memory).runs(PARALLEL_SITE)["device"]


@pytest.mark.parametrize("scenario", ["heap_steps", "static_steps", "unreadable_ranges"])
def test_copy_mode_protects_nothing(program: Program, scenario: str) -> None:
    outcome = program.run(scenario, 3, memory="copy")
    assert outcome.runs(PARALLEL_SITE)["device"]
    assert outcome["protections"] == 0


@pytest.mark.parametrize("scenario", ["heap_steps", "static_steps", "automatic_arrays"])
def test_pages_of_64_kib(program: Program, scenario: str) -> None:
    assert program.per_step(scenario, page_size="64K") == {}


def test_large_arrays_do_not_share_cache_sets(fake: Program) -> None:
    assert not fake.run("cache_colours").process.stderr


@pytest.mark.parametrize(
    "flags",
    [
        ["-no-pie", "-fno-pic"],
        ["-fno-plt", "-Wl,-z,relro,-z,now"],
        ["-Wl,-z,norelro,-z,lazy,--gc-sections", "-s", "-D_FORTIFY_SOURCE=2"],
    ],
    ids=["fixed-address", "no-plt", "lazy"],
)
def test_every_way_of_linking(fake: Program, flags: list[str]) -> None:
    program = fake.built_with(flags)
    assert program.per_step("automatic_arrays") == {}
    program.run("reallocation")
