"""Synchronisation within one core: flags, barriers and mutexes. And between one launch and the next."""

from __future__ import annotations

import enum

from aicore_sim.calls.declare import adapter, call, enumeration, spell
from aicore_sim.calls.parameters import (
    Int32,
    Template,
    Uint8,
    Unused,
)
from aicore_sim.isa.enums import HardEvent, PipeID
from aicore_sim.isa.instruction import (
    CHANNELS,
    FIRST_MUTEX_CHANNEL,
    MTE2,
    MTE3,
    PIPE_NAMES,
    SET,
    WAIT,
    Instruction,
    S,
    V,
)
from aicore_sim.isa.work import Sync
from aicore_sim.lowering import flags, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.state import Flag, Lock

__all__ = [
    "MemDsbT", "alloc_mutex_id", "data_sync_barrier", "mutex_lock", "mutex_unlock", "pipe_barrier",
    "release_mutex_id", "set_flag", "set_next_task_start", "wait_flag", "wait_pre_task_end",
]  # fmt: skip

_PIPES = {PipeID.PIPE_S: S, PipeID.PIPE_V: V, PipeID.PIPE_MTE2: MTE2, PipeID.PIPE_MTE3: MTE3}
_USER_MUTEXES = 28  # of 32; the rest are reserved


def pipe_number(core: Core, pipe: PipeID) -> int:
    if pipe not in _PIPES:
        core.fail("flag", f"a vector core has no {PipeID(pipe).name}", fix="use PIPE_V, PIPE_MTE2 or PIPE_MTE3")
    return _PIPES[pipe]


def _users_flag(core: Core, event: HardEvent, event_id: int) -> Flag | None:
    """Stop on a flag that the chip lacks. None is V_V on 2201, which the library turns into a barrier."""
    flag = core.sync.flags.get((event, event_id))
    if flag is not None and "user" in flag.setters:
        return flag
    if event == HardEvent.V_V and not core.traits.orders_vector_work:
        return None
    if event not in flags.EVENT_PIPES:
        fix = "delete it: this chip orders V after V by itself" if event == HardEvent.V_V else ""
        headline = f"HardEvent.{HardEvent(event).name} is not valid on a vector core of {core.chip.name}"
        core.fail("flag", headline, fix=fix or "use an event between two of S, V, MTE2 and MTE3")
    ids = min(int(core.chip["sync.event_ids"]), flags.HIDDEN_ID)
    if not 0 <= event_id < ids:
        core.fail("flag", f"event id {event_id} does not exist", fix=f"use an id from 0 to {ids - 1}")
    return flags.flag_of(core, event, int(event_id))


@call("SetFlag")
def set_flag(event: Template[HardEvent], event_id: Int32 = 0) -> None:
    """Raise a flag, once all earlier work on the event's first pipe is complete."""
    core = current()
    if flag := _users_flag(core, event, event_id):
        flags.raise_flag(core, flag, "user", core.site())
    else:
        flags.barrier(core, V, "user", core.site())


@call("WaitFlag")
def wait_flag(event: Template[HardEvent], event_id: Int32 = 0) -> None:
    """Hold the event's second pipe until the flag is raised, and lower it."""
    core = current()
    if flag := _users_flag(core, event, event_id):
        flags.await_flag(core, flag, "user", core.site())


@call("PipeBarrier")
def pipe_barrier(pipe: Template[PipeID]) -> None:
    """Hold one pipe until its earlier work is complete; or, with PIPE_ALL, the whole core until every pipe's is."""
    core = current()
    if pipe == PipeID.PIPE_S:
        core.fail("flag", "a barrier on PIPE_S is illegal", fix="delete it: the scalar unit runs in order")
    flags.barrier(core, None if pipe == PipeID.PIPE_ALL else pipe_number(core, pipe), "user", core.site())


def _event(source: PipeID, target: PipeID) -> HardEvent:
    name = "_".join(pipe.name.removeprefix("PIPE_") for pipe in (source, target))
    if name not in HardEvent.__members__:
        current().fail("flag", f"there is no flag from {source.name} to {target.name}")
    return HardEvent[name]


@adapter(set_flag, "set_flag", namespace="")
def _set_between(source: PipeID, target: PipeID, event_id: Int32) -> None:
    set_flag(_event(source, target), event_id)


@adapter(wait_flag, "wait_flag", namespace="")
def _wait_between(source: PipeID, target: PipeID, event_id: Int32) -> None:
    wait_flag(_event(source, target), event_id)


spell(pipe_barrier, "pipe_barrier", namespace="", retype={"pipe": PipeID})


class MemDsbT(enum.IntEnum):
    """The scalar accesses that `data_sync_barrier` waits for."""

    ALL = 0
    DDR = 1
    UB = 2
    SEQ = 3


enumeration(MemDsbT)


@call("DataSyncBarrier")
def data_sync_barrier(arg0: Template[MemDsbT] = MemDsbT.ALL) -> None:
    """Wait for earlier scalar accesses. They finish in order here, so there is nothing to wait for."""
    scalars.touch_register(current(), "data_sync_barrier")


def _next_task(
    vector: Unused[Template[PipeID]] = PipeID.PIPE_MTE3,
    cube: Unused[Template[PipeID]] = PipeID.PIPE_FIX,
    force: Unused[Template[bool]] = False,
) -> None: ...
def _previous_task(force: Unused[Template[bool]] = False) -> None: ...


@call("SetNextTaskStart", forms=[_next_task])
def set_next_task_start() -> None:
    """Let the next kernel start early. Launches run one after another here, so they do not overlap."""
    scalars.hint(current(), "set_next_task_start")


@call("WaitPreTaskEnd", forms=[_previous_task])
def wait_pre_task_end() -> None:
    """Wait for the previous kernel, which here has always ended."""
    scalars.hint(current(), "wait_pre_task_end")


def _held_mutexes(core: Core, mutex_id: int) -> dict[int, Lock]:
    core.require_arch("3510", "Mutex")
    if not 0 <= mutex_id < _USER_MUTEXES:
        core.fail("flag", f"mutex id {mutex_id} is not available", fix=f"use an id from 0 to {_USER_MUTEXES - 1}")
    if not core.sync.turn(Lock):
        core.at_exit.append(lambda: _report_locks_left(core))
    return core.sync.locks


def _issue_mutex(core: Core, kind: int, mutex_id: int, pipe: int, turn: int) -> None:
    mutex_id = int(mutex_id)
    key = "mutex", kind, mutex_id, pipe
    if key not in core.templates:
        op = "mutex_unlock" if kind == SET else "mutex_lock"
        core.templates[key] = Instruction(op, pipe, kind, Sync("mutex", id=mutex_id))
    core.port.issue_row(core.templates[key], turn * CHANNELS + FIRST_MUTEX_CHANNEL + mutex_id, core.site(), None)


@call("Mutex::Lock", forms=[])
def mutex_lock(mutex_id: Uint8, pipe: PipeID) -> None:
    """Hold a pipe until the mutex's last holder has unlocked it. Arch 3510 only."""
    core = current()
    held = _held_mutexes(core, mutex_id)
    if mutex_id in held:
        also = [(held[mutex_id].site, "holds it")]
        core.fail("deadlock", f"mutex {mutex_id} is locked again before its unlock", also=also, fix="unlock it first")
    held[mutex_id] = Lock(pipe_number(core, pipe), core.site())
    _issue_mutex(core, WAIT, mutex_id, held[mutex_id].pipe, core.sync.turns[Lock, mutex_id] - 1)


@call("Mutex::Unlock", forms=[])
def mutex_unlock(mutex_id: Uint8, pipe: PipeID) -> None:
    """Let the next holder in, once all earlier work on the pipe is complete. Arch 3510 only."""
    core = current()
    holder, site = _held_mutexes(core, mutex_id).pop(mutex_id, (None, -1))
    if holder is None:
        core.fail("flag", f"mutex {mutex_id} is unlocked, but nothing holds it", fix="lock it first, on the same pipe")
    if holder != pipe_number(core, pipe):
        headline = f"mutex {mutex_id} was locked on {PIPE_NAMES[holder]} and is unlocked on another pipe"
        core.fail("flag", headline, also=[(site, "locks it")], fix=f"unlock it on PIPE_{PIPE_NAMES[holder]}")
    _issue_mutex(core, SET, mutex_id, holder, core.sync.turn((Lock, mutex_id)))


spell(mutex_lock, "MutexLock", namespace="aicore")
spell(mutex_unlock, "MutexUnlock", namespace="aicore")


def _report_locks_left(core: Core) -> None:
    for mutex_id, (_, site) in core.sync.locks.items():
        core.report(
            "flag", "error", f"mutex {mutex_id} is still locked when the kernel ends", fix="unlock it", site=site
        )


@call("AllocMutexID")
def alloc_mutex_id() -> Uint8:
    """Reserve the lowest free mutex id. Arch 3510 only."""
    core = current()
    core.require_arch("3510", "AllocMutexID")
    taken = core.sync.mutex_ids
    free = set(range(_USER_MUTEXES)) - taken
    if not free:
        core.fail("flag", f"all {_USER_MUTEXES} mutex ids are taken", fix="release the ones that are no longer needed")
    taken.add(min(free))
    return min(free)


@call("ReleaseMutexID")
def release_mutex_id(mutex_id: Uint8) -> None:
    """Give back an id from `alloc_mutex_id`."""
    current().sync.mutex_ids.discard(mutex_id)
