"""Copies between global memory and the unified buffer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.instruction import Access, Effect, pieces
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK, Memory

_ATOMICS = {"add": ops.ADD.function, "max": ops.maximum, "min": ops.minimum}


class Rows(NamedTuple):
    """Rows of bytes, each ``pitch`` after the one before."""

    number: int
    length: int
    pitch: int

    @property
    def extent(self) -> int:
        return (self.number - 1) * self.pitch + self.length

    def access(self, space: int, write: bool, start: int, role: str, moving: bool = False) -> Access:
        if self.number == 1 or self.pitch <= self.length:
            return Access(space, write, start, start + self.extent, None, moving, role)
        return pieces(space, write, start + np.arange(self.number) * self.pitch, self.length, role, moving)

    def view(self, data: Array, offset: int) -> Array:
        return np.ndarray((self.number, self.length), np.uint8, data, offset, (self.pitch, 1))

    def in_gm(self, memory: Memory, address: int) -> Array:
        return self.view(memory.gm.allocations[address >> ALLOCATION_SHIFT], address & OFFSET_MASK)


def load(ub_address: int, ub: Rows, gm: Rows) -> Effect:
    def effect(memory: Memory, address: int, _value: Any) -> None:
        ub.view(memory.ub, ub_address)[...] = gm.in_gm(memory, address)

    return effect


def padded_load(ub_address: int, padded: Rows, left: int, ub: Rows, gm: Rows, dtype: DataType) -> Effect:
    """Fill each padded row with the value given, or else with its own first element, and load the data into it."""

    def effect(memory: Memory, address: int, filler: Any) -> None:
        data = gm.in_gm(memory, address)
        rows = padded.view(memory.ub, ub_address).view(dtype.unsigned)
        first = data[: padded.number, : dtype.size].copy().view(dtype.unsigned)
        rows[...] = first if filler is None else np.asarray(dtype.scalar(filler)).view(dtype.unsigned)
        ub.view(memory.ub, ub_address + left)[...] = data

    return effect


def store(ub_address: int, ub: Rows, gm: Rows, atomic: tuple[str, DataType] | None) -> Effect:
    def plain(memory: Memory, address: int, _value: Any) -> None:
        gm.in_gm(memory, address)[...] = ub.view(memory.ub, ub_address)

    if atomic is None:
        return plain
    combine, dtype = _ATOMICS[atomic[0]], atomic[1].dtype

    def combined(memory: Memory, address: int, _value: Any) -> None:
        target = gm.in_gm(memory, address).view(dtype)
        target[...] = combine(target, ub.view(memory.ub, ub_address).view(dtype))

    return combined
