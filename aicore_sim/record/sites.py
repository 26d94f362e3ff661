"""Call sites, interned so that a row holds one small number. A site is a source line, and the site that called it."""

from __future__ import annotations

import linecache
from collections.abc import Mapping, Sequence
from pathlib import Path

from aicore_sim.chips.text import decode_text

Location = tuple[str, int]
NO_CALLER = -1


def stack_of(site: int, callers: Sequence[int]) -> list[int]:
    """A site and those that led to it, innermost first. A caller always has a lower number."""
    stack = [site]
    while callers and callers[stack[-1]] != NO_CALLER:
        stack.append(callers[stack[-1]])
    return stack


class Sites:
    def __init__(self, sources: Mapping[str, str] | None = None) -> None:
        self.locations: list[Location] = []
        self.callers: list[int] = []
        self._numbers: dict[tuple[str, int, int], int] = {}
        self._sources = dict(sources or {})

    def intern(self, file: str, line: int, caller: int = NO_CALLER) -> int:
        number = self._numbers.get((file, line, caller))
        if number is None:
            number = self._numbers[file, line, caller] = len(self.locations)
            self.locations.append((file, line))
            self.callers.append(caller)
        return number

    def stack(self, site: int) -> list[int]:
        return stack_of(site, self.callers)

    def source(self, file: str) -> str:
        if file not in self._sources:
            try:
                self._sources[file] = decode_text(Path(file).read_bytes())
            except OSError:  # a notebook cell, or code given as a string
                self._sources[file] = "".join(linecache.getlines(file))
        return self._sources[file]

    def sources(self) -> dict[str, str]:
        return {file: self.source(file) for file, _ in self.locations}

    def text(self, site: int) -> str:
        file, line = self.locations[site]
        lines = self.source(file).split("\n")
        return lines[line - 1].strip() if 0 < line <= len(lines) else ""

    def label(self, site: int) -> str:
        """Such as ``add.py:31``."""
        file, line = self.locations[site]
        return f"{Path(file).name}:{line}"
