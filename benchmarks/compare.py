"""Measures the step of any program, given shell commands for its plain and its ported build.

Each command holds {steps}, and runs twice. Checking the program's results is left to the caller.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.report import print_figures, save
from benchmarks.running import BenchmarkError, run
from benchmarks.steps import Lengths, Step, measure_step, step_figures


def main() -> int:
    arguments = _parse_arguments()

    def step_of(command: str, lengths: Lengths) -> Step:
        return measure_step(
            lambda steps: run(["sh", "-c", command.replace("{steps}", str(steps))], Path()),
            lengths,
            arguments.repeats,
        )

    try:
        plain = step_of(arguments.plain, arguments.steps)
        ported = step_of(arguments.ported, arguments.ported_steps or arguments.steps)
    except BenchmarkError as error:
        print(error, file=sys.stderr)
        return 1
    figures = step_figures(plain, ported)
    print_figures(arguments.name, figures)
    save(arguments.json, {arguments.name: figures})
    return 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    lengths = ("SHORT", "LONG")
    parser.add_argument("--plain", required=True, metavar="COMMAND")
    parser.add_argument("--ported", required=True, metavar="COMMAND")
    parser.add_argument("--steps", required=True, type=int, nargs=2, metavar=lengths)
    parser.add_argument("--ported-steps", type=int, nargs=2, metavar=lengths, help="if they differ")
    parser.add_argument("--repeats", type=int, default=1, help="take the best of this many runs")
    parser.add_argument("--name", default="program")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if "{steps}" not in arguments.plain or "{steps}" not in arguments.ported:
        parser.error("both commands must hold {steps}")
    if any(pair and pair[0] >= pair[1] for pair in (arguments.steps, arguments.ported_steps)):
        parser.error("SHORT must be less than LONG")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


if __name__ == "__main__":
    sys.exit(main())
