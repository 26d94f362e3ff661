"""Which input bytes of an instruction some of its output bytes depend on.

No instruction needs a rule of its own. Each input element gets a number, and the effect is tried with the elements
disturbed whose number has a given bit set, and then clear. The trials that change an output spell its inputs' numbers.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from aicore_sim.analysis.values.replay import Replay
from aicore_sim.isa.dtypes import Array, DataType, as_dtype, uint8
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.places import Place
from aicore_sim.isa.work import VectorWork
from aicore_sim.record.history import Applied

# In these, the data decides which inputs matter, so they are tried on the real data.
_STEERED = re.compile(r"gather|scatter|sort|select|bilinear")
# Bytes of ordinary numbers, in every type. Real data may hide an input: behind a NaN, or a factor of zero.
_PLAIN = (0x38, 0x40)
_DISTURBANCES = (0xFF, 0x7B, 0x00)  # NaN or -1, a large number, and zero
_MOST_SINGLE_TRIALS = 256

Changed = Callable[[Place, Array | None, int], Array]  # disturbs some bytes, and says which wanted bytes change


def is_steered(instruction: Instruction) -> bool:
    return bool(_STEERED.search(instruction.op))


def type_of(instruction: Instruction, place: Place) -> DataType:
    """The element type of an operand."""
    work, name = instruction.work, instruction.dtype
    if isinstance(work, VectorWork) and not place.access.write and place.access.role != "dst":
        name = "" if "mask" in place.access.role else work.source_dtype
    dtype = as_dtype(name) if name else uint8
    return dtype if len(place.window) % dtype.size == 0 else uint8


def inputs_of(replay: Replay, row: Applied, reads: list[Place], writes: list[Place], wanted: Array) -> list[Array]:
    """``wanted`` flags the bytes of all writes, end to end. The answer flags the bytes of each read."""
    real = [place.read() for place in reads]
    found = [np.zeros(len(data), bool) for data in real]
    try:
        # Twice, since a disturbance may by chance leave a result as it was, such as the index of a maximum.
        for seed in (None,) if is_steered(row.instruction) else (0, 1, None):
            if seed is None and any(flags.any() for flags in found):
                break
            for place, data in zip(reads, real, strict=True):
                place.write(
                    data if seed is None else np.random.default_rng(seed).integers(*_PLAIN, len(data), np.uint8)
                )
            changed = _trial(replay, row, writes, wanted)
            for flags, place in zip(found, reads, strict=True):
                flags |= _search(row.instruction, place, changed, _overlaps(place, reads))
    finally:
        for place, data in zip(reads, real, strict=True):
            place.write(data)
    return found


def _trial(replay: Replay, row: Applied, writes: list[Place], wanted: Array) -> Changed:
    chosen = np.flatnonzero(wanted)
    usual = np.concatenate(replay.outcome(row, writes))[chosen]

    def changed(place: Place, flags: Array | None, fill: int) -> Array:
        kept = place.read()
        place.write(fill if flags is None else np.where(flags, np.uint8(fill), kept))
        try:
            differs: Array = np.concatenate(replay.outcome(row, writes))[chosen] != usual
        except (IndexError, ValueError):  # the fill made an index that points nowhere
            differs = np.zeros(len(chosen), bool)
        finally:
            place.write(kept)
        return differs

    return changed


def _search(instruction: Instruction, place: Place, changed: Changed, overlaps: bool) -> Array:
    size = type_of(instruction, place).size
    numbers, fills, reached = _numbers(instruction, place, size), [], np.zeros(1, bool)
    for fill in _DISTURBANCES:
        if not reached.all() and ((now := changed(place, None, fill)) & ~reached).any():
            fills.append(fill)
            reached = reached | now
    found = np.zeros(len(numbers), bool)
    if not fills:
        return found
    # For each output byte: the bits that are set in some input's number, and those that are clear in some.
    ones, zeros = np.zeros((2, len(reached)), np.int64)
    varying = int(np.bitwise_or.reduce(numbers ^ numbers[0]))
    for bit in (1 << shift for shift in range(varying.bit_length()) if varying >> shift & 1):
        has_bit = numbers & bit != 0
        for fill in fills:
            ones[changed(place, has_bit, fill)] |= bit
            zeros[changed(place, ~has_bit, fill)] |= bit
    fixed = (ones ^ zeros)[reached]
    for mask in np.unique(fixed):
        found |= np.isin(numbers & mask, ones[reached][fixed == mask] & mask)
    # Two inputs of one output in the same operand spell more numbers than their own.
    if overlaps and 1 < len(candidates := np.unique(numbers[found])) <= _MOST_SINGLE_TRIALS:
        kept = [one for one in candidates if any(changed(place, numbers == one, fill).any() for fill in fills)]
        return np.isin(numbers, kept)
    return found


def _numbers(instruction: Instruction, place: Place, size: int) -> Array:
    """Each byte's element number. Repeats and blocks get bits of their own, as reductions gather along them."""
    work, rest, numbers = instruction.work, place.offsets, np.zeros(1, np.int64)
    streams = work.streams if isinstance(work, VectorWork) else ()
    stream = next((each for each in streams if each.role == place.access.role and not each.write), None)
    strides = {stream.repeat_stride, stream.block_stride} - {0} if stream else set()
    rest = rest + (place.start - stream.address if stream else 0)
    for stride in (*sorted(strides, reverse=True), size):
        digit, rest = np.divmod(rest, stride)
        numbers = numbers << int(digit.max(initial=0)).bit_length() | digit
    return numbers


def _overlaps(place: Place, reads: list[Place]) -> bool:
    return any(
        other.start != place.start
        and other.start < place.start + len(place.window)
        and place.start < other.start + len(other.window)
        for other in reads
    )
