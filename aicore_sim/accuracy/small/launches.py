"""The launches of the small kernels that are written in Ascend C, and of an empty one."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import FIRST_LAUNCH, SMALL, Case, Scale
from aicore_sim.accuracy.kernels.pipeline import time_only
from aicore_sim.accuracy.published import published_ids, silicon_case
from aicore_sim.chips import Chip
from aicore_sim.frontends.ascendc import load
from aicore_sim.isa.dtypes import Array
from aicore_sim.launcher import launch, retime
from aicore_sim.record.caches import Caches
from aicore_sim.record.run import Run

TILE, DIVIDED_WIDTH, EXPANDED_WIDTH = 8192, 256, 384
_CHIP = "910b4"  # the source names no part, but gives its cores and its clock
_MOST_CORES = 20
# For each kernel: the tiles, or rows, in its smallest size, and the most that are simulated. Larger sizes are scaled.
_SIZES = {"relu": (12, 768), "add4": (12, 384), "div": (96, 96), "expand": (256, 2048), "equal": (12, 2)}


@functools.cache
def kernel(name: str) -> Any:
    file = "division.cpp" if name == "div_i64" else "queued.cpp"
    return load(Path(__file__).with_name(file), "divide" if name == "div" else name)


def _cores(units: int) -> int:
    """As few as take the same number of turns as twenty would."""
    return -(-units // -(-units // _MOST_CORES))


def arguments(name: str, units: int, halves: Callable[[int], Array]) -> tuple[list[Any], int]:
    """A queued kernel's inputs, output and tiling, and its cores."""
    if name == "expand":
        shape = {"cores": _MOST_CORES, "rows": units, "width": EXPANDED_WIDTH}
        return [halves(units), halves(units * EXPANDED_WIDTH), shape], _MOST_CORES
    cores, count = _cores(units), units * TILE
    each = -(-units // cores) * TILE
    inputs = {"relu": [count], "add4": [count] * 4, "div": [count, count // DIVIDED_WIDTH], "equal": [count] * 2}[name]
    output = np.zeros(count, np.uint8 if name == "equal" else np.float16)
    return [*map(halves, inputs), output, {"cores": cores, "each": each, "last": count - each * (cores - 1)}], cores


@functools.cache
def _recorder(name: str, units: int) -> Callable[[Chip], Run]:
    @functools.lru_cache(maxsize=1)  # several sizes are scaled from one run
    def record(chip: Chip) -> Run:
        given, cores = arguments(name, units, lambda count: np.ones(count, np.float16))
        values = name not in ("relu", "add4")  # the others read what they load
        return launch(kernel(name), *given, chip=chip, cores=cores, values=values, checks=False, caches="warm")

    return record


def _as_first_launch(record: Callable[[Chip], Run], chip: Chip) -> Run:
    return retime(record(chip), caches=Caches("first"))


def _queued(name: str) -> list[Case]:
    found = []
    for case in (case for case in published_ids(name) if "first" not in case):
        size = int(case.removeprefix(f"{name}.b"))
        units = size * _SIZES[name][0]
        run = min(units, _SIZES[name][1])
        cores, run_cores = (_MOST_CORES, _MOST_CORES) if name == "expand" else (_cores(units), _cores(run))
        scale = Scale(units / cores / (run / run_cores), -(-units // cores) / -(-run // run_cores), cores)
        record = _recorder(name, run)
        found.append(silicon_case(case, _CHIP, SMALL, record, scale=scale, needs_compiler=True, quick=size <= 2))
        if f"{case}.first" in published_ids(name) and run == units:
            first = functools.partial(_as_first_launch, record)
            found.append(silicon_case(f"{case}.first", _CHIP, FIRST_LAUNCH, first, needs_compiler=True))
    return found


def _record_tutorial(chip: Chip) -> Run:
    x, y, z = (np.zeros(8 * 2048, np.float16) for _ in range(3))
    return time_only(kernel("tutorial_add"), x, y, z, {"length": len(x), "count": 1}, chip=chip, cores=8)


def _record_division(pairs: bool, chip: Chip) -> Run:
    x, y, z = (np.ones(10240, np.int64) for _ in range(3))
    return time_only(kernel("div_i64"), x, y, z, pairs, chip=chip, cores=1)


@asc.jit
def _empty_kernel() -> None:
    pass


def _record_empty(cores: int, chip: Chip) -> Run:
    return time_only(_empty_kernel, chip=chip, cores=cores)


def cases() -> list[Case]:
    compiled = [silicon_case("tutorial_add", _CHIP, SMALL, _record_tutorial, quick=True)]
    for number in (1, 2):
        record = functools.partial(_record_division, number == 2)
        compiled.append(silicon_case(f"div_i64.{number}", "950pr", SMALL, record))
    empty = [
        silicon_case(name, _CHIP, SMALL, functools.partial(_record_empty, int(name.split(".")[1])), quick=True)
        for name in published_ids("empty")
    ]
    queued = [case for name in _SIZES for case in _queued(name)]
    return [*queued, *(dataclasses.replace(case, needs_compiler=True) for case in compiled), *empty]
