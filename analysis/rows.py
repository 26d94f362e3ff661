"""A run's rows with their templates' facts spread beside them: the base of every table."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import AICPU, GM, PIPE_NAMES, SET, TRANSFER, UB, WAIT, Instruction
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import Sync, Transfer
from aicore_sim.record.run import Run

PIPES = len(PIPE_NAMES)
_Result = TypeVar("_Result")


def once_per_run(derive: Callable[[Run], _Result]) -> Callable[[Run], _Result]:
    """Keep a result for as long as its run lives. The result must not refer to the run, nor be changed."""
    results: weakref.WeakKeyDictionary[Run, _Result] = weakref.WeakKeyDictionary()

    @functools.wraps(derive)
    def cached(run: Run) -> _Result:
        if not isinstance(run, Run):
            raise TypeError(f"expected a Run, not {type(run).__name__}; Run.load(path) opens a saved one")
        if run not in results:
            results[run] = derive(run)
        return results[run]

    return cached


def per_row(run: Run, fact: Callable[[Instruction], Any], dtype: Any = np.int64) -> Array:
    """A fact about each row's template."""
    facts: Array = np.array([fact(template) for template in run.templates], dtype)[run.events.instruction]
    return facts


def origin_of(template: Instruction) -> str:
    return template.work.origin if isinstance(template.work, Sync) else ""


def bytes_of(template: Instruction) -> int:
    return template.work.bursts * template.work.burst_bytes if isinstance(template.work, Transfer) else 0


def ub_start(template: Instruction) -> int:
    return next((access.start for access in template.accesses if access.space == UB), -1)


class Rows:
    """What follows from the stream alone, so it also holds for an edited stream that is not yet timed."""

    def __init__(self, run: Run) -> None:
        self._events = run.events
        self.pipe = per_row(run, lambda template: template.pipe, np.int8)
        self.kind = per_row(run, lambda template: template.kind, np.int8)
        self.bytes = per_row(run, bytes_of)
        self.is_work = self.kind <= TRANSFER
        self.lane = run.events.core.astype(np.int32) * PIPES + self.pipe  # one pipe of one core
        self.pipes = tuple(range(PIPES if (self.pipe == AICPU).any() else AICPU))

    @functools.cached_property
    def by_lane(self) -> Array:
        """Row numbers, lane by lane, in program order."""
        return np.argsort(self.lane, kind="stable")

    def previous(self, among: Array | None = None) -> Array:
        """For each row, the nearest earlier row in its lane (of those marked), or -1."""
        order = self.by_lane
        places = np.arange(len(order))
        latest = np.maximum.accumulate(places if among is None else np.where(among[order], places, -1))
        return self._within_lane(np.append(-1, latest)[:-1])

    def following(self, among: Array) -> Array:
        """For each row, the nearest later marked row in its lane, or -1."""
        count = len(among)
        soonest = np.minimum.accumulate(np.where(among[self.by_lane], np.arange(count), count)[::-1])[::-1]
        places = np.append(soonest, count)[1:]
        return self._within_lane(np.where(places < count, places, -1))

    def _within_lane(self, places: Array) -> Array:
        order = self.by_lane
        found = np.empty(len(order), np.int64)
        found[order] = np.where((places >= 0) & (self.lane[order[places]] == self.lane[order]), order[places], -1)
        return found

    @functools.cached_property
    def setter(self) -> Array:
        """For each wait, the set that raises its token; -1 for other rows, and for a wait that has no set."""
        events = self._events
        key = events.address * (1 << 15) + events.core
        sets, waits = np.flatnonzero(self.kind == SET), np.flatnonzero((self.kind == WAIT) & (events.address >= 0))
        found = np.full(len(key), -1)
        if len(sets):
            sets = sets[np.argsort(key[sets], kind="stable")]
            nearest = sets[np.searchsorted(key[sets], key[waits]).clip(max=len(sets) - 1)]
            found[waits] = np.where(key[nearest] == key[waits], nearest, -1)
        return found


rows_of = once_per_run(Rows)
issue_cycles = once_per_run(Run.issue_cycles)


@once_per_run
def allocations(run: Run) -> Array:
    """The allocation that each copy reaches; 0 for other rows."""
    return np.where(rows_of(run).kind == TRANSFER, run.events.address >> ALLOCATION_SHIFT, 0)


def read_only(run: Run) -> Array:
    """The copies from a tensor that nothing writes."""
    writes = per_row(run, lambda t: any(access.space == GM and access.write for access in t.accesses), bool)
    marked: Array = (allocations(run) > 0) & ~np.isin(allocations(run), run.events.address[writes] >> ALLOCATION_SHIFT)
    return marked


def pipe_names(pipes: Array) -> Array:
    """-1 gives an empty name."""
    names: Array = np.array([*PIPE_NAMES, ""], object)[pipes]
    return names
