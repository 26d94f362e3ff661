"""The bytes that instructions act on."""

from __future__ import annotations

from typing import Any, Final

import numpy as np

from aicore_sim.isa.dtypes import Array

POISON: Final = 0xFF  # NaN in every float type, so a never-written byte shows in the results
ALLOCATION_SHIFT: Final = 40
OFFSET_MASK: Final = (1 << ALLOCATION_SHIFT) - 1

# Offsets into Memory.registers. Special registers are memory too, so that effects stay functions of memory alone.
COMPARE_MASK: Final = 0  # 32 bytes
REDUCE_RESULT: Final = 32  # 8 bytes of value, then 8 of index
SPARE_REGISTERS: Final = 64  # 64 bytes, for instructions that leave a count behind
SPECIAL_REGISTER_BYTES: Final = 128

Layout = tuple[int | tuple[int, ...], np.dtype[Any], int, tuple[int, ...] | None]  # shape, type, address and strides
_MOST_VIEWS = 256


def is_workspace(name: str) -> bool:
    """Whether a kernel's parameter of this name is scratch memory, whose contents nobody looks at afterwards."""
    return "workspace" in name.lower().replace("_", "")


class GlobalMemory:
    """Allocations, each a byte array. An address is ``(allocation number << 40) + offset``; number 0 is null."""

    def __init__(self) -> None:
        self.allocations: list[Array] = [np.empty(0, np.uint8)]
        self.names: list[str] = ["null"]
        self.written: set[int] = set()  # the allocations that the kernel has stored to
        self.fresh: set[int] = set()  # those that we made for the kernel, and that nobody had written before it
        self.results: set[int] = set()  # those of them that are declared outputs, and not workspace
        self.spare: set[int] = set()  # the outputs that a launch may have no use for

    def add(self, data: Array, name: str, fresh: bool = False) -> int:
        """Map a contiguous array, without copying it, and return its address."""
        if fresh:
            self.fresh.add(len(self.allocations))
        self.allocations.append(data.reshape(-1).view(np.uint8))
        self.names.append(name)
        return (len(self.allocations) - 1) << ALLOCATION_SHIFT

    def view(self, address: int, size: int) -> Array:
        offset = address & OFFSET_MASK
        return self.allocations[address >> ALLOCATION_SHIFT][offset : offset + size]

    def holds(self, address: int, size: int) -> bool:
        number = address >> ALLOCATION_SHIFT
        return 0 < number < len(self.allocations) and (address & OFFSET_MASK) + size <= len(self.allocations[number])

    def locate(self, address: int) -> tuple[int, int]:
        """The nearest allocation's number and the offset from its start, which is negative just before it."""
        number = (address + (OFFSET_MASK >> 1)) >> ALLOCATION_SHIFT
        number = number if 0 <= number < len(self.allocations) else 0
        return number, address - (number << ALLOCATION_SHIFT)

    def describe(self, start: int, stop: int) -> str:
        number, offset = self.locate(start)
        return f"GM {self.names[number]} bytes {offset}..{offset + stop - start - 1}"


class Views(dict[Layout, Array]):
    """Writable views of a buffer. Looking one up takes a third as long as making it."""

    def __init__(self, buffer: Array) -> None:
        self._buffer = buffer

    def __missing__(self, layout: Layout) -> Array:
        if len(self) >= _MOST_VIEWS:
            self.clear()
        shape, dtype, address, strides = layout
        view: Array = np.ndarray(shape, dtype, self._buffer, address, strides)
        self[layout] = view
        return view


class Memory:
    """What one core sees."""

    __slots__ = ("gm", "registers", "ub", "views")

    def __init__(self, ub: Array, gm: GlobalMemory, registers: Array | None = None) -> None:
        self.use(ub)
        self.gm = gm
        self.registers = np.zeros(SPECIAL_REGISTER_BYTES, np.uint8) if registers is None else registers

    def use(self, ub: Array) -> None:
        self.ub, self.views = ub, Views(ub)

    def elements(self, address: int, count: int, dtype: np.dtype[Any]) -> Array:
        """A writable view of consecutive elements of the unified buffer."""
        return self.views[count, dtype, address, None]
