"""The synchronisation calls of the kernel API."""

from __future__ import annotations

from typing import Any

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
from aicore_sim.isa.work import BLOCK, Sync
from aicore_sim.lowering import cross_core, flags
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.state import Lock

_PIPES = {PipeID.PIPE_S: S, PipeID.PIPE_V: V, PipeID.PIPE_MTE2: MTE2, PipeID.PIPE_MTE3: MTE3}
_USER_MUTEXES = 28  # of 32; the rest are reserved
_SYNC_ALL_PIPES = {PipeID.PIPE_MTE2, PipeID.PIPE_MTE3, PipeID.PIPE_ALL}


def _pipe(core: Core, pipe: PipeID) -> int:
    if pipe not in _PIPES:
        core.fail("flag", f"a vector core has no {PipeID(pipe).name}", fix="use PIPE_V, PIPE_MTE2 or PIPE_MTE3")
    return _PIPES[pipe]


def _is_flag(core: Core, event: HardEvent, event_id: int) -> bool:
    """Stop on a flag that the chip lacks. False means V_V on 2201, which the library turns into a barrier."""
    if event == HardEvent.V_V and core.arch == "2201":
        return False
    if event not in flags.EVENT_PIPES:
        fix = "delete it: this chip orders V after V by itself" if event == HardEvent.V_V else ""
        headline = f"HardEvent.{HardEvent(event).name} is not valid on a vector core of {core.chip.name}"
        core.fail("flag", headline, fix=fix or "use an event between two of S, V, MTE2 and MTE3")
    ids = min(int(core.chip["sync.event_ids"]), flags.HIDDEN_ID)
    if not 0 <= event_id < ids:
        core.fail("flag", f"event id {event_id} does not exist", fix=f"use an id from 0 to {ids - 1}")
    return True


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    core = current()
    if (SET, event, event_id, "user") in core.templates or _is_flag(core, event, event_id):
        flags.raise_flag(core, HardEvent(event) if type(event) is int else event, int(event_id), "user", core.site())
    else:
        flags.barrier(core, V, "user", core.site())


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    core = current()
    if (WAIT, event, event_id, "user") in core.templates or _is_flag(core, event, event_id):
        flags.await_flag(core, HardEvent(event) if type(event) is int else event, int(event_id), "user", core.site())


def pipe_barrier(pipe: PipeID) -> None:
    core = current()
    if pipe == PipeID.PIPE_S:
        core.fail("flag", "a barrier on PIPE_S is illegal", fix="delete it: the scalar unit runs in order")
    flags.barrier(core, None if pipe == PipeID.PIPE_ALL else _pipe(core, pipe), "user", core.site())


def sync_all(
    gm_workspace: Any = None,
    ub_workspace: Any = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
    *,
    trigger_pipe: PipeID = PipeID.PIPE_ALL,
    wait_pipe: PipeID = PipeID.PIPE_ALL,
) -> None:
    """A barrier across cores. The software form is timed as the hardware one, and leaves its workspaces alone."""
    core = current()
    cores = used_cores or core.count
    if not 0 < cores <= core.count:
        core.fail("deadlock", f"sync_all waits for {used_cores} cores, but the launch has {core.count}")
    if ub_workspace is not None and (ub_workspace.limit - ub_workspace.address) < BLOCK * cores:
        core.report("bounds", "error", f"sync_all needs {BLOCK * cores} bytes of UB workspace: 32 for each core")
    if not is_aiv_only and gm_workspace is None:
        headline = "sync_all is told to wait for cube cores too, and a vector kernel has none, so it hangs"
        core.report("flag", "error", headline, fix="leave is_aiv_only true")
    for pipe in {trigger_pipe, wait_pipe} - _SYNC_ALL_PIPES:
        headline = f"sync_all cannot trigger or wait on {PipeID(pipe).name}"
        core.report("flag", "error", headline, fix="use PIPE_MTE2, PIPE_MTE3 or PIPE_ALL")
    if trigger_pipe == PipeID.PIPE_ALL:
        flags.barrier(core, None, "library", core.site())
    if gm_workspace is None:
        cross_core.note_hardware_barrier(core)
    elif not core.gm.holds(gm_workspace.address, BLOCK * cores):
        core.report("bounds", "error", f"sync_all needs {BLOCK * cores} bytes of global workspace: 32 for each core")
    else:
        cross_core.require_zeros(core, "sync_all", gm_workspace, BLOCK * cores)
    channel = f"sync_all of {cores}"
    cross_core.arrive(core, "sync_all", channel, MTE3 if trigger_pipe == PipeID.PIPE_ALL else _pipe(core, trigger_pipe))
    held = S if wait_pipe == PipeID.PIPE_ALL else _pipe(core, wait_pipe)
    cross_core.await_cores(core, "sync_all", channel, tuple(range(cores)), held)


def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Mode 0 joins all the vector cores; mode 1 joins the two of one AI core."""
    core = current()
    cross_core.set_flag(core, flag_id, mode_id, _pipe(core, pipe))


def cross_core_wait_flag(flag_id: int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None:
    core = current()
    # 2201 ignores the pipe, and holds up the whole core.
    held = S if core.arch == "2201" or pipe == PipeID.PIPE_ALL else _pipe(core, pipe)
    cross_core.wait_flag(core, flag_id, mode_id, held)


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


def mutex_lock(mutex_id: int, pipe: PipeID) -> None:
    core = current()
    held = _held_mutexes(core, mutex_id)
    if mutex_id in held:
        also = [(held[mutex_id].site, "holds it")]
        core.fail("deadlock", f"mutex {mutex_id} is locked again before its unlock", also=also, fix="unlock it first")
    held[mutex_id] = Lock(_pipe(core, pipe), core.site())
    _issue_mutex(core, WAIT, mutex_id, held[mutex_id].pipe, core.sets.get(FIRST_MUTEX_CHANNEL + int(mutex_id), 0) - 1)


def mutex_unlock(mutex_id: int, pipe: PipeID) -> None:
    core = current()
    holder, site = _held_mutexes(core, mutex_id).pop(mutex_id, (None, -1))
    if holder is None:
        core.fail("flag", f"mutex {mutex_id} is unlocked, but nothing holds it", fix="lock it first, on the same pipe")
    if holder != _pipe(core, pipe):
        headline = f"mutex {mutex_id} was locked on {PIPE_NAMES[holder]} and is unlocked on another pipe"
        core.fail("flag", headline, also=[(site, "locks it")], fix=f"unlock it on PIPE_{PIPE_NAMES[holder]}")
    channel = FIRST_MUTEX_CHANNEL + int(mutex_id)
    turn = core.sets.get(channel, 0)
    core.sets[channel] = turn + 1
    _issue_mutex(core, SET, mutex_id, holder, turn)


def _report_locks_left(core: Core) -> None:
    for mutex_id, (_, site) in core.sync.locks.items():
        core.report(
            "flag", "error", f"mutex {mutex_id} is still locked when the kernel ends", fix="unlock it", site=site
        )


def alloc_mutex_id() -> int:
    core = current()
    core.require_arch("3510", "AllocMutexID")
    taken = core.sync.mutex_ids
    free = set(range(_USER_MUTEXES)) - taken
    if not free:
        core.fail("flag", f"all {_USER_MUTEXES} mutex ids are taken", fix="release the ones that are no longer needed")
    taken.add(min(free))
    return min(free)


def release_mutex_id(mutex_id: int) -> None:
    current().sync.mutex_ids.discard(mutex_id)
