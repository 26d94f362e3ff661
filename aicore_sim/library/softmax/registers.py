"""SoftMax and LogSoftMax on arch 3510, in the vendor's steps: one register function, chosen by the rows' length."""

from __future__ import annotations

import math
from typing import Any

from aicore_sim.library import basic, reg, rules
from aicore_sim.library.steps.operands import carve
from aicore_sim.library.steps.registers import (
    after_stores,
    floats,
    in_registers,
    load_float,
    load_spread,
    store_first,
    store_float,
)
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES, ceil_div, leading_bits

Tensor = basic.LocalTensor
Pointer = reg.Pointer
_FLOAT, _MAX, _SUM = basic.float32, reg.ReduceType.MAX, reg.ReduceType.SUM


def space(tile: RowTile, in_source: bool) -> list[int]:
    """The floats to work in: the exponentials, and three lists of a value or two for each row."""
    each = 2 * (tile.rows + BLOCK_FLOATS) if tile.pitch <= 2 * BLOCK_FLOATS else tile.rows
    return [0 if in_source else tile.size, each, each, each]


def run(
    tile: RowTile,
    dst: Tensor,
    sums: Tensor | None,
    maxima: Tensor | None,
    src: Tensor,
    tmp: Tensor,
    is_log: bool,
    in_source: bool,
    is_basic_block: bool,
) -> None:
    """With `in_source`, the exponentials are kept in a float32 `src`."""
    work, totals, peaks, packed = carve(tmp, space(tile, in_source))
    work = src if in_source else work
    has_loops = is_basic_block or tile.columns > LANES
    if tile.pitch <= 2 * BLOCK_FLOATS:
        rules.spend(70)  # on the bits of the mask
        basic.set_vector_mask(*leading_bits(tile.columns, tile.pitch, LANES // tile.pitch)[::-1])
        _short_rows(tile, dst, sums, maxima, src, work, totals, peaks, packed, is_log)
        basic.reset_mask()
    elif sums is None and maxima is None and has_loops and not tile.columns % LANES:
        _two_rows_at_once(tile, dst, src, work, totals, peaks)
    else:
        _row_by_row(tile, dst, sums, maxima, src, work, totals, is_log, has_loops)


def _finish(dst: Pointer, work: Pointer, total: reg.RegTensor, mask: reg.MaskReg, is_log: bool) -> None:
    y = reg.RegTensor(_FLOAT)
    reg.load_align(y, work)
    reg.div(y, y, total, mask)
    if is_log:
        reg.log10(y, y, mask)
    store_float(dst, y, mask)


def _slots(blocks: Pointer) -> int:
    return int(BLOCK_BYTES // blocks.dtype.size)


@in_registers
def _row_by_row(
    tile: RowTile,
    dst: Pointer,
    sums: Pointer | None,
    maxima: Pointer | None,
    src: Pointer,
    work: Pointer,
    totals: Pointer,
    is_log: bool,
    has_loops: bool,
) -> None:
    x, peak, total, spread, lowest = floats(5)
    slices, is_ragged = ceil_div(tile.columns, LANES), tile.columns % LANES != 0
    every, one = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL1)
    last = reg.update_mask(_FLOAT, tile.columns - (slices - 1) * LANES) if is_ragged else every
    kept = [(each, reg.update_mask(_FLOAT, _slots(each))) if each is not None else None for each in (maxima, sums)]

    def keep(which: int, row: Any, value: reg.RegTensor) -> None:
        if (pair := kept[which]) is not None:
            reg.duplicate(spread, value, pair[1])
            store_float(pair[0] + row * _slots(pair[0]), spread, pair[1])

    def mask_at(index: Any) -> reg.MaskReg:
        return reg.update_mask(_FLOAT, tile.columns - index * LANES) if is_ragged else every

    reg.duplicate(lowest, -math.inf)
    for row in reg.loop(tile.rows):
        start = row * tile.pitch
        if not has_loops:
            load_float(x, src + start, every)
            reg.reduce(peak, x, last, _MAX)
        else:
            reg.duplicate(peak, -math.inf)
            for index in reg.loop(slices - is_ragged):
                load_float(x, src + start + index * LANES, every)
                reg.max(peak, peak, x, mask_at(index))
            if is_ragged:
                load_float(x, src + start + (slices - 1) * LANES, every)
                reg.select(x, x, lowest, last)
                reg.max(peak, peak, x, every)
            reg.reduce(peak, peak, every, _MAX)
        keep(0, row, peak)
        reg.duplicate(peak, peak, every)
        if not has_loops:
            _exponentiate(x, peak, work + start, last)
            reg.reduce(total, x, last, _SUM)
        else:
            reg.duplicate(total, 0.0)
            for index in reg.loop(slices):
                load_float(x, src + start + index * LANES, every)
                _exponentiate(x, peak, work + start + index * LANES, mask_at(index))
                reg.add(total, total, x, every)
            reg.reduce(total, total, every, _SUM)
        keep(1, row, total)
        if sums is None or sums.dtype != _FLOAT:
            store_first(totals + row, total, one)
    after_stores()
    for row in reg.loop(tile.rows):
        start = row * tile.pitch
        load_spread(total, totals + row if sums is None or sums.dtype != _FLOAT else sums + row * BLOCK_FLOATS)
        if sums is not None:
            reg.duplicate(total, total, every)
        if not has_loops:
            _finish(dst + start, work + start, total, last, is_log)
        else:
            for index in reg.loop(slices):
                _finish(dst + start + index * LANES, work + start + index * LANES, total, mask_at(index), is_log)


def _exponentiate(x: reg.RegTensor, peak: reg.RegTensor, work: Pointer, mask: reg.MaskReg) -> None:
    reg.sub(x, x, peak, mask)
    reg.exp(x, x, mask)
    reg.store_align(work, x, mask)


@in_registers
def _two_rows_at_once(
    tile: RowTile, dst: Pointer, src: Pointer, work: Pointer, totals: Pointer, peaks: Pointer
) -> None:
    """Whole registers, and no statistics to keep. A row from each half of the tile hides the other's latency."""
    every, one = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL1)
    half, slices = tile.rows // 2, tile.columns // LANES

    def maxima(rows: list[Any]) -> None:
        values, found = floats(len(rows)), floats(len(rows))
        for peak in found:
            reg.duplicate(peak, -math.inf)
        for index in reg.loop(slices):
            for row, x, peak in zip(rows, values, found, strict=True):
                load_float(x, src + row * tile.pitch + index * LANES, every)
                reg.max(peak, peak, x, every)
        for row, peak in zip(rows, found, strict=True):
            reg.reduce(peak, peak, every, _MAX)
            store_first(peaks + row, peak, one)

    def exponentials(rows: list[Any]) -> None:
        values, found, added = floats(len(rows)), floats(len(rows)), floats(len(rows))
        for row, peak, total in zip(rows, found, added, strict=True):
            load_spread(peak, peaks + row)
            reg.duplicate(total, 0.0)
        for index in reg.loop(slices):
            for row, x in zip(rows, values, strict=True):
                load_float(x, src + row * tile.pitch + index * LANES, every)
            for row, x, peak, total in zip(rows, values, found, added, strict=True):
                reg.exp_sub(x, x, peak, every)
                reg.store_align(work + row * tile.pitch + index * LANES, x, every)
                reg.add(total, total, x, every)
        for row, total in zip(rows, added, strict=True):
            reg.reduce(total, total, every, _SUM)
            store_first(totals + row, total, one)

    def quotients(rows: list[Any]) -> None:
        added = floats(len(rows))
        for row, total in zip(rows, added, strict=True):
            load_spread(total, totals + row)
        for index in reg.loop(slices):
            for row, total in zip(rows, added, strict=True):
                at = row * tile.pitch + index * LANES
                _finish(dst + at, work + at, total, every, False)

    for phase in (maxima, exponentials, quotients):
        if phase is not maxima:
            after_stores()
        for row in reg.loop(half):
            phase([row, row + half])
        if tile.rows % 2:
            phase([2 * half])


@in_registers
def _short_rows(
    tile: RowTile,
    dst: Pointer,
    sums: Pointer | None,
    maxima: Pointer | None,
    src: Pointer,
    work: Pointer,
    totals: Pointer,
    peaks: Pointer,
    packed: Pointer,
    is_log: bool,
) -> None:
    """A row is one block or two, so a register holds several. The mask register marks their columns."""
    x, value, other = floats(3)
    columns, every = reg.move_mask(_FLOAT), reg.create_mask(_FLOAT)
    block, trips = reg.create_mask(_FLOAT, reg.MaskPattern.VL8), ceil_div(tile.size, LANES)
    stream = reg.UnalignReg()

    def in_use(i: Any) -> reg.MaskReg:
        mask = reg.update_mask(_FLOAT, tile.size - i * LANES)
        reg.and_(mask, mask, columns, every)
        return mask

    def is_narrower(blocks: Pointer | None) -> bool:
        return blocks is not None and _slots(blocks) < tile.pitch

    def reduce(kind: reg.ReduceType, to: Pointer, cursor: reg.Cursor | None, mask: reg.MaskReg) -> None:
        """Leaves a value for each block at `to`, and one for each row at the cursor."""
        reg.reduce_data_block(value, x, mask, kind)
        if tile.pitch > BLOCK_FLOATS:
            reg.duplicate(other, 0.0)
            reg.de_interleave(value, other, value, other)
            (reg.max if kind == _MAX else reg.add)(value, value, other, every)
            if cursor is not None:
                reg.store_unalign(cursor, value, stream, LANES // tile.pitch)
            reg.interleave(value, other, value, value)
        reg.store_align(to, value, block)

    def keep_narrower(blocks: Pointer | None, cursor: reg.Cursor | None) -> None:
        if cursor is not None:
            reg.store_unalign_post(cursor, stream, 0)
        after_stores()
        if blocks is not None and cursor is not None:
            for i in reg.loop(ceil_div(tile.rows, 8)):
                reg.load_align(value, packed + 8 * i, dist=reg.LoadDist.DIST_E2B_B32)
                store_float(blocks + i * LANES, value, reg.update_mask(_FLOAT, (tile.rows - 8 * i) * BLOCK_FLOATS))

    def spread(i: Any, values: Pointer, blocks: Pointer | None) -> reg.MaskReg:
        """Gives the lanes that the tile still has."""
        inside = reg.update_mask(_FLOAT, tile.size - i * LANES)
        reg.load_align(value, values + 8 * i, dist=reg.LoadDist.DIST_E2B_B32)
        if blocks is not None and not is_narrower(blocks):
            store_float(blocks + i * LANES, value, inside)
        return inside

    cursor = reg.Cursor(packed) if is_narrower(maxima) else None
    for i in reg.loop(trips):
        load_float(x, src + i * LANES, every)
        reduce(_MAX, peaks + 8 * i, cursor, in_use(i) if tile.size % LANES else columns)
    keep_narrower(maxima, cursor)
    packed = packed + ceil_div(tile.rows, 8) * 8
    cursor = reg.Cursor(packed) if is_narrower(sums) else None
    for i in reg.loop(trips):
        inside = spread(i, peaks, maxima)
        load_float(x, src + i * LANES, every)
        _exponentiate(x, value, work + i * LANES, inside)
        reduce(_SUM, totals + 8 * i, cursor, columns)
    keep_narrower(sums, cursor)
    for i in reg.loop(trips):
        inside = spread(i, totals, sums)
        reg.and_(inside, inside, columns, every)
        _finish(dst + i * LANES, work + i * LANES, value, inside, is_log)
