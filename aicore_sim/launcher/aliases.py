"""A strided view that overlaps another argument: the kernel addresses a dense copy, and touches the real bytes."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import GM, Instruction, pieces
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK, GlobalMemory, Memory
from aicore_sim.machine.live import LiveStream, Shared
from aicore_sim.machine.register_file import RegisterFile


class _View(NamedTuple):
    first: int  # the real address of its first element
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    swapped: bool  # its byte order is not the chip's

    def real(self, offsets: Array) -> Array:
        element, byte = np.divmod(offsets, self.itemsize)
        place = np.array(self.strides, np.int64) @ np.array(np.unravel_index(element, self.shape))
        addresses: Array = self.first + place + (self.itemsize - 1 - byte if self.swapped else byte)
        return addresses


class Aliases:
    def __init__(self, gm: GlobalMemory) -> None:
        self._gm = gm
        self.views: dict[int, _View] = {}  # by the allocation of the copy
        self._translated: dict[tuple[Instruction, int], Instruction] = {}

    def add(self, dense_copy: int, view: Array, first: int) -> None:
        view = np.atleast_1d(view)
        described = _View(first, view.shape, view.strides, view.itemsize, not view.dtype.isnative)
        self.views[dense_copy >> ALLOCATION_SHIFT] = described

    def translate(self, instruction: Instruction, address: int) -> Instruction:
        """The same work, with the real bytes as its accesses."""
        if not any(access.space == GM for access in instruction.accesses):
            return instruction
        # A write under one name is a write under all of them.
        for number, view in self.views.items():
            if self._gm.written & (names := {number, view.first >> ALLOCATION_SHIFT}):
                self._gm.written |= names
        if address >> ALLOCATION_SHIFT not in self.views:
            return instruction
        if (instruction, address) not in self._translated:
            self._translated[instruction, address] = self._redirected(instruction, address)
        return self._translated[instruction, address]

    def _redirected(self, instruction: Instruction, address: int) -> Instruction:
        dense_copy, inner = address >> ALLOCATION_SHIFT, instruction.effect
        view = self.views[dense_copy]
        storage, size = view.first >> ALLOCATION_SHIFT, len(self._gm.allocations[dense_copy])

        def offsets(number: int) -> tuple[Array, Array]:
            dense = (instruction.accesses[number].byte_addresses() + address) & OFFSET_MASK
            dense = dense[dense < size]
            return dense, view.real(dense) & OFFSET_MASK

        accesses = list(instruction.accesses)
        moved = [n for n, access in enumerate(accesses) if access.space == GM and len(offsets(n)[0])]
        for number in moved:
            real = (storage << ALLOCATION_SHIFT) + offsets(number)[1]
            accesses[number] = pieces(GM, accesses[number].write, real, 1, accesses[number].role)

        def effect(memory: Memory, address: int, value: Any) -> Any:
            assert inner is not None
            dense_bytes, real_bytes = memory.gm.allocations[dense_copy], memory.gm.allocations[storage]
            places = {number: offsets(number) for number in moved}
            for dense, real in places.values():
                dense_bytes[dense] = real_bytes[real]
            result = inner(memory, address, value)
            for number, (dense, real) in places.items():
                if accesses[number].write:
                    real_bytes[real] = dense_bytes[dense]
            return result

        redirected = copy.copy(instruction)
        redirected.accesses, redirected.effect, redirected.index = tuple(accesses), inner and effect, -1
        return redirected


class AliasedStream(LiveStream):
    def __init__(self, aliases: Aliases, shared: Shared, core: int, registers: RegisterFile) -> None:
        super().__init__(shared, core, registers)
        self._aliases = aliases

    def issue_row(self, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        return super().issue_row(self._aliases.translate(instruction, address), address, site, value)
