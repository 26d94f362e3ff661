"""Find the kernel's source lines behind an API call."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
from collections import defaultdict
from inspect import CO_GENERATOR
from pathlib import Path
from types import CodeType, FrameType

from aicore_sim.record.sites import NO_CALLER, Sites

_OUR_ROOMS = ("asc", "calls", "frontends", "isa", "launcher", "library", "lowering", "machine")
_RECENT_FRAMES = 128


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
        # By the id of a code object, which is slow to hash: its sites by caller and then by bytecode offset.
        self._by_code: dict[int, dict[int, dict[int, int]]] = {}
        self._hidden: set[int] = set()
        self._codes: list[CodeType] = []  # kept alive, so that no id is reused
        # The same for recent frames, whose callers stay the same while they live.
        self.by_frame: dict[FrameType, dict[int, int]] = {}

    def site_of(self, frame: FrameType | None, outermost: int | None = None) -> int:
        """The innermost line, from this frame outwards, that is not hidden. If none is, ``outermost`` or a guess."""
        while frame is not None and id(frame.f_code) in self._hidden:
            frame = frame.f_back
        if frame is None:
            return self._latest() if outermost is None else outermost
        sites = self.by_frame.get(frame)
        if sites is None:
            code = frame.f_code
            by_caller = self._by_code.get(id(code))
            if by_caller is None:
                self._learn(frame)
                return self.site_of(frame, outermost)
            sites = by_caller[self.site_of(frame.f_back, NO_CALLER) if self._stacks else NO_CALLER]
            if not code.co_flags & CO_GENERATOR:  # any line may resume one
                if len(self.by_frame) > _RECENT_FRAMES:
                    self.by_frame.clear()
                self.by_frame[frame] = sites
        try:
            return sites[frame.f_lasti]
        except KeyError:
            caller = self.site_of(frame.f_back, NO_CALLER) if self._stacks else NO_CALLER
            return sites.setdefault(frame.f_lasti, self._sites.intern(frame.f_code.co_filename, frame.f_lineno, caller))

    def _latest(self) -> int:
        return len(self._sites.locations) - 1 if self._sites.locations else self._sites.intern("<kernel>", 0)

    def _learn(self, frame: FrameType) -> None:
        self._codes.append(frame.f_code)
        if self._is_hidden(frame):
            self._hidden.add(id(frame.f_code))
        else:
            self._by_code[id(frame.f_code)] = defaultdict(dict)

    def _is_hidden(self, frame: FrameType) -> bool:
        if not self._hidden_prefixes:
            internal, programs = _folders()
            outer: FrameType | None = frame
            while outer is not None and outer.f_code.co_filename.startswith((*internal, programs)):
                outer = outer.f_back
            self._hidden_prefixes = internal if outer is None else (*internal, programs)
        return frame.f_code.co_filename.startswith(self._hidden_prefixes)
