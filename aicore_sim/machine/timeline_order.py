"""``order="timeline"``: each instruction reads at its simulated start and writes at its simulated end.

A kernel without races gives the same bytes as in program order. One with a race gives the wrong numbers that this
timing leads to. The checks still run in program order, on a copy of memory, so the findings are the same either way.
"""

from __future__ import annotations

import copy
import heapq
import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.checks.clocks import serial_pipes
from aicore_sim.checks.reach import covered, placed
from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import UB, Access, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.machine.flag_delay import Issuer

_WRITE, _READ = 0, 1  # within a cycle, what ends comes before what starts


class _Pending(NamedTuple):
    number: int
    core: int
    row: int
    instruction: Instruction
    address: int
    value: Any
    inputs: list[Array]  # its operands as they were at its start


def _copies_of(memories: Sequence[Memory]) -> list[Memory]:
    gm = copy.copy(memories[0].gm)
    gm.allocations = [data.copy() for data in gm.allocations]
    return [Memory(memory.ub.copy(), gm) for memory in memories]


class TimelineOrder:
    def __init__(self, memories: Sequence[Memory], chip: Chip) -> None:
        self._memories, self._serial = memories, serial_pipes(chip)
        self.streams: list[Issuer] = []
        self.copies = _copies_of(memories)
        self._numbers = itertools.count()
        self._untimed: dict[tuple[int, int], deque[_Pending]] = defaultdict(deque)
        self._last_end: dict[tuple[int, int], int] = defaultdict(int)
        self._due: list[tuple[int, int, _Pending, bool]] = []  # cycle, phase, row, and whether it then ends
        self._answers: dict[int, Any] = {}

    def add(self, core: int, row: int, instruction: Instruction, address: int, value: Any) -> None:
        pending = _Pending(next(self._numbers), core, row, instruction, address, value, [])
        self._untimed[core, instruction.pipe].append(pending)

    def answer(self, core: int) -> Any:
        """Let time pass until the scalar row just added is done, and return what its effect returns."""
        self.run_until(self.streams[core].catch_up())
        return self._answers.pop(core, None)

    def run_until(self, cycle: int) -> None:
        for (core, pipe), rows in self._untimed.items():
            stream = self.streams[core]
            while rows and rows[0].row < len(stream.end) and stream.end[rows[0].row] >= 0:
                self._schedule(rows[0], stream.start[rows[0].row], stream.end[rows[0].row], pipe in self._serial)
                rows.popleft()
        while self._due and self._due[0][0] <= cycle:
            _, phase, pending, ends = heapq.heappop(self._due)
            if phase == _READ:
                pending.inputs.extend(part.copy() for part in self._parts(pending, write=False))
            if ends:
                with np.errstate(all="ignore"):
                    self._finish(pending)

    def _schedule(self, pending: _Pending, start: int, end: int, serial: bool) -> None:
        if serial:
            key = pending.core, pending.instruction.pipe
            start = max(start, self._last_end[key])
            end = self._last_end[key] = max(start, end)
        heapq.heappush(self._due, (start, _READ, pending, end == start))
        if end > start:
            heapq.heappush(self._due, (end, _WRITE, pending, True))

    def _finish(self, pending: _Pending) -> None:
        """Put the inputs back as they were, apply the effect, and keep only the bytes that it wrote."""
        effect, memory = pending.instruction.effect, self._memories[pending.core]
        assert effect is not None
        reads, writes = self._parts(pending, write=False), self._parts(pending, write=True)
        # A scalar atomic reads and writes in one step.
        atomic = pending.instruction.pipe == S and bool(writes)
        changed = [] if atomic else [(p, old) for p, old in zip(reads, pending.inputs, strict=True) if (p != old).any()]
        present = [part.copy() for part, _ in changed]
        for part, old in changed:
            part[:] = old
        result = effect(memory, pending.address, pending.value)
        if pending.instruction.pipe == S:
            self._answers[pending.core] = result
        if changed:
            outputs = [part.copy() for part in writes]
            for (part, _), now in zip(changed, present, strict=True):
                part[:] = now
            for part, output, access in zip(writes, outputs, self._accesses(pending, write=True), strict=True):
                np.copyto(part, output, where=covered(access))

    def _accesses(self, pending: _Pending, write: bool) -> list[Access]:
        return [placed(access, pending.address) for access in pending.instruction.accesses if access.write == write]

    def _parts(self, pending: _Pending, write: bool) -> list[Array]:
        memory = self._memories[pending.core]
        return [
            memory.ub[a.start : a.stop] if a.space == UB else memory.gm.view(a.start, a.stop - a.start)
            for a in self._accesses(pending, write)
        ]
