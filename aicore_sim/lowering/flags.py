"""Sets, waits and barriers on one core. The user's calls, the queues and the compiler all issue them here."""

from __future__ import annotations

from aicore_sim.isa.enums import HardEvent
from aicore_sim.isa.instruction import (
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    FIRST_MUTEX_CHANNEL,
    IDS_PER_EVENT,
    MTE2,
    PIPE_NAMES,
    SET,
    WAIT,
    Instruction,
    S,
    V,
)
from aicore_sim.isa.work import Sync
from aicore_sim.lowering.core import Core

# The events of a vector core, with their source and destination pipes.
EVENT_PIPES = {HardEvent[f"{PIPE_NAMES[a]}_{PIPE_NAMES[b]}"]: (a, b) for a in range(4) for b in range(4) if a != b}
EVENTS = {pipes: event for event, pipes in EVENT_PIPES.items()}
AUTO = "auto"
# Flags that the compiler and the library add use ids of their own, so they never collide with the kernel's.
HIDDEN_ID = IDS_PER_EVENT - 1


def _flag(core: Core, kind: int, event: HardEvent, event_id: int, origin: str) -> tuple[Instruction, int]:
    source, destination = EVENT_PIPES[event]
    op, pipe = ("set_flag", source) if kind == SET else ("wait_flag", destination)
    work = Sync(origin, event.name, 7 if event_id == HIDDEN_ID else event_id)
    flag = Instruction(op, pipe, kind, work), (4 * source + destination) * IDS_PER_EVENT + event_id
    core.templates[kind, event, event_id, origin] = flag
    return flag


def raise_flag(core: Core, event: HardEvent, event_id: int, origin: str, site: int) -> None:
    instruction, channel = core.templates.get((SET, event, event_id, origin)) or _flag(
        core, SET, event, event_id, origin
    )
    sets = core.sets.get(channel, 0)
    token = sets * CHANNELS + channel
    if core.inserter is not None and origin is not AUTO and not core.inserter.admits(instruction, token):
        return
    if sets > core.waits.get(channel, 0):
        _report_second_set(core, event, event_id, core.last_set[channel][1], site)
    core.sets[channel] = sets + 1
    core.last_set[channel] = instruction, site
    core.port.issue_row(instruction, token, site, None)


def _report_second_set(core: Core, event: HardEvent, event_id: int, first: int, second: int) -> None:
    # The manual calls two sets of a fetched id undefined too, but the vendor's own operators ship with them.
    fetched = (event, event_id) in core.sync.fetched
    other_id = "use alloc_event_id, as two fetches give the same id" if fetched else "give the second another id"
    core.report(
        "flag",
        "warning" if fetched else "error",
        f"{event.name} id {event_id} is set twice with no wait between; a flag is one bit, so one set may be lost",
        remark="sets it again",
        also=[(first, "set it first")],
        fix=f"wait for the first set before the second, or {other_id}",
        site=second,
    )


def await_flag(core: Core, event: HardEvent, event_id: int, origin: str, site: int, stale: range | None = None) -> None:
    """``stale`` tells the checks of bytes that mean nothing once the wait is over."""
    key = WAIT, event, event_id, origin
    instruction, channel = core.templates.get(key) or _flag(core, WAIT, event, event_id, origin)
    waits = core.waits.get(channel, 0)
    token = waits * CHANNELS + channel
    if core.inserter is not None and origin is not AUTO and not core.inserter.admits(instruction, token):
        return
    core.waits[channel] = waits + 1
    core.port.issue_row(instruction, token, site, stale)
    if instruction.pipe == S and core.count > 1 and EVENT_PIPES[event][0] == MTE2:
        core.port.catch_up()  # the kernel may be polling global memory, so other cores get their turn


def order(core: Core, source: int, destination: int, origin: str, site: int) -> None:
    """Make later work on one pipe wait for earlier work on another, without using up any of the kernel's event ids."""
    raise_flag(core, EVENTS[source, destination], HIDDEN_ID, origin, site)
    await_flag(core, EVENTS[source, destination], HIDDEN_ID, origin, site)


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
    if core.inserter is None or origin is AUTO or core.inserter.admits(instruction, 0):
        core.port.issue_row(instruction, 0, site, None)


def report_flags_left_set(core: Core) -> None:
    for channel, sets in core.sets.items():
        if channel >= FIRST_MUTEX_CHANNEL or sets <= core.waits.get(channel, 0):
            continue
        instruction, site = core.last_set[channel]
        if isinstance(work := instruction.work, Sync) and work.origin == "user":  # the queues report their own
            core.report(
                "flag",
                "error",
                f"{work.event} id {work.id} is still set when the kernel ends, and leaks into the next kernel",
                remark="sets it for the last time",
                fix=f"wait for HardEvent.{work.event} id {work.id} before the kernel returns",
                site=site,
            )
