"""Runs the benchmarks. Each checks its results against a plain build before it is timed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    building,
    choosing,
    ensembles,
    example,
    kernels,
    loops,
    memory,
    models,
    threads,
    twins,
)
from benchmarks.chart import draw_chart
from benchmarks.report import print_figures, save
from benchmarks.running import BenchmarkError
from benchmarks.setting import Setting
from benchmarks.steps import Figures
from benchmarks.summary import summarise

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        kernels.kernels,
        kernels.product,
        loops.launch,
        loops.copy,
        loops.stencil,
        loops.sincos,
        twins.twins,
        example.example,
        example.small_example,
        models.tra_adv,
        memory.memory,
        memory.sweep,
        threads.threads,
        choosing.no_slower,
        choosing.auto,
        building.build,
        building.growth,
        ensembles.ensemble,
    )
}


def main() -> int:
    arguments = _parse_arguments()
    results: dict[str, Figures] = {"machine": {"target": arguments.target, "cpu": _cpu_name()}}
    print_figures("machine", results["machine"])
    with tempfile.TemporaryDirectory(prefix="kernelgen-benchmarks-") as work:
        files = (arguments.tra_adv, arguments.openacc, arguments.openacc_example)
        given = (file and file.absolute() for file in files)
        setting = Setting(Path(work), arguments.target, arguments.small, *given)
        for name in arguments.names or BENCHMARKS:
            try:
                results[name] = BENCHMARKS[name](setting)
            except (BenchmarkError, OSError) as error:
                results[name] = {"error": str(error)}
            print_figures(name, results[name])
            if "summary" not in results and (summary := summarise(results)):
                results["summary"] = summary
                print_figures("summary", summary)
            save(arguments.json, results)  # now, in case a time limit ends the run
    if arguments.chart:
        draw_chart(arguments.chart, results)
    return int(any("error" in figures for figures in results.values()))


def _parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<15}{run.__doc__}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all")
    parser.add_argument("--target", choices=["cuda", "opencl"], default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the benchmarks")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--tra-adv", type=Path, metavar="FILE", help="instead of downloading it")
    parser.add_argument("--openacc", type=Path, metavar="PROGRAM", help="instead of building it")
    parser.add_argument("--openacc-example", type=Path, metavar="PROGRAM", help="likewise")
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="draw `kernels` and the example, as SVG or PNG"
    )
    arguments = parser.parse_args()
    if arguments.chart and arguments.names and "kernels" not in arguments.names:
        parser.error("--chart draws the benchmark called kernels")
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    return arguments


def _cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


sys.exit(main())
