"""The softmax family on a tile of rows, as one register function."""

import math
from collections.abc import Iterator
from typing import Any

from aicore_sim.library import basic, reg
from aicore_sim.library.steps.normalise import Finish, Formula
from aicore_sim.library.steps.operands import carve
from aicore_sim.library.steps.registers import inner_loop, load_float, store_float
from aicore_sim.library.steps.shapes import RowTile, Tile
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES

_WAYS = 4  # running maxima and sums of a long row, so that each step need not wait for the last


def suits_registers(tile: Tile) -> bool:
    """A register takes one row at a time. Rows of one block go eight times faster by the memory-based steps."""
    return isinstance(tile, RowTile) and tile.pitch > BLOCK_FLOATS


def register_space(tile: RowTile) -> tuple[int, int]:
    """The floats that wait between the two passes: each element's, and a block for each row's sum."""
    return (tile.size, tile.rows * BLOCK_FLOATS) if tile.columns > LANES else (0, 0)


def normalise_rows(
    formula: Formula,
    tile: RowTile,
    dst: basic.LocalTensor,
    src: basic.LocalTensor,
    tmp: basic.LocalTensor,
    sums: basic.LocalTensor | None = None,
    maxima: basic.LocalTensor | None = None,
) -> None:
    """Tensors are float32 or float16, and dst may be src. `sums` and `maxima` receive one block a row."""
    if tile.columns > LANES:
        _long_rows(formula, tile, dst, src, *carve(tmp, register_space(tile)), sums, maxima)
    else:
        _short_rows(formula, tile, dst, src, sums, maxima)


@reg.vf(pure=True)
def _short_rows(
    formula: Formula,
    tile: RowTile,
    dst: reg.Pointer,
    src: reg.Pointer,
    sums: reg.Pointer | None,
    maxima: reg.Pointer | None,
) -> None:
    """A row fits one register, so it never goes back to memory."""
    x, exponential, peak, total = (reg.RegTensor(basic.float32) for _ in range(4))
    everything, mask = _first(LANES), _first(tile.columns)
    keep_sum, keep_max = _Keeper(sums), _Keeper(maxima)
    for row in reg.loop(tile.rows):
        load_float(x, src + row * tile.pitch, mask)
        _reduce_to_all(peak, x, mask, everything, reg.ReduceType.MAX)
        keep_max.store(row, peak)
        _exponentiate(formula, exponential, x, peak, mask)
        _reduce_to_all(total, exponential, mask, everything, reg.ReduceType.SUM)
        keep_sum.store(row, total)
        _prepare_sum(formula, total, everything)
        y = x if formula.needs_shifted else exponential
        _conclude(formula, y, total, mask)
        store_float(dst + row * tile.pitch, y, mask)


@reg.vf(pure=True)
def _long_rows(
    formula: Formula,
    tile: RowTile,
    dst: reg.Pointer,
    src: reg.Pointer,
    waiting: reg.Pointer,
    waiting_sums: reg.Pointer,
    sums: reg.Pointer | None,
    maxima: reg.Pointer | None,
) -> None:
    """All the rows' sums first and all their results after, so that one memory barrier serves the whole tile."""
    x, exponential, lowest = (reg.RegTensor(basic.float32) for _ in range(3))
    whole, rest = divmod(tile.columns, LANES)
    ways = _WAYS if whole >= 4 * _WAYS else 1
    peaks, totals = ([reg.RegTensor(basic.float32) for _ in range(ways)] for _ in range(2))
    everything, peak, total = _first(LANES), peaks[0], totals[0]
    tail = _first(rest) if rest else None
    keep_sum, keep_max, hold_sum = _Keeper(sums), _Keeper(maxima), _Keeper(waiting_sums)

    def slices(row: Any, ways: int = 1) -> Iterator[tuple[int, Any, reg.MaskReg]]:
        """Each with the running value that takes it."""
        for group in inner_loop(whole // ways):
            for way in range(ways):
                yield way, row * tile.pitch + (group * ways + way) * LANES, everything
        for index in range(whole - whole % ways, whole):
            yield index % ways, row * tile.pitch + index * LANES, everything
        if tail is not None:
            yield ways - 1, row * tile.pitch + whole * LANES, tail

    if tail is not None:
        reg.duplicate(lowest, -math.inf)
    for row in reg.loop(tile.rows):
        for each in peaks:
            reg.duplicate(each, -math.inf)
        for way, offset, mask in slices(row, ways):
            load_float(x, src + offset, mask)
            if mask is tail:  # a masked Max would zero the other lanes' maxima
                reg.select(x, x, lowest, mask)
            reg.max(peaks[way], peaks[way], x, everything)
        for each in peaks[1:]:
            reg.max(peak, peak, each, everything)
        _reduce_to_all(peak, peak, everything, everything, reg.ReduceType.MAX)
        keep_max.store(row, peak)
        for each in totals:
            reg.duplicate(each, 0.0)
        for way, offset, mask in slices(row, ways):
            load_float(x, src + offset, mask)
            _exponentiate(formula, exponential, x, peak, mask)
            reg.store_align(waiting + offset, x if formula.needs_shifted else exponential, mask)
            reg.add(totals[way], totals[way], exponential, everything)
        for each in totals[1:]:
            reg.add(total, total, each, everything)
        _reduce_to_all(total, total, everything, everything, reg.ReduceType.SUM)
        keep_sum.store(row, total)
        _prepare_sum(formula, total, everything)
        hold_sum.store(row, total)
    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
    for row in reg.loop(tile.rows):
        reg.load_align(total, waiting_sums + row * BLOCK_FLOATS, dist=reg.LoadDist.DIST_BRC_B32)
        for _, offset, mask in slices(row):
            reg.load_align(x, waiting + offset)
            _conclude(formula, x, total, mask)
            store_float(dst + offset, x, mask)


class _Keeper:
    """Stores a row's statistic as one block, if there is a tensor for it."""

    def __init__(self, blocks: reg.Pointer | None) -> None:
        self._blocks = blocks
        if blocks is not None:
            self._slots = BLOCK_BYTES // blocks.dtype.sizeof()
            self._mask = _first(self._slots)

    def store(self, row: Any, value: reg.RegTensor) -> None:
        if self._blocks is not None:
            store_float(self._blocks + row * self._slots, value, self._mask)


def _first(lanes: int) -> reg.MaskReg:
    return reg.update_mask(basic.float32, lanes)


def _reduce_to_all(
    dst: reg.RegTensor, src: reg.RegTensor, mask: reg.MaskReg, everything: reg.MaskReg, kind: reg.ReduceType
) -> None:
    reg.reduce(dst, src, mask, kind)
    reg.duplicate(dst, dst, everything)


def _exponentiate(
    formula: Formula, exponential: reg.RegTensor, x: reg.RegTensor, peak: reg.RegTensor, mask: reg.MaskReg
) -> None:
    """Leaves z in `x`."""
    reg.sub(x, x, peak, mask)
    if formula.beta != 1:
        reg.muls(x, x, formula.beta, mask)
    reg.exp(exponential, x, mask)


def _prepare_sum(formula: Formula, total: reg.RegTensor, everything: reg.MaskReg) -> None:
    if formula.finish is Finish.LOG_DIFFERENCE:
        reg.ln(total, total, everything)
    elif formula.finish is Finish.PRODUCT:
        one = reg.RegTensor(basic.float32)
        reg.duplicate(one, 1.0)
        reg.div(total, one, total, everything)


def _conclude(formula: Formula, y: reg.RegTensor, total: reg.RegTensor, mask: reg.MaskReg) -> None:
    operations = {Finish.PRODUCT: reg.mul, Finish.LOG_DIFFERENCE: reg.sub}
    operations.get(formula.finish, reg.div)(y, y, total, mask)
    if formula.finish is Finish.LOG10_OF_QUOTIENT:
        reg.log10(y, y, mask)
