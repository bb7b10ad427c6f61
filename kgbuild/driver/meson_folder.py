"""Makes a folder that `kgbuild meson` set up rebuild when settings, compiler or KernelGen change.

Meson never changes a folder's compiler command, so the options live in a file. Its Ninja rules
read a dependency file for each object, which gfortran does not write for it.
"""

import contextlib
import json
import os
import re
import shutil
import sys
from itertools import pairwise
from pathlib import Path

from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.config_file import find_config
from kgbuild.driver.response_files import expand_response_files

_PRIVATE = "meson-private"
_HOST_COMPILER = "--host-compiler="
_OPTIONS_FILE = f"{_PRIVATE}/kernelgen-options.json"


def is_configured(folder: Path) -> bool:
    return (folder / _PRIVATE / "coredata.dat").is_file()


def store_options(folder: Path, options: list[str]) -> None:
    """A settings file that has appeared since counts as a change."""
    path, source = folder / _OPTIONS_FILE, _source_folder(folder)
    text = json.dumps({"options": options, "settings": str(source and find_config(source))})
    if not path.exists() or path.read_text() != text:
        replace_file(path, text.encode())


def _source_folder(folder: Path) -> Path | None:
    with contextlib.suppress(OSError, LookupError, ValueError):
        info = json.loads((folder / "meson-info" / "meson-info.json").read_text())
        return Path(info["directories"]["source"])
    return None


def compiler_command(folder: Path) -> list[str]:
    with contextlib.suppress(OSError, LookupError, ValueError):
        info = json.loads((folder / "meson-info" / "intro-compilers.json").read_text())
        return list((info["host"].get("fortran") or info["host"]["c"])["exelist"])
    return []


def current_options(given: list[str], is_c: bool) -> list[str]:
    """For a compiler that Ninja has started in the build folder. The file names Fortran's."""
    if is_configured(Path()) and not os.path.exists(_OPTIONS_FILE):
        store_options(Path(), [each for each in given if not each.startswith(_HOST_COMPILER)])
        # Ninja would build again what it began before this input existed.
        configured = os.stat(os.path.join(_PRIVATE, "coredata.dat")).st_mtime_ns
        os.utime(_OPTIONS_FILE, ns=(configured, configured))
    with contextlib.suppress(OSError, LookupError, ValueError):
        stored = json.loads(Path(_OPTIONS_FILE).read_text())["options"]
        own = [each for each in given if each.startswith(_HOST_COMPILER)]
        return own + [each for each in stored if not (is_c and each.startswith(_HOST_COMPILER))]
    return given


def write_dependencies(
    arguments: list[str], options: list[str], compiler: str, is_after_gcc: bool
) -> None:
    """gcc writes the file for a C source, so it can only be added to afterwards."""
    named = dict(pairwise(expand_response_files(arguments)))
    if not os.path.isdir(_PRIVATE) or "-o" not in named or "-c" not in named:
        return
    chosen = [each.removeprefix("--config=") for each in options if each.startswith("--config=")]
    config = chosen[-1] if chosen else find_config(Path(named["-c"]).parent)
    inputs = filter(None, (_OPTIONS_FILE, sys.argv[0], shutil.which(compiler), config))
    names = [re.sub(r"([ #])", r"\\\1", str(n)).replace("$", "$$") for n in (named["-o"], *inputs)]
    with open(f"{named['-o']}.d", "ab" if is_after_gcc else "wb") as file:
        file.write(os.fsencode(f"{names[0]}: {' '.join(names[1:])}\n"))
