"""Find the kernel's source line behind an API call."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from pathlib import Path
from types import FrameType

from aicore_sim.record.sites import Sites


@functools.cache
def _folders() -> tuple[tuple[str, ...], str]:
    """The files whose lines mean nothing to a user, and the folder of the built-in programs."""
    package = Path(__file__).parent.parent
    spec = importlib.util.find_spec("aicore_sim.programs")  # an editable install keeps it outside the package
    programs = Path(spec.origin).parent if spec and spec.origin else package / "programs"
    rooms = [package / room for room in ("asc", "frontends", "isa", "lowering", "machine")] + [programs / "vector"]
    files = (str(package / "launcher.py"), contextlib.__file__)
    return (*(f"{room}{os.sep}" for room in rooms), *files), f"{programs}{os.sep}"


class Callers:
    """A routine from ``programs`` counts as one line of the user's kernel, unless the whole kernel is built in."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._hidden_prefixes: tuple[str, ...] = ()
        self._hidden: dict[str, bool] = {}
        self._latest = -1

    def site(self) -> int:
        frame: FrameType | None = sys._getframe(2)
        hidden = self._hidden
        while frame is not None:
            file = frame.f_code.co_filename
            skip = hidden.get(file)
            if skip is None:
                skip = hidden[file] = self._is_hidden(file, frame)
            if not skip:
                site = self._sites.numbers.get((file, frame.f_lineno))
                self._latest = self._sites.intern(file, frame.f_lineno) if site is None else site
                return self._latest
            frame = frame.f_back
        return self._latest if self._latest >= 0 else self._sites.intern("<kernel>", 0)

    def _is_hidden(self, file: str, frame: FrameType | None) -> bool:
        if not self._hidden_prefixes:
            internal, programs = _folders()
            while frame is not None and frame.f_code.co_filename.startswith((*internal, programs)):
                frame = frame.f_back
            self._hidden_prefixes = internal if frame is None else (*internal, programs)
        return file.startswith(self._hidden_prefixes)
