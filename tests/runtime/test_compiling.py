"""Large units compile meanwhile. The stand-in aborts at a launch, fork or exit during that."""

from pathlib import Path

import pytest

from runtime.harness import PARALLEL_SITE, TWO_KERNEL_SITE, Builder, Program

AUTO = {"target": "auto", "policy": "auto"}


@pytest.mark.parametrize(
    ("ending", "device_runs"), [(0, 1), (1, 0), (2, 1)], ids=["ready", "exit", "fork"]
)
def test_the_program_goes_on_while_a_large_unit_compiles(
    fake: Program, ending: int, device_runs: int
) -> None:
    log = fake.folder / "calls"
    settings = {**AUTO, "strict": 1, "DRIVER_LOG": log, "FAKE_CUDA_JIT_MS": 200}
    runs = fake.run("large_unit", ending, status=0, **settings).runs(TWO_KERNEL_SITE)
    assert runs["host"] >= 3
    assert runs["device"] == device_runs
    assert log.read_text().split().count("cuModuleLoadDataEx") == 2


def test_held_launches_start_before_the_compiler_does(fake: Program) -> None:
    outcome = fake.run("large_unit_after_short_launches", 12, FAKE_CUDA_JIT_MS=200, **AUTO)
    assert outcome.runs(TWO_KERNEL_SITE) == {"host": 1, "device": 0}


@pytest.mark.parametrize("earlier_runs", [0, 60])
def test_a_run_that_repays_opening_does_not_wait_out_the_compiler(
    fake: Program, earlier_runs: int
) -> None:
    log = fake.folder / "calls"
    settings = {**AUTO, "strict": 1, "DRIVER_LOG": log, "FAKE_CUDA_JIT_MS": 0}
    outcome = fake.run("large_first_unit", earlier_runs, status=0, **settings)
    assert outcome.runs(PARALLEL_SITE)["device"] == 1
    assert log.read_text().split().count("cuModuleLoadDataEx") == 1


@pytest.mark.parametrize(
    ("operations", "setting"),
    [
        (100, {"policy": "always"}),
        (100, {"freeze": "1"}),
        (100, {"target": "cuda"}),
        (1_000_000, {}),
    ],
    ids=["always", "frozen", "named", "long run"],
)
def test_runs_that_wait_for_the_compiler(
    fake: Program, operations: int, setting: dict[str, str]
) -> None:
    settings = {**AUTO, **setting, "FAKE_CUDA_JIT_MS": 600}
    outcome = fake.run("large_unit_released", operations, status=0, **settings)
    assert outcome.runs(TWO_KERNEL_SITE) == {"host": 0, "device": 1}


def test_a_unit_that_is_rejected_in_the_background_is_one_warning(fake: Program) -> None:
    outcome = fake.run("large_invalid_unit", status=0, FAKE_CUDA_JIT_MS=0, **AUTO)
    assert outcome.process.stderr.count("warning") == 1
    assert "cannot load the kernels" in outcome.process.stderr


def test_a_driver_that_draws_random_numbers_leaves_the_programs_alone(fake: Program) -> None:
    assert fake.run("random_numbers", status=0).runs(PARALLEL_SITE) == {"host": 0, "device": 3}
    fake.run("random_numbers_among_sums", status=0, strict=1)


def test_a_process_makes_only_so_many_variants(fake: Program) -> None:
    log = fake.folder / "calls"
    settings = {"trials": "all", "memory": "copy", "code_cache_limit": 0, "DRIVER_LOG": log}
    fake.run("many_steady_sizes", status=0, strict=1, FAKE_CUDA_KERNEL_MS=1, **settings)
    assert log.read_text().split().count("cuModuleLoadDataEx") == 1 + 64


@pytest.mark.parametrize(("trials", "modules"), [("shapes", 1), ("all", 2)])
def test_variants_compile_beside_the_launches(fake: Program, trials: str, modules: int) -> None:
    log = fake.folder / "calls"
    fake.run("steady_then_changing", status=0, trials=trials, strict=1, DRIVER_LOG=log)
    assert min(log.read_text().split().count("cuModuleLoadDataEx"), 2) == modules


SLOW_KERNELS = {"FAKE_CUDA_KERNEL_MS": 40}  # 80 launches earn a variant


@pytest.mark.parametrize(
    ("settings", "modules"),
    [
        ({}, 1),
        (SLOW_KERNELS, 2),
        ({**SLOW_KERNELS, "trials": "shapes"}, 1),
        ({**SLOW_KERNELS, "trials": "auto", "memory": "copy"}, 1),
        ({"trials": "all", "memory": "copy"}, 2),
    ],
    ids=["not earned", "earned", "shapes", "no background", "all without background"],
)
def test_by_default_a_variant_is_earned_and_compiles_in_the_background(
    fake: Program, settings: dict[str, object], modules: int
) -> None:
    log = fake.folder / "calls"
    fake.run("steady", 80, status=0, strict=1, DRIVER_LOG=log, **settings)
    assert log.read_text().split().count("cuModuleLoadDataEx") == modules


def test_the_default_adds_no_wait_to_short_launches(fake: Program) -> None:
    default, shapes = (fake.run("steady_and_short", 80, trials=each) for each in ("", "shapes"))
    assert default["waits"] == shapes["waits"]


@pytest.mark.gpu
def test_a_gpu_specialises_by_default_and_keeps_the_code(builder: Builder, tmp_path: Path) -> None:
    program = Program(builder, builder.scenarios(), "cuda", tmp_path)
    for message in ("kept code in the cache", "loaded code from the cache"):
        outcome = program.run("steady_and_large", 25_000, strict=1, verbose=1, cache_dir=tmp_path)
        assert message in outcome.process.stderr
        assert "specialised, affine takes" in outcome.process.stderr
