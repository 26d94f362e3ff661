"""Spread the work evenly, over the cores that the run used or over all that the chip has."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.loops import Loop, loops_of
from aicore_sim.analysis.changes.proposal import WORTHWHILE, Proposal, at, heaviest_sites, with_work
from aicore_sim.analysis.changes.scaling import scaled
from aicore_sim.analysis.rows import issue_cycles, per_row, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.isa.instruction import ARRIVE, AWAIT, COMPUTE, TRANSFER, Instruction
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK
from aicore_sim.isa.work import CrossSync, Transfer
from aicore_sim.record.run import Run

_MOSTLY = 0.7  # of a core's work must lie in one loop for its trips to be what is dealt out
_PAGE = 4096  # bytes; copies of a stream lie a multiple of this apart, which keeps their alignment


def propose_balance(run: Run) -> Proposal | None:
    core, share = _heaviest(run, run.cores)
    if not 1 < run.cores <= run.chip.cores or share > 1 - 2 * WORTHWHILE:
        return None
    events, busy = run.events, busy_cycles(run)
    sites = heaviest_sites(events.site, busy * np.where(events.core == core, run.cores - 1, -1))
    advice = (
        f"The cores are uneven: core {core} has {1 / share:.1f} times the average work, most at {at(run, sites[:1])}. "
        "Deal the work out evenly, in smaller pieces if need be."
    )
    return Proposal(
        "uneven-cores",
        advice,
        sites,
        "upper bound",
        functools.partial(_dealt_out, core, share, run.cores),
        cores=run.cores,
    )


def propose_more(run: Run) -> Proposal | None:
    cores = run.chip.cores
    core, share = _heaviest(run, cores)
    if run.cores >= cores or share > 1 - 2 * WORTHWHILE:
        return None
    advice = (
        f"The launch uses {run.cores} of the chip's {cores} cores. If the work can be divided further, use them all."
    )
    return Proposal(
        "idle-cores", advice, [], "upper bound", functools.partial(_dealt_out, core, share, cores), cores=cores
    )


def _heaviest(run: Run, cores: int) -> tuple[int, float]:
    """The core with the most work, and the share of that work which each of this many cores would have."""
    rows, events = rows_of(run), run.events
    latency = np.array([cost.latency for cost in run.costs])[events.instruction]
    divisible = per_row(run, lambda t: t.kind == COMPUTE and getattr(t.work, "action", "") != "pipe", bool)
    compute = np.bincount(events.core, latency * divisible + issue_cycles(run), run.cores)
    moved = np.bincount(events.core, rows.bytes, run.cores)
    core = int((compute + moved / run.chip["dma.load_port"]).argmax())
    # The larger share, so that neither bytes nor arithmetic vanish. A core that has neither takes no share of them.
    shares = [load.sum() / cores / load.max() for load in (compute, moved) if load.max() > 0]
    return core, float(max(shares, default=1))


def _dealt_out(core: int, share: float, cores: int, run: Run) -> Run:
    """Every core runs a share of one core's stream, each on its own part of global memory."""
    events = run.events
    meetings = {_meeting(template, run.cores) for template in run.templates}
    with_some = per_row(run, lambda t: isinstance(t.work, CrossSync) and t.work.channel not in meetings, bool)
    lone_signal = (rows_of(run).kind >= ARRIVE) & (len(np.unique(events.core[rows_of(run).kind == ARRIVE])) < run.cores)
    own = events.take((events.core == core) & ~(with_some & (cores != run.cores)) & ~lone_signal)
    one = _share_of(dataclasses.replace(run, events=own, cores=1), share)

    events, rows = one.events, rows_of(one)
    copies = pd.DataFrame({"first": events.address, "last": events.address + per_row(one, _reach)})[
        rows.kind == TRANSFER
    ]
    tensors = copies.groupby(copies["first"].to_numpy() >> ALLOCATION_SHIFT)
    extent, lowest = np.zeros((2, len(events)), np.int64)
    lowest[copies.index] = (
        (tensors["first"].transform("min") & OFFSET_MASK) // _PAGE * _PAGE
    )  # what L2 holds begins at 0
    extent[copies.index] = tensors["last"].transform("max") - tensors["first"].transform("min")
    all_cores = events.take(np.tile(np.arange(len(events)), cores))
    number = np.repeat(np.arange(cores), len(events))
    address = all_cores.address - np.tile(lowest, cores) + number * np.tile(-(-extent // _PAGE) * _PAGE, cores)
    dealt = dataclasses.replace(all_cores, core=number.astype(events.core.dtype), address=address)
    templates = [
        with_work(t, CrossSync(channel, tuple(range(cores)))) if (channel := _meeting(t, run.cores)) else t
        for t in one.templates
    ]
    return dataclasses.replace(one, events=dealt, cores=cores, templates=templates)


def _meeting(template: Instruction, cores: int) -> str | None:
    """Its channel, if it waits for all of the launch's cores."""
    work = template.work
    if template.kind == AWAIT and isinstance(work, CrossSync) and work.members == tuple(range(cores)):
        return work.channel
    return None


def _reach(template: Instruction) -> int:
    work = template.work
    return (work.bursts - 1) * abs(work.gm_pitch) + work.burst_bytes if isinstance(work, Transfer) else 0


def _share_of(run: Run, share: float) -> Run:
    """Fewer trips of the main loop if there are enough of them, and otherwise less data in every instruction."""
    for anchor in loops_of(run):
        loop = Loop(run, anchor)
        if loop.coverage >= _MOSTLY:
            trips = loop.typical_trips
            run, share = loop.shortened(share), trips * share / np.ceil(trips * share - 1e-9)
            break
    if share > 1 - WORTHWHILE:
        return run
    return dataclasses.replace(run, templates=[scaled(t, share, run.chip) or t for t in run.templates])
