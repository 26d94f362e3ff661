"""Atanh, as 0.5 * ln((1 + x) / (1 - x)) in float32. The vendor states it for 0.001 < |x| < 0.99."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.chips import DEFAULT_CHIP
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_tensor
from aicore_sim.programs.tiling.flat import FlatTiling, map_tiles
from aicore_sim.programs.tiling.transfers import Layout
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.registers import load_float, store_float
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import LANES, ceil_div, round_up, runs
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16")
_CHUNK_UNIT = 32  # elements


def atanh_tmp_size(shape: Sequence[int], type_size: int) -> tuple[int, int]:
    """The least bytes of temporary space that the vendor asks for, and the most that can be of use."""
    factor = 1 if type_size == 4 else 4
    return 256 * factor, factor * max(math.prod(shape) * type_size, 256)


def atanh_tile(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    shared_tmp_buffer: asc.LocalTensor | int | None = None,
    cal_count: int | None = None,
) -> None:
    """dst = atanh(src). Takes (dst, src), and then a temporary tensor, a count, or both."""
    tmp = shared_tmp_buffer if isinstance(shared_tmp_buffer, asc.LocalTensor) else None
    given = cal_count if isinstance(shared_tmp_buffer, asc.LocalTensor | None) else shared_tmp_buffer
    count = src.get_size() if given is None else int(given)
    operands.check_dtype("Atanh", operands.FLOATS, dst=dst, src=src)
    operands.check_position("Atanh", dst=dst, src=src, shared_tmp_buffer=tmp)
    operands.check_count("Atanh", count, src=src, dst=dst)
    if not count:
        return
    if operands.has_registers():
        _in_registers(dst, src, count)
    else:
        _in_memory(dst, src, tmp, count)


@reg.vf
def _in_registers(dst: reg.Pointer, src: reg.Pointer, count: int) -> None:
    x, above, below, one, y = (reg.RegTensor(asc.float32) for _ in range(5))
    left = reg.Count(count)
    reg.duplicate(one, 1.0)
    for i in reg.loop(ceil_div(count, LANES)):
        mask = reg.update_mask(asc.float32, left)
        load_float(x, src + i * LANES, mask)
        reg.adds(above, x, 1.0, mask)
        reg.sub(below, one, x, mask)
        reg.div(above, above, below, mask)
        reg.ln(above, above, mask)
        reg.muls(y, above, 0.5, mask)
        store_float(dst + i * LANES, y, mask)


def _tmp_bytes_each(item_bytes: int) -> int:
    """Float works in dst and one temporary; half needs two."""
    return 4 if item_bytes == 4 else 8


def _in_memory(dst: asc.LocalTensor, src: asc.LocalTensor, tmp: asc.LocalTensor | None, count: int) -> None:
    is_half, each = src.dtype == asc.float16, _tmp_bytes_each(src.dtype.sizeof())
    space = operands.temporary("Atanh", tmp, each * _CHUNK_UNIT)
    chunk = operands.byte_size(space) // each // _CHUNK_UNIT * _CHUNK_UNIT
    above, wide = operands.carve(space, (chunk, chunk if is_half else 0))
    for start, size in runs(count, chunk):
        x, y = (wide, wide) if is_half else (src[start:], dst[start:])
        if is_half:
            step(asc.cast, x, src[start:], asc.RoundMode.CAST_NONE, size)
        step(asc.adds, above, x, 1.0, size)
        step(asc.muls, y, x, -1.0, size)
        step(asc.adds, y, y, 1.0, size)
        step(asc.div, y, above, y, size)
        step(asc.ln, y, y, size)
        step(asc.muls, y, y, 0.5, size)
        if is_half:
            step(asc.cast, dst[start:], y, asc.RoundMode.CAST_NONE, size)


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling) -> None:
    map_tiles(x, y, tiling, atanh_tile)


def atanh(
    x: Any,
    *,
    chip: ChipChoice = DEFAULT_CHIP,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """The inverse hyperbolic tangent of a float32 or float16 array, as ``run.outputs["y"]``."""
    x = as_tensor("atanh", x, DTYPES)
    target = Target.checked("atanh", chip, cores, tile, buffers)
    each = 0 if target.registers else _tmp_bytes_each(x.itemsize)

    def layout(elements: int) -> Layout:
        return Layout(elements * x.itemsize, elements * x.itemsize, round_up(elements, _CHUNK_UNIT) * each)

    tiling = FlatTiling.plan(target, x.size, x.itemsize, layout)
    y = np.empty_like(x)
    return target.launch(_kernel, x, y, tiling, jobs=tiling.jobs, outputs={"y": y}, options=options)


def reference(x: Array) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        return {"y": np.asarray(np.arctanh(x.astype(np.float64)))}
