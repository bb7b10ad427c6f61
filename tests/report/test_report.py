import json
import re
import shutil
from pathlib import Path

import pytest

from kgbuild.driver.commands.inspect import read_records
from kgbuild.registry.embedding import encode
from kgbuild.registry.unit import FORMAT_VERSION, UnitRecord
from kgbuild.report.calls import Outline, with_callers
from kgbuild.report.gathering import gather_report
from runtime.mpi import mpi_libraries
from support.commands import run
from support.devices import device_targets
from support.projects import assert_one_line_error
from support.reports import LINES, ODD_NAME, PROGRAMS, at, report_json

ARRAY_BYTES = 256 * 256 * 8


def quick_report(build: Path, *profiles: Path, **options):
    return gather_report(build, profiles, most_ptx_bytes=0, **options).model_dump()


def edited_profile(project: Path, path: Path, edit) -> Path:
    profile = json.loads((project / "plain.json").read_text())
    edit(profile)
    path.write_text(json.dumps(profile))
    return path


def test_a_build_alone_gives_verdicts_coverage_and_registers(project: Path) -> None:
    report = report_json(project, "build")
    assert (report["run"], report["warnings"]) == (None, [])
    files = {file["name"]: file for file in report["files"]}
    assert set(files) == {"physics.f90", "legacy.f90", ODD_NAME}
    assert files["legacy.f90"]["remark"]["id"] == "excluded"

    def verdict(name: str, tag: str) -> tuple[str, str]:
        (loop,) = (loop for loop in files[name]["loops"] if loop["line"] == LINES[tag])
        return loop["status"], loop["id"]

    assert verdict("physics.f90", "inner") == ("parallel", "part-of-site")
    assert verdict("physics.f90", "column") == ("inlined", "array-dependence")
    assert verdict(ODD_NAME, "columns") == ("parallel", "offloaded")  # by the link
    assert verdict(ODD_NAME, "steps")[0] == "outer"
    assert verdict(ODD_NAME, "chaos") == ("host", "scalar-dependence")
    coverage = files["physics.f90"]["coverage"]
    assert {name: n for name, n in coverage.items() if n} == {"parallel": 3, "inlined": 1}
    assert not at(report["advice"], ODD_NAME, "steps")
    assert report["advice"][0]["line"] == LINES["chaos"] - 1  # the deepest nest
    for site in report["sites"]:
        assert (site["registers_from"], 0 < site["registers"] < 256) == ("sm_90", True)


CALLS = """\
subroutine driver
  interface
    subroutine other
    end subroutine
  end interface
  CALL Kernel(chunk%tiles(tile)%low, &
  ! call idle
  print *, 'kernel(1)'
  end subroutine driver
      DOUBLE PRECISION FUNCTION STEP(X)
      IF (X > 0) CALL DRIVER
C     CALL KERNEL
pure subroutine idle
  call solver%step
"""


def test_the_options_for_registers_and_moved_sources(project: Path, tmp_path: Path) -> None:
    shutil.copy(project / "build" / "physics.o", tmp_path)
    shutil.copytree(project / "src", tmp_path / "moved")
    options = ["--arch", "sm_80", "--all-registers", "--source-dir", tmp_path / "moved"]
    report = report_json(tmp_path, "physics.o", *options)
    assert {site["registers_from"] for site in report["sites"]} == {"sm_80"}
    assert [file["path"] for file in report["files"]] == [str(tmp_path / "moved" / "physics.f90")]


def test_calls_lead_to_kernels_through_other_procedures() -> None:
    outline = Outline(CALLS.splitlines())
    assert outline.lines_calling({"kernel"}) == [6]
    assert with_callers(["kernel"], [outline]) == {"kernel", "driver", "step", "idle"}
    assert with_callers(["idle"], [outline]) == {"idle"}


def test_sites_have_their_runs_time_and_bandwidth(project: Path) -> None:
    report, target = quick_report(project / "build", project / "plain.json"), device_targets()[-1]
    (site,) = at(report["sites"], "physics.f90", "stencil")
    assert site["runs"] == {target: 20}
    moved = site["bytes_per_second"] * site["seconds"][target]
    assert moved == pytest.approx(20 * 254 * 254 * 16, rel=0.02)
    (site,) = at(report["sites"], "physics.f90", "aliased")
    assert (site["runs"], site["last_refusal"]) == ({"host": 1}, "overlap")


def test_transfers_and_host_time_are_charged_to_their_lines(project: Path) -> None:
    report = quick_report(project / "build", project / "plain.json")
    transfers = report["transfers"]
    for direction in ("to_host_bytes", "to_device_bytes"):
        assert sum(each[direction] for each in transfers) == report["run"][direction]
    assert sum(each["to_host_bytes"] for each in at(transfers, ODD_NAME, "write")) == pytest.approx(
        20 * ARRAY_BYTES, rel=0.01
    )
    (poke,) = at(transfers, ODD_NAME, "poke")
    assert (poke["kind"], poke["to_host_bytes"]) == ("access", 20 * 4096)
    assert poke["to_device_bytes"] >= 20 * 4096
    (copied,) = at(transfers, ODD_NAME, "small")
    assert (copied["kind"], copied["to_host_bytes"]) == ("site", 20 * 900 * 8)
    (hot,) = at(report["host_lines"], ODD_NAME, "hot")
    assert hot["through"].startswith("libm")
    assert [each["id"] for each in at(report["advice"], ODD_NAME, "chaos")] == ["scalar-dependence"]


@pytest.mark.parametrize("costliest", ["host", "transfers", "start"])
def test_advice_is_ranked_by_cost(project: Path, tmp_path: Path, costliest: str) -> None:
    def set_times(profile) -> None:
        profile["seconds"] = 100
        for sample in profile["host_samples"]:
            sample["seconds"] = sample["count"] * (10 if costliest == "host" else 0.05)
        for cause in profile["transfer_causes"]:
            moved = cause["to_host_bytes"]
            cause["seconds"] = moved * (1e-4 if costliest == "transfers" else 1e-7)
        profile["sites"][0]["loading_seconds"] = 50 if costliest == "start" else 0

    profile = edited_profile(project, tmp_path / "profile.json", set_times)
    advice = quick_report(project / "build", profile)["advice"]
    assert (advice[0]["id"], advice[0]["line"]) == {
        "host": ("scalar-dependence", LINES["chaos"]),
        "transfers": ("host-access", LINES["write"]),
        "start": ("start-up", None),
    }[costliest]
    costs = [each["seconds"] for each in advice]
    assert costs == sorted(costs, reverse=True)
    assert all(each["remedy"] for each in advice)
    if costliest == "transfers":
        assert [each["id"] for each in at(advice, ODD_NAME, "small")] == ["copied-arrays"]


def test_a_mismatch_comes_before_everything(project: Path) -> None:
    report = quick_report(project / "build", project / "plain.json", project / "compared.json")
    assert (report["advice"][0]["id"], report["advice"][0]["line"]) == ("mismatch", LINES["sum"])
    assert report["sites"][0]["differences"][0]["variable"] == "harmonic"
    (site,) = at(report["sites"], "physics.f90", "stencil")
    assert (site["compared"], site["mismatches"], sum(site["runs"].values())) == (1, 0, 40)


def test_the_terminal_shows_the_source_but_no_control_characters(
    project: Path, tmp_path: Path
) -> None:
    def rename_device(profile) -> None:
        profile["device"]["name"] = "GPU\x1b[2J é"

    profile = edited_profile(project, tmp_path / "profile.json", rename_device)
    command = ["kgbuild", "report", "build", "--profile", profile, "--top", "2"]
    text = run(command, project, {"PYTHONIOENCODING": "ascii"}).stdout
    assert "\x1b" not in text
    assert "GPU\\x1b[2J \\xe9" in text
    titles = re.findall(r"(.*)\n---+\n", text)
    assert titles[:3] == ["What keeps the model from being faster", "Sites", "Transfers"]
    assert re.search(r"host +do i = 1, 100000 .*\n +not offloaded: .*\[scalar-dependence\]", text)
    assert "more; see --top" in text


def test_the_profiles_of_ranks_merge_and_messages_have_their_lines(tmp_path: Path) -> None:
    mpi, target = mpi_libraries()[0], device_targets()[-1]
    compiler = f"-Wk,--host-compiler={mpi.command('mpif90')},--kernel-target={target}"
    run(["kgen-gfortran", compiler, "-O2", PROGRAMS / "ranks.f90"], tmp_path)
    env = {"KERNELGEN_TARGET": target, "KERNELGEN_POLICY": "always", "KERNELGEN_PROFILE": "%r.json"}
    run([*mpi.launcher(2), "./a.out"], tmp_path, env)
    report = report_json(tmp_path, ".", "--profile", "0.json", "1.json", "--profile", "./0.json")
    assert report["run"]["profiles"] == 2
    (site,) = at(report["sites"], "ranks.f90", "work")
    assert site["runs"] == {target: 7}
    assert site["seconds"][target] / 2 <= site["slowest_rank_seconds"] < site["seconds"][target]
    (sent,), (received,) = (at(report["transfers"], "ranks.f90", tag) for tag in ("send", "recv"))
    assert (sent["kind"], sent["to_host_bytes"], received["to_device_bytes"]) == ("call", 800, 800)


def test_the_loop_that_keeps_a_site_small_takes_the_blame(tmp_path: Path) -> None:
    run(["kgen-gfortran", "-O2", "-Wk,--kernel-target=cpu", PROGRAMS / "columns.f90"], tmp_path)
    run(["./a.out"], tmp_path, {"KERNELGEN_TARGET": "host", "KERNELGEN_PROFILE": "p.json"})
    assert quick_report(tmp_path, tmp_path / "p.json")["advice"][0]["id"] == "no-device"

    profile = json.loads((tmp_path / "p.json").read_text())
    profile["device"]["name"] = "GPU"
    for site in (site for site in profile["sites"] if site["line"] != LINES["tiny"]):
        site["runs"] = {"cuda": site["runs"]["host"]}
    (tmp_path / "p.json").write_text(json.dumps(profile))
    first = quick_report(tmp_path, tmp_path / "p.json")["advice"][0]
    assert (first["id"], first["line"]) == ("input-output", LINES["refused"])


def test_the_first_form_of_profile_still_opens(project: Path, tmp_path: Path) -> None:
    runs = {"host": 0, "cpu": 0, "cuda": 200, "opencl": 0}
    site = {"file": "../src/physics.f90", "line": LINES["stencil"], "mismatches": 0, "runs": runs}
    transfers = {"to_device_bytes": 0, "to_host_bytes": 8, "host_faults": 0}
    sites = [site, {**site, "file": "other.f90"}]
    old = tmp_path / "old.json"
    old.write_text(json.dumps({"version": 1, "sites": sites, "transfers": transfers}))
    command = ["kgbuild", "report", "build", "--profile", old, "--brief", "--top=99"]
    text = run(command, project).stdout
    assert re.search(r"physics.f90:9 +smooth +200 cuda", text)
    assert "such as other.f90:9, are not in this build" in text
    assert f"1. {ODD_NAME}:{LINES['chaos'] - 1}\n" in text
    assert "no-device" not in text


def test_moved_edited_and_foreign_files_are_noticed(project: Path, tmp_path: Path) -> None:
    build, moved = tmp_path / "build", tmp_path / "moved"
    shutil.copytree(project / "build", build)
    shutil.copytree(project / "src", moved)
    with (moved / "physics.f90").open("a") as source:
        source.write("! edited\n")
    newer = UnitRecord(version=FORMAT_VERSION + 1, producer="9", source="new.f90")
    (build / "new.o").write_bytes(b"\x7fELF" + bytes(60) + encode(newer))

    def rebuild(profile) -> None:
        profile["images"][0]["build_id"] = "00"

    profile = edited_profile(project, tmp_path / "profile.json", rebuild)
    report = quick_report(build, profile, source_folders=[moved])
    paths = {file["name"]: file["path"] for file in report["files"]}
    assert (paths["physics.f90"], paths[ODD_NAME]) == (None, str(moved / ODD_NAME))
    warnings = "\n".join(report["warnings"])
    for fragment in ("new.o: built by a newer", "physics.f90, were edited", "has been rebuilt"):
        assert fragment in warnings
    assert not any(line["file"] for line in report["host_lines"])


@pytest.mark.parametrize(
    ("profile", "arguments", "message"),
    [
        ("", ["missing"], "missing: No such file"),
        ("", ["."], "holds nothing compiled by KernelGen"),
        ('{"version": 1, "sites": [', [".", "--profile", "p.json"], "p.json: not a KernelGen"),
        ('{"version": 1, "sites": 3}', [".", "--profile", "p.json"], "sites: Input should be"),
        ('{"version": 2}', [".", "--profile", "p.json"], "p.json: written by a newer KernelGen"),
        ("{}", [".", "--html", "p.json"], "it was left alone"),
    ],
)
def test_bad_input_gives_one_line(
    tmp_path: Path, profile: str, arguments: list[str], message: str
) -> None:
    (tmp_path / "p.json").write_text(profile)
    result = run(["kgbuild", "report", *arguments], tmp_path, check=False)
    assert_one_line_error(result.returncode, result.stderr, message)
    assert (tmp_path / "p.json").read_text() == profile


def test_kernels_name_the_lines_of_their_own_and_of_inlined_files(project: Path) -> None:
    located = set()
    for unit in read_records(project / "build" / "model"):
        files = dict(re.findall(r'\.file\s+(\d+) "(.*)"', unit.ptx))
        found = re.findall(r"\.loc\s+(\d+) (\d+)", unit.ptx)
        located |= {(unit.is_from_link, Path(files[n]).name, int(line)) for n, line in found}
    assert (False, "physics.f90", LINES["average"]) in located
    assert {(True, "physics.f90", LINES["callee"]), (True, ODD_NAME, LINES["columns"])} <= located
    assert (True, ODD_NAME, LINES["callee"]) not in located


def test_line_tables_do_not_name_the_build_folder_and_can_be_left_out(tmp_path: Path) -> None:
    for flags, has_tables in ([], True), (["-g0"], False):
        run(["kgen-gfortran", *flags, "-Wk,--exclude=*", "-c", PROGRAMS / "legacy.f90"], tmp_path)
        contents = (tmp_path / "legacy.o").read_bytes()
        assert (b".debug_line" in contents) == has_tables
        assert bytes(tmp_path) not in contents
