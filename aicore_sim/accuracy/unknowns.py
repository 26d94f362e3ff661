"""The parameters that are fitted here, in stages, and the figures that each stage may use."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aicore_sim.accuracy.case import FIRST_LAUNCH, LARGE, SMALL, Case, Figure

# Nothing tells these apart on the other architecture, so its file is given the same value.
_LENT = {
    "910b1": (
        "950pr",
        "scalar.step scalar.operand scalar.transfer_issue scalar.queue_call scalar.pipe_start scalar.ub_store "
        "scalar.next_load scalar.behind_vector dma.hit_stretch dma.shared_path dma.lone_core dma.first_store l2.spread",
    ),
    "950pr": ("910b1", "launch.first_task"),
}


class Unknown(NamedTuple):
    file: str
    name: str
    # What it is taken to be without data: a documented or peer figure, or zero, which turns a mechanism off.
    prior: float
    unit: float  # a change that is clearly measurable
    digits: int = 0  # kept after the decimal point

    @property
    def keys(self) -> list[tuple[str, str]]:
        """The files that take its value, each with its name."""
        borrower, names = _LENT.get(self.file, ("", ""))
        return [(self.file, self.name), *[(borrower, self.name)] * (self.name in names.split())]


class Stage(NamedTuple):
    unknowns: tuple[Unknown, ...]
    uses: Callable[[Case, Figure], bool]
    pull: float = 0.3  # towards the priors, for each unit away from them
    candidates: Sequence[float] | None = None  # in units: tried in turn, for one unknown that has no slope
    rounds: int = 2  # of measuring the slopes


def _in(file: str, *rows: tuple[str, float, float] | tuple[str, float, float, int]) -> tuple[Unknown, ...]:
    return tuple(Unknown(file, *row) for row in rows)


def _one_core(case: Case) -> bool:
    """Whether a large kernel or a probe leaves L2 and HBM nearly idle."""
    if case.kernel == "add":
        return case.id.endswith((".0", ".1"))
    return case.kernel in ("chase", "load") or (case.kernel == "stream_read" and case.id.endswith(".2"))


def _core_2201(case: Case, figure: Figure) -> bool:
    # The shortest transfers bound the set-up of each, and a run of few tiles shows the start-up of many cores.
    bounds = case.id == "read.a2a3.1" or (case.id, figure.measure) == ("add.a2.3", "scalar")
    hits = case.id.startswith("stream_read.hit")
    return case.chip != "950pr" and (case.group == SMALL or _one_core(case) or bounds or hits)


def _core_3510(case: Case, figure: Figure) -> bool:
    pipes = (case.kernel, figure.measure) in (("div_i64", "mte2"), ("div_i64", "mte3"), ("softmax_950", "mte3"))
    return case.chip == "950pr" and (_one_core(case) or pipes)


def _shares_memory(on_3510: bool, case: Case, figure: Figure) -> bool:
    if (case.chip == "950pr") != on_3510 or figure.measure in ("scalar", "launch", "vector"):
        return False
    return case.group in (LARGE, "memory_probe") and case.kernel != "rescan" and not _one_core(case)


def _sharing(file: str, hbm: float, misaligned: float) -> tuple[Unknown, ...]:
    return _in(
        file,
        ("hbm.bandwidth", hbm, 40),
        ("l2.bandwidth", 5200, 100),
        ("hbm.turnaround", 0, 0.2, 2),
        ("hbm.burst_overhead", 0, 20),
        ("hbm.misaligned_overhead", misaligned, 200),
        ("dma.in_flight", 16, 2, 1),
        ("dma.load_stretch", 0.7, 0.3, 2),  # a 910B3 takes 395 ns under load, and 231 ns idle
        ("dma.same_address", 0, 0.01, 3),
        ("dma.blocking", 0, 0.3, 2),
    )


def _first_launch(file: str) -> tuple[Unknown, ...]:
    # The vendor budgets about 1 us for a core's set-up and 0.5 us for reporting. A page walk is one miss.
    return _in(file, ("launch.first_fetch", 1, 1, 2), ("dma.translation", 230, 200))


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

_CORE_2201 = _in(
    "910b1",
    ("launch.task", 0.5, 0.05, 2),  # the vendor's budget for reporting
    ("launch.task_per_core", 32, 4),  # probed on a 910B3, for each AI core
    ("launch.start_cycles", 300, 60),  # these two and the first transfer are the vendor compiler's
    ("launch.start_cycles_per_core", 16, 5),
    ("dma.first_transfer", 400, 80),
    ("dma.first_store", 0.5, 0.25, 2),
    ("dma.hit_latency", 100, 6),  # the probed round trips, less the scalar read in them
    ("dma.miss_latency", 210, 10),
    ("dma.store_latency", 84, 10),
    ("dma.hit_stretch", 0.16, 0.05, 2),  # a 910B3 takes 140 ns under load, and 121 ns idle
    ("dma.load_port", 128, 4),
    ("dma.open_misses", 32, 4),
    ("dma.lone_core", 1, 0.2, 2),
    ("dma.setup", 12, 4),
    ("dma.store_buffer", 4096, 2048),
    ("dma.shared_path", 0.5, 0.2, 2),
    ("l2.line_service", 25, 5),  # what the vendor's sample of reading one address implies
    # In the vendor's simulator a simple instruction takes a cycle, two can issue at once, and a cached load takes 5.
    ("scalar.step", 0.75, 0.1, 2),
    ("scalar.operand", 5, 0.5, 1),
    ("scalar.transfer_issue", 5, 2),
    ("scalar.queue_call", 18, 3),  # as many instructions as an InitBuffer
    ("scalar.pipe_start", 200, 80),
    ("scalar.pipe_lines", 3, 0.7, 1),
    ("scalar.ub_store", 2, 1),
    ("scalar.next_load", 5, 2),
    ("scalar.behind_vector", 24, 8),  # the fixed cost of a typical instruction
)

_SCALAR_3510 = _in(
    "950pr",
    ("launch.task", 0.5, 0.04, 2),
    ("launch.task_per_core", 16, 2),
    ("launch.start_cycles", 300, 60),
    ("launch.start_cycles_per_core", 16, 5),
    ("scalar.vector_issue", 3, 2),  # the shortest period of instructions on 2201
    ("scalar.pipe_lines", 1, 0.2, 1),  # the vendor saved about 900 cycles by doing without a TPipe
)

_CORE_3510 = _in(
    "950pr",
    ("dma.miss_latency", 470, 30),  # the head of a small load, in the vendor's compiler
    ("dma.store_latency", 168, 30),  # these two are from the curves of msKPP
    ("dma.store_port", 256, 32),
    ("dma.open_misses", 64, 16),
    ("scalar.ub_load", 18, 2),  # as on 2201
)

STAGES = (
    Stage(
        tuple(Unknown("910b1", f"vector.fixed.{name}", prior, 2) for name, prior in _FIXED_COSTS.items()),
        lambda case, _: case.group == "instruction",
        rounds=3,
        pull=0.05,
    ),
    Stage(_in("910b1", ("banks.write_lag", 1, 1)), lambda case, _: case.group == "bank2201", candidates=range(1, 22)),
    Stage(
        _in("910b1", ("l2.spread", 0, 0.1, 1)),
        lambda case, _: case.id in ("rescan.224", "rescan.256", "rescan.320", "read.a2a3.5"),
        candidates=range(3, 7),
    ),
    Stage(_CORE_2201, _core_2201),
    # The 910B3's measured rate, and the vendor's worst ratio for misaligned rows, 0.7, on a row of one line.
    Stage(_sharing("910b1", 1526, 220), functools.partial(_shares_memory, False), rounds=4),
    Stage(
        # The vendor's routine has about 120 instructions, and four more to convert single registers.
        _in("arch3510", ("vf_emulation.divide_wide", 120, 10), ("vf_emulation.divide_single", 4, 20)),
        lambda case, figure: (case.kernel, figure.measure) == ("div_i64", "vector"),
        pull=0.05,
    ),
    Stage(_CORE_3510, _core_3510, pull=0.15),
    Stage(_SCALAR_3510, lambda case, figure: case.chip == "950pr" and figure.measure in ("scalar", "launch"), pull=0.1),
    Stage(_sharing("950pr", 1600, 0), functools.partial(_shares_memory, True), rounds=4),
    Stage(
        (*_first_launch("950pr"), Unknown("950pr", "launch.first_task", 0.5, 0.3, 2)),
        lambda case, figure: case.kernel == "softmax_950" and figure.measure in ("task", "core", "mte2", "mte3"),
    ),
    Stage(_first_launch("910b1"), lambda case, _: case.group == FIRST_LAUNCH, pull=0.1),
)
