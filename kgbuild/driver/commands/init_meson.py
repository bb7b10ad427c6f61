"""`kgbuild init meson`: adds the `kernelgen` option, and the lines that obey it, to a project."""

import re
from pathlib import Path

from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.errors import UsageError
from kgbuild.driver.installation import installed_file

_TOKEN = re.compile(rb"#[^\n]*|'''.*?'''|'(?:\\.|[^'\\])*'|\w+|\S", re.DOTALL)
_DECLARATION = re.compile(rb"option\(('\w+').*?\)\n", re.DOTALL)


def init_meson(folder: Path) -> int:
    build_file = folder / "meson.build"
    if not build_file.is_file():
        raise UsageError(f"no meson.build in {folder.absolute()}")
    option_file = folder / "meson.options"
    if not option_file.exists():
        option_file = folder / "meson_options.txt"
    build = build_file.read_bytes()
    options = option_file.read_bytes() if option_file.exists() else b""

    # Options first: they are harmless alone, should the second write fail.
    edits = [
        (option_file, options, _with_options(options)),
        (build_file, build, _with_lines(build, build_file)),
    ]
    changed = [(path, new) for path, old, new in edits if new != old]
    for path, content in changed:
        replace_file(path.resolve(), content)
        print(f"updated {path}")
    if not changed:
        print("this project already has the kernelgen option")
    print("configure it with: meson setup build -Dkernelgen=true")
    return 0


def _with_options(options: bytes) -> bytes:
    template = installed_file("share/meson/kernelgen.options").read_bytes()
    for declaration in _DECLARATION.finditer(template):
        if not _calls(options, b"option", declaration[1]):
            options = _insert(options, len(options), declaration[0])
    return options


def _with_lines(build: bytes, path: Path) -> bytes:
    if _calls(build, b"get_option", b"'kernelgen'"):
        return build
    lines = installed_file("share/meson/kernelgen.build").read_bytes()
    # Project arguments must be added before any target is declared.
    return _insert(build, _end_of_project_call(build, path), b"\n" + lines)


def _tokens(text: bytes) -> list[re.Match[bytes]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith(b"#")]


def _calls(text: bytes, function: bytes, first_argument: bytes) -> bool:
    words = [token[0] for token in _tokens(text)]
    return any(words[i : i + 3] == [function, b"(", first_argument] for i in range(len(words)))


def _end_of_project_call(build: bytes, path: Path) -> int:
    tokens = _tokens(build)
    if [token[0] for token in tokens[:2]] != [b"project", b"("]:
        raise UsageError(f"{path} does not start with project(): run this in the top folder")
    depth = 0
    for token in tokens[1:]:
        depth += (token[0] == b"(") - (token[0] == b")")
        if depth == 0:
            return build.find(b"\n", token.end()) + 1 or len(build)
    raise UsageError(f"{path}: the call of project() is never closed")


def _insert(text: bytes, at: int, lines: bytes) -> bytes:
    if at and not text[:at].endswith(b"\n"):
        lines = b"\n" + lines
    if b"\r\n" in text:
        lines = lines.replace(b"\n", b"\r\n")
    return text[:at] + lines + text[at:]
