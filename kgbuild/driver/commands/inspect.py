"""`kgbuild inspect`: shows the records embedded in an object, library or program."""

import json
import mmap
import os
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from kgbuild.driver.errors import UsageError
from kgbuild.registry.embedding import RegistryError, find_records
from kgbuild.registry.unit import UnitRecord


def read_records(path: Path) -> list[UnitRecord]:
    with path.open("rb") as file:
        if not path.stat().st_size:
            return []
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            if contents[:8] == b"!<thin>\n":
                return [record for member in _members(path) for record in read_records(member)]
            try:
                return find_records(contents)
            except RegistryError as error:
                raise UsageError(f"{path}: {error}") from None


def _members(thin_archive: Path) -> list[Path]:
    """Meson's static libraries only name their objects."""
    listing = subprocess.run(["ar", "t", thin_archive.absolute()], capture_output=True)
    if listing.returncode:
        raise UsageError(f"{thin_archive}: cannot list the members of this thin archive")
    return [Path(os.fsdecode(line)) for line in listing.stdout.splitlines()]


def inspect(path: Path, as_json: bool, with_code: bool) -> int:
    records = read_records(path)
    if not records:
        raise UsageError(f"{path}: holds nothing compiled by KernelGen")
    if as_json:
        print(json.dumps({"units": [record.model_dump() for record in records]}, indent=2))
    else:
        print("\n\n".join("\n".join(_describe(record, with_code)) for record in records))
    return 0


def _describe(record: UnitRecord, with_code: bool) -> Iterator[str]:
    yield f"{record.source}: {len(record.sites)} site(s), by KernelGen {record.producer}"
    for remark in record.remarks:
        yield f"  {remark.file}:{remark.line}: {remark.message} [{remark.id}]"
    for site in record.sites:
        kernels = ", ".join(site.kernels)
        yield f"\n  site {site.file}:{site.line}-{site.end_line} in {site.procedure}: {kernels}"
        yield textwrap.indent(site.ir.rstrip(), "    ")
    for title, text in {
        "LLVM IR of the kernels": record.llvm_ir,
        "LLVM IR of the launchers": record.launcher_ir,
        "PTX": record.ptx,
        "OpenCL C": record.opencl,
    }.items():
        if text:
            yield f"\n  {title}: {len(text.splitlines())} lines"
            if with_code:
                yield textwrap.indent(text.rstrip(), "    ")
