"""Which bits of one core's unified buffer are in doubt."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from aicore_sim.checks.flow import SOUND, Flow, Outcome, Region, Trials
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK

_MOST_COMPARED = 128  # flows


@functools.cache
def _all_sound(size: int) -> memoryview:
    return memoryview(bytes([SOUND]) * size)


class Shadow:
    def __init__(self, memory: Memory, trials: Trials, sound: bool) -> None:
        self._memory = memory
        self._trials = trials
        self._ones = _all_sound(len(memory.ub))
        self._bytes = bytearray(self._ones if sound else len(memory.ub))  # compares without copying
        self.bits = np.frombuffer(self._bytes, np.uint8)
        self.settled: set[Flow] = set()  # all that these touch is sound, so they have nothing to do

    def doubtful(self, region: Region, shift: int = 0) -> bool:
        start, stop = region.start + shift, region.stop + shift
        if self._bytes.startswith(self._ones[: stop - start], start):
            return False
        return region.gaps is None or bool((self.bits[start:stop] | region.gaps).min() != SOUND)

    def doubtful_bytes(self, region: Region, shift: int = 0) -> Array:
        return region.start + shift + np.flatnonzero(self._in_doubt(region, shift))

    def first_doubtful(self, region: Region, shift: int = 0) -> int:
        return region.start + shift + int(self._in_doubt(region, shift).argmax())

    def has_sound_bits(self, region: Region, shift: int) -> bool:
        return bool(self.bits[region.start + shift : region.stop + shift].any())

    def _in_doubt(self, region: Region, shift: int) -> Array:
        bits = self.bits[region.start + shift : region.stop + shift]
        marks: Array = (bits if region.gaps is None else bits | region.gaps) != SOUND
        return marks

    def source(self, flow: Flow, shift: int) -> Region | None:
        """The first operand that is read and in doubt."""
        for region in flow.reads:
            if self.doubtful(region, shift):
                return region
        return None

    def spread(self, flow: Flow, address: int, value: Any) -> Outcome:
        """Follow an instruction that reads doubtful bits."""
        outcome = flow.outcome(self._bytes, self._trials, self._memory, address, value)
        self.write(flow, outcome)
        return outcome

    def write(self, flow: Flow, outcome: Outcome, shift: int = 0) -> None:
        for region, new in zip(flow.writes, outcome, strict=True):
            start, stop = region.start + shift, region.stop + shift
            if self._bytes.startswith(new, start):
                continue
            if region.gaps is None:
                self._bytes[start:stop] = new
            else:
                self.bits[start:stop] = (self.bits[start:stop] | ~region.gaps) & np.frombuffer(new, np.uint8)
            if self.settled and not new.startswith(self._ones[: len(new)]):
                self._unsettle(flow)

    def _unsettle(self, flow: Flow) -> None:
        """Drop the settled flows that may meet what this one writes."""
        if flow.moving or len(self.settled) > _MOST_COMPARED or len(flow.apart) > 4 * _MOST_COMPARED:
            self.settled.clear()
            return
        for other in self.settled - flow.apart:
            if other.blocks & flow.written_blocks:
                self.settled.remove(other)
            else:
                flow.apart.add(other)

    def doubt_blocks(self, numbers: Array) -> Array:
        """Put whole blocks in doubt, and return those that were not wholly so already."""
        blocks = self.bits[: len(self.bits) // BLOCK * BLOCK].reshape(-1, BLOCK)
        numbers = numbers[blocks[numbers].any(axis=1)]
        if len(numbers):
            blocks[numbers] = 0
            self.settled.clear()
        return numbers

    def doubt(self, addresses: Array) -> None:
        self.bits[addresses] = 0
        self.settled.clear()
