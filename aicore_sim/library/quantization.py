"""AscendQuant and AscendDequant."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Annotated, Any

from aicore_sim.calls.declare import adapter, call, constant, enumeration, struct
from aicore_sim.calls.parameters import Cpp, LocalT, LocalU, ScalarT, Template, Uint32, Unused
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import Factors, Hint, LocalInts, Scratch, Shape, Sizes
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import convert, widen
from aicore_sim.library.steps.matrices import row_chunks
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import Rows, combine, step
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, round_up, runs
from aicore_sim.lowering.legality import Takes

__all__ = ["QuantConfig", "dequant", "quant"]

Tensor = basic.LocalTensor
Factor = Tensor | float


@struct("AscendQuantConfig", required=None)
@dataclass(frozen=True)
class QuantConfig:
    """Counts that are fixed at compile time. ``scale_count`` is the number of channels."""

    calc_count: Uint32 = 0
    offset_count: Uint32 = 0
    scale_count: Uint32 = 0
    work_local_size: Uint32 = 0


_DEFAULT = constant("ASCEND_QUANT_DEFAULT_CFG", QuantConfig())


@call(takes=rules.ON_BOTH)
def quant(
    dst: Tensor,
    src: Tensor,
    scale: Factor,
    offset: Factor,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    """round(src * scale + offset) as int8, with ties to even and saturation.

    A ``scale`` or ``offset`` that is a tensor has a value for each channel in a row. As on the device, arch 2201
    computes in half whatever the source, and 3510 in the source's type.
    """
    count, channels = (config or _DEFAULT).calc_count or count, (config or _DEFAULT).scale_count
    rules.own_steps("AscendQuant")
    operands.check_dtype("AscendQuant", operands.FLOATS, src=src)
    operands.check_dtype("AscendQuant", [basic.int8], dst=dst)
    count = src.get_size() if count is None else int(count)
    row = int(channels or scale.get_size()) if isinstance(scale, basic.LocalTensor) else count
    if isinstance(scale, basic.LocalTensor) and (not row or row % BLOCK_BYTES or count % row):
        basic.fail("alignment", f"AscendQuant: {row} channels must be a multiple of 32 that divides the count, {count}")
    space = working_space("AscendQuant", temp_buffer, 6 * BLOCK_BYTES)
    is_float = src.dtype == basic.float32
    each = 6 if is_float else 2
    chunk = operands.byte_size(space) // each // BLOCK_BYTES * BLOCK_BYTES
    halves, spare = operands.carve(space, (chunk // 2, chunk * is_float))
    halves = halves.reinterpret_cast(basic.float16)
    work = spare if is_float and operands.has_registers() else halves
    for first in range(0, count, row or 1):
        for column, size in runs(row, chunk):
            x = src[first + column :]
            if x.dtype != work.dtype:
                step(convert, work, x, size)
                x = work
            for factor, with_tensor, with_scalar in ((scale, basic.mul, basic.muls), (offset, basic.add, basic.adds)):
                if not isinstance(factor, basic.LocalTensor):
                    step(with_scalar, work, x, float(factor), size)
                elif factor.dtype == work.dtype:
                    step(with_tensor, work, x, factor[column:], size)
                else:
                    step(convert, spare.reinterpret_cast(basic.float16), factor[column:], size)
                    step(with_tensor, work, x, spare.reinterpret_cast(basic.float16), size)
                x = work
            if work is not halves:
                step(convert, halves, work, size)
            step(basic.cast, dst[first + column :], halves, basic.RoundMode.CAST_RINT, size)


_Bytes = Annotated[Tensor, Cpp("const LocalTensor<int8_t>&")]
_Config = Template[QuantConfig]


def _by_numbers(
    dst: _Bytes,
    src: LocalT,
    *,
    tmp: Scratch,
    scale: float,
    offset: float,
    count: Uint32 | None,
    _: Hint = False,
    config: _Config = _DEFAULT,
) -> None: ...
def _by_channel(
    dst: _Bytes,
    src: LocalT,
    *,
    tmp: Scratch,
    scale: LocalT,
    offset: LocalT | ScalarT,
    channels: None,
    offsets: None,
    count: None,
    _: Hint = False,
    config: _Config = _DEFAULT,
) -> None: ...


_COUNTS = {"channels": Uint32, "count": Uint32}


@adapter(quant, "AscendQuant", forms=[_by_numbers, _by_channel])
@adapter(quant, "AscendQuant", forms=[_by_channel], retype={**_COUNTS, "offset": ScalarT})
@adapter(quant, "AscendQuant", forms=[_by_channel], retype={**_COUNTS, "offset": LocalT, "offsets": Unused[Uint32]})
def _quant(
    dst: Tensor, src: Tensor, config: QuantConfig, tmp: Tensor | None = None, channels: int = 0, **more: Any
) -> None:
    quant(dst, src, temp_buffer=tmp, config=QuantConfig(config.calc_count, 0, config.scale_count or channels), **more)


@call("GetAscendQuantMaxMinTmpSize")
def _quant_sizes(shape: Shape, type_size: Uint32) -> Sizes:
    """The most and the least bytes of scratch."""
    return max(round_up(2 * math.prod(shape), BLOCK_BYTES), 512), 512


@call("GetAscendQuantTmpBufferFactorSize")
def _quant_factors() -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    return 2, 0


@call(takes=Takes(rules.WITH_BFLOAT, rules.WITH_BFLOAT))
def dequant(
    dst: Tensor, src: Tensor, scale: Factor, shape: tuple[int, int, int], temp_buffer: Tensor | None = None
) -> None:
    """src * scale, from int32. A tensor has a scale for each column. dst's rows are padded to whole blocks.

    ``shape`` is the rows, their length, and their padded length.
    """
    matrix = RowTile(shape[0], shape[2], shape[1])
    rules.own_steps("AscendDequant")
    operands.check_dtype("AscendDequant", (*operands.FLOATS, basic.bfloat16), dst=dst)
    if isinstance(scale, basic.LocalTensor):
        operands.check_dtype("AscendDequant", (basic.float32, basic.bfloat16), scale=scale)
    if matrix.pitch % BLOCK_FLOATS:
        basic.fail("alignment", f"AscendDequant: rows of {matrix.pitch} elements must be padded to a multiple of 8")
    pitch, out_pitch = matrix.pitch, round_up(matrix.pitch, BLOCK_BYTES // dst.dtype.sizeof())
    for first, tile, (wide_scale, _, _, work) in row_chunks("AscendDequant", temp_buffer, matrix, 1, [pitch]):
        y = dst[first * pitch :] if dst.dtype == basic.float32 else work
        step(basic.cast, y, src[first * pitch :], basic.RoundMode.CAST_RINT, tile.size)
        if isinstance(scale, basic.LocalTensor):
            scale = widen(wide_scale, scale, tile.columns)
            combine(basic.mul, Rows(y, pitch), Rows(y, pitch), Rows(scale, 0), tile.rows, tile.columns)
        else:
            step(basic.muls, y, y, float(scale), tile.size)
        if y is work:
            for row, rows in runs(tile.rows, tile.rows if out_pitch == pitch else 1):
                step(convert, dst[(first + row) * out_pitch :], work[row * pitch :], rows * pitch)


class DeQuantMode(enum.IntEnum):
    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


enumeration(DeQuantMode)


@struct(required=None)
@dataclass(frozen=True)
class DequantParams:
    m: Uint32 = 0
    n: Uint32 = 0
    cal_count: Uint32 = 0


def _dequant_form(
    dst: LocalT,
    src: LocalInts,
    scale: LocalU,
    *,
    tmp: Scratch,
    extent: DequantParams | Uint32 | None,
    mode: Unused[Template[DeQuantMode]] = DeQuantMode.DEQUANT_WITH_SINGLE_ROW,
) -> None: ...


@adapter(dequant, "AscendDequant", forms=[_dequant_form])
@adapter(
    dequant, "AscendDequant", forms=[_dequant_form], retype={"scale": Annotated[Any, Cpp("U")], "extent": DequantParams}
)
def _dequant(dst: Tensor, src: Tensor, scale: Any, tmp: Tensor | None = None, extent: Any = None) -> None:
    if isinstance(extent, DequantParams):
        dequant(dst, src, scale, (extent.m, extent.cal_count, extent.n), tmp)
    else:
        pitch = scale.get_size()
        dequant(dst, src, scale, (src.get_size() // pitch, pitch if extent is None else extent, pitch), tmp)


@call("GetAscendDequantMaxMinTmpSize")
def _dequant_sizes(shape: Shape, type_size: Uint32) -> Sizes:
    """The most and the least bytes of scratch."""
    return 4 * (72 + shape[-1] + math.prod(shape)), 4 * (72 + 2 * shape[-1])


@call("GetAscendDequantTmpBufferFactorSize")
def _dequant_factors(shape: Shape) -> Factors:
    """The tiles of scratch for each tile of input, and the floats on top."""
    return (1, 72 + shape[1]) if len(shape) == 2 else (2, 72)
