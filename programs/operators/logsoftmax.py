"""The vendor's LogSoftMax. Its logarithm is base 10: y = log10(exp(x - max) / sum)."""

from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.library.softmax.functions import BASE_10_NOTE
from aicore_sim.library.steps.normalise import Finish, Formula
from aicore_sim.library.steps.units import BLOCK_BYTES, FRACTAL
from aicore_sim.programs.operators.softmax_family import Program
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target, as_tensor
from aicore_sim.programs.tiling.axis import split_shape
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16", "bfloat16")
_STORED_NZ_NOTE = "x was read as NZ fractals, (K / 16, M, 16), and y has that form too."


def _is_stored_nz(x: Array, layout: object) -> bool | None:
    """None for ND. For NZ, whether `x` is already cut into fractals."""
    if not isinstance(layout, str) or layout.upper() not in ("ND", "NZ"):
        raise ValueError(f'layout must be "ND" or "NZ", not {layout!r}')
    return x.ndim == 3 and x.shape[-1] == FRACTAL if layout.upper() == "NZ" else None


def logsoftmax(
    x: Any,
    layout: str = "ND",
    *,
    chip: ChipChoice | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """Base-10 log-softmax along the last axis of a float32, float16 or bfloat16 array.

    ``run.outputs`` holds "y", and each row's "sum" and "max" repeated along a last axis of 32 bytes.
    With ``layout="NZ"`` the tiles are NZ. An `x` of shape (K / 16, M, 16) is then taken as the fractals themselves;
    any other shape is a plain array, which the copies rearrange.
    """
    x = as_tensor("logsoftmax", x, DTYPES)
    stored_nz = _is_stored_nz(x, layout)
    target = Target.checked("logsoftmax", chip, cores, tile, buffers)
    shape = (x.shape[1], x.shape[0] * FRACTAL) if stored_nz else x.shape
    blocks = (*shape[:-1], BLOCK_BYTES // x.itemsize)
    outputs = {"y": np.empty_like(x), "sum": np.zeros(blocks, x.dtype), "max": np.zeros(blocks, x.dtype)}
    # The vendor's code narrows with ties away from zero where it has no registers.
    rounding = asc.RoundMode.CAST_RINT if target.registers else asc.RoundMode.CAST_ROUND
    program = Program(target, Formula(Finish.LOG10_OF_QUOTIENT), getattr(asc, x.dtype.name), rounding, statistics=True)
    notes = [BASE_10_NOTE, _STORED_NZ_NOTE] if stored_nz else [BASE_10_NOTE]
    return program.launch(x, outputs, split_shape(shape, max(0, len(shape) - 1)), stored_nz, options, notes)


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
