"""The critical path: the chain of work and waits, each held up by the one before, that ends the run."""

from __future__ import annotations

from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from aicore_sim.analysis.names import locations, stacks_of
from aicore_sim.analysis.rows import PIPES, issue_cycles, once_per_run, per_row, pipe_names, rows_of
from aicore_sim.analysis.segments import BUSY, STATE_NAMES, state_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import ARRIVE, PIPE_NAMES, SET, S
from aicore_sim.record.run import Run

ISSUE: Final = len(STATE_NAMES)
START_UP: Final = ISSUE + 1
ACTIVITIES: Final = (*STATE_NAMES, "issue", "start-up")

# The graph has four nodes for each row: the scalar unit takes it up, has issued it, it starts, and it ends.
_TAKEN, _ISSUED, _STARTED, _ENDED = range(4)
_NODES = 4


class Path(NamedTuple):
    """Steps in time order. They cover the run from cycle 0 to its end."""

    row: Array
    pipe: Array
    activity: Array
    start: Array
    end: Array

    @property
    def cycles(self) -> Array:
        length: Array = self.end - self.start
        return length


def critical_path(run: Run) -> pd.DataFrame:
    """``core, pipe, op, activity, start, end, cycles, file, line, stack``, in time order.

    The cycles add up to ``run.cycles``. The activity is ``busy``, ``issue``, ``start-up``, or the kind of
    synchronisation whose own delay this is.
    """
    path = path_of(run)
    if run.cycles and not run.instructions:  # start-up, with no row to end it
        path = Path(*np.array([[-1], [S], [START_UP], [0], [run.cycles]]))
    site = np.append(run.events.site, -1)[path.row]
    return pd.DataFrame(
        {
            "core": np.append(run.events.core, 0)[path.row].astype(np.int64),
            "pipe": pipe_names(path.pipe),
            "op": np.append(per_row(run, lambda template: template.op, object), "")[path.row],
            "activity": np.array(ACTIVITIES, object)[path.activity],
            "start": path.start,
            "end": path.end,
            "cycles": path.cycles,
            **locations(run, site),
            "stack": stacks_of(run)[site],
        }
    )


def path_shares(run: Run, weights: Array | int = 1) -> dict[str, int]:
    """Cycles of the critical path by pipe, ``sync`` and ``start-up``, the largest first."""
    path = path_of(run)
    working, names = (path.activity == BUSY) | (path.activity == ISSUE), (*PIPE_NAMES, "sync", "start-up")
    shares = np.bincount(np.where(working, path.pipe, PIPES + (path.activity == START_UP)), path.cycles * weights)
    return {names[part]: round(shares[part]) for part in np.argsort(-shares, kind="stable") if shares[part]}


@once_per_run
def path_of(run: Run) -> Path:
    events, rows = run.events, rows_of(run)
    if not len(events):
        return Path(*[np.zeros(0, np.int64)] * 5)
    taken = events.issue - events.queued - issue_cycles(run)
    times = np.stack([taken, events.issue, events.start, events.end], axis=1).ravel().clip(0, run.cycles)
    nodes = _walk_back(_predecessors(run), _NODES * int(events.end.argmax()) + _ENDED)

    # The time between two nodes is the earlier one's row at work, unless it is a later row's own delay.
    row, moment = np.divmod(nodes, _NODES)
    earlier_row, earlier_moment = np.append(row[0], row[:-1]), np.append(-1, moment[:-1])
    occupying = (earlier_moment == _STARTED) & (moment != _ENDED)
    owner = np.where(occupying, earlier_row, row)
    activity = per_row(run, state_of)[owner]
    activity[~occupying & (moment <= _ISSUED)] = ISSUE
    activity[0] = START_UP
    end = np.maximum.accumulate(times[nodes])
    end[-1] = run.cycles
    path = Path(owner, np.where(activity >= ISSUE, S, rows.pipe[owner]), activity, np.append(0, end[:-1]), end)
    return Path(*(column[path.cycles > 0] for column in path))


def _predecessors(run: Run) -> Array:
    """For each node, the node whose time decided its own; -1 at a core's first row."""
    events, rows = run.events, rows_of(run)
    row = np.arange(len(events))
    first = np.diff(events.core, prepend=-1) != 0
    taken = np.where(first, -1, _NODES * (row - 1) + np.where(np.roll(rows.pipe, 1) == S, _ENDED, _ISSUED))
    # With more blocks than the chip has cores, a block starts when the one before it on that core has ended.
    bounds = np.searchsorted(events.core, np.arange(run.cores + 1))
    for core in range(run.chip.cores, run.cores):
        begin, stop = bounds[core - run.chip.cores : core - run.chip.cores + 2]
        if begin < stop and bounds[core] < bounds[core + 1]:
            taken[bounds[core]] = _NODES * (begin + events.end[begin:stop].argmax()) + _ENDED

    before = rows.previous()
    passing = rows.is_work | (rows.kind == SET) | (rows.kind == ARRIVE)  # these let the next row go before they end
    released = _NODES * before + np.where(passing[before], _STARTED, _ENDED)
    started = np.where((events.start > events.issue) & (before >= 0), released, _NODES * row + _ISSUED)

    # A full queue gains room when one of its rows starts.
    order = rows.by_lane
    offset = rows.lane.astype(np.int64) * (run.cycles + 1)
    latest = np.searchsorted((offset + events.start)[order], offset + events.issue, "right") - 1
    leaver = np.minimum(order[latest], before)
    was_full = (events.queued > 0) & (leaver >= 0) & (rows.lane[leaver] == rows.lane)
    issued = np.where(was_full, _NODES * leaver + _STARTED, _NODES * row + _TAKEN)

    ended = np.where(events.blocker >= 0, _NODES * events.blocker.astype(np.int64) + _ENDED, _NODES * row + _STARTED)
    return np.stack([taken, issued, started, ended], axis=1).ravel()


def _walk_back(predecessors: Array, node: int) -> Array:
    links, nodes = predecessors.data, []
    while node >= 0:
        nodes.append(node)
        # A deadlocked run's waits can form a ring, so each link is cut once it is used.
        links[node], node = -1, links[node]
    return np.array(nodes[::-1])
