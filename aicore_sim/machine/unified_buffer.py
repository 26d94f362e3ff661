"""A core's unified buffer."""

from __future__ import annotations

import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.memory import POISON


class UnifiedBuffer:
    """The bytes that vector instructions work on. The vector pipe's cost models hold the conflicts among its banks."""

    def __init__(self, chip: Chip) -> None:
        self.data = np.full(chip.ub_size, POISON, np.uint8)
