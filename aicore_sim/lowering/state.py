"""What one core remembers between calls: its special registers, and the counts behind its synchronisation."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from aicore_sim.isa.dtypes import DataType, float32
from aicore_sim.isa.enums import HardEvent
from aicore_sim.isa.instruction import Instruction

ALL_LANES = (1 << 256) - 1


class RegisterFile(Protocol):
    """The machine's unit, as the lowering sees it."""

    mask: int  # which lanes the repeat forms work on; in counter mode, a count of elements
    counter_mode: bool
    ctrl: int  # saturation and rounding bits


class Atomic(NamedTuple):
    operation: str  # "add", "max" or "min"
    dtype: DataType


class Loop(NamedTuple):
    passes: int
    src_stride: int  # from start to start, in bytes
    dst_stride: int


class LoopMode(NamedTuple):
    inner: Loop
    outer: Loop
    site: int


@dataclass(slots=True)
class ControlRegisters:
    """The modes that calls set for later calls. The next kernel on the core inherits them."""

    ctrl_sites: dict[int, int] = field(default_factory=dict)  # the bits of CTRL to restore, and what changed each
    began_unsaturated: bool | None = None  # whether the kernel's first write to bit 48 of CTRL set it
    atomic: Atomic | None = None  # while stores are atomic
    atomic_type: DataType = float32
    atomic_site: int = -1
    pad_value: Any = None  # a number, once set_pad_value has given one
    loops: dict[bool, LoopMode] = field(default_factory=dict)  # for loads (True), and for stores
    deq_scale: Any = 1.0  # the factor that int32 to half applies
    quantiser: Any = None  # for int16 to 8 bits: one packed word, or a tensor of 16


class Lock(NamedTuple):
    pipe: int
    site: int


@dataclass(slots=True)
class CrossFlag:
    """One cross-core flag, as of this core's last set."""

    mode: int = 0
    members: tuple[int, ...] = ()
    site: int = -1
    pending: int = 0  # this core's sets, less its waits


@dataclass(slots=True)
class Flag:
    """One id of one event. Its k-th wait pairs with its k-th set."""

    event: HardEvent
    id: int
    channel: int
    with_scalar: bool  # one of its pipes is S
    setters: dict[str, Instruction] = field(default_factory=dict)  # by origin
    waiters: dict[str, Instruction] = field(default_factory=dict)
    sets: int = 0
    waits: int = 0
    origin: str = ""  # of the last set
    site: int = -1


@dataclass(slots=True)
class EventIds:
    """The ids of one event, which queues and the kernel draw from."""

    taken: int = 0  # a bit for each
    next_for_queue: dict[int, Flag] = field(default_factory=dict)  # by the value of ``taken``


@dataclass(slots=True)
class SyncState:
    """The ids that are in use, and how far each exchange with other cores has come."""

    flags: dict[tuple[HardEvent, int], Flag] = field(default_factory=dict)
    event_ids: dict[HardEvent, EventIds] = field(default_factory=lambda: defaultdict(EventIds))
    allocated: set[tuple[HardEvent, int]] = field(default_factory=set)  # those that the kernel itself took
    fetched: set[tuple[HardEvent, int]] = field(default_factory=set)
    mutex_ids: set[int] = field(default_factory=set)
    locks: dict[int, Lock] = field(default_factory=dict)  # by mutex id, while it is held
    cross_flags: dict[int, CrossFlag] = field(default_factory=dict)
    sync_all_site: int = -1  # of the last hardware barrier
    turns: Counter[Hashable] = field(default_factory=Counter)

    def turn(self, exchange: Hashable) -> int:
        """Count one more, and return how many there were before."""
        self.turns[exchange] += 1
        return self.turns[exchange] - 1


@dataclass(slots=True)
class Compilation:
    """What pyasc's compiler would know at this point of the kernel."""

    pyasc_typing: bool = False  # scalar arithmetic follows pyasc's rules, not Python's
    sync_chosen: bool = False  # the kernel has said whether its synchronisation is derived
    passes: list[int] = field(default_factory=list)  # the counter of each unrolled loop
    placed: dict[Hashable, int] = field(default_factory=dict)  # the address of each LocalTensorAuto
