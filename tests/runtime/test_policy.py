"""Where runs go. The scenarios assert each choice that they expect."""

import pytest

from runtime.harness import PARALLEL_SITE, SERIAL_SITE, Program


def test_tiny_loops_on_host_data_stop_calling_the_runtime(fake: Program) -> None:
    outcome = fake.run("tiny_loops", 100_000, policy="auto")
    assert 100 < outcome.runs(PARALLEL_SITE)["host"] < 2000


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


def test_an_array_that_the_host_keeps_rewriting_does_not_thrash(fake: Program) -> None:
    outcome = fake.run("host_rewrites_everything", 300, policy="auto")
    assert outcome.runs(PARALLEL_SITE)["device"] < 40


@pytest.mark.parametrize(("words", "opens"), [(1 << 16, False), (1 << 23, True)])
def test_only_big_work_waits_for_a_context(fake: Program, words: int, opens: bool) -> None:
    log = fake.folder / "calls"
    outcome = fake.run("one_loop", words, target="auto", policy="auto", DRIVER_LOG=log)
    assert (log.exists(), outcome.runs(PARALLEL_SITE)["device"]) == (opens, opens)
