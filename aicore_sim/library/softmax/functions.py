"""The softmax family's declarations."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from aicore_sim.calls.declare import adapter, call, constant, enumeration, struct
from aicore_sim.calls.parameters import LocalBytes, LocalT, LocalU, ScalarT, Template, Uint8, Uint32, Unused
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import Flag, Hint, LocalFloats, LocalHalves, Scratch
from aicore_sim.library.softmax import fractals, memory, online, registers
from aicore_sim.library.softmax.tiling import BASIC_COLUMNS, LogSoftMaxTiling, SoftMaxTiling, rows_at_once
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.normalise import Finish, Formula
from aicore_sim.library.steps.row_softmax import SoftMaxShapeInfo, check_statistics, checked_shape, row_softmax
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import barrier
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, FRACTAL, LANES, MAX_REPEATS, round_up, runs

__all__ = [
    "SoftMaxShapeInfo", "adjust_softmax_res", "log_softmax", "simple_softmax", "softmax", "softmax_flash_v2",
    "softmax_grad", "softmax_grad_front",
]  # fmt: skip

Tensor = basic.LocalTensor
BASE_10_NOTE = "LogSoftMax is base 10, as the vendor's is: multiply y by ln(10) for the natural log-softmax."


class SoftmaxMode(enum.IntEnum):
    SOFTMAX_NORMAL = 0
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1


enumeration(SoftmaxMode)


@struct(required=None)
@dataclass(frozen=True)
class SoftmaxConfig:
    """It may fix the shape at compile time."""

    is_check_tiling: bool = True
    ori_src_m: Uint32 = 0
    ori_src_k: Uint32 = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL

    def shape(self, name: str, src: Tensor, given: SoftMaxShapeInfo) -> SoftMaxShapeInfo:
        if self.mode != SoftmaxMode.SOFTMAX_NORMAL:
            rules.not_modelled(f"{name} with SoftmaxMode::{self.mode.name}")
        if not (self.ori_src_m and self.ori_src_k) or given.src_m:
            return given
        pitch = round_up(self.ori_src_k, BLOCK_BYTES // src.dtype.size)
        return SoftMaxShapeInfo(self.ori_src_m, pitch, self.ori_src_m, self.ori_src_k)


_DEFAULT = constant("SOFTMAX_DEFAULT_CFG", SoftmaxConfig())
_Config = Template[SoftmaxConfig]
_NO_SHAPE = SoftMaxShapeInfo()
_AnyTiling = Unused[SoftMaxTiling]


def _normalise(
    name: str,
    dst: Tensor,
    sums: Tensor | None,
    maxima: Tensor | None,
    src: Tensor,
    tmp: Tensor | None,
    given: SoftMaxShapeInfo | None,
    tiling: Any = None,
    *,
    is_nz: bool,
    is_basic_block: bool = False,
    reuses: bool = False,
) -> None:
    shape, is_log = checked_shape(name, dst, src, given, is_nz), name == "LogSoftMax"
    tile = RowTile(shape.ori_src_m, shape.src_k, shape.ori_src_k)
    if not tile.rows or not tile.columns:
        return
    check_statistics(name, tile.rows, sums, maxima)
    is_planned = (getattr(tiling, "src_m", 0), getattr(tiling, "src_k", 0)) == (shape.src_m, shape.src_k)
    unkept = BLOCK_BYTES // src.dtype.size if is_planned else BLOCK_FLOATS
    slots = next((BLOCK_BYTES // each.dtype.size for each in (sums, maxima) if each is not None), unkept)
    reuses = reuses and src.dtype == basic.float32 and sums is None
    if operands.has_registers():
        least = operands.space_for(fractals.space(tile, shape.src_m) if is_nz else registers.space(tile, reuses))
    else:
        least = 4 * (FRACTAL + tile.pitch if is_nz else slots + LANES + tile.pitch * (src.dtype == basic.float16))
    tmp = rules.apart_from_scratch(name, tmp, least, dst=(dst, tile.size), src=(src, tile.size))
    space = basic.pop_stack_buffer(basic.uint8) if tmp is None else tmp
    is_cramped = operands.byte_size(space) < least
    if is_cramped or (is_nz and (sums is None or maxima is None)):
        rules.own_steps(f"{name} with too little scratch" if is_cramped else f"{name} on NZ without its statistics")
        formula = Formula(Finish.LOG10_OF_QUOTIENT if is_log else Finish.QUOTIENT)
        row_softmax(name, formula, dst, sums, maxima, src, tmp, shape, is_nz)
        rules.check_scratch(name, tmp, least)
        return
    rules.vendors_steps(name, 20 if is_planned else 140)
    if operands.has_registers():
        if is_nz and sums is not None and maxima is not None:
            fractals.run_in_registers(tile, shape.src_m, dst, sums, maxima, src, space, is_log)
        else:
            registers.run(tile, dst, sums, maxima, src, space, is_log, reuses, is_basic_block)
        return
    is_basic_block &= tile.columns == tile.pitch < BASIC_COLUMNS and tile.pitch % LANES == 0 and sums is not None
    chunk = rows_at_once(tile.rows, tile.pitch, operands.byte_size(space) // least, is_basic_block)
    if is_planned:
        chunk = min(chunk, int(tiling.split_m) or chunk)
    work = space.reinterpret_cast(basic.float32)
    basic.set_mask_norm()
    basic.reset_mask()
    barrier()
    for first, rows in runs(tile.rows, chunk if tile.columns < LANES else min(chunk, MAX_REPEATS - MAX_REPEATS % 8)):
        total, peak = (None if each is None else each[first * slots :] for each in (sums, maxima))
        part, at = RowTile(rows, tile.pitch, tile.columns), first * (FRACTAL if is_nz else tile.pitch)
        if is_nz and total is not None and peak is not None:
            fractals.Chunk(part, shape.src_m, work).run(dst[at:], total, peak, src[at:], is_log)
        else:
            steps = memory.Chunk(rows, tile.pitch, tile.columns, slots, is_basic_block and not rows % 8)
            steps.run(dst[at:], total, peak, src[at:], work, is_log)


@call(takes=rules.ON_BOTH)
def softmax(
    dst: Tensor,
    sum: Tensor | None,
    max: Tensor | None,
    src: Tensor,
    tiling: object = None,
    temp_buffer: Tensor | SoftMaxShapeInfo | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    *,
    shape: SoftMaxShapeInfo | None = None,
) -> None:
    """exp(x - max) / sum along each row. dst may be src. A row's sum and maximum each fill one block, if wanted.

    The shape is the one that ``src`` carries, or ``shape``, which may also stand in the place of ``temp_buffer``.
    """
    if isinstance(temp_buffer, SoftMaxShapeInfo):
        temp_buffer, shape = None, temp_buffer
    options = {"is_nz": bool(data_format_nz), "is_basic_block": bool(basic_block), "reuses": bool(reuse_source)}
    _normalise("SoftMax", dst, sum, max, src, temp_buffer, shape, tiling, **options)


def _without_statistics(
    dst: LocalT,
    src: LocalT,
    *,
    tmp: Scratch,
    tiling: SoftMaxTiling,
    shape: SoftMaxShapeInfo = _NO_SHAPE,
    reuses: Flag = False,
    is_basic_block: Flag = False,
    config: _Config = _DEFAULT,
) -> None: ...
def _with_statistics(
    *,
    dst: LocalT,
    sums: LocalT,
    maxima: LocalT,
    src: LocalT,
    tmp: Scratch,
    tiling: SoftMaxTiling,
    shape: SoftMaxShapeInfo = _NO_SHAPE,
    reuses: Flag = False,
    is_basic_block: Flag = False,
    is_nz: Flag = False,
    config: _Config = _DEFAULT,
) -> None: ...


# Halves may have float32 statistics.
_MIXED: dict[str, Any] = {
    "retype": dict.fromkeys(("dst", "src", "factors"), LocalHalves)
    | dict.fromkeys(("sums", "maxima", "old_sums", "old_maxima"), LocalFloats),
    "template": ["T"],
}


@adapter(softmax, "SoftMax", forms=[_without_statistics, _with_statistics])
@adapter(softmax, "SoftMax", forms=[_with_statistics], **_MIXED)
def _softmax(
    dst: Tensor,
    src: Tensor,
    tiling: SoftMaxTiling,
    shape: SoftMaxShapeInfo,
    reuses: bool,
    is_basic_block: bool,
    config: SoftmaxConfig,
    sums: Tensor | None = None,
    maxima: Tensor | None = None,
    tmp: Tensor | None = None,
    is_nz: bool = False,
) -> None:
    is_basic_block = config.ori_src_m % 8 == 0 if config.ori_src_m and config.ori_src_k else is_basic_block
    softmax(
        dst, sums, maxima, src, tiling, tmp, reuses, is_basic_block, is_nz, shape=config.shape("SoftMax", src, shape)
    )


def _log_form(
    dst: LocalT,
    sum_tensor: LocalT,
    max_tensor: LocalT,
    src: LocalT,
    shared_tmp_buffer: LocalBytes,
    tiling: LogSoftMaxTiling,
    softmax_shape_info: SoftMaxShapeInfo = _NO_SHAPE,
    is_reuse_source: Flag = False,
    is_data_format_nz: Flag = False,
) -> None: ...


@call("LogSoftMax", "LogSoftMaxImpl", takes=rules.ON_BOTH, forms=[_log_form])
def log_softmax(
    dst: Tensor,
    sum_tensor: Tensor,
    max_tensor: Tensor,
    src: Tensor,
    shared_tmp_buffer: Tensor,
    tiling: object = None,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    is_reuse_source: bool = False,
    is_data_format_nz: bool = False,
) -> None:
    """Base-10 log-softmax of each row of ``src``. A row's sum and maximum each fill one 32-byte block.

    As on the device, ``tiling`` is not consulted and ``is_reuse_source`` is reserved.
    """
    name, is_nz = "LogSoftMax", bool(is_data_format_nz)
    operands.check_dtype(name, operands.FLOATS, dst=dst, sum=sum_tensor, max=max_tensor, src=src)
    shape = checked_shape(name, dst, src, softmax_shape_info, is_nz)
    size, slots = shape.src_m * shape.src_k, shape.ori_src_m * BLOCK_BYTES // src.dtype.size
    operands.check_disjoint(
        name,
        dst=(dst, size),
        sum=(sum_tensor, slots),
        max=(max_tensor, slots),
        src=(src, size),
        shared_tmp_buffer=(shared_tmp_buffer, shared_tmp_buffer.get_size()),
    )
    basic.note(BASE_10_NOTE)
    _normalise(name, dst, sum_tensor, max_tensor, src, shared_tmp_buffer, shape, is_nz=is_nz)


def _only_nd(name: str, is_nz: bool) -> None:
    if is_nz:
        rules.not_modelled(f"{name} on the NZ layout")


@call(takes=rules.ON_BOTH)
def simple_softmax(
    dst: Tensor,
    sums: Tensor,
    maxima: Tensor,
    src: Tensor,
    shape: SoftMaxShapeInfo | None = None,
    temp_buffer: Tensor | None = None,
) -> None:
    """exp(x - max) / sum along each row, from statistics that are known. dst may be src."""
    rules.own_steps("SimpleSoftMax")
    online.from_statistics(dst, sums, maxima, src, shape, temp_buffer)


@adapter(simple_softmax, "SimpleSoftMax", forms=[_with_statistics])
@adapter(simple_softmax, "SimpleSoftMax", forms=[_with_statistics], **_MIXED)
def _simple_softmax(
    dst: Tensor,
    sums: Tensor,
    maxima: Tensor,
    src: Tensor,
    shape: SoftMaxShapeInfo,
    is_nz: bool,
    config: SoftmaxConfig,
    tmp: Tensor | None = None,
    **hints: object,
) -> None:
    _only_nd("SimpleSoftMax", is_nz)
    simple_softmax(dst, sums, maxima, src, config.shape("SimpleSoftMax", src, shape), tmp)


@call(takes=rules.ON_BOTH)
def softmax_flash_v2(
    dst: Tensor,
    sums: Tensor,
    maxima: Tensor,
    src: Tensor,
    factors: Tensor,
    old_sums: Tensor,
    old_maxima: Tensor,
    is_update: bool = False,
    shape: SoftMaxShapeInfo | None = None,
    temp_buffer: Tensor | None = None,
) -> None:
    """One step of an online softmax: dst = exp(src - max), not divided by its sum.

    With ``is_update``, max takes in the old maxima, factors = exp(old max - max), and sum adds factors * old sum.
    """
    rules.own_steps("SoftmaxFlashV2")
    online.flash(dst, sums, maxima, src, factors, old_sums, old_maxima, is_update, shape, temp_buffer)


def _flash_form(
    *,
    dst: LocalT,
    sums: LocalT,
    maxima: LocalT,
    src: LocalT,
    factors: LocalT,
    old_sums: LocalT,
    old_maxima: LocalT,
    temp_buffer: Scratch,
    tiling: _AnyTiling,
    shape: SoftMaxShapeInfo = _NO_SHAPE,
    is_update: Flag = False,
    reuses: Hint = False,
    is_basic_block: Hint = False,
    is_nz: Flag = False,
    config: _Config = _DEFAULT,
) -> None: ...


@adapter(softmax_flash_v2, "SoftmaxFlashV2", forms=[_flash_form])
@adapter(softmax_flash_v2, "SoftmaxFlashV2", forms=[_flash_form], **_MIXED)
def _flash(src: Tensor, shape: SoftMaxShapeInfo, is_nz: bool, config: SoftmaxConfig, **operands: Any) -> None:
    _only_nd("SoftmaxFlashV2", is_nz)
    softmax_flash_v2(src=src, shape=config.shape("SoftmaxFlashV2", src, shape), **operands)


def _grad_form(
    dst: LocalT,
    grad: LocalT,
    src: LocalT,
    *,
    temp_buffer: Scratch,
    tiling: _AnyTiling,
    is_front: bool = False,
    shape: SoftMaxShapeInfo = _NO_SHAPE,
    hint: Hint = False,
    is_nz: Flag = False,
) -> None: ...


@call("SoftmaxGrad", takes=rules.ON_BOTH, forms=[_grad_form])
def softmax_grad(
    dst: Tensor,
    grad: Tensor,
    src: Tensor,
    is_front: bool = False,
    shape: SoftMaxShapeInfo | None = None,
    temp_buffer: Tensor | None = None,
    is_nz: bool = False,
) -> None:
    """(grad - sum(grad * src)) * src along each row; or with ``is_front``, only that sum."""
    _only_nd("SoftmaxGrad", is_nz)
    rules.own_steps("SoftmaxGrad")
    online.gradient(dst, grad, src, is_front, shape, temp_buffer)


@call("SoftmaxGradFront", takes=rules.ON_BOTH, forms=[_grad_form], retype={"is_front": type(None)})
def softmax_grad_front(
    dst: Tensor,
    grad: Tensor,
    src: Tensor,
    shape: SoftMaxShapeInfo | None = None,
    temp_buffer: Tensor | None = None,
    is_nz: bool = False,
) -> None:
    """Fill a block with sum(grad * src) for each row."""
    softmax_grad(dst, grad, src, True, shape, temp_buffer, is_nz)


@call("AdjustSoftMaxRes", takes=rules.ON_BOTH)
def adjust_softmax_res(
    result: LocalT,
    maxima: LocalU,
    bits: Uint32,
    value: ScalarT,
    shape: SoftMaxShapeInfo,
    is_nz: Flag = False,
    step_size_mode: Template[Uint8] = 0,
) -> bool:
    """Fill with ``value`` each row whose maximum has these ``bits``, and say whether there was one.

    With a ``step_size_mode`` the maxima lie side by side, not a block apart.
    """
    _only_nd("AdjustSoftMaxRes", is_nz)
    rules.own_steps("AdjustSoftMaxRes")
    return online.adjust(result, maxima, bits, value, shape, dense=step_size_mode != 0)
