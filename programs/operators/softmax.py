"""Softmax and natural log-softmax along any axis, in floats or quantised bytes."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import DEFAULT_CHIP
from aicore_sim.library.steps.convert import Quantization, quantize
from aicore_sim.library.steps.operands import space_for
from aicore_sim.library.steps.shapes import ColumnTile, Tile
from aicore_sim.library.steps.strided import step
from aicore_sim.programs.operators.softmax_kernel import (
    SoftmaxKernel,
    TensorInfo,
    TensorPack,
    output_quantization,
    softmax_formula,
)
from aicore_sim.programs.operators.streamed import StreamedSoftmax, streamed_space
from aicore_sim.programs.tiling import arguments
from aicore_sim.programs.tiling.arguments import Array, ChipChoice, Target
from aicore_sim.programs.tiling.axis import AxisTiling, plan_axis, split_shape
from aicore_sim.programs.tiling.transfers import Layout, Queues, global_tensor, my_share
from aicore_sim.record.run import Run

DTYPES = ("float32", "float16", "uint8", "int8")


@dataclass(frozen=True)
class _Program:
    """The operator's settings, and the kernel configured for each shape of tile."""

    target: Target
    dtype: asc.DataType
    beta: float
    is_log: bool
    quantization: Quantization | None
    _kernels: dict[Tile, SoftmaxKernel] = field(default_factory=dict)

    def kernel(self, tile: Tile) -> SoftmaxKernel:
        if tile not in self._kernels:
            axis = int(isinstance(tile, ColumnTile))
            shape = (tile.length, tile.width) if isinstance(tile, ColumnTile) else (tile.rows, tile.columns)
            src = TensorInfo(shape, self.dtype, self.quantization)
            self._kernels[tile] = SoftmaxKernel()
            self._kernels[tile].configure(
                src, TensorInfo(), self.beta, self.is_log, axis, TensorInfo(), self.target.chip
            )
        return self._kernels[tile]

    def tmp_size(self, tile: Tile) -> int:
        return 0 if self.quantization is None else 4 * tile.size

    def layout(self, tiling: AxisTiling) -> Layout:
        tile, item_bytes = tiling.largest, self.dtype.sizeof()
        if tiling.streamed:
            space = space_for(streamed_space(tile, item_bytes))
        else:
            space = self.tmp_size(tile) + max(32, self.kernel(tile).workspace_size())
        return Layout(tile.size * item_bytes, tile.size * item_bytes, space)

    @property
    def padding_value(self) -> float:
        """A value whose exponential cannot overflow."""
        if self.quantization is None:
            return math.nan
        limits = np.iinfo(np.dtype(self.dtype))
        return limits.max if self.beta < 0 else limits.min

    def whole_lines(
        self, queues: Queues, x: asc.GlobalTensor, y: asc.GlobalTensor, tiling: AxisTiling, job: int
    ) -> None:
        (piece,) = tiling.pieces(job)
        src = queues.fetch(x, piece.boxes, self.padding_value)
        dst = queues.output(self.dtype)
        tmp = queues.temporary
        self.kernel(piece.tile).run_op(TensorPack(src, dst, tmp, tmp[self.tmp_size(piece.tile) :]))
        queues.release(src)
        queues.send(dst, (y, piece.boxes))

    def long_lines(
        self, queues: Queues, x: asc.GlobalTensor, y: asc.GlobalTensor, tiling: AxisTiling, job: int
    ) -> None:
        formula = softmax_formula(self.beta, self.is_log, self.quantization)
        passes = StreamedSoftmax(formula, tiling, queues, x, self.padding_value)
        passes.find_maxima(job)
        passes.find_sums(job)
        passes.write(job, y, partial(self._narrow, passes))

    def _narrow(self, passes: StreamedSoftmax, dst: asc.LocalTensor, count: int) -> None:
        if self.quantization is None:
            step(asc.cast, dst, passes.work, asc.RoundMode.CAST_RINT, count)
        else:
            quantize(dst, passes.work, count, passes.staging, output_quantization(self.dtype, self.is_log))


@asc.jit
def _kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: AxisTiling, program: _Program) -> None:
    if jobs := my_share(tiling.jobs):
        queues = Queues(program.layout(tiling), program.target.buffers)
        compute = program.long_lines if tiling.streamed else program.whole_lines
        for job in jobs:
            compute(queues, global_tensor(x), global_tensor(y), tiling, job)


def _input_quantization(x: Array, scale: object, offset: object) -> Quantization | None:
    zero_point = arguments.as_integer("offset", offset)
    if x.dtype.kind == "f":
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
    chip: ChipChoice = DEFAULT_CHIP,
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
    program = _Program(target, getattr(asc, x.dtype.name), beta, is_log, quantization)
    tiling = plan_axis(target, shape, x.itemsize, program.layout)
    notes = []
    if quantization is not None:
        output = output_quantization(program.dtype, is_log)
        notes.append(f"y is quantised with scale {output.scale} and offset {output.offset}.")
        if is_log and x.dtype == np.uint8:
            notes.append("An unsigned log-softmax is all zeros, as in the Arm Compute Library; use int8.")
    y = np.empty_like(x)
    return target.launch(
        _kernel, x, y, tiling, program, jobs=tiling.jobs, outputs={"y": y}, options=options, notes=notes
    )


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
