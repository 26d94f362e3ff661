"""What the scalar unit and the pipes have in common."""

from __future__ import annotations

import simpy

from aicore_sim.machine.clock import Clock
from aicore_sim.machine.stream import ROW_BITS, Stream


class Unit:
    """A SimPy process that works through rows of one core's stream, in order."""

    def __init__(self, clock: Clock, core: int, number: int, stream: Stream) -> None:
        self.clock, self.core, self.number, self.stream = clock, core, number, stream
        self.base = core << ROW_BITS  # plus a row, it names that row as a blocker
        self.complete, self.last = 0, -1  # when all of its work so far is complete, and which row ends last
        self.blocked = -1  # the row at which it is stuck
        self.alarm: simpy.Event | None = None

    def sleep(self) -> simpy.Event:
        self.alarm = simpy.Event(self.clock)
        return self.alarm

    def wake(self) -> None:
        if self.alarm is not None:
            alarm, self.alarm = self.alarm, None
            alarm.succeed()

    def drained(self, row: int, time: int) -> int:
        """When the work before ``row`` is complete, if that is after ``time``."""
        if self.complete <= time:
            return time
        self.stream.blocker[row] = self.base + self.last
        return self.complete
