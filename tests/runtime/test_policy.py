"""Where runs go. The scenarios assert each choice that they expect."""

import pytest

from runtime.harness import PARALLEL_SITE, SERIAL_SITE, Program


def test_tiny_loops_on_host_data_stop_calling_the_runtime(fake: Program) -> None:
    outcome = fake.run("tiny_loops", 100_000, policy="auto")
    assert 100 < outcome.runs(PARALLEL_SITE)["host"] < 2000


@pytest.mark.parametrize("policy", ["auto", "always"])
def test_so_do_tiny_loops_that_are_refused_unless_forced(fake: Program, policy: str) -> None:
    outcome = fake.run("tiny_refused_loops", int(policy == "auto"), policy=policy)
    assert (outcome.runs(PARALLEL_SITE)["host"] < 1_000_000) == (policy == "auto")


@pytest.mark.parametrize("policy", ["auto", "always"])
def test_a_gate_reopens_when_data_goes_to_the_device(fake: Program, policy: str) -> None:
    assert fake.run("gate_reopens", policy=policy).runs(SERIAL_SITE)["device"] == 1


@pytest.mark.parametrize("policy", ["auto", "always"])
def test_boundary_loops_and_corners_follow_the_data(program: Program, policy: str) -> None:
    assert program.per_step("boundary_loops", policy=policy) == {}


@pytest.mark.parametrize("policy", ["auto", "always"])
def test_a_long_recurrence_fetches_its_array(fake: Program, policy: str) -> None:
    assert fake.run("long_recurrence", policy=policy).runs(SERIAL_SITE) == {"host": 1, "device": 0}


@pytest.mark.parametrize(("policy", "line"), [("auto", PARALLEL_SITE), ("always", SERIAL_SITE)])
def test_a_million_tiny_launches_bring_the_array_home(
    fake: Program, policy: str, line: int
) -> None:
    outcome = fake.run("million_tiny_launches", line // 10 - 1, policy=policy)
    assert 10 < outcome.runs(line)["device"] < 10_000


def test_modest_loops_move_their_data_once_it_has_paid(fake: Program) -> None:
    assert 1 < fake.run("modest_loops", policy="auto").runs(PARALLEL_SITE)["host"] < 15


@pytest.mark.parametrize("scenario", ["host_rewrites_everything", "host_reads_everything"])
def test_arrays_that_the_host_keeps_sweeping_do_not_thrash(fake: Program, scenario: str) -> None:
    assert fake.run(scenario, 300, policy="auto").runs(PARALLEL_SITE)["device"] < 40


def test_one_such_array_does_not_draw_the_others_home(fake: Program) -> None:
    assert fake.run("host_rewrites_one_array", 30, policy="auto")["to_host_bytes"] <= 30 * 5 << 20


@pytest.mark.parametrize(("words", "opens"), [(1 << 16, False), (1 << 23, True)])
def test_only_big_work_waits_for_a_context(fake: Program, words: int, opens: bool) -> None:
    log = fake.folder / "calls"
    outcome = fake.run("one_loop", words, target="auto", policy="auto", DRIVER_LOG=log)
    assert (log.exists(), outcome.runs(PARALLEL_SITE)["device"]) == (opens, opens)


def test_a_loop_that_is_slower_on_the_host_than_expected_moves(fake: Program) -> None:
    assert fake.run("slow_on_the_host", policy="auto").runs(PARALLEL_SITE)["device"] >= 6


def test_a_loop_that_is_slower_on_the_device_than_expected_comes_home(fake: Program) -> None:
    outcome = fake.run("steady_loops", 100, policy="auto", FAKE_CUDA_KERNEL_MS=20)
    assert 1 < outcome.runs(PARALLEL_SITE)["device"] < 6


def test_frozen_choices_ignore_measurements(fake: Program) -> None:
    outcome = fake.run("steady_loops", 10, policy="auto", freeze=1, FAKE_CUDA_KERNEL_MS=20)
    assert outcome.runs(PARALLEL_SITE) == {"host": 0, "device": 10}


def test_the_program_goes_on_while_the_device_opens(fake: Program) -> None:
    log = fake.folder / "calls"
    settings = {"target": "auto", "policy": "auto", "strict": 1, "DRIVER_LOG": log}
    runs = fake.run("long_program", 0, FAKE_CUDA_OPEN_MS=500, **settings).runs(PARALLEL_SITE)
    assert runs["host"] > 30  # opening starts at the 26th
    assert runs["device"] == 1
    calls = log.read_text().split()
    assert calls.count("cuDevicePrimaryCtxRetain") == calls.count("cuModuleLoadDataEx") == 1


@pytest.mark.parametrize("ending", [1, 2], ids=["exit", "fork"])
def test_leaving_while_the_device_opens(fake: Program, ending: int) -> None:
    log = fake.folder / "calls"
    settings = {"target": "auto", "policy": "auto", "strict": 1, "DRIVER_LOG": log}
    outcome = fake.run("long_program", ending, FAKE_CUDA_OPEN_MS=1000, **settings)
    assert outcome.runs(PARALLEL_SITE) == {"host": 40, "device": 0}
    assert log.read_text().split()[-1] == "cuMemHostAlloc"  # the end of opening, and no module


def test_a_device_that_fails_to_open_in_the_background_is_one_warning(fake: Program) -> None:
    settings = {"target": "auto", "policy": "auto", "OCL_ICD_VENDORS": "/nonexistent"}
    outcome = fake.run("long_program", 1, DRIVER_FAIL_IN="cuDevicePrimaryCtxRetain", **settings)
    assert outcome.process.stderr.count("warning") == 1


def test_what_was_learnt_opens_the_device_sooner(fake: Program) -> None:
    def host_runs(steps: int) -> int:
        settings = {"target": "auto", "policy": "auto", "learn": "learnt"}
        return fake.run("paced_loops", steps, **settings).runs(PARALLEL_SITE)["host"]

    assert host_runs(20) == 20
    assert 20 < host_runs(150) < 100
    assert host_runs(20) < 20


def test_what_was_learnt_on_another_device_is_ignored(fake: Program) -> None:
    settings = {"policy": "auto", "learn": "learnt", "FAKE_CUDA_DEVICES": 2}
    notes = [fake.run("steady_loops", 5, device=n, **settings).process.stderr for n in (0, 0, 1)]
    assert notes[:2] == ["", ""]
    assert notes[2].endswith("learnt, as it is from another device\n")
