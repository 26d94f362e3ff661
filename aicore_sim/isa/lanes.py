"""Which elements a memory-based vector instruction works on, and where they lie."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import UB, Access, pieces
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, Stream


class Lanes(NamedTuple):
    """The unmasked elements of an instruction."""

    repeats: int
    width: int  # elements in a full repeat
    bits: int  # bit i enables lane i of every repeat
    active: int  # in all; a counter leaves the end of the last repeat out

    @classmethod
    def counted(cls, count: int, width: int) -> Lanes:
        return cls(-(-count // width), width, (1 << width) - 1, count)

    @classmethod
    def masked(cls, repeats: int, width: int, bits: int) -> Lanes:
        bits &= (1 << width) - 1
        return cls(repeats, width, bits, repeats * bits.bit_count())

    @property
    def per_repeat(self) -> int:
        return self.bits.bit_count()

    @property
    def full(self) -> bool:
        return self.active == self.repeats * self.width

    def positions(self) -> Array:
        """``repeat * width + lane`` of each active element, in order."""
        lanes = np.array([lane for lane in range(self.width) if self.bits >> lane & 1], dtype=np.int64)
        return (np.arange(self.repeats)[:, None] * self.width + lanes).ravel()[: self.active]

    def enabled(self) -> Array:
        """A (repeats, width) array of truth values."""
        enabled = np.zeros(self.repeats * self.width, bool)
        enabled[self.positions()] = True
        return enabled.reshape(self.repeats, self.width)


class Walk:
    """The active elements of one operand, counted from its address. Operands of the same shape share one."""

    def __init__(self, lanes: Lanes, size: int, block_stride: int, repeat_stride: int) -> None:
        """``size`` is the element's and the strides are in bytes."""
        self.lanes, self.size, self.block_stride, self.repeat_stride = lanes, size, block_stride, repeat_stride
        used = lanes.bits.bit_length() if lanes.repeats > 1 else min(lanes.bits.bit_length(), self._last_lane())
        self.blocks = max(-(-used * size // BLOCK), 1)
        prefix = lanes.bits & (lanes.bits + 1) == 0
        rows_are_dense = prefix and (block_stride == BLOCK or self.blocks == 1)
        self.contiguous = rows_are_dense and (lanes.repeats <= 1 or repeat_stride == lanes.per_repeat * size)
        self._grid: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # shape and strides of a NumPy view
        if self.contiguous or not lanes.active:
            self.extent, self.spans = lanes.active * size, None
            self.distinct = True
            return
        if rows_are_dense and lanes.active == lanes.repeats * lanes.per_repeat:
            self._grid = (lanes.repeats, lanes.per_repeat), (repeat_stride, size)
            whole = pieces(UB, False, np.arange(lanes.repeats) * repeat_stride, lanes.per_repeat * size)
        elif prefix and lanes.active * size == lanes.repeats * self.blocks * BLOCK:
            self._grid = (lanes.repeats, self.blocks, BLOCK // size), (repeat_stride, block_stride, size)
            starts = np.arange(lanes.repeats)[:, None] * repeat_stride + np.arange(self.blocks) * block_stride
            whole = pieces(UB, False, starts, BLOCK)
        else:
            whole = pieces(UB, False, self.offsets(), size)
        self._first, self.extent, self.spans = whole.start, whole.stop, whole.spans
        self.distinct = whole.size == lanes.active * size  # no byte is visited twice

    _first = 0

    def _last_lane(self) -> int:
        return self.lanes.active if self.lanes.per_repeat == self.lanes.width else self.lanes.width

    def offsets(self) -> Array:
        """The byte offset of each active element."""
        repeat, lane = np.divmod(self.lanes.positions(), self.lanes.width)
        block, within = np.divmod(lane * self.size, BLOCK)
        offsets: Array = repeat * self.repeat_stride + block * self.block_stride + within
        return offsets

    @functools.cached_property
    def _indices(self) -> Array:
        return self.offsets() // self.size

    def access(self, address: int, write: bool, role: str) -> Access:
        return Access(UB, write, address + self._first, address + self.extent, self.spans, False, role)

    def stream(self, address: int, write: bool, role: str) -> Stream:
        return Stream(role, write, address, self.block_stride, self.repeat_stride, self.blocks)

    def read(self, memory: Memory, address: int, dtype: np.dtype[Any]) -> Array:
        """The active elements, flat. It may be a view of the buffer."""
        if self.contiguous:
            return memory.views[self.lanes.active, dtype, address, None]
        if self._grid:
            return memory.views[self._grid[0], dtype, address, self._grid[1]].reshape(-1)
        return memory.elements(address, self.extent // self.size, dtype).take(self._indices)

    def write(self, memory: Memory, address: int, dtype: np.dtype[Any], values: Array) -> None:
        """Where elements share an address, the last one stays."""
        if self.contiguous:
            memory.views[self.lanes.active, dtype, address, None][...] = values
        elif self._grid and self.distinct:
            shape, strides = self._grid
            memory.views[shape, dtype, address, strides][...] = values.reshape(shape) if values.ndim else values
        else:
            memory.elements(address, self.extent // self.size, dtype)[self._indices] = values

    def read_repeats(self, memory: Memory, address: int, dtype: np.dtype[Any], fill: Any) -> Array:
        """A (repeats, width) array, with ``fill`` in the masked lanes."""
        lanes, values = self.lanes, self.read(memory, address, dtype)
        if not lanes.full:
            active, values = values, np.full(lanes.repeats * lanes.width, fill, dtype)
            values[self._positions] = active
        return values.reshape(lanes.repeats, lanes.width)

    @functools.cached_property
    def _positions(self) -> Array:
        return self.lanes.positions()


@functools.lru_cache(maxsize=1024)
def walk(lanes: Lanes, size: int, block_stride: int, repeat_stride: int) -> Walk:
    return Walk(lanes, size, block_stride, repeat_stride)
