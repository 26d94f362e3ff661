"""Source lines, interned so that a row holds one small number."""

from __future__ import annotations

import linecache
from pathlib import Path

from aicore_sim.chips.text import decode_text

Location = tuple[str, int]


class Sites:
    def __init__(self) -> None:
        self.locations: list[Location] = []
        self.numbers: dict[Location, int] = {}
        self._sources: dict[str, str] = {}

    def intern(self, file: str, line: int) -> int:
        number = self.numbers.get((file, line))
        if number is None:
            number = self.numbers[file, line] = len(self.locations)
            self.locations.append((file, line))
        return number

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
