"""Where builds are kept. An entry is one file named by a hash of all that went into it, so none is ever stale."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

MAX_ENTRIES = 2000


def folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    chosen = Path(os.environ.get("AICORE_SIM_CACHE") or base / "aicore-sim").absolute() / "ascendc"
    with contextlib.suppress(OSError):
        chosen.mkdir(parents=True, exist_ok=True, mode=0o700)
        if os.access(chosen, os.W_OK):
            return chosen
    return _for_this_process()


@functools.cache
def _for_this_process() -> Path:
    path = tempfile.mkdtemp(prefix="aicore-sim-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


def find(name: str) -> Path | None:
    path = folder() / name
    try:
        os.utime(path)  # marks it as recently used
        return path if path.stat().st_size else None
    except OSError:
        return None


def scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder on the cache's file system, so that `keep` is one rename."""
    return tempfile.TemporaryDirectory(prefix="build-", dir=folder(), ignore_cleanup_errors=True)


def holding(text: str, suffix: str) -> Path:
    """A file with this text."""
    data = os.fsencode(text)
    name = f"{hashlib.sha256(data).hexdigest()[:32]}{suffix}"
    if found := find(name):
        return found
    with scratch() as made:
        Path(made, name).write_bytes(data)
        return keep(Path(made, name), name)


def keep(made: Path, name: str) -> Path:
    kept = made.replace(folder() / name)
    entries = [entry for entry in os.scandir(folder()) if entry.is_file()]
    if len(entries) > MAX_ENTRIES:
        with contextlib.suppress(OSError):  # another process may be trimming too
            for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: MAX_ENTRIES // 4]:
                os.unlink(entry)
    return kept
