"""What is kept between compiles: the cache, and the resident backend."""

import contextlib
import glob
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.cache import Cache
from kgbuild.driver.commands.inspect import read_records
from support.commands import run, write_files
from support.projects import assert_one_line_error, files_on_device

SOURCES = {
    "sizes.f90": "module sizes\n  real, parameter :: factor = 2\nend module\n",
    "start.inc": "real, parameter :: start = 2000\n",
    "main.f90": """\
program main
  use sizes
  include 'start.inc'
  real :: a(5000)
  do i = 1, 5000
    a(i) = start * factor
  end do
  print '(f0.1)', a(4321)
end
""",
}


def entries(cache: Path) -> set[Path]:
    return {path for path in cache.rglob("*") if path.is_file()}


def test_an_entry_serves_another_folder_and_no_changed_input(tmp_path: Path) -> None:
    cache = tmp_path / "cache"

    def build(name: str, *flags: str, **edits: str) -> Path:
        files = dict(SOURCES)
        for old, new in edits.items():
            files = {
                file: text.replace(f"{old} = ", f"{old} = {new}") for file, text in files.items()
            }
        write_files(tmp_path / name, files)
        command = ["kgen-gfortran", "-Wk,--verbose", "sizes.f90", "main.f90", *flags]
        result = run(command, tmp_path / name, {"KERNELGEN_CACHE_DIR": str(cache)})
        assert "main.f90:5: " in result.stderr
        return tmp_path / name / "a.out"

    first, stored = build("first"), entries(cache)
    again = build("again")
    assert (len(stored), entries(cache)) == (2, stored)
    assert read_records(again) == read_records(first)
    assert files_on_device(again) == {"main.f90"}
    assert files_on_device(build("module", factor="1 + "), "6000.0") == {"main.f90"}
    assert files_on_device(build("include", start="1 + "), "4002.0") == {"main.f90"}
    assert files_on_device(build("setting", "-Wk,--exclude-loop=main.f90:5")) == set()
    for path in stored:
        path.write_bytes(path.read_bytes()[:-9])
    assert files_on_device(build("damaged")) == {"main.f90"}


def test_the_cache_keeps_to_its_limit(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KERNELGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("KERNELGEN_CACHE_LIMIT", "64K")
    cache = Cache("test")
    for number in range(300):
        cache.put(str(number), os.urandom(1000))
    assert 32_000 < sum(path.stat().st_size for path in entries(tmp_path)) <= 65_536
    assert cache.get("0") is None

    write_files(tmp_path, {f"build/{name:x}/users.f90": "!" * 5000 for name in range(16)})
    before = entries(tmp_path)
    cache.put("too large", os.urandom(5000))
    assert entries(tmp_path) == before
    cache.put("small", b"kept")
    assert cache.get("small") == b"kept"
    assert len(list(tmp_path.rglob("users.f90"))) == 16


def test_without_a_home_there_is_no_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNELGEN_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setattr(os.path, "expanduser", str)  # as for a user that the system does not list
    cache = Cache("test")
    cache.put("key", b"data")
    assert (cache.is_usable, cache.get("key"), list(tmp_path.iterdir())) == (False, None, [])


def test_a_link_that_lacked_a_module_file_is_not_remembered(tmp_path: Path) -> None:
    loop = "do j = 1, 50\ncall set(a(1, j))\nend do\nprint '(f0.1)', a(1, 1)\nend\n"
    callee = "subroutine set(c)\nuse sizes\nreal c(50)\nc = factor * 2000\nend\n"
    write_files(tmp_path, {**SOURCES, "a.f90": f"real a(50, 50)\n{loop}{callee}"})
    env = {"KERNELGEN_CACHE_DIR": str(tmp_path / "cache")}
    run(["gfortran", "-c", "sizes.f90"], tmp_path)
    run(["kgen-gfortran", "-Wk,--kernel-target=opencl", "-c", "a.f90"], tmp_path, env)
    link = ["kgen-gfortran", "-Wk,--verbose", "a.o"]
    (tmp_path / "sizes.mod").rename(tmp_path / "away")
    assert "a.f90:2: not offloaded" in run(link, tmp_path, env).stderr
    (tmp_path / "away").rename(tmp_path / "sizes.mod")
    assert "a.f90:2: offloaded" in run(link, tmp_path, env).stderr


def test_a_bad_limit_gives_one_line(folder: Path) -> None:
    env = {"KERNELGEN_CACHE_LIMIT": "lots"}
    result = run(["kgen-gfortran", "-c", "main.f90"], folder, env, check=False)
    assert_one_line_error(result.returncode, result.stderr, "KERNELGEN_CACHE_LIMIT")


def processes_with(mark: str) -> list[int]:
    """Those that were started with it in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (mark.encode() in path.read_bytes())
    return found


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_server_changes_nothing_and_outlives_no_build(folder: Path) -> None:
    mark, temporary = str(folder / "mark"), folder / "temporary"
    temporary.mkdir()
    # Python's variables choose the server, so this test has one of its own.
    env = {"PYTHON_TEST_MARK": mark, "TMPDIR": str(temporary), "KERNELGEN_SERVER_IDLE": "4"}
    objects = []
    for _ in range(2):  # with closed streams, as under some daemons
        run(["sh", "-c", "kgen-gfortran -Wk,--verbose -c main.f90 <&- >&- 2>&-"], folder, env)
        objects.append((folder / "main.o").read_bytes())
    assert objects[0] == objects[1]

    loops = "".join(f"do i = 1, n\na(i) = sin(a(i)) + {k}\nend do\n" for k in range(300))
    write_files(folder, {"slow.f90": f"subroutine slow(a, n)\nreal a(n)\n{loops}end\n"})
    build = subprocess.Popen(
        ["kgen-gfortran", "-c", "slow.f90"], cwd=folder, env=os.environ | env, preexec_fn=os.setpgrp
    )
    wait_until(lambda: list(temporary.glob("kernelgen-*/log.txt")))
    os.killpg(build.pid, signal.SIGKILL)
    build.wait()
    wait_until(lambda: not processes_with(mark))
    assert not list(temporary.glob("kernelgen-*"))
    assert not (folder / "slow.o").exists()


def test_a_link_that_is_killed_half_way_does_not_pass_for_finished(tmp_path: Path) -> None:
    calls = "".join(f"do j = 1, 50\ncall set(a(1, j), {k})\nend do\n" for k in range(20))
    callee = "subroutine set(c, k)\nreal c(50)\nc = k\nend\n"
    write_files(tmp_path, {"a.f90": f"real a(50, 50)\n{calls}print *, a\nend\n{callee}"})
    run(["kgen-gfortran", "-c", "a.f90"], tmp_path)
    env = os.environ | {"TMPDIR": str(tmp_path)}
    link = subprocess.Popen(["kgen-gfortran", "a.o"], cwd=tmp_path, env=env, preexec_fn=os.setpgrp)
    wait_until(lambda: glob.glob(f"{tmp_path}/kernelgen-*/*.log"))
    os.killpg(link.pid, signal.SIGKILL)
    link.wait()
    assert (tmp_path / "a.out").stat().st_mtime < (tmp_path / "a.o").stat().st_mtime


def test_jobs_that_run_together_share_an_entry(folder: Path) -> None:
    env = os.environ | {"KERNELGEN_CACHE_DIR": str(folder / "cache")}
    command = ["kgen-gfortran", "-g0", "-c", "main.f90", "-o"]
    jobs = [subprocess.Popen([*command, f"{n}.o"], cwd=folder, env=env) for n in range(3)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    (entry,) = entries(folder / "cache")
    written = entry.stat().st_ino
    run([*command, "later.o"], folder, env)
    assert entry.stat().st_ino == written
    assert len({path.read_bytes() for path in folder.glob("*.o")}) == 1


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path: Path) -> None:
    path = tmp_path / "file"
    replace_file(path, b"old", 0o600)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, hard))
    try:
        with pytest.raises(OSError, match="too large"):
            replace_file(path, bytes(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    replace_file(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
