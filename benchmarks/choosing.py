"""The default settings, against the plain build and against each forced choice."""

import functools
import math
import statistics
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.running import ONE_CORE, PROGRAMS, BenchmarkError, Run, build, run
from benchmarks.setting import Setting
from benchmarks.steps import Figures

_SOURCES = [PROGRAMS / "awkward_loops.f90", PROGRAMS / "awkward.f90"]
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": "/nonexistent"}
_ALLOWED_RATIO, _ALLOWED_SECONDS, _MOST_TRIES = 1.05, 0.02, 3
_ROUNDS, _CONTENDER = 3, 1.5
_FAST = ("-Ofast", "-march=native")  # which puts automatic arrays on the stack


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    columns: int
    steps: int = 0
    flags: tuple[str, ...] = ONE_CORE

    def command(self, program: Path, steps: int, seconds: float = 0) -> list[str]:
        return list(map(str, (program, self.name, self.rows, self.columns, steps, seconds)))


_FIXED_RUNS = {
    "tiny_calls": Case("tiny_calls", 4, 16, 1000),
    "tiny_loops": Case("tiny_loops", 12, 1, 1000),
    "small_sites": Case("small_sites", 32, 100_000, 20),
    "host_reads": Case("host_reads", 1024, 1024, 150),
    "host_writes": Case("host_writes", 256, 256, 2000),
    "short": Case("stencil", 512, 512, 120),
    "one_second": Case("stencil", 1024, 1024, 600),
    "modest": Case("stencil", 64, 64, 50_000),
    "temporaries": Case("temporaries", 256, 256, 3000),
    "sums": Case("sums", 100, 100, 15_000),
    "work_arrays": Case("work_arrays", 16, 8, 800),
    "work_arrays_fast": Case("work_arrays", 16, 8, 1200, _FAST),
    "allocations": Case("allocations", 16, 8, 800),
    "triangle": Case("triangle", 20_000, 200, 300),
    "early_exit": Case("early_exit", 1024, 1024, 12_000),
    "rare_branch": Case("rare_branch", 128, 128, 10_000),
}
_LONG_RUNS = {
    "stencil": Case("stencil", 2048, 2048),
    "host_reads": Case("host_reads", 2048, 2048),
    "physics": Case("physics", 256, 256),
}


@functools.cache
def _programs(work: Path) -> dict[tuple[tuple[str, ...], bool], Path]:
    """By their flags, and whether they are ported."""

    def build_one(kind: tuple[tuple[str, ...], bool]) -> Path:
        flags, ported = kind
        return build(work / "awkward" / f"{flags[0][1:]}-{ported}", _SOURCES, flags, ported)

    kinds = [(flags, ported) for flags in (ONE_CORE, _FAST) for ported in (False, True)]
    with ThreadPoolExecutor() as pool:
        return dict(zip(kinds, pool.map(build_one, kinds), strict=True))


def _machines(setting: Setting) -> dict[str, dict[str, str]]:
    return {"gpu": {}, "no_gpu": _NO_GPU} if setting.target == "cuda" else {"no_gpu": _NO_GPU}


def _run(command: list[str], env: Mapping[str, str]) -> Run:
    return run(command, Path(command[0]).parent, env, profiled=False)


def _require_same_numbers(actual: str, expected: str) -> None:
    pairs = zip(actual.split(), expected.split(), strict=True)
    if not all(math.isclose(float(a), float(b), rel_tol=1e-9) for a, b in pairs):
        raise BenchmarkError(f"the ported build printed {actual}, and the plain one {expected}")


def no_slower(setting: Setting) -> Figures:
    """Awkward programs under the default settings: time over the plain build's, less 20 ms."""
    figures: Figures = {}
    worst = 0.0
    for name, case in _FIXED_RUNS.items():
        plain, ported = (_programs(setting.work)[case.flags, each] for each in (False, True))
        steps = max(case.steps // 100, 1) if setting.small else case.steps
        reference, best = math.inf, dict.fromkeys(_machines(setting), math.inf)
        # Noise only ever adds time, so both sides are tried again while a ratio looks too high.
        for _ in range(_MOST_TRIES):
            expected = _run(case.command(plain, steps), {})
            reference = min(reference, expected.seconds)
            for machine, env in _machines(setting).items():
                if best[machine] - _ALLOWED_SECONDS > _ALLOWED_RATIO * reference:
                    result = _run(case.command(ported, steps), env)
                    _require_same_numbers(result.stdout, expected.stdout)
                    best[machine] = min(best[machine], result.seconds)
            if max(best.values()) - _ALLOWED_SECONDS <= _ALLOWED_RATIO * reference:
                break
        figures[f"{name}_plain_s"] = reference
        for machine, seconds in best.items():
            figures[f"{name}_{machine}"] = ratio = max(seconds - _ALLOWED_SECONDS, 0) / reference
            worst = max(worst, ratio)
    return figures | {"worst": worst}


def _steps_a_second(setting: Setting, case: Case) -> dict[str, float]:
    """For each forced target, and for each machine under the default settings."""
    program = _programs(setting.work)[case.flags, True]
    targets = ("host", "cpu", *(["cuda"] if setting.target == "cuda" else []))
    settings = {each: {"KERNELGEN_TARGET": each, "KERNELGEN_POLICY": "always"} for each in targets}
    settings |= _machines(setting)
    rates: dict[str, list[float]] = {name: [] for name in settings}

    def sample(name: str) -> None:
        # Only the second half is timed, and a GPU may take most of a second to open.
        seconds = 0.05 if setting.small else {"cuda": 1.6, "gpu": 4}.get(name, 0.6)
        rates[name].append(float(_run(case.command(program, 0, seconds), settings[name]).stdout))

    for name in settings:
        sample(name)
    # Short runs vary with where their threads and pages land, so they take turns.
    host = ["host"] if _CONTENDER * rates["host"][0] > rates["cpu"][0] else []
    for name in (*host, "cpu", "no_gpu") * (_ROUNDS - 1):
        sample(name)
    return {name: statistics.median(each) for name, each in rates.items()}


def auto(setting: Setting) -> Figures:
    """Long runs under the default settings: a late step's time over the best forced choice's."""
    figures: Figures = {}
    worst = 0.0
    for name, case in _LONG_RUNS.items():
        rates = _steps_a_second(setting, case)
        defaults = {machine: rates.pop(machine) for machine in _machines(setting)}
        figures |= {f"{name}_{target}_step_ms": 1e3 / rate for target, rate in rates.items()}
        for machine, default in defaults.items():
            best = max(rate for each, rate in rates.items() if machine == "gpu" or each != "cuda")
            figures[f"{name}_{machine}"] = ratio = best / default
            worst = max(worst, ratio)
    return figures | {"worst": worst}
