"""Runs CMake with our file as CMAKE_PROJECT_INCLUDE, and sees to it that this takes effect."""

import os
import re
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from kgbuild.driver.installation import installed_file

_HOOK = "KernelGenEveryTarget.cmake"
_ONLY_TELLS = re.compile(r"-[NhH]$|--?(help|usage|version|list-|system-|find-package|print-)")
_SETTING = re.compile(r'(?m)^ *CMAKE_PROJECT_INCLUDE(?::\w+)?="?(.*?)"?$')


def configure(arguments: list[str]) -> int:
    # A project's own value is included from ours.
    renamed = [
        re.sub(r"^(-D)?CMAKE_PROJECT_INCLUDE(?=[:=])", r"\1KERNELGEN_PROJECT_INCLUDE", argument)
        for argument in arguments
    ]
    if renamed == arguments and (theirs := _stored_include(arguments)):
        renamed.append(f"-DKERNELGEN_PROJECT_INCLUDE={theirs}")
    renamed.append(f"-DCMAKE_PROJECT_INCLUDE={installed_file(f'share/cmake/KernelGen/{_HOOK}')}")
    status, folder = _run(renamed)
    if status:
        return status
    if folder:
        # After a change of compiler, CMake empties its cache and starts again without arguments.
        return 0 if _HOOK in _cached_include(folder) else _run(renamed)[0]
    if not any(map(_ONLY_TELLS.match, arguments)):
        print(
            "kgbuild: warning: nothing is ported. If the project sets CMAKE_PROJECT_INCLUDE"
            " itself, use find_package(KernelGen) and kernelgen_enable()",
            file=sys.stderr,
        )
    return 0


def _run(arguments: list[str]) -> tuple[int, str]:
    """The status, and the build folder if our file was included."""
    with tempfile.NamedTemporaryFile(prefix="kernelgen-") as note:
        environment = {**os.environ, "KERNELGEN_CMAKE_NOTE": note.name}
        status = subprocess.run(["cmake", *arguments], env=environment).returncode
        return status, os.fsdecode(Path(note.name).read_bytes())


def _stored_include(arguments: list[str]) -> str:
    """What a preset or an earlier configuration has given the variable."""
    if any(word.startswith("--preset") for word in arguments):
        # The newest CMake lists a preset's variables only when it is verbose.
        listing = ["cmake", *arguments, "-N", "--log-level=VERBOSE"]
        return _value_in(subprocess.run(listing, capture_output=True).stdout)
    named = [b for a, b in pairwise(arguments) if a == "-B"]
    named += [word[2:].removeprefix("=") for word in arguments if re.match("-B.", word)]
    values = map(_cached_include, named or [*arguments, "."])
    return next((value for value in values if value and _HOOK not in value), "")


def _cached_include(folder: str) -> str:
    cache = os.path.join(folder, "CMakeCache.txt")
    return _value_in(Path(cache).read_bytes()) if os.path.isfile(cache) else ""


def _value_in(listing: bytes) -> str:
    found = _SETTING.search(os.fsdecode(listing))
    return found[1] if found else ""
