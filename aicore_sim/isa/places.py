"""The bytes of one row's access, in one memory."""

from __future__ import annotations

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import UB, Access, Instruction
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import Transfer


def accesses_of(instruction: Instruction, write: bool) -> list[Access]:
    """What it writes, or what it reads. An atomic store reads what it adds to."""
    found = [access for access in instruction.accesses if access.write == write]
    if not write and isinstance(instruction.work, Transfer) and instruction.work.atomic:
        found += [access._replace(write=False) for access in instruction.accesses if access.write]
    return found


class Place:
    """Bytes that lie past the end of their allocation are left out."""

    def __init__(self, access: Access, address: int, memory: Memory) -> None:
        self.access, size = access, access.stop - access.start
        self.start = access.start + address * access.moving
        local = access.space == UB
        self.window = memory.ub[self.start : self.start + size] if local else memory.gm.view(self.start, size)
        self._index: slice | Array = slice(None)
        if access.spans is not None:
            offsets = access.byte_addresses() - access.start
            self._index = offsets[offsets < len(self.window)]

    @property
    def offsets(self) -> Array:
        """Of each byte, from ``start``."""
        return np.arange(len(self.window)) if isinstance(self._index, slice) else self._index

    def read(self) -> Array:
        return self.window[self._index].copy()

    def write(self, data: Array | int) -> None:
        self.window[self._index] = data
