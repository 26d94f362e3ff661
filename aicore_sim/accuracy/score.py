"""Hold predictions to the published figures: errors, targets and ranking."""

from __future__ import annotations

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from aicore_sim.accuracy import stored_fit
from aicore_sim.accuracy.case import FIRST_LAUNCH, LARGE, SMALL, Case, Figure
from aicore_sim.chips import load_chip
from aicore_sim.launcher import retime
from aicore_sim.record.run import Run

_SEPARATION = 1.1  # silicon tells two cases apart when one takes this many times as long
_RANKED_GROUPS = (LARGE, SMALL, "bank2201", "register_silicon")
_NOTABLE = 0.25  # a miss, where no worst error is set


class Target(NamedTuple):
    """Bounds on the absolute error."""

    name: str
    mean: float | None
    worst: float | None
    by_kernel: bool = False  # the mean weighs kernels equally, however many sizes each has
    left_out: tuple[float | None, float | None] = (None, None)  # the same bounds, with each kernel left out of the fit


SMALL_TASKS = Target("Task time of small kernels", 0.06, 0.20, True, (0.12, 0.35))
_SMALL_SCALAR = Target("Scalar time of small kernels", 0.20, None, True)
_SMALL_PIPES = Target("Core and pipe times of small kernels", None, None, True)
_LARGE_SCALAR = Target("Scalar and launch time of large kernels", None, None, True)
_VECTOR = Target("Vector time of large kernels, and 2201 bank cases", 0.05, 0.15)
_TRANSFERS = Target("MTE2 and MTE3 time of large kernels", 0.20, None)
_GROUP_TARGETS = {
    FIRST_LAUNCH: Target("Task time of first launches on 2201", None, None, True),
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
    if case.group == SMALL:
        # Core time stands in where no task time is published.
        return (
            SMALL_TASKS if figure == case.figures[0] else _SMALL_SCALAR if figure.measure == "scalar" else _SMALL_PIPES
        )
    if case.group != LARGE:
        return _GROUP_TARGETS.get(case.group)
    if figure.measure == "task":
        unseen = 0.10 if case.chip == "910b1" else None
        return Target(f"Task time of large kernels on {case.chip}", 0.10, 0.25, left_out=(unseen, None))
    return {"vector": _VECTOR, "scalar": _LARGE_SCALAR, "launch": _LARGE_SCALAR}.get(figure.measure, _TRANSFERS)


def has_target(case: Case) -> bool:
    """Whether its kernel is left out in turn. The probes never are, as they have no target."""
    targets = [target_of(case, figure) for figure in case.figures]
    return case.group == FIRST_LAUNCH or any(target and target.mean for target in targets)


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
        return self.within(self.target.mean, self.target.worst)

    def within(self, mean: float | None, worst: float | None) -> bool | None:
        return None if mean is None else self.mean <= mean and self.worst <= (worst or self.worst)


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
    members: defaultdict[Target, list[Result]] = defaultdict(list)
    for result in results:
        if result.target is not None:
            members[result.target].append(result)
    summaries = [
        Summary(target, len(found), *mean_and_worst(found, target.by_kernel)) for target, found in members.items()
    ]
    return sorted(summaries, key=lambda summary: (summary.met is None, not summary.target.name.startswith("Task")))


def mean_and_worst(results: Iterable[Result], by_kernel: bool) -> tuple[float, float]:
    """Of the absolute errors."""
    errors = defaultdict(list)
    for result in results:
        errors[result.case.kernel if by_kernel else ""].append(abs(result.error))
    return statistics.fmean(map(statistics.fmean, errors.values())), max(map(max, errors.values()))


def ranked_pairs(results: Iterable[Result]) -> list[tuple[Result, Result]]:
    """(faster, slower) on silicon, for each two cases of a kernel whose task or vector times it tells apart."""
    families = defaultdict(list)
    for result in results:
        ranked = result.target is not None and result.target.worst is not None
        if result.case.group in _RANKED_GROUPS and ranked:
            families[result.case.kernel, result.case.chip, result.figure.measure, result.figure.unit].append(result)
    return [
        (faster, slower)
        for family in families.values()
        for faster, slower in itertools.permutations(family, 2)
        if slower.figure.published > _SEPARATION * faster.figure.published
    ]


def misranked(pairs: Iterable[tuple[Result, Result]]) -> list[tuple[Result, Result]]:
    return [(faster, slower) for faster, slower in pairs if faster.predicted >= slower.predicted]
