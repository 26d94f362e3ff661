"""The host's side of the softmax family: scratch sizes, and the tiling record.

The figures follow impl/adv_api/tiling/activation in CANN's asc-devkit. Sizes are worked out in floats.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import Cpp, Uint32
from aicore_sim.library.parameters import Arch, Shape, filled, record
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES, round_up

BASIC_COLUMNS = 2048  # the rows of a basic block are shorter than this
_REPEAT_LIMIT = 256 * LANES  # a basic block is one instruction's worth of floats
_SPECIAL_COLUMNS = 1024  # FlashV2 reduces such rows through a second register's worth of scratch


@record()
@dataclass(frozen=True)
class SoftMaxTiling:
    """How the rows divide into chunks of ``split_m``. A kernel works this out again if the shape is another."""

    src_m: Uint32 = 0
    src_k: Uint32 = 0
    src_size: Uint32 = 0
    out_max_m: Uint32 = 0
    out_max_k: Uint32 = 0
    out_max_size: Uint32 = 0
    split_m: Uint32 = 0
    split_k: Uint32 = 0
    split_size: Uint32 = 0
    reduce_m: Uint32 = 0
    reduce_k: Uint32 = 0
    reduce_size: Uint32 = 0
    range_m: Uint32 = 0
    tail_m: Uint32 = 0
    tail_split_size: Uint32 = 0
    tail_reduce_size: Uint32 = 0


@record()
@dataclass(frozen=True)
class LogSoftMaxTiling(SoftMaxTiling):
    """How the rows divide into chunks. As on the device, the tile routine works this out again from its tmp."""


_Filled = Annotated[Sequence[int], filled(SoftMaxTiling)]


def rows_at_once(rows: int, columns: int, fitting: int, as_basic_block: bool, unit: int = 8) -> int:
    """How many rows make a chunk, when the scratch has room for `fitting`."""
    chunk = min(rows, fitting)
    if unit < chunk < rows:
        chunk -= chunk % unit
    if as_basic_block and chunk > 8 and rows % 8 == 0 and columns % LANES == 0:
        chunk = next(size for size in range(chunk - chunk % 8, 0, -8) if rows % size == 0)
        while chunk > 1 and chunk * columns >= _REPEAT_LIMIT:
            chunk //= 2
    return chunk


def fields(rows: int, columns: int, slots: int, chunk: int) -> list[int]:
    """The record for chunks of this many rows, where a statistic takes `slots` elements."""
    chunks, tail = divmod(rows, chunk) if chunk else (0, 0)
    rectangles = ((rows, columns), (rows, slots), (chunk, columns), (chunk, slots))
    sizes = [size for height, width in rectangles for size in (height, width, height * width)]
    return [*sizes, chunks, tail, tail * columns, tail * slots]


def _matrix(shape: Sequence[int], type_size: int) -> tuple[int, int, int]:
    """Rows, columns, and the elements in a block."""
    return math.prod(shape[:-1]), shape[-1], BLOCK_BYTES // type_size


def _in_registers(rows: int, columns: int, each: int = BLOCK_FLOATS) -> int:
    return rows * (each + columns) + 4 * LANES + round_up(rows, BLOCK_FLOATS)


@call("GetSoftMaxMinTmpSize", "GetLogSoftMaxMinTmpSize")
def _least(shape: Shape, type_size: Uint32, _: bool, arch: Arch) -> Uint32:
    """The least bytes of scratch. Arch 2201 can go a row at a time; 3510 keeps every exponential."""
    rows, columns, slots = _matrix(shape, type_size)
    return 4 * (
        max(_in_registers(rows, columns), rows * (slots + columns)) if arch == 3510 else slots + columns + LANES
    )


@call("GetSoftMaxMaxTmpSize", "GetLogSoftMaxMaxTmpSize")
def _most(shape: Shape, type_size: Uint32, _: bool, arch: Arch) -> Uint32:
    """The bytes of scratch beyond which nothing gets faster."""
    rows, columns, slots = _matrix(shape, type_size)
    return 4 * max(_in_registers(rows, columns) * (arch == 3510), rows * (slots + columns + LANES))


@call("SoftMaxTilingFunc", "LogSoftMaxTilingFunc")
def _tiling(shape: Shape, type_size: Uint32, space: Uint32) -> _Filled:
    """Fill the tiling record for `space` bytes of scratch."""
    return softmax_fields(shape, type_size, space)


def softmax_fields(shape: Sequence[int], type_size: int, space: int) -> list[int]:
    rows, columns, slots = _matrix(shape, type_size)
    return fields(rows, columns, slots, rows_at_once(rows, columns, space // 4 // (slots + columns + LANES), True))


def softmax_sizes(shape: Sequence[int], type_size: int, arch: int) -> tuple[int, int]:
    return _most(shape, type_size, False, arch), _least(shape, type_size, False, arch)


@call("IsBasicBlockInSoftMax")
def _is_basic_block(tiling: SoftMaxTiling, type_size: Uint32 = 2) -> bool:
    """Whether SoftMax may be told that the tile is a basic block."""
    return not tiling.tail_m and 256 // type_size <= tiling.src_k < BASIC_COLUMNS and tiling.src_k % LANES == 0


def _flash_row(columns: int, type_size: int, slots: int, is_basic: bool, is_special: bool = True) -> int:
    widened = columns if type_size == 2 else 0
    if is_basic:
        return slots + widened + LANES * (2 if is_special and columns == _SPECIAL_COLUMNS else 1)
    return slots * (2 if type_size == 2 else 1) + widened + LANES


def _flash_update(rows: int, columns: int, type_size: int, slots: int) -> int:
    """On 3510."""
    if type_size == 4:
        return round_up(rows, LANES) + rows * 2 * slots
    return round_up(2 * rows, 2 * LANES) + rows * (slots * (3 if slots == BLOCK_FLOATS else 2) + columns)


@call("GetSoftMaxFlashV2MinTmpSize")
def _flash_least(
    shape: Shape,
    type_size: Uint32,
    statistic_size: Uint32,
    is_update: bool,
    is_basic_block: bool = False,
    is_unspread: bool = False,
    *,
    arch: Arch,
) -> Uint32:
    """The least bytes of scratch."""
    rows, columns, slots = _matrix(shape, statistic_size)
    if arch == 3510:
        first = max(_in_registers(rows, columns, 4 if is_basic_block else 8), rows * (slots + columns))
        return 4 * (_flash_update(rows, columns, type_size, slots) if is_update else first)
    is_basic = is_basic_block and columns % LANES == 0
    fewest = min(BLOCK_BYTES // type_size, rows) if is_unspread else 8 if is_basic else 1
    return 4 * fewest * _flash_row(columns, type_size, slots, is_basic)


@call("GetSoftMaxFlashV2MaxTmpSize")
def _flash_most(
    shape: Shape,
    type_size: Uint32,
    statistic_size: Uint32,
    is_update: bool,
    is_basic_block: bool = False,
    _: bool = False,
    *,
    arch: Arch,
) -> Uint32:
    """The bytes of scratch beyond which nothing gets faster."""
    rows, columns, slots = _matrix(shape, statistic_size)
    if arch == 3510 and not is_update:
        return _most(shape, statistic_size, False, arch)
    if arch == 3510 and rows <= 2:
        return 4 * _flash_update(rows, columns, type_size, slots)
    is_basic = is_basic_block and columns % LANES == 0 and rows % 8 == 0
    while is_basic and arch != 3510 and rows * columns >= _REPEAT_LIMIT:
        rows //= 2
    return 4 * rows * _flash_row(columns, type_size, slots, is_basic, arch != 3510)


@call("SoftMaxFlashV2TilingFunc")
def _flash_tiling(
    shape: Shape,
    type_size: Uint32,
    statistic_size: Uint32,
    space: Uint32,
    _: bool,
    is_basic_block: bool = False,
    is_unspread: bool = False,
) -> Annotated[_Filled, Cpp(place=4)]:
    """Fill the tiling record for `space` bytes of scratch."""
    rows, columns, slots = _matrix(shape, statistic_size)
    is_basic = is_basic_block and columns % LANES == 0 and rows % 8 == 0
    fitting = space // 4 // _flash_row(columns, type_size, slots, is_basic)
    unit = 16 if is_unspread and type_size == 2 else 8
    return fields(rows, columns, slots, rows_at_once(rows, columns, fitting, is_basic, unit))


def _grad_row(columns: int, type_size: int, is_front: bool) -> int:
    if type_size == 2:
        return 32 + 3 * columns + LANES
    return BLOCK_FLOATS * (1 if is_front else 2) + columns + LANES


@call("GetSoftMaxGradMinTmpSize")
def _grad_least(shape: Shape, type_size: Uint32, is_front: bool, _: bool, arch: Arch) -> Uint32:
    """The least bytes of scratch."""
    rows, columns, _slots = _matrix(shape, type_size)
    if arch == 3510:
        return 4 * (round_up(rows, LANES) if is_front else round_up(2 * rows, 2 * LANES))
    return 4 * _grad_row(columns, type_size, is_front)


@call("GetSoftMaxGradMaxTmpSize")
def _grad_most(shape: Shape, type_size: Uint32, is_front: bool, _: bool) -> Uint32:
    """The bytes of scratch beyond which nothing gets faster."""
    return 4 * math.prod(shape[:-1]) * _grad_row(shape[-1], type_size, is_front)


@call("SoftMaxGradTilingFunc")
def _grad_tiling(
    shape: Shape, type_size: Uint32, space: Uint32, is_front: bool = False
) -> Annotated[_Filled, Cpp(place=3)]:
    """Fill the tiling record for `space` bytes of scratch."""
    rows, columns, slots = _matrix(shape, type_size)
    fitting = space // 4 // _grad_row(columns, type_size, is_front)
    return fields(rows, columns, slots, rows_at_once(rows, columns, fitting, True))
