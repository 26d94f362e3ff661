"""The timing engine: a SimPy process for each core's scalar unit and for each of its pipes.

Each process keeps its own time and runs ahead of SimPy's, which is safe while it touches nothing shared. It returns
to SimPy only to wait: for a row, for a token, for room in a queue, or for its turn at the memory system.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from aicore_sim.isa.instruction import AWAIT, MTE2, MTE3, V
from aicore_sim.machine.barriers import Barriers, Flags
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.scalar_unit import ScalarUnit
from aicore_sim.machine.startup import startup
from aicore_sim.machine.stream import Stream
from aicore_sim.machine.transfer_pipe import TransferPipe
from aicore_sim.machine.unit import Unit
from aicore_sim.machine.vector_pipe import VectorPipe


class Blocked(NamedTuple):
    """A row that will never finish."""

    core: int
    pipe: int
    row: int
    missing: tuple[int, ...] = ()  # the cores that an await has not heard from


class Engine:
    def __init__(self, table: Table, streams: Sequence[Stream], reuse_tokens: bool = False) -> None:
        """With ``reuse_tokens``, several waits may name one set, as they can in a stream edited for a what-if."""
        self.clock, self.table, self.streams = Clock(), table, streams
        self.physical_cores = min(len(streams), table.chip.cores)
        self.memory = MemorySystem(table.chip, self.physical_cores, table.caches, table.ideal)
        self.startup = startup(table.chip, self.physical_cores, table.caches.state)
        self.barriers = Barriers(table.chip)
        self._reuse_tokens = reuse_tokens
        self._units: list[Unit] = []

    def run(self) -> list[Blocked]:
        """Run until nothing can move. An empty event queue is success only if no row is left blocked."""
        for physical_core in range(self.physical_cores):
            self.clock.process(self._run_blocks(physical_core))
        self.clock.run_out()
        return sorted(self._blocked(unit) for unit in self._units if unit.blocked >= 0)

    def _run_blocks(self, physical_core: int) -> Process:
        """A launch with more blocks than the chip has cores runs them in waves."""
        clock, depth = self.clock, int(self.table.chip["scalar.queue_depth"])
        time = self.startup.cycles
        for core in range(physical_core, len(self.streams), self.physical_cores):
            stream = self.streams[core]
            transfers = [TransferPipe(clock, core, number, stream, depth) for number in (MTE2, MTE3)]
            for transfer in transfers:
                transfer.connect(self.memory, physical_core)
            pipes = [VectorPipe(clock, core, V, stream, depth), *transfers]
            scalar = ScalarUnit(clock, core, stream, pipes)
            flags = Flags(self.table.chip, stream, self._reuse_tokens)
            self._units += [scalar, *pipes]
            for pipe in pipes:
                clock.process(pipe.run(self.table, flags, self.barriers, scalar))
            yield from scalar.run(self.table, flags, self.barriers, self.memory, physical_core, time)
            time = max(clock.cycle, *(pipe.complete for pipe in pipes))

    def _blocked(self, unit: Unit) -> Blocked:
        _, kind, _, _, _, work = self.table.rows[unit.stream.instruction[unit.blocked]]
        missing: tuple[int, ...] = ()
        if kind == AWAIT:
            arrived = self.barriers.arrivals[work.channel, unit.stream.address[unit.blocked]]
            missing = tuple(member for member in work.members if member not in arrived)
        return Blocked(unit.core, unit.number, unit.blocked, missing)
