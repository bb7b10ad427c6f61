"""Too little device memory, host memory or mappings."""

import pytest

from runtime.harness import PARALLEL_SITE, Program

MIB = 1 << 20


def test_the_least_recently_used_arrays_are_evicted(program: Program) -> None:
    outcome = program.run("nine_arrays", memory_limit="4.5M")
    assert outcome.runs(PARALLEL_SITE) == {"host": 0, "device": 17}
    assert outcome["evictions"]
    assert outcome["peak_bytes"] <= 4.5 * MIB
    assert outcome["to_device_bytes"] < 9 * MIB


def test_a_device_that_others_have_filled(fake: Program) -> None:
    outcome = fake.run("nine_arrays", FAKE_CUDA_BYTES=4 * MIB)
    assert outcome.runs(PARALLEL_SITE)["host"] == 0
    assert not outcome.process.stderr


@pytest.mark.parametrize("settings", [{"memory_limit": "512K"}, {"memory": "mapped"}])
def test_arrays_that_do_not_fit_are_used_in_host_memory(
    program: Program, settings: dict[str, str]
) -> None:
    outcome = program.run("nine_arrays", **settings)
    assert outcome.runs(PARALLEL_SITE)["device"] == (17 if program.can_map else 0)
    assert outcome["to_device_bytes"] == outcome["to_host_bytes"] == 0


def test_the_host_takes_what_can_be_neither_copied_nor_mapped(fake: Program) -> None:
    outcome = fake.run("nine_arrays", memory_limit="512K", DRIVER_FAIL_IN="cuMemHostRegister_v2")
    assert outcome.runs(PARALLEL_SITE) == {"host": 17, "device": 0}


@pytest.mark.parametrize("failing", ["cuMemHostRegister_v2", ""], ids=["refused", "ineffective"])
def test_pinning_that_does_not_work_is_done_without(fake: Program, failing: str) -> None:
    outcome = fake.run("pinned_sweeps", DRIVER_FAIL_IN=failing)
    assert (outcome["pinned_bytes"], outcome.process.stderr) == (0, "")


@pytest.mark.gpu
def test_arrays_that_travel_are_pinned(fake: Program) -> None:
    cuda = Program(fake.builder, fake.path, "cuda", fake.folder)
    assert cuda.run("pinned_sweeps")["pinned_bytes"] >= 64 * MIB


def test_offsets_beyond_32_bits(fake: Program) -> None:
    assert fake.run("beyond_32_bits")["to_host_bytes"] < MIB


def test_scattered_faults_leave_no_mappings_behind(program: Program) -> None:
    assert program.run("mappings_are_rejoined")["host_faults"] > 1000


def test_very_many_arrays_leave_mappings_to_the_program(fake: Program) -> None:
    assert int(fake.run("very_many_arrays").process.stdout) < 20_000


def test_running_out_of_mappings(fake: Program) -> None:
    (warning,) = fake.run("out_of_mappings").process.stderr.splitlines()
    assert "vm.max_map_count" in warning


def test_host_memory_does_not_grow_with_launches(program: Program) -> None:
    launches = 40_000 if program.target == "opencl" else 1_000_000
    assert int(program.run("growth_over_launches", launches).process.stdout) < 1024


def test_pooling_costs_little_host_memory(fake: Program) -> None:
    ported, plain = (
        int(fake.run("peak_host_memory", target=target).process.stdout)
        for target in ("cuda", "host")
    )
    assert ported < 1.1 * plain
