"""Explain a launch that cannot finish: which pipe of which core waits for what, at which line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from aicore_sim.isa.instruction import AWAIT, BARRIER_ALL, CHANNELS, PIPE_NAMES, SET, WAIT, Instruction
from aicore_sim.isa.work import CrossSync, Sync
from aicore_sim.machine.costs import Table
from aicore_sim.machine.engine import Blocked
from aicore_sim.machine.stream import Stream
from aicore_sim.record.finding import FindingLog

_MOST_LINES = 12


def report_deadlock(blocked: Sequence[Blocked], streams: Sequence[Stream], table: Table, log: FindingLog) -> None:
    # Cores that are stuck in the same way share a line, and the waits come before what they hold up.
    cores: dict[tuple[bool, int, str], list[int]] = defaultdict(list)
    fixes = []
    for stuck in blocked:
        stream = streams[stuck.core]
        instruction = table.templates[stream.instruction[stuck.row]]
        reason, fix = _reason(stuck, instruction, stream, table, len(streams))
        fixes += [fix] * bool(fix)
        cores[not fix, stream.site[stuck.row], f"{PIPE_NAMES[stuck.pipe]} {reason}"].append(stuck.core)
    lines = [(site, f"{_name_cores(cores[late, site, what])}: {what}") for late, site, what in sorted(cores)]
    for core in sorted({stuck.core for stuck in blocked}):
        log.add("deadlock", "error", "the kernel hangs", lines[:_MOST_LINES], core=core, fix=fixes[0] if fixes else "")


def _reason(stuck: Blocked, instruction: Instruction, stream: Stream, table: Table, blocks: int) -> tuple[str, str]:
    work = instruction.work
    if instruction.kind == AWAIT and instruction.pipe == stuck.pipe and isinstance(work, CrossSync):
        fix = "every core must reach the matching call, the same number of times"
        if blocks > table.chip.cores:
            fix = f"launch at most {table.chip.cores} cores: the others cannot start until these end"
        return f"waits for {_name_cores(stuck.missing)} at {work.channel}", fix
    if instruction.kind == WAIT and instruction.pipe == stuck.pipe and isinstance(work, Sync):
        what = f"HardEvent.{work.event} id {work.id}" if work.event else f"mutex {work.id}"
        token = stream.address[stuck.row]
        rows = zip(stream.instruction, stream.address, strict=True)
        if any(address == token and table.templates[index].kind == SET for index, address in rows):
            fix = "issue each set before its wait; if a loop waits on its first pass, set the flag before the loop"
            return f"waits for {what}, whose set is stuck behind another wait", fix
        again = " again" if token >= CHANNELS else ""
        return (
            f"waits for {what}, which is not set{again}",
            f"set {what} before this wait; event and id must both match",
        )
    if instruction.kind == BARRIER_ALL:
        return "waits for every pipe to drain", ""
    return f"waits for room in the queue of {PIPE_NAMES[instruction.pipe]}", ""


def _name_cores(cores: Sequence[int]) -> str:
    if len(cores) == 1:
        return f"core {cores[0]}"
    if len(cores) > 2 and cores[-1] - cores[0] == len(cores) - 1:
        return f"cores {cores[0]}-{cores[-1]}"
    return f"cores {', '.join(map(str, cores[:8]))}{f' and {len(cores) - 8} more' * (len(cores) > 8)}"
