import json
from pathlib import Path

import pytest

from kgbuild.registry.embedding import encode
from kgbuild.registry.unit import FORMAT_VERSION, UnitRecord
from support.commands import run
from support.projects import assert_one_line_error

RECORD = UnitRecord(producer="0", source="a.f90", ptx="some text " * 9)


def test_the_registry_survives_every_kind_of_binary(folder: Path) -> None:
    sections = ["-fPIC", "-ffunction-sections", "-fdata-sections"]
    run(["kgen-gfortran", *sections, "-c", "main.f90"], folder)
    run(["ar", "rcs", "libmain.a", "main.o"], folder)
    run(["kgen-gfortran", "-shared", "main.o", "-Wl,--gc-sections", "-o", "libmain.so"], folder)
    run(["kgen-gfortran", "libmain.a", "-Wl,--gc-sections", "-o", "program"], folder)
    run(["strip", "program", "libmain.so"], folder)

    first, *others = (
        json.loads(run(["kgbuild", "inspect", name, "--json"], folder).stdout)
        for name in ("main.o", "libmain.a", "libmain.so", "program")
    )
    assert others == [first] * 3
    (unit,) = first["units"]
    assert (unit["sites"][0]["line"], unit["sites"][0]["procedure"]) == (8, "scale_up")


def test_the_text_shows_sites_and_code(folder: Path) -> None:
    run(["kgen-gfortran", "-c", "main.f90"], folder)
    full = run(["kgbuild", "inspect", "main.o"], folder).stdout
    brief = run(["kgbuild", "inspect", "main.o", "--brief"], folder).stdout
    assert "site main.f90:8-10 in scale_up" in brief
    for code in ("define ", ".entry ", "kernel void "):
        assert code in full
        assert code not in brief


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "nothing compiled by KernelGen"),
        (b"\x7fELF plain", "nothing compiled by KernelGen"),
        (encode(RECORD)[:-20], "damaged"),
        (encode(RECORD.model_copy(update={"version": FORMAT_VERSION + 1})), "newer KernelGen"),
    ],
    ids=["missing", "empty", "plain", "truncated", "newer"],
)
def test_an_unusable_file_gives_one_line(
    tmp_path: Path, content: bytes | None, message: str
) -> None:
    if content is not None:
        (tmp_path / "a.o").write_bytes(content)
    result = run(["kgbuild", "inspect", "a.o"], tmp_path, check=False)
    assert_one_line_error(result.returncode, result.stderr, "a.o", message)


@pytest.mark.parametrize("arguments", [[], ["polish"], ["inspect"], ["init", "bazel"]])
def test_a_bad_command_gives_one_line(tmp_path: Path, arguments: list[str]) -> None:
    result = run(["kgbuild", *arguments], tmp_path, check=False)
    assert_one_line_error(result.returncode, result.stderr, "--help")
