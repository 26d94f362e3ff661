"""How copies use global memory: their alignment, and the L2 cache."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from aicore_sim.analysis.changes.proposal import (
    WORTHWHILE,
    Proposal,
    at,
    heaviest_sites,
    with_chip,
    with_columns,
    with_work,
    without_rows,
)
from aicore_sim.analysis.names import tensor_names
from aicore_sim.analysis.rows import allocations, per_row, read_only, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.analysis.wording import listed, size_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.memory import OFFSET_MASK
from aicore_sim.isa.work import Transfer
from aicore_sim.record.run import Run


def propose_alignment(run: Run) -> Proposal | None:
    line, size = int(run.chip["l2.line"]), rows_of(run).bytes
    crooked = _misaligned(run, line)
    if size[crooked].sum() <= 0.25 * size.sum():
        return None
    sites = heaviest_sites(run.events.site, size * crooked)
    advice = (
        f"The copies at {at(run, sites)} do not start on multiples of {line} bytes in global memory. Choose tile "
        f"sizes, core boundaries and row pitches that are multiples of {line} bytes."
    )
    return Proposal("misaligned-transfers", advice, sites, "upper bound", functools.partial(_aligned, line))


def propose_bypass(run: Run) -> Proposal | None:
    rows, capacity = rows_of(run), run.chip["l2.size"] * (1 << 20)
    loads = per_row(run, _is_cached_load, bool)
    if rows.bytes.sum() <= capacity or not loads.any():
        return None
    # Only tensors that are read once and never written gain nothing from the cache.
    tensor = allocations(run)
    once = [
        number
        for number in np.unique(tensor[loads])
        if loads[tensor == number].all()
        and len(np.unique(run.events.address[tensor == number])) == (tensor == number).sum()
    ]
    if not once:
        return None
    sites = heaviest_sites(run.events.site, rows.bytes * np.isin(tensor, once))
    advice = (
        f"The kernel moves {size_of(rows.bytes.sum())} through an L2 cache of {size_of(capacity)}. The loads at "
        f"{at(run, sites)} read {_tensors(run, once)} only once, so let them bypass L2 "
        "(SetL2CacheHint with CACHE_MODE_DISABLE)."
    )
    return Proposal("l2-cache", advice, sites, "estimate", functools.partial(_bypassing, once))


def propose_blocking(run: Run) -> Proposal | None:
    """Data is read again after so much other traffic that L2 has dropped it."""
    rows, capacity = rows_of(run), run.chip["l2.size"] * (1 << 20)
    if rows.bytes.sum() <= capacity / 2:
        return None
    copies = np.flatnonzero(rows.bytes)
    copies = copies[np.argsort(run.events.start[copies], kind="stable")]
    traffic = pd.Series(np.cumsum(rows.bytes[copies]))
    since = traffic.groupby(run.events.address[copies]).diff().to_numpy()
    late = copies[(since > capacity / 2) & per_row(run, _is_cached_load, bool)[copies]]
    if rows.bytes[late].sum() < 0.1 * rows.bytes.sum():
        return None
    sites = heaviest_sites(run.events.site[late], rows.bytes[late])
    advice = (
        f"The loads at {at(run, sites)} read {_tensors(run, np.unique(allocations(run)[late]))} again after L2, which "
        f"holds {size_of(capacity)}, has dropped it. Work in blocks that fit, and finish each before the next."
    )
    roomy = {"l2.size": 4 * rows.bytes.sum() / (1 << 20)}
    return Proposal("l2-reuse", advice, sites, "upper bound", functools.partial(with_chip, changes=roomy))


def propose_hoisting(run: Run) -> Proposal | None:
    """A loop loads the same bytes on every trip. Where all cores do so, they queue for those lines of L2."""
    again = _loaded_again(run)
    if busy_cycles(run)[again].sum() < WORTHWHILE * run.cycles * run.cores:
        return None
    sites = heaviest_sites(run.events.site[again], busy_cycles(run)[again])
    advice = (
        f"Every trip loads the same part of {_tensors(run, np.unique(allocations(run)[again]))} at {at(run, sites)}. "
        "Load it once before the loop, into a buffer of its own."
    )
    return Proposal("repeated-load", advice, sites, "upper bound", lambda s: without_rows(s, _loaded_again(s)))


def _loaded_again(run: Run) -> Array:
    """All but the first load of each call that only ever reads one place, in a tensor that nothing writes."""
    events, tensor, loads = run.events, allocations(run), np.flatnonzero(read_only(run))
    calls = pd.Series(events.address[loads]).groupby([events.core[loads], events.site[loads], tensor[loads]])
    again = np.zeros(len(events), bool)
    again[loads] = (calls.transform("min") == calls.transform("max")) & (calls.cumcount() > 0)
    return again


def _tensors(run: Run, numbers: Sequence[int] | Array) -> str:
    return listed([name for name in tensor_names(run, np.array(numbers)) if name]) or "their data"


def _is_cached_load(template: Instruction) -> bool:
    return isinstance(template.work, Transfer) and not template.work.store and not template.work.bypass_l2


def _row_pitch(template: Instruction) -> int:
    """Zero for a copy of one unbroken stretch."""
    work = template.work
    return work.gm_pitch if isinstance(work, Transfer) and work.bursts > 1 and work.gm_pitch > work.burst_bytes else 0


def _misaligned(run: Run, line: int) -> Array:
    """Bursts shorter than a line are left out: padding those would only move more."""
    long = per_row(run, lambda t: isinstance(t.work, Transfer) and t.work.burst_bytes >= line, bool)
    crooked: Array = long & ((run.events.address % line != 0) | (per_row(run, _row_pitch) % line != 0))
    return crooked


def _aligned(line: int, run: Run) -> Run:
    """Columns and pitches double, which makes room to round them without one copy running into another."""

    def padded(pitch: int) -> int:
        return -(-2 * pitch // line) * line

    address, tensor = run.events.address.copy(), allocations(run)
    pitches, moved = per_row(run, _row_pitch), np.zeros(len(address), bool)
    for number in np.unique(tensor[_misaligned(run, line)]):
        rows = tensor == number
        offset, pitch = address[rows] & OFFSET_MASK, int(pitches[rows].max()) or OFFSET_MASK
        address[rows] += offset // pitch * padded(pitch) + 2 * (offset % pitch) // line * line - offset
        moved |= rows
    spread = set(tensor[moved].tolist())
    held = [
        r._replace(start=2 * r.start, stop=2 * r.stop + line) if r.allocation in spread else r
        for r in run.caches.resident
    ]
    edited = dataclasses.replace(with_columns(run, address=address), caches=replace(run.caches, resident=tuple(held)))
    return _reworked(edited, moved & (pitches > 0), lambda work: replace(work, gm_pitch=padded(work.gm_pitch)))


def _bypassing(tensors: list[int], run: Run) -> Run:
    return _reworked(run, np.isin(allocations(run), tensors), lambda work: replace(work, bypass_l2=True))


def _reworked(run: Run, rows: Array, change: Callable[[Transfer], Transfer]) -> Run:
    """Point the marked copies at changed twins of their templates."""
    numbers, twin_of = np.unique(run.events.instruction[rows], return_inverse=True)
    twins = [run.templates[number] for number in numbers]
    twins = [with_work(t, change(t.work)) if isinstance(t.work, Transfer) else t for t in twins]
    instruction = run.events.instruction.copy()
    instruction[rows] = len(run.templates) + twin_of
    return dataclasses.replace(with_columns(run, instruction=instruction), templates=[*run.templates, *twins])


PROPOSERS = (propose_alignment, propose_bypass, propose_blocking, propose_hoisting)
