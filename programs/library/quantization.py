"""AscendQuant: dst = round(src * scale + offset) as int8, with ties to even and saturation."""

from aicore_sim import asc
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import BLOCK_BYTES, runs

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
    """A `scale` or `offset` that is a tensor has a value for each of the `channels` in a row.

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
