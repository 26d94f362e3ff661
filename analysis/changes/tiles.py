"""Fewer, larger copies and vector calls."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.buffering import extra_bytes
from aicore_sim.analysis.changes.loops import Anchor, Loop
from aicore_sim.analysis.changes.proposal import WORTHWHILE, Basis, Proposal, at
from aicore_sim.analysis.changes.reductions import gives_one_value
from aicore_sim.analysis.changes.scalar import scalar_waits
from aicore_sim.analysis.memory import free_bytes, touched_blocks
from aicore_sim.analysis.names import tensor_names
from aicore_sim.analysis.rows import allocations, per_row, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.analysis.wording import size_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import TRANSFER, UB, Instruction
from aicore_sim.isa.work import BLOCK, REPEAT, VectorWork
from aicore_sim.record.run import Run

_AMPLE_BYTES = 16 << 10  # a copy's fixed cost no longer shows at this size
_SHORT_CALL_BYTES = 4 * REPEAT
_TILES_TO_OVERLAP = 4  # fewer would leave the pipes nothing to do side by side
_MAX_ANCHORS = 8
_REGULAR = 0.8  # the share of trips that must step alike through memory


class _Merge(NamedTuple):
    anchor: Anchor
    size: int  # of the anchor's data, before
    factor: int
    grow: bool  # whether the buffers must grow; otherwise the trips already fill one buffer side by side
    waits: bool  # whether each trip waits for a value, which a real, larger tile may still do for every row
    in_turn: bool  # whether a trip reduces its tile to one value, so that no vector call can span two tiles


def propose_copies(run: Run, stream: Run) -> Proposal | None:
    rows = rows_of(run)
    small = (rows.kind == TRANSFER) & (rows.bytes <= _AMPLE_BYTES // 2) & (rows.bytes > 0)
    anchors = list(_anchors(run, small, rows.bytes))
    merges = _plan(stream, anchors, may_grow=True)
    if not merges:
        return None
    first = merges[0]
    sites = [anchor.site for anchor, size in anchors if first.grow or anchor in [merge.anchor for merge in merges]]
    larger = f"({size_of(first.size * first.factor)} a copy)"
    if first.in_turn:
        remedy = f"Copy {first.factor} rows at once {larger}, and work on each in turn; they still fit"
    elif first.grow:
        remedy = f"Make the tiles {first.factor} times as large {larger}; they still fit"
    else:
        remedy = f"Move {first.factor} of them with one copy, with a block count and strides if they are not adjacent"
    what = "".join(f" of {name}" for name in tensor_names(run, np.array([first.anchor.allocation])) if name)
    advice = f"Each copy{what} at {at(run, sites[:1])} moves only {size_of(first.size)}, for a fixed cost. {remedy}."
    basis: Basis = "upper bound" if any(merge.waits and not merge.in_turn for merge in merges) else "estimate"
    return Proposal("small-transfers", advice, sites, basis, functools.partial(_merged, merges))


def propose_calls(run: Run, stream: Run) -> Proposal | None:
    """``stream`` is the run's, or a shorter one like it."""
    size = per_row(run, _vector_bytes)
    merges = _plan(stream, list(_anchors(run, (size > 0) & (size <= _SHORT_CALL_BYTES), size)), may_grow=False)
    if not merges:
        return None
    sites = [merge.anchor.site for merge in merges]
    advice = (
        f"The loop at {at(run, sites)} makes vector calls on {size_of(merges[0].size)} each, and every call pays "
        f"its fixed cost. If the trips are independent, cover {merges[0].factor} with one call, by a larger count or "
        "by repeats with strides."
    )
    return Proposal("short-calls", advice, sites, "upper bound", functools.partial(_merged, merges))


def _vector_bytes(template: Instruction) -> int:
    work = template.work
    return work.active * REPEAT // max(work.lanes, 1) if isinstance(work, VectorWork) else 0


def _ub_place(template: Instruction) -> int:
    """Tells apart the places in the unified buffer at which one line works."""
    return max((access.start for access in template.accesses if access.space == UB), default=0)


def _anchors(run: Run, small: Array, size: Array) -> Iterator[tuple[Anchor, int]]:
    """Where small instructions take a noticeable time, the most frequent first, each with its usual size."""
    columns = {"site": run.events.site, "allocation": allocations(run), "size": size, "busy": busy_cycles(run)}
    table = pd.DataFrame({name: column[small] for name, column in columns.items()})
    if table["busy"].sum() < WORTHWHILE * run.cycles * run.cores:
        return
    table = table.groupby(["site", "allocation"], as_index=False).agg(size=("size", "median"), calls=("size", "size"))
    for site, allocation, usual, _ in table.nlargest(_MAX_ANCHORS, "calls").to_numpy(np.int64).tolist():
        yield Anchor(site, allocation), usual


def _plan(run: Run, anchors: list[tuple[Anchor, int]], may_grow: bool) -> list[_Merge]:
    """Merging one anchor's loop enlarges all that is in it, so each anchor is judged on the stream left by the last."""
    room = _room(run) if may_grow and anchors else 1
    merges: list[_Merge] = []
    templates = len(run.templates)
    for anchor, size in anchors:
        marked = anchor.rows(run)
        if (run.events.instruction[marked] >= templates).any():
            continue
        loop = Loop(run, anchor)
        starts = loop.first_rows[(loop.trips > 1) & (loop.trip > 0)]
        if not len(starts) or not _steps_evenly(run, loop):
            continue
        trips = loop.typical_trips
        one_pass = loop.first_rows[(loop.trips == loop.trips.max())][: loop.trips.max()]
        places = {_ub_place(run.templates[number]) for number in np.unique(run.events.instruction[one_pass])}
        # Ping-pong buffers differ from trip to trip too, so a loop must have more trips than that to tell.
        grow = len(places) < len(one_pass) or len(one_pass) <= 2 or loop.copies_to_one_place()
        factor = min(room, -(-_AMPLE_BYTES // size), trips // _TILES_TO_OVERLAP) if grow else trips
        if factor >= 2:
            waits = loop.holds(scalar_waits(run))
            in_turn = grow and loop.holds(per_row(run, gives_one_value, bool))
            merges.append(_Merge(anchor, size, 1 << factor.bit_length() - 1 if grow else factor, grow, waits, in_turn))
            run = loop.merged(merges[-1].factor, grow, in_turn)
    return merges


def _room(run: Run) -> int:
    """How many times as large the tiles can be, with a second buffer where there is one. Padding need not grow."""
    touched = int(touched_blocks(run).sum(axis=1).max(initial=0)) * BLOCK
    return (free_bytes(run) + touched) // max(touched + extra_bytes(run), 1)


def _steps_evenly(run: Run, loop: Loop) -> bool:
    """Copies from scattered addresses, as in a table look-up, cannot be merged."""
    steps = np.diff(run.events.address[loop.first_rows])[loop.trip[1:] > 0]
    values, counts = np.unique(steps, return_counts=True)
    is_copy = rows_of(run).kind[loop.first_rows[loop.trips.argmax()]] == TRANSFER
    return bool(counts.max() >= _REGULAR * len(steps) and (values[counts.argmax()] > 0 or not is_copy))


def _merged(merges: list[_Merge], run: Run) -> Run:
    for merge in merges:
        loop = Loop(run, merge.anchor)
        run = loop.merged(merge.factor, merge.grow, merge.in_turn) if loop.body_size else run
    return run
