"""SimPy's clock, counted so that turns at the memory system have one order."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator
from typing import Any

import simpy
from simpy.core import EmptySchedule

Process = Generator[simpy.Event, Any, None]

_TICKS = 1 << 18  # in a cycle: one for each core, and then one for each pipe of each core
_FIRST_TURN = 1 << 15


class Clock(simpy.Environment):
    """Waking a process takes no simulated time, so it skips the event queue: the sleeper goes on as soon as the
    process that woke it has yielded."""

    def __init__(self) -> None:
        super().__init__()
        self.ringing: deque[simpy.Event] = deque()  # the alarms of the processes that are woken, and have yet to go on

    def run_out(self) -> None:
        """Run until nothing can move."""
        ringing, step, rung = self.ringing, self.step, self.event().succeed()
        with contextlib.suppress(EmptySchedule):
            while True:
                step()
                while ringing:
                    ringing.popleft().callbacks.pop()(rung)

    @property
    def cycle(self) -> int:
        return int(self.now) // _TICKS

    def at(self, cycle: int, core: int) -> simpy.Event:
        """When a core's kernel goes on. Ties go by core, not by how far each process had run ahead."""
        return simpy.Timeout(self, cycle * _TICKS + core - self.now)

    def turn(self, cycle: int, core: int, pipe: int) -> simpy.Event:
        """A turn at the memory system, after the kernels of that cycle. Ties go by core and pipe."""
        delay = cycle * _TICKS + _FIRST_TURN + 4 * core + pipe - self.now
        return simpy.Timeout(self, delay if delay > 0 else 0)
