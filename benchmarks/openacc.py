"""Builds the OpenACC programs, to be carried to a machine whose gfortran cannot offload."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.directives import with_directives
from benchmarks.running import BenchmarkError, build
from benchmarks.typical import OPENACC_SOURCES

ON_GPU = {"ACC_DEVICE_TYPE": "nvidia"}  # or it would fall back to the host without a word
_FLAGS = (
    *("-O3", "-fopenacc", "-foffload=nvptx-none", "-fcf-protection=none", "-fno-stack-protector"),
    *("-foffload-options=nvptx-none=-misa=sm_80 -Wa,--no-verify -lm -lgfortran", "-no-pie"),
)


def openacc_program(folder: Path, sources: Sequence[Path], prebuilt: Path | None) -> Path | None:
    if prebuilt:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(prebuilt, folder / "program"))
    try:
        return build(folder, sources, _FLAGS, ported=False)
    except BenchmarkError:
        return None  # most installations of gfortran cannot offload


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.openacc", description=__doc__)
    parser.add_argument("folder", type=Path, help="gets `typical_loops` and `example`")
    folder = parser.parse_args().folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as work:
            programs = {"typical_loops": OPENACC_SOURCES, "example": with_directives(Path(work))}
            for name, sources in programs.items():
                shutil.copy(build(Path(work, name), sources, _FLAGS, ported=False), folder / name)
    except (BenchmarkError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
