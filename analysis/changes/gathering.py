"""Fewer cores for a small launch: each one started costs time, which a little work does not repay."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicore_sim.analysis.changes.proposal import WORTHWHILE, Proposal
from aicore_sim.analysis.rows import origin_of, per_row, rows_of
from aicore_sim.isa.instruction import CHANNELS, FIRST_MUTEX_CHANNEL, GM, PIPE_NAMES, SET, UB, WAIT, Instruction
from aicore_sim.isa.work import CrossSync, Sync
from aicore_sim.machine.startup import startup
from aicore_sim.record.run import Run

_MOST_ROWS = 400  # of a core; with more, its work outweighs its start
_MOST_ROWS_IN_ALL = 200_000  # the edit goes row by row
_FACTORS = (2, 4)
# A set and a wait for each pair of pipes. The wait costs what a queue's does; its set is in the recorded rows already.
_FLAGS = [
    flag
    for source, target in itertools.product(range(len(PIPE_NAMES)), repeat=2)
    for flag in (
        Instruction("set_flag", source, SET, Sync("user")),
        Instruction("wait_flag", target, WAIT, Sync("alloc")),
    )
]


class _Row(NamedTuple):
    source: int  # the recorded row that it repeats, or whose line it takes
    instruction: int
    address: int
    steps: int


def propose(run: Run) -> Iterator[Proposal]:
    if run.cores == 1 or run.instructions > min(_MOST_ROWS * run.cores, _MOST_ROWS_IN_ALL):
        return
    if any(isinstance(template.work, CrossSync) for template in run.templates):
        return
    waves = -(-run.cores // run.chip.cores)
    for factor in [waves] if waves > 1 else _FACTORS[: run.cores.bit_length() - 1]:
        cores = -(-run.cores // factor)
        if waves > 1:
            problem = f"The {run.cores:,} blocks take turns on the cores, and each sets itself up anew"
        elif _starting_us(run, run.cores) - _starting_us(run, cores) >= WORTHWHILE * run.task_us:
            problem = f"The launch is too small for {run.cores} cores, as each one adds to its start"
        else:
            continue
        advice = f"{problem}. Use {cores}, and give each the work of {factor}."
        yield Proposal("too-many-cores", advice, [], "estimate", functools.partial(_gathered, factor), cores=cores)


def _starting_us(run: Run, cores: int) -> float:
    start = startup(run.chip, cores, run.caches.state)
    return start.launch_us + start.cycles / run.chip.clock_mhz


def _gathered(factor: int, run: Run) -> Run:
    """A core sets itself up once, and then does the work of its neighbours as further trips of a loop."""
    templates, bodies = [*run.templates, *_FLAGS], _bodies(run)
    streams = [_one_core(run, bodies[first : first + factor], templates) for first in range(0, run.cores, factor)]
    source, instruction, address, steps = np.array([*itertools.chain(*streams)], np.int64).reshape(-1, 4).T
    events = dataclasses.replace(
        run.events.take(source),
        core=np.repeat(np.arange(len(streams), dtype=np.int16), [len(stream) for stream in streams]),
        instruction=instruction.astype(np.int32),
        address=address,
        steps=steps.astype(np.int32),
    )
    return dataclasses.replace(run, events=events, templates=templates, cores=len(streams))


def _bodies(run: Run) -> list[tuple[range, range]]:
    """Each core's rows, and those among them that work on its own data: from the first use of a place in global
    memory that no other core uses, up to the closing of its queues."""
    events = run.events
    reaches = per_row(run, lambda template: any(access.space == GM for access in template.accesses), bool)
    places, users = np.unique(
        np.unique(np.stack([events.address, events.core])[:, reaches], axis=1)[0], return_counts=True
    )
    own = reaches & np.isin(events.address, places[users == 1])
    closing = per_row(run, lambda template: origin_of(template) == "destroy", bool)
    bodies = []
    for first, stop in itertools.pairwise(np.searchsorted(events.core, np.arange(run.cores + 1)).tolist()):
        begin = first + next(iter(np.flatnonzero(own[first:stop])), stop - first)
        end = first + max(np.flatnonzero(~closing[first:stop]), default=-1) + 1
        bodies.append((range(first, stop), range(begin, max(begin, end))))
    return bodies


def _one_core(run: Run, parts: list[tuple[range, range]], templates: list[Instruction]) -> list[_Row]:
    events, rows = run.events, rows_of(run)
    turns = _MOST_ROWS_IN_ALL  # more than any channel has had

    def repeated(span: range, trip: int) -> list[_Row]:
        """Each trip has tokens of its own. A wait for one from before the loop passes at once."""
        result = []
        for row in span:
            address = int(events.address[row])
            if rows.kind[row] in (SET, WAIT) and address >= 0 and trip:
                address = (
                    address + trip * turns * CHANNELS if rows.kind[row] == SET or int(rows.setter[row]) in span else -1
                )
            result.append(
                _Row(
                    row, int(events.instruction[row]), address, int(events.steps[row]) * (not trip or row > span.start)
                )
            )
        return result

    whole, body = parts[0]
    trips = [repeated(body, trip) for trip, (_, body) in enumerate(parts)]
    spare = itertools.count(len(parts) * turns * CHANNELS + FIRST_MUTEX_CHANNEL, CHANNELS)
    places = {int(a.start) for row in trips[0] for a in templates[row.instruction].accesses if a.space == UB}
    for buffer in (buffer for buffer in run.buffers if whole and buffer.core == events.core[whole.start]):
        # A trip that uses one slot of two leaves the other to the next. One that uses both hands each over.
        slots = [range(start, start + buffer.size) for start in buffer.start + buffer.size * np.arange(buffer.count)]
        used = [slot for slot in slots if any(place in slot for place in places)]
        for slot in used:
            for earlier, later in zip(trips, trips[buffer.count // len(used) :], strict=False):
                _hand_over(slot, earlier, later, templates, next(spare))
    return [
        *repeated(range(whole.start, body.start), 0),
        *itertools.chain(*trips),
        *repeated(range(body.stop, whole.stop), 0),
    ]


def _hand_over(slot: range, earlier: list[_Row], later: list[_Row], templates: list[Instruction], token: int) -> None:
    """Add the flag with which a later trip's first use of a buffer waits for an earlier trip's last."""

    def users(trip: list[_Row]) -> list[int]:
        accesses = (templates[row.instruction].accesses for row in trip)
        return [n for n, some in enumerate(accesses) if any(a.space == UB and int(a.start) in slot for a in some)]

    if not users(earlier) or not users(later):
        return
    last, first = users(earlier)[-1], users(later)[0]
    source, target = templates[earlier[last].instruction].pipe, templates[later[first].instruction].pipe
    if source != target:
        number = len(templates) - len(_FLAGS) + 2 * (source * len(PIPE_NAMES) + target)
        earlier.insert(last + 1, _Row(earlier[last].source, number, token, 0))
        later.insert(first, _Row(later[first].source, number + 1, token, 0))
