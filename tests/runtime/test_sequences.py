"""Short launches that recur are queued as graphs, and do just what they would have done."""

import re
from collections import Counter

import pytest

from runtime.harness import PARALLEL_SITE
from runtime.test_driver_faults import ending_of
from support.porting import cubin_of

GRAPHS = "queued as graphs"


def driver_calls(fake, scenario, steps, **settings):
    log = fake.folder / "calls"
    assert ending_of(fake.run(scenario, steps, DRIVER_LOG=log, **settings)) == "unharmed"
    return log.read_text().split()


@pytest.mark.parametrize("scenario", ["recurring_steps", "disturbed_steps"])
def test_graphs_keep_the_order_of_all_work(program, scenario):
    outcome = program.run(scenario, 400, verbose=1)
    assert outcome.process.stdout == "right\n"
    assert outcome.runs(PARALLEL_SITE)["host"] == 0
    assert (GRAPHS in outcome.process.stderr) == (program.target != "opencl")


def test_a_steady_step_is_a_few_graphs(fake):
    short, long = (Counter(driver_calls(fake, "recurring_steps", n, profile="")) for n in (50, 60))
    added = long - short
    assert added["cuGraphLaunch"] == 20
    assert added["cuLaunchKernel"] == added["cuGraphCreate"] == 0


@pytest.mark.parametrize(
    ("scenario", "settings"), [("long_steps", {}), ("recurring_steps", {"join": 0})]
)
def test_launches_that_are_not_held(fake, scenario, settings):
    assert "cuGraphCreate" not in driver_calls(fake, scenario, 50, **settings)


@pytest.mark.parametrize(
    "function",
    ["cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags"],
)
def test_where_graphs_fail_the_launches_are_made_one_by_one(fake, function):
    calls = driver_calls(fake, "recurring_steps", 50, DRIVER_FAIL_IN=function)
    assert calls.count(function) == 1


def test_a_graph_that_fails_may_have_run_and_is_not_tried_again(fake):
    outcome = fake.run("recurring_steps", 50, status=1, DRIVER_FAIL_IN="cuGraphLaunch")
    assert ending_of(outcome) == "lost"


def test_a_held_launch_that_fails_is_never_forgotten(fake):
    calls = driver_calls(fake, "disturbed_steps", 14, profile="")
    launches = [n for n, call in enumerate(calls, 1) if call == "cuLaunchKernel"]
    for number in launches[-80::3]:
        outcome = fake.run("disturbed_steps", 14, status=None, profile="", DRIVER_FAIL_AT=number)
        assert ending_of(outcome) in ("lost", "fell back")


def test_a_steady_result_comes_without_a_copy_or_a_wait(fake):
    runs = (driver_calls(fake, "recurring_steps", n, profile="") for n in (100, 110))
    short, long = map(Counter, runs)
    assert {call for call in long - short if "Ctx" not in call} == {"cuGraphLaunch"}


def test_a_result_that_is_slow_to_come_is_waited_for_and_then_copied(fake):
    late = {"profile": "", "FAKE_CUDA_DELIVERS_LATE": 1}
    short, long = (Counter(driver_calls(fake, "recurring_steps", n, **late)) for n in (100, 110))
    assert (long - short)["cuStreamSynchronize"] == (long - short)["cuMemcpyDtoHAsync_v2"] == 10
    always_copied = Counter(driver_calls(fake, "recurring_steps", 100, join=0, **late))
    assert always_copied["cuMemcpyDtoHAsync_v2"] - short["cuMemcpyDtoHAsync_v2"] == 8


@pytest.mark.parametrize("settings", [{"memory": "mapped"}, {"join": 0}])
def test_results_that_are_always_copied(fake, settings):
    runs = (driver_calls(fake, "recurring_steps", n, profile="", **settings) for n in (100, 110))
    short, long = map(Counter, runs)
    assert (long - short)["cuMemcpyDtoHAsync_v2"] >= 10


def test_the_kernel_that_delivers_results_assembles(builder, tmp_path):
    code = re.search(rb"\.version[^\0]*entry kg_deliver[^\0]*", builder.scenarios().read_bytes())
    assert b"kg_deliver" in cubin_of(code[0].decode(), tmp_path / "deliver.ptx").read_bytes()


def test_a_process_keeps_only_so_many_graphs(fake):
    assert driver_calls(fake, "many_sequences", 700, profile="").count("cuGraphCreate") == 512
