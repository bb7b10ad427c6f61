"""How a unit's record is stored in an object, and found again.

The record is an ELF note: the owner's name is the magic, the type is the format version, and the
descriptor is zlib-compressed JSON. Notes are allocated, and every linker keeps them under
--gc-sections, so a scan of the bytes finds them in objects, archives, libraries and stripped
programs alike.
"""

import json
import mmap
import struct
import zlib

from pydantic import ValidationError

from kgbuild.registry.unit import FORMAT_VERSION, UnitRecord

SECTION = ".note.kernelgen"
_OWNER = b"KernelGen.unit\0"
_PADDED_OWNER = _OWNER + b"\0"
_HEADER = struct.Struct("<III")  # sizes of the owner and of the descriptor, and the version
_BYTES_PER_LINE = 64
_LARGEST_RECORD = 1 << 30


class RegistryError(Exception):
    """An embedded record that cannot be read."""


def encode(record: UnitRecord) -> bytes:
    text = json.dumps(record.model_dump(), ensure_ascii=False)
    payload = zlib.compress(text.encode(errors="replace"))  # file names need not be UTF-8
    header = _HEADER.pack(len(_OWNER), len(payload), record.version)
    return header + _PADDED_OWNER + payload + bytes(-len(payload) % 4)


def record_assembly(record: UnitRecord) -> str:
    note = encode(record)
    rows = (note[at : at + _BYTES_PER_LINE] for at in range(0, len(note), _BYTES_PER_LINE))
    data = "".join(f"\t.byte {','.join(map(str, row))}\n" for row in rows)
    return f'\t.section {SECTION},"a",@note\n\t.balign 4\n{data}'


def find_records(contents: bytes | mmap.mmap) -> list[UnitRecord]:
    records = []
    owner_at = contents.find(_PADDED_OWNER, _HEADER.size)
    while owner_at >= 0:
        owner_size, size, version = _HEADER.unpack(contents[owner_at - _HEADER.size : owner_at])
        end = start = owner_at + len(_PADDED_OWNER)
        if owner_size == len(_OWNER):
            end = start + size
            records.append(_decode(contents[start:end], version))
        owner_at = contents.find(_PADDED_OWNER, end)
    return records


def _decode(payload: bytes, version: int) -> UnitRecord:
    if version > FORMAT_VERSION:
        raise RegistryError(
            f"built by a newer KernelGen (format {version}; this one reads {FORMAT_VERSION})"
        )
    try:
        text = zlib.decompressobj().decompress(payload, _LARGEST_RECORD)
        return UnitRecord.model_validate_json(text)
    except (zlib.error, ValidationError):
        raise RegistryError("its KernelGen record is damaged") from None
