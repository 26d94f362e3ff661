"""Rows of many repeats, worked on without bank conflicts or one long chain of dependent steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.isa.instruction import S, V
from aicore_sim.library.steps.operands import has_registers
from aicore_sim.library.steps.registers import floats, store_first
from aicore_sim.library.steps.shapes import Reduction, RowTile, Tile
from aicore_sim.library.steps.strided import VectorCall, barrier, order
from aicore_sim.library.steps.units import BLOCK_FLOATS, LANES, MAX_REPEATS, ceil_div, round_up, runs

_LONG = 4 * LANES
_WORTH_A_SCALAR = 24 * LANES  # columns, from which a call for each row costs less than the conflicts
_TOTALS = 4  # independent running totals in a register loop


def quickest(tile: Tile) -> Tile:
    """The same tile, with the best steps for its shape."""
    return LongRows(tile.rows, tile.pitch, tile.columns) if type(tile) is RowTile and tile.columns >= _LONG else tile


@dataclass(frozen=True)
class LongRows(RowTile):
    @property
    def _shorter(self) -> Tile:
        """What is left once each block is one value."""
        blocks = ceil_div(self.columns, BLOCK_FLOATS)
        rows = RowTile(self.rows, round_up(blocks, BLOCK_FLOATS), blocks)
        return LongRows(rows.rows, rows.pitch, blocks) if blocks > LANES else rows

    @property
    def scratch(self) -> int:
        return round_up(self._shorter.size, 2 * LANES) + self._shorter.scratch

    def reduce(self, kind: Reduction, values: asc.LocalTensor, src: asc.LocalTensor, scratch: asc.LocalTensor) -> None:
        if has_registers():
            _reduce_in_registers(kind.kind, self, values, src)
            return
        shorter, (whole, tail) = self._shorter, divmod(self.columns, LANES)
        pitch = shorter.size // self.rows
        if self.columns == self.pitch and not tail:
            self._along(kind, scratch, src, self.size // LANES)
        elif whole <= self.rows:
            for strip in range(whole):
                self._down(kind, scratch[strip * BLOCK_FLOATS :], src[strip * LANES :], LANES, pitch)
        else:
            for row in range(self.rows):
                self._along(kind, scratch[row * pitch :], src[row * self.pitch :], whole)
        if tail:
            self._down(kind, scratch[whole * BLOCK_FLOATS :], src[whole * LANES :], tail, pitch)
        barrier()
        shorter.reduce(kind, values, scratch, scratch[round_up(shorter.size, 2 * LANES) :])

    def spread(self, values: asc.LocalTensor, scratch: asc.LocalTensor) -> Any:
        return _RowValues(self, values, scratch)

    def apply(self, operation: VectorCall, dst: asc.LocalTensor, src: asc.LocalTensor, spread: Any) -> None:
        """On 2201, a block that serves a whole row meets that row's banks in every second repeat. A scalar does not."""
        if has_registers() or self.columns < _WORTH_A_SCALAR or operation not in (asc.sub, asc.mul):
            super().apply(operation, dst, src, spread.blocks)
            return
        for row, number in enumerate(spread.numbers):
            operands = dst[row * self.pitch :], src[row * self.pitch :]
            if operation is asc.sub:
                asc.adds(*operands, -number, self.pitch)
            else:
                asc.muls(*operands, number, self.pitch)
        barrier()

    def _along(self, kind: Reduction, dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
        for first, repeats in runs(count, MAX_REPEATS):
            kind.blocks(dst[first * BLOCK_FLOATS :], src[first * LANES :], repeats, LANES, 1, 1, 8)

    def _down(self, kind: Reduction, dst: asc.LocalTensor, src: asc.LocalTensor, mask: int, dst_pitch: int) -> None:
        strides = dst_pitch // BLOCK_FLOATS, 1, self.pitch // BLOCK_FLOATS
        for row, repeats in runs(self.rows, MAX_REPEATS):
            kind.blocks(dst[row * dst_pitch :], src[row * self.pitch :], repeats, mask, *strides)


class _RowValues:
    """One value for each row, fetched in the form that an instruction needs when the first one needs it."""

    def __init__(self, tile: RowTile, values: asc.LocalTensor, scratch: asc.LocalTensor) -> None:
        self._tile, self._values, self._scratch = tile, values, scratch

    @cached_property
    def blocks(self) -> asc.LocalTensor:
        return RowTile.spread(self._tile, self._values, self._scratch)

    @cached_property
    def numbers(self) -> list[float]:
        order(V, S)
        numbers = [self._values.get_value(row) for row in range(self._tile.rows)]
        order(S, V)
        return numbers


@reg.vf(pure=True)
def _reduce_in_registers(kind: reg.ReduceType, tile: RowTile, values: reg.Pointer, src: reg.Pointer) -> None:
    combine = reg.add if kind == reg.ReduceType.SUM else reg.max
    (whole, tail), everything = divmod(tile.columns, LANES), reg.update_mask(asc.float32, LANES)
    totals, (x, merged) = floats(count := min(_TOTALS, whole)), floats(2)
    for row in reg.loop(tile.rows):
        start = src + row * tile.pitch
        for number, total in enumerate(totals):
            reg.load_align(total, start + number * LANES)
        for group in reg.loop(whole // count - 1):
            for number, total in enumerate(totals):
                reg.load_align(x, start + ((group + 1) * count + number) * LANES)
                combine(total, total, x, everything)
        for number in range(whole // count * count, whole):
            reg.load_align(x, start + number * LANES)
            combine(totals[number % count], totals[number % count], x, everything)
        if tail:  # a masked step would zero the other lanes
            reg.load_align(x, start + whole * LANES)
            combine(merged, totals[-1], x, mask := reg.update_mask(asc.float32, tail))
            reg.select(totals[-1], merged, totals[-1], mask)
        for total in totals[1:]:
            combine(totals[0], totals[0], total, everything)
        reg.reduce(x, totals[0], everything, kind)
        store_first(values + row, x, everything)
