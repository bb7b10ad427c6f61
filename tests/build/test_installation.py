"""KernelGen as users get it: in an environment of its own, away from the checkout."""

import os
import shutil
import site
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import kgbuild
from support.commands import REPOSITORY, run
from support.projects import copy_project, files_on_device

PACKAGED = (
    "CMakeLists.txt",
    "LICENSE",
    "README.md",
    "pyproject.toml",
    "cmake",
    "include",
    "kgbuild",
    "meson",
)


def copy_checkout(folder: Path) -> Path:
    folder.mkdir()
    for name in PACKAGED:
        if (REPOSITORY / name).is_dir():
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(REPOSITORY / name, folder / name, ignore=ignored)
        else:
            shutil.copy(REPOSITORY / name, folder)
    return folder


def environment_of(venv: Path) -> dict[str, str]:
    """With the commands of no other KernelGen ahead of this one's."""
    return {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def test_a_wheel_works_from_a_path_with_a_space_and_a_comma(tmp_path: Path, folder: Path) -> None:
    checkout = copy_checkout(tmp_path / "checkout")
    pip = [sys.executable, "-m", "pip"]
    run([*pip, "wheel", "--no-build-isolation", "--no-deps", "--no-index", checkout], tmp_path)
    shutil.rmtree(checkout)

    venv = tmp_path / "tools, v1"
    run([sys.executable, "-m", "venv", "--without-pip", venv], tmp_path)
    (wheel,) = tmp_path.glob("kernelgen-*-py3-none-linux_x86_64.whl")
    install = ["install", "--no-deps", "--no-index", "--ignore-installed", wheel]
    run([*pip, "--python", venv / "bin" / "python", *install], tmp_path)
    # The dependencies are borrowed, so that this test needs no network.
    (packages,) = venv.glob("lib/*/site-packages")
    borrowed = [path for path in (*site.getsitepackages(), *sys.path) if path.endswith("-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    env = environment_of(venv)

    assert str(packages) in run(["kgbuild", "flags", "link"], tmp_path, env).stdout
    run(["kgen-gfortran", "main.f90"], folder, env)
    assert files_on_device(folder / "a.out") == {"main.f90"}

    project = copy_project("cmake_program", tmp_path)
    run(["cmake", "-B", "build", "-G", "Ninja"], project, env)
    assert f"KernelGen_DIR:PATH={venv}" in (project / "build" / "CMakeCache.txt").read_text()
    run(["cmake", "--build", "build"], project)
    other = copy_project("meson_unedited", tmp_path / "meson")
    run(["kgbuild", "meson", "setup", "unedited"], other, env)
    run(["kgbuild", "init", "meson"], other, env)
    run(["meson", "setup", "edited", "-Dkernelgen=true"], other, env)
    builds = [["ninja", "-C", name, "libheat.a.p/src_total.f.o"] for name in ("unedited", "edited")]
    for command in builds:
        run(command, other, env)
    run([*pip, "--python", venv / "bin" / "python", *install], tmp_path)  # as an upgrade does
    for command in builds:
        assert "src_total.f.o" in run(command, other, env).stdout
    assert "total.f.o" in run(["cmake", "--build", "build"], project).stdout
    shutil.rmtree(venv)
    assert files_on_device(project / "build" / "model") == {"heat.F90", "total.f"}


@pytest.mark.network
def test_a_git_url_fills_a_wheelhouse_that_serves_with_no_network_or_home(
    tmp_path: Path, folder: Path
) -> None:
    checkout = copy_checkout(tmp_path / "checkout")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run(["git", *command], checkout)
    venv = tmp_path / "venv"
    run([sys.executable, "-m", "venv", "--without-pip", venv], tmp_path)
    env = {**environment_of(venv), "PYTHONPATH": ""}
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    run([*pip, "wheel", "--wheel-dir", "wheels", f"git+{checkout.as_uri()}"], tmp_path, env)
    shutil.rmtree(checkout)
    offline = ["--no-index", "--find-links", "wheels", "--no-compile", "kernelgen"]
    run([*pip, "install", *offline], tmp_path, env)
    # Not even root can write to this home, and nothing but bytecode would go to the installation.
    env |= {"HOME": os.devnull, "XDG_CACHE_HOME": "", "KERNELGEN_CACHE_DIR": ""}
    env |= {"PYTHONDONTWRITEBYTECODE": "1"}
    installed = set(venv.rglob("*"))

    run(["kgen-gfortran", "-Wk,--kernel-target=cuda,opencl", "main.f90"], folder, env)
    assert files_on_device(folder / "a.out") == {"main.f90"}
    assert list(venv.rglob("libdevice.10.bc"))
    assert set(venv.rglob("*")) == installed


def test_the_version_is_the_same_everywhere() -> None:
    cmake = (REPOSITORY / "cmake" / "KernelGenConfigVersion.cmake").read_text()
    assert f"set(PACKAGE_VERSION {kgbuild.__version__})" in cmake
    assert version("kernelgen") == kgbuild.__version__
