"""z = x + y on 8192 x 8192 halves, tuned in steps: scalar, vector, all cores, big tiles, ping-pong, bypass, banks."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import LARGE, Case, Scale
from aicore_sim.accuracy.kernels.pipeline import in_memory, local, pipeline, share, untouched
from aicore_sim.accuracy.published import silicon_case
from aicore_sim.chips import Chip
from aicore_sim.launcher import launch
from aicore_sim.record.run import Run

SIDE = 8192
_SCALAR_ROWS = 2  # the scalar loop is 200 million instructions at full size

Layout = tuple[tuple[int, int, int], ...]  # the addresses of x, y and z in each buffer set


@dataclass(frozen=True)
class Tuning:
    cores: int
    tile: int
    layout: Layout
    bypass_l2: bool = False
    scalar: bool = False


@asc.jit
def add_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, rows: int, tuning: Tuning) -> None:
    x_gm, y_gm, z_gm = in_memory(x, tuning.bypass_l2), in_memory(y, tuning.bypass_l2), in_memory(z)
    sets = [[local(asc.float16, address, tuning.tile) for address in addresses] for addresses in tuning.layout]
    mine = share(rows, tuning.cores, asc.get_block_idx())
    stop = mine.stop * SIDE

    def load(first: int, slot: int) -> None:
        asc.data_copy(sets[slot][0], x_gm[first:], min(tuning.tile, stop - first))
        asc.data_copy(sets[slot][1], y_gm[first:], min(tuning.tile, stop - first))

    def compute(first: int, slot: int) -> None:
        a, b, total = sets[slot]
        if tuning.scalar:
            for i in range(min(tuning.tile, stop - first)):
                total.set_value(i, np.float16(float(a.get_value(i)) + float(b.get_value(i))))
        else:
            asc.add(total, a, b, min(tuning.tile, stop - first))

    def store(first: int, slot: int) -> None:
        asc.data_copy(z_gm[first:], sets[slot][2], min(tuning.tile, stop - first))

    pipeline(range(mine.start * SIDE, stop, tuning.tile), len(sets), load, compute, store)


def record(tuning: Tuning, rows: int, chip: Chip) -> Run:
    x, y, z = (untouched(np.float16, rows, SIDE) for _ in range(3))
    return launch(add_kernel, x, y, z, rows, tuning, chip=chip, cores=tuning.cores, values=tuning.scalar, checks=False)


def tunings(cores: int, tile: int, pitch: int) -> list[Tuning]:
    """Cases 0 to 5, with buffers ``pitch`` bytes apart."""
    two = (0, pitch, 2 * pitch), (3 * pitch, 4 * pitch, 5 * pitch)
    return [
        Tuning(1, 4096, two[:1], scalar=True),
        Tuning(1, 4096, two[:1]),
        Tuning(cores, 4096, two[:1]),
        Tuning(cores, tile, two[:1]),
        Tuning(cores, tile, two),
        Tuning(cores, tile, two, bypass_l2=True),
    ]


def cases() -> list[Case]:
    staggered = Tuning(48, 16256, ((0, 32512, 131072), (65536, 98048, 163584)), bypass_l2=True)
    parts = ("a2", "910b1", [*tunings(48, 16384, 32768), staggered]), ("950", "950pr", tunings(64, 21760, 43680))
    return [
        _case(f"add.{part}.{number}", chip, tuning)
        for part, chip, steps in parts
        for number, tuning in enumerate(steps)
    ]


def _case(name: str, chip: str, tuning: Tuning) -> Case:
    rows = _SCALAR_ROWS if tuning.scalar else SIDE
    program = functools.partial(record, tuning, rows)
    return silicon_case(
        name, chip, LARGE, program, scale=Scale(SIDE // rows, SIDE // rows), quick=len(tuning.layout) == 2
    )
