"""A change that is worth trying, and the stream edits that proposals are made of."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, Literal

import numpy as np

from aicore_sim.analysis.names import place
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.wording import listed
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import SET, Instruction
from aicore_sim.isa.work import Work
from aicore_sim.record.run import Run

# "estimate": the edit stands for the change and keeps the kernel's ordering.
# "upper bound": it removes a cost outright, which a real change may not manage.
Basis = Literal["estimate", "upper bound"]
WORTHWHILE: Final = 0.03  # of a run's cycles
PASS_AT_ONCE: Final = -1  # a token that no wait is held by


@dataclasses.dataclass(frozen=True, eq=False)
class Proposal:
    cause: str
    advice: str
    sites: Sequence[int]
    basis: Basis
    # It works from the stream alone, so it also applies after other edits, whose timing columns are stale.
    edit: Callable[[Run], Run] | None = None
    ideal: tuple[str, ...] = ()
    cores: int = 0  # if it deals the work out anew, over how many
    proved_for: tuple[str, ...] = ()


def at(run: Run, sites: Iterable[int]) -> str:
    """One line, or two. A change's ``locations`` have them all."""
    places = list(dict.fromkeys(place(run, site) for site in sites))
    return listed(places) if len(places) <= 2 else f"{places[0]} and {len(places) - 1} more lines"


def heaviest_sites(sites: Array, weights: Array | None) -> list[int]:
    """Heaviest first, without those that weigh under a tenth of the heaviest."""
    totals = np.bincount(sites, weights, 1)
    ranked = np.argsort(-totals, kind="stable")
    return [int(site) for site in ranked if totals[site] > 0.1 * totals[ranked[0]]]


def with_columns(run: Run, **columns: Array) -> Run:
    return dataclasses.replace(run, events=dataclasses.replace(run.events, **columns))


def without_rows(run: Run, dropped: Array) -> Run:
    """A wait whose set is dropped falls back on the last set that remains before it on that pipe."""
    rows, tokens = rows_of(run), run.events.address.copy()
    orphans = np.flatnonzero((rows.setter >= 0) & dropped[rows.setter] & ~dropped)
    earlier = rows.previous((rows.kind == SET) & ~dropped)[rows.setter[orphans]]
    tokens[orphans] = np.where(earlier >= 0, tokens[earlier], PASS_AT_ONCE)
    return dataclasses.replace(run, events=with_columns(run, address=tokens).events.take(~dropped))


def with_chip(run: Run, changes: Mapping[str, float]) -> Run:
    return dataclasses.replace(run, chip=run.chip.replace(changes))


def with_work(template: Instruction, work: Work) -> Instruction:
    """For timing only: the copy keeps the accesses of the original, and has no effect."""
    return Instruction(template.op, template.pipe, template.kind, work, template.accesses, dtype=template.dtype)
