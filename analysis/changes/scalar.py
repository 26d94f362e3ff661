"""Keep data out of the scalar unit."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.proposal import WORTHWHILE, Proposal, at, heaviest_sites, with_columns, without_rows
from aicore_sim.analysis.rows import per_row, rows_of
from aicore_sim.analysis.segments import AUTO_SYNC, FLAG, busy_cycles, segments_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import MTE2, MTE3, TRANSFER, WAIT, Instruction, S
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.record.run import Run

_ACCESSES = ("ub_load", "ub_store", "gm_load", "gm_store")


def propose_reads(run: Run) -> Proposal | None:
    """The scalar unit waits for another pipe again and again, and issues nothing meanwhile."""
    rows, events, segments = rows_of(run), run.events, segments_of(run)
    held = segments.where((segments.pipe == S) & ((segments.state == FLAG) | (segments.state == AUTO_SYNC)))
    held = held.where(_repeated(run, _scalar_waits(run))[held.row])
    if np.bincount(held.core, held.cycles).max(initial=0) < WORTHWHILE * run.cycles:
        return None
    waits = heaviest_sites(events.site[held.row], held.cycles)
    # A hand-written flag is on a line of its own, just before the access that needs it.
    accesses = rows.following(per_row(run, _is_access, bool))[held.row]
    needed = (accesses >= 0) & (accesses - held.row <= 4) & np.isin(events.site[held.row], waits)
    sites = list(dict.fromkeys([*heaviest_sites(events.site[accesses[needed]], held.cycles[needed]), *waits]))
    advice = (
        f"The scalar unit waits for data at {at(run, sites)} on every trip, and no pipe gets new work meanwhile. "
        "Keep the value in the vector unit (Brcb, or a source with stride 0), or read all values outside the loop."
    )
    return Proposal("scalar-read", advice, sites, "upper bound", functools.partial(_without_waits, waits))


def propose_loops(run: Run) -> Proposal | None:
    """The scalar unit handles data an element at a time."""
    accesses = _repeated(run, per_row(run, _is_access, bool))
    busy = busy_cycles(run) * accesses
    if np.bincount(run.events.core, busy).max(initial=0) < 3 * WORTHWHILE * run.cycles:
        return None
    sites = heaviest_sites(run.events.site, busy)
    advice = (
        f"The scalar unit moves data one element at a time at {at(run, sites)}. Copy the data in tiles and use "
        "vector calls on them; this figure counts the copies, but not the vector calls."
    )
    return Proposal("scalar-loop", advice, sites, "upper bound", functools.partial(_vectorised, sites))


def _is_access(template: Instruction) -> bool:
    return isinstance(template.work, ScalarWork) and template.work.action in _ACCESSES


def _scalar_waits(run: Run) -> Array:
    rows = rows_of(run)
    waits: Array = (rows.pipe == S) & (rows.kind == WAIT)
    return waits


def _repeated(run: Run, marked: Array) -> Array:
    """The marked rows whose line runs more than twice on their core."""
    place = run.events.core.astype(np.int64) * len(run.sites) + run.events.site
    repeated: Array = marked & (np.bincount(place, marked)[place] > 2)
    return repeated


def _without_waits(sites: list[int], run: Run) -> Run:
    return without_rows(run, _scalar_waits(run) & np.isin(run.events.site, sites))


def _vectorised(sites: list[int], run: Run) -> Run:
    """Each line's accesses to global memory become one copy of as many bytes, and its other accesses one access."""
    events = run.events
    accesses = per_row(run, _is_access, bool) & np.isin(events.site, sites)
    table = pd.DataFrame({name: getattr(events, name)[accesses] for name in ("core", "site", "instruction")})
    groups = table.assign(row=np.flatnonzero(accesses)).groupby(list(table))["row"].agg(["first", "size"])
    templates, instruction = list(run.templates), events.instruction.copy()
    for row, count in groups.to_numpy().tolist():
        work, accesses[row] = templates[instruction[row]].work, False
        if isinstance(work, ScalarWork) and work.action.startswith("gm"):
            store, size = work.action == "gm_store", work.size * count
            instruction[row] = len(templates)
            templates.append(
                Instruction("data_copy", MTE3 if store else MTE2, TRANSFER, Transfer(store, 1, size, size))
            )
    return without_rows(dataclasses.replace(with_columns(run, instruction=instruction), templates=templates), accesses)
