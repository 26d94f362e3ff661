"""The host functions of the vendor's LogSoftMax and SoftMax: temporary sizes and the tiling record.

The figures follow impl/adv_api/tiling/activation/logsoftmax_tiling.cpp in CANN's asc-devkit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from aicore_sim.chips import DEFAULT_CHIP, load_chip
from aicore_sim.programs.tiling.arguments import ChipChoice, as_integer
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, round_up


@dataclass(frozen=True)
class LogSoftMaxTiling:
    """How the rows divide into chunks. As on the device, the tile routine works this out again from its tmp."""

    src_m: int = 0
    src_k: int = 0
    src_size: int = 0
    out_max_m: int = 0
    out_max_k: int = 0
    out_max_size: int = 0
    split_m: int = 0
    split_k: int = 0
    split_size: int = 0
    reduce_m: int = 0
    reduce_k: int = 0
    reduce_size: int = 0
    range_m: int = 0
    tail_m: int = 0
    tail_split_size: int = 0
    tail_reduce_size: int = 0


def _dimensions(shape: Sequence[int], type_size: int) -> tuple[int, int, int]:
    """Rows, columns, and elements in a block."""
    sizes = [as_integer("each size in shape", size) for size in shape]
    if not sizes or min(sizes) < 1:
        raise ValueError(f"shape needs at least one axis, and no empty one, not {tuple(sizes)}")
    if type_size not in (2, 4):
        raise ValueError(f"type_size must be 2 (half) or 4 (float), not {type_size!r}")
    return math.prod(sizes[:-1]), sizes[-1], BLOCK_BYTES // type_size


def _register_floor(rows: int, columns: int) -> int:
    return rows * (BLOCK + columns) + 4 * LANES + round_up(rows, BLOCK)


def logsoftmax_min_tmp_size(shape: Sequence[int], type_size: int, chip: ChipChoice = DEFAULT_CHIP) -> int:
    """The fewest bytes of tmp that work. Arch 2201 can go a row at a time; 3510 keeps every exponential."""
    rows, columns, block = _dimensions(shape, type_size)
    if load_chip(chip).arch == "3510":
        return 4 * max(_register_floor(rows, columns), rows * (block + columns))
    return 4 * (block + columns + LANES)


def logsoftmax_max_tmp_size(shape: Sequence[int], type_size: int, chip: ChipChoice = DEFAULT_CHIP) -> int:
    """The bytes of tmp beyond which nothing gets faster."""
    rows, columns, block = _dimensions(shape, type_size)
    floor = _register_floor(rows, columns) if load_chip(chip).arch == "3510" else 0
    return 4 * max(floor, rows * (block + columns + LANES))


def logsoftmax_tiling(shape: Sequence[int], type_size: int, tmp_size: int) -> LogSoftMaxTiling:
    """The tiling for a tile of this shape and `tmp_size` bytes of tmp."""
    rows, columns, block = _dimensions(shape, type_size)
    row_bytes = 4 * (block + columns + LANES)
    chunk = min(rows, as_integer("tmp_size", tmp_size) // row_bytes)
    if chunk < 1:
        raise ValueError(f"tmp_size is {tmp_size} bytes, and one row needs {row_bytes}")
    if 8 < chunk < rows:
        chunk -= chunk % 8
    if chunk > 8 and rows % 8 == 0 and columns % LANES == 0:
        chunk = next(size for size in range(chunk - chunk % 8, 0, -8) if rows % size == 0)
        while chunk > 1 and chunk * columns >= 256 * LANES:  # an instruction has at most 255 repeats
            chunk //= 2
    chunks, tail = divmod(rows, chunk)
    rectangles = ((rows, columns), (rows, block), (chunk, columns), (chunk, block))
    sizes = [size for height, width in rectangles for size in (height, width, height * width)]
    sizes += [chunks, tail, tail * columns, tail * block]
    return LogSoftMaxTiling(*sizes)
