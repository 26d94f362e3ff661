"""Atanh, as 0.5 * ln((1 + x) / (1 - x)) in float32. The vendor states it for 0.001 < |x| < 0.99."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import DEFAULT_CHIP
from aicore_sim.library.elementwise.mathematics import ATANH
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.units import round_up
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_tensor
from aicore_sim.programs.tiling.flat import FlatTiling, map_tiles
from aicore_sim.programs.tiling.transfers import Layout
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16")
_CHUNK_UNIT = 32  # elements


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


def _tmp_bytes_each(item_bytes: int) -> int:
    """Float works in dst and one temporary; half needs two."""
    return 4 if item_bytes == 4 else 8


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling) -> None:
    map_tiles(
        x,
        y,
        tiling,
        lambda dst, src, tmp, count: atanh_tile(dst, src, None if operands.has_registers() else tmp, count),
    )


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
