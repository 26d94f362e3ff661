"""Write a file so that a failure never leaves it damaged."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file beside ``path``, which takes its place only if the block succeeds. Folders are created."""
    target = Path(path)
    if target.is_dir():
        raise ValueError(f"cannot write {target}: it is a folder")
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", errors="replace"))
