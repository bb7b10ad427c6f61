"""Runs commands, and fails with their output."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
HOST_COMPILER = os.environ.get("KERNELGEN_FC", "gfortran")
_HANG_SECONDS = 600

Completed = subprocess.CompletedProcess[str]


def run(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None = None,
    check: bool = True,
    stdin: str = "",
) -> Completed:
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_HANG_SECONDS,
    )
    if check and result.returncode:
        raise AssertionError(
            f"`{shlex.join(words)}` in {cwd} gave status {result.returncode}\n"
            f"{result.stdout}{result.stderr}"
        )
    return result


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
