"""The normalisations on arch 2201, in the vendor's steps. Each takes rows that fit its float32 work tensors."""

from __future__ import annotations

from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic
from aicore_sim.library.steps import counted
from aicore_sim.library.steps.counted import count, issue, step
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import VectorCall, barrier, order
from aicore_sim.library.steps.units import BLOCK_FLOATS, LANES, MAX_PITCH, MAX_REPEATS, runs
from aicore_sim.lowering.repeating import repeatable

Tensor = basic.LocalTensor
_Two = basic.BinaryRepeatParams
_ONTO_FIRST = _Two(1, 1, 1, 0, 8, 0)


def widened(work: Tensor, src: Tensor) -> Tensor:
    """Over the count that is set."""
    if src.dtype == basic.float32:
        return src
    counted.cast(work, src)
    return work


def _write(dst: Tensor, values: Tensor) -> None:
    if dst.dtype == basic.float32:
        step(basic.adds, dst, values, 0.0)
    else:
        counted.cast(dst, values)


def _starts(tile: RowTile) -> range:
    return range(0, tile.size, tile.pitch)


@repeatable
def _each_row(call: VectorCall, tile: RowTile, dst: Tensor, src: Tensor, weights: Tensor) -> None:
    for start in _starts(tile):
        issue(call, dst[start:], src[start:], weights)
    barrier()


def rms_norm(
    tile: RowTile, dst: Tensor, src: Tensor, gamma: Tensor, epsilon: float, work: list[Tensor], is_basic_block: bool
) -> None:
    values, y, wide = work
    stride, slices = tile.pitch // BLOCK_FLOATS, tile.pitch // LANES
    count(tile.size)
    x = widened(wide, src)
    step(basic.mul, y, x, x)
    if is_basic_block:
        count(tile.rows * LANES)
        for start in range(LANES, tile.pitch, LANES):
            step(basic.add, y, y, y[start:], strides=_Two(1, 1, 1, stride, stride, stride))
        basic.repeat_reduce_sum(values, y, 1, 0, 1, 1, 1, stride, False)
        barrier()
    else:
        for row, start in enumerate(_starts(tile)):
            counted.sum_up(values[row:], y[start:], tile.columns, y[start:])
    count(tile.rows)
    step(basic.muls, values, values, 1 / tile.columns)
    step(basic.adds, values, values, epsilon)
    step(basic.ln, values, values)
    step(basic.muls, values, values, -0.5)
    step(basic.exp, values, values)
    if is_basic_block and tile.rows > max(8, slices) and not tile.rows % 8:
        with counted.mask_mode():
            basic.brcb(y, values, tile.rows // 8, basic.BrcbRepeatParams(stride, 8 * stride))
            barrier()
        count(tile.rows * LANES)
        for start in reversed(range(0, tile.pitch, LANES)):
            issue(basic.adds, y[start:], y, 0.0, strides=basic.UnaryRepeatParams(1, 0, stride, stride))
        barrier()
        count(tile.size)
        step(basic.mul, y, y, x)
    else:
        count(tile.pitch)
        order(V, S)
        for row, start in enumerate(_starts(tile)):
            issue(basic.muls, y[start:], x[start:], values.get_value(row))
        order(S, V)
        barrier()
    count(tile.pitch)
    _scale_columns(tile, dst if dst.dtype == basic.float32 else y, y, widened(wide, gamma))
    if dst.dtype != basic.float32:
        count(tile.size)
        counted.cast(dst, y)


@repeatable
def _scale_columns(tile: RowTile, dst: Tensor, src: Tensor, weights: Tensor) -> None:
    (slices, tail), stride = divmod(tile.pitch, LANES), tile.pitch // BLOCK_FLOATS
    if slices >= tile.rows or tile.pitch > MAX_PITCH:
        _each_row(basic.mul, tile, dst, src, weights)
        return
    strides = _Two(1, 1, 1, stride, stride, 0)
    count(tile.rows * LANES)
    for start in range(0, slices * LANES, LANES):
        issue(basic.mul, dst[start:], src[start:], weights[start:], strides=strides)
    if tail:
        with counted.mask_mode():
            start = slices * LANES
            basic.mul(dst[start:], src[start:], weights[start:], tail, tile.rows, strides)
    barrier()


@repeatable
def _sum_rows(tile: RowTile, packed: Tensor, at_row_starts: Tensor, src: Tensor) -> None:
    """Leaves each row's sum in `packed`, and where that row starts in `at_row_starts`. Overwrites `src`."""
    slices, tail = divmod(tile.columns, LANES)
    with counted.mask_mode():
        for start in _starts(tile) if tile.columns > LANES else ():
            total = src[start:]
            for first, repeats in runs(slices - 1, MAX_REPEATS):
                basic.add(total, total[(1 + first) * LANES :], total, LANES, repeats, _ONTO_FIRST)
                barrier()
            if tail:
                basic.add(total, total[slices * LANES :], total, tail, 1, _ONTO_FIRST)
                barrier()
        for row, repeats in runs(tile.rows, MAX_REPEATS):
            rows, lanes, stride = src[row * tile.pitch :], min(tile.columns, LANES), tile.pitch // BLOCK_FLOATS
            basic.whole_reduce_sum(packed[row:], rows, lanes, repeats, 1, 1, stride)
            basic.whole_reduce_sum(at_row_starts[row * tile.pitch :], rows, lanes, repeats, tile.pitch, 1, stride)
            barrier()


@repeatable
def _spread_rows(tile: RowTile, dst: Tensor, src: Tensor) -> None:
    """Fill each row with the value at its start in `src`, as the scalar of a Select that takes nothing else."""
    count(tile.pitch)
    zeros = src.reinterpret_cast(basic.uint16)
    for start in _starts(tile):
        basic.set_cmp_mask(src[start:])
        barrier()
        if not start:
            step(basic.duplicate, zeros, 0)
        basic.select(dst[start:], zeros, dst, 1, counted.DENSE_TWO)
        barrier()
    count(tile.size)


def layer_norm(
    tile: RowTile,
    dst: Tensor,
    statistics: tuple[Tensor, Tensor],
    src: Tensor,
    weights: tuple[Tensor, Tensor],
    epsilon: float,
    work: list[Tensor],
) -> None:
    """`statistics` receive each row's mean and variance. The first of `work` may be src."""
    a, b, c = work
    count(tile.size)
    x = widened(a, src)
    step(basic.muls, c, x, 1 / tile.columns)
    _sum_rows(tile, statistics[0], b, c)
    _spread_rows(tile, c, b)
    step(basic.sub, b, x, c)
    step(basic.mul, c, b, b)
    step(basic.muls, a, c, 1 / tile.columns)
    _sum_rows(tile, statistics[1], c, a)
    _spread_rows(tile, a, c)
    step(basic.adds, c, a, epsilon)
    step(basic.sqrt, a, c)
    count(BLOCK_FLOATS)
    step(basic.duplicate, c, 1.0)
    count(tile.size)
    step(basic.div, a, c, a, strides=_Two(1, 0, 1, 8, 0, 8))
    step(basic.mul, c, a, b)
    count(tile.pitch)
    _each_row(basic.mul, tile, b, c, widened(a, weights[0]))
    _each_row(basic.add, tile, dst if dst.dtype == basic.float32 else a, b, widened(c, weights[1]))
    if dst.dtype != basic.float32:
        count(tile.size)
        counted.cast(dst, a)


def clear_padding(tile: RowTile, src: Tensor, work: Tensor) -> None:
    ones = work.reinterpret_cast(src.dtype)
    count(tile.pitch)
    step(basic.duplicate, ones, 0.0)
    count(tile.columns)
    step(basic.adds, ones, ones, 1.0)
    count(tile.pitch)
    _each_row(basic.mul, tile, src, src, ones)


def mean_and_variance(tile: RowTile, mean: Tensor, variance: Tensor, src: Tensor, a: Tensor, b: Tensor) -> None:
    def fetch() -> None:
        count(tile.size)
        if widened(a, src) is src:
            basic.data_copy(a, src, tile.size)
            barrier()

    fetch()
    step(basic.muls, a, a, 1 / tile.columns)
    _sum_rows(tile, mean, b, a)
    order(V, S)
    fetch()
    count(tile.columns)
    for row, start in enumerate(_starts(tile)):
        value = -mean.get_value(row)
        order(S, V)
        issue(basic.adds, a[start:], a[start:], value)
    barrier()
    count(tile.size)
    step(basic.mul, a, a, a)
    step(basic.muls, a, a, 1 / tile.columns)
    _sum_rows(tile, variance, b, a)


def inverse_deviation(rstd: Tensor, variance: Tensor, epsilon: float, rows: int, work: Tensor) -> None:
    count(rows)
    step(basic.adds, rstd, variance, epsilon)
    step(basic.duplicate, work, 1.0)
    step(basic.sqrt, rstd, rstd)
    step(basic.div, rstd, work, rstd)


def normalize(
    tile: RowTile,
    dst: Tensor,
    statistics: tuple[Tensor, Tensor],
    src: Tensor,
    weights: list[Tensor | None],
    y: Tensor,
    spread: Tensor,
) -> None:
    """`statistics` hold each row's mean and inverse deviation, and `weights` float32 gamma and beta."""
    count(tile.size)
    if widened(y, src) is src:
        step(basic.adds, y, src, 0.0)
    order(V, S)
    for call, values in zip((basic.sub, basic.mul), statistics, strict=True):
        count(tile.pitch)
        for row, start in enumerate(_starts(tile)):
            value = values.get_value(row)
            order(S, V)
            issue(basic.duplicate, spread[start:], value)
        barrier()
        count(tile.size)
        step(call, y, y, spread)
    count(tile.columns)
    for start in _starts(tile):
        for call, weight in zip((basic.mul, basic.add), weights, strict=True):
            if weight is not None:
                step(call, y[start:], y[start:], weight)
    count(tile.size)
    _write(dst, y)
