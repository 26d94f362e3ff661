"""Find a loop in the stream, and rewrite it with fewer or larger trips."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from aicore_sim.analysis.changes.inner_loop import with_inner_loops
from aicore_sim.analysis.changes.proposal import with_columns, without_rows
from aicore_sim.analysis.changes.scaling import scaled
from aicore_sim.analysis.rows import allocations, rows_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import TRANSFER, V
from aicore_sim.record.run import Run

_MOST_LOOPS = 6


class Anchor(NamedTuple):
    """An instruction that runs once a trip. One line may copy several tensors, so the tensor is part of it."""

    site: int
    allocation: int

    def rows(self, run: Run) -> Array:
        marked: Array = rows_of(run).is_work & (run.events.site == self.site) & (allocations(run) == self.allocation)
        return marked


def loops_of(run: Run) -> list[Anchor]:
    """Anchors to try, outer loops first: theirs are the rarest of the instructions that repeat."""
    work = rows_of(run).is_work
    places = pd.DataFrame({"site": run.events.site[work], "allocation": allocations(run)[work]})
    counts = places.groupby(["site", "allocation"], sort=False).size()
    # Those of one loop run equally often, and the first of them begins its trips.
    counts = counts[counts > run.cores].sort_values(kind="stable").drop_duplicates()
    return [Anchor(*place) for place in counts.index[:_MOST_LOOPS]]


class Loop:
    """The stream is cut into pieces at each anchor. Neighbours that do the anchor's usual work are trips of one pass
    through the loop. So is the piece after them, which begins alike and runs on into whatever follows the loop."""

    def __init__(self, run: Run, anchor: Anchor) -> None:
        self._run = run
        events, is_work, is_anchor = run.events, rows_of(run).is_work, anchor.rows(run)
        begins = is_anchor | (np.diff(events.core, prepend=-1) != 0)
        self.first_rows = np.flatnonzero(begins)
        self.piece = np.cumsum(begins) - 1
        self._work_rows = np.flatnonzero(is_work)
        self._first_work = np.searchsorted(self._work_rows, self.first_rows)
        sizes = np.diff(self._first_work, append=len(self._work_rows))

        # Pieces that run the same lines have the same sum of the lines' random keys.
        keys = np.random.default_rng(0).integers(1 << 40, size=len(run.sites))
        sums = np.append(0, np.cumsum(keys[events.site[self._work_rows]]))
        signature = sums[self._first_work + sizes] - sums[self._first_work]
        anchored = is_anchor[self.first_rows]
        followed = anchored & np.append(anchored[1:] & (np.diff(events.core[self.first_rows]) == 0), False)
        usual = pd.Series(signature[followed]).mode()
        regular = followed & (signature == (usual.iloc[0] if len(usual) else -1))
        self.body_size = int(sizes[regular][0]) if regular.any() else 0
        continues = np.append(False, regular[:-1])
        opening = sums[self._first_work + np.minimum(sizes, self.body_size)] - sums[self._first_work]
        continues &= opening == np.roll(signature, 1)

        passes = np.cumsum(~continues) - 1
        self.trip = np.arange(len(passes)) - np.flatnonzero(~continues)[passes]  # of each piece
        self.trips = np.bincount(passes)[passes]  # in its pass; 1 outside the loop

    @property
    def coverage(self) -> float:
        """The share of all work that lies inside the loop."""
        return int((self.trips > 1).sum()) * self.body_size / max(len(self._work_rows), 1)

    @property
    def typical_trips(self) -> int:
        return int(np.median(self.trips[self.trips > 1])) if self.body_size else 1

    def copies_to_one_place(self) -> bool:
        """Whether a trip's copies use again the part of the unified buffer that an earlier trip's did."""
        run, first = self._run, int(self.trips.argmax())
        rows = np.arange(self.first_rows[first], self.first_rows[first + self.trips[first] - 1])
        copies = run.events.instruction[rows[rows_of(run).kind[rows] == TRANSFER]]
        return len(np.unique(copies)) < len(copies)

    def holds(self, marked: Array) -> bool:
        return bool(marked[(self.trip < self.trips - 1)[self.piece]].any())

    def shortened(self, share: float) -> Run:
        """Keep this share of each pass, in whole trips. The last are kept, as they hold what follows the loop."""
        return without_rows(self._run, (self.trip < self.trips - np.ceil(self.trips * share - 1e-9))[self.piece])

    def merged(self, factor: int, grow: bool, in_turn: bool = False) -> Run:
        """Let each trip do the work of ``factor``. With ``grow``, its buffers are that much larger too. With
        ``in_turn``, only the copies grow, and the vector work is done that many times."""
        run, events = self._run, self._run.events
        new_trip = self.trip - (self.trips - -(-self.trips // factor))  # negative where it is dropped
        covers = np.minimum(factor, self.trips - new_trip * factor)
        piece = self.piece[self._work_rows]
        place = np.arange(len(piece)) - self._first_work[piece]
        inside = (new_trip[piece] >= 0) & (self.trips[piece] > 1) & (place < self.body_size)
        vector = self._work_rows[inside & (rows_of(run).pipe[self._work_rows] == V)]
        inside &= (rows_of(run).kind[self._work_rows] == TRANSFER) | (not in_turn)
        rows, piece, place = self._work_rows[inside], piece[inside], place[inside]

        # A merged copy starts where the first of the copies that it covers did.
        first = piece - self.trip[piece] + new_trip[piece] * factor
        start, then = (
            events.address[self._work_rows[self._first_work[p] + place]] for p in (first, first + (covers[piece] > 1))
        )
        address = events.address.copy()
        address[rows] = start
        step = np.where(rows_of(run).kind[rows] == TRANSFER, then - start, 0)
        edited, repeats = _rescaled(
            with_columns(run, address=address), rows, covers[piece], step, factor if grow else 1
        )
        dropped = (new_trip < 0)[self.piece]
        source = np.repeat(np.flatnonzero(~dropped), repeats[~dropped])
        kept = without_rows(edited, dropped)
        kept = dataclasses.replace(kept, events=kept.events.take((np.cumsum(~dropped) - 1)[source]))
        return self._looping(kept, source, vector, covers) if in_turn else kept

    def _looping(self, run: Run, source: Array, vector: Array, covers: Array) -> Run:
        """A loop around each trip's ``vector`` rows. ``source`` is where each row of the edited run came from."""
        first, last = np.full(len(covers), len(self.piece)), np.full(len(covers), -1)
        np.minimum.at(first, self.piece[vector], vector)
        np.maximum.at(last, self.piece[vector], vector)
        piece = self.piece[source]
        inside = (first[piece] <= source) & (source <= last[piece])
        begins = np.where(inside, np.searchsorted(source, first)[piece], np.arange(len(source)))
        return with_inner_loops(run, begins, np.where(inside, covers[piece], 1))


def _rescaled(run: Run, rows: Array, factors: Array, steps: Array, spread: int) -> tuple[Run, Array]:
    """Point rows at larger templates. Also gives how often each row must run, for work that cannot be made larger."""
    cases, case_of = np.unique(
        np.stack([run.events.instruction[rows], factors, steps], axis=1), axis=0, return_inverse=True
    )
    templates, numbers, counts = list(run.templates), [], []
    for number, factor, step in cases.tolist():
        larger = scaled(templates[number], factor, run.chip, step=step, spread=spread)
        numbers.append(number if larger is None else len(templates))
        counts.append(factor if larger is None else 1)
        templates += [] if larger is None else [larger]
    instruction, repeats = run.events.instruction.copy(), np.ones(len(run.events), np.int64)
    instruction[rows], repeats[rows] = np.array(numbers)[case_of.ravel()], np.array(counts)[case_of.ravel()]
    return dataclasses.replace(with_columns(run, instruction=instruction), templates=templates), repeats
