"""Hold predictions to the published figures: errors, targets and ranking."""

from __future__ import annotations

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from aicore_sim.accuracy import stored_fit
from aicore_sim.accuracy.case import Case, Figure
from aicore_sim.chips import load_chip
from aicore_sim.launcher import retime
from aicore_sim.record.run import Run

_SEPARATION = 1.1  # silicon tells two cases apart when one takes this many times as long
_RANKED_GROUPS = ("kernel", "bank2201", "register_silicon")
_NOTABLE = 0.25  # a miss, where no worst error is set


class Target(NamedTuple):
    """Bounds on the absolute error."""

    name: str
    mean: float | None
    worst: float | None


_VECTOR = Target("Vector-pipe time of kernels, and 2201 bank cases", 0.05, 0.15)
_TRANSFERS = Target("MTE2 and MTE3 time of kernels", 0.20, None)
_GROUP_TARGETS = {
    "bank2201": _VECTOR,
    "register_simulator": Target("Register loops against the vendor simulator", 0.05, 0.15),
    "register_silicon": Target("Register loops and softmax against silicon", 0.10, 0.25),
    "instruction": Target("Single 2201 instructions (a fit residual)", 0.05, 0.15),
    "memory_probe": Target("Memory probes", None, None),
}


def target_of(case: Case, figure: Figure) -> Target | None:
    """None for a figure that is shown but not scored."""
    if not figure.scored:
        return None
    if case.group != "kernel":
        return _GROUP_TARGETS.get(case.group)
    if figure.measure == "task":
        return Target(f"Task time of kernels on {case.chip}", 0.10, 0.25)
    return _VECTOR if figure.measure == "vector" else _TRANSFERS


def has_target(case: Case) -> bool:
    return any((target := target_of(case, figure)) and target.mean for figure in case.figures)


@dataclass(frozen=True)
class Result:
    case: Case
    figure: Figure
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.figure.published - 1

    @property
    def target(self) -> Target | None:
        return target_of(self.case, self.figure)

    @property
    def missed(self) -> bool:
        return self.target is not None and abs(self.error) > (self.target.worst or _NOTABLE)


class Summary(NamedTuple):
    target: Target
    figures: int
    mean: float
    worst: float

    @property
    def met(self) -> bool | None:
        if self.target.mean is None:
            return None
        return self.mean <= self.target.mean and self.worst <= (self.target.worst or self.worst)


def record(case: Case) -> Run:
    return case.record(load_chip(case.chip))


def results_of(case: Case, run: Run) -> list[Result]:
    return [Result(case, figure, value) for figure, value in zip(case.figures, case.predict(run), strict=True)]


def results_left_out(case: Case, run: Run) -> list[Result]:
    """The results under the stored fit that did not see this case's kernel. Cases with no target have none."""
    if not has_target(case):
        return []
    chip = stored_fit.chip_with(case.chip, stored_fit.left_out()[case.kernel])
    return results_of(case, run if chip.parameters == run.chip.parameters else retime(run, chip=chip))


def summarise(results: Iterable[Result]) -> list[Summary]:
    errors: defaultdict[Target, list[float]] = defaultdict(list)
    for result in results:
        if result.target is not None:
            errors[result.target].append(abs(result.error))
    summaries = [Summary(target, len(found), statistics.fmean(found), max(found)) for target, found in errors.items()]
    return sorted(summaries, key=lambda summary: not summary.target.name.startswith("Task"))


def ranked_pairs(results: Iterable[Result]) -> list[tuple[Result, Result]]:
    """(faster, slower) on silicon, for each two cases of a kernel whose task or vector times it tells apart."""
    families = defaultdict(list)
    for result in results:
        if result.case.group in _RANKED_GROUPS and result.target not in (None, _TRANSFERS):
            families[result.case.kernel, result.case.chip, result.figure.measure, result.figure.unit].append(result)
    return [
        (faster, slower)
        for family in families.values()
        for faster, slower in itertools.permutations(family, 2)
        if slower.figure.published > _SEPARATION * faster.figure.published
    ]


def misranked(pairs: Iterable[tuple[Result, Result]]) -> list[tuple[Result, Result]]:
    return [(faster, slower) for faster, slower in pairs if faster.predicted >= slower.predicted]
