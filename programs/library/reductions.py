"""Reductions of a matrix along its rows or down its columns. Halves are computed as float32."""

from aicore_sim import asc
from aicore_sim.programs.library.matrices import check_matrix, row_chunks, write_scaled
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert, widen
from aicore_sim.programs.vector.shapes import Reduction, RowTile
from aicore_sim.programs.vector.strided import Rows, combine, step
from aicore_sim.programs.vector.units import runs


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
    check_matrix(routine, matrix, dst=dst, src=src)
    copies = int(src.dtype != asc.float32)
    for first, tile, (values, _, scratch, *work) in row_chunks(routine, tmp, matrix, copies, [matrix.rows]):
        rows = src[first * tile.pitch :]
        tile.reduce(kind, values[first:], widen(work[0], rows, tile.size) if work else rows, scratch)
    if matrix.rows:
        write_scaled(dst, values, 1 / matrix.columns if mean else 1.0, matrix.rows)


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
    check_matrix(routine, matrix, dst=dst, src=src)
    if not matrix.rows:
        return
    pitch, is_float = matrix.pitch, src.dtype == asc.float32
    space = working_space(routine, tmp, 4 * pitch * (1 if is_float else 2))
    totals, work = operands.carve(space, (pitch, 0 if is_float else pitch))
    step(convert, totals, src, pitch)
    for first, rows in runs(matrix.rows - 1, matrix.rows if is_float else operands.byte_size(space) // (4 * pitch) - 1):
        further = widen(work, src[(first + 1) * pitch :], rows * pitch)
        combine(kind.pairs, Rows(totals, 0), Rows(further, pitch), Rows(totals, 0), rows, matrix.columns)
    write_scaled(dst, totals, 1 / matrix.rows if mean else 1.0, matrix.columns)


def reduce_in_place(
    kind: Reduction, dst: asc.LocalTensor, src: asc.LocalTensor, matrix: RowTile, along_rows: bool, mean: bool
) -> None:
    """Fold src onto its first columns or its first row, which needs no temporary space."""
    whole, count = Rows(src, matrix.pitch), matrix.rows if along_rows else matrix.columns
    if along_rows:
        for column, width in runs(matrix.columns, 64)[1:]:
            combine(kind.pairs, whole, whole, Rows(src[column:], matrix.pitch), matrix.rows, width)
        for row in range(matrix.rows):
            step(kind.repeats, dst[row:], whole.at(row), min(matrix.columns, 64), 1, 1, 1, 8)
    else:
        for row in range(1, matrix.rows):
            step(kind.pairs, src, src, whole.at(row), count)
        step(asc.muls, dst, src, 1.0, count)
    if mean:
        step(asc.muls, dst, dst, 1 / (matrix.columns if along_rows else matrix.rows), count)
