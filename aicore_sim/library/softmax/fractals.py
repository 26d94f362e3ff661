"""SoftMax and LogSoftMax on the NZ layout, [pitch / 16][rows][16], in the vendor's steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic, reg
from aicore_sim.library.steps import counted
from aicore_sim.library.steps.convert import library_rounding
from aicore_sim.library.steps.normalise import LOG10_E
from aicore_sim.library.steps.operands import carve
from aicore_sim.library.steps.registers import after_stores, floats, in_registers, load_float, store_float
from aicore_sim.library.steps.shapes import MAX, SUM, Reduction, RowTile
from aicore_sim.library.steps.strided import VectorCall, barrier, order
from aicore_sim.library.steps.units import (
    BLOCK_BYTES,
    BLOCK_FLOATS,
    FRACTAL,
    LANES,
    MAX_REPEATS,
    ceil_div,
    leading_bits,
    round_up,
    runs,
)

Tensor = basic.LocalTensor
Pointer = reg.Pointer
_FLOAT = basic.float32
_ROWS_A_REPEAT = LANES // FRACTAL


@dataclass(frozen=True)
class Chunk:
    """On arch 2201: some rows of a matrix that is `height` high. They are gathered in `work`, a fractal at a time."""

    tile: RowTile
    height: int
    work: Tensor

    def run(self, dst: Tensor, sums: Tensor, maxima: Tensor, src: Tensor, is_log: bool) -> None:
        spread, is_half = self.work[self.tile.size :], src.dtype != _FLOAT
        with counted.counter_mode(self._plane):
            for ours, theirs in zip(self._fractals(), self._fractals(src), strict=True):
                _move(ours, theirs, self._plane)
        barrier()
        self._statistic(MAX, maxima, spread)
        self._each(basic.sub, self._fractals(), spread)
        self._each(basic.exp, self._fractals())
        self._statistic(SUM, sums, spread)
        self._each(basic.div, self._fractals(None if is_half or is_log else dst), spread)
        with counted.counter_mode(self._plane):
            for ours, theirs in zip(self._fractals(), self._fractals(dst), strict=True):
                if is_log:
                    counted.step(basic.ln, ours, ours)
                    counted.step(basic.muls, ours if is_half else theirs, ours, LOG10_E)
                if is_half:
                    _move(theirs, ours, self._plane)
        barrier()

    @property
    def _plane(self) -> int:
        return self.tile.rows * FRACTAL

    def _fractals(self, matrix: Tensor | None = None) -> list[Tensor]:
        """Those of the whole `matrix`, or else the chunk's own."""
        tensor, stride = (self.work, self._plane) if matrix is None else (matrix, self.height * FRACTAL)
        return [tensor[index * stride :] for index in range(ceil_div(self.tile.columns, FRACTAL))]

    def _each(self, call: VectorCall, results: list[Tensor], *more: Tensor) -> None:
        *whole, last = zip(results, self._fractals(), strict=True)
        with counted.counter_mode(self._plane):
            for result, fractal in whole:
                counted.issue(call, result, fractal, *more)
        self._on_last(call, *last, *more)

    def _on_last(self, call: VectorCall, *operands: Tensor) -> None:
        """The last fractal may have columns to leave out."""
        (whole, rest), width = divmod(self.tile.rows, _ROWS_A_REPEAT), (self.tile.columns - 1) % FRACTAL + 1
        strides = counted.DENSE_TWO if len(operands) == 3 else counted.DENSE_ONE
        pieces = [(*run, _ROWS_A_REPEAT) for run in runs(whole, MAX_REPEATS)] + [(whole, 1, rest)] * bool(rest)
        for first, repeats, rows in pieces:
            call(*(each[first * LANES :] for each in operands), leading_bits(width, FRACTAL, rows), repeats, strides)
        basic.reset_mask()
        barrier()

    def _statistic(self, kind: Reduction, kept: Tensor, spread: Tensor) -> None:
        """Give each row's value to all 16 of its places in `spread`, and to its block of `kept`."""
        rows, values = self.tile.rows, kept.reinterpret_cast(_FLOAT)
        if self.tile.columns < FRACTAL:
            for row, repeats in runs(rows, MAX_REPEATS):
                kind.repeats(values[row:], self.work[row * FRACTAL :], self.tile.columns, repeats, 1, 1, 2)
        else:
            self._reduce(kind, values, spread)
        barrier()
        if rows % 8 or self.tile.columns < FRACTAL:
            order(V, S)
            for first, some in runs(rows, 8):
                for row, value in [(row, values.get_value(row)) for row in range(first, first + some)]:
                    basic.duplicate(spread[row * FRACTAL :], value, FRACTAL, 1, 1, 8)
            order(S, V)
        else:  # sixteen copies of eight rows' values, transposed
            for row in range(0, rows, 8):
                basic.muls(spread[row * FRACTAL :], values[row:], 1.0, LANES, 2, basic.UnaryRepeatParams(1, 0, 8, 0))
            barrier()
            blocks, stride = [spread[block * BLOCK_FLOATS :] for block in range(FRACTAL)], FRACTAL * (rows > 8)
            basic.trans_data_to_5hd(blocks, blocks, basic.TransDataTo5HDParams(False, False, rows // 8, stride, stride))
        barrier()
        if kept.dtype == _FLOAT:
            basic.data_copy(kept, spread, basic.DataCopyParams(rows, 1, 1, 0))
        else:
            basic.cast(kept, spread, library_rounding(), self._plane)
        barrier()

    def _reduce(self, kind: Reduction, values: Tensor, total: Tensor) -> None:
        first, *others = self._fractals()
        if others:
            with counted.counter_mode(self._plane):
                counted.step(basic.muls, total, first, 1.0)
                for fractal in others[:-1]:
                    counted.step(kind.pairs, total, total, fractal)
            self._on_last(kind.pairs, total, total, others[-1])
            first = total
        with counted.counter_mode(self.tile.rows * BLOCK_FLOATS):
            halves = basic.BinaryRepeatParams(2, 2, 2, 16, 16, 16)
            counted.step(kind.pairs, total, first, first[BLOCK_FLOATS:], strides=halves)
            kind.blocks(values, total, 1, 0, 1, 2, 16, False)


def _move(dst: Tensor, src: Tensor, count: int) -> None:
    """In counter mode, and with no barrier."""
    if dst.dtype == src.dtype:
        basic.data_copy(dst, src, count)
    else:
        counted.convert(dst, src, None if dst.dtype == _FLOAT else library_rounding())


def space(tile: RowTile, height: int) -> list[int]:
    """The floats that arch 3510 works in: the exponentials, a value for each row, and one for each of its blocks."""
    return [height * tile.pitch, round_up(height, LANES), 2 * round_up(height, LANES)]


def run_in_registers(
    tile: RowTile, height: int, dst: Tensor, sums: Tensor, maxima: Tensor, src: Tensor, tmp: Tensor, is_log: bool
) -> None:
    work, by_row, by_block = carve(tmp, space(tile, height))
    if tile.columns % FRACTAL:
        basic.set_vector_mask(*leading_bits(tile.columns % FRACTAL, FRACTAL, _ROWS_A_REPEAT)[::-1])
    by_row = by_row.reinterpret_cast(sums.dtype)
    _four_rows_at_once(tile, height, dst, sums, maxima, src, work, by_row, by_block, is_log)
    basic.reset_mask()


@in_registers
def _four_rows_at_once(
    tile: RowTile,
    height: int,
    dst: Pointer,
    sums: Pointer,
    maxima: Pointer,
    src: Pointer,
    work: Pointer,
    by_row: Pointer,
    by_block: Pointer,
    is_log: bool,
) -> None:
    """The mask register marks the columns of a last fractal that is not full."""
    x, value, total, lowest = floats(4)
    (whole, rest), plane, trips = divmod(tile.columns, FRACTAL), height * FRACTAL, ceil_div(tile.rows, _ROWS_A_REPEAT)
    every, block = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL8)
    last = reg.move_mask(_FLOAT) if rest else every

    def fractals() -> Iterator[tuple[Any, reg.MaskReg]]:
        for index in reg.loop(whole):
            yield index * plane, every
        if rest:
            yield whole * plane, last

    def join_halves(combine: Callable[..., None], kept: Pointer) -> None:
        """A row has two blocks in a fractal. Give both of them the row's value, and keep it."""
        after_stores()
        for i in reg.loop(ceil_div(tile.rows, LANES)):
            reg.load_align(value, x, by_block + 2 * LANES * i, dist=reg.LoadDist.DIST_DINTLV_B32)
            combine(value, value, x, every)
            store_float(by_row + LANES * i, value, every)
            reg.store_align(by_block + 2 * LANES * i, value, value, every, dist=reg.StoreDist.DIST_INTLV_B32)
        after_stores()
        blocks, slots = reg.RegTensor(kept.dtype), BLOCK_BYTES // kept.dtype.size
        for i in reg.loop(ceil_div(tile.rows, 8)):
            mask = reg.update_mask(kept.dtype, (tile.rows - 8 * i) * slots)
            reg.load_align(blocks, by_row + 8 * i, dist=reg.LoadDist[f"DIST_E2B_B{8 * kept.dtype.size}"])
            reg.store_align(kept + 8 * slots * i, blocks, mask)

    if rest:
        reg.duplicate(lowest, -math.inf)
    for i in reg.loop(trips):
        reg.duplicate(total, -math.inf)
        for start, mask in fractals():
            load_float(x, src + start + i * LANES, every)
            if mask is not every:
                reg.select(x, x, lowest, mask)
            reg.max(total, total, x, every)
        reg.reduce_data_block(total, total, every, MAX.kind)
        reg.store_align(by_block + 8 * i, total, block)
    join_halves(reg.max, maxima)
    for i in reg.loop(trips):
        after_stores()
        reg.duplicate(total, 0.0)
        reg.load_align(value, by_block + 8 * i, dist=reg.LoadDist.DIST_E2B_B32)
        for start, mask in fractals():
            load_float(x, src + start + i * LANES, every)
            reg.sub(x, x, value, mask)
            reg.exp(x, x, mask)
            reg.store_align(work + start + i * LANES, x, mask)
            reg.add(total, total, x, every)
        reg.reduce_data_block(total, total, every, SUM.kind)
        reg.store_align(by_block + 8 * i, total, block)
    join_halves(reg.add, sums)
    for start, columns in fractals():
        for i in reg.loop(trips):
            mask = reg.update_mask(_FLOAT, tile.rows * FRACTAL - i * LANES)
            reg.load_align(x, work + start + i * LANES)
            reg.load_align(value, by_block + 8 * i, dist=reg.LoadDist.DIST_E2B_B32)
            if columns is not every:
                reg.and_(mask, mask, columns, every)
            reg.div(x, x, value, mask)
            if is_log:
                reg.log10(x, x, mask)
            store_float(dst + start + i * LANES, x, mask)
