"""Find the kernel's source line behind an API call."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from pathlib import Path
from types import CodeType, FrameType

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
        # By the id of a code object, which is slow to hash: its sites by bytecode offset, or None if it is hidden.
        self._by_code: dict[int, dict[int, int] | None] = {}
        self._codes: list[CodeType] = []  # kept alive, so that no id is reused

    def site(self) -> int:
        """The innermost line that is not hidden. The two innermost callers are taken to be ours."""
        frame: FrameType | None = sys._getframe(3)
        while frame is not None:
            try:
                sites = self._by_code[id(frame.f_code)]
            except KeyError:
                self._codes.append(frame.f_code)
                sites = self._by_code[id(frame.f_code)] = None if self._is_hidden(frame) else {}
            if sites is not None:
                site = sites.get(frame.f_lasti)
                if site is None:
                    site = sites[frame.f_lasti] = self._sites.intern(frame.f_code.co_filename, frame.f_lineno)
                return site
            frame = frame.f_back
        return len(self._sites.locations) - 1 if self._sites.locations else self._sites.intern("<kernel>", 0)

    def _is_hidden(self, frame: FrameType) -> bool:
        if not self._hidden_prefixes:
            internal, programs = _folders()
            outer: FrameType | None = frame
            while outer is not None and outer.f_code.co_filename.startswith((*internal, programs)):
                outer = outer.f_back
            self._hidden_prefixes = internal if outer is None else (*internal, programs)
        return frame.f_code.co_filename.startswith(self._hidden_prefixes)
