"""The vector pipe, V."""

from __future__ import annotations

from typing import Any

from aicore_sim.machine.pipe import Pipe


class VectorPipe(Pipe):
    """It touches only its own core, so `vector2201` and `vector3510` work out each template's time in advance."""

    shares_memory = False

    def execute(self, row: int, time: int, occupancy: int, latency: int, work: Any) -> tuple[int, int]:
        return time + occupancy, time + latency
