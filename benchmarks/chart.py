"""Draws the speed of each way to run each case, as a share of the device's limit."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.steps import Figures
from benchmarks.summary import EXAMPLES, ratios

_SERIES = {
    "cuda": ("Hand-written CUDA", "s"),
    "": ("KernelGen", "o"),
    "openacc": ("gfortran OpenACC", "^"),
    "openmp": ("gfortran OpenMP", "d"),
    "core": ("One core", "x"),
}


def draw_chart(path: Path, results: Mapping[str, Figures]) -> None:
    from matplotlib.figure import Figure  # nothing else needs it

    cases = ratios(results)
    if not cases:
        return
    figure = Figure(figsize=(8, 1 + 0.3 * len(cases)), layout="constrained")
    axes = figure.subplots()
    for name, (label, marker) in _SERIES.items():
        shares = {
            row: over["limit"] / over.get(name, 1)
            for row, over in enumerate(cases.values())
            if not name or name in over
        }
        if shares:
            axes.plot(list(shares.values()), list(shares), marker, label=label)
    labels = [f"example, {results[case]['size']}" if case in EXAMPLES else case for case in cases]
    axes.set_yticks(range(len(cases)), labels)
    axes.set(xscale="log", xlabel="Compulsory traffic, as a share of the device's copy bandwidth")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(_SERIES), fontsize="small", frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
