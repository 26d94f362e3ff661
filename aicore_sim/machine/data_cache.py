"""The scalar unit's data cache, through which it reads and writes global memory."""

from __future__ import annotations

from aicore_sim.chips import Chip


class DataCache:
    """Tracks which lines one core holds, for timing only. The oldest line leaves first."""

    def __init__(self, chip: Chip) -> None:
        self._line = max(1, round(chip["scalar.cache_line"]))
        self._capacity = chip["scalar.cache_size"] / self._line
        self._dirty: dict[int, bool] = {}  # by line, oldest first

    def touch(self, address: int, size: int, write: bool) -> int:
        """Bring the bytes in, and return how many lines had to be fetched."""
        missed = 0
        for line in range(address // self._line, (address + max(size, 1) - 1) // self._line + 1):
            missed += line not in self._dirty
            self._dirty[line] = write or self._dirty.get(line, False)
            if len(self._dirty) > self._capacity:
                del self._dirty[next(iter(self._dirty))]
        return missed

    def clean(self, address: int | None) -> bool:
        """Drop one line, or all of them. Returns whether any had to be written back."""
        if address is not None:
            return self._dirty.pop(address // self._line, False)
        dirty = any(self._dirty.values())
        self._dirty.clear()
        return dirty
