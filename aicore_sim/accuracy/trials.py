"""Time the cases under trial values of the parameters. Each kernel runs once, and its stream is then timed again."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np

from aicore_sim.accuracy.case import Case, Scale, transfer_rows
from aicore_sim.accuracy.score import record
from aicore_sim.accuracy.stored_fit import FILES_OF, Values, chip_with
from aicore_sim.chips import Chip
from aicore_sim.launcher import retime
from aicore_sim.record.events import Events
from aicore_sim.record.run import Run

_Frozen = tuple[tuple[tuple[str, str], float], ...]  # Values, as a key

_FEWEST_TRANSFERS = 20  # that a shortened core keeps
_MOST_SHRINK, _MOST_ROWS = 12, 1000  # it shrinks further only to come down to this many rows
_WHOLE_BELOW = 12_000  # instructions, from cold caches: these runs reuse L2, which a part of them would not

recorded = functools.cache(record)


def timed(case: Case, values: Values) -> Run:
    return _timed(recorded(case), _own(case, values), 1)


def predicted(case: Case, values: Values, short: bool) -> list[float]:
    """``short`` times only the first part of a long stream of transfers, and scales that up."""
    return _predicted(case, _own(case, values), _shrink(recorded(case)) if short else 1)


def _own(case: Case, values: Values) -> _Frozen:
    """Only the values of its own chip's files tell one timing of a case from another."""
    return tuple(sorted(entry for entry in values.items() if entry[0][0] in FILES_OF[case.chip]))


@functools.cache
def _predicted(case: Case, values: _Frozen, shrink: int) -> list[float]:
    mean, slowest, cores = case.scale
    scaled = dataclasses.replace(case, scale=Scale(mean * shrink, slowest * shrink, cores))
    return scaled.predict(_timed(recorded(case), values, shrink))


@functools.lru_cache(maxsize=1)  # consecutive cases may be scaled from one run
def _timed(run: Run, values: _Frozen, shrink: int) -> Run:
    chip = _chip(run.chip.name, values)
    if shrink == 1:
        return retime(run, chip=chip)
    if run.caches.state != "warm":  # L2 then fills at the same point of the run
        chip = chip.replace({"l2.size": chip["l2.size"] / shrink})
    return retime(run, chip=chip, events=_first_part(run, shrink))


@functools.lru_cache(maxsize=8)
def _chip(name: str, values: _Frozen) -> Chip:
    return chip_with(name, dict(values))


@functools.cache
def _shrink(run: Run) -> int:
    if run.caches.state != "warm" and run.instructions < _WHOLE_BELOW:
        return 1
    wanted = max(_MOST_SHRINK, run.instructions // run.cores // _MOST_ROWS)
    return max(1, min(wanted, int(transfer_rows(run).sum()) // run.cores // _FEWEST_TRANSFERS))


@functools.cache
def _first_part(run: Run, shrink: int) -> Events:
    core = run.events.core
    place = np.arange(len(core)) - np.searchsorted(core, core)
    return run.events.take(place < np.bincount(core)[core] // shrink)
