"""Copies between global memory and the unified buffer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.instruction import Access, Effect, pieces
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK, POISON, GlobalMemory, Memory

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
        data, offset = memory.gm.allocations[address >> ALLOCATION_SHIFT], address & OFFSET_MASK
        try:
            return self.view(data, offset)
        except (TypeError, ValueError):  # NumPy finds the array too short
            return self.view(with_padding(memory.gm, address, self.extent), 0)


def with_padding(gm: GlobalMemory, address: int, size: int) -> Array:
    """Bytes to read. The allocator's padding, after the array's end, holds poison."""
    data = gm.view(address, size)
    return data if len(data) == size else np.pad(data, (0, size - len(data)), constant_values=POISON)


def load(ub_address: int, ub: Rows, gm: Rows) -> Effect:
    def effect(memory: Memory, address: int, _value: Any) -> None:
        ub.view(memory.ub, ub_address)[...] = gm.in_gm(memory, address)

    def one_row(memory: Memory, address: int, _value: Any) -> None:
        memory.ub[place] = with_padding(memory.gm, address, length)

    length, place = gm.length, slice(ub_address, ub_address + gm.length)
    return one_row if gm.number == 1 else effect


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
    def plain(target: Array, source: Array) -> None:
        target[...] = source

    def combined(target: Array, source: Array) -> None:
        assert atomic is not None
        dtype = atomic[1].dtype
        target.view(dtype)[...] = _ATOMICS[atomic[0]](target.view(dtype), source.view(dtype))

    write, extent = plain if atomic is None else combined, gm.extent

    def effect(memory: Memory, address: int, _value: Any) -> None:
        target, source = memory.gm.view(address, extent), ub.view(memory.ub, ub_address)
        if len(target) == extent:
            write(gm.view(target, 0), source)
        else:  # what lands in the allocator's padding is lost
            padded = with_padding(memory.gm, address, extent)
            write(gm.view(padded, 0), source)
            target[...] = padded[: len(target)]

    def one_row(memory: Memory, address: int, _value: Any) -> None:
        target = memory.gm.view(address, extent)
        target[...] = memory.ub[ub_address : ub_address + len(target)]

    return one_row if gm.number == 1 and atomic is None else effect
