"""A published measurement, and the program that reproduces it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import COMPUTE, MTE2, MTE3, TRANSFER, V
from aicore_sim.machine.startup import startup
from aicore_sim.record.run import Run


@dataclass(frozen=True)
class Figure:
    measure: str  # task, vector, mte2 or mte3 (in us or cycles), or whatever the case's own `read` returns
    published: float
    unit: str
    scored: bool = True


@dataclass(frozen=True)
class Case:
    id: str
    kernel: str  # cases of one kernel are ranked against each other, and left out of a fit together
    chip: str
    # kernel, bank2201, instruction, memory_probe, register_simulator, register_silicon or bank3510
    group: str
    kind: str  # of the reference: silicon or vendor-simulator
    source: str
    figures: tuple[Figure, ...]
    record: Callable[[Chip], Run]
    read: Callable[[Run], dict[str, float]] | None = None  # by measure, in each figure's unit
    quick: bool = False  # part of the subset that CI guards
    note: str = ""
    scale: float = 1  # the program does this many times less work than the published one

    def predict(self, run: Run) -> list[float]:
        """The run's value for each figure."""
        if self.read is not None:
            values = self.read(run)
            return [values[figure.measure] for figure in self.figures]
        return [
            _cycles(run, figure.measure, self.scale) / (run.chip.clock_mhz if figure.unit == "us" else 1)
            for figure in self.figures
        ]


def _cycles(run: Run, measure: str, scale: float) -> float:
    """At full size: what a kernel pays only once is not multiplied."""
    if measure == "vector":
        return scale * busy_cycles(run, V)
    once = run.chip["dma.first_transfer"]
    if measure != "task":
        return once + scale * (busy_cycles(run, MTE2 if measure == "mte2" else MTE3) - once)
    once += startup(run.chip, run.cores, run.caches.state).cycles
    return run.launch_us * run.chip.clock_mhz + once + scale * (run.cycles - once)


def busy_cycles(run: Run, pipe: int) -> float:
    """A pipe's busy time as the vendor's profiler gives it: the mean over cores."""
    works = np.array([template.pipe == pipe and template.kind in (COMPUTE, TRANSFER) for template in run.templates])
    rows = works[run.events.instruction]
    # Laid end to end, the cores' timelines make one, in which starts are in order.
    shift = run.events.core[rows].astype(np.int64) * (run.cycles + 1)
    start, end = run.events.start[rows] + shift, np.maximum.accumulate(run.events.end[rows] + shift)
    start[1:] = np.maximum(start[1:], end[:-1])
    return float((end - start).sum() / run.cores)
