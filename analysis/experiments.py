"""Time a recorded run again, on a changed chip or with a cause of delay removed."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping

import numpy as np

from aicore_sim.analysis.changes.proposal import PASS_AT_ONCE, with_columns, without_rows
from aicore_sim.analysis.rows import per_row, rows_of
from aicore_sim.analysis.segments import AUTO_SYNC, BARRIER, CROSS_CORE, FLAG, QUEUE_FULL, STATE_NAMES, state_of
from aicore_sim.chips import Chip, load_chip
from aicore_sim.isa.instruction import AWAIT, BARRIER_ALL, WAIT
from aicore_sim.launcher import retime
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import LOSS_CAUSES
from aicore_sim.record.run import Run

_SYNC_STATES = (FLAG, BARRIER, AUTO_SYNC, CROSS_CORE)
REMOVABLE = (*(STATE_NAMES[state] for state in (*_SYNC_STATES, QUEUE_FULL)), *LOSS_CAUSES)


def what_if(
    run: Run,
    parameters: Mapping[str, float] | None = None,
    *,
    without: str | Iterable[str] = (),
    chip: str | os.PathLike[str] | Chip | None = None,
    caches: str | None = None,
) -> Run:
    """The same instructions, timed with chip ``parameters`` changed, on another ``chip`` of the same architecture,
    from another state of the ``caches``, or ``without`` some of the causes that ``stalls`` lists.

    Control flow and values stay as recorded. Removing synchronisation gives a bound, not a correct kernel.
    """
    rows_of(run)  # refuses what is not a Run
    causes = [without] if isinstance(without, str) else list(without)
    check_causes(causes)
    if not run.complete:
        raise ValueError(f"{run.name} stopped early, so there is no whole run to time again; fix its errors first")
    changes = dict(parameters or {})
    if STATE_NAMES[QUEUE_FULL] in causes:
        changes["scalar.queue_depth"] = int(np.bincount(rows_of(run).lane, minlength=1).max()) + 1
    removed = [state for state in _SYNC_STATES if STATE_NAMES[state] in causes]
    stream = without_rows(run, np.isin(per_row(run, state_of), removed))
    ideal, state = set(causes) & set(LOSS_CAUSES), None if caches is None else Caches(caches)
    result = retime(stream, load_chip(chip or run.chip).replace(changes), ideal=ideal, caches=state)
    if causes:
        result.notes = [*run.notes, f"Timed without {', '.join(causes)}, so this is a bound and not a prediction."]
    return result


def check_causes(causes: Iterable[str]) -> None:
    for cause in causes:
        if cause not in REMOVABLE:
            raise ValueError(f"{cause!r} is not a cause that can be removed; choose from {', '.join(REMOVABLE)}")


def overlapped(run: Run) -> Run:
    """The stream in which no pipe waits for another pipe or core. Barriers inside one pipe stay."""
    kind = rows_of(run).kind
    free = with_columns(run, address=np.where(kind == WAIT, PASS_AT_ONCE, run.events.address))
    return dataclasses.replace(free, events=free.events.take((kind != BARRIER_ALL) & (kind != AWAIT)))
