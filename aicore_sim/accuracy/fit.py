"""Fit the chip files to the published figures: ``python -m aicore_sim.accuracy.fit [--write]``.

It needs g++. The fit starts from priors, never from the files' fitted values, and is deterministic. It is then
repeated with each kernel left out. Without ``--write`` it changes nothing, and exits with 1 if the files differ from
its result.
"""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import math
import sys
from collections.abc import Sequence

import numpy as np

from aicore_sim.accuracy import registers, stored_fit, trials
from aicore_sim.accuracy.case import FIRST_LAUNCH, LARGE, SMALL, Case
from aicore_sim.accuracy.catalogue import all_cases
from aicore_sim.accuracy.least_squares import Search, slopes
from aicore_sim.accuracy.score import has_target, mean_and_worst, results_of, target_of
from aicore_sim.accuracy.stored_fit import Values
from aicore_sim.accuracy.unknowns import STAGES, Stage
from aicore_sim.chips import load_chip
from aicore_sim.chips.ranges import range_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.machine.expected_error import ExpectedError, kind_of

_STEPS = 3  # in each round
_DEFAULT_TOLERANCE = 0.1  # for probes, which have no target
_LOOSE_TOLERANCE = 0.2  # for the other times of kernels that have none
_FULL_WEIGHT_CASES = 6  # a small kernel with more sizes than this has no more say


class StageFit:
    """One stage's unknowns as a point, counted in their units.

    The search times shortened runs. Each round first measures how the full runs differ from them, and adds that on.
    """

    def __init__(self, stage: Stage, cases: Sequence[Case]) -> None:
        self.stage = stage
        sizes = collections.Counter(case.kernel for case in cases if case.group == SMALL)
        self._rows: list[tuple[Case, int, float]] = []  # each figure, and the weight of its logarithmic error
        for case in cases:
            for number, figure in enumerate(case.figures):
                if (target := target_of(case, figure)) is not None and stage.uses(case, figure):
                    tolerance = target.mean or (_LOOSE_TOLERANCE if target.by_kernel else _DEFAULT_TOLERANCE)
                    say = math.sqrt(_FULL_WEIGHT_CASES / sizes[case.kernel]) if case.group == SMALL else 1
                    self._rows.append((case, number, say / tolerance))
        self.kernels = {case.kernel for case, _, _ in self._rows}
        units = np.array([unknown.unit for unknown in stage.unknowns])
        prior = np.array([unknown.prior for unknown in stage.unknowns]) / units
        known = load_chip("910b1").parameters | load_chip("950pr").parameters
        least, most, _ = np.array([range_of(each.name, known[each.name].unit) for each in stage.unknowns]).T / units
        # Slopes are taken a unit above the point, and a rate stays well above zero.
        self._search = Search(prior, np.where(least > 0, np.minimum(prior, 0.5), 0), most, stage.pull)
        self._model: tuple[Array, Array, Array] | None = None  # the full fit's point, offsets and slopes

    def solve(self, known: Values, left_out: str | None = None) -> Values:
        """A fit that leaves a kernel out borrows the full fit's offsets and slopes, which describe the model and hold
        no published figure. It first goes to where they put the best point for the other kernels alone."""
        kept = np.array([case.kernel != left_out for case, _, _ in self._rows])
        rows = list(itertools.compress(self._rows, kept))

        def errors(point: Array, offsets: Array | float = 0, short: bool = True) -> Array:
            values = known | self._values(point)
            found = [
                weight * math.log(trials.predicted(case, values, short)[number] / case.figures[number].published)
                for case, number, weight in rows
            ]
            return np.asarray(np.array(found) + offsets)

        point = self._search.prior
        if self.stage.candidates is not None:
            points = [point, *(np.array([candidate]) for candidate in self.stage.candidates)]
            return self._values(min(points, key=lambda each: float(np.abs(errors(each, short=False)).sum())))
        if left_out is None:
            for _ in range(self.stage.rounds):
                offsets = errors(point, short=False) - errors(point)
                slope = slopes(errors, np.minimum(point, self._search.ceiling - 1))
                point = self._search.descend(functools.partial(errors, offsets=offsets), point, slope, _STEPS)
            self._model = point, offsets, slope
            return self._values(point)
        assert self._model is not None
        point, offsets, slope = self._model[0], self._model[1][kept], self._model[2][kept]
        point = self._search.leap(errors(point, offsets), point, slope)
        return self._values(self._search.descend(functools.partial(errors, offsets=offsets), point, slope, 1))

    def _values(self, point: Array) -> Values:
        return {
            key: round(float(value) * unknown.unit, unknown.digits)
            for unknown, value in zip(self.stage.unknowns, point, strict=True)
            for key in unknown.keys
        }


def _fit_registers(cases: Sequence[Case]) -> Values:
    return {("arch3510", name): value for name, value in registers.fit(cases, load_chip("950pr")).items()}


def fit(cases: Sequence[Case], stages: Sequence[Stage] = STAGES) -> tuple[Values, dict[str, Values]]:
    """The fitted values, and for each kernel that has a target, the values that change when it is left out."""
    priors = {key: unknown.prior for stage in stages for unknown in stage.unknowns for key in unknown.keys}
    fitters = [StageFit(stage, cases) for stage in stages]
    full = priors | _fit_registers(cases)
    for fitter in fitters:
        found = fitter.solve(full)
        full |= found
        _progress(f"fitted {', '.join(f'{file}:{name}={value:g}' for (file, name), value in found.items())}")
    without = {}
    for kernel in dict.fromkeys(case.kernel for case in cases if has_target(case)):
        values = priors | _fit_registers([case for case in cases if case.kernel != kernel])
        for fitter in fitters:
            if kernel in fitter.kernels:
                values |= fitter.solve(values, kernel)
            else:
                values |= {key: full[key] for unknown in fitter.stage.unknowns for key in unknown.keys}
        without[kernel] = {key: value for key, value in values.items() if value != full[key]}
        _progress(f"fitted without {kernel}")
    return full, without


def expected_errors(cases: Sequence[Case], full: Values, without: dict[str, Values]) -> list[ExpectedError]:
    """The left-out error in task time, for each kind of kernel."""
    kinds = collections.defaultdict(list)
    for case in cases:
        if case.group in (SMALL, LARGE, FIRST_LAUNCH):
            run = trials.timed(case, full | without[case.kernel])
            result = results_of(case, run)[0]
            kinds[kind_of(run, result.predicted)].append(result)  # the run may be a scaled-down one
    errors = []
    for kind, results in sorted(kinds.items()):
        mean, worst = mean_and_worst(results, by_kernel=True)
        errors.append(ExpectedError(kind, round(mean, 3), round(worst, 3), len({each.case.kernel for each in results})))
    return errors


def _progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the chip files and the left-out fits")
    write = parser.parse_args().write
    cases = all_cases()
    full, without = fit(cases)
    differs = without != stored_fit.left_out()
    for (file, name), value in full.items():
        stored = stored_fit.stored_value(file, name)
        differs |= stored != value
        print(f"{file:9} {name:32} {value:g}" + (f"  (the file has {stored})" if stored != value else ""))
    if write:
        stored_fit.write(full, without, expected_errors(cases, full, without))
    elif differs:
        print("The stored fit differs from this one; --write updates it.")
    return int(differs and not write)


if __name__ == "__main__":
    sys.exit(main())
