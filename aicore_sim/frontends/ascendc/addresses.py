"""The child's pointers to global memory. Each allocation has a slot of its address space, with room on both sides."""

from __future__ import annotations

from aicore_sim.frontends.ascendc.protocol import DEVICE_END, GM_BASE, SLOT_BITS

SLOTS = (DEVICE_END - GM_BASE) >> SLOT_BITS
_MARGIN = 1 << 30
MAX_BYTES = (1 << SLOT_BITS) - 2 * _MARGIN


def pointer_to(slot: int) -> int:
    return GM_BASE + (slot << SLOT_BITS) + _MARGIN


def slot_of(pointer: int) -> int:
    return (pointer - GM_BASE) >> SLOT_BITS
