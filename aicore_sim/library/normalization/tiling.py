"""The host's side of the normalisations: scratch sizes and tiling records.

The figures follow impl/adv_api/tiling/normalization in CANN's asc-devkit. Sizes are worked out in floats.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import Cpp, Out, Uint32
from aicore_sim.library.parameters import Arch, Shape, Sizes, filled, record, words
from aicore_sim.library.steps.units import (
    BLOCK_BYTES,
    BLOCK_FLOATS,
    LANES,
    MAX_REPEATS,
    ceil_div,
    power_below,
    round_up,
)


@record()
@dataclass(frozen=True)
class RmsNormTiling:
    """The shape [b, s, h], and how its rows divide into chunks of ``main_bs_length``."""

    b_length: Uint32 = 0
    s_length: Uint32 = 0
    h_length: Uint32 = 0
    original_h_length: Uint32 = 0
    reciprocal_of_h_length: float = 0.0
    main_bsh_length: Uint32 = 0
    main_bs_length: Uint32 = 0
    main_bs_length_align: Uint32 = 0
    loop_round: Uint32 = 0
    input_tail_pos: Uint32 = 0
    tail_bsh_length: Uint32 = 0
    tail_bs_length: Uint32 = 0


@record()
@dataclass(frozen=True)
class LayerNormTiling:
    """The shape [b, s, h], and how its rows divide into chunks of ``mean_var_round_size``."""

    b_length: Uint32 = 0
    s_length: Uint32 = 0
    h_length: Uint32 = 0
    original_h_length: Uint32 = 0
    input_x_size: Uint32 = 0
    mean_var_size: Uint32 = 0
    number_of_tmp_buf: Uint32 = 0
    mean_tmp_tensor_pos: Uint32 = 0
    mean_tmp_tensor_size: Uint32 = 0
    variance_tmp_tensor_pos: Uint32 = 0
    variance_tmp_tensor_size: Uint32 = 0
    tmp_buf_size: Uint32 = 0
    one_tmp_size: Uint32 = 0
    first_tmp_start_pos: Uint32 = 0
    second_tmp_start_pos: Uint32 = 0
    third_tmp_start_pos: Uint32 = 0
    loop_round: Uint32 = 0
    input_round_size: Uint32 = 0
    input_tail_size: Uint32 = 0
    input_tail_pos: Uint32 = 0
    mean_var_round_size: Uint32 = 0
    mean_var_tail_size: Uint32 = 0
    mean_var_tail_pos: Uint32 = 0
    bsh_cur_length: Uint32 = 0
    bs_cur_length: Uint32 = 0
    last_dim_value_back: float = 0.0


@record()
@dataclass(frozen=True)
class LayerNormSeparateTiling:
    """For the LayerNorm that gives 1 / sqrt(variance + epsilon), of the shape [a, r]."""

    a_length: Uint32 = 0
    r_length: Uint32 = 0
    half_add_repeat_times: Uint32 = 0
    r_head_length: Uint32 = 0
    k2_rec: float = 0.0
    k2_r_rec: float = 0.0
    input_x_size: Uint32 = 0
    mean_var_size: Uint32 = 0
    number_of_tmp_buf: Uint32 = 0
    variance_tmp_tensor_pos: Uint32 = 0
    variance_tmp_tensor_size: Uint32 = 0
    tmp_buf_size: Uint32 = 0
    one_tmp_size: Uint32 = 0
    first_tmp_start_pos: Uint32 = 0
    second_tmp_start_pos: Uint32 = 0
    loop_round: Uint32 = 0
    input_round_size: Uint32 = 0
    input_tail_size: Uint32 = 0
    input_tail_pos: Uint32 = 0
    mean_var_round_size: Uint32 = 0
    mean_var_tail_size: Uint32 = 0
    mean_var_tail_pos: Uint32 = 0
    ar_cur_length: Uint32 = 0
    a_cur_length: Uint32 = 0
    r_value_back: float = 0.0


def is_basic_block(rows: int, pitch: int) -> bool:
    return pitch % LANES == 0 and rows % 8 == 0 and pitch < 2048


def rms_rows_at_once(rows: int, pitch: int, type_size: int, space: int, as_basic_block: bool) -> int:
    """In `space` bytes. A row takes a copy of itself, two for halves, and a value."""
    each, floats = pitch * 4 // type_size, space // 4
    chunk = min(rows, floats // (each + 1))
    while chunk and chunk * each + round_up(chunk, BLOCK_FLOATS) > floats:
        chunk -= 1
    return (chunk - chunk % 8 if chunk >= 8 else chunk) if as_basic_block else min(chunk, MAX_REPEATS)


@call("GetRmsNormMaxMinTmpSize")
def _rms_sizes(
    shape: Shape, type_size: Uint32, as_basic_block: bool = False
) -> tuple[bool, Annotated[Out[Uint32], Cpp(place=2)], Annotated[Out[Uint32], Cpp(place=3)]]:
    """Whether the shape is possible, and the most and the least bytes of scratch."""
    rows, pitch = math.prod(shape[:-1]), shape[-1]
    each = pitch * 4 // type_size
    most = rows * each + round_up(rows, BLOCK_BYTES // type_size)
    return not as_basic_block or is_basic_block(rows, pitch), 4 * most, 4 * (each + BLOCK_FLOATS)


@call("GetRmsNormTilingInfo")
def _rms_tiling(
    shape: Shape, original: Shape, space: Uint32, type_size: Uint32, as_basic_block: bool = False
) -> tuple[bool, Annotated[int, filled(RmsNormTiling, 4)]]:
    """Fill the tiling record for `space` bytes of scratch, and say whether that was possible."""
    rows, pitch, columns = math.prod(shape[:-1]), shape[-1], original[-1]
    chunk = rms_rows_at_once(rows, pitch, type_size, space, as_basic_block)
    is_sound = len(shape) == 3 and list(shape[:2]) == list(original[:-1]) and 0 < columns <= pitch
    if not (chunk and is_sound and pitch * type_size % BLOCK_BYTES == 0 and _rms_sizes(shape, 4, as_basic_block)[0]):
        return False, *words(RmsNormTiling())  # type: ignore[return-value]
    rounds, tail = divmod(rows, chunk)
    main = chunk * pitch, chunk, round_up(chunk, BLOCK_FLOATS)
    rest = rounds, (rows - tail) * pitch, tail * pitch, tail
    return True, *words(RmsNormTiling(shape[0], shape[1], pitch, columns, 1 / columns, *main, *rest))  # type: ignore[return-value]


def _copies(type_size: int, is_reuse_source: bool) -> int:
    return 2 if is_reuse_source and type_size == 4 else 3


@call("GetLayerNormMaxMinTmpSize")
def _layer_sizes(shape: Shape, type_size: Uint32, is_reuse_source: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    rows, copies = shape[0] * shape[1], _copies(type_size, is_reuse_source)
    most, least = (round_up(size, BLOCK_FLOATS) for size in (rows * shape[2], shape[2]))
    return 4 * (copies * most + 2 * round_up(rows, BLOCK_FLOATS)), 4 * (
        copies * least + 2 * round_up(rows, BLOCK_FLOATS)
    )


def _rounds(rows: int, pitch: int, chunk: int) -> tuple[int, ...]:
    """The nine fields from ``loop_round`` on."""
    rounds, tail = divmod(rows, chunk)
    size = chunk * pitch
    return rounds, size, tail * pitch, (rows - tail) * pitch, chunk, tail, rows - tail, size, chunk


@call("GetLayerNormNDTilingInfo", "GetLayerNormNDTillingInfo")
def _layer_tiling(
    shape: Shape, space: Uint32, type_size: Uint32, is_reuse_source: bool
) -> Annotated[Sequence[int], filled(LayerNormTiling)]:
    """Fill the tiling record, from the shape [b, s, h, original h], for `space` bytes of scratch."""
    rows, pitch, columns, copies = shape[0] * shape[1], shape[2], shape[-1], _copies(type_size, is_reuse_source)
    values = round_up(rows, BLOCK_FLOATS)
    start = 0 if type_size == 4 else 2 * values
    chunk = min(rows, max(space // 4 - start, 0) // copies // pitch)
    if not chunk:
        return words(LayerNormTiling())
    size = chunk * pitch
    layout = copies, 0, values, values, values, space // 4, size, start, start + size, start + 2 * size
    numbers = (*shape[:3], columns, rows * pitch, rows, *layout, *_rounds(rows, pitch, chunk))
    return words(LayerNormTiling(*numbers, 1 / columns))  # type: ignore[call-arg]


@call("GetNormalizeMaxMinTmpSize")
def _normalize_sizes(
    shape: Shape, weight_size: Uint32, type_size: Uint32, reuses: bool, gives_rstd: bool, only_y: bool, arch: Arch
) -> Sizes:
    """The most and the least bytes of scratch."""
    if arch == 3510:
        return 0, 0
    rows, pitch = round_up(shape[0], BLOCK_FLOATS), round_up(shape[1], BLOCK_BYTES // type_size)
    return 8 * pitch * (1 + rows), 4 * max(rows, pitch * 8 // weight_size)


@call("GetLayerNormMaxMinTmpSize")
def _separate_sizes(shape: Shape, type_size: Uint32, reuses: bool, gives_rstd: bool, only_y: bool, arch: Arch) -> Sizes:
    """The most and the least bytes of scratch, for the shape [a, r]."""
    if arch == 3510:
        both = 4 * (round_up(ceil_div(shape[-1], LANES), 2 * LANES) + shape[0] * (1 if gives_rstd else 2))
        return both, both
    most, least = _normalize_sizes(shape, type_size, type_size, reuses, gives_rstd, only_y, arch)
    return most + 4 * round_up(shape[0], BLOCK_FLOATS), least + 4 * round_up(shape[0], BLOCK_FLOATS)


@call("GetLayerNormNDTilingInfo")
def _separate_tiling(
    shape: Shape, space: Uint32, type_size: Uint32, reuses: bool, gives_rstd: bool, arch: Arch
) -> Annotated[Sequence[int], filled(LayerNormSeparateTiling)]:
    """Fill the tiling record, from the shape [a, r], for `space` bytes of scratch."""
    rows, columns = shape[0], shape[-1]
    if arch == 3510:
        head = max(LANES, power_below(columns))
        above = head * (1 + (columns > head))
        return words(
            LayerNormSeparateTiling(0, columns, 0, head, 1 / above, above / columns, one_tmp_size=head.bit_length() - 1)
        )
    pitch, values = round_up(columns, BLOCK_BYTES // type_size), round_up(rows, BLOCK_FLOATS)
    chunk = min(rows, max(space // 4 - values, 0) // 2 // pitch)
    if not chunk:
        return words(LayerNormSeparateTiling())
    layout = 2, 0, values, space // 4, chunk * pitch, values, values + chunk * pitch
    numbers = (rows, columns, 0, 0, 0.0, 0.0, rows * pitch, rows, *layout, *_rounds(rows, pitch, chunk))
    return words(LayerNormSeparateTiling(*numbers, 1 / columns))  # type: ignore[call-arg, arg-type]


@call("GetWelfordUpdateMaxMinTmpSize")
def _update_sizes(shape: Shape, type_size: Uint32, _: Uint32, reuses: bool, is_inplace: bool, arch: Arch) -> Sizes:
    """The most and the least bytes of scratch."""
    least = 0 if arch == 3510 else 4 * LANES * (3 if type_size == 2 else 1 if reuses else 2)
    return ceil_div(shape[0] * shape[1], LANES) * least, least


@call("GetWelfordFinalizeMaxMinTmpSize")
def _finalize_sizes(shape: Shape, type_size: Uint32, reuses: bool, arch: Arch) -> Sizes:
    """The most and the least bytes of scratch."""
    if arch == 3510:
        both = 4 * (shape[-1] + round_up(power_below(shape[-1]) // LANES, 2 * LANES))
        return both, both
    return 8 * (LANES + max(shape[0], LANES)), 16 * LANES
