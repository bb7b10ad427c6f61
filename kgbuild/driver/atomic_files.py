"""Writes a file so that readers see the old contents or the new, even on a full disk."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

_LONGEST_STEM = 60  # characters, which leaves room for a suffix in any encoding


def replace_file(path: Path, content: bytes, new_mode: int = 0o666) -> None:
    """A file that exists keeps its permissions. A new one gets `new_mode`, less the umask."""
    draft = path.with_name(f"{path.name[:_LONGEST_STEM]}.{secrets.token_hex(6)}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode)
    try:
        with open(descriptor, "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.write(content)
        os.replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
