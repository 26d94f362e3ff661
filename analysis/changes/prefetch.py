"""Issue each tile's loads one trip early, so that they need not wait for the scalar unit to get through a trip."""

from __future__ import annotations

import dataclasses

import numpy as np

from aicore_sim.analysis.changes.proposal import Proposal, at, heaviest_sites
from aicore_sim.analysis.changes.scalar import scalar_waits
from aicore_sim.analysis.rows import issue_cycles, per_row, read_only, rows_of, ub_start
from aicore_sim.analysis.segments import busy_cycles, slowest_core
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import MTE2, WAIT, S, V
from aicore_sim.record.run import Run

_OCCUPIED = 0.25  # of the run; a scalar unit that is less busy runs ahead of the loads by itself
_LEAST_TRIPS = 3


def propose(run: Run, stream: Run) -> Proposal | None:
    """``stream`` is the run's, with a second buffer where it had only one."""
    events = run.events
    occupied = issue_cycles(run) + busy_cycles(run) * (rows_of(run).pipe == S)
    occupied = occupied + (events.end - events.start) * scalar_waits(run)
    if occupied[events.core == slowest_core(run)].sum() < _OCCUPIED * run.cycles:
        return None
    moved = (_places(stream) != np.arange(stream.instructions)) & (rows_of(stream).bytes > 0)
    if np.bincount(stream.events.core[moved]).max(initial=0) < _LEAST_TRIPS - 1:
        return None
    sites = heaviest_sites(stream.events.site, rows_of(stream).bytes * moved)
    advice = (
        f"The load at {at(run, sites[:1])} is issued only once the scalar unit is through the tile before. If its "
        "address is known, issue each tile's loads one trip early, into a queue of depth 2."
    )
    return Proposal("late-load", advice, sites, "estimate", _hoisted)


def _places(run: Run) -> Array:
    """For each row, the row that it comes to follow. A trip's loads, which no vector work separates, go behind those of
    the trip before, if they have buffers of their own that have been freed by then."""
    rows, events, place = rows_of(run), run.events, np.arange(run.instructions)
    stretch = np.cumsum((rows.is_work & (rows.pipe == V)) | (np.diff(events.core, prepend=-1) != 0))
    loads = (rows.pipe == MTE2) & (rows.bytes > 0)
    loading = np.flatnonzero((rows.pipe == MTE2) & np.isin(stretch, stretch[loads]))
    if not len(loading):
        return place
    begins = np.diff(stretch[loading], prepend=-1) != 0
    firsts, trip = np.flatnonzero(begins), np.cumsum(begins) - 1

    def most(column: Array) -> Array:
        return np.maximum.reduceat(column[loading], firsts)

    first, earlier = loading[firsts], loading[firsts - 1]
    line, target = most(events.site * loads), most(per_row(run, ub_start) * loads)
    free = (earlier < first) & (events.core[earlier] == events.core[first]) & (line == np.roll(line, 1))
    free &= (most(rows.setter) < earlier) & (most(rows.kind == WAIT) | (target != np.roll(target, 1)))
    free &= ~most(loads & ~read_only(run))
    place[loading] = np.where(free[trip], earlier[trip], loading)
    return place


def _hoisted(run: Run) -> Run:
    return dataclasses.replace(run, events=run.events.take(np.argsort(_places(run), kind="stable")))
