"""The shallow-water example, against the limit, hand-written CUDA, OpenACC, OpenMP and one core."""

import filecmp
import functools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from benchmarks.directives import EXAMPLE_SOURCES, with_directives
from benchmarks.kernels import most_registers
from benchmarks.matching import FAST_MATH, Fields, require_match
from benchmarks.openacc import ON_GPU, openacc_program
from benchmarks.references import copy_bandwidth, cuda_program
from benchmarks.running import ONE_CORE, BenchmarkError, Run, all_cores, build, run
from benchmarks.setting import AS_IN_A_LONG_RUN, Setting
from benchmarks.steps import (
    Figures,
    Lengths,
    Pace,
    Step,
    measure_step,
    require_target,
    step_figures,
    time_step,
)

# For each cell and step, given the model's two passes in each of three stages. The fluxes' pass
# reads 3 fields and writes 4, and the update reads 7 and writes 3. Every 20th step, the mixing
# reads 3 fields and 6 layers, and writes the layers. The copies, the halos and the search for the
# fastest current are left out, since the CUDA version does without them. Fusing the passes could
# move less still, and so could a grid that stays in the device's cache.
COMPULSORY_BYTES = 8 * (3 * (7 + 10) + 15 / 20)
_CHECKED_STEPS = 10
_STEPS_WITH_NEW_CODE = 200
_SUMMARY_TOLERANCE = 1e-9  # it has sums over every cell


@dataclass(frozen=True)
class _Plan:
    """Lengths differ by multiples of 20 steps, so that the mixing has its true share."""

    cells: int
    profiled: Lengths
    paces: Mapping[str, Pace]
    environment: Mapping[str, str] = field(default_factory=dict)  # for timing KernelGen


# Opening a GPU varies by 0.3 s, so what runs on one is timed over seconds.
_LARGE = _Plan(
    cells=4096,
    profiled=(2, 42),
    paces={
        **dict.fromkeys(("ported", "cuda"), Pace(200, 1200, seconds=2, repeats=2)),
        "openacc": Pace(2, 300, seconds=2),
        "openmp": Pace(1, 20, seconds=1),
        "core": Pace(1, 20, seconds=1),
    },
    environment=AS_IN_A_LONG_RUN,
)
_SMALL = _Plan(
    cells=256,
    profiled=(3000, 6000),
    paces={
        "ported": Pace(20000, 60000, seconds=2, repeats=2),
        "cuda": Pace(20, 70000, seconds=2, repeats=2),
        "openacc": Pace(20, 500, seconds=2),
        "openmp": Pace(20, 2000, seconds=0.3, repeats=2),
        "core": Pace(20, 500, seconds=0.3, repeats=2),
    },
)
_TRIAL = _Plan(96, (2, 42), dict.fromkeys(_LARGE.paces, Pace(2, 100, seconds=0.05)))


@dataclass(frozen=True)
class _Version:
    program: Path
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self, cells: int, steps: int, output: str = "-", profiled: bool = False) -> Run:
        command = [str(self.program), str(cells), str(steps), "-", output]
        return run(command, self.program.parent, self.environment, profiled=profiled)


@dataclass(frozen=True)
class _Outcome:
    run: Run
    fields: Fields

    @property
    def summary(self) -> Fields:
        """The printed numbers, which alone show the temperature and the fastest current."""
        return np.array([[float(line.split()[-1])] for line in self.run.stdout.splitlines()[1:]])


def example(setting: Setting) -> Figures:
    """The shallow-water example, filling the device, against the same rivals as `kernels`."""
    return _race(setting, _TRIAL if setting.small else _LARGE)


def small_example(setting: Setting) -> Figures:
    """The same at a size where launches count."""
    return _race(setting, replace(_TRIAL, cells=64) if setting.small else _SMALL)


@functools.cache
def _version(setting: Setting, name: str) -> _Version | None:
    folder = setting.work / "example" / name
    if name == "ported":
        return _Version(build(folder, EXAMPLE_SOURCES, ONE_CORE, ported=True), setting.environment)
    if name in ("cuda", "openacc") and setting.target != "cuda":
        return None
    if name == "cuda":
        return _Version(cuda_program(setting.work, "shallow_water"))
    if name in ("openacc", "openmp"):
        sources = with_directives(folder.with_name(f"{name}-sources"))
        if name == "openacc":
            program = openacc_program(folder, sources, setting.openacc_example)
            return _Version(program, ON_GPU) if program else None
        program = build(folder, sources, [*ONE_CORE, "-fopenmp"], ported=False)
        return _Version(program, all_cores() | {"OMP_PROC_BIND": "true"})
    flags = {"core": ONE_CORE, "O2": ("-O2",), "fast-math": FAST_MATH}[name]
    return _Version(build(folder, EXAMPLE_SOURCES, flags, ported=False))


def _checked(setting: Setting, plan: _Plan) -> tuple[dict[str, _Version], Figures]:
    """The versions that match. A rival's failure is an error, but spares the other figures."""

    def outcome(name: str) -> _Outcome | None:
        if not (version := _version(setting, name)):
            return None
        result = version.run(plan.cells, _CHECKED_STEPS, "fields.bin", profiled=True)
        output = version.program.with_name("fields.bin")
        fields = np.fromfile(output).reshape(3, -1)
        output.unlink()
        return _Outcome(result, fields)

    def inner(fields: Fields) -> Fields:
        return fields.reshape(3, plan.cells + 2, -1)[:, 1:-1, 1:-1].reshape(3, -1)

    def difference(name: str) -> float | None:
        actual, expected, spread = outcome(name), careful.result(), careless.result()
        assert expected and spread
        if not actual:
            return None
        if name == "cuda":  # it has no halos, and prints nothing
            return require_match(actual.fields, inner(expected.fields), inner(spread.fields))
        if name == "ported":
            require_target(actual.run, setting.target)
        require_match(actual.summary, expected.summary, tolerance=_SUMMARY_TOLERANCE)
        return require_match(actual.fields, expected.fields, spread.fields)

    with ThreadPoolExecutor(len(plan.paces) + 2) as pool:
        careful, careless = (pool.submit(outcome, name) for name in ("O2", "fast-math"))
        checks = {name: pool.submit(difference, name) for name in plan.paces}
    figures: Figures = {"difference": checks["ported"].result() or 0.0}
    checks["core"].result()
    failures = {name: error for name, check in checks.items() if (error := check.exception())}
    if failures:
        figures["error"] = "\n".join(f"{name}: {error}" for name, error in failures.items())
    versions = {name: _version(setting, name) for name in checks if name not in failures}
    return {name: each for name, each in versions.items() if each}, figures


def _check_code_made_at_run_time(ported: _Version, cells: int) -> None:
    """Ten steps are over before any kernel is specialised or merged."""
    files = [ported.program.with_name(f"{trials}.bin") for trials in ("all", "none")]
    for file in files:
        settings = {**ported.environment, **AS_IN_A_LONG_RUN, "KERNELGEN_TRIALS": file.stem}
        replace(ported, environment=settings).run(cells, _STEPS_WITH_NEW_CODE, file.name)
    is_same = filecmp.cmp(files[0], files[1], shallow=False)
    for file in files:
        file.unlink()
    if not is_same:
        raise BenchmarkError("kernels that were made at run time change the results")


def _race(setting: Setting, plan: _Plan) -> Figures:
    versions, verdict = _checked(setting, plan)
    ported = versions["ported"]
    _check_code_made_at_run_time(ported, plan.cells)
    versions["ported"] = replace(ported, environment={**ported.environment, **plan.environment})

    def step_of(name: str) -> float:
        return time_step(lambda steps: versions[name].run(plan.cells, steps), plan.paces[name])

    with ThreadPoolExecutor() as pool:
        # One core is slow enough to take its turn while the device has its own.
        core, registers = pool.submit(step_of, "core"), pool.submit(most_registers, ported.program)
        traffic = measure_step(lambda n: ported.run(plan.cells, n, profiled=True), plan.profiled)
        limit = COMPULSORY_BYTES * plan.cells**2 / copy_bandwidth(setting)
        seconds = {name: step_of(name) for name in versions if name not in ("openmp", "core")}
    if "openmp" in versions:
        seconds["openmp"] = step_of("openmp")
    own, plain = seconds.pop("ported"), Step(core.result(), 0, 0, "host")

    figures: Figures = {"size": f"{plan.cells}x{plan.cells}", **verdict}
    figures |= step_figures(plain, replace(traffic, seconds=own))
    figures |= {"registers": max(registers.result().values())} if registers.result() else {}
    for name, theirs in {"limit": limit, **seconds}.items():
        figures |= {f"{name}_step_ms": theirs * 1e3, f"over_{name}": theirs / own}
    return figures | {"over_core": plain.seconds / own}
