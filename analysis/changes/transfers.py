"""How copies use global memory: their alignment, and the L2 cache."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
from msgspec.structs import replace

from aicore_sim.analysis.changes.loops import allocations
from aicore_sim.analysis.changes.proposal import Proposal, at, heaviest_sites, with_columns, with_work
from aicore_sim.analysis.rows import per_row, rows_of
from aicore_sim.analysis.wording import size_of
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
        f"The kernel moves {size_of(rows.bytes.sum())} through an L2 cache of {size_of(capacity)}. The data loaded at "
        f"{at(run, sites)} is read only once, so let it bypass L2 (SetL2CacheHint with CACHE_MODE_DISABLE)."
    )
    return Proposal("l2-cache", advice, sites, "estimate", functools.partial(_bypassing, once))


def _is_cached_load(template: Instruction) -> bool:
    return isinstance(template.work, Transfer) and not template.work.store and not template.work.bypass_l2


def _misaligned(run: Run, line: int) -> Array:
    """Bursts shorter than a line are left out: padding those would only move more."""
    long = per_row(run, lambda t: isinstance(t.work, Transfer) and t.work.burst_bytes >= line, bool)
    pitch = per_row(run, lambda t: t.work.gm_pitch if isinstance(t.work, Transfer) and t.work.bursts > 1 else 0)
    crooked: Array = long & ((run.events.address % line != 0) | (pitch % line != 0))
    return crooked


def _aligned(line: int, run: Run) -> Run:
    """Offsets double, which makes room to round them and the pitches without one copy running into the next."""
    address, tensor = run.events.address, allocations(run)
    moved = np.isin(tensor, tensor[_misaligned(run, line)])
    templates = [
        with_work(t, replace(t.work, gm_pitch=-(-t.work.gm_pitch // line) * line))
        if isinstance(t.work, Transfer) and t.work.burst_bytes >= line
        else t
        for t in run.templates
    ]
    address = np.where(moved, (address + (address & OFFSET_MASK)) // line * line, address)
    return dataclasses.replace(with_columns(run, address=address), templates=templates)


def _bypassing(tensors: list[int], run: Run) -> Run:
    twins = [
        with_work(t, replace(t.work, bypass_l2=True)) if isinstance(t.work, Transfer) else t for t in run.templates
    ]
    instruction = run.events.instruction + len(twins) * np.isin(allocations(run), tensors)
    edited = with_columns(run, instruction=instruction.astype(np.int32))
    return dataclasses.replace(edited, templates=[*run.templates, *twins])
