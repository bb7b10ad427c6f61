"""Builds and runs the programs that are measured."""

import contextlib
import json
import os
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

REPOSITORY = Path(__file__).resolve().parents[1]
PROGRAMS = Path(__file__).with_name("programs")
HOST_COMPILER = os.environ.get("KERNELGEN_FC", "gfortran")
ONE_CORE = ("-O3", "-march=native")


class BenchmarkError(Exception):
    """A program failed or gave wrong results, so its time would mean nothing."""


@dataclass(frozen=True)
class Run:
    stdout: str
    seconds: float
    site_runs: dict[str, int]  # by target; empty for a plain build
    to_device_bytes: int
    to_host_bytes: int

    @property
    def target(self) -> str:
        """Where the sites ran, if anywhere but on the host."""
        return next((name for name, n in self.site_runs.items() if n and name != "host"), "host")


def _stop_when_blocked(process: subprocess.Popen[str], pipe: int) -> bool:
    """A full pipe holds every run at the same place, so all have fetched the same data."""
    while process.poll() is None:
        if not select.select([], [pipe], [], 0)[1]:
            time.sleep(0.3)  # for it to fill its own buffer too; the same in every run
            process.terminate()
            return True
        time.sleep(0.001)
    return False


def run(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None = None,
    until_writing: Path | None = None,
    profiled: bool = True,
) -> Run:
    """With `until_writing`, the run ends when the program starts to write that file."""
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        profile_path = Path(folder, "profile.json")
        environment = {**os.environ, **(env or {})}
        environment["KERNELGEN_PROFILE"] = str(profile_path) if profiled else ""
        if until_writing:
            os.mkfifo(until_writing)
            pipe = os.open(until_writing, os.O_RDWR)
            cleanup.callback(os.close, pipe)
        start = time.perf_counter()
        process = subprocess.Popen(
            words, cwd=cwd, env=environment, stdout=PIPE, stderr=PIPE, text=True, errors="replace"
        )
        was_stopped = until_writing and _stop_when_blocked(process, pipe)
        stdout, stderr = process.communicate()
        seconds = time.perf_counter() - start
        profile = json.loads(profile_path.read_text()) if profile_path.exists() else {}
    if process.returncode and not was_stopped:
        output = (stdout + stderr)[-4000:]
        raise BenchmarkError(f"`{shlex.join(words)}` gave status {process.returncode}\n{output}")
    site_runs: dict[str, int] = {}
    for site in profile.get("sites", []):
        for target, count in site["runs"].items():
            site_runs[target] = site_runs.get(target, 0) + count
    transfers = profile.get("transfers", {})
    copied = (transfers.get(key, 0) for key in ("to_device_bytes", "to_host_bytes"))
    return Run(stdout, seconds, site_runs, *copied)


def all_cores() -> dict[str, str]:
    return {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}


def build(folder: Path, sources: Sequence[Path], flags: Sequence[str], ported: bool) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    run(["kgen-gfortran" if ported else HOST_COMPILER, *flags, *sources, "-o", "program"], folder)
    return folder / "program"
