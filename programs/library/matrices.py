"""What the library's row-by-row functions share: checking a matrix, and taking it in chunks that fit their space."""

from collections.abc import Iterator, Sequence

from aicore_sim import asc
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, runs


def check_matrix(routine: str, matrix: RowTile, **tensors: asc.LocalTensor) -> None:
    operands.check_dtype(routine, operands.FLOATS, **tensors)
    if matrix.pitch * tensors["src"].dtype.sizeof() % BLOCK_BYTES:
        asc.fail("alignment", f"{routine}: rows of {matrix.pitch} elements must be padded to a multiple of 32 bytes")
    if not 0 < matrix.columns <= matrix.pitch:
        asc.fail("bounds", f"{routine}: a row of {matrix.pitch} elements cannot hold {matrix.columns}")


def _row_bytes(matrix: RowTile, copies: int) -> int:
    return 4 * (BLOCK + LANES + copies * matrix.pitch)


def matrix_tmp_size(matrix: RowTile, copies: int, kept: Sequence[int] = ()) -> tuple[int, int]:
    """The least bytes that `row_chunks` works in, and those that take the matrix in one chunk."""
    fewest = BLOCK if matrix.pitch == BLOCK else 1  # such rows are reduced eight at a time
    fixed, each = operands.space_for(kept), _row_bytes(matrix, copies)
    return fixed + fewest * each, fixed + max(fewest, matrix.rows) * each


def row_chunks(
    routine: str, tmp: asc.LocalTensor | None, matrix: RowTile, copies: int, kept: Sequence[int] = ()
) -> Iterator[tuple[int, RowTile, list[asc.LocalTensor]]]:
    """Each chunk's first row, its shape, and float32 tensors to work in.

    These are: one of each size in `kept`, which last from chunk to chunk; a value a row; the shape's scratch; and
    `copies` of the chunk's size.
    """
    space = working_space(routine, tmp, matrix_tmp_size(matrix, copies, kept)[0])
    most = (operands.byte_size(space) - operands.space_for(kept)) // _row_bytes(matrix, copies)
    for first, rows in runs(matrix.rows, most - most % BLOCK if BLOCK < most < matrix.rows else most):
        tile = RowTile(rows, matrix.pitch, matrix.columns)
        yield first, tile, operands.carve(space, (*kept, rows, rows * LANES, *[tile.size] * copies))


def write_scaled(dst: asc.LocalTensor, values: asc.LocalTensor, factor: float, count: int) -> None:
    """dst = values * factor, in dst's type. Overwrites `values`."""
    step(asc.muls, dst if dst.dtype == asc.float32 else values, values, factor, count)
    if dst.dtype != asc.float32:
        step(convert, dst, values, count)
