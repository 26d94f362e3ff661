"""The pipes that copy between global memory and the unified buffer, MTE2 and MTE3."""

from __future__ import annotations

from typing import Any

from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.pipe import Pipe
from aicore_sim.machine.stream import LONGEST_WAIT


class TransferPipe(Pipe):
    """A copy's time depends on the other cores' traffic, so the memory system decides it."""

    shares_memory = True
    memory: MemorySystem
    physical_core: int

    def connect(self, memory: MemorySystem, physical_core: int) -> None:
        self.memory, self.physical_core = memory, physical_core

    def execute(self, row: int, time: int, occupancy: int, latency: int, work: Any) -> tuple[int, int]:
        stream = self.stream
        free, finish, lost = self.memory.transfer(self.physical_core, work, stream.address[row], time)
        stream.shared[row] = lost if lost < LONGEST_WAIT else LONGEST_WAIT
        return free, finish
