"""A published measurement, and the program that reproduces it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import COMPUTE, MTE2, MTE3, TRANSFER, V
from aicore_sim.machine import scalar_unit
from aicore_sim.machine.startup import startup
from aicore_sim.record.run import Run

LARGE, SMALL, FIRST_LAUNCH = "kernel", "small_kernel", "first_launch"  # the groups of whole kernels


@dataclass(frozen=True)
class Figure:
    # task, core, launch, scalar, vector, mte2 or mte3 (in us or cycles), or whatever the case's own `read` returns
    measure: str
    published: float
    unit: str
    scored: bool = True


class Scale(NamedTuple):
    """How many times more work each core did in the measurement than it does in the program."""

    mean: float = 1
    slowest: float = 1
    cores: int | None = None  # of the measurement, where they differ from the program's


@dataclass(frozen=True)
class Case:
    id: str
    kernel: str  # cases of one kernel are ranked against each other, and left out of a fit together
    chip: str
    # One of those above, or bank2201, instruction, memory_probe, register_simulator, register_silicon or bank3510
    group: str
    kind: str  # of the reference: silicon or vendor-simulator
    source: str
    figures: tuple[Figure, ...]
    record: Callable[[Chip], Run]
    read: Callable[[Run], dict[str, float]] | None = None  # by measure, in each figure's unit
    quick: bool = False  # part of the subset that CI guards
    note: str = ""
    scale: Scale = Scale()  # noqa: RUF009 (it is immutable)
    needs_compiler: bool = False

    def predict(self, run: Run) -> list[float]:
        """The run's value for each figure."""
        if self.read is not None:
            values = self.read(run)
            return [values[figure.measure] for figure in self.figures]
        return [
            _cycles(run, figure.measure, self.scale) / (run.chip.clock_mhz if figure.unit == "us" else 1)
            for figure in self.figures
        ]


def _cycles(run: Run, measure: str, scale: Scale) -> float:
    """At full size: what a kernel pays only once is not multiplied."""
    chip, events = run.chip, run.events
    launch = startup(chip, scale.cores or run.cores, run.caches.state).launch_us * chip.clock_mhz
    if measure == "launch":
        return launch
    if measure == "vector":
        return scale.mean * busy_cycles(run, V)
    once = chip["dma.first_transfer"] * (run.caches.state != "warm")
    if measure in ("mte2", "mte3"):
        once *= chip["dma.first_store"] if measure == "mte3" else 1
        return once + scale.mean * (busy_cycles(run, MTE2 if measure == "mte2" else MTE3) - once)
    head = float(events.start[transfer_rows(run)].min(initial=run.cycles))
    if measure == "scalar":
        return head + scale.mean * (float(scalar_unit.busy_cycles(run).mean()) - head)
    once += head
    if measure == "core":
        ends = np.zeros(run.cores, np.int64)
        np.maximum.at(ends, events.core, events.end)
        return once + scale.mean * (float(ends.mean()) - once)
    return launch + once + scale.slowest * (run.cycles - once)


def transfer_rows(run: Run) -> Array:
    rows: Array = np.array([template.kind == TRANSFER for template in run.templates], bool)[run.events.instruction]
    return rows


def busy_cycles(run: Run, pipe: int) -> float:
    """A pipe's busy time as the vendor's profiler gives it: the mean over cores."""
    works = np.array([template.pipe == pipe and template.kind in (COMPUTE, TRANSFER) for template in run.templates])
    rows = works[run.events.instruction]
    # Laid end to end, the cores' timelines make one, in which starts are in order.
    shift = run.events.core[rows].astype(np.int64) * (run.cycles + 1)
    start, end = run.events.start[rows] + shift, np.maximum.accumulate(run.events.end[rows] + shift)
    start[1:] = np.maximum(start[1:], end[:-1])
    return float((end - start).sum() / run.cores)
