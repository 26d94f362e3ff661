"""The unified buffer's banks on arch 2201, stepped through one instruction's reads and writes.

In a cycle each group serves one read and one write, and each bank only one of the two. Writes trail their reads by a
fixed lag and cannot wait for reads, so a read that meets a write is delayed, which shifts every later meeting.

A set of banks is an integer with bit ``bank in its group * groups + group`` set for each.
"""

from __future__ import annotations

import functools
import math
from collections import Counter, deque
from typing import NamedTuple

import msgspec

from aicore_sim.chips import Chip
from aicore_sim.isa.work import BLOCK, Stream

_MAX_BEATS = 4096  # more than a full buffer needs; a longer walk revisits its banks, and is scaled from this many


class Banks(NamedTuple):
    groups: int
    per_group: int
    rows: int
    write_lag: int

    @staticmethod
    def of(chip: Chip) -> Banks:
        return Banks(*(round(chip[f"banks.{name}"]) for name in Banks._fields))

    @property
    def row_bytes(self) -> int:
        """Addresses this far apart are in the same group."""
        return self.groups * BLOCK

    @property
    def layer_bytes(self) -> int:
        """Each stretch of this size uses one bank of every group."""
        return self.row_bytes * self.rows


class Walk(NamedTuple):
    cycles: int
    lost: int
    refusals: tuple[tuple[int, int, int], ...]  # (group, bank in the group, cycles in which it turned an access away)


def walk(streams: tuple[Stream, ...], repeats: int, rate: float, banks: Banks) -> Walk:
    """Time the operands' passage through a unit that takes ``rate`` beats for each repeat. A beat is one cycle if
    nothing collides. A slow unit takes a part of each repeat in each beat, so a collision costs it once per beat."""
    # Operands that name the same blocks are read once.
    distinct = dict.fromkeys(msgspec.structs.replace(stream, role="") for stream in streams)
    return _walk(tuple(_canonical(stream, repeats, banks) for stream in distinct), repeats, rate, banks)


def _canonical(stream: Stream, repeats: int, banks: Banks) -> Stream:
    """Move a stream to the first row of its banks, if it stays in them, so that rows of a tile share one walk."""
    layer, offset = divmod(stream.address, banks.layer_bytes)
    reach = (repeats - 1) * stream.repeat_stride + (stream.blocks - 1) * stream.block_stride
    if not 0 <= offset + reach < banks.layer_bytes or reach < 0:
        return stream
    return msgspec.structs.replace(stream, address=layer * banks.layer_bytes + offset % banks.row_bytes)


@functools.lru_cache(maxsize=4096)
def _walk(streams: tuple[Stream, ...], repeats: int, rate: float, banks: Banks) -> Walk:
    beats = math.ceil(repeats * rate)
    stepped = min(beats, _MAX_BEATS)
    reads = [_beats(stream, repeats, stepped, rate, banks) for stream in streams if not stream.write]
    writes = [_beats(stream, repeats, stepped, rate, banks) for stream in streams if stream.write]
    cycles, refused = _step(reads, writes, stepped, banks)
    scale = beats / max(stepped, 1)
    per_bank: Counter[int] = Counter()
    for bits, count in refused.items():
        per_bank.update({bank: count for bank in range(bits.bit_length()) if bits >> bank & 1})
    refusals = sorted((bank % banks.groups, bank // banks.groups, round(n * scale)) for bank, n in per_bank.items())
    total = round(cycles * scale)
    return Walk(total, total - beats, tuple(refusals))


_Beats = list[tuple[int, ...]]


@functools.lru_cache(maxsize=1024)
def _beats(stream: Stream, repeats: int, count: int, rate: float, banks: Banks) -> _Beats:
    """The banks that a stream needs in each beat, as sets that each hold at most one bank of a group."""
    groups, layer_blocks = banks.groups, banks.groups * banks.rows
    needs = []
    done = 0
    for beat in range(1, count + 1):
        stop = min(int(beat * stream.blocks / rate + 1e-9), repeats * stream.blocks)
        blocks = {block for n in range(done, stop) if (block := _block(stream, n, repeats)) is not None}
        done = stop
        turns: list[int] = []
        taken = [0] * groups
        for block in sorted(blocks):
            group = block % groups
            if taken[group] == len(turns):
                turns.append(0)
            turns[taken[group]] |= 1 << (block // layer_blocks % banks.per_group * groups + group)
            taken[group] += 1
        needs.append(tuple(turns))
    return needs


def _block(stream: Stream, number: int, repeats: int) -> int | None:
    """The block that a stream's n-th access goes to. Repeats that step through one block share a single access:
    the first one's read, or the last one's write."""
    repeat, place = divmod(number, stream.blocks)
    address = stream.address + repeat * stream.repeat_stride + place * stream.block_stride
    neighbour = 1 if stream.write else -1
    shares = 0 < stream.repeat_stride < BLOCK and 0 <= repeat + neighbour < repeats
    return (
        None
        if shares and (address + neighbour * stream.repeat_stride) // BLOCK == address // BLOCK
        else address // BLOCK
    )


def _step(reads: list[_Beats], writes: list[_Beats], beats: int, banks: Banks) -> tuple[int, Counter[int]]:
    all_groups = (1 << banks.groups) - 1
    whole_group = sum(1 << layer * banks.groups for layer in range(banks.per_group))
    refused: Counter[int] = Counter()
    due: deque[tuple[int, int]] = deque()  # (cycle, banks) of the writes to come
    cycle = write_port_free = 0
    for beat in range(beats):
        pending = [bits for stream in reads for bits in stream[beat]]
        while True:
            blocked = due.popleft()[1] if due and due[0][0] == cycle else 0
            left = []
            for bits in pending:
                served = bits & ~blocked
                if served:
                    # The remainder folds the layers onto each other, which leaves the groups that were used.
                    blocked |= ((served - 1) % all_groups + 1) * whole_group
                if served != bits:
                    left.append(bits ^ served)
            cycle += 1
            if not left:
                break
            refused[left[0]] += 1
            pending = left
        write_port_free = max(write_port_free, cycle - 1 + banks.write_lag)
        for turn, bits in enumerate(bits for stream in writes for bits in stream[beat]):
            if write_port_free >= cycle:
                due.append((write_port_free, bits))
            write_port_free += 1
            if turn:
                refused[bits] += 1
    return max(cycle, write_port_free - banks.write_lag), refused
