"""The parameters that are fitted here, in stages, and the cases that each stage may use."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from aicore_sim.accuracy.case import Case


class Unknown(NamedTuple):
    file: str
    name: str
    # What it is taken to be without data: a documented or peer figure, or zero, which turns a mechanism off.
    prior: float
    unit: float  # a change that is clearly measurable
    digits: int = 0  # kept after the decimal point


class Stage(NamedTuple):
    unknowns: tuple[Unknown, ...]
    uses: Callable[[Case], bool]
    cores: range = range(1, 2)  # of the cases that it uses
    candidates: range | None = None  # tried in turn, for one unknown that has no slope


def _moves_data(chips: tuple[str, ...], case: Case) -> bool:
    # The rescans probe L2's capacity, which is documented, not fitted.
    return case.chip in chips and case.group in ("kernel", "memory_probe") and case.kernel != "rescan"


_ON_2201 = functools.partial(_moves_data, ("910b1", "910b3"))
_ON_3510 = functools.partial(_moves_data, ("950pr",))
_FEW, _MANY = range(1, 3), range(3, 1024)


def _sharing(file: str, hbm: float) -> tuple[Unknown, ...]:
    return (
        Unknown(file, "hbm.bandwidth", hbm, 80),
        Unknown(file, "l2.bandwidth", 5200, 400),
        Unknown(file, "hbm.turnaround", 0, 0.2, 2),
        Unknown(file, "hbm.burst_overhead", 0, 20),
        Unknown(file, "hbm.misaligned_overhead", 0, 200),
        Unknown(file, "dma.in_flight", 16, 2, 1),
        Unknown(file, "dma.load_stretch", 0, 0.3, 2),
        Unknown(file, "dma.same_address", 0, 0.01, 3),
        Unknown(file, "dma.blocking", 0, 0.3, 2),
    )


# The priors are the vendor compiler's (hicann/ge), or those of the nearest instruction that it lists.
_FIXED_COSTS = {
    "simple": 20,
    "add": 22,
    "multiply": 23,
    "multiply_add": 23,
    "divide": 29,
    "exp": 28,
    "ln": 28,
    "sqrt": 29,
    "reciprocal": 21,
    "block_sum": 17,
    "repeat_sum": 32,
    "repeat_max": 20,
    "sort": 20,
}

STAGES = (
    Stage(
        tuple(Unknown("910b1", f"vector.fixed.{name}", prior, 2) for name, prior in _FIXED_COSTS.items()),
        lambda case: case.group == "instruction",
    ),
    Stage((Unknown("910b1", "banks.write_lag", 1, 1),), lambda case: case.group == "bank2201", candidates=range(1, 22)),
    Stage(
        (
            Unknown("910b1", "dma.hit_latency", 121, 10),
            Unknown("910b1", "dma.miss_latency", 231, 20),
            Unknown("910b1", "dma.store_latency", 84, 10),
            Unknown("910b1", "dma.open_misses", 32, 4),
            Unknown("910b1", "scalar.ub_store", 1, 2),
        ),
        _ON_2201,
        _FEW,
    ),
    Stage(
        _sharing("910b1", 1800),
        _ON_2201,
        _MANY,
    ),
    Stage(
        (
            Unknown("950pr", "dma.miss_latency", 470, 30),
            Unknown("950pr", "dma.store_latency", 346, 30),
            Unknown("950pr", "dma.open_misses", 128, 16),
            Unknown("950pr", "scalar.ub_load", 15, 2),
        ),
        _ON_3510,
        _FEW,
    ),
    Stage(
        _sharing("950pr", 1600),
        _ON_3510,
        _MANY,
    ),
)
