"""GELU of 8192 x 8192 floats on 950PR: memory-based calls, one register function, and that function unrolled."""

from __future__ import annotations

import functools

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import LARGE, Case
from aicore_sim.accuracy.kernels.pipeline import in_memory, load_rows, local, pipeline, share, time_only, untouched
from aicore_sim.accuracy.published import silicon_case
from aicore_sim.accuracy.registers import gelu_tile
from aicore_sim.chips import Chip
from aicore_sim.record.run import Run

SIDE = 8192
_HALF_ROW = SIDE // 2
_TILE = 2 * _HALF_ROW  # the same half of two rows


@asc.jit
def gelu_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: int, variant: int) -> None:
    x_gm, y_gm = in_memory(x), in_memory(y)
    buffers = [local(asc.float32, 4 * _TILE * number, _TILE) for number in range(4)]
    row_blocks = asc.get_block_num() // 2
    half, block = divmod(asc.get_block_idx(), row_blocks)

    def load(first: int, slot: int) -> None:
        load_rows(buffers[slot], x_gm[first:], 2, 4 * _HALF_ROW, 4 * SIDE)

    def compute(first: int, slot: int) -> None:
        gelu_tile(variant, buffers[2 + slot], buffers[slot], _TILE)

    def store(first: int, slot: int) -> None:
        asc.data_copy_pad(y_gm[first:], buffers[2 + slot], asc.DataCopyExtParams(2, 4 * _HALF_ROW, 0, 4 * _HALF_ROW, 0))

    pipeline([row * SIDE + half * _HALF_ROW for row in share(rows, row_blocks, block)[::2]], 2, load, compute, store)


def _record(variant: int, chip: Chip) -> Run:
    x, y = untouched(np.float32, SIDE, SIDE), untouched(np.float32, SIDE, SIDE)
    return time_only(gelu_kernel, x, y, SIDE, variant, chip=chip, cores=chip.cores)


def cases() -> list[Case]:
    return [
        silicon_case(f"gelu.950pr.{variant}", "950pr", LARGE, functools.partial(_record, variant), quick=variant == 1)
        for variant in range(3)
    ]
