"""What residency costs the host: memory, and the time to bring an array back."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.directives import EXAMPLE_SOURCES
from benchmarks.matching import require_match
from benchmarks.running import PROGRAMS, BenchmarkError, Run, build, run
from benchmarks.setting import Setting
from benchmarks.steps import Figures, require_target

# A child's peak starts from its parent's, so the parent must be small.
_PEAK_OF_CHILD = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_TINY_ELEMENTS = 2048


@dataclass(frozen=True)
class Peak:
    mib: float
    run: Run


@dataclass(frozen=True)
class Builds:
    plain: Path
    ported: Path
    setting: Setting

    def peaks(self, *arguments: object) -> tuple[Peak, Peak]:
        """Of the plain build and the ported one."""
        with ThreadPoolExecutor() as pool:
            plain, ported = pool.map(self._peak, (self.plain, self.ported), [arguments] * 2)
        require_target(ported.run, self.setting.target)
        return plain, ported

    def fixed_share_mib(self, *tiny_arguments: object) -> float:
        self.peaks(*tiny_arguments)  # compiling the kernels would overstate it
        plain, ported = self.peaks(*tiny_arguments)
        return ported.mib - plain.mib

    def _peak(self, program: Path, arguments: tuple[object, ...]) -> Peak:
        command = [sys.executable, "-ISc", _PEAK_OF_CHILD, str(program), *map(str, arguments)]
        environment = {**self.setting.environment, "KERNELGEN_POLICY": "always"}
        result = run(command, program.parent, environment)
        *output, kib = result.stdout.splitlines()
        return Peak(int(kib) / 1024, replace(result, stdout="\n".join(output)))


def memory(setting: Setting) -> Figures:
    """Host memory beyond the driver's fixed share, and its growth with launches."""
    sources = {"example": EXAMPLE_SOURCES, "filled": [PROGRAMS / "filled.f90"]}
    with ThreadPoolExecutor() as pool:
        example, filled = pool.map(lambda name: _build(setting, name, sources[name]), sources)
    return {**_example_figures(example), **_filled_figures(filled), **_growth_figures(filled)}


def sweep(setting: Setting) -> Figures:
    """The host reads one value a page of an array that is on the device."""
    elements, rounds, page_elements = 1 << (20 if setting.small else 27), 5, 512
    program = build(setting.work / "sweep", [PROGRAMS / "sweep.f90"], ["-O2"], ported=True)
    environment = {**setting.environment, "KERNELGEN_POLICY": "always"}
    result = run([program, str(elements), str(rounds)], program.parent, environment)
    total, seconds = result.stdout.split()
    places = range(1, elements + 1, page_elements)
    expected = rounds * sum(places) + len(places) * sum(range(1, rounds + 1))
    if int(total) != expected:
        raise BenchmarkError(f"the sum is {total}, not {expected}")
    if result.to_host_bytes < rounds * 8 * elements:
        raise BenchmarkError(f"only {result.to_host_bytes} bytes came from the device")
    return {"mib": 8 * elements / 2**20, "gb_per_s": 8 * elements / float(seconds) / 1e9}


def _build(setting: Setting, name: str, sources: list[Path]) -> Builds:
    folder = setting.work / "memory" / name
    plain = build(folder / "plain", sources, ["-O2"], ported=False)
    return Builds(plain, build(folder / "ported", sources, ["-O2"], ported=True), setting)


def _size_figures(name: str, fixed_share_mib: float, plain: Peak, ported: Peak) -> Figures:
    return {
        f"{name}_fixed_share_mib": fixed_share_mib,
        f"{name}_plain_mib": plain.mib,
        f"{name}_ported_mib": ported.mib,
        f"{name}_ratio": (ported.mib - fixed_share_mib) / plain.mib,
    }


def _example_figures(example: Builds) -> Figures:
    fixed_share_mib = example.fixed_share_mib(64, 2, "-")
    plain, ported = example.peaks(512 if example.setting.small else 3200, 2, "-", "fields.bin")
    actual, expected = (
        np.fromfile(program.with_name("fields.bin")).reshape(1, -1)
        for program in (example.ported, example.plain)
    )
    require_match(actual, expected)
    return _size_figures("example", fixed_share_mib, plain, ported)


def _checked_peaks(filled: Builds, elements: int, launches: int) -> tuple[Peak, Peak]:
    plain, ported = filled.peaks(elements, launches // 2)
    if ported.run.stdout != plain.run.stdout:
        raise BenchmarkError(f"the digests are {ported.run.stdout}, not {plain.run.stdout}")
    if ported.run.site_runs[filled.setting.target] != launches:
        raise BenchmarkError(f"the sites ran {ported.run.site_runs}, not {launches} times")
    return plain, ported


def _filled_figures(filled: Builds) -> Figures:
    fixed_share_mib = filled.fixed_share_mib(_TINY_ELEMENTS, 2)
    elements = 1 << (20 if filled.setting.small else 25)
    return _size_figures("filled", fixed_share_mib, *_checked_peaks(filled, elements, 4))


def _growth_figures(filled: Builds) -> Figures:
    launches = 10**4 if filled.setting.small else 10**6
    (_, short), (_, long) = (
        _checked_peaks(filled, _TINY_ELEMENTS, count) for count in (launches // 10, launches)
    )
    return {"launches": launches, "growth_mib": long.mib - short.mib}
