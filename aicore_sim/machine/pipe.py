"""A pipe: a queue of issued rows, and the process that takes them in order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from typing import Any, ClassVar

from aicore_sim.isa.instruction import ARRIVE, BARRIER, SET, TRANSFER, WAIT
from aicore_sim.machine.barriers import Barriers, Flags
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.stream import NOT_YET, Stream
from aicore_sim.machine.unit import Unit


class Pipe(Unit, ABC):
    shares_memory: ClassVar[bool]  # whether its work must wait for a turn at the memory system

    def __init__(self, clock: Clock, core: int, number: int, stream: Stream, depth: int) -> None:
        super().__init__(clock, core, number, stream)
        self.queue: deque[int] = deque()  # rows that are issued and not done with
        self.slots: deque[int] = deque([0] * depth)  # when each place in the queue came free
        self.awaited = False  # the scalar unit sleeps until this pipe has moved on

    @abstractmethod
    def execute(self, row: int, time: int, occupancy: int, latency: int, work: Any) -> tuple[int, int]:
        """Start a row's work, and return when the next row may start, and when this one is complete."""

    def run(self, table: Table, flags: Flags, barriers: Barriers, scalar: Unit) -> Process:
        stream, rows, queue, slots, time = self.stream, table.rows, self.queue, self.slots, 0
        instructions, issue, start, end = stream.instruction, stream.issue, stream.start, stream.end
        while True:
            while queue:
                row = queue[0]
                _, kind, _, occupancy, latency, work = rows[instructions[row]]
                if issue[row] > time:
                    time = issue[row]
                start[row] = time
                slots.append(time)
                if self.awaited:
                    self.awaited = False
                    scalar.wake()
                if kind == WAIT:
                    while (finish := flags.wait(row, time)) == NOT_YET:
                        yield flags.hold(self, row)
                    time = finish
                elif kind == SET:
                    finish = flags.set(self, row, time)
                elif kind <= TRANSFER:
                    if self.shares_memory:
                        yield self.clock.turn(time, self.core, self.number)
                    time, finish = self.execute(row, time, occupancy, latency, work)
                elif kind == BARRIER:
                    finish = time = barriers.drain(self, row, time)
                elif kind == ARRIVE:
                    finish = barriers.signal(self, row, work, time)
                else:
                    finish = time = yield from barriers.meet(self, row, work, time)
                end[row] = finish
                if finish > self.complete:
                    self.complete, self.last = finish, row
                queue.popleft()
            if self.awaited:
                self.awaited = False
                scalar.wake()
            yield self.sleep()
