"""Time a long stream on a miniature of it: some of its cores, with their loops cut short.

The cores that stay get their share of what all cores use. The critical path of the miniature is then added up with a
weight on each row, which is how many rows of the whole it stands for. A miniature is used only if it gives the cycles
that the run was recorded at.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
import numpy as np

from aicore_sim.analysis.changes.loops import Loop, loops_of
from aicore_sim.analysis.changes.proposal import with_chip, with_columns, without_rows
from aicore_sim.analysis.path import START_UP, path_of
from aicore_sim.analysis.rows import rows_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.work import CrossSync
from aicore_sim.launcher import retime
from aicore_sim.record.caches import Caches
from aicore_sim.record.run import Run

_LEAST_ROWS, _ROWS_PER_TIMED_ROW = 10_000, 80  # a miniature's size is the larger that these give
_WHOLE_UP_TO = 3  # miniatures; a shorter stream is timed whole
_EDITED = 8  # miniatures; edits work on a stream this long, which leaves them trips to merge
_PAIRS = 4  # of cores; the two of an AI core share a path to memory
_LEAST_TRIPS, _EDGE_TRIPS = 16, 4  # at each end of a loop, the pipes fill and drain
_TOLERANCE = 0.04
_SHARED = ("l2.bandwidth", "hbm.bandwidth")


class Trial(NamedTuple):
    run: Run  # as it was timed
    weights: Array  # for each step of its critical path
    cycles: int  # of the whole


class Timer:
    """Times changed versions of one run."""

    def __init__(self, recorded: Run) -> None:
        self._rows = max(_LEAST_ROWS, recorded.instructions // _ROWS_PER_TIMED_ROW)
        self.run, self._scale = recorded, 1.0
        for drops_cores in (True, False) if recorded.instructions > _WHOLE_UP_TO * self._rows else ():
            self._drops_cores = drops_cores
            self.stream, self._site_weights = self._reduced(recorded)
            trial = self.time(lambda run: run)
            if trial.run.complete and abs(trial.cycles / recorded.cycles - 1) <= _TOLERANCE:
                self._scale, self.timed_rows = recorded.cycles / trial.cycles, trial.run.instructions
                return
        # A run from another release, or from a what-if, was timed otherwise. Gains measured against it would be false.
        self.run = self.stream = retime(recorded)
        self._rows, self.timed_rows = 0, recorded.instructions

    def time(self, edit: Callable[[Run], Run], ideal: Collection[str] = (), all_cores: bool = False) -> Trial:
        """``all_cores`` is for an edit that deals the work out anew."""
        if not self._rows:
            timed = retime(edit(self.stream), ideal=ideal)
            return Trial(timed, np.ones(1), timed.cycles)
        stream, by_site = self._reduced(edit(self.run)) if all_cores else (edit(self.stream), self._site_weights)
        short, by_row = _shortened(stream, self._rows)
        timed = retime(_without_unused_templates(short), ideal=ideal)
        path = path_of(timed)
        weights = np.where(path.activity == START_UP, 1, (by_row * by_site[timed.events.site])[path.row]) * self._scale
        return Trial(timed, weights, round(float(path.cycles @ weights)))

    def _reduced(self, run: Run) -> tuple[Run, Array]:
        """The stream that edits work on. They move rows about, so its weights go by site."""
        few = _few_cores(run) if self._drops_cores else run
        short = _shortened(few, _EDITED * self._rows)[0]
        before, after = (np.bincount(each.events.site, minlength=len(run.sites)) for each in (few, short))
        return short, before.clip(1) / after.clip(1)


def _few_cores(run: Run) -> Run:
    """Pairs of cores, from the busiest down at even steps, with the blocks that follow on them."""
    events, chip, moved = run.events, run.chip, rows_of(run).bytes
    active = min(run.cores, chip.cores)
    if active < 4 * _PAIRS or any(isinstance(template.work, CrossSync) for template in run.templates):
        return run
    wave, physical = np.divmod(np.arange(run.cores), active)
    load = np.bincount(physical[events.core] // 2, 1 + moved / 1024, -(-active // 2))
    pairs = np.argsort(-load, kind="stable")[np.arange(_PAIRS) * len(load) // _PAIRS]
    kept = np.isin(physical // 2, pairs)
    rows, count = kept[events.core], int(kept[wave == 0].sum())
    share = moved[rows].sum() / moved.sum() if moved[rows].any() else count / active
    changes = {name: chip[name] * share for name in _SHARED} | {"core.count": count}
    changes["launch.start_cycles_per_core"] = chip["launch.start_cycles_per_core"] * (active - 1) / (count - 1)
    changes["l2.line_service"] = chip["l2.line_service"] * active / count
    few = dataclasses.replace(
        events.take(rows), core=(np.cumsum(kept) - 1)[events.core[rows]].astype(events.core.dtype)
    )
    numbers = {core: number for number, core in enumerate(np.flatnonzero(kept).tolist())}
    buffers = [msgspec.structs.replace(b, core=numbers[b.core]) for b in run.buffers if b.core in numbers]
    small = dataclasses.replace(run, events=few, cores=int(kept.sum()), chip=chip.replace(changes), buffers=buffers)
    return _with_l2_to_match(small, run)


def _shortened(run: Run, rows: int) -> tuple[Run, Array]:
    """A stream of about this many rows if its loops allow that, and the weight of each row."""
    short, weights = run, np.ones(run.instructions)
    for anchor in loops_of(run) if run.instructions > 1.5 * rows else ():
        loop = Loop(short, anchor)
        outside = short.instructions * (1 - loop.coverage)
        share = max(rows - outside, rows * loop.coverage) / max(short.instructions - outside, 1)
        kept = np.minimum(loop.trips, np.maximum(np.ceil(loop.trips * share), _LEAST_TRIPS))
        place = loop.trip - (loop.trips - kept)  # the last trips stay, as they run on into what follows the loop
        if loop.coverage < 0.1 or (place >= 0).all():
            continue
        steady = (place >= _EDGE_TRIPS) & (place < kept - _EDGE_TRIPS)
        stands_for = np.where(steady, 1 + (loop.trips - kept) / (kept - 2 * _EDGE_TRIPS).clip(1), 1)
        weights = (weights * stands_for[loop.piece])[place[loop.piece] >= 0]
        short = without_rows(short, place[loop.piece] < 0)
        if short.instructions <= 1.5 * rows:
            break
    return _with_l2_to_match(short, run), weights


def _without_unused_templates(run: Run) -> Run:
    """Each one costs a call of its timing model."""
    used, instruction = np.unique(run.events.instruction, return_inverse=True)
    templates = [run.templates[number] for number in used]
    return dataclasses.replace(with_columns(run, instruction=instruction.astype(np.int32)), templates=templates)


def _with_l2_to_match(part: Run, whole: Run) -> Run:
    """Where the whole may fill L2, the part gets as much of it as of the traffic."""
    moved, size = rows_of(whole).bytes.sum(), whole.chip["l2.size"]
    if part is whole or moved < size * (1 << 19):
        return part
    smaller = with_chip(part, {"l2.size": size * max(rows_of(part).bytes.sum(), 1) / moved})
    return dataclasses.replace(smaller, caches=Caches("warm")) if part.caches.state == "warm" else smaller
