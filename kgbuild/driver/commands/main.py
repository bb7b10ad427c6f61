"""The `kgbuild` command line."""

import argparse
import sys
from pathlib import Path

from kgbuild.driver.errors import run_command


def main() -> int:
    return run_command("kgbuild", lambda: _run(sys.argv[1:]))


def _run(words: list[str]) -> int:
    from kgbuild.driver.commands.inspect import inspect

    parser = argparse.ArgumentParser(prog="kgbuild")
    command = parser.add_subparsers(required=True).add_parser("inspect")
    command.add_argument("file", type=Path)
    command.add_argument("--json", action="store_true")
    arguments = parser.parse_args(words)
    return inspect(arguments.file, arguments.json, True)
