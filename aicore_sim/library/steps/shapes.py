"""How the lines of a tile lie in the unified buffer. A line is what one softmax or one arg-max runs along.

Each shape can reduce every line of a float32 tile to one value, and apply one value a line to the whole tile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from aicore_sim.library import basic, reg
from aicore_sim.library.steps.strided import Rows, VectorCall, barrier, combine, fill_blocks, issue, step
from aicore_sim.library.steps.units import BLOCK_FLOATS, FRACTAL, LANES, MAX_REPEATS, leading_bits, runs


class Reduction(NamedTuple):
    """One reduction at the three scales that the hardware offers."""

    pairs: VectorCall
    blocks: Callable[..., None]
    repeats: Callable[..., None]
    kind: reg.ReduceType


_VALUES = basic.ReduceOrder.ORDER_ONLY_VALUE
MAX = Reduction(basic.max, basic.block_reduce_max, partial(basic.whole_reduce_max, order=_VALUES), reg.ReduceType.MAX)
MIN = Reduction(basic.min, basic.block_reduce_min, partial(basic.whole_reduce_min, order=_VALUES), reg.ReduceType.MIN)
SUM = Reduction(basic.add, basic.block_reduce_sum, basic.whole_reduce_sum, reg.ReduceType.SUM)


@dataclass(frozen=True)
class _PaddedRows:
    """A tile whose lines are its rows, however they are laid out."""

    rows: int
    pitch: int
    columns: int

    @property
    def size(self) -> int:
        return self.rows * self.pitch

    @property
    def lines(self) -> int:
        return self.rows


@dataclass(frozen=True)
class RowTile(_PaddedRows):
    """Each line is a row of `columns` elements, padded to `pitch`."""

    @property
    def scratch(self) -> int:
        """The floats that `reduce` and `spread` work in."""
        return self.rows * LANES if self.columns > LANES else max(LANES, (self.rows + 7) // 8 * LANES)

    def reduce(
        self, kind: Reduction, values: basic.LocalTensor, src: basic.LocalTensor, scratch: basic.LocalTensor
    ) -> None:
        if self.pitch == BLOCK_FLOATS:
            self._reduce_blocks(kind, values, src)
        else:
            rows = self._fold(kind.pairs, src, scratch) if self.columns > LANES else Rows(src, self.pitch)
            for row, repeats in runs(self.rows, MAX_REPEATS):
                kind.repeats(
                    values[row:], rows.at(row), min(self.columns, LANES), repeats, 1, 1, rows.pitch // BLOCK_FLOATS
                )
        barrier()

    def spread(self, values: basic.LocalTensor, scratch: basic.LocalTensor) -> basic.LocalTensor:
        """Turn one value a line into the operand that `apply` takes."""
        fill_blocks(scratch, values, self.rows)
        return scratch

    def apply(
        self, operation: VectorCall, dst: basic.LocalTensor, src: basic.LocalTensor, spread: basic.LocalTensor
    ) -> None:
        operands = Rows(dst, self.pitch), Rows(src, self.pitch), Rows(spread, BLOCK_FLOATS, spread=True)
        combine(operation, *operands, self.rows, self.pitch)

    def _reduce_blocks(self, kind: Reduction, values: basic.LocalTensor, src: basic.LocalTensor) -> None:
        """A row is one block, so a repeat reduces eight rows."""
        whole, rest = divmod(self.rows, 8)
        for first, repeats in runs(whole, MAX_REPEATS):
            kind.blocks(
                values[first * 8 :], src[first * LANES :], repeats, leading_bits(self.columns, BLOCK_FLOATS, 8), 1, 1, 8
            )
        if rest:
            kind.blocks(
                values[whole * 8 :], src[whole * LANES :], 1, leading_bits(self.columns, BLOCK_FLOATS, rest), 1, 1, 8
            )

    def _fold(self, operation: VectorCall, src: basic.LocalTensor, scratch: basic.LocalTensor) -> Rows:
        """Fold the 64-wide slices of each row into one."""
        slices, tail = divmod(self.columns, LANES)
        folded = Rows(scratch, LANES)

        def column(index: int) -> Rows:
            return Rows(src[index * LANES :], self.pitch)

        if slices == 1:
            combine(basic.max, folded, column(0), column(0), self.rows, LANES)  # max(x, x) is a strided copy
        else:
            combine(operation, folded, column(0), column(1), self.rows, LANES)
        if slices - 2 <= self.rows:
            for index in range(2, slices):
                combine(operation, folded, column(index), folded, self.rows, LANES)
        else:
            for row in range(self.rows):
                total = Rows(folded.at(row), 0)
                issue(operation, total, Rows(column(2).at(row), LANES), total, slices - 2, LANES)
            barrier()
        if tail:
            combine(operation, folded, column(slices), folded, self.rows, tail)
        return folded


@dataclass(frozen=True)
class ColumnTile:
    """Each line is a column of `length` elements. `width`, the number of lines, fills whole blocks."""

    length: int
    width: int

    @property
    def size(self) -> int:
        return self.length * self.width

    @property
    def lines(self) -> int:
        return self.width

    @property
    def scratch(self) -> int:
        return max(1, self.length // 2) * self.width

    def reduce(
        self, kind: Reduction, values: basic.LocalTensor, src: basic.LocalTensor, scratch: basic.LocalTensor
    ) -> None:
        """Fold the lower half of the rows onto the upper half until one is left."""
        width, left = self.width, self.length
        if left == 1:
            step(basic.data_copy, values, src, width)
        while left > 1:
            half = left // 2
            dst = values if half == 1 else scratch
            step(kind.pairs, dst, src, src[half * width :], half * width)
            if left % 2:
                step(kind.pairs, dst, dst, src[2 * half * width :], width)
            src, left = dst, half

    def spread(self, values: basic.LocalTensor, scratch: basic.LocalTensor) -> basic.LocalTensor:
        return values

    def apply(
        self, operation: VectorCall, dst: basic.LocalTensor, src: basic.LocalTensor, spread: basic.LocalTensor
    ) -> None:
        combine(operation, Rows(dst, self.width), Rows(src, self.width), Rows(spread, 0), self.length, self.width)


@dataclass(frozen=True)
class FractalTile(_PaddedRows):
    """Rows in the NZ layout, [pitch / 16][rows][16]. Build one with `nz_tile`."""

    @property
    def scratch(self) -> int:
        return (self.rows + 7) // 8 * 8 * FRACTAL

    def reduce(
        self, kind: Reduction, values: basic.LocalTensor, src: basic.LocalTensor, scratch: basic.LocalTensor
    ) -> None:
        """Fold the fractals into one, and reduce its 16-wide rows."""
        plane = self.rows * FRACTAL
        whole, tail = divmod(self.columns, FRACTAL)
        if self.columns > FRACTAL:
            step(basic.data_copy, scratch, src, plane)
            if whole > 1:
                total = Rows(scratch, 0)
                combine(kind.pairs, total, Rows(src[plane:], plane), total, whole - 1, plane)
            if tail:
                total = Rows(scratch, FRACTAL)
                combine(kind.pairs, total, Rows(src[whole * plane :], FRACTAL), total, self.rows, tail)
            src = scratch
        RowTile(self.rows, FRACTAL, min(self.columns, FRACTAL)).reduce(kind, values, src, scratch)

    def spread(self, values: basic.LocalTensor, scratch: basic.LocalTensor) -> basic.LocalTensor:
        fill_blocks(scratch, values, self.rows, stride=2)
        fill_blocks(scratch[BLOCK_FLOATS:], values, self.rows, stride=2)
        return scratch

    def apply(
        self, operation: VectorCall, dst: basic.LocalTensor, src: basic.LocalTensor, spread: basic.LocalTensor
    ) -> None:
        ColumnTile(self.pitch // FRACTAL, self.rows * FRACTAL).apply(operation, dst, src, spread)


Tile = RowTile | ColumnTile | FractalTile


def nz_tile(rows: int, pitch: int, columns: int) -> RowTile | FractalTile:
    """One row, or one fractal, lies the same in NZ as in ND."""
    return (RowTile if rows == 1 or pitch == FRACTAL else FractalTile)(rows, pitch, columns)
