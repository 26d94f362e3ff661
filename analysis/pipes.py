"""What each pipe of each core did: the timeline, utilisation, stalls and balance."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.names import locations, stacks_of
from aicore_sim.analysis.rows import per_row, pipe_names, rows_of
from aicore_sim.analysis.segments import BUSY, STATE_NAMES, awaited, core_ends, segments_of, state_cycles
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.record.run import Run


def timeline(run: Run) -> pd.DataFrame:
    """A row per instruction, flags and barriers included: ``core, pipe, op, issue, start, end, file, line, stack``."""
    pipes, events = rows_of(run).pipe, run.events
    return pd.DataFrame(
        {
            "core": events.core.astype(np.int64),
            "pipe": pipe_names(pipes),
            "op": per_row(run, lambda template: template.op, object),
            "issue": events.issue,
            "start": events.start,
            "end": events.end,
            **locations(run, events.site),
            "stack": stacks_of(run)[events.site],
        }
    )


def utilisation(run: Run) -> pd.DataFrame:
    """``core, pipe, busy_cycles, ratio``. The ratio is of ``run.cycles``, and waiting is not busy."""
    pipes = np.array(rows_of(run).pipes)
    busy = state_cycles(run)[:, pipes, BUSY].ravel()
    return pd.DataFrame(
        {
            "core": np.repeat(np.arange(run.cores), len(pipes)),
            "pipe": pipe_names(np.tile(pipes, run.cores)),
            "busy_cycles": busy,
            "ratio": busy / max(run.cycles, 1),
        }
    )


def stalls(run: Run) -> pd.DataFrame:
    """``core, pipe, cause, file, line, cycles, busy``, then the pipe and line that a wait was for, and both stacks.

    For each core and pipe, the rows with ``busy`` false and the busy cycles add up to ``run.cycles``. Rows with
    ``busy`` true are the part of the busy cycles that was lost.
    """
    return stalls_of(run)


def stalls_of(run: Run, core: int | None = None) -> pd.DataFrame:
    """Of all cores, or of one."""
    segments, lost = segments_of(run), losses_of(run)
    if core is not None:
        segments, lost = segments.where(segments.core == core), lost[lost["core"] == core]
    idle = segments.where(segments.state != BUSY)
    site, pipe = np.append(run.events.site, -1), np.append(rows_of(run).pipe, -1)
    target = awaited(run, idle)
    keys = {"core": idle.core, "pipe": idle.pipe, "state": idle.state, "site": site[idle.row]}
    keys |= {"for_pipe": pipe[target], "for_site": site[target]}
    waits = pd.DataFrame({**keys, "cycles": idle.cycles}).groupby(list(keys), as_index=False).sum()
    waits = waits.assign(cause=np.array(STATE_NAMES, object)[waits["state"].to_numpy()], busy=False)
    lost = lost.groupby(["core", "pipe", "cause", "site"], as_index=False)[["cycles"]].sum()
    table = pd.concat([waits, lost.assign(busy=True, for_pipe=-1, for_site=-1)])
    table = table.sort_values(["core", "pipe", "busy", "cycles"], ascending=[True, True, True, False], kind="stable")
    return pd.DataFrame(
        {
            "core": table["core"].to_numpy(np.int64),
            "pipe": pipe_names(table["pipe"].to_numpy(np.int64)),
            "cause": table["cause"].to_numpy(object),
            **locations(run, table["site"].to_numpy(np.int64)),
            "cycles": table["cycles"].to_numpy(np.int64),
            "busy": table["busy"].to_numpy(bool),
            "waits_for": pipe_names(table["for_pipe"].to_numpy(np.int64)),
            **locations(run, table["for_site"].to_numpy(np.int64), "waits_for_"),
            "stack": stacks_of(run)[table["site"].to_numpy(np.int64)],
            "waits_for_stack": stacks_of(run)[table["for_site"].to_numpy(np.int64)],
        }
    )


def telling_stalls(run: Run) -> pd.DataFrame:
    """Without those that explain nothing: a pipe that has finished, or a scalar unit that is merely ahead."""
    table = stalls(run)
    return table[(table["cause"] != "finished") & ((table["cause"] != "queue-full") | (table["pipe"] != "S"))]


def balance(run: Run) -> pd.DataFrame:
    """A row per core: when it ends, that as a ratio of the slowest, its instructions and bytes, and each pipe's busy
    cycles."""
    rows, ends, busy = rows_of(run), core_ends(run), state_cycles(run)[:, :, BUSY]
    return pd.DataFrame(
        {
            "core": np.arange(run.cores),
            "cycles": ends,
            "ratio": ends / max(run.cycles, 1),
            "instructions": np.bincount(run.events.core, minlength=run.cores),
            "bytes": np.bincount(run.events.core, rows.bytes, run.cores).astype(np.int64),
            **{PIPE_NAMES[pipe]: busy[:, pipe] for pipe in rows.pipes},
        }
    )
