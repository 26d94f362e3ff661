"""Broadcast: repeat a tensor along its axes of length 1."""

import math
from collections.abc import Sequence
from functools import lru_cache

from aicore_sim import asc
from aicore_sim.programs.library import formulas
from aicore_sim.programs.library.elementwise import evaluate
from aicore_sim.programs.library.expression import Formula, Value
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.strided import Rows, combine, fill_blocks, fill_ramp, step
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, round_up, runs

_GATHER_FLOATS = 6  # for each element of a chunk: its position, its offset, and what the formula needs between


def broadcast_tmp_size(src_size: int, dst_size: int, type_size: int) -> tuple[int, int]:
    """The least bytes of temporary space that serve any shapes of these sizes, and the most that can be of use."""
    halves = 2 * round_up(src_size, 16) if type_size == 1 else 0
    return halves + 4 * _GATHER_FLOATS * LANES, halves + 4 * _GATHER_FLOATS * round_up(max(1, dst_size), LANES)


def broadcast(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    dst_shape: Sequence[int],
    src_shape: Sequence[int],
    tmp: asc.LocalTensor | None = None,
) -> None:
    """Both tensors are dense, and their shapes have the same rank."""
    dst_shape, src_shape = tuple(map(int, dst_shape)), tuple(map(int, src_shape))
    if len(dst_shape) != len(src_shape) or any(a not in (1, b) for a, b in zip(src_shape, dst_shape, strict=True)):
        asc.fail("bounds", f"Broadcast cannot stretch shape {src_shape} to {dst_shape}")
    if dst.dtype != src.dtype or src.dtype.sizeof() > 4:
        asc.fail("unsupported", f"Broadcast takes one dtype of at most 32 bits, not {src.dtype} to {dst.dtype}")
    src_size, dst_size, item_bytes = math.prod(src_shape), math.prod(dst_shape), src.dtype.sizeof()
    if not dst_size:
        return
    stretched = [a != b for a, b in zip(src_shape, dst_shape, strict=True) if b > 1]
    if stretched == sorted(stretched, reverse=True) and src_size * item_bytes % BLOCK_BYTES == 0:
        _repeat_whole(dst, src, src_size, dst_size)
    elif stretched == sorted(stretched) and item_bytes > 1 and dst_size // src_size * item_bytes % BLOCK_BYTES == 0:
        _repeat_each(dst, src, src_size, dst_size // src_size * item_bytes // 4, tmp)
    else:
        _gather(dst, src, dst_shape, src_shape, tmp)


def _repeat_whole(dst: asc.LocalTensor, src: asc.LocalTensor, done: int, total: int) -> None:
    step(asc.data_copy, dst, src, done)
    while done < total:
        step(asc.data_copy, dst[done:], dst, min(done, total - done))
        done *= 2


def _repeat_each(
    dst: asc.LocalTensor, src: asc.LocalTensor, rows: int, words: int, tmp: asc.LocalTensor | None
) -> None:
    """Fill a block with each element, and copy that block along a row of 32-bit `words`."""
    unit = BLOCK_BYTES // src.dtype.sizeof()  # so that each chunk of src starts on a block
    space = working_space("Broadcast", tmp, unit * BLOCK_BYTES)
    blocks, out = Rows(space.reinterpret_cast(asc.int32), BLOCK, spread=True), dst.reinterpret_cast(asc.int32)
    for first, count in runs(rows, operands.byte_size(space) // BLOCK_BYTES // unit * unit):
        fill_blocks(space.reinterpret_cast(src.dtype), src[first:], count)
        combine(asc.max, Rows(out[first * words :], words), blocks, blocks, count, words)  # max(x, x) is a copy


@lru_cache(maxsize=64)
def _offset_formula(dst_shape: tuple[int, ...], src_shape: tuple[int, ...], item_bytes: int) -> Formula:
    """From a position in dst to the byte offset of its element in src."""

    def quotient(position: Value, divisor: int) -> Value:
        return formulas.floor((position + 0.5) * (1 / divisor))  # the half keeps rounding from crossing a whole number

    def formula(position: Value) -> Value:
        offset = position * 0.0
        for axis, size in enumerate(src_shape):
            if size > 1:
                inner = math.prod(dst_shape[axis + 1 :])
                index = quotient(position, inner) - quotient(position, inner * size) * size
                offset = offset + index * (math.prod(src_shape[axis + 1 :]) * item_bytes)
        return offset

    return formula


def _gather(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    dst_shape: tuple[int, ...],
    src_shape: tuple[int, ...],
    tmp: asc.LocalTensor | None,
) -> None:
    """Any shape, by computing where each element comes from. Gather takes no bytes, so those travel as halves."""
    src_size, dst_size, is_bytes = math.prod(src_shape), math.prod(dst_shape), src.dtype.sizeof() == 1
    least, _ = broadcast_tmp_size(src_size, dst_size, src.dtype.sizeof())
    space = working_space("Broadcast", tmp, least)
    chunk = min(
        round_up(dst_size, LANES), (operands.byte_size(space) - least) // (4 * _GATHER_FLOATS * LANES) * LANES + LANES
    )
    halves, positions, offsets, rest = operands.carve(
        space, (is_bytes * round_up(src_size, 16) // 2, chunk, chunk, chunk)
    )
    if is_bytes:
        step(
            asc.cast,
            halves.reinterpret_cast(asc.float16),
            src.reinterpret_cast(asc.uint8),
            asc.RoundMode.CAST_NONE,
            src_size,
        )
        src = halves.reinterpret_cast(asc.float16)
    formula = _offset_formula(dst_shape, src_shape, src.dtype.sizeof())
    bits = asc.uint32 if src.dtype.sizeof() == 4 else asc.uint16
    for start, count in runs(dst_size, chunk):
        fill_ramp(positions, start, 1, count)
        evaluate("Broadcast", formula, offsets, [positions], count, rest)
        step(asc.cast, offsets.reinterpret_cast(asc.int32), offsets, asc.RoundMode.CAST_RINT, count)
        out = positions.reinterpret_cast(asc.float16) if is_bytes else dst[start:]
        step(
            asc.gather,
            out.reinterpret_cast(bits),
            src.reinterpret_cast(bits),
            offsets.reinterpret_cast(asc.uint32),
            0,
            count,
        )
        if is_bytes:
            step(asc.cast, dst[start:].reinterpret_cast(asc.uint8), out, asc.RoundMode.CAST_RINT, count)
