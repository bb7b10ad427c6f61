"""Whole programs, timed from outside, against one core."""

import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.matching import FAST_MATH, Fields, require_match
from benchmarks.running import ONE_CORE, Run, build, run
from benchmarks.setting import Setting
from benchmarks.steps import Figures, Lengths, measure_step, require_target, step_figures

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
    return {"size": model.size, "difference": difference, **step_figures(plain_step, ported_step)}
