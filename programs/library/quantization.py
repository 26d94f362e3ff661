"""AscendQuant and AscendDequant."""

from aicore_sim import asc
from aicore_sim.programs.library.matrices import matrix_tmp_size, row_chunks
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert, widen
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.strided import Rows, combine, step
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, round_up, runs

Factor = asc.LocalTensor | float


def quant_tmp_size(elements: int) -> tuple[int, int]:
    """The least and the most bytes of temporary space that are of use."""
    return 512, max(512, 6 * (elements + BLOCK_BYTES))


def quant(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    scale: Factor,
    offset: Factor,
    count: int | None = None,
    tmp: asc.LocalTensor | None = None,
    channels: int | None = None,
) -> None:
    """dst = round(src * scale + offset) as int8, with ties to even and saturation.

    A `scale` or `offset` that is a tensor has a value for each of the `channels` in a row.

    As on the device, arch 2201 computes in half whatever the source, and 3510 in the source's type.
    """
    operands.check_dtype("AscendQuant", operands.FLOATS, src=src)
    operands.check_dtype("AscendQuant", [asc.int8], dst=dst)
    count = src.get_size() if count is None else int(count)
    row = int(channels or scale.get_size()) if isinstance(scale, asc.LocalTensor) else count
    if isinstance(scale, asc.LocalTensor) and (not row or row % BLOCK_BYTES or count % row):
        asc.fail("alignment", f"AscendQuant: {row} channels must be a multiple of 32 that divides the count, {count}")
    space = working_space("AscendQuant", tmp, 6 * BLOCK_BYTES)
    is_float = src.dtype == asc.float32
    each = 6 if is_float else 2
    chunk = operands.byte_size(space) // each // BLOCK_BYTES * BLOCK_BYTES
    halves, spare = operands.carve(space, (chunk // 2, chunk * is_float))
    halves = halves.reinterpret_cast(asc.float16)
    work = spare if is_float and operands.has_registers() else halves
    for first in range(0, count, row or 1):
        for column, size in runs(row, chunk):
            x = src[first + column :]
            if x.dtype != work.dtype:
                step(convert, work, x, size)
                x = work
            for factor, with_tensor, with_scalar in ((scale, asc.mul, asc.muls), (offset, asc.add, asc.adds)):
                if not isinstance(factor, asc.LocalTensor):
                    step(with_scalar, work, x, float(factor), size)
                elif factor.dtype == work.dtype:
                    step(with_tensor, work, x, factor[column:], size)
                else:
                    step(convert, spare.reinterpret_cast(asc.float16), factor[column:], size)
                    step(with_tensor, work, x, spare.reinterpret_cast(asc.float16), size)
                x = work
            if work is not halves:
                step(convert, halves, work, size)
            step(asc.cast, dst[first + column :], halves, asc.RoundMode.CAST_RINT, size)


def dequant_tmp_size(matrix: RowTile) -> tuple[int, int]:
    return matrix_tmp_size(matrix, 1, [matrix.pitch])


def dequant(
    dst: asc.LocalTensor, src: asc.LocalTensor, scale: Factor, matrix: RowTile, tmp: asc.LocalTensor | None = None
) -> None:
    """dst = src * scale, from int32. A tensor has a scale for each column. dst's rows are padded to whole blocks."""
    operands.check_dtype("AscendDequant", (*operands.FLOATS, asc.bfloat16), dst=dst)
    if isinstance(scale, asc.LocalTensor):
        operands.check_dtype("AscendDequant", (asc.float32, asc.bfloat16), scale=scale)
    if matrix.pitch % BLOCK:
        asc.fail("alignment", f"AscendDequant: rows of {matrix.pitch} elements must be padded to a multiple of 8")
    pitch, out_pitch = matrix.pitch, round_up(matrix.pitch, BLOCK_BYTES // dst.dtype.sizeof())
    for first, tile, (wide_scale, _, _, work) in row_chunks("AscendDequant", tmp, matrix, 1, [pitch]):
        y = dst[first * pitch :] if dst.dtype == asc.float32 else work
        step(asc.cast, y, src[first * pitch :], asc.RoundMode.CAST_RINT, tile.size)
        if isinstance(scale, asc.LocalTensor):
            scale = widen(wide_scale, scale, tile.columns)
            combine(asc.mul, Rows(y, pitch), Rows(y, pitch), Rows(scale, 0), tile.rows, tile.columns)
        else:
            step(asc.muls, y, y, float(scale), tile.size)
        if y is work:
            for row, rows in runs(tile.rows, tile.rows if out_pitch == pitch else 1):
                step(convert, dst[(first + row) * out_pitch :], work[row * pitch :], rows * pitch)
