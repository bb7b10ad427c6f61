"""Results that are kept between builds. Where the folder cannot be written, there are none."""

import contextlib
import hashlib
import os
import re
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import kgbuild
from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.errors import UsageError

_LIMIT_VARIABLE, _USUAL_LIMIT = "KERNELGEN_CACHE_LIMIT", "2G"
_LIBRARIES = ("clang", "fparser", "islpy", "llvmlite")
# Each has an equal share of the limit, so that a new entry needs a look at one folder only.
_FOLDERS = 16
_OUR_FILE = re.compile(r"[0-9a-f]{39}(\.\w+)?")  # an entry, or one that is being written


@cache
def backend_stamp() -> str:
    """So that no result outlives a change to KernelGen itself, or to a library that it uses."""
    files = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.dirname(kgbuild.__file__))
        for name in names
        if name.endswith(".py")
    ]
    files += [spec.origin for name in _LIBRARIES if (spec := find_spec(name)) and spec.origin]
    # Images and package stores may give every file the same time.
    stamps = [kgbuild.__version__, *map(file_stamp, sorted(files))]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()


def file_stamp(path: str | Path) -> tuple[str, int, int]:
    status = os.stat(path)
    return str(path), status.st_mtime_ns, status.st_size


def size_limit() -> int:
    text = os.environ.get(_LIMIT_VARIABLE) or _USUAL_LIMIT
    if not (found := re.fullmatch(r"(\d{1,15})([KMGT]?)", text.upper())):
        raise UsageError(f"{_LIMIT_VARIABLE} needs a size such as 500M, not '{text}'")
    return int(found[1]) << 10 * " KMGT".index(found[2] or " ")


def _usual_folder() -> Path | None:
    """None for a user without a home, as in many containers."""
    folders = (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"))
    return next((Path(each, "kernelgen") for each in folders if os.path.isabs(each)), None)


class Cache:
    def __init__(self, kind: str) -> None:
        root = os.environ.get("KERNELGEN_CACHE_DIR") or _usual_folder()
        self.kind, self.limit = kind, size_limit() if root else 0
        self.folder = Path(root or "", "build")

    @property
    def is_usable(self) -> bool:
        with contextlib.suppress(OSError):
            if self.limit:
                self.folder.mkdir(parents=True, exist_ok=True)
        return self.limit > 0 and os.path.isdir(self.folder)

    def _path(self, key: str) -> Path:
        text = f"{backend_stamp()}{self.kind}{key}".encode(errors="surrogateescape")
        name = hashlib.sha256(text).hexdigest()[:40]
        return self.folder / name[0] / name[1:]

    def get(self, key: str) -> bytes | None:
        """A damaged entry counts as none."""
        if not self.limit:
            return None
        path = self._path(key)
        try:
            data = path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        is_whole = hashlib.sha256(data[32:]).digest() == data[:32]
        return zlib.decompress(data[32:]) if is_whole else None

    def put(self, key: str, data: bytes) -> None:
        path, packed = self._path(key), zlib.compress(data, 1)
        entry, share = hashlib.sha256(packed).digest() + packed, self.limit // _FOLDERS
        if len(entry) > share:
            return
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, entry, 0o600)
        _trim(path.parent, share)


def _trim(folder: Path, limit: int) -> None:
    """Drops what was least recently used, which in time includes what a killed build left."""
    entries = []
    with contextlib.suppress(OSError):
        for entry in (each for each in os.scandir(folder) if _OUR_FILE.fullmatch(each.name)):
            with contextlib.suppress(OSError):  # another job is trimming too
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        limit -= size
        if limit < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
