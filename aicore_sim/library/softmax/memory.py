"""SoftMax and LogSoftMax on arch 2201, in the vendor's steps."""

from __future__ import annotations

from dataclasses import dataclass

from aicore_sim.library import basic, rules
from aicore_sim.library.steps import counted
from aicore_sim.library.steps.convert import library_rounding
from aicore_sim.library.steps.normalise import LOG10_E
from aicore_sim.library.steps.shapes import MAX, SUM, Reduction
from aicore_sim.library.steps.strided import VectorCall, barrier, step
from aicore_sim.library.steps.units import BLOCK_FLOATS, LANES, MAX_PITCH, MAX_REPEATS, ceil_div, runs
from aicore_sim.lowering.repeating import repeatable

Tensor = basic.LocalTensor
_Two = basic.BinaryRepeatParams
_ONTO_FIRST = _Two(1, 1, 1, 0, 8, 0)  # the repeats of src0 accumulate into one
_WIDE_ROW = 192  # from here on an instruction takes a row, not a column of blocks
_VERY_WIDE_ROW = 8 * LANES  # from here on a row starts with a reduction of its blocks


@dataclass(frozen=True)
class Chunk:
    """Rows that are taken together. While it is in use, a row's statistic fills `slots` floats."""

    rows: int
    pitch: int
    columns: int
    slots: int
    is_basic_block: bool = False

    @repeatable
    def run(
        self, dst: Tensor, sums: Tensor | None, maxima: Tensor | None, src: Tensor, work: Tensor, is_log: bool
    ) -> None:
        size, is_half = self.rows * self.pitch, src.dtype == basic.float16
        x, y = (work, work) if is_half else (src, dst)
        if is_half:
            step(basic.cast, x, src, basic.RoundMode.CAST_NONE, size)
            work = work[size:]
        self._apply(basic.sub, y, x, self._statistic(MAX, maxima, x, work))
        step(basic.exp, y, y, size)
        self._apply(basic.div, y, y, self._statistic(SUM, sums, y, work))
        if is_log:
            self._log10(y)
        if is_half:
            step(basic.cast, dst, y, library_rounding(), size)

    def _statistic(self, kind: Reduction, kept: Tensor | None, src: Tensor, work: Tensor) -> Tensor:
        """Gives each row's value, spread over its slots. `kept` receives it too."""
        rules.spend(15 if self.is_basic_block else 45)
        own, folded = work, work[self.rows * self.slots :]
        blocks = kept if kept is not None and kept.dtype == basic.float32 else own
        if self.is_basic_block:
            blocks = folded if blocks is own else blocks
            self._reduce_basic_block(kind, blocks, src, own, folded)
        else:
            self._reduce(kind, blocks, src, folded)
        if kept is not None and kept is not blocks:
            step(basic.cast, kept, blocks, library_rounding(), self.rows * self.slots)
        return blocks

    def _reduce_basic_block(self, kind: Reduction, blocks: Tensor, src: Tensor, values: Tensor, folded: Tensor) -> None:
        if self.columns > LANES:
            self._fold_slices(kind.pairs, folded, src)
            src = folded
        step(kind.blocks, folded, src, self.rows, LANES, 1, 1, 8)
        step(kind.blocks, values, folded, self.rows // 8, LANES, 1, 1, 8)
        self._spread(blocks, values)

    def _reduce(self, kind: Reduction, blocks: Tensor, src: Tensor, folded: Tensor) -> None:
        rows = self.rows
        if self.columns < LANES:
            for row, repeats in runs(rows, MAX_REPEATS):
                kind.repeats(blocks[row:], src[row * self.pitch :], self.columns, repeats, 1, 1, self.pitch // 8)
        else:
            self._fold(kind, folded, src)
            if rows == 1:  # eight repeats of the same reduction fill the block
                kind.repeats(blocks, folded, LANES, BLOCK_FLOATS, 1, 1, 0)
                self._second_block(blocks)
            else:
                with counted.counter_mode(rows * LANES):
                    step(kind.blocks, folded, folded, 1, 0, 1, 1, 8, False)
                    counted.count(rows * BLOCK_FLOATS)
                    kind.blocks(blocks, folded, 1, 0, 1, 1, 8, False)
        barrier()
        if rows > 1 or self.columns <= LANES:
            self._spread(folded, blocks)
            with counted.counter_mode(rows * self.slots):
                basic.copy(blocks, folded, 0, 1, basic.CopyRepeatParams(1, 1, 8, 8), False)
            barrier()

    def _second_block(self, blocks: Tensor) -> None:
        if self.slots > BLOCK_FLOATS:
            barrier()
            basic.data_copy(blocks[BLOCK_FLOATS:], blocks, BLOCK_FLOATS)

    def _spread(self, blocks: Tensor, values: Tensor) -> None:
        each = self.slots // BLOCK_FLOATS if self.rows > 1 else 1
        params = basic.BrcbRepeatParams(each, 8 * each)
        for block in range(each):
            for first, repeats in runs(ceil_div(self.rows, 8), MAX_REPEATS):
                basic.brcb(
                    blocks[first * 8 * self.slots + block * BLOCK_FLOATS :], values[first * 8 :], repeats, params
                )
        if self.rows == 1:
            self._second_block(blocks)
        barrier()

    def _fold(self, kind: Reduction, folded: Tensor, src: Tensor) -> None:
        """Bring each row down to 64 values."""
        rows, pitch, stride = self.rows, self.pitch, self.pitch // BLOCK_FLOATS
        slices, tail = divmod(self.columns, LANES)
        if self.columns >= _VERY_WIDE_ROW or pitch > MAX_PITCH:
            for row in range(rows):
                if slices >= 8:
                    kind.blocks(folded[row * LANES :], src[row * pitch :], 8, LANES, 1, 1, 8)
                else:
                    basic.data_copy(folded[row * LANES :], src[row * pitch :], LANES)
            self._along_rows(kind.pairs, folded, src, 8 if slices >= 8 else 1)
        elif slices > 1:
            self._fold_slices(kind.pairs, folded, src)
        else:
            basic.copy(folded, src, LANES, rows, basic.CopyRepeatParams(1, 1, 8, stride))
            barrier()
        if tail:
            for row, repeats in runs(rows, MAX_REPEATS if pitch <= MAX_PITCH else 1):
                total, last = folded[row * LANES :], src[row * pitch + slices * LANES :]
                kind.pairs(total, total, last, tail, repeats, _Two(1, 1, 1, 8, 8, stride if repeats > 1 else 8))
            barrier()

    def _fold_slices(self, pairs: VectorCall, folded: Tensor, src: Tensor) -> None:
        stride, slices = self.pitch // BLOCK_FLOATS, self.columns // LANES
        pairs(folded, src, src[LANES:], LANES, self.rows, _Two(1, 1, 1, 8, stride, stride))
        if self.rows <= slices:
            self._along_rows(pairs, folded, src, 2)
            return
        barrier()
        for index in range(2, slices):
            step(pairs, folded, folded, src[index * LANES :], LANES, self.rows, _Two(1, 1, 1, 8, 8, stride))

    def _along_rows(self, pairs: VectorCall, folded: Tensor, src: Tensor, done: int) -> None:
        """Take in the slices after the first `done`, with an instruction for each row."""
        barrier()
        for first, repeats in runs(self.columns // LANES - done, MAX_REPEATS):
            for row in range(self.rows):
                total = folded[row * LANES :]
                pairs(total, src[row * self.pitch + (done + first) * LANES :], total, LANES, repeats, _ONTO_FIRST)
            barrier()

    def _pieces(self) -> tuple[int, range, int]:
        """The elements that an instruction takes, where each starts, and the blocks between its own."""
        if self.pitch < _WIDE_ROW:
            return self.rows * BLOCK_FLOATS, range(0, self.pitch, BLOCK_FLOATS), self.pitch // BLOCK_FLOATS
        return self.pitch, range(0, self.rows * self.pitch, self.pitch), 1

    def _apply(self, call: VectorCall, dst: Tensor, src: Tensor, blocks: Tensor) -> None:
        each = self.slots // BLOCK_FLOATS
        if self.is_basic_block:
            stride = self.pitch // BLOCK_FLOATS
            for start in range(0, self.pitch, LANES):
                call(dst[start:], src[start:], blocks, LANES, self.rows, _Two(1, 1, 0, stride, stride, each))
        else:
            (size, starts, stride), by_rows = self._pieces(), self.pitch >= _WIDE_ROW
            strides = _Two(stride, stride, each * (not by_rows), 8 * stride, 8 * stride, 8 * each * (not by_rows))
            with counted.counter_mode(size):
                for row, start in enumerate(starts):
                    counted.issue(call, dst[start:], src[start:], blocks[row * self.slots * by_rows :], strides=strides)
        barrier()

    def _log10(self, y: Tensor) -> None:
        size, starts, stride = self._pieces()
        strides = basic.UnaryRepeatParams(stride, stride, 8 * stride, 8 * stride)
        with counted.counter_mode(size):
            for start in starts:
                counted.step(basic.ln, y[start:], y[start:], strides=strides)
                counted.step(basic.muls, y[start:], y[start:], LOG10_E, strides=strides)
