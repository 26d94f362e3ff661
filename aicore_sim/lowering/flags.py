"""Sets, waits and barriers on one core. The user's calls, the queues and the compiler all issue them here."""

from __future__ import annotations

from aicore_sim.isa.enums import HardEvent
from aicore_sim.isa.instruction import (
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    IDS_PER_EVENT,
    PIPE_NAMES,
    SET,
    WAIT,
    Instruction,
    S,
    V,
)
from aicore_sim.isa.work import Sync
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.state import Flag

# The events of a vector core, with their source and destination pipes.
EVENT_PIPES = {HardEvent[f"{PIPE_NAMES[a]}_{PIPE_NAMES[b]}"]: (a, b) for a in range(4) for b in range(4) if a != b}
EVENTS = {pipes: event for event, pipes in EVENT_PIPES.items()}
AUTO = "auto"
# Flags that the compiler and the library add use ids of their own, so they never collide with the kernel's.
HIDDEN_ID = IDS_PER_EVENT - 1


def flag_of(core: Core, event: HardEvent, event_id: int) -> Flag:
    flag = core.sync.flags.get((event, event_id))
    if flag is None:
        source, destination = EVENT_PIPES[event]
        channel = (4 * source + destination) * IDS_PER_EVENT + event_id
        flag = core.sync.flags[event, event_id] = Flag(HardEvent(event), event_id, channel, S in (source, destination))
    return flag


def _row(core: Core, kind: int, flag: Flag, origin: str) -> Instruction:
    key = kind, flag.channel, origin
    if key not in core.templates:
        source, destination = EVENT_PIPES[flag.event]
        op, pipe = ("set_flag", source) if kind == SET else ("wait_flag", destination)
        work = Sync(origin, flag.event.name, 7 if flag.id == HIDDEN_ID else flag.id)
        core.templates[key] = Instruction(op, pipe, kind, work)
    instruction: Instruction = core.templates[key]
    (flag.setters if kind == SET else flag.waiters)[origin] = instruction
    return instruction


def _is_dropped(core: Core, instruction: Instruction, token: int, origin: str) -> bool:
    return core.inserter is not None and origin is not AUTO and not core.inserter.admits(instruction, token)


def raise_flag(core: Core, flag: Flag, origin: str, site: int) -> None:
    instruction = flag.setters.get(origin) or _row(core, SET, flag, origin)
    token = flag.sets * CHANNELS + flag.channel
    if (flag.with_scalar or core.inserter is not core.auto_sync) and _is_dropped(core, instruction, token, origin):
        return
    if flag.sets > flag.waits:
        _report_second_set(core, flag, site)
    flag.sets += 1
    flag.origin, flag.site = origin, site
    core.port.issue_row(instruction, token, site, None)


def _report_second_set(core: Core, flag: Flag, site: int) -> None:
    # The manual calls two sets of a fetched id undefined too, but the vendor's own operators ship with them.
    fetched = (flag.event, flag.id) in core.sync.fetched
    other_id = "use alloc_event_id, as two fetches give the same id" if fetched else "give the second another id"
    core.report(
        "flag",
        "warning" if fetched else "error",
        f"{flag.event.name} id {flag.id} is set twice with no wait between; a flag is one bit, so one set may be lost",
        remark="sets it again",
        also=[(flag.site, "set it first")],
        fix=f"wait for the first set before the second, or {other_id}",
        site=site,
    )


def await_flag(core: Core, flag: Flag, origin: str, site: int, stale: tuple[int, bool] | None = None) -> None:
    """``stale``: the blocks, a bit for each, that mean nothing after the wait, and if their queue has no other."""
    instruction = flag.waiters.get(origin) or _row(core, WAIT, flag, origin)
    token = flag.waits * CHANNELS + flag.channel
    if (flag.with_scalar or core.inserter is not core.auto_sync) and _is_dropped(core, instruction, token, origin):
        return
    flag.waits += 1
    core.port.issue_row(instruction, token, site, stale)
    if flag.with_scalar and flag.event is HardEvent.MTE2_S and core.count > 1:
        core.port.catch_up()  # the kernel may be polling global memory, so other cores get their turn


def order(core: Core, source: int, destination: int, origin: str, site: int) -> None:
    """Make later work on one pipe wait for earlier work on another, without using up any of the kernel's event ids."""
    flag = flag_of(core, EVENTS[source, destination], HIDDEN_ID)
    raise_flag(core, flag, origin, site)
    await_flag(core, flag, origin, site)


def barrier(core: Core, pipe: int | None, origin: str, site: int) -> None:
    """A barrier on one pipe, or on all of them for None."""
    if pipe == V and core.traits.orders_vector_work:
        return
    instruction = core.templates.get((BARRIER, pipe, origin))
    if instruction is None:
        instruction = core.templates[BARRIER, pipe, origin] = (
            Instruction("pipe_barrier_all", S, BARRIER_ALL, Sync(origin))
            if pipe is None
            else Instruction("pipe_barrier", pipe, BARRIER, Sync(origin))
        )
    if origin is AUTO or not _is_dropped(core, instruction, 0, origin):
        core.port.issue_row(instruction, 0, site, None)


def report_flags_left_set(core: Core) -> None:
    for flag in core.sync.flags.values():
        if flag.sets > flag.waits and flag.origin == "user":  # the queues report their own
            core.report(
                "flag",
                "error",
                f"{flag.event.name} id {flag.id} is still set when the kernel ends, and leaks into the next kernel",
                remark="sets it for the last time",
                fix=f"wait for HardEvent.{flag.event.name} id {flag.id} before the kernel returns",
                site=flag.site,
            )
