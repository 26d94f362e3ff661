"""What timing needs to know about an instruction. It is plain data, saved with a run."""

from __future__ import annotations

import msgspec

from aicore_sim.isa.reg.function import FunctionWork

BLOCK = 32  # bytes
REPEAT = 256  # bytes: eight blocks


class Stream(msgspec.Struct, frozen=True):
    """One operand's walk through the unified buffer: in repeat r, its block b starts at
    ``address + r * repeat_stride + b * block_stride``. All in bytes."""

    role: str
    write: bool
    address: int
    block_stride: int = BLOCK
    repeat_stride: int = REPEAT
    blocks: int = 8  # touched per repeat


class VectorWork(msgspec.Struct, frozen=True, tag="vector"):
    """A memory-based vector instruction."""

    op: str
    dtype: str  # of the destination
    source_dtype: str
    repeats: int
    lanes: int  # elements in a full repeat
    active: int  # unmasked elements, over all repeats
    streams: tuple[Stream, ...]
    form: str = "count"  # "count", or the mask mode of a repeat form: "normal" or "counter"
    sets_mask: bool = True  # whether the call writes the mask registers first
    auto_sync: bool = True  # whether the compiler synchronises it, which on 2201 keeps it from overlapping the next


class Transfer(msgspec.Struct, frozen=True, cache_hash=True, tag="transfer"):
    """A copy between global memory and the unified buffer. The row's address is the first global byte."""

    store: bool
    bursts: int
    burst_bytes: int
    gm_pitch: int  # start to start, in bytes
    bypass_l2: bool = False
    atomic: str = ""  # "add", "max" or "min"


class ScalarWork(msgspec.Struct, frozen=True, tag="scalar"):
    """Work on the scalar unit, or on the AI CPU."""

    # ub_load, ub_store, gm_load, gm_store, gm_atomic, dcci, register (a special register), delay, aicpu,
    # pipe (setting up a TPipe) or print
    action: str
    size: int = 0  # bytes touched; for dcci, 0 means the whole cache
    cycles: int = 0  # stated by the kernel, for a delay
    bypass_cache: bool = False
    dependent: bool = False  # a read whose address comes from an earlier read


class Sync(msgspec.Struct, frozen=True, tag="sync"):
    """A set, a wait or a barrier on one core."""

    # Who asked for it: user, auto (the compiler), library, mutex, or the queue calls alloc, enque, deque, free, destroy
    origin: str
    event: str = ""  # such as "MTE2_V"; empty for barriers and mutexes
    id: int = 0


class CrossSync(msgspec.Struct, frozen=True, tag="cross"):
    """A core's k-th AWAIT on a channel ends after the k-th ARRIVE of every member. The row's address is k."""

    channel: str
    members: tuple[int, ...] = ()  # an ARRIVE counts for its own core, or for the one member that it names


Work = VectorWork | Transfer | ScalarWork | Sync | CrossSync | FunctionWork
