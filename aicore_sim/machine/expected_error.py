"""How far to trust a run's time: the error on measured kernels of its kind, each timed by a fit that did not see it."""

from __future__ import annotations

import functools
from pathlib import Path

import msgspec

from aicore_sim.isa.instruction import AICPU
from aicore_sim.machine.scalar_unit import busy_cycles
from aicore_sim.record.run import Run

TABLE = Path(__file__).with_suffix(".json")  # written by aicore_sim.accuracy.fit
_SMALL_US = 100  # of task time
_SCALAR_SHARE = 0.8  # of the busiest core's time
_SCALAR_US = 6  # in a shorter task, that share is mostly start-up


class ExpectedError(msgspec.Struct, frozen=True):
    """Absolute errors in task time, as shares of it."""

    kind: str
    mean: float
    worst: float
    kernels: int  # that these figures rest on
    calibrated: bool = True

    def __str__(self) -> str:
        basis = f"{self.kernels} measured kernel{'s' * (self.kernels > 1)}, left out of the fit"
        more = "" if self.calibrated else "; more on this uncalibrated chip"
        return f"about {self.mean:.0%}, and up to {self.worst:.0%}, for {self.kind} ({basis}){more}"


def kind_of(run: Run, task_us: float) -> str:
    """Only what the measurements tell apart: arch 3510 has too few small kernels to divide them."""
    if run.chip.arch == "2201" and busy_cycles(run).max() > _SCALAR_SHARE * run.cycles and task_us > _SCALAR_US:
        kind = "scalar-bound kernels"
    elif task_us >= _SMALL_US:
        kind = "large kernels"
    elif run.chip.arch == "2201" and run.caches.state == "first":
        kind = "first launches"
    else:
        kind = "small kernels"
    return f"{kind} on arch {run.chip.arch}"


def expected_error(run: Run) -> ExpectedError | None:
    """None for work on the AI CPU, of which nothing was measured."""
    if any(template.pipe == AICPU for template in run.templates):
        return None
    return msgspec.structs.replace(_table()[kind_of(run, run.task_us)], calibrated=run.chip.calibrated)


@functools.cache
def _table() -> dict[str, ExpectedError]:
    return {each.kind: each for each in msgspec.json.decode(TABLE.read_bytes(), type=list[ExpectedError])}
