"""Reading a matrix of halves into the unified buffer, with nothing to synchronise: tile shape, alignment and L2."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import LARGE, Case, Scale
from aicore_sim.accuracy.kernels.pipeline import drain, in_memory, load_rows, local, share, time_only, untouched
from aicore_sim.accuracy.published import silicon_case
from aicore_sim.chips import Chip
from aicore_sim.record.run import Run

SIDE = 12288
_SMALL_TILE_SCALE = 64  # 128-byte tiles are 2.4 million transfers at full size


@dataclass(frozen=True)
class Scan:
    rows: int
    columns: int
    tile: tuple[int, int]
    order: Callable[[Scan, int, int], Iterator[tuple[range, range]]]  # the rows and columns that a core reads, in turn
    bypass_l2: bool = False


def own_rows(scan: Scan, core: int, cores: int, times: int = 1) -> Iterator[tuple[range, range]]:
    for _ in range(times):
        yield share(scan.rows, cores, core), range(scan.columns)


def _quarter_by_quarter(scan: Scan, core: int, cores: int) -> Iterator[tuple[range, range]]:
    for quarter in range(4):
        for _ in range(4):
            yield share(scan.rows, cores, core), share(scan.columns, 4, quarter)


def _every_block(scan: Scan, core: int, cores: int, staggered: bool = False) -> Iterator[tuple[range, range]]:
    for step in range(cores):
        yield share(scan.rows, cores, (step + core * staggered) % cores), range(scan.columns)


@asc.jit
def read_kernel(x: asc.GlobalAddress, scan: Scan) -> None:
    height, width = scan.tile
    x_gm, tile = in_memory(x, scan.bypass_l2), local(asc.float16, 0, height * width)
    for rows, columns in scan.order(scan, asc.get_block_idx(), asc.get_block_num()):
        for row in rows[::height]:
            for column in columns[::width]:
                row_bytes = 2 * min(width, columns.stop - column)
                load_rows(tile, x_gm[row * scan.columns + column :], height, row_bytes, 2 * scan.columns)
    drain()


def record(scan: Scan, chip: Chip) -> Run:
    return time_only(read_kernel, untouched(np.float16, scan.rows, scan.columns), scan, chip=chip, cores=chip.cores)


def cases() -> list[Case]:
    found = []
    for part, chip, cores in (("a2a3", "910b1", 48), ("950", "950pr", 64)):
        scans = (
            Scan(SIDE // _SMALL_TILE_SCALE, SIDE, (1, 64), own_rows),
            Scan(SIDE, SIDE, (64, 64), own_rows),
            Scan(SIDE, SIDE, (64, 1024), own_rows),
            Scan(SIDE, SIDE - 1, (64, 1024), own_rows),
            Scan(SIDE, SIDE, (64, 1024), functools.partial(own_rows, times=4)),
            Scan(SIDE, SIDE, (64, 1024), _quarter_by_quarter),
            Scan(128 * cores, 512, (128, 64), _every_block, bypass_l2=True),
            Scan(128 * cores, 512, (128, 64), functools.partial(_every_block, staggered=True), bypass_l2=True),
        )
        for number, scan in enumerate(scans, 1):
            scale = _SMALL_TILE_SCALE if scan.tile[0] == 1 else 1
            program = functools.partial(record, scan)
            name = f"read.{part}.{number}"
            found.append(
                silicon_case(name, chip, LARGE, program, scale=Scale(scale, scale), quick=scan.tile[1] == 1024)
            )
    return found
