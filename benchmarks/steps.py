"""The time and the bytes of a step: the difference between two runs of different length."""

import math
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


@dataclass(frozen=True)
class Pace:
    warm_up: int  # the short run's steps
    steps: int  # how many more the long run has, at first
    seconds: float  # the least that those must take, to stand out from the noise of starting
    repeats: int = 1


def time_step(run_for: Callable[[int], Run], pace: Pace) -> float:
    """Seconds. The long run grows by whole multiples of `pace.steps` until it is long enough."""
    short = min(run_for(pace.warm_up).seconds for _ in range(pace.repeats))
    steps = pace.steps
    spans: list[float] = []
    while len(spans) < pace.repeats:
        span = run_for(pace.warm_up + steps).seconds - short
        if span >= pace.seconds:
            spans.append(span)
        else:
            steps *= math.ceil(1.25 * pace.seconds / max(span, pace.seconds / 6))
            spans = []
    return min(spans) / steps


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
