"""Code that is made at run time is kept on disk. The scenario checks its own results."""

import os
import stat
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from kgbuild.driver.cache import Cache
from runtime.harness import Program

KEPT, LOADED = "kept code in the cache", "loaded code from the cache"
IGNORED, NOT_KEPT = "ignoring an entry of the code cache", "cannot keep code in"
ENTRY = "kernel affine p8p88844 blocks 4097 1 1 shifts 0 0 0 shape 0 0 0 occupancy 0 constants 6=1"


def messages_of(program: Program, **settings: object) -> str:
    """Of a run whose tuning file asks for one variant."""
    tuning = program.folder / "tuning"
    if not tuning.exists():
        device = program.run("steady", 1).profile["device"]["name"]
        tuning.write_text(f"KernelGen tuning 1\ndevice {device}\n{ENTRY}\n")
    settings = {"cache_dir": program.folder / "cache", "verbose": 1, **settings}
    messages = program.run("steady", 3, strict=1, tuning=tuning, **settings).process.stderr
    assert not settings["verbose"] or "affine is tuned, with code of its own" in messages
    return messages


def files_of(program: Program) -> list[Path]:
    return sorted(path for path in (program.folder / "cache/code").rglob("*") if path.is_file())


def first_entry(program: Program) -> Path:
    assert KEPT in messages_of(program)
    (entry,) = files_of(program)
    return entry


def write_aged(path: Path, contents: bytes, hours: float) -> Path:
    path.write_bytes(contents)
    os.utime(path, (time.time() - 3600 * hours,) * 2)
    return path


def test_a_second_run_loads_what_the_first_compiled(program: Program) -> None:
    entry = first_entry(program)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (entry, *entry.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]
    os.utime(entry, (0, 0))
    again = messages_of(program)
    assert LOADED in again
    assert KEPT not in again
    assert entry.stat().st_mtime > 0


def test_the_background_thread_uses_it_too(fake: Program) -> None:
    log = fake.folder / "calls"
    for message, links in ((KEPT, 1), (LOADED, 0)):
        outcome = fake.run("steady", 80, trials="all", cache_dir="cache", verbose=1, DRIVER_LOG=log)
        assert message in outcome.process.stderr
        calls = log.read_text().split()
        assert calls.count("cuLinkAddData_v2") == calls.count("cuLinkDestroy") == links


def flipped(contents: bytes, at: int) -> bytes:
    return contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]


DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "empty": lambda whole: b"",
    "half a header": lambda whole: whole[:20],
    "truncated": lambda whole: whole[:-1],
    "longer": lambda whole: whole + b"\0",
    "foreign": lambda whole: b"results\n" * len(whole),
    "another format": lambda whole: flipped(whole, 16),
    "huge sizes": lambda whole: whole[:24] + b"\xff" * 24 + whole[48:],
    "another device": lambda whole: flipped(whole, 56),
    "other code": lambda whole: flipped(whole, whole.index(b"affine")),
    "binary": lambda whole: flipped(whole, len(whole) - 9),
}


def test_a_bad_entry_is_replaced(program: Program) -> None:
    entry = first_entry(program)
    for name, damage in DAMAGE.items():
        entry.write_bytes(damage(entry.read_bytes()))
        messages = messages_of(program)
        assert LOADED not in messages, name
        assert KEPT in messages, name
    assert LOADED in messages_of(program)


def test_a_binary_that_the_driver_rejects_is_replaced(fake: Program) -> None:
    first_entry(fake)
    messages = messages_of(fake, FAKE_CUDA_ARCHITECTURE=90)
    assert f"{IGNORED}: cuModuleLoadDataEx" in messages
    assert KEPT in messages


def test_another_driver_or_device_has_its_own_entry(fake: Program) -> None:
    first_entry(fake)
    assert KEPT in messages_of(fake, FAKE_CUDA_VERSION=13010)
    (fake.folder / "tuning").write_text(f"KernelGen tuning 1\ndevice fake 1\n{ENTRY}\n")
    assert KEPT in messages_of(fake, FAKE_CUDA_DEVICES=2, device=1)
    assert len(files_of(fake)) == 3


@pytest.mark.parametrize("doubt", ["owner", "mode", "link"])
def test_an_entry_that_others_could_have_written_is_not_loaded(fake: Program, doubt: str) -> None:
    entry = first_entry(fake)
    if doubt == "mode":
        entry.chmod(0o666)
    elif doubt == "link":
        entry.symlink_to(entry.rename(fake.folder / "elsewhere"))
    elif os.geteuid() == 0:
        os.chown(entry, 12345, -1)
    else:
        pytest.skip("only root can give a file away")
    assert LOADED not in messages_of(fake)
    assert LOADED in messages_of(fake)


@pytest.mark.parametrize(
    "function", ["cuDriverGetVersion", "cuLinkCreate_v2", "cuLinkAddData_v2", "cuLinkComplete"]
)
def test_without_the_linker_code_is_compiled_all_the_same(fake: Program, function: str) -> None:
    assert function in messages_of(fake, DRIVER_FAIL_IN=function)
    assert not files_of(fake)


def test_many_processes_at_once(program: Program) -> None:
    messages_of(program, code_cache_limit=0)
    ranks = [replace(program, folder=program.folder / str(rank)) for rank in range(8)]
    for rank in ranks:
        rank.folder.mkdir()
        (rank.folder / "tuning").symlink_to(program.folder / "tuning")
    with ThreadPoolExecutor(len(ranks)) as pool:
        shared = program.folder / "cache"
        for messages in pool.map(lambda rank: messages_of(rank, cache_dir=shared), ranks):
            assert KEPT in messages or LOADED in messages
            assert IGNORED not in messages
    assert len(files_of(program)) == 1
    assert LOADED in messages_of(program)


def test_a_read_only_folder_is_only_read(program: Program) -> None:
    entry = first_entry(program)
    entry.parent.chmod(0o500)
    assert LOADED in messages_of(program)
    entry.write_bytes(b"")
    assert NOT_KEPT in messages_of(program)
    assert not messages_of(program, verbose=0)
    assert [path.stat().st_size for path in files_of(program)] == [0]
    entry.parent.chmod(0o700)


def test_where_nothing_can_be_kept_the_program_goes_on(fake: Program) -> None:
    assert NOT_KEPT in messages_of(fake, cache_dir=fake.folder / "tuning")
    assert NOT_KEPT in messages_of(fake, code_cache_limit="16K")
    limited = replace(fake, launcher=["sh", "-c", 'ulimit -f 1; exec "$@"', "sh"])
    assert NOT_KEPT in messages_of(limited, profile="")
    assert not files_of(fake)


def test_it_can_be_turned_off(fake: Program) -> None:
    messages_of(fake, code_cache_limit=0)
    assert not (fake.folder / "cache").exists()
    first_entry(fake)
    assert LOADED not in messages_of(fake, code_cache_limit=0)


@pytest.mark.parametrize(
    ("xdg", "folder"), [("{}/xdg", "xdg"), ("", "home/.cache"), ("relative", "home/.cache")]
)
def test_it_lies_beside_the_builds_cache(fake: Program, xdg: str, folder: str) -> None:
    places = {"HOME": fake.folder / "home", "XDG_CACHE_HOME": xdg.format(fake.folder)}
    assert KEPT in messages_of(fake, cache_dir="", **places)
    assert (fake.folder / folder / "kernelgen/code").is_dir()


@pytest.mark.parametrize(("limit", "size", "left"), [("512M", 1, 63), ("16M", 100_000, 10)])
def test_the_oldest_entries_make_room(fake: Program, limit: str, size: int, left: int) -> None:
    entry = first_entry(fake)
    entry.unlink()
    shelf = entry.parent
    older = [write_aged(shelf / f"{age:015x}.code", bytes(size), age) for age in range(1, 100)]
    write_aged(shelf / f"{entry.name}.{1:016x}", b"abandoned", 2)
    being_written = write_aged(shelf / f"{entry.name}.{2:016x}", b"", 0)
    names = ["notes", "1.code", "0" * 15, f"{entry.name}.bak", f"{entry.name}.{1:017x}"]
    foreign = [write_aged(shelf / name, bytes(size), 999) for name in names]
    assert KEPT in messages_of(fake, code_cache_limit=limit)
    assert files_of(fake) == sorted([entry, *older[:left], being_written, *foreign])


def test_the_two_caches_leave_each_other_alone(
    fake: Program, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("KERNELGEN_CACHE_DIR", str(fake.folder / "cache"))
    monkeypatch.setenv("KERNELGEN_CACHE_LIMIT", "1K")
    builds = Cache("test")
    builds.put("first", b"result")
    first_entry(fake)
    assert builds.get("first") == b"result"
    for number in range(200):
        builds.put(str(number), b"result")
    assert LOADED in messages_of(fake)
