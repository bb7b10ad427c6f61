"""The test of a ported program: same output as the plain build, and loops where they belong."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kgbuild.driver.commands.inspect import read_records
from kgbuild.driver.installation import find_ptxas
from kgbuild.registry.unit import RemarkRecord, UnitRecord
from support.commands import HOST_COMPILER, Completed, run, write_files
from support.comparison import assert_same_output
from support.devices import available_targets
from support.placement import (
    Location,
    Placement,
    Profile,
    assert_placement,
    expected_placement,
    read_profile,
)

# On any machine; an odd number cuts rows in the middle.
THREE_THREADS = {"OMP_NUM_THREADS": "3"}
_COMPILED_SUFFIXES = {".f", ".for", ".ftn", ".f90", ".f95", ".f03", ".f08", ".c"}


@dataclass(frozen=True)
class PortResult:
    program: Path  # the ported one
    stdout: str  # of the plain one
    units: tuple[UnitRecord, ...]
    runs: dict[str, Completed]  # by target, "host" included
    profiles: dict[str, Profile]  # by device target

    @property
    def remarks(self) -> list[RemarkRecord]:
        return [remark for unit in self.units for remark in unit.remarks]

    def remark_at(self, line: int, file: str = "") -> RemarkRecord:
        found = [r for r in self.remarks if r.line == line and r.file.endswith(file)]
        assert found, f"no remark for line {line} among {self.remarks}"
        return found[0]


Port = Callable[..., PortResult]


def port_and_compare(
    parent: Path,
    source: str | bytes | Mapping[str, str | bytes],
    name: str = "main.f90",
    *,
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    args: Sequence[str] = (),
    stdin: str = "",
    rtol: float = 0.0,
    atol: float = 0.0,
    status: int = 0,
    device: Iterable[int | Location] = (),
    host: Iterable[int | Location] = (),
) -> PortResult:
    """`source` is one file's text, or files by name in the order of compilation.

    A line that ends in `! device` must start a site that runs on each device target, and one that
    ends in `! host` must not. `device` and `host` name further lines, of `name` or as (file, line).
    `flags` follow -O2, `env` applies to the runs, and `status` is the expected exit status.
    """
    files = dict(source) if isinstance(source, Mapping) else {name: source}
    placement = expected_placement(files, name, device, host)
    assert placement.device or placement.host, "mark a line with `! device` or `! host`"

    folder = Path(tempfile.mkdtemp(prefix="port", dir=parent))
    plain_flags = [flag for flag in flags if not flag.startswith("-Wk,")]
    is_c = all(name.endswith((".c", ".h")) for name in files)
    plain_program = _build(folder / "plain", "gcc" if is_c else HOST_COMPILER, files, plain_flags)
    program = _build(folder / "ported", "kgen-gcc" if is_c else "kgen-gfortran", files, flags)
    units = tuple(read_records(program))
    assemble_ptx(units, folder)

    plain = run([plain_program, *args], plain_program.parent, env, check=False, stdin=stdin)
    assert plain.returncode == status, f"the plain build gave\n{plain.stdout}{plain.stderr}"
    remarks = "\n".join(
        f"{r.file}:{r.line}: {r.message} [{r.id}]" for unit in units for r in unit.remarks
    )
    runs, profiles = {}, {}
    for target in ("host", *available_targets()):
        threads = THREE_THREADS if target == "cpu" and "-fopenmp" not in flags else {}
        result, profile = run_on(target, program, args, {**threads, **(env or {})}, stdin)
        assert result.returncode == status, f"on {target}, {program} gave\n{result.stderr}"
        assert_same_output(result.stdout, plain.stdout, f"{program} on {target}", rtol, atol)
        runs[target] = result
        if target == "cpu":
            assert_placement(
                _on_cpu(placement, units), profile, target, f"{remarks}\n{result.stderr}"
            )
        elif target != "host":
            assert_placement(placement, profile, target, f"{remarks}\n{result.stderr}")
            profiles[target] = profile
    return PortResult(program, plain.stdout, units, runs, profiles)


def _on_cpu(placement: Placement, units: Sequence[UnitRecord]) -> Placement:
    """Serial sites only ever follow data to a device. And a device may decline for reasons of its
    own, so `host` is checked there."""
    sites = (site for unit in units for site in unit.sites)
    serial = {(Path(site.file).name, site.line) for site in sites if site.serial}
    remarks = (remark for unit in units for remark in unit.remarks)
    for_devices = {(Path(r.file).name, r.line) for r in remarks if "a processor runs" in r.message}
    return Placement(placement.device - serial - for_devices, frozenset())


def run_on(
    target: str,
    program: Path,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> tuple[Completed, Profile]:
    """Runs a ported program with every site that can forced onto the target."""
    profile = program.parent / f"profile-{target}.json"
    profile.unlink(missing_ok=True)
    settings = {
        "KERNELGEN_TARGET": target,
        "KERNELGEN_POLICY": "always",
        "KERNELGEN_STRICT": "1",
        "KERNELGEN_PROFILE": str(profile),
        **(env or {}),
    }
    result = run([program, *args], program.parent, settings, check=False, stdin=stdin)
    return result, read_profile(profile)


def cubin_of(code: str, path: Path) -> Path:
    """Saves the code there, and gives its machine code's file."""
    ptxas, cubin = find_ptxas(), path.with_suffix(".cubin")
    assert ptxas, "ptxas is missing: pip install nvidia-cuda-nvcc-cu12"
    path.write_text(code)
    run([ptxas, "-arch=sm_90", path, "-o", cubin], path.parent)
    return cubin


def assemble_ptx(units: Iterable[UnitRecord], folder: Path) -> None:
    for index, unit in enumerate(units):
        if unit.ptx:
            cubin_of(unit.ptx, folder / f"unit{index}.ptx")


def _build(
    folder: Path, compiler: str, files: Mapping[str, str | bytes], flags: Sequence[str]
) -> Path:
    write_files(folder, files)
    sources = [name for name in files if Path(name).suffix.lower() in _COMPILED_SUFFIXES]
    run([compiler, "-O2", *sources, *flags, "-o", "program"], folder)
    return folder / "program"
