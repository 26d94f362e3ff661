"""The same instruction over more, or less, data."""

from __future__ import annotations

import math

import numpy as np
from msgspec.structs import replace

from aicore_sim.analysis.changes.proposal import with_work
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.reg.function import REGISTER_BYTES, RESULT_SLOTS, FunctionWork
from aicore_sim.isa.work import BLOCK, Transfer, VectorWork, Work

_BANK_PERIOD = 512  # bytes; keeping an address's remainder keeps a layout that was staggered on purpose
_MAX_STEPS = 1 << 16  # of a lengthened register function; beyond it, the function is called several times instead


def scaled(
    template: Instruction, factor: float, chip: Chip, step: int | None = None, spread: int = 1
) -> Instruction | None:
    """None if one instruction cannot do that. ``step`` is how far apart in global memory the copies to be merged
    begin, and ``spread`` how much further apart the buffers come to lie."""
    work: Work | None = template.work
    if isinstance(work, Transfer):
        work = _transfer(work, factor, step)
    elif isinstance(work, VectorWork):
        work = _vector(work, factor, spread, chip)
    elif isinstance(work, FunctionWork):
        work = _function(work, factor)
    else:
        return None
    return None if work is None else with_work(template, work)


def _transfer(work: Transfer, factor: float, step: int | None) -> Transfer | None:
    if step == 0:  # the same bytes each trip, such as weights
        return work
    if step == work.burst_bytes or (step is None and work.bursts == 1):
        size = min(math.ceil(work.burst_bytes * factor / BLOCK) * BLOCK, work.burst_bytes * math.ceil(factor))
        return replace(work, burst_bytes=size, gm_pitch=work.gm_pitch if work.bursts > 1 else size)
    if step is None or step == work.bursts * work.gm_pitch:
        return replace(work, bursts=math.ceil(work.bursts * factor))
    if work.bursts == 1 and step > work.burst_bytes:
        return replace(work, bursts=int(factor), gm_pitch=step)
    return None


def _vector(work: VectorWork, factor: float, spread: int, chip: Chip) -> VectorWork:
    active = math.ceil(work.active * factor)
    repeats = math.ceil(work.repeats * factor if work.form == "normal" else active / work.lanes)
    streams = tuple(
        replace(s, address=(s.address * spread - s.address % _BANK_PERIOD * (spread - 1)) % chip.ub_size)
        for s in work.streams
    )
    if repeats > work.repeats == 1 and work.form != "normal":  # a short call touched only some blocks of its repeat
        widest = max((stream.blocks for stream in streams), default=1)
        streams = tuple(replace(stream, blocks=max(stream.blocks * 8 // max(widest, 1), 1)) for stream in streams)
    return replace(work, repeats=max(repeats, 1), active=active, streams=streams)


def _function(work: FunctionWork, factor: float) -> FunctionWork | None:
    """The executed steps are laid end to end, each copy on the data after the last, and cut off at a trip's start."""
    body, copies = work.body, math.ceil(factor)
    count = len(body.order)
    if not count or count * factor > max(_MAX_STEPS, count):
        return None
    order, copy = np.tile(body.order, copies), np.repeat(np.arange(copies), count)
    cuts = np.flatnonzero(np.isin(order, [loop.first for loop in body.loops]))
    length = int(min(cuts[cuts >= max(count * factor, len(body.steps))], default=len(order)))
    sources = np.tile(body.sources, (copies, 1))
    sources = np.where(sources >= 0, sources + (copy * count * RESULT_SLOTS)[:, None], sources)
    reach = -(-int(body.offsets.max() + 1) // REGISTER_BYTES) * REGISTER_BYTES
    offsets = np.tile(body.offsets, copies) + copy * reach * np.array([step.size > 0 for step in body.steps])[order]
    arrays = {
        "order_bytes": order,
        "source_bytes": sources,
        "offset_bytes": offsets,
        "lane_bytes": np.tile(body.active_bytes, copies),
    }
    return replace(work, body=replace(body, **{name: a[:length].astype("<i4").tobytes() for name, a in arrays.items()}))
