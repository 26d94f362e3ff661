"""SimPy's clock, counted so that turns at the memory system have one order."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import simpy

Process = Generator[simpy.Event, Any, None]

_TICKS = 1 << 18  # in a cycle: one for each pipe of each core


class Clock(simpy.Environment):
    @property
    def cycle(self) -> int:
        return int(self.now) // _TICKS

    def at(self, cycle: int) -> simpy.Event:
        return simpy.Timeout(self, max(cycle * _TICKS - self.now, 0))

    def turn(self, cycle: int, core: int, pipe: int) -> simpy.Event:
        """A turn at the memory system. Ties go by core and pipe, not by how far each process had run ahead."""
        delay = cycle * _TICKS + 1 + 4 * core + pipe - self.now
        return simpy.Timeout(self, delay if delay > 0 else 0)
