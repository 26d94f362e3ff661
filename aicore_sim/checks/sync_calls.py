"""The hand-written barriers and flags of a run, as lines that a user could delete, and the rows that they make."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import BARRIER_ALL, PIPE_NAMES, SET, WAIT, Instruction, S
from aicore_sim.isa.work import ScalarWork, Sync, VectorWork
from aicore_sim.record.run import Run
from aicore_sim.record.sites import stack_of

Line = tuple[str, int]  # a file's name and a line, which mean the same in every run of one source
Stack = tuple[Line, ...]
Call = tuple[Line, int, int, str]  # with kind, pipe and event: one call in the source, however often it is made


def _call_of(template: Instruction) -> tuple[int, int, str] | None:
    work = template.work
    return (template.kind, template.pipe, work.event) if isinstance(work, Sync) and work.origin == "user" else None


def rows_making(run: Run, calls: list[Call] | tuple[Call, ...]) -> Array:
    events, wanted = run.events, np.zeros(len(run.events), bool)
    stacks = stacks_as_lines(run)
    for call in calls:
        matches = np.array([_call_of(template) == call[1:] for template in run.templates], bool)
        wanted |= matches[events.instruction] & np.array([call[0] in stack for stack in stacks], bool)[events.site]
    return np.flatnonzero(wanted)


def stacks_as_lines(run: Run) -> list[Stack]:
    lines = [(PurePath(file).name, line) for file, line in run.sites]
    return [tuple(lines[frame] for frame in stack_of(site, run.callers)) for site in range(len(lines))]


def deletable_lines(runs: Sequence[Run]) -> dict[Stack, Line]:
    """For each stack, the line to delete. That is the call's own, and it goes for all of its callers. But of a shared
    wrapper that does nothing else, each call can go by itself."""
    under: dict[Line, set[str | None]] = {}  # the events of the calls that a line leads to; None for anything else
    ways: dict[Line, set[Stack]] = {}
    for run in runs:
        stacks, calls = stacks_as_lines(run), [_call_of(template) for template in run.templates]
        for pair in np.unique(run.events.site.astype(np.int64) * len(calls) + run.events.instruction).tolist():
            site, number = divmod(pair, len(calls))
            stack, call, template = stacks[site], calls[number], run.templates[number]
            for depth, line in enumerate(stack):
                ways.setdefault(line, set()).add(stack[depth:])
                if call or template.pipe != S or template.accesses:  # scalar bookkeeping does not count
                    under.setdefault(line, set()).add(call and (call[2] or PIPE_NAMES[call[1]]))

    def deletable(stack: Stack) -> Line:
        events = under.get(stack[1], {None}) if len(stack) > 1 else {None}
        return deletable(stack[1:]) if len(ways[stack[0]]) > 1 and len(events) == 1 and None not in events else stack[0]

    return {stack: deletable(stack) for stacks in ways.values() for stack in stacks}


def candidates_of(run: Run, lines: dict[Stack, Line]) -> Iterator[tuple[Call, ...]]:
    """Barriers on all pipes come first, since they cost most. Flag calls that pair up go together."""
    events, described = run.events, [_call_of(template) for template in run.templates]
    if not any(described):
        return
    stacks = stacks_as_lines(run)
    syncs = np.flatnonzero(np.array([isinstance(t.work, Sync) for t in run.templates], bool)[events.instruction])
    groups: dict[Call | None, set[Call | None]] = {}  # None stands for the calls of queues and of the compiler
    unpaired: dict[tuple[int, int], Call | None] = {}
    columns = (column[syncs].tolist() for column in (events.core, events.instruction, events.site, events.address))
    for core, template, site, token in zip(*columns, strict=True):
        known = described[template]
        call = None if known is None else (lines[stacks[site]], known[0], known[1], known[2])
        group = groups.setdefault(call, {call})
        if run.templates[template].kind in (SET, WAIT) and (core, token) not in unpaired:
            unpaired[core, token] = call
        elif run.templates[template].kind in (SET, WAIT) and (partner := unpaired.pop((core, token))) not in group:
            group |= groups[partner]
            groups.update(dict.fromkeys(group, group))
    distinct = [tuple(sorted(filter(None, group))) for group in groups.values() if None not in group]
    for calls in sorted(dict.fromkeys(distinct), key=lambda calls: calls[0][1] != BARRIER_ALL):
        if not _guards_more_than_memory(run, calls):
            yield calls


def _guards_more_than_memory(run: Run, calls: tuple[Call, ...]) -> bool:
    """Races say nothing of a barrier ahead of the cycle counter or a cache flush, or behind a write to a register."""
    rows, column = rows_making(run, calls), run.events.instruction
    before, after = (np.unique(column[np.clip(rows + step, 0, len(column) - 1)]) for step in (-1, 1))
    return any(
        isinstance(t.work, VectorWork) and not any(access.write for access in t.accesses)
        for t in (run.templates[number] for number in before)
    ) or any(
        isinstance(t.work, ScalarWork) and (t.work.action == "dcci" or "cycle" in t.op)
        for t in (run.templates[number] for number in after)
    )
