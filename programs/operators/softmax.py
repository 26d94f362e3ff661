"""Softmax and natural log-softmax along any axis, in floats or quantised bytes."""

from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.library.steps.convert import Quantization
from aicore_sim.programs.operators.softmax_family import Program
from aicore_sim.programs.operators.softmax_kernel import output_quantization, softmax_formula
from aicore_sim.programs.tiling import arguments
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target
from aicore_sim.programs.tiling.axis import split_shape
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16", "bfloat16", "uint8", "int8")


def _input_quantization(x: Array, scale: object, offset: object) -> Quantization | None:
    zero_point = arguments.as_integer("offset", offset)
    if x.dtype.kind not in "iu":
        if scale is not None or zero_point:
            raise ValueError(f"scale and offset describe uint8 or int8 input, but x is {x.dtype}")
        return None
    if scale is None:
        raise ValueError(f"x is {x.dtype}, which is quantised: give its scale")
    step_size = arguments.as_real("scale", scale)
    if step_size <= 0:
        raise ValueError(f"scale must be above zero, not {scale}")
    return Quantization(step_size, zero_point)


def softmax(
    x: Any,
    beta: float = 1.0,
    axis: int = -1,
    is_log: bool = False,
    scale: float | None = None,
    offset: int = 0,
    *,
    chip: ChipChoice | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffers: int = 2,
    **options: Any,
) -> Run:
    """Softmax of ``beta * x`` along a NumPy axis, or with `is_log` its natural logarithm, as ``run.outputs["y"]``.

    uint8 and int8 arrays are quantised: an element q stands for ``scale * (q - offset)``. Their result has the same
    dtype, with the scale and offset that ``run.notes`` states.
    """
    x = arguments.as_tensor("softmax", x, DTYPES)
    shape = split_shape(x.shape, arguments.as_axis("axis", axis, x.shape))
    beta, is_log = arguments.as_real("beta", beta), arguments.as_flag("is_log", is_log)
    quantization = _input_quantization(x, scale, offset)
    target = Target.checked("softmax", chip, cores, tile, buffers)
    dtype, notes = getattr(asc, x.dtype.name), []
    output = None if quantization is None else output_quantization(dtype, is_log)
    if output is not None:
        notes.append(f"y is quantised with scale {output.scale} and offset {output.offset}.")
        if is_log and x.dtype == np.uint8:
            notes.append("An unsigned log-softmax is all zeros, as in the Arm Compute Library; use int8.")
    program = Program(target, softmax_formula(beta, is_log, quantization), dtype, quantization=output)
    return program.launch(x, {"y": np.empty_like(x)}, shape, None, options, notes)


def reference(
    x: Array, beta: float = 1.0, axis: int = -1, is_log: bool = False, scale: float | None = None, offset: int = 0
) -> dict[str, Array]:
    real = np.atleast_1d(x).astype(np.float64)
    if scale is not None:
        real = (real - offset) * scale
    with np.errstate(all="ignore"):
        shifted = beta * (real - real.max(axis, keepdims=True, initial=-np.inf))
        total = np.exp(shifted).sum(axis, keepdims=True)
        y = (shifted - np.log(total) if is_log else np.exp(shifted) / total).reshape(x.shape)
    if scale is None:
        return {"y": y}
    levels, zero = (256, 0) if x.dtype.kind == "u" else (16, 127) if is_log else (256, -128)
    rounded = np.sign(y) * np.floor(np.abs(y) * levels + 0.5)
    return {"y": np.asarray(np.clip(rounded + zero, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max))}
