"""ArgMaxV2: the index of the first maximum along one axis, on the AI Core or else on the AI CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import DEFAULT_CHIP, load_chip
from aicore_sim.launcher import launch_aicpu
from aicore_sim.library.steps.operands import space_for
from aicore_sim.programs.operators.argmax_tile import MAX_LENGTH, ArgMax, argmax_space
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_axis, as_flag, as_tensor
from aicore_sim.programs.tiling.axis import AxisTiling, plan_axis, split_shape
from aicore_sim.programs.tiling.transfers import Layout, Queues, global_tensor, my_share
from aicore_sim.record.run import Run

_FLOATS = ("float32", "float16")
_EVERY_AI_CORE_DTYPE = (*_FLOATS, "bfloat16", "int32", "int64")
DTYPES = (*_EVERY_AI_CORE_DTYPE, "float64", "int8", "uint8", "int16", "uint16", "uint32", "uint64")
# By the vendor's architecture number, from math/arg_max_v2/op_api/argmax_v2.cpp in CANN's ops-math.
_AI_CORE_DTYPES = {
    "1001": (*_FLOATS, "int64"),
    "2201": _EVERY_AI_CORE_DTYPE,
    "3102": (*_FLOATS, "int32"),
    "3510": _EVERY_AI_CORE_DTYPE,
}


def runs_on_ai_core(chip: ChipChoice, dtype: str) -> bool:
    """An architecture without a list of its own takes the two common float types."""
    return dtype in _AI_CORE_DTYPES.get(load_chip(chip).npu_arch, _FLOATS)


def _layout(tiling: AxisTiling, dtype: asc.DataType) -> Layout:
    tile = tiling.largest
    return Layout(tile.size * dtype.sizeof(), 4 * tile.lines, space_for(argmax_space(tile, dtype)))


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: AxisTiling, make_queues: Callable[[], Queues]) -> None:
    if jobs := my_share(tiling.jobs):
        x_global, y_global, queues = global_tensor(x), global_tensor(y), make_queues()
        finder = ArgMax(tiling.largest, x_global.dtype, queues.temporary)
        for job in jobs:
            for piece in tiling.pieces(job):
                src = queues.fetch(x_global, piece.boxes)
                finder.take(piece.tile, src, piece.start)
                queues.release(src)
            dst = queues.output(asc.int32)
            finder.write(dst, piece.tile.lines)
            queues.send(dst, (y_global, [tiling.results(job)]))


def _result_shape(shape: tuple[int, ...], axis: int, keepdim: bool) -> tuple[int, ...]:
    return (*shape[:axis], *([1] if keepdim else []), *shape[axis + 1 :])


def argmax(
    x: Any,
    dim: int,
    keepdim: bool = False,
    *,
    chip: ChipChoice = DEFAULT_CHIP,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """int32 indices of the first maxima along a NumPy axis, as ``run.outputs["y"]``. A NaN counts as the maximum.

    A dtype that the chip's AI Core does not take falls back to the AI CPU. Empty input leaves y as zeros.
    """
    x = as_tensor("argmax", x, DTYPES)
    axis = as_axis("dim", dim, x.shape)
    target = Target.checked("argmax", chip, cores, tile, buffers)
    shape = split_shape(x.shape, axis)
    if shape[1] > MAX_LENGTH:
        raise ValueError(f"dim {dim} has {shape[1]:,} elements; the limit is {MAX_LENGTH:,}")
    y = np.zeros(_result_shape(x.shape, axis, as_flag("keepdim", keepdim)), np.int32)
    if not runs_on_ai_core(target.chip, x.dtype.name):
        return _on_ai_cpu(target, x.reshape(shape), y, options)
    buffers_for = partial(_layout, dtype=getattr(asc, x.dtype.name))
    tiling = plan_axis(target, shape, x.itemsize, buffers_for)
    make_queues = partial(Queues, buffers_for(tiling), target.buffers)
    return target.launch(_kernel, x, y, tiling, make_queues, jobs=tiling.jobs, outputs={"y": y}, options=options)


def _on_ai_cpu(target: Target, x: Array, y: Array, options: dict[str, Any]) -> Run:
    def compute() -> None:
        if x.size:
            y[...] = x.argmax(axis=1).reshape(y.shape)

    run = launch_aicpu("ArgMax", compute, x, y, chip=target.chip, operator=target.operator, **options)
    note = (
        f"ArgMaxV2 of {x.dtype} runs on the AI CPU of {target.chip.name}, not on its AI Core. That timing is assumed."
    )
    return target.finish(run, {"y": y}, [note])


def reference(x: Array, dim: int, keepdim: bool = False) -> dict[str, Array]:
    values = np.atleast_1d(x if x.dtype.kind in "iu" else x.astype(np.float64))
    if not values.shape[dim]:
        return {"y": np.zeros(values.sum(dim, keepdims=keepdim).shape, np.int32)}
    return {"y": np.asarray(np.argmax(values, dim, keepdims=keepdim), np.int32)}
