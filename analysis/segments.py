"""Cut every pipe's time, from cycle 0 to the run's end, into segments that each have one state and one row."""

from __future__ import annotations

from typing import Final, NamedTuple

import numpy as np

from aicore_sim.analysis.rows import PIPES, issue_cycles, once_per_run, origin_of, per_row, rows_of
from aicore_sim.isa import instruction as isa
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Instruction, S
from aicore_sim.record.run import Run

BUSY: Final = 0
FLAG: Final = 1
BARRIER: Final = 2
AUTO_SYNC: Final = 3
CROSS_CORE: Final = 4
QUEUE_FULL: Final = 5
SCALAR: Final = 6
NOT_ISSUED: Final = 7
FINISHED: Final = 8
STATE_NAMES: Final = (
    "busy",
    "flag",
    "barrier",
    "auto-sync",
    "cross-core",
    "queue-full",
    "scalar",
    "not-issued",
    "finished",
)


class Segments(NamedTuple):
    """Sorted by lane, then time. None is empty, and a lane's segments neither overlap nor leave a gap."""

    lane: Array  # core * PIPES + pipe
    start: Array
    end: Array
    state: Array
    row: Array  # the row that is at work, or holds the pipe, or comes next; -1 on a core that issued nothing

    @property
    def cycles(self) -> Array:
        length: Array = self.end - self.start
        return length

    @property
    def core(self) -> Array:
        return self.lane // PIPES

    @property
    def pipe(self) -> Array:
        return self.lane % PIPES

    def where(self, chosen: Array | slice) -> Segments:
        return Segments(*(column[chosen] for column in self))


def state_of(template: Instruction) -> int:
    """What a pipe is doing while it runs this instruction."""
    if template.kind <= isa.TRANSFER:
        return BUSY
    if template.kind in (isa.ARRIVE, isa.AWAIT):
        return CROSS_CORE
    if origin_of(template) == "auto":
        return AUTO_SYNC
    return FLAG if template.kind in (isa.SET, isa.WAIT) else BARRIER


@once_per_run
def segments_of(run: Run) -> Segments:
    # With the lanes laid end to end on one axis, a single running maximum or search serves them all.
    span = run.cycles + 1
    claims = _oldest_first(_claims(run), span)
    gaps, tails = _unclaimed(run, claims)
    return _sorted([claims, tails, *_blame_scalar_unit(run, gaps, claims, span)], span)


def _claims(run: Run) -> Segments:
    """The intervals in which rows use or hold a pipe, in each lane's order. They may overlap."""
    events, rows = run.events, rows_of(run)
    state = np.where(_winding_down(run), FINISHED, per_row(run, state_of, np.int8)).astype(np.int8)
    number = np.arange(len(events), dtype=np.int32)
    scalar_lane = rows.lane - rows.pipe
    ready = events.issue - events.queued
    signals = ((rows.kind == isa.SET) | (rows.kind == isa.ARRIVE)) & (rows.pipe != S)  # these hold nothing
    phases = [
        Segments(scalar_lane, ready - issue_cycles(run), ready, np.full_like(state, BUSY), number),
        Segments(scalar_lane, ready, events.issue, np.full_like(state, QUEUE_FULL), number),
        Segments(rows.lane, events.start, np.where(signals, events.start, events.end), state, number),
    ]
    phases = [p._replace(start=p.start.clip(0, run.cycles), end=p.end.clip(0, run.cycles)) for p in phases]
    claims = _joined([phase.where(phase.end > phase.start) for phase in phases])
    return claims.where(np.argsort(claims.lane.astype(np.int64) * len(events) + claims.row, kind="stable"))


def _winding_down(run: Run) -> Array:
    """The waits with which a TPipe closes a kernel. They delay nothing, so to call them stalls would mislead."""
    events, row = run.events, np.arange(len(run.events))
    own = ~per_row(run, lambda template: origin_of(template) == "destroy", bool)
    last_own = np.full(run.cores, -1)
    last_own[events.core[own]] = row[own]
    closing: Array = (row > last_own[events.core]) & run.complete
    return closing


def _oldest_first(claims: Segments, span: int) -> Segments:
    """Give each cycle to the oldest unfinished row."""
    offset = claims.lane.astype(np.int64) * span
    taken = np.append(0, np.maximum.accumulate(claims.end + offset))[:-1] - offset
    owned = claims._replace(start=np.maximum(claims.start, taken))
    return owned.where(owned.end > owned.start)


def _unclaimed(run: Run, claims: Segments) -> tuple[Segments, Segments]:
    """The gap before each claim, and each lane's time after its last."""
    same_lane = np.diff(claims.lane, prepend=-1) == 0
    free_from = np.where(same_lane, np.roll(claims.end, 1), 0)
    gaps = Segments(claims.lane, free_from, claims.start, np.full_like(claims.state, NOT_ISSUED), claims.row)

    last_end = np.zeros(run.cores * PIPES, np.int64)
    last_row = np.full(run.cores, -1)
    last_row[run.events.core] = np.arange(len(run.events))
    last_row = np.repeat(last_row, PIPES)  # a pipe that was never used points at its core's last line
    last_end[claims.lane], last_row[claims.lane] = claims.end, claims.row
    lanes = np.flatnonzero(np.isin(np.arange(run.cores * PIPES) % PIPES, rows_of(run).pipes))
    finished = np.full(len(lanes), FINISHED, np.int8)
    tails = Segments(lanes, last_end[lanes], np.full(len(lanes), run.cycles), finished, last_row[lanes])
    return gaps.where(gaps.end > gaps.start), tails


def _holding_back(run: Run, claims: Segments) -> Segments:
    """The scalar unit's stalls, and its work with that of one line joined up."""
    own = claims.where((claims.pipe == S) & (claims.state != FINISHED))
    site, working = run.events.site[own.row], own.state == BUSY
    alike = (np.diff(site, prepend=-1) == 0) & (np.diff(own.lane, prepend=-1) == 0) & (own.start == np.roll(own.end, 1))
    begins = ~(alike & working & np.roll(working, 1))
    own = own._replace(state=np.where(working, SCALAR, own.state).astype(np.int8))
    return own.where(begins)._replace(end=own.end[np.roll(begins, -1)])


def _blame_scalar_unit(run: Run, gaps: Segments, claims: Segments, span: int) -> list[Segments]:
    """A pipe that starves takes its cause and row from what the scalar unit is doing, which is the real one."""
    stalls = _holding_back(run, claims)
    if not len(stalls.lane):
        return [gaps]
    stall_offset, gap_offset = stalls.core.astype(np.int64) * span, gaps.core.astype(np.int64) * span
    first = np.searchsorted(stalls.end + stall_offset, gaps.start + gap_offset, "right")
    counts = np.searchsorted(stalls.start + stall_offset, gaps.end + gap_offset) - first
    place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    gap, stall = gaps.where(np.repeat(np.arange(len(counts)), counts)), stalls.where(np.repeat(first, counts) + place)
    blamed = stall._replace(lane=gap.lane, start=np.maximum(gap.start, stall.start), end=np.minimum(gap.end, stall.end))
    before = gap._replace(start=np.where(place > 0, np.roll(blamed.end, 1), gap.start), end=blamed.start)
    last_stall_end = stalls.end[(first + counts - 1).clip(0)]
    return [blamed, before, gaps._replace(start=np.where(counts > 0, last_stall_end, gaps.start))]


def _joined(parts: list[Segments]) -> Segments:
    return Segments(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _sorted(parts: list[Segments], span: int) -> Segments:
    segments = _joined([part.where(part.end > part.start) for part in parts])
    return segments.where(np.argsort(segments.lane.astype(np.int64) * span + segments.start, kind="stable"))


@once_per_run
def state_cycles(run: Run) -> Array:
    """Cycles by core, pipe and state."""
    segments, states = segments_of(run), len(STATE_NAMES)
    totals = np.bincount(segments.lane * states + segments.state, segments.cycles, run.cores * PIPES * states)
    return totals.astype(np.int64).reshape(run.cores, PIPES, states)


@once_per_run
def busy_cycles(run: Run) -> Array:
    """The cycles of its own pipe that each row of work owns. Time spent issuing it is not among them."""
    events, rows = run.events, rows_of(run)
    work = rows.by_lane[rows.is_work[rows.by_lane]]
    start, end = events.start[work].clip(0, run.cycles), events.end[work].clip(0, run.cycles)
    owned = _oldest_first(Segments(rows.lane[work], start, end, work, work), run.cycles + 1)
    return np.bincount(owned.row, owned.cycles, len(events)).astype(np.int64)


@once_per_run
def awaited_rows(run: Run) -> Array:
    """For each sync row, the work that it waits for (or the set itself, where no work precedes that); else -1."""
    rows, blocker = rows_of(run), run.events.blocker
    target = np.where(blocker >= 0, blocker, rows.setter)
    # A set may itself have waited for a row on its pipe; otherwise the work just before it is what it announces.
    work = np.where(rows.is_work[blocker] & (blocker >= 0), blocker, rows.previous(rows.is_work))
    # On a pipe that has had no work, it waited for the scalar unit to get that far.
    row, core = np.arange(len(work)), run.events.core
    latest = np.maximum.accumulate(np.where(rows.is_work & (rows.pipe == S), row, 0))
    latest = np.where((core[latest] == core) & rows.is_work[latest], latest, row)
    work = np.where(rows.is_work, row, np.where(work < 0, latest, work))
    return np.where(target >= 0, work[target], -1)


def awaited(run: Run, segments: Segments) -> Array:
    """The row that each segment waits for, or -1."""
    waiting = (segments.state >= FLAG) & (segments.state <= CROSS_CORE)
    return np.where(waiting, np.append(awaited_rows(run), -1)[segments.row], -1)


def core_ends(run: Run) -> Array:
    """The cycle at which each core finishes."""
    ends = np.zeros(run.cores, np.int64)
    np.maximum.at(ends, run.events.core, run.events.end)
    return ends.clip(max=run.cycles)


def slowest_core(run: Run) -> int:
    return int(core_ends(run).argmax()) if run.cores else 0


def cycles_between(segments: Segments, lanes: Array, edges: Array) -> Array:
    """How many cycles of these segments fall between neighbouring edges: a row for each lane."""
    if not len(segments.lane):
        return np.zeros((len(lanes), len(edges) - 1))
    span = float(max(segments.end.max(), edges[-1]) + 1)
    starts, lengths = segments.start + segments.lane * span, segments.cycles
    times = edges[None, :] + np.asarray(lanes)[:, None] * span
    last = (np.searchsorted(starts, times, "right") - 1).clip(0)
    so_far = (np.cumsum(lengths) - lengths)[last] + (times - starts[last]).clip(0, lengths[last])
    cycles: Array = np.diff(so_far, axis=1)
    return cycles
