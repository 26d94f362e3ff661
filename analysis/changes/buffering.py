"""Double buffering: let a buffer be refilled one tile earlier."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.proposal import PASS_AT_ONCE, Proposal, at, with_columns
from aicore_sim.analysis.memory import free_bytes
from aicore_sim.analysis.rows import origin_of, per_row, rows_of
from aicore_sim.analysis.wording import size_of
from aicore_sim.isa.instruction import MTE2, MTE3, TRANSFER, UB, Instruction, V
from aicore_sim.record.run import Buffer, Run


def propose(run: Run) -> Proposal | None:
    waits = _reuse_waits(run)
    if not len(waits):
        return None
    single = _single_buffers(run, waits)
    sites = list(dict.fromkeys(buffer.site for buffer in single))
    wait_sites = waits["site"].drop_duplicates().tolist()
    if waits["queued"].all():
        remedy = f"Give each queue at {at(run, sites)} two buffers instead of one"
    else:
        remedy = (
            "Keep two copies of each buffer that is loaded or stored, and alternate them, each with its own event id"
        )
    advice = f"A single buffer makes each tile wait at {at(run, wait_sites)} for the one before. {remedy}"
    extra, free = sum(buffer.size for buffer in single), free_bytes(run)
    if extra > free:
        advice += f"; that takes {size_of(extra)} more and {size_of(free)} is free, so shrink the tiles first."
    else:
        advice += f"; that takes {size_of(extra)} more, and {size_of(free)} is free."
    basis = "upper bound" if extra > free else "estimate"
    return Proposal("single-buffer", advice, [*sites, *wait_sites], basis, _doubled)


def extra_bytes(run: Run) -> int:
    """What doubling the single buffers would take."""
    waits = _reuse_waits(run)
    return sum(buffer.size for buffer in _single_buffers(run, waits)) if len(waits) else 0


def _doubled(run: Run) -> Run:
    """With a second buffer, each wait for a free one needs only what the wait before it needed."""
    waits, tokens = _reuse_waits(run), run.events.address.copy()
    tokens[waits["row"]] = waits.groupby(["core", "pipe", "buffer", "turn"])["token"].shift(fill_value=PASS_AT_ONCE)
    return with_columns(run, address=tokens)


def _ub_start(template: Instruction) -> int:
    return next((access.start for access in template.accesses if access.space == UB), -1)


def _reuse_waits(run: Run) -> pd.DataFrame:
    """The waits that keep one and the same buffer from being overwritten, tile after tile."""
    rows, events = rows_of(run), run.events
    source = np.where(rows.setter >= 0, rows.pipe[rows.setter], -1)
    before_load = (rows.pipe == MTE2) & ((source == V) | (source == MTE3))
    after_store = (rows.pipe == V) & (source == MTE3)
    is_copy = rows.kind == TRANSFER
    copy = np.where(before_load, rows.following(is_copy), rows.previous(is_copy)[rows.setter])
    origin = per_row(run, lambda template: {"alloc": 1, "destroy": -1}.get(origin_of(template), 0), np.int8)
    chosen = np.flatnonzero((before_load | after_store) & (copy >= 0) & (origin >= 0))
    waits = pd.DataFrame(
        {
            "row": chosen,
            "core": events.core[chosen],
            "pipe": rows.pipe[chosen],
            "site": events.site[chosen],
            "token": events.address[chosen],
            "copy": copy[chosen],
            "buffer": per_row(run, _ub_start)[copy[chosen]],
            "queued": origin[chosen] > 0,
        }
    )
    waits["turn"] = waits.groupby(["copy", "pipe"]).cumcount()  # several buffers may be claimed before one copy
    places = waits["buffer"].unique()
    queues = {(b.start, b.size) for b in run.buffers if b.count == 1 and b.owner.startswith("TQue")}
    in_single_queue = [place for place in places if any(0 <= place - start < size for start, size in queues)]
    never_alternates = waits.groupby(["core", "pipe", "site"])["buffer"].transform("nunique") == 1
    repeats = waits.groupby(["core", "pipe", "site"])["row"].transform("size") > 1
    return waits[np.where(waits["queued"], waits["buffer"].isin(in_single_queue), never_alternates & repeats)]


def _single_buffers(run: Run, waits: pd.DataFrame) -> list[Buffer]:
    """On the core with the most such waits: the buffers of one slot that are copied to or from more than once."""
    core = int(waits["core"].mode().iloc[0])
    copies = np.flatnonzero((rows_of(run).kind == TRANSFER) & (run.events.core == core))
    places, counts = np.unique(per_row(run, _ub_start)[copies], return_counts=True)
    reused = places[counts > 1]
    return [
        buffer
        for buffer in run.buffers
        if buffer.core == core
        and buffer.count == 1
        and buffer.owner != "TBufPool"
        and (buffer.owner.startswith("TQue") or not waits["queued"].all())
        and ((reused >= buffer.start) & (reused < buffer.start + buffer.size)).any()
    ]
