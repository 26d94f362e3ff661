"""The reductions on arch 2201, in the vendor's steps. All run in counter mode, and `work` may be src."""

from __future__ import annotations

from aicore_sim.library import basic, rules
from aicore_sim.library.steps import counted
from aicore_sim.library.steps.counted import count, issue, step
from aicore_sim.library.steps.shapes import SUM, Reduction, RowTile
from aicore_sim.library.steps.strided import barrier
from aicore_sim.library.steps.units import BLOCK_BYTES, EVERY_ELEMENT, MAX_REPEATS, leading_bits, power_below, runs
from aicore_sim.lowering.repeating import repeatable

Tensor = basic.LocalTensor
_One, _Two = basic.UnaryRepeatParams, basic.BinaryRepeatParams
_MOST_ROWS = 248  # the most repeats whose results end on a block
_STEPS_A_REPEAT = 10  # of scalar work, in the loop over a long row


def folded_length(length: int) -> int:
    """What is left of an axis once its end is folded onto its start: a power of two."""
    return power_below(length - 1)


def space_along_rows(kind: Reduction, tile: RowTile, size: int) -> int:
    """In elements."""
    block = BLOCK_BYTES // size
    if kind is SUM:
        return tile.rows * folded_length(tile.columns) * (tile.columns > 8 * block)
    return tile.rows * (0 if tile.columns <= block else block if tile.columns < 8 * block else 8 * block)


@repeatable
def down_columns(kind: Reduction, tile: RowTile, dst: Tensor, src: Tensor, work: Tensor) -> None:
    left, pitch = folded_length(tile.rows), tile.pitch
    if tile.rows > 1:
        if work is not src and tile.rows < 2 * left:
            count(left * pitch)
            step(basic.adds, work, src, 0)
        count((tile.rows - left) * pitch)
        step(kind.pairs, work, work if tile.rows < 2 * left else src, src[left * pitch :])
        src = work
    while left > 1:
        left //= 2
        count(left * pitch)
        step(kind.pairs, work, work, work[left * pitch :])
    count(tile.columns)
    step(basic.adds, dst, src, 0)


@repeatable
def along_rows(kind: Reduction, tile: RowTile, dst: Tensor, src: Tensor, work: Tensor) -> None:
    block = BLOCK_BYTES // src.dtype.size
    if tile.columns <= block:
        _within_blocks(kind, tile, dst, src)
    elif kind is not SUM:
        _extremes(kind, tile, dst, src, work, block if tile.columns < 8 * block else 8 * block)
    elif tile.columns <= 8 * block:
        with counted.mask_mode():
            for row, repeats in runs(tile.rows, _MOST_ROWS):
                kind.repeats(dst[row:], src[row * tile.pitch :], tile.columns, repeats, 1, 1, tile.pitch // block)
        barrier()
    else:
        for row, rows in runs(tile.rows, _MOST_ROWS):
            part = src[row * tile.pitch :]
            _sum_long_rows(RowTile(rows, tile.pitch, tile.columns), dst[row:], part, part if work is src else work)


def _within_blocks(kind: Reduction, tile: RowTile, dst: Tensor, src: Tensor) -> None:
    whole, rest = divmod(tile.rows, 8)
    with counted.mask_mode():
        for first, repeats, rows in [*((*run, 8) for run in runs(whole, _MOST_ROWS)), *[(whole, 1, rest)] * bool(rest)]:
            bits = leading_bits(tile.columns, tile.pitch, rows)
            kind.blocks(dst[8 * first :], src[8 * first * tile.pitch :], repeats, bits, 1, 1, 8)
            barrier()


def _sum_long_rows(tile: RowTile, dst: Tensor, src: Tensor, work: Tensor) -> None:
    block, left = BLOCK_BYTES // src.dtype.size, folded_length(tile.columns)
    pitch, lanes, rest = tile.pitch if work is src else left, 8 * block, tile.columns - left
    if work is not src:
        basic.data_copy(work, src, basic.DataCopyParams(tile.rows, left // block, (tile.pitch - left) // block, 0))
        barrier()
    if len(runs(rest, lanes)) < tile.rows and tile.pitch <= MAX_REPEATS * block:
        strides = _Two(1, 1, 1, pitch // block, pitch // block, tile.pitch // block)
        with counted.mask_mode():
            for start, mask in runs(rest, lanes):
                basic.add(work[start:], work[start:], src[left + start :], mask, tile.rows, strides)
    else:
        count(rest)
        for row in range(tile.rows):
            issue(basic.add, work[row * pitch :], work[row * pitch :], src[row * tile.pitch + left :])
    barrier()
    if work is src:  # close up the rows
        basic.gather_mask(work, src, EVERY_ELEMENT, True, left, basic.GatherMaskParams(1, tile.rows, pitch // block, 0))
        basic.set_mask_count()
        barrier()
    while left > lanes:
        count(tile.rows * left)
        basic.pair_reduce_sum(work, work, 1, 0, 1, 1, 8, False)
        barrier()
        left //= 2
    _repeats_to_values(SUM, tile.rows, dst, work, 8)


def _repeats_to_values(kind: Reduction, rows: int, dst: Tensor, work: Tensor, stride: int) -> None:
    """Each row is one repeat, `stride` blocks from the last."""
    if work.dtype.size == 4:
        count(rows * 64)
        kind.blocks(work, work, 1, 0, 1, 1, stride, False)
        barrier()
        count(rows * 8)
        kind.blocks(dst, work, 1, 0, 1, 1, 8, False)
    else:
        with counted.mask_mode():
            for row, repeats in runs(rows, MAX_REPEATS):
                kind.repeats(dst[row:], work[row * stride * 16 :], 128, repeats, 1, 1, stride)
    barrier()


def _extremes(kind: Reduction, tile: RowTile, dst: Tensor, src: Tensor, work: Tensor, width: int) -> None:
    """Fold each row onto its first `width` elements: a block, or a repeat."""
    block = BLOCK_BYTES // src.dtype.size
    (slices, tail), theirs = divmod(tile.columns, width), tile.pitch // block
    if theirs > MAX_REPEATS:
        _extremes_of_long_rows(kind, tile, dst, src, work, width)
        return
    ours = theirs if work is src else width // block
    # An instruction takes a block from each of eight rows, or else a whole repeat from one.
    within, between = ((ours, theirs), (8 * ours, 8 * theirs)) if width == block else ((1, 1), (ours, theirs))
    count(tile.rows * width)
    if work is not src:
        step(basic.adds, work, src, 0, strides=_One(*within, *between))
    for index in range(1, slices):
        step(kind.pairs, work, work, src[index * width :], strides=_Two(within[0], *within, between[0], *between))
    if tail:
        with counted.mask_mode():
            for row, repeats in runs(tile.rows, MAX_REPEATS):
                total, last = work[row * ours * block :], src[row * tile.pitch + slices * width :]
                kind.pairs(total, total, last, tail, repeats, _Two(1, 1, 1, ours, ours, theirs))
                barrier()
    if width == block:
        count(tile.rows * block)
        kind.blocks(dst, work, 1, 0, 1, ours, 8 * ours, False)
        barrier()
    else:
        _repeats_to_values(kind, tile.rows, dst, work, ours)


def _extremes_of_long_rows(kind: Reduction, tile: RowTile, dst: Tensor, src: Tensor, work: Tensor, lanes: int) -> None:
    """No stride reaches the next row, so each instruction is one repeat."""
    for row in range(tile.rows):
        total, line = work[row * lanes :], src[row * tile.pitch :]
        if work is not src:
            count(lanes)
            step(basic.adds, total, line, 0)
        for start, size in runs(tile.columns, lanes)[1:]:
            if work is src or size < lanes:
                count(size)
            rules.spend(_STEPS_A_REPEAT)
            step(kind.pairs, total, line if work is src and start == lanes else total, line[start:])
    _repeats_to_values(kind, tile.rows, dst, work, 8)


@repeatable
def sum_each_row(tile: RowTile, dst: Tensor, src: Tensor, work: Tensor) -> None:
    """The steps of Sum and Mean."""
    if tile.columns * src.dtype.size > 8 * BLOCK_BYTES:
        for row in range(tile.rows):
            counted.sum_up(dst[row:], src[row * tile.pitch :], tile.columns, work)
        return
    count(tile.columns)
    for row in range(tile.rows):
        basic.repeat_reduce_sum(dst[row:], src[row * tile.pitch :], 1, 0, 1, 1, 1, 8, False)
    barrier()


def mean_as_floats(tile: RowTile, dst: Tensor, src: Tensor, work: Tensor) -> None:
    """Of halves. Only a reduction can write anywhere, so one carries each result to its place."""
    wide, total = work.reinterpret_cast(basic.float32), work.reinterpret_cast(basic.float32)[tile.pitch :]
    for row in range(tile.rows):
        count(tile.columns)
        counted.cast(wide, src[row * tile.pitch :])
        counted.sum_up(total, wide, tile.columns, total)
        count(1)
        step(basic.muls, total, total, 1 / tile.columns)
        counted.cast(work, total)
        basic.repeat_reduce_sum(dst[row:], work, 1, 0, 1, 1, 1, 8, False)
        barrier()
