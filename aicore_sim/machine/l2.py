"""What the L2 cache holds. It starts empty, allocates on reads and writes, and evicts its oldest lines first."""

from __future__ import annotations

from collections import deque

_GENERATIONS = 32  # lines leave in this many batches per capacity, so that no list of single lines is needed
_DIRTY = 128

# (first, stop, step), in lines from a base line
Lines = tuple[tuple[int, int, int], ...]


class L2:
    """Each line of an allocation is a byte: zero if absent, or else its generation and a dirty bit."""

    def __init__(self, capacity: int) -> None:
        self._allocations: dict[int, bytearray] = {}
        self._room = capacity
        self._generation_size = max(1, capacity // _GENERATIONS)
        self._older: deque[tuple[int, int]] = deque()  # (generation, lines)
        self._dirty_share = 0.0  # of the batch that was evicted last
        self._open(1)

    def touch(self, allocation: int, base: int, lines: Lines, write: bool) -> tuple[int, float]:
        """Bring lines in. Returns how many were absent, and how many dirty lines were written back to make room."""
        states = self._allocations.get(allocation)
        if states is None:
            states = self._allocations[allocation] = bytearray()
        short = base + lines[-1][1] - len(states)
        if short > 0:
            states.extend(bytes(short))
        table = self._after_write if write else self._after_read
        missed = 0
        for first, stop, step in lines:
            before = states[base + first : base + stop : step]
            missed += before.count(0)
            states[base + first : base + stop : step] = before.translate(table)
        if not missed:
            return 0, 0.0
        self._filled += missed
        self._room -= missed
        if self._filled >= self._generation_size:
            self._older.append((self._generation, self._filled))
            self._open(self._generation % (_DIRTY - 1) + 1)
        while self._room < 0:
            self._evict()
        return missed, missed * self._dirty_share

    def _open(self, generation: int) -> None:
        self._generation = generation
        self._filled = 0
        self._after_read = bytes([generation, *range(1, 256)])
        self._after_write = bytes(state | _DIRTY for state in self._after_read)

    def _evict(self) -> None:
        generation, size = self._older.popleft()
        table = bytes(0 if state & ~_DIRTY == generation else state for state in range(256))
        dirty = 0
        for states in self._allocations.values():
            dirty += states.count(generation | _DIRTY)
            states[:] = states.translate(table)
        self._room += size
        self._dirty_share = dirty / size
