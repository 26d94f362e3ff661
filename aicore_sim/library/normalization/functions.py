"""The normalisations' declarations. Halves are computed as float32."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from aicore_sim.calls.declare import adapter, call, constant, enumeration, struct
from aicore_sim.calls.parameters import Int32, LocalT, LocalU, ScalarT, Template, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.normalization import memory, registers
from aicore_sim.library.normalization import tiling as host
from aicore_sim.library.normalization.tiling import LayerNormSeparateTiling, LayerNormTiling, RmsNormTiling
from aicore_sim.library.parameters import Flag, Hint, LocalFloats, Scratch
from aicore_sim.library.steps import counted, operands
from aicore_sim.library.steps.matrices import check_matrix
from aicore_sim.library.steps.operands import byte_size, carve, has_registers, space_for
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.units import BLOCK_FLOATS, runs
from aicore_sim.lowering.legality import Takes

__all__ = ["layer_norm", "layer_norm_rstd", "normalize", "rmsnorm"]

Tensor = basic.LocalTensor
WIDER_ON_3510 = Takes(rules.FLOATS, rules.WITH_BFLOAT)


def _matrix(name: str, tiling: Any, dst: Tensor, src: Tensor) -> RowTile:
    matrix = RowTile(int(tiling.b_length * tiling.s_length), int(tiling.h_length), int(tiling.original_h_length))
    check_matrix(name, matrix, dst=dst, src=src)
    rules.vendors_steps(name)
    return matrix


def _chunks(matrix: RowTile, fitting: int, planned: int = 0) -> list[tuple[int, int, RowTile]]:
    """Each chunk's first row, its first element, and its shape."""
    pieces = runs(matrix.rows, min(fitting, planned or fitting))
    return [(first, first * matrix.pitch, RowTile(rows, matrix.pitch, matrix.columns)) for first, rows in pieces]


def _rms_form(
    dst: LocalT,
    src: LocalT,
    gamma: LocalT,
    *,
    temp_buffer: Scratch,
    epsilon: ScalarT,
    tiling: RmsNormTiling,
    basic_block: Flag = False,
) -> None: ...


@call("RmsNorm", takes=rules.ON_BOTH, forms=[_rms_form])
def rmsnorm(
    dst: Tensor,
    src: Tensor,
    gamma: Tensor,
    epsilon: float,
    tiling: Any,
    temp_buffer: Tensor | None = None,
    basic_block: bool = False,
) -> None:
    """src / sqrt(mean(src * src) + epsilon) * gamma along each row of the tiling's shape. dst may be src."""
    matrix, size = _matrix("RmsNorm", tiling, dst, src), src.dtype.size
    if not matrix.rows:
        return
    rules.check_apart("RmsNorm", (dst, matrix.size), (gamma, matrix.columns), harmless_in_place=False)
    least = 4 * (BLOCK_FLOATS + matrix.pitch * 4 // size * (not has_registers()))
    space = rules.working_space("RmsNorm", temp_buffer, least, least)
    is_basic = bool(basic_block) and matrix.columns == matrix.pitch and host.is_basic_block(matrix.rows, matrix.pitch)
    fitting = host.rms_rows_at_once(matrix.rows, matrix.pitch, size, byte_size(space), is_basic)
    if has_registers():
        chunk = min(int(tiling.main_bs_length) or matrix.rows, matrix.rows, byte_size(space) // 4)
        registers.rms_norm(matrix, chunk, dst, src, gamma, float(epsilon), space.reinterpret_cast(basic.float32))
        return
    chunks = _chunks(matrix, fitting, int(tiling.main_bs_length))
    most = chunks[0][2]
    work = carve(space, (most.rows, most.size, most.size * (size == 2)))
    with counted.counter_mode():
        for _, start, tile in chunks:
            memory.rms_norm(tile, dst[start:], src[start:], gamma, float(epsilon), work, is_basic)


def _layer_form(
    dst: LocalT,
    mean: LocalT,
    variance: LocalT,
    src: LocalT,
    gamma: LocalT,
    beta: LocalT,
    *,
    temp_buffer: Scratch,
    epsilon: ScalarT,
    tiling: LayerNormTiling,
    is_reuse_source: Flag = False,
) -> None: ...


@call("LayerNorm", takes=rules.ON_BOTH, forms=[_layer_form])
def layer_norm(
    dst: Tensor,
    mean: Tensor,
    variance: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float,
    tiling: Any,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """(src - mean) / sqrt(variance + epsilon) * gamma + beta along each row of the tiling's shape. dst may be src.

    ``mean`` and ``variance`` get one value a row.
    """
    matrix = _matrix("LayerNorm", tiling, dst, src)
    if not matrix.rows:
        return
    if has_registers():
        registers.layer_norm(matrix, dst, mean, variance, src, gamma, beta, float(epsilon))
        return
    is_half = src.dtype != basic.float32
    in_source, kept = is_reuse_source and not is_half, [matrix.rows * is_half] * 2
    each = 4 * matrix.pitch * (3 - in_source)
    space = rules.working_space("LayerNorm", temp_buffer, space_for(kept) + each, space_for(kept) + each)
    chunks = _chunks(matrix, (byte_size(space) - space_for(kept)) // each, int(getattr(tiling, "bs_cur_length", 0)))
    size = chunks[0][2].size
    means, variances, a, b, c = carve(space, (*kept, size * (not in_source), size, size))
    means, variances = (means, variances) if is_half else (mean, variance)
    with counted.counter_mode():
        for first, start, tile in chunks:
            statistics, work = (means[first:], variances[first:]), [src[start:] if in_source else a, b, c]
            memory.layer_norm(tile, dst[start:], statistics, src[start:], (gamma, beta), float(epsilon), work)
        if is_half:
            counted.count(matrix.rows)
            counted.cast(mean, means)
            counted.cast(variance, variances)


class ReducePattern(enum.IntEnum):
    AR = 0
    RA = 1


enumeration(ReducePattern)


@struct(required=None)
@dataclass(frozen=True)
class NormalizeConfig:
    reduce_pattern: ReducePattern = ReducePattern.AR
    a_length: Int32 = -1
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False


@struct(required=None)
@dataclass(frozen=True)
class LayerNormConfig:
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False
    is_output_rstd: bool = True


@struct(required=None)
@dataclass(frozen=True)
class NormalizePara:
    a_length: Uint32 = 0
    r_length: Uint32 = 0
    r_length_with_padding: Uint32 = 0


@struct(required=None)
@dataclass(frozen=True)
class LayerNormPara(NormalizePara):
    """The same fields."""


_NORMALIZE, _LAYER_NORM = constant("NLCFG_NORM", NormalizeConfig()), constant("LNCFG_NORM", LayerNormConfig())
constant("NLCFG_NOBETA", NormalizeConfig(is_no_beta=True))
constant("NLCFG_NOGAMMA", NormalizeConfig(is_no_gamma=True))
constant("NLCFG_NOOPT", NormalizeConfig(is_no_beta=True, is_no_gamma=True))


def _admitted(name: str, shape: tuple[int, int, int], dst: Tensor, src: Tensor) -> RowTile:
    matrix = RowTile(int(shape[0]), int(shape[2]), int(shape[1]))
    check_matrix(name, matrix, (*operands.FLOATS, basic.bfloat16), dst=dst, src=src)
    rules.admit(name, WIDER_ON_3510, src.dtype)
    rules.vendors_steps(name)
    return matrix


@call(takes=WIDER_ON_3510)
def normalize(
    dst: Tensor,
    rstd: Tensor,
    mean: Tensor,
    variance: Tensor,
    src: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    epsilon: float,
    shape: tuple[int, int, int],
    temp_buffer: Tensor | None = None,
) -> None:
    """(src - mean) * rstd * gamma + beta along each row, where rstd is set to 1 / sqrt(variance + epsilon).

    ``shape`` is the rows, their length, and their padded length. The statistics are float32, one value a row.
    """
    matrix = _admitted("Normalize", shape, dst, src)
    rules.check_apart("Normalize", (dst, matrix.size), (src, matrix.size), harmless_in_place=True)
    if matrix.rows:
        _normalize(matrix, dst, rstd, mean, variance, src, [gamma, beta], float(epsilon), temp_buffer)


def _normalize(
    matrix: RowTile,
    dst: Tensor,
    rstd: Tensor,
    mean: Tensor,
    variance: Tensor,
    src: Tensor,
    weights: list[Tensor | None],
    epsilon: float,
    tmp: Tensor | None,
) -> None:
    if has_registers():
        registers.normalize(matrix, dst, rstd, mean, variance, src, weights[0], weights[1], epsilon)
        return
    kept = [matrix.pitch * any(each is not None and each.dtype != basic.float32 for each in weights)] * 2
    least = max(space_for(kept) + 8 * matrix.pitch, space_for([matrix.rows]))
    space = rules.working_space("Normalize", tmp, least, least)
    chunks = _chunks(matrix, (byte_size(space) - space_for(kept)) // (8 * matrix.pitch))
    y, spread, *wide = carve(space, (chunks[0][2].size, chunks[0][2].size, *kept))
    with counted.counter_mode():
        memory.inverse_deviation(rstd, variance, epsilon, matrix.rows, y)
        counted.count(matrix.columns)
        weights = [None if each is None else memory.widened(to, each) for to, each in zip(wide, weights, strict=True)]
        for first, start, tile in chunks:
            memory.normalize(tile, dst[start:], (mean[first:], rstd[first:]), src[start:], weights, y, spread)


def _normalize_form(
    *,
    dst: LocalT,
    rstd: LocalFloats,
    mean: LocalFloats,
    variance: LocalFloats,
    src: LocalT,
    gamma: LocalU,
    beta: LocalU,
    temp_buffer: Scratch,
    epsilon: float,
    para: NormalizePara,
    hint: Hint = False,
    config: Template[NormalizeConfig] = _NORMALIZE,
) -> None: ...


def _arranged(gamma: Tensor, beta: Tensor, para: NormalizePara, config: Any, **others: Any) -> dict[str, Any]:
    weights = {"gamma": None if config.is_no_gamma else gamma, "beta": None if config.is_no_beta else beta}
    return {"shape": (para.a_length, para.r_length, para.r_length_with_padding), **weights, **others}


@adapter(normalize, "Normalize", forms=[_normalize_form], template=["U", "T"])
def _normalize_call(**arguments: Any) -> None:
    normalize(**_arranged(**arguments))


@call(takes=WIDER_ON_3510)
def layer_norm_rstd(
    dst: Tensor,
    mean: Tensor,
    rstd: Tensor,
    src: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    epsilon: float,
    shape: tuple[int, int, int],
    temp_buffer: Tensor | None = None,
    gives_variance: bool = False,
) -> None:
    """The LayerNorm that gives each row's float32 mean and 1 / sqrt(variance + epsilon), or else its variance.

    ``shape`` is the rows, their length, and their padded length. Arch 2201 clears the padding of ``src``.
    """
    matrix = _admitted("LayerNorm", shape, dst, src)
    if not matrix.rows:
        return
    rules.check_apart("LayerNorm", (dst, matrix.size), (src, matrix.size), harmless_in_place=not has_registers())
    values = space_for([matrix.rows])
    least = 4 * matrix.rows if has_registers() else values + 8 * matrix.pitch
    space = rules.working_space("LayerNorm", temp_buffer, least, least).reinterpret_cast(basic.float32)
    variance, rstd = (rstd, space) if gives_variance else (space, rstd)
    if has_registers():
        pitch = matrix.pitch * dst.dtype.size // 4
        registers.mean_and_variance(matrix, mean, variance, src, dst.reinterpret_cast(basic.float32), pitch)
    else:
        space = space[values // 4 :]
        chunks = _chunks(matrix, byte_size(space) // (8 * matrix.pitch))
        a, b = carve(space, [chunks[0][2].size] * 2)
        with counted.counter_mode():
            if matrix.columns < matrix.pitch:
                memory.clear_padding(matrix, src, a)
            for first, start, tile in chunks:
                memory.mean_and_variance(tile, mean[first:], variance[first:], src[start:], a, b)
    _normalize(matrix, dst, rstd, mean, variance, src, [gamma, beta], float(epsilon), space)


def _rstd_form(
    *,
    dst: LocalT,
    mean: LocalFloats,
    rstd: LocalFloats,
    src: LocalT,
    gamma: LocalU,
    beta: LocalU,
    epsilon: float,
    temp_buffer: Scratch,
    para: LayerNormPara,
    tiling: LayerNormSeparateTiling,
    hint: Hint = False,
    config: Template[LayerNormConfig] = _LAYER_NORM,
) -> None: ...


@adapter(layer_norm_rstd, "LayerNorm", forms=[_rstd_form], template=["U", "T"])
def _rstd_call(tiling: LayerNormSeparateTiling, config: LayerNormConfig, **arguments: Any) -> None:
    layer_norm_rstd(**_arranged(config=config, **arguments), gives_variance=not config.is_output_rstd)
