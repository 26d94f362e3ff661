"""Run one core's recorded effects again, to see its memory as it was before any row."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import GM, UB
from aicore_sim.isa.memory import POISON, GlobalMemory, Memory
from aicore_sim.isa.places import Place, accesses_of
from aicore_sim.record.history import Applied, History
from aicore_sim.record.run import Run

_STRETCH = 128  # rows that can be undone. The buffer is copied once for each such stretch


def history_of(run: Run) -> History:
    if not isinstance(run, Run):
        raise TypeError(f"expected a Run, not {type(run).__name__}")
    if run.history is None:
        raise ValueError(f"{run.name} has no history: launch it with history=True. A saved run does not keep one")
    return run.history


class Replay:
    """Global memory holds only what the current row reads, as it was recorded."""

    def __init__(self, run: Run, core: int) -> None:
        history = history_of(run)
        self.rows, self.effects = history.cores[core], history.effects
        gm = GlobalMemory()
        gm.allocations, gm.names = [np.zeros(size, np.uint8) for size in history.sizes], run.gm_names
        self.memory = Memory(np.full(run.chip.ub_size, POISON, np.uint8), gm)
        self.first_written = np.full(run.chip.ub_size, len(self.rows), np.int32)  # by which row, of those seen so far
        self._copies = [self.memory.ub.copy()]
        self._next = 0  # the buffer holds the effects of the rows before this one
        self._undo: list[list[tuple[Place, Array]]] = []
        self._seen: set[Any] = set()

    def before(self, number: int) -> Memory:
        """The memory that this row met. It is quickest to ask in order, forwards or backwards."""
        if number < self._next - len(self._undo):
            self._next, self._undo = number - number % _STRETCH, []
            self.memory.ub[:] = self._copies[number // _STRETCH]
        while self._next > number:
            self._next -= 1
            for place, old in self._undo.pop():
                place.write(old)
        while self._next < number:
            self._advance()
        row = self.rows[number]
        registers = self.rows[number - 1].registers if number else bytes(len(row.registers))
        self.memory.registers[:] = np.frombuffer(registers, np.uint8)
        for place, data in zip(self.places(row, write=False, space=GM), row.loaded, strict=True):
            place.write(data)
        return self.memory

    def places(self, row: Applied, write: bool, space: int | None = None) -> list[Place]:
        accesses = (a for a in accesses_of(row.instruction, write) if space in (None, a.space))
        return [Place(access, row.address, self.memory) for access in accesses]

    def apply(self, row: Applied) -> Any:
        with np.errstate(all="ignore"):
            return self.effects[row.instruction](self.memory, row.address, row.value)

    def outcome(self, row: Applied, writes: list[Place]) -> list[Array]:
        """What the row writes, given the memory as it is now, which it leaves alone."""
        kept, registers = [place.read() for place in writes], self.memory.registers.copy()
        try:
            self.apply(row)
            return [place.read() for place in writes]
        finally:
            self.memory.registers[:] = registers
            for place, old in zip(writes, kept, strict=True):
                place.write(old)

    def _advance(self) -> None:
        row = self.rows[self._next]
        writes = self.places(row, write=True, space=UB)
        self._undo.append([(place, place.read()) for place in writes])
        if writes:
            self.before(self._next)
            self.apply(row)
        for place in writes:
            if (key := (id(place.access), place.start)) not in self._seen:
                self._seen.add(key)
                addresses = place.start + place.offsets
                self.first_written[addresses] = np.minimum(self.first_written[addresses], self._next)
        self._next += 1
        if self._next % _STRETCH == 0:
            self._undo = []
            self._copies += [self.memory.ub.copy()] * (self._next // _STRETCH == len(self._copies))
