"""Which of the user's files a program has read, and what they held then.

A sweep asks, so that it can tell when a stored row is out of date, and a command, so that it overwrites none of them.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_LISTENERS: list[dict[str, str]] = []  # for the whole process, as a program may start threads


def digest_file(file: str) -> str:
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return "missing"


def note_files(paths: Iterable[str | os.PathLike[str]]) -> None:
    files = [os.path.abspath(path) for path in paths]
    for digests in _LISTENERS:
        digests.update({file: digest_file(file) for file in files if file not in digests})


@contextlib.contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Each file's digest, as it was when the file was first read."""
    digests: dict[str, str] = {}
    _LISTENERS.append(digests)
    try:
        yield digests
    finally:
        _LISTENERS[:] = [other for other in _LISTENERS if other is not digests]
