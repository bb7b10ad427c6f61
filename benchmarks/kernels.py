"""Generated kernels against the device's limits, hand-written CUDA, OpenACC and the host."""

import functools
import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.matching import require_match
from benchmarks.openacc import ON_GPU, openacc_program
from benchmarks.references import copy_bandwidth, cuda_program
from benchmarks.running import ONE_CORE, BenchmarkError, all_cores, build
from benchmarks.setting import AS_IN_A_LONG_RUN, Setting
from benchmarks.steps import Figures
from benchmarks.typical import (
    OPENACC_SOURCES,
    SET_UP_ON_HOST,
    SOURCES,
    TOLERANCE,
    Contestant,
    Shape,
)
from kgbuild.report.gathering import gather_report

# What each loop must read and write, in bytes for each of the benchmark's points.
COMPULSORY_BYTES = {
    **{"triad": 24, "dot": 16, "sincos": 24, "jacobi": 16, "stencil7": 16, "stencil27": 16},
    **{"wave": 24, "divergence": 32 / 3, "gradient": 32 / 3},
    **{"tridiagonal_x": 24, "tridiagonal_y": 24, "tridiagonal_z": 24},
    **{"sparse_product": (23 * 12 + 20) / 27, "transposition": 16, "column_physics": 24},
}
_PRODUCTS = ("product_ijk", "product_jki", "product_kji")
_CHECKED_SHAPE = (36, 70, 39)  # no block fits it evenly
# Sweeps and batches.
_REPEATS = {
    "ported": (40, 25),
    "cuda": (40, 25),
    "openacc": (2, 2),
    "openmp": (1, 3),
    "core": (1, 1),
}
_PRODUCT_REPEATS = dict.fromkeys(("ported", "cuda"), (40, 3))


def _shape(setting: Setting) -> Shape:
    return _CHECKED_SHAPE if setting.small else (512, 512, 192)


def _openacc(setting: Setting) -> Contestant | None:
    folder = setting.work / "kernels" / "openacc"
    program = openacc_program(folder, OPENACC_SOURCES, setting.openacc)
    return Contestant(program, ON_GPU) if program else None


@functools.cache
def _contestants(setting: Setting) -> dict[str, Contestant]:
    def built(name: str, flags: list[str], environment: dict[str, str]) -> Contestant:
        is_ported = name == "ported"
        program = build(setting.work / "kernels" / name, SOURCES, flags, is_ported)
        return Contestant(program, environment, setting.target if is_ported else "host")

    forced = setting.environment | AS_IN_A_LONG_RUN
    with ThreadPoolExecutor() as pool:
        builds = {
            "ported": pool.submit(
                built,
                "ported",
                [*ONE_CORE, f"-Wk,--kernel-target={setting.target}", SET_UP_ON_HOST],
                forced,
            ),
            "openmp": pool.submit(built, "openmp", [*ONE_CORE, "-fopenmp"], all_cores()),
            "core": pool.submit(built, "core", [*ONE_CORE], {}),
        }
        rivals: dict[str, Contestant | None] = {}
        if setting.target == "cuda":
            rivals["openacc"] = _openacc(setting)
            rivals["cuda"] = Contestant(cuda_program(setting.work, "typical_loops"))
    found = {name: each.result() for name, each in builds.items()}
    return found | {name: each for name, each in rivals.items() if each}


def _race(
    setting: Setting, loops: list[str], plan: dict[str, tuple[int, int]]
) -> dict[str, dict[str, float]]:
    """Seconds, by contestant and loop."""
    contestants = _contestants(setting)
    names = [name for name in plan if name in contestants]
    checked = list(dict.fromkeys(["core", *names]))
    with ThreadPoolExecutor() as pool:
        expected, *others = pool.map(
            lambda name: contestants[name].fields(loops, _CHECKED_SHAPE), checked
        )
    for name, fields in zip(checked[1:], others, strict=True):
        try:
            require_match(fields, expected, tolerance=TOLERANCE)
        except BenchmarkError as error:
            raise BenchmarkError(f"{name}: {error}") from None
    repeats = dict.fromkeys(names, (1, 1)) if setting.small else plan
    return {n: contestants[n].seconds(loops, _shape(setting), *repeats[n]) for n in names}


def most_registers(program: Path) -> dict[str, int]:
    """Of any kernel in each procedure, as ptxas counts them."""
    found: dict[str, int] = {}
    for site in gather_report(program, most_ptx_bytes=math.inf).sites:
        if site.registers:
            found[site.procedure] = max(found.get(site.procedure, 0), site.registers)
    return found


def kernels(setting: Setting) -> Figures:
    """Fifteen loops, against the bandwidth, hand-written CUDA, OpenACC, OpenMP and one core."""
    seconds = _race(setting, list(COMPULSORY_BYTES), _REPEATS)
    ours, points = seconds.pop("ported"), math.prod(_shape(setting))
    figures: Figures = {"size": "x".join(map(str, _shape(setting)))}
    registers = most_registers(_contestants(setting)["ported"].program)
    for loop, own in ours.items():
        figures |= {f"{loop}_registers": registers[loop]} if loop in registers else {}
        limit = COMPULSORY_BYTES[loop] * points / copy_bandwidth(setting)
        figures |= {f"{loop}_us": own * 1e6, f"{loop}_over_limit": limit / own}
        figures |= {f"{loop}_over_{name}": each[loop] / own for name, each in seconds.items()}
    for name, each in seconds.items():
        figures[f"mean_over_{name}"] = statistics.geometric_mean(each[k] / ours[k] for k in ours)
    return figures


def product(setting: Setting) -> Figures:
    """A real64 matrix product as a triple loop in three orders, against cuBLAS."""
    n = 8 * _shape(setting)[0]
    seconds = _race(setting, list(_PRODUCTS), _PRODUCT_REPEATS)
    figures: Figures = {"size": f"{n}x{n}"}
    figures |= {f"{loop}_tflops": 2e-12 * n**3 / own for loop, own in seconds["ported"].items()}
    if "cuda" in seconds:
        figures["cublas_tflops"] = 2e-12 * n**3 / min(seconds["cuda"].values())
    return figures
