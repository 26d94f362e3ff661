"""Give the scalar unit less to do, and less to wait for."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
import pandas as pd
from msgspec.structs import replace

from aicore_sim.analysis.changes.proposal import (
    WORTHWHILE,
    Proposal,
    at,
    heaviest_sites,
    with_columns,
    with_work,
    without_rows,
)
from aicore_sim.analysis.names import call_name
from aicore_sim.analysis.path import path_shares
from aicore_sim.analysis.rows import origin_of, per_row, rows_of
from aicore_sim.analysis.segments import busy_cycles, slowest_core
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import MTE2, MTE3, SET, TRANSFER, WAIT, Instruction, S
from aicore_sim.isa.work import ScalarWork, Sync, Transfer
from aicore_sim.record.run import Run

_ACCESSES = ("ub_load", "ub_store", "gm_load", "gm_store")
_READS = ("ub_load", "gm_load", "register")
_SCALAR_BOUND = 0.25  # of the critical path
_READS_TO_A_WAIT = 16  # with more, a line works through a tile, and its waits are the least of its cost


def propose_reads(run: Run, stream: Run) -> Proposal | None:
    """The scalar unit waits for another pipe again and again, and issues nothing meanwhile. ``stream`` is the run's,
    after the edits that come before this one."""
    site, guarded, held = stream.events.site, _guarded(stream), _held(run)
    waits = np.flatnonzero(_repeated(stream, scalar_waits(stream) & ~library_waits(stream)))
    read_at = site[np.where(guarded[waits] >= 0, guarded[waits], waits)]
    accesses = np.bincount(site, per_row(stream, _is_access, bool))
    waits = waits[accesses[read_at] <= _READS_TO_A_WAIT * np.bincount(read_at)[read_at]]
    if not len(waits) or held.sum() < WORTHWHILE * run.cycles:
        return None
    wait_sites = heaviest_sites(site[waits], 1 + held[site[waits]] / np.bincount(site[waits])[site[waits]])
    # A hand-written flag is on a line of its own, just before the access that needs it.
    reads = guarded[waits[np.isin(site[waits], wait_sites)]]
    sites = list(dict.fromkeys([*heaviest_sites(site[reads[reads >= 0]], None), *wait_sites]))
    advice = (
        f"The scalar unit waits for data at {at(run, sites[:1])} on every trip, and no pipe gets new work meanwhile. "
        "Keep the value in the vector unit (Brcb, or a source with stride 0), or read all values outside the loop."
    )
    return Proposal("scalar-read", advice, sites, "upper bound", functools.partial(_without_waits, sites))


def propose_library_waits(run: Run, stream: Run) -> Proposal | None:
    """The same, inside a call whose source the user does not see."""
    waiting = np.bincount(stream.events.site, _repeated(stream, library_waits(stream)), len(run.sites)) > 0
    held = _held(run) * waiting
    if held.sum() < WORTHWHILE * run.cycles:
        return None
    sites = heaviest_sites(np.arange(len(held)), held)
    advice = (
        f"The scalar unit waits inside {call_name(run, sites[0]) or 'the library call'} at {at(run, sites[:1])}, "
        "and no pipe gets new work meanwhile. Use calls that leave their result to the vector pipe, such as "
        "WholeReduceSum and Brcb, or make one call for many rows."
    )
    return Proposal("library-wait", advice, sites, "upper bound", functools.partial(without_library_flags, sites))


def propose_work(run: Run) -> Proposal | None:
    """The kernel's own scalar code, trip after trip."""
    events = run.events
    own = events.steps * run.chip["scalar.step"] + busy_cycles(run) * _doing(run, "delay")
    own = own * _repeated(run, own > 0) * (events.core == slowest_core(run))
    sites = heaviest_sites(events.site, own)[:1]
    cycles = own[np.isin(events.site, sites)]
    if cycles.sum() < WORTHWHILE * run.cycles:
        return None
    advice = (
        f"The kernel's own scalar code takes {cycles[cycles > 0].mean():,.0f} cycles each time that it comes to "
        f"{at(run, sites)}. Move what does not change out of the loop, or into the host's tiling, and step offsets "
        "along in place of dividing."
    )
    return Proposal("scalar-work", advice, sites, "upper bound", functools.partial(_without_work, sites))


def propose_silence(run: Run) -> Proposal | None:
    printing = _doing(run, "print")
    if not printing.any():
        return None
    sites = heaviest_sites(run.events.site, printing)
    advice = f"Printing at {at(run, sites)} holds up the scalar unit. Take it out before you measure."
    return Proposal("printing", advice, sites, "estimate", lambda stream: without_rows(stream, _doing(stream, "print")))


def propose_static_tensors(run: Run) -> Proposal | None:
    """Where the scalar unit is what the other pipes wait for, a TPipe and its queues are much of that."""
    pipes, shares = _doing(run, "pipe"), path_shares(run)
    if not pipes.any() or shares.get("S", 0) < _SCALAR_BOUND * run.cycles:
        return None
    sites = heaviest_sites(run.events.site, pipes)
    advice = (
        f"The TPipe at {at(run, sites)} and its queues cost scalar time, at the start and in every call. Give the "
        "tensors fixed addresses (LocalTensor with a position, an address and a size), and write the flags by hand."
    )
    return Proposal("queue-overhead", advice, sites, "estimate", _without_pipe)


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


def _doing(run: Run, action: str) -> Array:
    return per_row(run, lambda t: isinstance(t.work, ScalarWork) and t.work.action == action, bool)


def scalar_waits(run: Run) -> Array:
    rows = rows_of(run)
    waits: Array = (rows.pipe == S) & (rows.kind == WAIT)
    return waits


def library_waits(run: Run) -> Array:
    waits: Array = scalar_waits(run) & per_row(run, lambda template: origin_of(template) == "library", bool)
    return waits


def _held(run: Run) -> Array:
    """By site, the cycles for which it makes the slowest core's scalar unit wait."""
    events = run.events
    waits = scalar_waits(run) & (events.core == slowest_core(run))
    return np.bincount(events.site[waits], (events.end - events.start)[waits], len(run.sites))


def _guarded(run: Run) -> Array:
    """For each wait on S, the read that follows it before any other wait does, or -1."""
    reads = per_row(run, lambda t: isinstance(t.work, ScalarWork) and t.work.action in _READS, bool)
    following = rows_of(run).following(reads | scalar_waits(run))
    return np.where(reads[following] & (following >= 0), following, -1)


def _repeated(run: Run, marked: Array) -> Array:
    """The marked rows whose line runs more than twice on their core."""
    place = run.events.core.astype(np.int64) * len(run.sites) + run.events.site
    repeated: Array = marked & (np.bincount(place, marked)[place] > 2)
    return repeated


def _without_waits(sites: list[int], run: Run) -> Run:
    reads = per_row(run, _is_access, bool)
    return without_rows(run, ((scalar_waits(run) & ~library_waits(run)) | reads) & np.isin(run.events.site, sites))


def without_library_flags(sites: list[int], run: Run) -> Run:
    """Take the scalar unit out of these calls. If the user then reads the result, the wait becomes that read's."""
    rows, events, read = rows_of(run), run.events, _guarded(run)
    inside = np.isin(events.site, sites)
    flags = inside & per_row(run, lambda t: origin_of(t) == "library" and t.kind in (SET, WAIT), bool)
    moved = np.flatnonzero(flags & scalar_waits(run) & (read >= 0) & ~inside[read])
    instruction, site = events.instruction.copy(), events.site.copy()
    instruction[moved], site[moved] = len(run.templates), site[read[moved]]
    dropped = flags | (inside & per_row(run, _is_access, bool))
    dropped[moved] = dropped[rows.setter[moved]] = False
    templates = [*run.templates, Instruction("wait_flag", S, WAIT, Sync("auto", "V_S"))]
    return without_rows(
        dataclasses.replace(with_columns(run, instruction=instruction, site=site), templates=templates), dropped
    )


def _without_work(sites: list[int], run: Run) -> Run:
    there = np.isin(run.events.site, sites)
    return without_rows(with_columns(run, steps=run.events.steps * ~there), there & _doing(run, "delay"))


def _without_pipe(run: Run) -> Run:
    """The queues' flags stay, as the user's own. What sets the buffers up, ahead of the first copy, goes."""

    def by_hand(template: Instruction) -> Instruction:
        work = template.work
        if isinstance(work, Sync) and work.origin in ("alloc", "enque", "deque", "free"):
            return with_work(template, replace(work, origin="user"))
        return (
            with_work(template, ScalarWork("delay"))
            if isinstance(work, ScalarWork) and work.action == "pipe"
            else template
        )

    events, pipes = run.events, _doing(run, "pipe")
    buffers = np.bincount([buffer.core for buffer in run.buffers], minlength=run.cores)
    spent = np.cumsum(events.steps, dtype=np.int64) - events.steps
    spent -= spent[np.searchsorted(events.core, events.core)]
    saved = (buffers[events.core] * run.chip["scalar.init_buffer"] - spent).clip(0, events.steps)
    edited = with_columns(run, steps=(events.steps - saved).astype(np.int32), address=events.address * ~pipes)
    return dataclasses.replace(edited, templates=[by_hand(template) for template in run.templates])


def _vectorised(sites: list[int], run: Run) -> Run:
    """Each line's accesses to global memory become one copy of as many bytes, and its other accesses one access. The
    scalar unit no longer waits for their data."""
    events, read = run.events, _guarded(run)
    there = np.isin(events.site, sites)
    accesses, waits = per_row(run, _is_access, bool) & there, scalar_waits(run) & (there | (there[read] & (read >= 0)))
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
    edited = dataclasses.replace(with_columns(run, instruction=instruction), templates=templates)
    return without_rows(edited, accesses | waits)


PROPOSERS = (propose_loops, propose_work, propose_silence, propose_static_tensors)
