"""A pipe: a queue of issued rows, and the process that takes them in order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from typing import Any, ClassVar

from aicore_sim.isa.instruction import ARRIVE, BARRIER, SET, TRANSFER
from aicore_sim.machine.barriers import Barriers
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.stream import Stream
from aicore_sim.machine.unit import Unit


class Pipe(Unit, ABC):
    shares_memory: ClassVar[bool]  # whether its work must wait for a turn at the memory system

    def __init__(self, clock: Clock, core: int, number: int, stream: Stream, depth: int) -> None:
        super().__init__(clock, core, number, stream)
        self.queue: deque[int] = deque()  # rows that are issued and not done with
        self.slots: deque[int] = deque([0] * depth)  # when each place in the queue came free

    @abstractmethod
    def execute(self, row: int, time: int, occupancy: int, latency: int, work: Any) -> tuple[int, int]:
        """Start a row's work, and return when the next row may start, and when this one is complete."""

    def run(self, table: Table, barriers: Barriers, scalar: Unit) -> Process:
        stream, rows, queue, slots, core, time = self.stream, table.rows, self.queue, self.slots, self.core, 0
        instructions, addresses, issue, start, end = (
            stream.instruction,
            stream.address,
            stream.issue,
            stream.start,
            stream.end,
        )
        signal, may_proceed, release = barriers.signal, barriers.may_proceed, barriers.release
        while True:
            while not queue:
                scalar.wake()
                yield self.sleep()
            row = queue[0]
            _, kind, _, occupancy, latency, work = rows[instructions[row]]
            if (issued := issue[row]) > time:
                time = issued
            start[row] = time
            if not slots:  # the scalar unit may be waiting for this place
                scalar.wake()
            slots.append(time)
            if kind in (SET, ARRIVE):
                finish = signal(self, row, kind, work, time)
            elif kind <= TRANSFER:
                if self.shares_memory:
                    yield self.clock.turn(time, core, self.number)
                time, finish = self.execute(row, time, occupancy, latency, work)
            elif kind == BARRIER:
                finish = time = barriers.drain(self, row, time)
            else:
                while not may_proceed(core, kind, work, addresses[row], ()):
                    yield barriers.hold(self, row, kind)
                finish = time = release(self, row, kind, work, time)
            end[row] = finish
            if finish > self.complete:
                self.complete, self.last = finish, row
            queue.popleft()
