"""The instruction template, and the bytes that it touches.

A template is built once per distinct call, unified-buffer addresses included, and all cores share it. A row of the
stream is (template, address, site). The address is whatever varies from row to row: a global address, a scalar's
address, or a sync token. Run-time scalars reach the effect as its value and are not recorded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import Work

# Plain integers, not enums: they are compared and used as indices for every instruction.
S: Final = 0
V: Final = 1
MTE2: Final = 2
MTE3: Final = 3
AICPU: Final = 4
PIPE_NAMES: Final = ("S", "V", "MTE2", "MTE3", "AICPU")

COMPUTE: Final = 0  # keeps its pipe busy for a time known from the template: V, S and AICPU work
TRANSFER: Final = 1  # keeps MTE2 or MTE3 busy for a time that depends on other traffic
SET: Final = 2  # raises a token once all earlier work on its pipe is complete
WAIT: Final = 3  # holds its pipe until that token is raised
BARRIER: Final = 4  # holds its pipe until all earlier work on it is complete
BARRIER_ALL: Final = 5  # on S: holds it until every pipe has drained
ARRIVE: Final = 6  # a SET that other cores see
AWAIT: Final = 7  # a WAIT for other cores

UB: Final = 0
GM: Final = 1

# A token is k * CHANNELS + channel: the k-th wait on a channel pairs with its k-th set. A wait on a negative
# token passes at once. A flag's channel is (4 * source pipe + destination pipe) * IDS_PER_EVENT + id.
IDS_PER_EVENT: Final = 32
FIRST_MUTEX_CHANNEL: Final = 16 * IDS_PER_EVENT
CHANNELS: Final = 1024

Effect = Callable[[Memory, int, Any], Any]


class Access(NamedTuple):
    """The bytes that one operand reads or writes."""

    space: int
    write: bool
    start: int
    stop: int
    spans: Array | None = None  # when there are gaps: sorted, disjoint (begin, end) rows, counted from start
    moving: bool = False  # start and stop count from the row's address
    role: str = ""

    @property
    def size(self) -> int:
        return self.stop - self.start if self.spans is None else int((self.spans[:, 1] - self.spans[:, 0]).sum())

    def byte_addresses(self) -> Array:
        if self.spans is None:
            return np.arange(self.start, self.stop)
        lengths = self.spans[:, 1] - self.spans[:, 0]
        first = np.repeat(self.spans[:, 0] - (np.cumsum(lengths) - lengths), lengths)
        addresses: Array = self.start + first + np.arange(len(first))
        return addresses


def pieces(space: int, write: bool, starts: Array, length: Array | int, role: str = "", moving: bool = False) -> Access:
    """The access made of pieces at these addresses, in any order, overlapping or not. There is at least one."""
    begins = np.asarray(starts, dtype=np.int64).ravel()
    ends = begins + np.ravel(length)
    if not (begins[1:] >= begins[:-1]).all():
        order = np.argsort(begins, kind="stable")
        begins, ends = begins[order], ends[order]
    ends = np.maximum.accumulate(ends)
    gaps = np.flatnonzero(begins[1:] > ends[:-1])
    start, stop = int(begins[0]), int(ends[-1])
    if not len(gaps):
        return Access(space, write, start, stop, None, moving, role)
    spans = np.stack([begins[np.append(0, gaps + 1)], ends[np.append(gaps, -1)]], axis=1) - start
    return Access(space, write, start, stop, spans, moving, role)


class Instruction:
    """``effect(memory, address, value)`` does the arithmetic. It touches nothing but that memory, so it can be applied
    late, or tried on a scratch copy. What it returns is the answer to a scalar read."""

    __slots__ = ("accesses", "bitwise", "dtype", "effect", "index", "kind", "op", "pipe", "unspecified", "work")

    def __init__(
        self,
        op: str,
        pipe: int,
        kind: int,
        work: Work,
        accesses: tuple[Access, ...] = (),
        effect: Effect | None = None,
        dtype: str = "",
        bitwise: bool = False,
        unspecified: Access | None = None,
    ) -> None:
        self.op = op
        self.pipe = pipe
        self.kind = kind
        self.work = work
        self.accesses = accesses
        self.effect = effect
        self.dtype = dtype  # of what it writes
        self.bitwise = bitwise  # a doubtful input bit spoils single output bits, not whole elements
        self.unspecified = unspecified  # written bytes that hold filler which no kernel may rely on
        self.index = -1  # its place in the run's table, given when it is first issued

    def __repr__(self) -> str:
        return f"<{self.op} on {PIPE_NAMES[self.pipe]}>"
