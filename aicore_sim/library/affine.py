"""Quantisation and its inverses by a policy: a scale and an offset for the tensor, a column, a row or a group."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from aicore_sim.calls.declare import adapter, call, struct
from aicore_sim.calls.parameters import Cpp, Int32, LocalT, LocalU, ScalarT, Template, Uint32
from aicore_sim.isa import dtypes
from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import HALF_CODE, Factors, Flag, Scratch, Shape, Sizes, TypeCode, enumerated
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.strided import order, step
from aicore_sim.library.steps.units import BLOCK_BYTES, runs
from aicore_sim.lowering.legality import Takes

__all__ = ["anti_quant", "dequantize", "quantize"]

Tensor = basic.LocalTensor
Factor = Tensor | float | None
_HALVES = frozenset({dtypes.float16, dtypes.bfloat16})
_ANTI_QUANT = Takes(_HALVES, rules.WITH_BFLOAT)
_ON_3510 = Takes(on_3510=rules.WITH_BFLOAT)
_NONE, _NEAREST = basic.RoundMode.CAST_NONE, basic.RoundMode.CAST_RINT


def _spans(shape: tuple[int, int], group: tuple[int, int]) -> Iterator[tuple[int, int, int]]:
    """Each run of elements with one factor, or one for each: where it starts, its length, and its first factor."""
    (rows, columns), (height, width) = shape, group
    if height >= rows and width >= columns:
        yield 0, rows * columns, 0
        return
    pieces = [(0, columns)] if width == 1 else runs(columns, width)
    for row in range(rows):
        for number, (column, size) in enumerate(pieces):
            yield row * columns + column, size, row // height * (columns if width == 1 else len(pieces)) + number


def _convert(dst: Tensor, src: Tensor, count: int, spare: Tensor, rounding: basic.RoundMode = _NEAREST) -> None:
    """Bytes reach any other float by way of halves."""
    kinds = {dst.dtype, src.dtype}
    if kinds & {basic.int8, basic.uint8} and basic.float16 not in kinds:
        halves = spare.reinterpret_cast(basic.float16)
        _convert(halves, src, count, spare, rounding if src.dtype.size == 1 else _NEAREST)
        src = halves
    if dst.dtype == src.dtype:
        step(basic.adds, dst, src, 0.0, count)
    else:
        step(basic.cast, dst, src, _NONE if dst.dtype.size > src.dtype.size else rounding, count)


def _affine(
    name: str,
    dst: Tensor,
    src: Tensor,
    terms: list[tuple[str, Factor]],
    shape: tuple[int, int],
    group: tuple[int, int] | None,
    tmp: Tensor | None,
    rounding: basic.RoundMode = _NEAREST,
) -> None:
    """Apply the `terms`, each "add" or "mul" with its factor, in turn."""
    rules.own_steps(name)
    group, is_half = group or shape, basic.float16 in (dst.dtype, src.dtype) and src.dtype != basic.int32
    dtype = basic.float16 if is_half and basic.float32 not in (dst.dtype, src.dtype) else basic.float32
    tensors = [factor for _, factor in terms if isinstance(factor, Tensor)]
    is_direct = dtype == dst.dtype and (src.dtype.size > 1 or is_half) and all(each.dtype == dtype for each in tensors)
    chunk, work, spare = shape[0] * shape[1], dst, dst
    if not is_direct:
        space = rules.working_space(name, tmp, 8 * BLOCK_BYTES)
        chunk = operands.byte_size(space) // (8 * BLOCK_BYTES) * BLOCK_BYTES
        work, spare = (each.reinterpret_cast(dtype) for each in operands.carve(space, (chunk, chunk)))
    if tensors and group[1] > 1:
        order(V, S)
    for first, length, place in _spans(shape, group):
        for skipped, size in runs(length, chunk):
            y = dst[first + skipped :] if is_direct else work
            _convert(y, src[first + skipped :], size, spare)
            for operation, factor in terms:
                if isinstance(factor, Tensor) and group[1] == 1:
                    factor = factor[place + skipped :]
                    if factor.dtype != dtype:
                        _convert(spare, factor, size, spare)
                    step(getattr(basic, operation), y, y, factor if factor.dtype == dtype else spare, size)
                elif factor is not None:
                    value = factor.get_value(place) if isinstance(factor, Tensor) else factor
                    step(getattr(basic, f"{operation}s"), y, y, float(value), size)
            if not is_direct:
                _convert(dst[first + skipped :], y, size, spare, rounding)


def _check_source(name: str, tensor: Tensor, *modelled: basic.DataType) -> None:
    if tensor.dtype not in modelled:
        rules.not_modelled(f"{name} with {tensor.dtype}")


@call(takes=_ANTI_QUANT)
def anti_quant(
    dst: Tensor,
    src: Tensor,
    scale: Tensor | float,
    offset: Factor,
    shape: tuple[int, int],
    group: tuple[int, int] | None = None,
    temp_buffer: Tensor | None = None,
) -> None:
    """(src + offset) * scale, from an int8 matrix of this ``shape``.

    A tensor of factors has one for each ``group`` of rows and columns: (rows, 1) is one for each column.
    """
    rules.admit("AscendAntiQuant", _ANTI_QUANT, dst.dtype)
    _check_source("AscendAntiQuant", src, basic.int8)
    _affine("AscendAntiQuant", dst, src, [("add", offset), ("mul", scale)], shape, group, temp_buffer)


@call(takes=_ON_3510)
def quantize(
    dst: Tensor,
    src: Tensor,
    scale: Tensor | float,
    offset: Factor,
    shape: tuple[int, int],
    group: tuple[int, int] | None = None,
    temp_buffer: Tensor | None = None,
    rounding: basic.RoundMode = _NEAREST,
) -> None:
    """src * scale + offset, rounded and saturated to int8. The factors are as ``anti_quant`` takes them."""
    rules.admit("Quantize", _ON_3510, src.dtype, "use AscendQuant", goes_on=False)
    _check_source("Quantize", dst, basic.int8)
    _affine("Quantize", dst, src, [("mul", scale), ("add", offset)], shape, group, temp_buffer, rounding)


@call(takes=_ON_3510)
def dequantize(
    dst: Tensor,
    src: Tensor,
    scale: Tensor | float,
    offset: Factor,
    shape: tuple[int, int],
    group: tuple[int, int] | None = None,
    temp_buffer: Tensor | None = None,
) -> None:
    """src * scale + offset, from int32 or float32. The factors are as ``anti_quant`` takes them."""
    rules.admit("Dequantize", _ON_3510, dst.dtype, "use AscendDequant", goes_on=False)
    _affine("Dequantize", dst, src, [("mul", scale), ("add", offset)], shape, group, temp_buffer)


@struct(required=None)
@dataclass(frozen=True)
class AntiQuantShapeInfo:
    offset_height: Uint32 = 0
    offset_width: Uint32 = 0
    scale_height: Uint32 = 0
    scale_width: Uint32 = 0


_NO_SHAPES = AntiQuantShapeInfo()


def _by_tensors(
    *,
    dst: LocalT,
    src: LocalU,
    offset: LocalT | None,
    scale: LocalT,
    tmp: Scratch,
    k: Uint32,
    shapes: AntiQuantShapeInfo = _NO_SHAPES,
    is_transposed: Flag,
) -> None: ...


@adapter(anti_quant, "AscendAntiQuant", forms=[_by_tensors], template=["U", "T"])
@adapter(
    anti_quant,
    "AscendAntiQuant",
    forms=[_by_tensors],
    template=["U", "T"],
    retype={"offset": ScalarT | None, "scale": ScalarT},
)
def _ascend_anti_quant(
    dst: Tensor,
    src: Tensor,
    scale: Tensor | float,
    k: int,
    shapes: AntiQuantShapeInfo,
    is_transposed: bool,
    offset: Factor = None,
    tmp: Tensor | None = None,
) -> None:
    """The source is [k, n], or transposed [n, k]. Each of the n has factors for one or more groups along k."""
    n = src.get_size() // k
    factors = shapes.scale_height * shapes.scale_width or (scale.get_size() if isinstance(scale, Tensor) else 0)
    along_k = k // max(factors // n, 1)
    group = None if factors <= 1 else (1, along_k) if is_transposed else (along_k, 1)
    anti_quant(dst, src, scale, offset, (n, k) if is_transposed else (k, n), group, tmp)


_POLICIES = "PER_TENSOR PER_CHANNEL PER_TOKEN PER_GROUP"
_AntiQuantizePolicy: Any = enumerated("AntiQuantizePolicy", _POLICIES)
_QuantizePolicy: Any = enumerated("QuantizePolicy", _POLICIES)
_DequantizePolicy: Any = enumerated("DequantizePolicy", _POLICIES)


@struct(required=None)
@dataclass(frozen=True)
class AntiQuantizeConfig:
    policy: _AntiQuantizePolicy
    has_offset: bool = False
    k_dim: Int32 = 1


@struct(required=None)
@dataclass(frozen=True)
class DequantizeConfig:
    policy: _DequantizePolicy
    has_offset: bool = False
    k_dim: Int32 = 1


@struct(required=None)
@dataclass(frozen=True)
class QuantizeConfig:
    policy: _QuantizePolicy
    has_offset: bool = False
    round_mode: basic.RoundMode = _NEAREST
    k_dim: Int32 = 1


@struct(required=None)
@dataclass(frozen=True)
class AntiQuantizeParams:
    m: Uint32 = 0
    n: Uint32 = 0
    group_size: Uint32 = 0


@struct(required=None)
@dataclass(frozen=True)
class QuantizeParams(AntiQuantizeParams):
    """The same fields."""


@struct(required=None)
@dataclass(frozen=True)
class DequantizeParams(AntiQuantizeParams):
    """The same fields."""


def _by_policy(
    dst: LocalT,
    src: LocalU,
    scale: Annotated[Any, Cpp("const V&")],
    offset: Annotated[Any, Cpp("const W&")],
    *,
    temp_buffer: Scratch,
    params: Annotated[Any, Cpp("const $NameParams&")],
    config: Annotated[Template[Any], Cpp("const $NameConfig&")],
) -> None: ...


def _arranged(offset: Factor, params: AntiQuantizeParams, config: Any) -> tuple[Any, ...]:
    """The offset, the shape and the group."""
    grouped = (1, params.group_size) if config.k_dim else (params.group_size, 1)
    group = (None, (params.m, 1), (1, params.n), grouped)[config.policy]
    return offset if config.has_offset else None, (params.m, params.n), group


@adapter(anti_quant, "AntiQuantize", forms=[_by_policy], template=["config"])
def _anti_quantize(*given: Any, params: Any, config: Any, temp_buffer: Tensor | None = None) -> None:
    rules.admit("AntiQuantize", _ON_3510, given[0].dtype, "use AscendAntiQuant")
    anti_quant(*given[:3], *_arranged(given[3], params, config), temp_buffer)  # type: ignore[call-arg]


@adapter(quantize, "Quantize", forms=[_by_policy], template=["config"])
def _quantize(*given: Any, params: Any, config: Any, temp_buffer: Tensor | None = None) -> None:
    quantize(*given[:3], *_arranged(given[3], params, config), temp_buffer, config.round_mode)  # type: ignore[call-arg]


@adapter(dequantize, "Dequantize", forms=[_by_policy], template=["config"])
def _dequantize(*given: Any, params: Any, config: Any, temp_buffer: Tensor | None = None) -> None:
    dequantize(*given[:3], *_arranged(given[3], params, config), temp_buffer)  # type: ignore[call-arg]


@call("GetAscendAntiQuantMaxMinTmpSize")
def _anti_quant_sizes(shape: Shape, scales: Shape, is_transposed: bool, source: TypeCode, result: TypeCode) -> Sizes:
    """The most and the least bytes of scratch."""
    tiles, extra = _anti_quant_factors(shape, scales, is_transposed, source, result)
    return (4 * math.prod(shape), 1024) if tiles else (extra, extra)


@call("GetAscendAntiQuantTmpBufferFactorSize")
def _anti_quant_factors(
    shape: Shape, scales: Shape, is_transposed: bool, source: TypeCode, result: TypeCode
) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    factors = math.prod(scales)
    if result == HALF_CODE or factors == 1:
        return int(result != HALF_CODE), 0
    return 0, 320 * factors if is_transposed else 8 * factors + 256 * shape[0]


@call("GetAntiQuantizeMaxMinTmpSize")
def _anti_quantize_sizes(shape: Shape, scales: Shape, is_transposed: bool, source: TypeCode, result: TypeCode) -> Sizes:
    """It takes no scratch."""
    return 0, 0


@call("GetAntiQuantizeTmpBufferFactorSize")
def _anti_quantize_factors(shape: Shape, scales: Shape, source: TypeCode, result: TypeCode) -> Factors:
    """It takes no scratch."""
    return 0, 0


@call("GetQuantizeMaxMinTmpSize", "GetDequantizeMaxMinTmpSize")
def _quantize_sizes(shape: Shape, type_size: Uint32) -> Sizes:
    """Neither takes any scratch."""
    return 0, 0
