"""What the scalar unit and the pipes have in common."""

from __future__ import annotations

import simpy

from aicore_sim.isa.instruction import S
from aicore_sim.machine.clock import Clock
from aicore_sim.machine.stream import ROW_BITS, Stream


class Unit:
    """A SimPy process that works through rows of one core's stream, in order."""

    def __init__(self, clock: Clock, core: int, number: int, stream: Stream) -> None:
        self.clock, self.core, self.number, self.stream = clock, core, number, stream
        self.base = core << ROW_BITS  # plus a row, it names that row as a blocker
        self.complete, self.last = 0, -1  # when all of its work so far is complete, and which row ends last
        self.blocked = -1  # the row at which it is stuck
        self.asleep = False
        self._alarm = simpy.Event(clock)
        # The scalar unit goes on last, when it finds the most room in the queues.
        self._ring = clock.ringing.append if number == S else clock.ringing.appendleft

    def sleep(self, stuck_at: int = -1) -> simpy.Event:
        self.asleep, self.blocked = True, stuck_at
        return self._alarm

    def wake(self) -> None:
        if self.asleep:
            self.asleep, self.blocked = False, -1
            self._ring(self._alarm)

    def drained(self, row: int, time: int) -> int:
        """When the work before ``row`` is complete, if that is after ``time``."""
        if self.complete <= time:
            return time
        self.stream.blocker[row] = self.base + self.last
        return self.complete
