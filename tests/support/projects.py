"""Small real projects for the build-system tests, and checks on what they build."""

import shutil
from pathlib import Path

from kgbuild.driver.commands.inspect import read_records
from support.commands import REPOSITORY, run
from support.devices import device_targets
from support.placement import sites_run_on
from support.porting import run_on

PROJECTS = REPOSITORY / "tests" / "build" / "projects"
HEAT_OUTPUT = "4000.0"  # what every program among the projects prints


def copy_project(name: str, parent: Path) -> Path:
    """With the shared sources in src/, under a path that needs quoting."""
    project = parent / "my project"
    shutil.copytree(PROJECTS / name, project)
    shutil.copytree(PROJECTS / "src", project / "src")
    return project


def files_on_device(program: Path, expected_output: str = HEAT_OUTPUT) -> set[str]:
    """Runs the program on a device, and names the sources whose sites ran there."""
    target = device_targets()[-1]
    result, profile = run_on(target, program)
    assert (result.returncode, result.stdout.strip()) == (0, expected_output), result.stderr
    return {name for name, _ in sites_run_on(profile, target)}


def remark_ids(binary: Path, source: str) -> set[str]:
    (unit,) = (unit for unit in read_records(binary) if Path(unit.source).name == source)
    return {remark.id for remark in unit.remarks}


def has_runtime(binary: Path) -> bool:
    return "kg_site_begin" in run(["nm", "--defined-only", binary], binary.parent).stdout


def build_products(folder: Path) -> dict[Path, int]:
    """When each object, module and program was written."""
    return {
        path: path.stat().st_mtime_ns
        for path in folder.rglob("*")
        if path.is_file() and (path.suffix in (".o", ".mod", ".a") or path.stat().st_mode & 0o100)
    }


def assert_one_line_error(status: int, stderr: str, *fragments: str) -> None:
    assert status == 1
    assert len(stderr.splitlines()) == 1, stderr
    for fragment in fragments:
        assert fragment in stderr
