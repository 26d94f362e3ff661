"""The bytes of the unified buffer that an instruction touches, as bit sets that are quick to intersect."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import UB, Access, Instruction
from aicore_sim.isa.work import BLOCK

_LOW, _HIGH = 0b01, 0b10


def placed(access: Access, address: int) -> Access:
    """The access of one row, with absolute addresses."""
    if not access.moving:
        return access
    return access._replace(start=access.start + address, stop=access.stop + address, moving=False)


def covered(access: Access) -> Array:
    """For each byte from start to stop, whether it is touched."""
    if access.spans is None:
        return np.ones(access.stop - access.start, bool)
    lengths = np.diff(access.spans.ravel())
    return np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)


def meets(access: Access, start: int, stop: int) -> bool:
    """Whether it touches any of these bytes, which count from its own start."""
    if access.spans is None:
        return stop > 0 and start < access.stop - access.start
    following = int(np.searchsorted(access.spans[:, 1], start, "right"))
    return following < len(access.spans) and bool(access.spans[following, 0] < stop)


@functools.lru_cache(maxsize=1 << 10)
def blocks_between(start: int, stop: int) -> int:
    """A bit for each 32-byte block that lies wholly within these bytes."""
    first, last = -(-start // BLOCK), stop // BLOCK
    return (1 << last) - (1 << first) if first < last else 0


@functools.lru_cache(maxsize=1 << 8)
def block_numbers(blocks: int) -> Array:
    packed = np.frombuffer(blocks.to_bytes(-(-blocks.bit_length() // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))


class Reach:
    """``mark & other.probe`` is zero unless the two share a 32-byte block that one of them writes.

    Each block has two bits. In ``mark`` they say written and touched; in ``probe``, touched and written.
    """

    __slots__ = ("_exact", "accesses", "instruction", "mark", "probe", "start", "stop")

    def __init__(self, instruction: Instruction, address: int) -> None:
        self.instruction = instruction
        self.accesses = [placed(a, address) for a in instruction.accesses if a.space == UB and a.stop > a.start]
        self.start = min((access.start for access in self.accesses), default=0)
        self.stop = max((access.stop for access in self.accesses), default=0)
        self.mark = self.probe = 0
        for access in self.accesses:
            mark, probe = _block_bits(access)
            self.mark = self.mark | mark if self.mark else mark  # shares the number where it can
            self.probe = self.probe | probe if self.probe else probe
        self._exact: dict[int, int] = {}

    def bytes(self, write: bool, start: int, stop: int) -> int:
        """A bit for each byte that it writes, or reads, from ``start``. Bits past ``stop`` may be missing."""
        bits = 0
        for number, access in enumerate(self.accesses):
            if access.write == write and access.start < stop and start < access.stop:
                own = (1 << access.stop - access.start) - 1 if access.spans is None else self._spanned(number)
                bits |= own << access.start - start if access.start >= start else own >> start - access.start
        return bits

    def conflicts(self, other: Reach) -> bool:
        for mine in self.accesses:
            for theirs in other.accesses:
                if (mine.write or theirs.write) and mine.start < theirs.stop and theirs.start < mine.stop:
                    if mine.spans is None and theirs.spans is None:
                        return True
                    start, stop = max(mine.start, theirs.start), min(mine.stop, theirs.stop)
                    if self.bytes(mine.write, start, stop) & other.bytes(theirs.write, start, stop):
                        return True
        return False

    def _spanned(self, number: int) -> int:
        if number not in self._exact:
            self._exact[number] = _number(covered(self.accesses[number]))
        return self._exact[number]


def describe(start: int, stop: int, size: int | None = None) -> str:
    """Such as ``UB 0x4000..0x5fff``. ``size`` is how many of those bytes are meant."""
    text = f"UB {start:#x}..{stop - 1:#x}"
    return text if size in (None, stop - start) else f"{text} ({size} bytes, with gaps)"


def describe_all(accesses: Iterable[Access]) -> str:
    return ", ".join(dict.fromkeys(describe(access.start, access.stop, access.size) for access in accesses))


def _number(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def _block_bits(access: Access) -> tuple[int, int]:
    first, last = access.start // BLOCK, (access.stop - 1) // BLOCK
    if access.spans is None:
        return _run_bits(first, last, access.write)
    edges = (access.spans + access.start + (0, BLOCK - 1)) // BLOCK - first
    size = last - first + 2
    depth = np.cumsum(np.bincount(edges[:, 0], minlength=size) - np.bincount(edges[:, 1], minlength=size))
    pairs = np.zeros((size, 2), bool)
    pairs[:, 0] = depth > 0
    return _paired(_number(pairs.ravel()) << 2 * first, access.write)


@functools.lru_cache(maxsize=1 << 10)
def _run_bits(first: int, last: int, write: bool) -> tuple[int, int]:
    return _paired((1 << 2 * (last - first + 1)) // 3 << 2 * first, write)


def _paired(blocks: int, write: bool) -> tuple[int, int]:
    if write:
        both = blocks * (_LOW | _HIGH)
        return both, both
    return blocks * _HIGH, blocks * _LOW
