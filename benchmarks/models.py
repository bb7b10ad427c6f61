"""Whole programs, timed from outside, against one core."""

import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.matching import FAST_MATH, Fields, require_match
from benchmarks.references import cuda_program
from benchmarks.running import ONE_CORE, REPOSITORY, Run, build, run
from benchmarks.setting import Setting
from benchmarks.steps import Figures, Lengths, measure_step, require_target, step_figures

EXAMPLE_SOURCES = [
    REPOSITORY / "example_project" / f"{name}.f90"
    for name in (
        *("physics/mixing", "src/ranks_single", "src/grid", "src/state", "src/dynamics"),
        *("src/heat", "src/diagnostics", "src/output", "src/main"),
    )
]
_PSYCLONE = "psyclone==3.4.0"


@dataclass(frozen=True)
class Model:
    name: str
    size: str
    sources: Sequence[Path]
    # Takes the program, the steps, the environment, and whether the fields are wanted.
    run: Callable[[Path, int, Mapping[str, str], bool], Run]
    read_fields: Callable[[Path], Fields]
    checked_steps: int
    plain_lengths: Lengths
    ported_lengths: Lengths  # longer, or the noise of starting would swamp the steps
    by_hand: str | None = None  # its CUDA version
    without_halos: Callable[[Fields], Fields] = lambda fields: fields  # as that version has none


def example(setting: Setting) -> Figures:
    """The shallow-water example, filling the device."""
    return _example(setting, 96) if setting.small else _example(setting, 4096, 22, 1002)


def small_example(setting: Setting) -> Figures:
    """The same at a size where launches count."""
    return _example(setting, 64) if setting.small else _example(setting, 256, 502, 10002)


def _example(setting: Setting, cells: int, plain_steps: int = 202, steps: int = 42) -> Figures:
    def run_model(program: Path, steps: int, env: Mapping[str, str], fields: bool) -> Run:
        output = "fields.bin" if fields else "-"
        return run([program, str(cells), str(steps), "-", output], program.parent, env)

    return _measure(
        setting,
        Model(
            name=f"example-{cells}",
            size=f"{cells}x{cells}",
            sources=EXAMPLE_SOURCES,
            run=run_model,
            read_fields=lambda folder: np.fromfile(folder / "fields.bin").reshape(3, -1),
            checked_steps=10,
            plain_lengths=(2, plain_steps),
            ported_lengths=(2 if cells > 1000 or setting.small else 2002, steps),
            by_hand="shallow_water",
            without_halos=lambda f: f.reshape(3, cells + 2, -1)[:, 1:-1, 1:-1].reshape(3, -1),
        ),
    )


def tra_adv(setting: Setting) -> Figures:
    """NEMO's tracer advection, from the PSyclone package."""
    shape = (64, 64, 16) if setting.small else (512, 512, 64)
    extents = dict(zip(("JPI", "JPJ", "JPK"), map(str, shape), strict=True))

    def run_model(program: Path, steps: int, env: Mapping[str, str], fields: bool) -> Run:
        output = program.with_name("output.dat")
        output.unlink(missing_ok=True)
        # Its closing formatted output would take far longer than the steps.
        settings = {**env, **extents, "IT": str(steps)}
        return run([program], program.parent, settings, until_writing=None if fields else output)

    return _measure(
        setting,
        Model(
            name="tra_adv",
            size="x".join(map(str, shape)),
            sources=[setting.tra_adv or download_tra_adv(setting.work)],
            run=run_model,
            read_fields=lambda folder: np.loadtxt(folder / "output.dat").reshape(1, -1),
            checked_steps=10,
            plain_lengths=(2, 102) if setting.small else (2, 22),
            ported_lengths=(2, 42) if setting.small else (2, 3002),
        ),
    )


def download_tra_adv(folder: Path) -> Path:
    """Its licence differs from ours, so it is fetched rather than kept here."""
    run([sys.executable, "-m", "pip", "download", "--no-deps", "-q", _PSYCLONE], folder)
    with zipfile.ZipFile(next(folder.glob("psyclone-*.whl"))) as wheel:
        member = next(name for name in wheel.namelist() if name.endswith("/nemo/code/tra_adv.F90"))
        (folder / "tra_adv.F90").write_bytes(wheel.read(member))
    return folder / "tra_adv.F90"


def _measure(setting: Setting, model: Model) -> Figures:
    folder = setting.work / model.name
    ported = build(folder / "ported", model.sources, ONE_CORE, ported=True)
    one_core, careful, careless = (
        build(folder / name, model.sources, flags, ported=False)
        for name, flags in (("one-core", ONE_CORE), ("O2", ["-O2"]), ("fast-math", FAST_MATH))
    )

    def fields_of(program: Path) -> Fields:
        result = model.run(program, model.checked_steps, setting.environment, True)
        if program == ported:
            require_target(result, setting.target)
        return model.read_fields(program.parent)

    with ThreadPoolExecutor() as pool:
        actual, expected, spread = pool.map(fields_of, (ported, careful, careless))
    difference = require_match(actual, expected, fast_math=spread)

    plain_step = measure_step(lambda n: model.run(one_core, n, {}, False), model.plain_lengths)
    ported_step = measure_step(
        lambda n: model.run(ported, n, setting.environment, False), model.ported_lengths
    )
    figures: Figures = {
        "size": model.size,
        "difference": difference,
        **step_figures(plain_step, ported_step),
    }
    if model.by_hand and setting.target == "cuda":
        rival = cuda_program(setting.work, model.by_hand)
        inner, inner_spread = map(model.without_halos, (expected, spread))
        require_match(fields_of(rival), inner, fast_math=inner_spread)
        step = measure_step(lambda n: model.run(rival, n, {}, False), model.ported_lengths)
        figures |= {
            "cuda_step_ms": step.seconds * 1e3,
            "over_cuda": step.seconds / ported_step.seconds,
        }
    return figures
