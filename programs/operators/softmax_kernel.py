"""Softmax as a tile routine, in the shape of the Arm Compute Library's CpuSoftmaxKernel.

As in that library, axis 0 is the innermost one, and log-softmax is the natural logarithm.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from aicore_sim import asc
from aicore_sim.chips import load_chip
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import Quantization, quantize, widen
from aicore_sim.library.steps.normalise import Finish, Formula
from aicore_sim.library.steps.normalise_registers import normalise_rows, register_space, suits_registers
from aicore_sim.library.steps.shapes import ColumnTile, RowTile, Tile
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, round_up
from aicore_sim.programs.tiling.arguments import ChipChoice

_TYPE_NAMES = {asc.float32: "fp32", asc.float16: "fp16", asc.uint8: "qu8", asc.int8: "qs8"}


@dataclass
class TensorInfo:
    """A tensor in the unified buffer, with its shape in NumPy's order. Without a dtype it is not yet initialised.

    Its innermost rows are padded to whole blocks. QASYMM8 is uint8 and QASYMM8_SIGNED is int8.
    """

    shape: tuple[int, ...] = ()
    dtype: asc.DataType | None = None
    quantization: Quantization | None = None


class TensorPack(NamedTuple):
    """`tmp` holds quantised input as float32. Without a `workspace`, the unallocated unified buffer serves."""

    src: asc.LocalTensor
    dst: asc.LocalTensor
    tmp: asc.LocalTensor | None = None
    workspace: asc.LocalTensor | None = None


@dataclass(frozen=True)
class Status:
    """True when there is no error."""

    error: str = ""

    def __bool__(self) -> bool:
        return not self.error


class Selector(NamedTuple):
    dtype: asc.DataType
    is_log: bool
    arch: str
    axis: int


class MicroKernel(NamedTuple):
    """An entry of the table. `run` takes (formula, tile, dst, src, workspace), and `space` gives its floats."""

    name: str
    is_selected: Callable[[Selector], bool]
    run: Callable[[Formula, Tile, asc.LocalTensor, asc.LocalTensor, asc.LocalTensor], None]
    space: Callable[[Formula, Tile, bool], tuple[int, ...]]


def _memory_space(formula: Formula, tile: Tile, is_half: bool) -> tuple[int, ...]:
    return tile.lines, tile.scratch, tile.size if formula.needs_shifted else 0, tile.size if is_half else 0


def _run_in_memory(
    formula: Formula, tile: Tile, dst: asc.LocalTensor, src: asc.LocalTensor, workspace: asc.LocalTensor
) -> None:
    is_half = src.dtype == asc.float16
    values, scratch, spare, work = operands.carve(workspace, _memory_space(formula, tile, is_half))
    x = widen(work, src, tile.size)
    formula.run(tile, work if is_half else dst, x, values, scratch, spare if formula.needs_shifted else None)
    if is_half:
        step(asc.cast, dst, work, asc.RoundMode.CAST_RINT, tile.size)


def _register_space(formula: Formula, tile: Tile, is_half: bool) -> tuple[int, ...]:
    if isinstance(tile, RowTile) and suits_registers(tile):
        return register_space(tile)
    return _memory_space(formula, tile, is_half)


def _run_in_registers(
    formula: Formula, tile: Tile, dst: asc.LocalTensor, src: asc.LocalTensor, workspace: asc.LocalTensor
) -> None:
    if isinstance(tile, RowTile) and suits_registers(tile):
        normalise_rows(formula, tile, dst, src, workspace)
    else:
        _run_in_memory(formula, tile, dst, src, workspace)


def _entries(dtype: asc.DataType, is_log: bool) -> tuple[MicroKernel, MicroKernel]:
    def in_memory(wanted: Selector) -> bool:
        return wanted.dtype == dtype and wanted.is_log == is_log

    def in_registers(wanted: Selector) -> bool:
        return in_memory(wanted) and wanted.arch == "3510" and wanted.axis == 0

    name = f"{_TYPE_NAMES[dtype]}_{'log_' if is_log else ''}softmax"
    return (
        MicroKernel(f"regbase_{name}", in_registers, _run_in_registers, _register_space),
        MicroKernel(f"membase_{name}", in_memory, _run_in_memory, _memory_space),
    )


_KERNELS = tuple(entry for is_log in (False, True) for dtype in _TYPE_NAMES for entry in _entries(dtype, is_log))


def output_quantization(dtype: asc.DataType, is_log: bool) -> Quantization:
    """The library's fixed choice. Its unsigned log-softmax has no negative values, so every result clamps to 0."""
    if dtype == asc.uint8:
        return Quantization(1 / 256, 0)
    return Quantization(16 / 256, 127) if is_log else Quantization(1 / 256, -128)


def softmax_formula(beta: float, is_log: bool, quantization: Quantization | None) -> Formula:
    """Subtracting the maximum cancels an input's offset, and its scale joins beta."""
    scale = 1.0 if quantization is None else quantization.scale
    return Formula(Finish.LOG_DIFFERENCE if is_log else Finish.PRODUCT, beta * scale)


class SoftmaxKernel:
    """Configure once, on the host or in a kernel, and then call `run_op` for each tile."""

    @staticmethod
    def get_available_kernels() -> tuple[MicroKernel, ...]:
        """The table of implementations. The first whose `is_selected` accepts is the one that runs."""
        return _KERNELS

    @staticmethod
    def validate(
        src: TensorInfo | None, dst: TensorInfo | None, beta: float, axis: int, is_log: bool, tmp: TensorInfo | None
    ) -> Status:
        """Whether `configure` would succeed. As in the library, axis comes before is_log here and after it there."""
        if src is None or dst is None or tmp is None:
            return Status("src, dst and tmp must all be given")
        if src.dtype is None or src.dtype not in _TYPE_NAMES:
            return Status(f"src must be float32, float16, uint8 or int8, not {src.dtype}")
        quantised = src.dtype.is_int()
        if quantised and src.quantization is None:
            return Status(f"a src of {src.dtype} needs its quantization")
        if not 0 <= axis <= 3:
            return Status(f"axis must be from 0 to 3, not {axis}")
        if dst.dtype is not None:
            if dst.dtype != src.dtype or tuple(dst.shape) != tuple(src.shape):
                return Status(f"dst must have the dtype and shape of src: {src.dtype} {src.shape}")
            if quantised and dst.quantization != (wanted := output_quantization(src.dtype, is_log)):
                return Status(f"dst must have {wanted}, not {dst.quantization}")
        if tmp.dtype is not None:
            if not quantised:
                return Status("tmp must be left uninitialised unless src is quantised")
            if tmp.dtype != asc.float32 or tuple(tmp.shape) != tuple(src.shape):
                return Status(f"tmp must be float32 with the shape of src, {src.shape}")
        return Status()

    def __init__(self) -> None:
        self._plan: _Plan | None = None

    def configure(
        self,
        src: TensorInfo,
        dst: TensorInfo,
        beta: float,
        is_log: bool,
        axis: int,
        tmp: TensorInfo,
        chip: ChipChoice | None = None,
    ) -> None:
        """Choose an implementation, and fill in an uninitialised `dst` and, for quantised input, `tmp`.

        Outside a kernel, name the `chip`. Raises ValueError for what `validate` rejects.
        """
        status = self.validate(src, dst, beta, axis, is_log, tmp)
        if not status or src.dtype is None:
            raise ValueError(f"softmax: {status.error}")
        quantised = src.dtype.is_int()
        wanted = Selector(src.dtype, bool(is_log), (asc.get_chip() if chip is None else load_chip(chip)).arch, axis)
        dst.shape, dst.dtype = tuple(src.shape), src.dtype
        if quantised:
            dst.quantization = output_quantization(src.dtype, is_log)
            tmp.shape, tmp.dtype = tuple(src.shape), asc.float32
        sizes = (1,) * (axis + 1 - len(src.shape)) + tuple(src.shape)  # an axis past the rank has length 1
        self._plan = _Plan(
            next(entry for entry in _KERNELS if entry.is_selected(wanted)),
            softmax_formula(beta, is_log, src.quantization if quantised else None),
            src.dtype,
            dst.quantization if quantised else None,
            math.prod(sizes[: -axis - 1]),
            sizes[-axis - 1 :],
        )

    def name(self) -> str:
        plan = self._configured()
        return f"{'Log' if plan.formula.needs_shifted else ''}SoftmaxKernel/{plan.entry.name}"

    def window(self) -> range:
        """Every row. A row is one position of the axes outside the softmax axis."""
        return range(self._configured().rows)

    def workspace_size(self) -> int:
        """The bytes that `run_op` works in, for the whole window."""
        plan = self._configured()
        return plan.workspace_size(plan.tile(plan.rows))

    def run_op(self, tensors: TensorPack, window: range | None = None, info: object = None) -> None:
        """Compute the rows in `window`. `info` stands for the library's thread information, and is not needed."""
        plan = self._configured()
        window = self.window() if window is None else window
        if window.step != 1 or not 0 <= window.start <= window.stop <= plan.rows:
            asc.fail("bounds", f"Softmax: the window {window} is not a run of the rows 0 to {plan.rows - 1}")
        row, tile = plan.tile(1), plan.tile(len(window))
        if not window or not tile.size:
            return
        operands.check_dtype("Softmax", [plan.dtype], src=tensors.src, dst=tensors.dst)
        operands.check_count("Softmax", window.stop * row.size, src=tensors.src, dst=tensors.dst)
        space = operands.temporary("Softmax", tensors.workspace, plan.workspace_size(tile))
        for start in range(window.start * row.size, window.stop * row.size, tile.size):
            dst, src = tensors.dst[start:], tensors.src[start:]
            if plan.output is None:
                plan.entry.run(plan.formula, tile, dst, src, space)
                continue
            if tensors.tmp is None:
                asc.fail("unsupported", "Softmax: quantised input needs a float32 tmp of the same shape")
            work = operands.temporary("Softmax", tensors.tmp, 4 * tile.size).reinterpret_cast(asc.float32)
            plan.entry.run(plan.formula, tile, work, widen(work, src, tile.size, space), space)
            quantize(dst, work, tile.size, space, plan.output)

    def _configured(self) -> "_Plan":
        if self._plan is None:
            raise ValueError("softmax: call configure first")
        return self._plan


@dataclass(frozen=True)
class _Plan:
    entry: MicroKernel
    formula: Formula
    dtype: asc.DataType
    output: Quantization | None
    rows: int
    row_shape: tuple[int, ...]  # the softmax axis and those inside it

    def tile(self, rows: int) -> Tile:
        """What one call of the implementation takes: all the rows on axis 0, and otherwise one."""
        pitch = round_up(self.row_shape[-1], BLOCK_BYTES // self.dtype.sizeof())
        if len(self.row_shape) == 1:
            return RowTile(rows, pitch, self.row_shape[0])
        return ColumnTile(self.row_shape[0], math.prod(self.row_shape[1:-1]) * pitch)

    def workspace_size(self, tile: Tile) -> int:
        staging = 0 if self.output is None else 2 * tile.size
        return max(staging, operands.space_for(self.entry.space(self.formula, tile, self.dtype == asc.float16)))
