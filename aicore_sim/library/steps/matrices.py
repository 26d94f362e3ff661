"""What the library's row-by-row functions share: checking a matrix, and taking it in chunks that fit their space."""

from collections.abc import Collection, Iterator, Sequence

from aicore_sim.library import basic
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES, runs


def check_matrix(
    routine: str, matrix: RowTile, allowed: Collection[basic.DataType] = operands.FLOATS, **tensors: basic.LocalTensor
) -> None:
    operands.check_dtype(routine, allowed, **tensors)
    if matrix.pitch * tensors["src"].dtype.sizeof() % BLOCK_BYTES:
        basic.fail("alignment", f"{routine}: rows of {matrix.pitch} elements must be padded to a multiple of 32 bytes")
    if not 0 < matrix.columns <= matrix.pitch:
        basic.fail("bounds", f"{routine}: a row of {matrix.pitch} elements cannot hold {matrix.columns}")


def _row_bytes(matrix: RowTile, copies: int) -> int:
    return 4 * (BLOCK_FLOATS + LANES + copies * matrix.pitch)


def matrix_tmp_size(matrix: RowTile, copies: int, kept: Sequence[int] = ()) -> tuple[int, int]:
    """The least bytes that `row_chunks` works in, and those that take the matrix in one chunk."""
    fewest = BLOCK_FLOATS if matrix.pitch == BLOCK_FLOATS else 1  # such rows are reduced eight at a time
    fixed, each = operands.space_for(kept), _row_bytes(matrix, copies)
    return fixed + fewest * each, fixed + max(fewest, matrix.rows) * each


def row_chunks(
    routine: str, tmp: basic.LocalTensor | None, matrix: RowTile, copies: int, kept: Sequence[int] = ()
) -> Iterator[tuple[int, RowTile, list[basic.LocalTensor]]]:
    """Each chunk's first row, its shape, and float32 tensors to work in.

    These are: one of each size in `kept`, which last from chunk to chunk; a value a row; the shape's scratch; and
    `copies` of the chunk's size.
    """
    space = working_space(routine, tmp, matrix_tmp_size(matrix, copies, kept)[0])
    most = (operands.byte_size(space) - operands.space_for(kept)) // _row_bytes(matrix, copies)
    for first, rows in runs(matrix.rows, most - most % BLOCK_FLOATS if BLOCK_FLOATS < most < matrix.rows else most):
        tile = RowTile(rows, matrix.pitch, matrix.columns)
        yield first, tile, operands.carve(space, (*kept, rows, rows * LANES, *[tile.size] * copies))
