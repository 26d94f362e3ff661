"""Shorten long rows of floats before the search for their maxima.

One instruction gives the first maximum of each repeat, with its place. Only these *candidates* need the full search.
"""

from typing import Any, TypeGuard

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.library.steps.convert import widen
from aicore_sim.library.steps.operands import carve, has_registers
from aicore_sim.library.steps.shapes import RowTile, Tile
from aicore_sim.library.steps.strided import barrier, step
from aicore_sim.library.steps.units import BLOCK_BYTES, LANES, MAX_REPEATS, ceil_div, round_up, runs

_LONG = 8 * LANES
_EVEN, _ODD = 1, 2  # GatherMask's built-in patterns


def compared_as(dtype: asc.DataType) -> asc.DataType:
    return asc.float16 if dtype == asc.float16 else asc.float32


def _repeat(dtype: asc.DataType) -> int:
    return 4 * LANES // compared_as(dtype).sizeof()


class Candidates:
    @staticmethod
    def suits(tile: Tile, dtype: asc.DataType) -> TypeGuard[RowTile]:
        return isinstance(tile, RowTile) and tile.columns >= _LONG and dtype.is_float()

    @staticmethod
    def shape(tile: Any, dtype: asc.DataType) -> RowTile:
        count = ceil_div(tile.columns, _repeat(dtype))
        return RowTile(tile.rows, round_up(count, 16), count)

    @staticmethod
    def space(tile: RowTile, dtype: asc.DataType) -> tuple[int, ...]:
        """In floats: a widened tile, then pairs of a value and its place, the values, and the places."""
        size = round_up(Candidates.shape(tile, dtype).size, LANES)
        return tile.size * (dtype == asc.bfloat16), 2 * size, size, size

    def __init__(
        self, largest: RowTile, dtype: asc.DataType, temporary: asc.LocalTensor, scratch: asc.LocalTensor
    ) -> None:
        _, *sizes = self.space(largest, dtype)
        self._dtype, self._wide = dtype, temporary.reinterpret_cast(asc.float32)
        self.stretch = _repeat(dtype)  # the elements behind each candidate
        pairs, self._values, places = carve(scratch, sizes)
        self._pairs, self._places = pairs.reinterpret_cast(compared_as(dtype)), places.reinterpret_cast(asc.int32)
        step(asc.duplicate, pairs, 0.0, sum(sizes))

    def find(self, tile: Any, src: asc.LocalTensor) -> None:
        """After this, `src` is no longer needed. Adding 0 makes -0 a +0, which the reduction would rank above it."""
        src = widen(self._wide, src, tile.size) if self._dtype == asc.bfloat16 else src
        pitch, repeat = self.shape(tile, self._dtype).pitch, self.stretch
        if has_registers():
            _find_in_registers(tile, self._pairs, src, pitch, repeat)
            return
        step(asc.adds, src, src, 0.0, tile.size)
        whole, tail = divmod(tile.columns, repeat)
        rows, count = (1, tile.rows * whole) if tile.pitch == pitch * repeat and not tail else (tile.rows, whole)
        for row in range(rows):
            for first, repeats in runs(count, MAX_REPEATS):
                pairs, values = self._pairs[2 * (row * pitch + first) :], src[row * tile.pitch + first * repeat :]
                asc.whole_reduce_max(pairs, values, repeat, repeats, 1, 1, 8)
        if tail:
            stride = tile.pitch * src.dtype.sizeof() // BLOCK_BYTES
            asc.whole_reduce_max(self._pairs[2 * whole :], src[whole * repeat :], tail, tile.rows, pitch, 1, stride)
        barrier()

    def found(self, tile: Any) -> tuple[RowTile, asc.LocalTensor, asc.LocalTensor, int]:
        """The candidates' shape, their values and places, and the length of the stretch behind each."""
        shape, pairs = self.shape(tile, self._dtype), self._pairs

        def pick(dst: asc.LocalTensor, pattern: int) -> None:
            picked = dst.reinterpret_cast(pairs.dtype)
            step(asc.gather_mask, picked, pairs, pattern, True, 2 * shape.size, asc.GatherMaskParams(1, 1, 8, 0))

        if pairs.dtype == asc.float32:
            pick(self._values, _EVEN)
            pick(self._places, _ODD)
        else:
            pick(self._places, _EVEN)
            widen(self._values, self._places.reinterpret_cast(asc.float16), shape.size)
            words = self._places.reinterpret_cast(asc.uint32), pairs.reinterpret_cast(asc.uint32)
            step(asc.shift_right, *words, 16, shape.size)
        return shape, self._values, self._places, self.stretch


@reg.vf(pure=True)
def _find_in_registers(tile: RowTile, pairs: reg.Pointer, src: reg.Pointer, pitch: int, repeat: int) -> None:
    x, (whole, tail), pending = reg.RegTensor(src.dtype), divmod(tile.columns, repeat), reg.UnalignReg()
    everything = reg.update_mask(src.dtype, repeat)

    def reduce(start: reg.Pointer, target: reg.Cursor, mask: reg.MaskReg) -> None:
        reg.load_align(x, start)
        reg.adds(x, x, 0.0, mask)
        reg.reduce(x, x, mask, reg.ReduceType.MAX)
        reg.store_unalign(target, x, pending, 2)

    for row in reg.loop(tile.rows):
        target = reg.Cursor(pairs + row * 2 * pitch)
        for index in reg.loop(whole):
            reduce(src + row * tile.pitch + index * repeat, target, everything)
        if tail:
            reduce(src + row * tile.pitch + whole * repeat, target, reg.update_mask(src.dtype, tail))
        reg.store_unalign_post(target, pending)
