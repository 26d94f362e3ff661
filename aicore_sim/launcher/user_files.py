"""Tell the user's Python files from those of Python, of installed packages and of the simulator."""

from __future__ import annotations

import functools
import importlib.util
import os
import sysconfig
from pathlib import Path

_PACKAGE_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    # An editable install keeps two of our packages outside the main one.
    specs = (importlib.util.find_spec(f"aicore_sim{room}") for room in ("", ".analysis", ".programs"))
    ours = (Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return tuple(f"{folder}{os.sep}" for folder in (*ours, *map(sysconfig.get_path, ("stdlib", "scripts"))))


def is_users_file(file: str) -> bool:
    return not file.startswith(("<", *_installed_folders())) and not any(part in file for part in _PACKAGE_FOLDERS)
