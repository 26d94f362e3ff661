"""The vendor's SoftMax and its relatives. A statistic of a row fills one 32-byte block."""

import numpy as np

from aicore_sim import asc
from aicore_sim.programs.library.matrices import matrix_tmp_size, row_chunks
from aicore_sim.programs.library.space import TIMING_NOTE
from aicore_sim.programs.vector.convert import convert, library_rounding, widen
from aicore_sim.programs.vector.normalise import Finish, Formula
from aicore_sim.programs.vector.row_softmax import SoftMaxShapeInfo, checked_shape, keep_rows, row_softmax
from aicore_sim.programs.vector.shapes import MAX, SUM, RowTile
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import BLOCK_BYTES

_FORMULA = Formula(Finish.QUOTIENT)


def softmax(
    dst: asc.LocalTensor,
    sums: asc.LocalTensor | None,
    maxima: asc.LocalTensor | None,
    src: asc.LocalTensor,
    tmp: asc.LocalTensor | None = None,
    shape: SoftMaxShapeInfo | None = None,
    is_nz: bool = False,
) -> None:
    """exp(x - max) / sum along each row. dst may be src. A row's sum and maximum each fill one block, if wanted."""
    asc.note(TIMING_NOTE)
    row_softmax(
        "SoftMax", _FORMULA, dst, sums, maxima, src, tmp, checked_shape("SoftMax", dst, src, shape, is_nz), is_nz
    )


def _matrix(routine: str, dst: asc.LocalTensor, src: asc.LocalTensor, given: SoftMaxShapeInfo | None) -> RowTile:
    shape = checked_shape(routine, dst, src, given, False)
    return RowTile(shape.ori_src_m if shape.ori_src_k else 0, shape.src_k, shape.ori_src_k)


def _kept(matrix: RowTile) -> list[int]:
    """Three further values a row."""
    return [matrix.rows] * 3


def softmax_step_tmp_size(matrix: RowTile) -> tuple[int, int]:
    """The least and the most bytes of temporary space that are of use to `softmax_flash` or `softmax_grad`."""
    return matrix_tmp_size(matrix, 2, _kept(matrix))


def softmax_flash(
    dst: asc.LocalTensor,
    sums: asc.LocalTensor,
    maxima: asc.LocalTensor,
    src: asc.LocalTensor,
    factors: asc.LocalTensor,
    old_sums: asc.LocalTensor,
    old_maxima: asc.LocalTensor,
    is_update: bool,
    shape: SoftMaxShapeInfo | None = None,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """One step of an online softmax: dst = exp(src - max), not divided by its sum.

    With `is_update`, max takes in the old maxima, factors = exp(old max - max), and sum adds factors * old sum.
    """
    matrix = _matrix("SoftmaxFlashV2", dst, src, shape)
    for first, tile, parts in row_chunks("SoftmaxFlashV2", tmp, matrix, 1, _kept(matrix)):
        factor, old, spare, values, scratch, work = parts
        x, out, rows = widen(work, src[first * tile.pitch :], tile.size), dst[first * tile.pitch :], tile.rows
        y = out if out.dtype == asc.float32 else work
        tile.reduce(MAX, values, x, scratch)
        if is_update:
            _read_rows(old, old_maxima, first, rows, scratch)
            step(asc.max, values, values, old, rows)
            step(asc.sub, factor, old, values, rows)
            step(asc.exp, factor, factor, rows)
            keep_rows(factors, first, rows, factor, spare, scratch)
        keep_rows(maxima, first, rows, values, spare, scratch)
        tile.apply(asc.sub, y, x, tile.spread(values, scratch))
        step(asc.exp, y, y, tile.size)
        tile.reduce(SUM, values, y, scratch)
        if is_update:
            _read_rows(old, old_sums, first, rows, scratch)
            step(asc.mul, old, old, factor, rows)
            step(asc.add, values, values, old, rows)
        keep_rows(sums, first, rows, values, spare, scratch)
        if y is work:
            step(convert, out, y, tile.size, library_rounding())


def _read_rows(values: asc.LocalTensor, blocks: asc.LocalTensor, first: int, rows: int, work: asc.LocalTensor) -> None:
    """The inverse of `keep_rows`."""
    tile = RowTile(rows, BLOCK_BYTES // blocks.dtype.sizeof(), 1)
    tile.reduce(MAX, values, widen(work, blocks[first * tile.pitch :], tile.size), work)


def softmax_grad(
    dst: asc.LocalTensor,
    grad: asc.LocalTensor,
    src: asc.LocalTensor,
    is_front: bool,
    shape: SoftMaxShapeInfo | None = None,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """dst = (grad - sum(grad * src)) * src along each row; or with `is_front`, only that sum."""
    matrix = _matrix("SoftmaxGrad", grad, src, shape)
    for first, tile, parts in row_chunks("SoftmaxGrad", tmp, matrix, 2, _kept(matrix)):
        spare, _, _, values, scratch, wide, work = parts
        start = first * tile.pitch
        y = widen(wide, src[start:], tile.size)
        step(asc.mul, work, widen(work, grad[start:], tile.size), y, tile.size)
        tile.reduce(SUM, values, work, scratch)
        if is_front:
            keep_rows(dst, first, tile.rows, values, spare, scratch)
            continue
        tile.apply(asc.sub, work, widen(work, grad[start:], tile.size), tile.spread(values, scratch))
        step(asc.mul, dst[start:] if dst.dtype == asc.float32 else work, work, y, tile.size)
        if dst.dtype != asc.float32:
            step(convert, dst[start:], work, tile.size, library_rounding())


def adjust_softmax_result(
    result: asc.LocalTensor, maxima: asc.LocalTensor, bits: int, value: float, shape: SoftMaxShapeInfo, dense: bool
) -> bool:
    """Fill with `value` each row whose maximum has these `bits`, and say whether there was one."""
    shape = checked_shape("AdjustSoftMaxRes", result, result, shape, False)
    words = maxima.reinterpret_cast(asc.uint32 if maxima.dtype == asc.float32 else asc.uint16)
    stride = 1 if dense else BLOCK_BYTES // maxima.dtype.sizeof()
    _order(asc.HardEvent.V_S)
    wanted = bits & np.iinfo(np.dtype(words.dtype)).max
    rows = [row for row in range(shape.ori_src_m) if int(words.get_value(row * stride)) == wanted]
    _order(asc.HardEvent.S_V)
    for row in rows:
        step(asc.duplicate, result[row * shape.src_k :], value, shape.src_k)
    return bool(rows)


def _order(event: asc.HardEvent) -> None:
    number = asc.get_tpipe_ptr().fetch_event_id(event)
    asc.set_flag(event, number)
    asc.wait_flag(event, number)
