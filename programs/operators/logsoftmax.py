"""The vendor's LogSoftMax. Its logarithm is base 10: y = log10(exp(x - max) / sum)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import DEFAULT_CHIP
from aicore_sim.library.softmax.functions import BASE_10_NOTE
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import library_rounding
from aicore_sim.library.steps.normalise import Finish, Formula
from aicore_sim.library.steps.normalise_registers import register_space, suits_registers
from aicore_sim.library.steps.row_softmax import (
    SoftMaxShapeInfo,
    floats_per_row,
    keep_rows,
    row_softmax,
)
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, FRACTAL, round_up
from aicore_sim.programs.operators.streamed import StreamedSoftmax, streamed_space
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_tensor
from aicore_sim.programs.tiling.axis import AxisTiling, FractalTiling, plan_axis, split_shape
from aicore_sim.programs.tiling.transfers import Box, Layout, Queues, global_tensor, my_share
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16")
_STORED_NZ_NOTE = "x was read as NZ fractals, (K / 16, M, 16), and y has that form too."
_FORMULA = Formula(Finish.LOG10_OF_QUOTIENT)


def _layout(tiling: AxisTiling, item_bytes: int, registers: bool) -> Layout:
    """An output buffer holds a tile of y, then its sums, then its maxima."""
    tile, is_nz = tiling.largest, isinstance(tiling, FractalTiling)
    if tiling.streamed:
        space = operands.space_for(streamed_space(tile, item_bytes))
    elif registers and not is_nz and isinstance(tile, RowTile) and suits_registers(tile):
        space = operands.space_for(register_space(tile))
    else:
        space = 4 * tile.lines * floats_per_row(round_up(tiling.length, tiling.granule), item_bytes, is_nz)
    return Layout(tile.size * item_bytes, tile.size * item_bytes + 2 * tile.lines * BLOCK_BYTES, space)


class _Core:
    """One core's part of the program."""

    def __init__(self, tensors: list[asc.GlobalAddress], tiling: AxisTiling, queues: Queues) -> None:
        self._x, self._y, self._sum, self._max = map(global_tensor, tensors)
        self._tiling, self._queues = tiling, queues
        self._slots = BLOCK_BYTES // self._x.dtype.sizeof()

    def _blocks(self, job: int, at: int) -> list[Box]:
        rows = self._tiling.results(job)
        return [Box(rows.gm * self._slots, at, rows.run * self._slots, rows.run * self._slots)]

    def whole_rows(self, job: int) -> None:
        (piece,) = self._tiling.pieces(job)
        rows, sum_at = piece.tile.lines, piece.tile.size
        max_at = sum_at + rows * self._slots
        # NaN is the one padding that no step can turn into an overflow.
        src = self._queues.fetch(self._x, piece.boxes, math.nan)
        dst = self._queues.output(src.dtype)
        shape = SoftMaxShapeInfo(rows, sum_at // rows, rows, self._tiling.length)
        is_nz = isinstance(self._tiling, FractalTiling)
        row_softmax("LogSoftMax", _FORMULA, dst, dst[sum_at:], dst[max_at:], src, self._queues.temporary, shape, is_nz)
        self._queues.release(src)
        statistics = (self._sum, self._blocks(job, sum_at)), (self._max, self._blocks(job, max_at))
        self._queues.send(dst, (self._y, piece.boxes), *statistics)

    def long_row(self, job: int) -> None:
        passes = StreamedSoftmax(_FORMULA, self._tiling, self._queues, self._x, math.nan)
        passes.find_maxima(job)
        passes.find_sums(job)
        blocks = self._queues.output(self._x.dtype)
        keep_rows(blocks, 0, 1, passes.sums, passes.work, passes.scratch)
        keep_rows(blocks[self._slots :], 0, 1, passes.maxima, passes.work, passes.scratch)
        self._queues.send(blocks, (self._sum, self._blocks(job, 0)), (self._max, self._blocks(job, self._slots)))
        passes.write(job, self._y, lambda dst, count: step(asc.cast, dst, passes.work, library_rounding(), count))


@asc.jit
def _kernel(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    sums: asc.GlobalAddress,
    maxima: asc.GlobalAddress,
    tiling: AxisTiling,
    make_queues: Callable[[], Queues],
) -> None:
    if jobs := my_share(tiling.jobs):
        core = _Core([x, y, sums, maxima], tiling, make_queues())
        for job in jobs:
            if tiling.streamed:
                core.long_row(job)
            else:
                core.whole_rows(job)


def _is_stored_nz(x: Array, layout: object) -> bool | None:
    """None for ND. For NZ, whether `x` is already cut into fractals."""
    if not isinstance(layout, str) or layout.upper() not in ("ND", "NZ"):
        raise ValueError(f'layout must be "ND" or "NZ", not {layout!r}')
    return x.ndim == 3 and x.shape[-1] == FRACTAL if layout.upper() == "NZ" else None


def logsoftmax(
    x: Any,
    layout: str = "ND",
    *,
    chip: ChipChoice = DEFAULT_CHIP,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """Base-10 log-softmax along the last axis of a float32 or float16 array.

    ``run.outputs`` holds "y", and each row's "sum" and "max" repeated along a last axis of 32 bytes.
    With ``layout="NZ"`` the tiles are NZ. An `x` of shape (K / 16, M, 16) is then taken as the fractals themselves;
    any other shape is a plain array, which the copies rearrange.
    """
    x = as_tensor("logsoftmax", x, DTYPES)
    stored_nz = _is_stored_nz(x, layout)
    target = Target.checked("logsoftmax", chip, cores, tile, buffers)
    shape = (x.shape[1], x.shape[0] * FRACTAL) if stored_nz else x.shape
    buffers_for = partial(_layout, item_bytes=x.itemsize, registers=target.registers)
    tiling = plan_axis(target, split_shape(shape, max(0, len(shape) - 1)), x.itemsize, buffers_for, stored_nz)
    blocks = (*shape[:-1], BLOCK_BYTES // x.itemsize)
    outputs = {"y": np.empty_like(x), "sum": np.zeros(blocks, x.dtype), "max": np.zeros(blocks, x.dtype)}
    return target.launch(
        _kernel,
        x,
        *outputs.values(),
        tiling,
        partial(Queues, buffers_for(tiling), target.buffers),
        jobs=tiling.jobs,
        outputs=outputs,
        options=options,
        notes=[BASE_10_NOTE, _STORED_NZ_NOTE] if stored_nz else [BASE_10_NOTE],
    )


def reference(x: Array, layout: str = "ND") -> dict[str, Array]:
    stored_nz = _is_stored_nz(x, layout)
    rows = np.atleast_1d(x).astype(np.float64)
    axes = (0, 2) if stored_nz else (rows.ndim - 1,)
    with np.errstate(all="ignore"):
        peak = rows.max(axes, keepdims=True, initial=-np.inf if rows.size else 0)
        total = np.exp(rows - peak).sum(axes, keepdims=True)
        y = (rows - peak) / np.log(10) - np.log10(total)
    total, peak = (np.repeat(v[0] if stored_nz else v, BLOCK_BYTES // x.itemsize, axis=-1) for v in (total, peak))
    return {"y": y.reshape(x.shape), "sum": total, "max": peak}
