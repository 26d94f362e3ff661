"""The relatives of SoftMax that we run in steps of our own."""

import numpy as np

from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic
from aicore_sim.library.steps.convert import convert, library_rounding, widen
from aicore_sim.library.steps.matrices import row_chunks
from aicore_sim.library.steps.normalise import keep_rows
from aicore_sim.library.steps.row_softmax import SoftMaxShapeInfo, checked_shape
from aicore_sim.library.steps.shapes import MAX, SUM, RowTile
from aicore_sim.library.steps.strided import order, step
from aicore_sim.library.steps.units import BLOCK_BYTES


def _matrix(routine: str, dst: basic.LocalTensor, src: basic.LocalTensor, given: SoftMaxShapeInfo | None) -> RowTile:
    shape = checked_shape(routine, dst, src, given, False)
    return RowTile(shape.ori_src_m if shape.ori_src_k else 0, shape.src_k, shape.ori_src_k)


def _kept(matrix: RowTile) -> list[int]:
    """Three further values a row."""
    return [matrix.rows] * 3


def from_statistics(
    dst: basic.LocalTensor,
    sums: basic.LocalTensor,
    maxima: basic.LocalTensor,
    src: basic.LocalTensor,
    shape: SoftMaxShapeInfo | None,
    tmp: basic.LocalTensor | None,
) -> None:
    matrix = _matrix("SimpleSoftMax", dst, src, shape)
    for first, tile, (values, scratch, work) in row_chunks("SimpleSoftMax", tmp, matrix, 1):
        x, out = widen(work, src[first * tile.pitch :], tile.size), dst[first * tile.pitch :]
        y = out if out.dtype == basic.float32 else work
        _read_rows(values, maxima, first, tile.rows, scratch)
        tile.apply(basic.sub, y, x, tile.spread(values, scratch))
        step(basic.exp, y, y, tile.size)
        _read_rows(values, sums, first, tile.rows, scratch)
        tile.apply(basic.div, y, y, tile.spread(values, scratch))
        if y is work:
            step(convert, out, y, tile.size, library_rounding())


def flash(
    dst: basic.LocalTensor,
    sums: basic.LocalTensor,
    maxima: basic.LocalTensor,
    src: basic.LocalTensor,
    factors: basic.LocalTensor,
    old_sums: basic.LocalTensor,
    old_maxima: basic.LocalTensor,
    is_update: bool,
    shape: SoftMaxShapeInfo | None = None,
    tmp: basic.LocalTensor | None = None,
) -> None:
    matrix = _matrix("SoftmaxFlashV2", dst, src, shape)
    for first, tile, parts in row_chunks("SoftmaxFlashV2", tmp, matrix, 1, _kept(matrix)):
        factor, old, spare, values, scratch, work = parts
        x, out, rows = widen(work, src[first * tile.pitch :], tile.size), dst[first * tile.pitch :], tile.rows
        y = out if out.dtype == basic.float32 else work
        tile.reduce(MAX, values, x, scratch)
        if is_update:
            _read_rows(old, old_maxima, first, rows, scratch)
            step(basic.max, values, values, old, rows)
            step(basic.sub, factor, old, values, rows)
            step(basic.exp, factor, factor, rows)
            keep_rows(factors, first, rows, factor, spare, scratch)
        keep_rows(maxima, first, rows, values, spare, scratch)
        tile.apply(basic.sub, y, x, tile.spread(values, scratch))
        step(basic.exp, y, y, tile.size)
        tile.reduce(SUM, values, y, scratch)
        if is_update:
            _read_rows(old, old_sums, first, rows, scratch)
            step(basic.mul, old, old, factor, rows)
            step(basic.add, values, values, old, rows)
        keep_rows(sums, first, rows, values, spare, scratch)
        if y is work:
            step(convert, out, y, tile.size, library_rounding())


def _read_rows(
    values: basic.LocalTensor, blocks: basic.LocalTensor, first: int, rows: int, work: basic.LocalTensor
) -> None:
    """The inverse of `keep_rows`."""
    tile = RowTile(rows, BLOCK_BYTES // blocks.dtype.sizeof(), 1)
    tile.reduce(MAX, values, widen(work, blocks[first * tile.pitch :], tile.size), work)


def gradient(
    dst: basic.LocalTensor,
    grad: basic.LocalTensor,
    src: basic.LocalTensor,
    is_front: bool,
    shape: SoftMaxShapeInfo | None = None,
    tmp: basic.LocalTensor | None = None,
) -> None:
    matrix = _matrix("SoftmaxGrad", grad, src, shape)
    for first, tile, parts in row_chunks("SoftmaxGrad", tmp, matrix, 2, _kept(matrix)):
        spare, _, _, values, scratch, wide, work = parts
        start = first * tile.pitch
        y = widen(wide, src[start:], tile.size)
        step(basic.mul, work, widen(work, grad[start:], tile.size), y, tile.size)
        tile.reduce(SUM, values, work, scratch)
        if is_front:
            keep_rows(dst, first, tile.rows, values, spare, scratch)
            continue
        tile.apply(basic.sub, work, widen(work, grad[start:], tile.size), tile.spread(values, scratch))
        step(basic.mul, dst[start:] if dst.dtype == basic.float32 else work, work, y, tile.size)
        if dst.dtype != basic.float32:
            step(convert, dst[start:], work, tile.size, library_rounding())


def adjust(
    result: basic.LocalTensor, maxima: basic.LocalTensor, bits: int, value: float, shape: SoftMaxShapeInfo, dense: bool
) -> bool:
    shape = checked_shape("AdjustSoftMaxRes", result, result, shape, False)
    words = maxima.reinterpret_cast(basic.uint32 if maxima.dtype == basic.float32 else basic.uint16)
    stride = 1 if dense else BLOCK_BYTES // maxima.dtype.sizeof()
    order(V, S)
    wanted = bits & np.iinfo(np.dtype(words.dtype)).max
    rows = [row for row in range(shape.ori_src_m) if int(words.get_value(row * stride)) == wanted]
    for row in rows:
        step(basic.duplicate, result[row * shape.src_k :], value, shape.src_k)
    return bool(rows)
