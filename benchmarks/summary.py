"""Puts the typical loops and the example's two sizes side by side."""

import statistics
from collections.abc import Mapping

from benchmarks.steps import Figures

EXAMPLES = ("example", "small_example")
_RIVALS = ("limit", "cuda", "openacc", "openmp", "core")


def ratios(results: Mapping[str, Figures]) -> dict[str, dict[str, float]]:
    """KernelGen's speed over each rival's, by case and rival."""
    kernels = results.get("kernels", {})
    loops = [key.removesuffix("_over_limit") for key in kernels if key.endswith("_over_limit")]
    cases = {loop: (kernels, f"{loop}_over_") for loop in loops}
    cases |= {n: (results[n], "over_") for n in EXAMPLES if "over_limit" in results.get(n, {})}
    return {
        case: {name: float(figures[prefix + name]) for name in _RIVALS if prefix + name in figures}
        for case, (figures, prefix) in cases.items()
    }


def summarise(results: Mapping[str, Figures]) -> Figures:
    """Means and minima against each rival that ran every case. Empty if a case is missing."""
    cases = ratios(results)
    if not cases.keys() > set(EXAMPLES):
        return {}
    figures: Figures = {"cases": len(cases)}
    for name in _RIVALS:
        if all(name in each for each in cases.values()):
            over = {case: each[name] for case, each in cases.items()}
            figures[f"mean_over_{name}"] = statistics.geometric_mean(over.values())
            figures[f"least_over_{name}"] = min(over.values())
            figures[f"least_over_{name}_in"] = min(over, key=over.__getitem__)
    return figures
