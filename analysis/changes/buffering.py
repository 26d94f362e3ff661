"""One more buffer: let a buffer be refilled one tile earlier."""

from __future__ import annotations

import functools

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.proposal import PASS_AT_ONCE, Basis, Proposal, at, with_columns
from aicore_sim.analysis.memory import free_bytes
from aicore_sim.analysis.names import buffer_names
from aicore_sim.analysis.rows import origin_of, per_row, rows_of, ub_start
from aicore_sim.analysis.wording import listed, size_of
from aicore_sim.isa.instruction import MTE2, MTE3, TRANSFER, V
from aicore_sim.record.run import Buffer, Run


def propose(run: Run) -> Proposal | None:
    return _propose_second(run) or _propose_third(run)


def _propose_second(run: Run) -> Proposal | None:
    waits = _reuse_waits(run, 1)
    if not len(waits):
        return None
    single = _reused_buffers(run, waits, 1)
    sites, wait_sites = [buffer.site for buffer in single], waits["site"].drop_duplicates().tolist()
    if waits["queued"].all():
        remedy = f"Give {_named(run, single)} two buffers instead of one"
    else:
        remedy = "Keep two of each buffer that is loaded or stored, and alternate them, each with its own event id"
    advice = f"A single buffer makes each tile wait at {at(run, wait_sites[:1])} for the one before. {remedy}"
    extra, free = sum(buffer.size for buffer in single), free_bytes(run)
    if extra > free:
        advice += f"; that takes {size_of(extra)} more and only {size_of(free)} is free, so shrink the tiles first."
    else:
        advice += f"; that takes {size_of(extra)} more, and {size_of(free)} is free." if extra else "."
    basis: Basis = "upper bound" if extra > free else "estimate"
    return Proposal("single-buffer", advice, [*sites, *wait_sites], basis, functools.partial(_one_more, 1))


def _propose_third(run: Run) -> Proposal | None:
    waits = _reuse_waits(run, 2)
    double = _reused_buffers(run, waits, 2) if len(waits) else []
    extra, free = sum(buffer.size for buffer in double), free_bytes(run)
    positions = [buffer.position for buffer in double]
    # Each live buffer of a position holds one of its event ids.
    if not 0 < extra <= free or 3 * max(map(positions.count, positions)) > run.chip["sync.event_ids"]:
        return None
    sites = [buffer.site for buffer in double]
    advice = (
        f"Two buffers do not hide the copies' latency. Give {_named(run, double)} a third; that takes "
        f"{size_of(extra)} more, and {size_of(free)} is free."
    )
    return Proposal("few-buffers", advice, sites, "estimate", functools.partial(_one_more, 2))


def _named(run: Run, buffers: list[Buffer]) -> str:
    by_buffer = dict(zip(run.buffers, buffer_names(run), strict=True))
    names, where = [by_buffer[buffer] for buffer in buffers], at(run, [buffer.site for buffer in buffers])
    return f"{listed(names, 6)} ({where})" if all(names) and len(set(names)) == len(names) else f"each queue at {where}"


def extra_bytes(run: Run) -> int:
    """What doubling the single buffers would take."""
    waits = _reuse_waits(run, 1)
    return sum(buffer.size for buffer in _reused_buffers(run, waits, 1)) if len(waits) else 0


def _one_more(count: int, run: Run) -> Run:
    """With one more buffer, each wait for a free one needs only what the wait before it needed."""
    waits, tokens = _reuse_waits(run, count), run.events.address.copy()
    tokens[waits["row"]] = waits.groupby(["core", "pipe", "buffer", "turn"])["token"].shift(fill_value=PASS_AT_ONCE)
    return with_columns(run, address=tokens)


def _is_queue(buffer: Buffer) -> bool:
    return buffer.owner.startswith("TQue")


def _reuse_waits(run: Run, count: int) -> pd.DataFrame:
    """The waits that keep a tile from overwriting the tile ``count`` before it."""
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
            "buffer": per_row(run, ub_start)[copy[chosen]],
            "queued": origin[chosen] > 0,
        }
    )
    waits["turn"] = waits.groupby(["copy", "pipe"]).cumcount()  # several buffers may be claimed before one copy
    queue = np.full(len(waits), -1)
    for start, size in sorted({(b.start, b.size * count) for b in run.buffers if b.count == count and _is_queue(b)}):
        queue[waits["buffer"].between(start, start + size - 1).to_numpy()] = start
    # Flags written by hand name no queue, so a single buffer shows as a line that always guards the same address.
    by_line = waits.groupby(["core", "pipe", "site"])
    never_alternates = (by_line["buffer"].transform("nunique") == 1) & (by_line["row"].transform("size") > 1)
    waits["buffer"] = np.where(waits["queued"], queue, waits["buffer"])
    return waits[np.where(waits["queued"], queue >= 0, never_alternates & (count == 1))]


def _reused_buffers(run: Run, waits: pd.DataFrame, count: int) -> list[Buffer]:
    """On the core with the most such waits: the buffers of ``count`` slots that are copied to or from repeatedly."""
    core = int(waits["core"].mode().iloc[0])
    copies = np.flatnonzero((rows_of(run).kind == TRANSFER) & (run.events.core == core))
    places, uses = np.unique(per_row(run, ub_start)[copies], return_counts=True)
    reused, by_hand = places[uses > 1], not waits["queued"].all()
    return [
        buffer
        for buffer in run.buffers
        if buffer.core == core
        and buffer.count == count
        and (_is_queue(buffer) or (by_hand and buffer.owner != "TBufPool"))
        and ((reused >= buffer.start) & (reused < buffer.start + buffer.size)).any()
    ]
