"""SoftMax and LogSoftMax in the fewest steps that we know: ND or NZ rows, with a sum and a max a row."""

import math
from dataclasses import dataclass
from typing import Any

from aicore_sim.calls.declare import struct
from aicore_sim.calls.parameters import Uint32
from aicore_sim.library import basic
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import convert, library_rounding
from aicore_sim.library.steps.normalise import Formula, Kept
from aicore_sim.library.steps.normalise_registers import normalise_rows, register_space, suits_registers
from aicore_sim.library.steps.shapes import RowTile, Tile, nz_tile
from aicore_sim.library.steps.strided import barrier
from aicore_sim.library.steps.units import BLOCK_BYTES, FRACTAL, LANES, runs


@struct()
@dataclass(frozen=True)
class SoftMaxShapeInfo:
    """A tile's padded shape, and the shape of the data in it. All zeros means: ask the tensor."""

    src_m: Uint32 = 0
    src_k: Uint32 = 0
    ori_src_m: Uint32 = 0
    ori_src_k: Uint32 = 0


def floats_per_row(pitch: int, item_bytes: int, is_nz: bool) -> int:
    """The temporary floats that the memory-based steps use for a row. Only float32 ND rows can work inside dst."""
    return BLOCK_BYTES // item_bytes + LANES + (0 if item_bytes == 4 and not is_nz else pitch)


def row_softmax(
    routine: str,
    formula: Formula,
    dst: basic.LocalTensor,
    sums: basic.LocalTensor | None,
    maxima: basic.LocalTensor | None,
    src: basic.LocalTensor,
    tmp: basic.LocalTensor | None,
    shape: SoftMaxShapeInfo,
    is_nz: bool,
) -> None:
    """`shape` has been through `checked_shape`. `sums` and `maxima` receive one block a row."""
    rows, pitch, columns = shape.ori_src_m, shape.src_k, shape.ori_src_k
    if not rows or not columns:
        return
    check_statistics(routine, rows, sums, maxima)
    whole = RowTile(rows, pitch, columns)
    is_nz = is_nz and shape.src_m > 1 and pitch > FRACTAL
    if operands.has_registers() and not is_nz and suits_registers(whole):
        least = operands.space_for(register_space(whole))
        normalise_rows(formula, whole, dst, src, operands.temporary(routine, tmp, least), sums, maxima)
        return
    row_bytes = 4 * floats_per_row(pitch, src.dtype.sizeof(), is_nz)
    space = operands.temporary(routine, tmp, row_bytes)
    chunk = min(rows, operands.byte_size(space) // row_bytes)
    for first, count in runs(rows, chunk // 8 * 8 if 8 < chunk < rows else chunk):
        tile = (nz_tile if is_nz else RowTile)(count, pitch, columns)
        if is_nz and count < shape.src_m:
            parts = [((column * shape.src_m + first * FRACTAL), column * count) for column in range(0, pitch, FRACTAL)]
        else:
            parts = [(first * pitch, 0)]
        _run_chunk(formula, tile, dst, sums, maxima, src, space, first, parts)


def check_statistics(routine: str, rows: int, sums: basic.LocalTensor | None, maxima: basic.LocalTensor | None) -> None:
    for name, blocks in (("sum", sums), ("max", maxima)):
        if blocks is not None:
            operands.check_count(routine, rows * BLOCK_BYTES // blocks.dtype.sizeof(), **{name: blocks})


def _run_chunk(
    formula: Formula,
    tile: Tile,
    dst: basic.LocalTensor,
    sums: basic.LocalTensor | None,
    maxima: basic.LocalTensor | None,
    src: basic.LocalTensor,
    space: basic.LocalTensor,
    first: int,
    parts: list[tuple[int, int]],
) -> None:
    """`parts` are the chunk's equal contiguous pieces: where each starts in the tensors, and in the tile."""
    is_half = src.dtype == basic.float16
    gathered = is_half or len(parts) > 1
    counts = tile.lines, tile.lines if is_half else 0, tile.scratch, tile.size if gathered else 0
    values, spare, scratch, work = operands.carve(space, counts)
    blocks = (None if each is None else each[first * BLOCK_BYTES // each.dtype.sizeof() :] for each in (sums, maxima))
    kept = Kept(tile.lines, spare, *blocks)
    if not gathered:
        formula.run(tile, dst[parts[0][0] :], src[parts[0][0] :], values, scratch, kept=kept)
        return
    for outside, inside in parts:
        convert(work[inside:], src[outside:], tile.size // len(parts))
    barrier()
    formula.run(tile, work, work, values, scratch, kept=kept)
    for outside, inside in parts:
        convert(dst[outside:], work[inside:], tile.size // len(parts), library_rounding())
    barrier()


def checked_shape(
    routine: str, dst: basic.LocalTensor, src: basic.LocalTensor, given: Any, is_nz: bool
) -> SoftMaxShapeInfo:
    """The shape that was given, or else the one that `src` carries, once it is known to be usable."""
    operands.check_dtype(routine, operands.FLOATS, dst=dst, src=src)
    if given is not None and given.src_m and given.src_k:
        shape = SoftMaxShapeInfo(int(given.src_m), int(given.src_k), int(given.ori_src_m), int(given.ori_src_k))
    else:
        shape = _own_shape(routine, src)
    unit = FRACTAL if is_nz else BLOCK_BYTES // src.dtype.sizeof()
    if shape.src_k % unit:
        basic.fail("alignment", f"{routine}: rows of {shape.src_k} elements must be padded to a multiple of {unit}")
    if not (0 <= shape.ori_src_m <= shape.src_m and 0 <= shape.ori_src_k <= shape.src_k):
        basic.fail("bounds", f"{routine}: the original shape exceeds the padded one in {shape}")
    operands.check_count(routine, shape.src_m * shape.src_k, src=src, dst=dst)
    return shape


def _own_shape(routine: str, src: basic.LocalTensor) -> SoftMaxShapeInfo:
    info = src.get_shape_info()
    padded, original = (info.dims, info.original_dims) if info else ((), ())
    if not padded:
        basic.fail("unsupported", f"{routine} has no shape: pass a SoftMaxShapeInfo, or call set_shape_info on src")
    original = original or padded
    return SoftMaxShapeInfo(math.prod(padded[:-1]), padded[-1], math.prod(original[:-1]), original[-1])
