"""A core's mask and special registers."""

from __future__ import annotations

import numpy as np

from aicore_sim.isa.memory import SPECIAL_REGISTER_BYTES
from aicore_sim.isa.rounding import DEFAULT_CTRL


class RegisterFile:
    """The state that outlives an instruction. Arch 3510's vector registers do not: they end with their function."""

    __slots__ = ("counter_mode", "ctrl", "mask", "special")

    def __init__(self, counter_mode: bool = False) -> None:
        # The scalar unit writes these, so an instruction takes them along when it is issued.
        self.mask = (1 << 256) - 1  # a bit for each lane or, in counter mode, a number of elements
        self.counter_mode = counter_mode
        self.ctrl = DEFAULT_CTRL  # saturation and overflow modes
        # Instructions write these as they execute: the compare mask, a reduction's result and the counts.
        self.special = np.zeros(SPECIAL_REGISTER_BYTES, np.uint8)
