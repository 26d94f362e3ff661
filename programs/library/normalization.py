"""RmsNorm and LayerNorm along each row of a matrix. Halves are computed as float32, and dst may be src."""

from dataclasses import make_dataclass
from typing import Any

from aicore_sim import asc
from aicore_sim.programs.library.matrices import check_matrix, matrix_tmp_size, row_chunks, write_scaled
from aicore_sim.programs.vector.convert import convert, widen
from aicore_sim.programs.vector.shapes import SUM, ColumnTile, RowTile
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import BLOCK


def _record(name: str, fields: str, real: str) -> type:
    return make_dataclass(name, [(field, float if field == real else int) for field in fields.split()])


# The vendor's tiling records. Only their first four fields matter here: a routine sizes its chunks from its tmp.
_LENGTHS = "b_length s_length h_length original_h_length"
RmsNormTiling = _record(
    "RmsNormTiling",
    f"{_LENGTHS} reciprocal_of_h_length main_bsh_length main_bs_length main_bs_length_align loop_round input_tail_pos "
    "tail_bsh_length tail_bs_length",
    real="reciprocal_of_h_length",
)
LayerNormTiling = _record(
    "LayerNormTiling",
    f"{_LENGTHS} input_x_size mean_var_size number_of_tmp_buf mean_tmp_tensor_pos mean_tmp_tensor_size "
    "variance_tmp_tensor_pos variance_tmp_tensor_size tmp_buf_size one_tmp_size first_tmp_start_pos "
    "second_tmp_start_pos third_tmp_start_pos loop_round input_round_size input_tail_size input_tail_pos "
    "mean_var_round_size mean_var_tail_size mean_var_tail_pos bsh_cur_length bs_cur_length last_dim_value_back",
    real="last_dim_value_back",
)


def _matrix(tiling: Any) -> RowTile:
    return RowTile(int(tiling.b_length * tiling.s_length), int(tiling.h_length), int(tiling.original_h_length))


def _kept(matrix: RowTile) -> tuple[int, ...]:
    """gamma and beta as float32, and each row's sum and sum of squares."""
    return matrix.pitch, matrix.pitch, matrix.rows, matrix.rows


def norm_tmp_size(matrix: RowTile) -> tuple[int, int]:
    """The least and the most bytes of temporary space that are of use to either function."""
    return matrix_tmp_size(matrix, 2, _kept(matrix))


def rms_norm(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    gamma: asc.LocalTensor,
    epsilon: float,
    tiling: Any,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """dst = src / sqrt(mean(src * src) + epsilon) * gamma."""
    _normalise("RmsNorm", dst, src, gamma, None, epsilon, _matrix(tiling), tmp)


def layer_norm(
    dst: asc.LocalTensor,
    mean: asc.LocalTensor,
    variance: asc.LocalTensor,
    src: asc.LocalTensor,
    gamma: asc.LocalTensor,
    beta: asc.LocalTensor,
    epsilon: float,
    tiling: Any,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """dst = (src - mean) / sqrt(variance + epsilon) * gamma + beta. `mean` and `variance` get one value a row."""
    matrix = _matrix(tiling)
    totals = _normalise("LayerNorm", dst, src, gamma, beta, epsilon, matrix, tmp)
    for statistic, total in zip((mean, variance), totals, strict=False):
        write_scaled(statistic, total, 1 / matrix.columns, matrix.rows)


def _normalise(
    routine: str,
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    gamma: asc.LocalTensor,
    beta: asc.LocalTensor | None,
    epsilon: float,
    matrix: RowTile,
    tmp: asc.LocalTensor | None,
) -> list[asc.LocalTensor]:
    """With a `beta`, rows are centred first. Gives each row's sum and its sum of squares, if there are rows."""
    check_matrix(routine, matrix, dst=dst, src=src)
    pitch, totals = matrix.pitch, []
    for first, tile, parts in row_chunks(routine, tmp, matrix, 2, _kept(matrix)):
        wide_gamma, wide_beta, *totals, values, scratch, centred, y = parts
        if not first:
            gamma, beta = widen(wide_gamma, gamma, pitch), None if beta is None else widen(wide_beta, beta, pitch)
        x, out = widen(centred, src[first * pitch :], tile.size), dst[first * pitch :]
        if beta is not None:
            _row_means(tile, values, x, scratch, totals[0], first)
            tile.apply(asc.sub, centred, x, tile.spread(values, scratch))
            x = centred
        step(asc.mul, y, x, x, tile.size)
        _row_means(tile, values, y, scratch, totals[1] if beta is not None else None, first)
        step(asc.adds, values, values, float(epsilon), tile.lines)
        step(asc.sqrt, values, values, tile.lines)
        tile.apply(asc.div, y, x, tile.spread(values, scratch))
        result = out if out.dtype == asc.float32 else y
        ColumnTile(tile.rows, pitch).apply(asc.mul, result, y, gamma)
        if beta is not None:
            ColumnTile(tile.rows, pitch).apply(asc.add, result, result, beta)
        if result is not out:
            step(convert, out, y, tile.size)
    return totals


def _row_means(
    tile: RowTile,
    values: asc.LocalTensor,
    x: asc.LocalTensor,
    scratch: asc.LocalTensor,
    sums: asc.LocalTensor | None,
    first: int,
) -> None:
    """`sums`, if given, receives the rows' sums from element `first` on."""
    if sums is not None and first % BLOCK:  # a reduction may write there, but Muls may not read there
        tile.reduce(SUM, sums[first:], x, scratch)
        sums = None
    total = values if sums is None else sums[first:]
    tile.reduce(SUM, total, x, scratch)
    step(asc.muls, values, total, 1 / tile.columns, tile.lines)
