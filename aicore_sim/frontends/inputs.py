"""Which of the user's files a build has read. A sweep asks, so that it can tell when a stored row is out of date."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

_FILES: ContextVar[set[str]] = ContextVar("files read")


def note_files(paths: Iterable[str | os.PathLike[str]]) -> None:
    _FILES.get(set()).update(os.path.abspath(path) for path in paths)


@contextlib.contextmanager
def files_read() -> Iterator[set[str]]:
    files: set[str] = set()
    token = _FILES.set(files)
    try:
        yield files
    finally:
        _FILES.reset(token)
