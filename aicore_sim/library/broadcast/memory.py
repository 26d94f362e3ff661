"""Broadcast of a matrix on arch 2201, in the vendor's steps. All run in counter mode, on 16- or 32-bit elements."""

from __future__ import annotations

from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic
from aicore_sim.library.steps import counted
from aicore_sim.library.steps.strided import barrier, order
from aicore_sim.library.steps.units import BLOCK_BYTES, EVERY_ELEMENT, MAX_REPEATS, ceil_div, round_up, runs
from aicore_sim.lowering.repeating import repeatable

Tensor = basic.LocalTensor


def copy(dst: Tensor, src: Tensor, size: int) -> None:
    counted.count(size)
    basic.copy(dst, src, 0, 1, basic.CopyRepeatParams(1, 1, 8, 8), False)
    barrier()


def repeat_one(dst: Tensor, src: Tensor, size: int) -> None:
    order(V, S)
    value = src.get_value(0)
    order(S, V)
    counted.count(size)
    counted.step(basic.duplicate, dst, value)


@repeatable
def repeat_row(dst: Tensor, src: Tensor, rows: int, blocks: int, work: Tensor) -> None:
    """The row fills this many `blocks`. It is copied by Or with a block of zeros."""
    dst, src, zeros = (each.reinterpret_cast(basic.uint16) for each in (dst, src, work))
    counted.count(16)
    counted.step(basic.duplicate, zeros, 0)
    if blocks >= MAX_REPEATS:
        counted.count(16 * blocks)
        for row in range(rows):
            strides = basic.BinaryRepeatParams(1, 1, 0, 8, 8, 0)
            counted.issue(basic.bitwise_or, dst[16 * row * blocks :], src, zeros, strides=strides)
    else:  # a repeat writes one block of the row to eight rows
        with counted.mask_mode():
            for row, some in runs(rows, 8):
                strides = basic.BinaryRepeatParams(blocks, 0, 0, 1, 1, 0)
                basic.bitwise_or(dst[16 * row * blocks :], src, zeros, 16 * some, blocks, strides)
    barrier()


def column_space(columns: int, size: int) -> int:
    """The elements of scratch that `repeat_column` takes for each row."""
    block = BLOCK_BYTES // size
    return block + (round_up(columns, block) if columns % block else 0)


@repeatable
def repeat_column(dst: Tensor, src: Tensor, rows: int, columns: int, work: Tensor) -> None:
    """Fill a block with each element, and copy that along a row. Ragged rows are then closed up."""
    block = BLOCK_BYTES // src.dtype.size
    pitch = round_up(columns, block)
    for first, some in runs(rows, work.get_size() // (block * column_space(columns, src.dtype.size)) * block):
        for group, repeats in runs(ceil_div(some, 8), MAX_REPEATS - 1):
            basic.brcb(work[8 * group * block :], src[first + 8 * group :], repeats, basic.BrcbRepeatParams(1, 8))
        barrier()
        padded = dst[first * columns :] if pitch == columns else work[round_up(some, 8) * block :]
        counted.count(pitch)
        for row, repeats in runs(some, MAX_REPEATS):
            params = basic.CopyRepeatParams(1, 0, pitch // block, 1)
            basic.copy(padded[row * pitch :], work[row * block :], 0, repeats, params, False)
        barrier()
        if pitch != columns:
            closing = basic.GatherMaskParams(1, some, pitch // block, 0)
            basic.gather_mask(dst[first * columns :], padded, EVERY_ELEMENT, True, columns, closing)
            basic.set_mask_count()
            barrier()
