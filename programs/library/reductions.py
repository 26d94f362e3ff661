"""Reductions of a matrix along its rows or down its columns, and RmsNorm. Halves are computed as float32."""

from collections.abc import Iterator
from dataclasses import dataclass

from aicore_sim import asc
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert, widen
from aicore_sim.programs.vector.shapes import SUM, ColumnTile, Reduction, RowTile
from aicore_sim.programs.vector.strided import Rows, combine, step
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, round_up, runs


def _check_matrix(routine: str, dst: asc.LocalTensor, src: asc.LocalTensor, matrix: RowTile) -> None:
    operands.check_dtype(routine, operands.FLOATS, dst=dst, src=src)
    if matrix.pitch * src.dtype.sizeof() % BLOCK_BYTES:
        asc.fail("alignment", f"{routine}: rows of {matrix.pitch} elements must be padded to a multiple of 32 bytes")
    if not 0 < matrix.columns <= matrix.pitch:
        asc.fail("bounds", f"{routine}: a row of {matrix.pitch} elements cannot hold {matrix.columns}")


def row_space(matrix: RowTile, tiles: int, rows: int) -> int:
    """The bytes for taking `rows` rows at a time, with so many float32 copies of them and a value for every row."""
    return 4 * (round_up(matrix.rows, BLOCK) + matrix.pitch + rows * (LANES + tiles * matrix.pitch))


def _chunks(matrix: RowTile, tiles: int, space: asc.LocalTensor) -> Iterator[tuple[int, RowTile]]:
    fixed = row_space(matrix, tiles, 0)
    most = (operands.byte_size(space) - fixed) // (row_space(matrix, tiles, 1) - fixed)
    for first, rows in runs(matrix.rows, most - most % BLOCK if BLOCK < most < matrix.rows else most):
        yield first, RowTile(rows, matrix.pitch, matrix.columns)


def _finish(dst: asc.LocalTensor, values: asc.LocalTensor, count: int, factor: float) -> None:
    step(asc.muls, dst if dst.dtype == asc.float32 else values, values, factor, count)
    if dst.dtype != asc.float32:
        step(convert, dst, values, count)


def reduce_rows(
    routine: str,
    kind: Reduction,
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    matrix: RowTile,
    tmp: asc.LocalTensor | None,
    mean: bool = False,
) -> None:
    """One value a row, side by side in dst."""
    _check_matrix(routine, dst, src, matrix)
    tiles = int(src.dtype != asc.float32)
    space = working_space(routine, tmp, row_space(matrix, tiles, BLOCK if matrix.pitch == BLOCK else 1))
    for first, tile in _chunks(matrix, tiles, space):
        values, scratch, work = operands.carve(space, (matrix.rows, tile.scratch, tiles * tile.size))
        tile.reduce(kind, values[first:], widen(work, src[first * tile.pitch :], tile.size, work), scratch)
    if matrix.rows:
        _finish(dst, values, matrix.rows, 1 / matrix.columns if mean else 1.0)


def reduce_columns(
    routine: str,
    kind: Reduction,
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    matrix: RowTile,
    tmp: asc.LocalTensor | None,
    mean: bool = False,
) -> None:
    """One value a column."""
    _check_matrix(routine, dst, src, matrix)
    if not matrix.rows:
        return
    pitch, is_float = matrix.pitch, src.dtype == asc.float32
    space = working_space(routine, tmp, 4 * pitch * (1 if is_float else 2))
    totals, work = operands.carve(space, (pitch, 0 if is_float else pitch))
    step(convert, totals, src, pitch)
    for first, rows in runs(matrix.rows - 1, matrix.rows if is_float else operands.byte_size(space) // (4 * pitch) - 1):
        further = widen(work, src[(first + 1) * pitch :], rows * pitch, work)
        combine(kind.pairs, Rows(totals, 0), Rows(further, pitch), Rows(totals, 0), rows, matrix.columns)
    _finish(dst, totals, matrix.columns, 1 / matrix.rows if mean else 1.0)


def rms_norm(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    gamma: asc.LocalTensor,
    epsilon: float,
    matrix: RowTile,
    tmp: asc.LocalTensor | None,
) -> None:
    """dst = src / sqrt(mean(src * src) + epsilon) * gamma along each row. dst may be src."""
    _check_matrix("RmsNorm", dst, src, matrix)
    is_half, pitch = src.dtype != asc.float32, matrix.pitch
    space = working_space("RmsNorm", tmp, row_space(matrix, 1 + is_half, 1))
    for first, tile in _chunks(matrix, 1 + is_half, space):
        counts = pitch, tile.lines, tile.scratch, tile.size, is_half * tile.size
        wide_gamma, values, scratch, y, wide = operands.carve(space, counts)
        if not first:
            weights = widen(wide_gamma, gamma, pitch, wide_gamma)
        x = widen(wide, src[first * pitch :], tile.size, wide)
        step(asc.mul, y, x, x, tile.size)
        tile.reduce(SUM, values, y, scratch)
        step(asc.muls, values, values, 1 / matrix.columns, tile.lines)
        step(asc.adds, values, values, float(epsilon), tile.lines)
        step(asc.sqrt, values, values, tile.lines)
        tile.apply(asc.div, y, x, tile.spread(values, scratch))
        ColumnTile(tile.rows, pitch).apply(asc.mul, y if is_half else dst[first * pitch :], y, weights)
        if is_half:
            step(convert, dst[first * pitch :], y, tile.size)


@dataclass(frozen=True)
class RmsNormTiling:
    """The vendor's record. Only the four lengths matter here: the routine sizes its chunks from its tmp."""

    b_length: int = 0
    s_length: int = 0
    h_length: int = 0
    original_h_length: int = 0
    reciprocal_of_h_length: float = 0.0
    main_bsh_length: int = 0
    main_bs_length: int = 0
    main_bs_length_align: int = 0
    loop_round: int = 0
    input_tail_pos: int = 0
    tail_bsh_length: int = 0
    tail_bs_length: int = 0
