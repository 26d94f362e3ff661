"""Atanh, as 0.5 * ln((1 + x) / (1 - x)) in float32. The vendor states it for 0.001 < |x| < 0.99."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.library.elementwise.mathematics import ATANH
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import widen
from aicore_sim.library.steps.registers import floats, load_float, store_float
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import LANES, ceil_div
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_tensor
from aicore_sim.programs.tiling.flat import FlatTiling, map_tiles
from aicore_sim.programs.tiling.transfers import Layout, Queues
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16", "bfloat16")
_CYCLES_EACH = 0.14  # for an element, roughly
_SHIFT = LANES  # half a row of banks, so that Div reads its two operands from different groups


def atanh_tmp_size(shape: Sequence[int], type_size: int) -> tuple[int, int]:
    """The least bytes of temporary space that the vendor asks for, and the most that can be of use."""
    return ATANH.sizes(math.prod(shape), type_size)[::-1]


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
    asc.adv.atanh(dst, src, count, tmp)


@reg.vf(pure=True)
def _in_registers(dst: reg.Pointer, src: reg.Pointer, count: int) -> None:
    (x, above, below, one), left = floats(4), reg.Count(count)
    reg.duplicate(one, 1.0)
    for i in reg.loop(ceil_div(count, LANES)):
        mask = reg.update_mask(asc.float32, left)
        load_float(x, src + i * LANES, mask)
        reg.adds(above, x, 1.0, mask)
        reg.sub(below, one, x, mask)
        reg.div(above, above, below, mask)
        reg.ln(above, above, mask)
        reg.muls(above, above, 0.5, mask)
        store_float(dst + i * LANES, above, mask)


def _in_memory(dst: asc.LocalTensor, src: asc.LocalTensor, queues: Queues, count: int) -> None:
    work = queues.temporary.reinterpret_cast(asc.float32)
    above = queues.scratch.reinterpret_cast(asc.float32)[_SHIFT:]
    x, y = widen(work, src, count), dst if dst.dtype == asc.float32 else work
    step(asc.adds, above, x, 1.0, count)
    step(asc.muls, y, x, -1.0, count)
    step(asc.adds, y, y, 1.0, count)
    step(asc.div, y, above, y, count)
    step(asc.ln, y, y, count)
    step(asc.muls, y, y, 0.5, count)
    if y is not dst:
        step(asc.cast, dst, y, asc.RoundMode.CAST_RINT, count)


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling) -> None:
    if operands.has_registers():
        map_tiles(x, y, tiling, lambda dst, src, _, count: _in_registers(dst, src, count))
    else:
        map_tiles(x, y, tiling, _in_memory)


def atanh(
    x: Any,
    *,
    chip: ChipChoice | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """The inverse hyperbolic tangent of a float32, float16 or bfloat16 array, as ``run.outputs["y"]``."""
    x = as_tensor("atanh", x, DTYPES)
    target = Target.checked("atanh", chip, cores, tile, buffers)

    def layout(elements: int) -> Layout:
        spaces = (0, 0) if target.registers else (4 * elements * (x.itemsize < 4), 4 * (elements + _SHIFT))
        return Layout(elements * x.itemsize, elements * x.itemsize, *spaces)

    tiling = FlatTiling.plan(target, x.size, x.itemsize, layout, _CYCLES_EACH)
    y = np.empty_like(x)
    return target.launch(_kernel, x, y, tiling, cores=tiling.cores, outputs={"y": y}, options=options)


def reference(x: Array) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        return {"y": np.asarray(np.arctanh(x.astype(np.float64)))}
