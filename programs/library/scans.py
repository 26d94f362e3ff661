"""Running sums of a matrix, along its rows or down its columns. Halves are summed as float32."""

from aicore_sim import asc
from aicore_sim.programs.library.matrices import check_matrix
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert, widen
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.strided import fill_ramp, step
from aicore_sim.programs.vector.units import runs

_STRIPS = 5  # float32 tensors to work in, each as wide as the columns that are taken together
_NARROWEST = 16  # columns: a block of halves


def cumsum_tmp_size(matrix: RowTile) -> tuple[int, int]:
    """The least bytes to work in, and those that take whole rows."""
    return 4 * _STRIPS * _NARROWEST, 4 * _STRIPS * (matrix.pitch + -matrix.pitch % _NARROWEST)


def cumsum(
    dst: asc.LocalTensor,
    last_row: asc.LocalTensor | None,
    src: asc.LocalTensor,
    matrix: RowTile,
    along_rows: bool,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """`last_row`, if given, gets a copy of the result's last row."""
    check_matrix("CumSum", matrix, dst=dst, src=src)
    operands.check_count("CumSum", matrix.size, dst=dst, src=src)
    space = working_space("CumSum", tmp, cumsum_tmp_size(matrix)[0])
    room = operands.byte_size(space) // (4 * _STRIPS)
    width = min(matrix.pitch, room - room % _NARROWEST)
    (_along_rows if along_rows else _down_columns)(dst, src, matrix, space, width)
    if last_row is not None and matrix.rows:
        step(convert, last_row, dst[matrix.size - matrix.pitch :], matrix.pitch)


def _down_columns(
    dst: asc.LocalTensor, src: asc.LocalTensor, matrix: RowTile, space: asc.LocalTensor, width: int
) -> None:
    totals, work = operands.carve(space, (width, width))
    for column, count in runs(matrix.pitch, width):
        step(asc.duplicate, totals, 0.0, count)
        for start in range(column, matrix.size, matrix.pitch):
            step(asc.add, totals, totals, widen(work, src[start:], count), count)
            step(convert, dst[start:], totals, count)


def _along_rows(
    dst: asc.LocalTensor, src: asc.LocalTensor, matrix: RowTile, space: asc.LocalTensor, width: int
) -> None:
    """Add each strip to itself, shifted by 1, 2, 4... Only a gather shifts by less than a block; zeros shift in."""
    zeros, sums, shifted, ramp, carried = operands.carve(space, [width] * _STRIPS)
    step(asc.duplicate, zeros, 0.0, width)
    fill_ramp(ramp.reinterpret_cast(asc.int32), 0, 4, width)
    for row in range(0, matrix.size, matrix.pitch):
        for column, count in runs(matrix.pitch, width):
            if column:
                step(asc.gather, carried, sums, zeros.reinterpret_cast(asc.uint32), 4 * (width - 1), count)
            step(convert, sums, src[row + column :], count)
            for doubling in range((count - 1).bit_length()):
                step(asc.gather, shifted, zeros, ramp.reinterpret_cast(asc.uint32), 4 * (width - 2**doubling), count)
                step(asc.add, sums, sums, shifted, count)
            if column:
                step(asc.add, sums, sums, carried, count)
            step(convert, dst[row + column :], sums, count)
