"""The sequencer of a launch with ``history=True``."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from aicore_sim.checks.checker import Checker
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import AICPU, GM, Access, Instruction
from aicore_sim.isa.memory import ALLOCATION_SHIFT, Memory
from aicore_sim.isa.places import Place, accesses_of
from aicore_sim.machine.sequencer import Sequencer
from aicore_sim.record.history import Applied, History


class Recorder(Sequencer):
    def __init__(self, memories: Sequence[Memory], checker: Checker | None) -> None:
        super().__init__(memories, checker, values=True)
        self._gm = memories[0].gm
        self.history = History([[] for _ in memories], [len(data) for data in self._gm.allocations])
        self._turns = itertools.count()
        self._inputs: dict[tuple[int, int], Array] = {}  # one copy of each piece, however often it is read

    def perform(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        if instruction.effect is None or instruction.pipe == AICPU:
            return super().perform(core, row, instruction, address, site, value)
        self.history.effects[instruction] = instruction.effect
        memory, rows, turn = self.memories[core], self.history.cores[core], next(self._turns)
        loaded = tuple(self._copy(memory, a, address) for a in accesses_of(instruction, False) if a.space == GM)
        result = super().perform(core, row, instruction, address, site, value)
        registers = memory.registers.tobytes()
        if rows and registers == rows[-1].registers:
            registers = rows[-1].registers
        rows.append(Applied(turn, row, instruction, address, site, value, result, loaded, registers))
        return result

    def _copy(self, memory: Memory, access: Access, address: int) -> Array:
        place = Place(access, address, memory)
        if access.spans is not None or place.start >> ALLOCATION_SHIFT in self._gm.written:
            return place.read()
        key = place.start, access.size
        if key not in self._inputs:
            self._inputs[key] = place.read()
        return self._inputs[key]
