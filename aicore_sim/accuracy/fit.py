"""Fit the chip files to the published figures: ``python -m aicore_sim.accuracy.fit [--write]``.

The fit starts from priors, never from the files' fitted values, and is deterministic. It is then repeated with each
kernel left out. Without ``--write`` it changes nothing, and exits with 1 if the files differ from its result.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import math
import sys
from collections.abc import Sequence

import numpy as np

from aicore_sim.accuracy import registers, stored_fit
from aicore_sim.accuracy.case import Case
from aicore_sim.accuracy.catalogue import all_cases
from aicore_sim.accuracy.least_squares import descend, slopes
from aicore_sim.accuracy.score import has_target, record, target_of
from aicore_sim.accuracy.stored_fit import Values, chip_with
from aicore_sim.accuracy.unknowns import STAGES, Stage
from aicore_sim.chips import load_chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import TRANSFER
from aicore_sim.launcher import retime
from aicore_sim.record.events import Events

_ROUNDS = 3
_STEPS = 3  # in each round
_DEFAULT_TOLERANCE = 0.1  # for probes, which have no target
_SHRINK = 12
_SHRINK_ABOVE = 12_000  # instructions

_recorded = functools.cache(record)


@functools.cache
def _shortened(case: Case) -> Events | None:
    """The first part of each core's stream, if the run is a long stream of transfers."""
    run = _recorded(case)
    transfers = np.array([template.kind == TRANSFER for template in run.templates])[run.events.instruction].sum()
    if run.instructions < _SHRINK_ABOVE or transfers < _SHRINK**2:
        return None
    core = run.events.core
    place = np.arange(len(core)) - np.searchsorted(core, core)
    return run.events.take(place < np.bincount(core)[core] // _SHRINK)


@functools.cache
def _errors(case: Case, values: tuple[tuple[tuple[str, str], float], ...], short: bool) -> list[float]:
    """Logarithms of predicted over published, each in units of its target's mean error."""
    chip, events = chip_with(case.chip, dict(values)), _shortened(case) if short else None
    if events is not None:  # L2 then fills at the same point of the run
        chip = chip.replace({"l2.size": chip["l2.size"] / _SHRINK})
    predicted = case.predict(retime(_recorded(case), chip=chip, events=events))
    return [
        math.log(value / figure.published) / (target.mean or _DEFAULT_TOLERANCE)
        for figure, value in zip(case.figures, predicted, strict=True)
        if (target := target_of(case, figure)) is not None
    ]


class StageFit:
    """One stage's unknowns as a point, counted in their units.

    The search times shortened runs. Each round first measures how the full runs differ from them, and adds that on.
    """

    def __init__(self, stage: Stage, cases: Sequence[Case]) -> None:
        self.stage = stage
        self.cases = [case for case in cases if stage.uses(case) and _recorded(case).cores in stage.cores]
        self._prior = np.array([unknown.prior / unknown.unit for unknown in stage.unknowns])
        self._floor = np.minimum(self._prior, 0.5)  # rates stay above zero, and a mechanism may stay off
        self._rounds: list[tuple[Array, Array]] = []  # the full fit's offsets and slopes, a row per figure

    def solve(self, known: Values, left_out: str | None = None) -> Values:
        """A fit that leaves a kernel out starts afresh. It borrows only offsets and slopes, which describe the model
        and hold no published figure."""
        cases = [case for case in self.cases if case.kernel != left_out]

        def errors(point: Array, offsets: Array | float = 0, short: bool = True) -> Array:
            values = tuple((known | self._values(point)).items())
            found = [_errors(case, values, short or _shortened(case) is None) for case in cases]
            return np.asarray(np.array(list(itertools.chain.from_iterable(found))) + offsets)

        point = self._prior
        if self.stage.candidates is not None:
            trials = [point, *(np.array([candidate]) for candidate in self.stage.candidates)]
            return self._values(min(trials, key=lambda trial: float(np.abs(errors(trial)).sum())))
        rows = [case in cases for case in self.cases for figure in case.figures if target_of(case, figure)]
        for number in range(_ROUNDS):
            if left_out is None:
                self._rounds.append((errors(point, short=False) - errors(point), slopes(errors, point)))
            offsets, slope = (array[rows] for array in self._rounds[number])
            point = descend(functools.partial(errors, offsets=offsets), point, slope, self._prior, self._floor, _STEPS)
        return self._values(point)

    def _values(self, point: Array) -> Values:
        return {
            (unknown.file, unknown.name): round(float(value) * unknown.unit, unknown.digits)
            for unknown, value in zip(self.stage.unknowns, point, strict=True)
        }


def _fit_registers(cases: Sequence[Case]) -> Values:
    return {("arch3510", name): value for name, value in registers.fit(cases, load_chip("950pr")).items()}


def fit(cases: Sequence[Case], stages: Sequence[Stage] = STAGES) -> tuple[Values, dict[str, Values]]:
    """The fitted values, and for each kernel that has a target, the values that change when it is left out."""
    priors = {(unknown.file, unknown.name): unknown.prior for stage in stages for unknown in stage.unknowns}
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
            if any(case.kernel == kernel for case in fitter.cases):
                values |= fitter.solve(values, kernel)
            else:
                values |= {(file, name): full[file, name] for file, name, *_ in fitter.stage.unknowns}
        without[kernel] = {key: value for key, value in values.items() if value != full[key]}
        _progress(f"fitted without {kernel}")
    return full, without


def _progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the chip files and the left-out fits")
    write = parser.parse_args().write
    full, without = fit(all_cases())
    differs = without != stored_fit.left_out()
    for (file, name), value in full.items():
        stored = stored_fit.stored_value(file, name)
        differs |= stored != value
        print(f"{file:9} {name:32} {value:g}" + (f"  (the file has {stored})" if stored != value else ""))
    if write:
        stored_fit.write(full, without)
    elif differs:
        print("The stored fit differs from this one; --write updates it.")
    return int(differs and not write)


if __name__ == "__main__":
    sys.exit(main())
