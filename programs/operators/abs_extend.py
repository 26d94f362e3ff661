"""AbsExtend: absolute values, including the int32 ones that arch 2201 has no instruction for."""

from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.library.steps.operands import FLOATS, check_disjoint, check_dtype, temporary
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, round_up
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_flag, as_tensor
from aicore_sim.programs.tiling.flat import FlatTiling, map_tiles
from aicore_sim.programs.tiling.transfers import Layout, global_tensor, load, store
from aicore_sim.record.run import Run

DTYPES = ("int32", "float32", "float16", "bfloat16")
_CYCLES_PER_BYTE = 0.02  # of one core's copies, roughly


def abs_extend_tile(dst: asc.LocalTensor, src: asc.LocalTensor, tmp_buf: asc.LocalTensor, size: int) -> None:
    """dst = |src| for `size` elements. dst may be src; only then, and only for int32, is `tmp_buf` used."""
    check_dtype("AbsExtend", (*FLOATS, asc.int32), dst=dst, src=src)
    if src.dtype != asc.int32:
        step(asc.abs, dst, src, size)
        return
    in_place = dst.get_phy_addr() == src.get_phy_addr()
    negated = temporary("AbsExtend", tmp_buf, 4 * size).reinterpret_cast(asc.int32) if in_place else dst
    check_disjoint("AbsExtend", src=(src, size), **{"tmp_buf" if in_place else "dst": (negated, size)})
    # -x is ~x + 1. Not takes only 16-bit elements, and inverting both halves inverts the whole.
    step(asc.bitwise_not, negated.reinterpret_cast(asc.int16), src.reinterpret_cast(asc.int16), 2 * size)
    step(asc.adds, negated, negated, 1, size)
    step(asc.max, dst, *((src, negated) if in_place else (negated, src)), size)


def _abs(dst: asc.LocalTensor, src: asc.LocalTensor, tmp: asc.LocalTensor, size: int) -> None:
    if src.dtype != asc.bfloat16:
        abs_extend_tile(dst, src, tmp, size)
        return
    bits = dst.reinterpret_cast(asc.uint16)  # no Abs takes bfloat16, so its sign is shifted out
    step(asc.shift_left, bits, src.reinterpret_cast(asc.uint16), 1, size)
    step(asc.shift_right, bits, bits, 1, size)


def _map_in_place(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling) -> None:
    """One buffer passes from MTE2 to V to MTE3 and back."""
    boxes = list(tiling.my_tiles())
    if not boxes:
        return
    x_global, y_global = global_tensor(x), global_tensor(y)
    asc.init_soc_state()
    size, calculation = round_up(tiling.layout.input, BLOCK_BYTES), asc.TPosition.VECCALC
    slots = [asc.LocalTensor(asc.uint8, calculation, slot * size, size) for slot in range(tiling.buffers)]
    space = asc.LocalTensor(
        asc.uint8, calculation, tiling.buffers * size, size if tiling.layout.temporary else BLOCK_BYTES
    )
    for turn, box in enumerate(boxes):
        event = turn % tiling.buffers
        tile = slots[event].reinterpret_cast(x_global.dtype)
        if turn >= tiling.buffers:
            asc.wait_flag(asc.HardEvent.MTE3_MTE2, event)
        load(tile, x_global, [box])
        asc.set_flag(asc.HardEvent.MTE2_V, event)
        asc.wait_flag(asc.HardEvent.MTE2_V, event)
        _abs(tile, tile, space, box.run)
        asc.set_flag(asc.HardEvent.V_MTE3, event)
        asc.wait_flag(asc.HardEvent.V_MTE3, event)
        store(y_global, tile, [box])
        if turn + tiling.buffers < len(boxes):
            asc.set_flag(asc.HardEvent.MTE3_MTE2, event)


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling) -> None:
    if tiling.layout.output:
        map_tiles(x, y, tiling, lambda dst, src, queues, size: _abs(dst, src, queues.temporary, size))
    else:
        _map_in_place(x, y, tiling)


def abs_extend(
    x: Any,
    in_place: bool = False,
    *,
    chip: ChipChoice | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """Absolute values of an int32 or float array, as ``run.outputs["y"]``. The lowest int32 stays as it is.

    With `in_place`, each tile is overwritten where it lies in the unified buffer. `x` itself is never changed.
    """
    x, in_place = as_tensor("abs_extend", x, DTYPES), as_flag("in_place", in_place)
    target = Target.checked("abs_extend", chip, cores, tile, buffers)

    def layout(elements: int) -> Layout:
        size = elements * x.itemsize
        return Layout(size, 0, size if x.dtype == np.int32 else 0) if in_place else Layout(size, size, 0)

    tiling = FlatTiling.plan(target, x.size, x.itemsize, layout, _CYCLES_PER_BYTE * x.itemsize)
    y = np.empty_like(x)
    return target.launch(_kernel, x, y, tiling, cores=tiling.cores, outputs={"y": y}, options=options)


def reference(x: Array, in_place: bool = False) -> dict[str, Array]:
    return {"y": np.asarray(np.abs(x))}
