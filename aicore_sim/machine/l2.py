"""What the L2 cache holds. It allocates on reads and writes, and evicts its lines roughly oldest first."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

_BATCHES = 32  # lines leave in this many generations per capacity, so that no list of single lines is needed
_DIRTY = 128  # generations are numbered from 1 up to this bit, and round again
_SWEEP_EVERY = 64  # generations: a number is cleared from the lines before it comes round
_GROWTH = 1024  # lines
_ABSENT, _CLEAN = 0, 1
_DIRTIED = bytes(state | _DIRTY for state in range(256))
_GOLDEN = (5**0.5 - 1) / 2  # its multiples scatter evenly between whole numbers

# (first, stop, step), in lines from a base line
Lines = tuple[tuple[int, int, int], ...]


class L2:
    """Each line of an allocation is a byte: the generation that brought it in, and a dirty bit. A line is present
    while its generation is, so one translation table looks up, or updates, all the lines of a transfer."""

    def __init__(self, capacity: int, spread: float) -> None:
        """A line's turn to leave comes up to ``spread`` of the capacity early or late, as in a cache with sets."""
        self._spread, self._born = spread * _BATCHES, 0
        self._allocations: dict[int, bytearray] = defaultdict(bytearray)
        self._room = capacity
        self._generation_size = max(1, capacity // _BATCHES)
        self._older: list[tuple[float, int, int, int]] = []  # a heap of (turn to leave, generation, lines, dirty lines)
        self._generation, self._filled, self._dirtied = 1, 0, 0
        self._dirty_share = 0.0  # of the generation that was evicted last
        self._make_tables()

    def touch(self, allocation: int, base: int, lines: Lines, write: bool) -> tuple[int, float]:
        """Bring lines in. Returns how many were absent, and how many dirty lines were written back to make room."""
        states, missed = self._allocations[allocation], 0
        if base + lines[-1][1] > len(states):
            states += bytes(base + lines[-1][1] + _GROWTH - len(states))
        for first, stop, step in lines:
            run = slice(base + first, base + stop, step)
            before = states[run]
            found = before.translate(self._lookup)
            absent = found.count(_ABSENT)
            missed += absent
            if write:
                self._dirtied += absent + found.count(_CLEAN)
                states[run] = before.translate(self._after_write)
            elif absent:
                states[run] = before.translate(self._after_read)
        if not missed:
            return 0, 0.0
        self._filled += missed
        self._room -= missed
        if self._filled >= self._generation_size or self._room < 0:
            self._age()
        return missed, missed * self._dirty_share

    def fill(self, allocation: int, first: int, stop: int, dirty: bool) -> None:
        """Bring in a stretch of lines of any length."""
        for base in range(first, stop, self._generation_size):
            self.touch(allocation, base, ((0, min(self._generation_size, stop - base), 1),), dirty)

    def contents(self) -> Iterator[tuple[int, int, int, bool]]:
        """(allocation, first line, stop, dirty) for each stretch of lines that is present, the next to leave first."""
        order = [generation for _, generation, _, _ in sorted(self._older)] + [self._generation]
        stretches: dict[int, list[tuple[int, int, int, bool]]] = {generation: [] for generation in order}
        for allocation, states in self._allocations.items():
            lines = np.frombuffer(bytes(states), np.uint8)
            edges = [0, *(np.flatnonzero(lines[1:] != lines[:-1]) + 1).tolist(), len(lines)]
            for first, stop in itertools.pairwise(edges):
                if self._lookup[states[first]]:
                    stretches[states[first] & ~_DIRTY].append((allocation, first, stop, states[first] >= _DIRTY))
        return (stretch for generation in order for stretch in stretches[generation])

    def _age(self) -> None:
        if self._filled >= self._generation_size:
            self._born += 1
            turn = self._born + self._spread * (2 * (self._born * _GOLDEN % 1) - 1)
            heapq.heappush(self._older, (turn, self._generation, self._filled, self._dirtied))
            self._generation, self._filled, self._dirtied = self._generation % (_DIRTY - 1) + 1, 0, 0
        while self._room < 0:
            _, _, size, dirty = heapq.heappop(self._older)
            self._room += size
            self._dirty_share = dirty / size
        self._make_tables()
        if not self._filled and self._generation % _SWEEP_EVERY == 1:
            sweep = bytes(state if self._lookup[state] else 0 for state in range(256))
            for states in self._allocations.values():
                states[:] = states.translate(sweep)

    def _make_tables(self) -> None:
        present = {self._generation, *(generation for _, generation, _, _ in self._older)}
        lookup, after_read = bytearray([_ABSENT]) * 256, bytearray([self._generation]) * 256
        for generation in present:
            for dirty in (0, _DIRTY):
                lookup[generation + dirty], after_read[generation + dirty] = _CLEAN + dirty, generation + dirty
        self._lookup, self._after_read = bytes(lookup), bytes(after_read)
        self._after_write = self._after_read.translate(_DIRTIED)
