"""How doubt about some input bits spreads to an instruction's output.

No instruction needs a rule of its own: its effect is tried on a scratch memory with several values in place of the
doubtful bits, and the output bits that differ are doubtful.
"""

from __future__ import annotations

import re
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any, Final

import numpy as np

from aicore_sim.checks.reach import blocks_between, covered
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import GM, UB, Access, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.work import BLOCK

SOUND: Final = 0xFF  # a byte of shadow has a one for each bit that is not in doubt

# In these, the data decides which inputs matter, so one trial says nothing about the next call.
_STEERED = re.compile(r"gather|scatter|sort|squeeze")
_STEERED_BY_BITS = re.compile(r"select|^(bitwise_)?(and|or)s?$")  # each output by its own few bits
_REMEMBERED = 8


class Region:
    """One access, as the shadow reads and writes it."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.start, self.stop = access.start, access.stop
        self._blocks: tuple[bytes, Array] | None = None

    def doubtful_blocks(self, shadow: bytes) -> Array:
        """The numbers of the 32-byte blocks that hold doubt, given this shadow of the region."""
        if self._blocks is None or self._blocks[0] != shadow:
            blocks = (self.start + np.flatnonzero(np.frombuffer(shadow, np.uint8) != SOUND)) // BLOCK
            self._blocks = (shadow, blocks[np.diff(blocks, prepend=-1) != 0])
        return self._blocks[1]

    @cached_property
    def gaps(self) -> Array | None:
        """SOUND for each byte between start and stop that is not touched, else zero."""
        return None if self.access.spans is None else np.where(covered(self.access), 0, SOUND).astype(np.uint8)


Outcome = list[bytes]  # the shadow of each written region, SOUND in its gaps


class Flow:
    """One template's operands in the unified buffer, and the outcomes of earlier trials."""

    def __init__(self, instruction: Instruction) -> None:
        self.instruction = instruction
        local = [access for access in instruction.accesses if access.space == UB and access.stop > access.start]
        self.reads = [Region(access) for access in local if not access.write]
        self.writes = [Region(access) for access in local if access.write]
        self.moving = any(access.moving for access in local)
        self.stores = any(access.space == GM and access.write for access in instruction.accesses)
        self.escapes = self.stores or (instruction.pipe == S and not self.writes)  # to where it cannot be followed
        work = instruction.work
        steps = [step.op for step in work.body.steps] if isinstance(work, FunctionWork) else []
        # These have a template for each set of offsets, and for each built-in pattern.
        routed = instruction.op in ("gather", "gatherb", "scatter")
        routed |= instruction.op == "gather_mask" and len(self.reads) == 1
        self._steered = bool(_STEERED.search(instruction.op) and not routed) or any(
            _STEERED.search(op) or _STEERED_BY_BITS.search(op) or "compare" in op for op in steps
        )
        # Zero times anything is zero in integers, so there a factor steers as the bits of a mask do.
        multiplies = "mul" in instruction.op and "int" in instruction.dtype
        self._steered_by_bits = multiplies or bool(_STEERED_BY_BITS.search(instruction.op))
        self._outcomes: list[tuple[list[bytes], Outcome | None]] = []  # None where the data decides

    @cached_property
    def blocks(self) -> int:
        """A bit for each block from the start to the end of any operand."""
        return _blocks_around([*self.reads, *self.writes])

    @cached_property
    def written_blocks(self) -> int:
        return _blocks_around(self.writes)

    @cached_property
    def apart(self) -> set[Flow]:
        """Some flows that are known to touch nothing that this one writes."""
        return set()

    @cached_property
    def replaced_blocks(self) -> int:
        """Those that it writes in full, whatever they held."""
        whole = (blocks_between(each.start, each.stop) for each in self.writes if each.access.spans is None)
        return 0 if self.moving else reduce(or_, whole, 0) & ~_blocks_around(self.reads)

    @cached_property
    def sound(self) -> Outcome:
        return [_sound_bytes(region.stop - region.start) for region in self.writes]

    @cached_property
    def filled(self) -> Outcome:
        """The outcome when every input is defined: so is all of the output but its filler."""
        if self.instruction.unspecified is None:
            return self.sound
        filler = self.instruction.unspecified.byte_addresses()
        shadows = [np.full(region.stop - region.start, SOUND, np.uint8) for region in self.writes]
        for region, shadow in zip(self.writes, shadows, strict=True):
            shadow[filler[(filler >= region.start) & (filler < region.stop)] - region.start] = 0
        return [shadow.tobytes() for shadow in shadows]

    def outcome(self, shadow: bytearray, trials: Trials, memory: Memory, address: int, value: Any) -> Outcome:
        if not self.writes:  # it fills a special register, and those are not followed
            return []

        def tried(ub: Array) -> Outcome:
            bits = np.frombuffer(shadow, np.uint8)
            return trials.run(self, bits, Memory(ub, memory.gm, memory.registers), address, value)

        for inputs, known in self._outcomes:
            for region, pattern in zip(self.reads, inputs, strict=True):
                if not shadow.startswith(pattern, region.start):
                    break
            else:
                return tried(memory.ub) if known is None else known
        compares = self.instruction.op in ("compare", "compare_scalar")
        if compares and value is not None:
            value = type(value)(0)
        # No fill may equal or pass the real threshold, so a comparison is tried against zero.
        outcome = tried(np.zeros_like(memory.ub) if compares else memory.ub)
        if not self._steered:
            # If it is the same with all steering bits clear and all set, as it is for padding, then it always is.
            extremes = trials.fills[:2] if self._steered_by_bits else []
            always = all(tried(data[: len(memory.ub)]) == outcome for data in extremes)
            inputs = [bytes(shadow[region.start : region.stop]) for region in self.reads]
            self._outcomes = [(inputs, outcome if always else None), *self._outcomes[: _REMEMBERED - 1]]
        return outcome


def _blocks_around(regions: list[Region]) -> int:
    return reduce(or_, (blocks_between(each.start - BLOCK + 1, each.stop + BLOCK - 1) for each in regions), 0)


class Trials:
    def __init__(self, size: int) -> None:
        self._size = size

    @cached_property
    def _scratch(self) -> Array:
        return np.zeros(self._size, np.uint8)

    @cached_property
    def fills(self) -> list[Array]:
        """In every type: NaN or -1, zero, a large number, and negative numbers that differ from place to place."""
        noise = np.random.default_rng(0).integers(0x80, 0xFC, self._size, np.uint8)
        return [*(np.full(self._size, byte, np.uint8) for byte in (0xFF, 0x00, 0x7B)), noise]

    def run(self, flow: Flow, shadow: Array, memory: Memory, address: int, value: Any) -> Outcome:
        instruction, scratch = flow.instruction, self._scratch[: len(memory.ub)]
        assert instruction.effect is not None
        reads = [slice(region.start, region.stop) for region in flow.reads]
        writes = [slice(region.start, region.stop) for region in flow.writes]
        differences = [np.zeros(part.stop - part.start, np.uint8) for part in writes]
        first: list[Array] = []
        for fill in self.fills:
            for part in writes:
                scratch[part] = memory.ub[part]
            for part in reads:
                scratch[part] = (memory.ub[part] & shadow[part]) | (fill[part] & ~shadow[part])
            try:
                with np.errstate(all="ignore"):
                    instruction.effect(Memory(scratch, memory.gm, memory.registers.copy()), address, value)
            except (IndexError, ValueError):  # the fill made an index that points nowhere
                continue
            first = first or [scratch[part].copy() for part in writes]
            for part, reference, difference in zip(writes, first, differences, strict=True):
                difference |= scratch[part] ^ reference
        return [
            _shadow_of(difference, region, instruction, filled)
            for difference, region, filled in zip(differences, flow.writes, flow.filled, strict=True)
        ]


def _shadow_of(difference: Array, region: Region, instruction: Instruction, filled: bytes) -> bytes:
    if not instruction.bitwise:
        size = as_dtype(instruction.dtype).size if instruction.dtype else 1
        size = size if len(difference) % size == 0 else 1
        elements = difference.view(f"u{size}")
        difference = (-(elements != 0).astype(elements.dtype)).view(np.uint8)
    shadow = ~difference & np.frombuffer(filled, np.uint8)
    return bytes((shadow if region.gaps is None else shadow | region.gaps).tobytes())


@lru_cache(maxsize=256)
def _sound_bytes(size: int) -> bytes:
    return bytes([SOUND]) * size
