"""Turn the child's return addresses into source lines, and choose those that the user sees."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from aicore_sim.frontends.ascendc.text import INCLUDE
from aicore_sim.frontends.ascendc.tools import start_tool
from aicore_sim.record.sites import Location

_NOT_THE_USERS = (str(INCLUDE), "<", "?", "/usr/include/", "/usr/lib/gcc/")
_LAUNCHER = str(INCLUDE / "aicore" / "launch.h")
_ARGUMENTS = str(INCLUDE / "aicore" / "arguments.h")
_LIBRARY_FOLDERS = ("/adv_api/", "/highlevel_api/")


def is_source(file: str) -> bool:
    """Neither the simulator's nor the C++ library's."""
    return not file.startswith(_NOT_THE_USERS) and "/<" not in file and "/c++/" not in file


def is_library(file: str) -> bool:
    """Part of the user's copy of the vendor's high-level library."""
    return any(folder in file for folder in _LIBRARY_FOLDERS)


def users_frames(frames: list[Location]) -> list[Location]:
    """What happens inside a library call belongs to the line that made it."""
    return [frame for frame in frames if not is_library(frame[0])] or frames or [("<unknown>", 0)]


@functools.lru_cache(maxsize=32)
def _known_lines(program: Path) -> dict[int, list[Location]]:
    return {}


class Lines:
    """addr2line reads only the tables that it needs, which a run of a cached build cannot wait longer for."""

    def __init__(self, program: Path, cleanup: contextlib.ExitStack) -> None:
        self._program, self._cleanup = program, cleanup
        self._known = _known_lines(program)

    def frames(self, addresses: Sequence[int]) -> list[Location]:
        frames: list[Location] = []
        for address in addresses:
            if address not in self._known:
                self._known[address] = self._look_up(address - 1)  # a return address lies just past its call
            for frame in self._known[address]:
                if frame[0] == _LAUNCHER and len(frames) > 1:  # the last one is the host's <<<...>>>
                    return frames[:-1]
                if is_source(frame[0]):
                    frames.append(frame)
        return frames

    def is_users_read(self, addresses: Sequence[int]) -> bool:
        """Whether this stack's load is the user's own, or that of an argument which they pass by reference."""
        self.frames(addresses)
        files = (file for address in addresses for file, _ in self._known.get(address, ()))
        file = next((file for file in files if is_source(file) or file.startswith((str(INCLUDE), "<"))), "")
        return is_source(file) or file == _ARGUMENTS

    @functools.cached_property
    def _addr2line(self) -> subprocess.Popen[bytes]:
        return self._cleanup.enter_context(start_tool("addr2line", ["-a", "-i", "-e", self._program]))

    def _look_up(self, address: int) -> list[Location]:
        """An address has a line for each function that was inlined there."""
        tool = self._addr2line
        assert tool.stdin is not None and tool.stdout is not None
        tool.stdin.write(b"%x\n0\n" % (address % (1 << 64)))  # the answer for 0 marks the end of the first
        tool.stdin.flush()
        tool.stdout.readline()
        places = []
        while (line := tool.stdout.readline()) and not line.startswith(b"0x"):
            file, _, rest = os.fsdecode(line).rpartition(":")
            if (number := rest.split()[0]).isdigit():
                places.append((os.path.normpath(file), int(number)))
        tool.stdout.readline()
        return places
