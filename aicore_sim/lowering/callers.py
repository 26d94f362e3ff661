"""Find the kernel's source lines behind an API call."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from collections import defaultdict
from pathlib import Path
from types import CodeType, FrameType

from aicore_sim.record.sites import NO_CALLER, Sites

_OUR_ROOMS = ("asc", "calls", "frontends", "isa", "launcher", "library", "lowering", "machine")


@functools.cache
def _folders() -> tuple[tuple[str, ...], str]:
    """The files whose lines mean nothing to a user, and the folder of the built-in programs."""
    package = Path(__file__).parent.parent
    spec = importlib.util.find_spec("aicore_sim.programs")  # an editable install keeps it outside the package
    programs = Path(spec.origin).parent if spec and spec.origin else package / "programs"
    rooms = [package / room for room in _OUR_ROOMS] + [programs / "vector"]
    return (*(f"{room}{os.sep}" for room in rooms), contextlib.__file__), f"{programs}{os.sep}"


class Callers:
    """A routine from ``programs`` counts as one line of the user's kernel, unless the whole kernel is built in."""

    def __init__(self, sites: Sites, stacks: bool = True) -> None:
        self._sites, self._stacks = sites, stacks
        self._hidden_prefixes: tuple[str, ...] = ()
        # By the id of a code object, which is slow to hash: its sites by caller and then by bytecode offset, or None if
        # it is hidden.
        self._by_code: dict[int, dict[int, dict[int, int]] | None] = {}
        self._codes: list[CodeType] = []  # kept alive, so that no id is reused
        # The frame that made the last call. Its callers stay the same while it lives.
        self._frame: FrameType | None = None
        self._frame_sites: dict[int, int] = {}

    def site(self) -> int:
        """The innermost line that is not hidden. The two innermost callers are taken to be ours."""
        frame: FrameType | None = sys._getframe(3)
        while frame is not self._frame and frame is not None and self._by_code.get(id(frame.f_code), True) is None:
            frame = frame.f_back
        if frame is self._frame and frame is not None and (site := self._frame_sites.get(frame.f_lasti)) is not None:
            return site
        return self.site_of(frame)

    def site_of(self, frame: FrameType | None) -> int:
        shown: list[tuple[FrameType, dict[int, dict[int, int]]]] = []
        while frame is not None and (self._stacks or not shown):
            try:
                by_caller = self._by_code[id(frame.f_code)]
            except KeyError:
                self._codes.append(frame.f_code)
                by_caller = self._by_code[id(frame.f_code)] = None if self._is_hidden(frame) else defaultdict(dict)
            if by_caller is not None:
                shown.append((frame, by_caller))
            frame = frame.f_back
        if not shown:
            return len(self._sites.locations) - 1 if self._sites.locations else self._sites.intern("<kernel>", 0)
        site = NO_CALLER
        for frame, by_caller in reversed(shown):
            sites = by_caller[site]
            if frame.f_lasti not in sites:
                sites[frame.f_lasti] = self._sites.intern(frame.f_code.co_filename, frame.f_lineno, site)
            site = sites[frame.f_lasti]
        self._frame, self._frame_sites = frame, sites
        return site

    def _is_hidden(self, frame: FrameType) -> bool:
        if not self._hidden_prefixes:
            internal, programs = _folders()
            outer: FrameType | None = frame
            while outer is not None and outer.f_code.co_filename.startswith((*internal, programs)):
                outer = outer.f_back
            self._hidden_prefixes = internal if outer is None else (*internal, programs)
        return frame.f_code.co_filename.startswith(self._hidden_prefixes)
