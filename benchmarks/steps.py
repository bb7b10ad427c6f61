"""The time and the bytes of a step: the difference between two runs of different length."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.running import BenchmarkError, Run

Figures = dict[str, float | str]
Lengths = tuple[int, int]


@dataclass(frozen=True)
class Step:
    seconds: float
    to_device_bytes: float
    to_host_bytes: float
    target: str


def measure_step(run_for: Callable[[int], Run], lengths: Lengths, repeats: int = 1) -> Step:
    short, long = (
        min((run_for(steps) for _ in range(repeats)), key=lambda run: run.seconds)
        for steps in lengths
    )
    steps = lengths[1] - lengths[0]
    return Step(
        seconds=(long.seconds - short.seconds) / steps,
        to_device_bytes=(long.to_device_bytes - short.to_device_bytes) / steps,
        to_host_bytes=(long.to_host_bytes - short.to_host_bytes) / steps,
        target=long.target,
    )


def step_figures(plain: Step, ported: Step) -> Figures:
    figures: Figures = {
        "target": ported.target,
        "plain_step_ms": plain.seconds * 1e3,
        "ported_step_ms": ported.seconds * 1e3,
        "to_device_bytes_per_step": ported.to_device_bytes,
        "to_host_bytes_per_step": ported.to_host_bytes,
    }
    if min(plain.seconds, ported.seconds) > 0:
        figures["speed_up"] = plain.seconds / ported.seconds
    else:
        figures["speed_up"] = "unknown: the runs are too close in length"
    return figures


def require_target(run: Run, target: str) -> None:
    if run.target != target:
        raise BenchmarkError(f"no site ran on {target}")
