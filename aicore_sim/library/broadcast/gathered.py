"""Broadcast of any shape, by computing where each element comes from. The vendor has no such steps."""

import math
from functools import lru_cache

from aicore_sim.library import basic
from aicore_sim.library.elementwise import formulas
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.evaluation import evaluate
from aicore_sim.library.steps.expression import Formula, Value
from aicore_sim.library.steps.strided import fill_ramp, step
from aicore_sim.library.steps.units import LANES, round_up, runs

_GATHER_FLOATS = 6  # for each element of a chunk: its position, its offset, and what the formula needs between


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


def gather(
    dst: basic.LocalTensor,
    src: basic.LocalTensor,
    dst_shape: tuple[int, ...],
    src_shape: tuple[int, ...],
    tmp: basic.LocalTensor | None,
) -> None:
    """Gather takes no bytes, so those travel as halves."""
    src_size, dst_size, is_bytes = math.prod(src_shape), math.prod(dst_shape), src.dtype.sizeof() == 1
    least = 2 * round_up(src_size, 16) * is_bytes + 4 * _GATHER_FLOATS * LANES
    space = working_space("Broadcast", tmp, least)
    chunk = min(
        round_up(dst_size, LANES), (operands.byte_size(space) - least) // (4 * _GATHER_FLOATS * LANES) * LANES + LANES
    )
    halves, positions, offsets, rest = operands.carve(
        space, (is_bytes * round_up(src_size, 16) // 2, chunk, chunk, chunk)
    )
    if is_bytes:
        step(
            basic.cast,
            halves.reinterpret_cast(basic.float16),
            src.reinterpret_cast(basic.uint8),
            basic.RoundMode.CAST_NONE,
            src_size,
        )
        src = halves.reinterpret_cast(basic.float16)
    formula = _offset_formula(dst_shape, src_shape, src.dtype.sizeof())
    bits = basic.uint32 if src.dtype.sizeof() == 4 else basic.uint16
    for start, count in runs(dst_size, chunk):
        fill_ramp(positions, start, 1, count)
        evaluate("Broadcast", formula, offsets, [positions], count, rest)
        step(basic.cast, offsets.reinterpret_cast(basic.int32), offsets, basic.RoundMode.CAST_RINT, count)
        out = positions.reinterpret_cast(basic.float16) if is_bytes else dst[start:]
        step(
            basic.gather,
            out.reinterpret_cast(bits),
            src.reinterpret_cast(bits),
            offsets.reinterpret_cast(basic.uint32),
            0,
            count,
        )
        if is_bytes:
            step(basic.cast, dst[start:].reinterpret_cast(basic.uint8), out, basic.RoundMode.CAST_RINT, count)
