"""The fit of the four parameters of arch3510.toml that no source gives.

They are fitted one after another, each to the cases that it acts on and that no later one acts on. The search starts
from neutral values, not from the chip's, so a kernel that is left out has no say in the result.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim.accuracy.case import Case
from aicore_sim.chips import Chip
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.launcher import retime
from aicore_sim.machine import vector3510
from aicore_sim.record.run import Run

# name: the start, which is VfSimulator's figure where it has one, and the step
_SEARCH = {
    "vf.register_release": (4.0, 1.0),
    "vf.loop_setup": (7.0, 0.2),
    "vf.memory_barrier": (0.0, 1.0),
    "vf.overlap": (0.0, 1.0),
}
PARAMETERS = list(_SEARCH)
_GROUPS = ("register_simulator", "register_silicon")

Values = tuple[tuple[str, float], ...]


def fit(cases: Sequence[Case], chip: Chip) -> dict[str, float]:
    """The values with the least squared relative error. One that no given case acts on keeps its start."""
    values = {name: start for name, (start, _) in _SEARCH.items()}
    cases = [case for case in cases if case.group in _GROUPS]
    for name, (start, step) in _SEARCH.items():
        evidence = [case for case in cases if _acting(_recorded(case, chip))[-1] == name]
        values[name] = _descend(functools.partial(_error, evidence, chip, values, name), start, step)
    return values


def _error(cases: Sequence[Case], chip: Chip, values: dict[str, float], name: str, value: float) -> float:
    trial = values | {name: value}
    errors = [
        _predict(case, chip, tuple((acting, trial[acting]) for acting in _acting(_recorded(case, chip))))
        / case.figures[0].published
        - 1
        for case in cases
    ]
    return float(np.square(errors).sum())


def _descend(error: Callable[[float], float], value: float, step: float) -> float:
    """Walk downhill in strides of four steps, then two, then one."""
    for stride in (4 * step, 2 * step, step):
        while True:
            neighbours = [round(other, 6) for other in (value, value - stride, value + stride) if other >= 0]
            best = min(neighbours, key=error)
            if best == value:
                break
            value = best
    return value


@functools.cache
def _recorded(case: Case, chip: Chip) -> Run:
    return case.record(chip)


def _only_function(run: Run) -> FunctionWork | None:
    return next((template.work for template in run.templates if isinstance(template.work, FunctionWork)), None)


def _acting(run: Run) -> list[str]:
    """The parameters that can change this run's vector time, in the order in which they are fitted."""
    release, loop_setup, barrier, _ = PARAMETERS
    function = _only_function(run)
    if function is None:  # memory-based calls, queued one behind another
        return PARAMETERS
    steps, loops = function.body.steps, function.body.loops
    # One barrier between two long passes costs too little to be measured.
    barriers = sum(steps[number].unit == "barrier" for number in function.body.order.tolist())
    return [release, loop_setup, barrier] if barriers > 1 else [release, loop_setup] if len(loops) > 1 else [release]


@functools.cache
def _predict(case: Case, chip: Chip, values: Values) -> float:
    run = _recorded(case, chip)
    changed = chip.replace({name: start for name, (start, _) in _SEARCH.items()} | dict(values))
    function = _only_function(run)
    if function is None:
        return case.predict(retime(run, chip=changed))[0]
    return vector3510.cycles(function, changed)
