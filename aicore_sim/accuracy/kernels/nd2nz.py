"""Changing 8192 x 8192 halves from rows to 16-column strips, with a block stride that collides in the banks or not."""

from __future__ import annotations

import functools

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import LARGE, Case
from aicore_sim.accuracy.kernels.pipeline import in_memory, load_rows, local, pipeline, share, time_only, untouched
from aicore_sim.accuracy.published import silicon_case
from aicore_sim.accuracy.registers import nd2nz_tile
from aicore_sim.chips import Chip
from aicore_sim.record.run import Run

SIDE = 8192
_HEIGHT, _WIDTH, _STRIP = 144, 128, 16
_STRIPS = _WIDTH // _STRIP
_COLUMN_GROUPS = 8


@asc.jit
def nd2nz_kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, side: int, stride: int, outputs: tuple[int, int], registers: bool
) -> None:
    x_gm, y_gm = in_memory(x), in_memory(y)
    sources = [local(asc.float16, address, _HEIGHT * _WIDTH) for address in (0, 2 * _HEIGHT * _WIDTH)]
    results = [local(asc.float16, address, stride * _WIDTH) for address in outputs]
    row_group, column_group = divmod(asc.get_block_idx(), _COLUMN_GROUPS)
    tiles = [
        (row * _HEIGHT, column, min(_HEIGHT, side - row * _HEIGHT))
        for row in share((side + _HEIGHT - 1) // _HEIGHT, asc.get_block_num() // _COLUMN_GROUPS, row_group)
        for column in share(side, _COLUMN_GROUPS, column_group)[::_WIDTH]
    ]

    def load(tile: tuple[int, int, int], slot: int) -> None:
        row, column, height = tile
        load_rows(sources[slot], x_gm[row * side + column :], height, 2 * _WIDTH, 2 * side)

    def compute(tile: tuple[int, int, int], slot: int) -> None:
        if registers:
            nd2nz_tile(results[slot], sources[slot], tile[2], stride)
        else:
            asc.copy(results[slot], sources[slot], _WIDTH, tile[2], asc.CopyRepeatParams(stride, 1, 1, _STRIPS))

    def store(tile: tuple[int, int, int], slot: int) -> None:
        row, column, height = tile
        strips = asc.DataCopyParams(_STRIPS, height, stride - height, side - height)
        asc.data_copy(y_gm[column * side + row * _STRIP :], results[slot], strips)

    pipeline(tiles, 2, load, compute, store)


def _record(stride: int, outputs: tuple[int, int], chip: Chip) -> Run:
    x, y = untouched(np.float16, SIDE, SIDE), untouched(np.float16, SIDE, SIDE)
    return time_only(nd2nz_kernel, x, y, SIDE, stride, outputs, chip.arch == "3510", chip=chip, cores=chip.cores)


def cases() -> list[Case]:
    return [
        silicon_case(f"nd2nz.{name}", chip, LARGE, functools.partial(_record, stride, outputs), quick=stride == 145)
        for name, chip, stride, outputs in (
            ("a2a3.1", "910b1", 144, (73728, 110592)),
            ("a2a3.2", "910b1", 145, (73728, 110848)),
            ("950.1", "950pr", 144, (73728, 110592)),
            ("950.2", "950pr", 145, (73984, 111360)),
        )
    ]
