"""ArgMaxV2: the index of the first maximum along one axis, on the AI Core or else on the AI CPU."""

from functools import partial
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import load_chip
from aicore_sim.launcher import launch_aicpu
from aicore_sim.library.steps.operands import space_for
from aicore_sim.library.steps.shapes import RowTile, Tile
from aicore_sim.library.steps.units import BLOCK_FLOATS, round_up
from aicore_sim.programs.operators.argmax_candidates import Candidates, compared_as
from aicore_sim.programs.operators.argmax_tile import MAX_LENGTH, ArgMax, argmax_space, digit_count
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_axis, as_flag, as_tensor
from aicore_sim.programs.tiling.axis import AxisTiling, plan_axis, split_shape
from aicore_sim.programs.tiling.sharing import gather, my_jobs, publish, workspace_for
from aicore_sim.programs.tiling.transfers import Layout, Queues, global_tensor
from aicore_sim.record.run import Run

_CYCLES_PER_BYTE = {"2201": 0.045, "3510": 0.02}  # on one core, roughly, for each byte that is compared
_FULL_SEARCH = 0.15  # the same, where there are no candidates
_TILE_BYTES = 56 << 10  # where candidates are searched, the cost is mostly that of each tile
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


def _searched(tiling: AxisTiling, dtype: asc.DataType) -> Tile:
    """The largest tile that the finder sees: the input's own, or its candidates."""
    tile = tiling.largest
    return Candidates.shape(tile, dtype) if Candidates.suits(tile, dtype) else tile


def _layout(tiling: AxisTiling, dtype: asc.DataType) -> Layout:
    tile, parts = tiling.largest, max(tiling.parts, 2)
    record = 4 * (digit_count(dtype) + 1) * _pitch(tiling) * (tiling.parts > 1)
    queued = max(tile.size * dtype.sizeof(), record * (parts + BLOCK_FLOATS)), max(4 * tile.lines, record)
    finding = space_for(argmax_space(_searched(tiling, dtype), dtype, parts))
    if not Candidates.suits(tile, dtype):
        return Layout(*queued, finding)
    widened, *rest = Candidates.space(tile, dtype)
    return Layout(*queued, 4 * widened, finding + space_for(rest))


def _pitch(tiling: AxisTiling) -> int:
    return round_up(tiling.largest.lines, BLOCK_FLOATS)


@asc.jit
def _kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, workspace: asc.GlobalAddress | None, tiling: AxisTiling, buffers: int
) -> None:
    jobs, part = my_jobs(tiling)
    if not jobs:
        return
    x_global, y_global, parts = global_tensor(x), global_tensor(y), max(tiling.parts, 2)
    dtype, largest = x_global.dtype, tiling.largest
    queues = Queues(_layout(tiling, dtype), int(buffers))
    candidates, space = None, queues.temporary
    if Candidates.suits(largest, dtype):
        candidates = Candidates(largest, dtype, queues.temporary, queues.scratch)
        space = queues.scratch[space_for(Candidates.space(largest, dtype)[1:]) :]
    searched = _searched(tiling, dtype)
    finder = ArgMax(searched, dtype, space, parts)
    finder.number(searched, 1 if candidates is None else candidates.stretch)  # V does this while the first tile loads
    work = [(job, list(tiling.pieces(job, part))) for job in jobs]
    tiles = queues.stream(x_global, (piece.boxes for _, pieces in work for piece in pieces))
    for job, pieces in work:
        for piece in pieces:
            src, first = next(tiles), piece is pieces[0]
            if candidates is None:
                finder.take(piece.tile, src, piece.start, first)
                queues.release()
            else:
                candidates.find(piece.tile, src)
                queues.release()
                finder.take_candidates(*candidates.found(piece.tile), piece.start, first)
        if workspace is not None:
            publish(queues, workspace, tiling, finder.fields, _pitch(tiling))
            if part:
                break
            gathered = gather(queues, workspace, tiling, len(finder.fields), _pitch(tiling))
            finder.merge(gathered, tiling.parts)
            queues.release()
        dst = queues.output(asc.int32)
        finder.write(dst, pieces[0].tile.lines)
        queues.send(dst, (y_global, [tiling.results(job)]))
    queues.close()


def _result_shape(shape: tuple[int, ...], axis: int, keepdim: bool) -> tuple[int, ...]:
    return (*shape[:axis], *([1] if keepdim else []), *shape[axis + 1 :])


def argmax(
    x: Any,
    dim: int,
    keepdim: bool = False,
    *,
    chip: ChipChoice | None = None,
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
    dtype = getattr(asc, x.dtype.name)
    quick = Candidates.suits(RowTile(1, shape[1], shape[1]), dtype) and shape[2] == 1
    item_bytes = compared_as(dtype).sizeof() if quick else x.itemsize
    cycles_each = item_bytes * (_CYCLES_PER_BYTE[target.chip.arch] if quick else _FULL_SEARCH)
    tiling = plan_axis(
        target, shape, x.itemsize, partial(_layout, dtype=dtype), cycles_each, tile_bytes=_TILE_BYTES * quick
    )
    arguments = x, y, workspace_for(tiling, digit_count(dtype) + 1, _pitch(tiling)), tiling, target.buffers
    return target.launch(_kernel, *arguments, cores=tiling.cores, outputs={"y": y}, options=options)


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
