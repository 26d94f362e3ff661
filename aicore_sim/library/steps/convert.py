"""Between stored element types and the float32 that the routines compute in."""

from typing import NamedTuple

import numpy as np

from aicore_sim.library import basic
from aicore_sim.library.steps.operands import has_registers
from aicore_sim.library.steps.strided import step


class Quantization(NamedTuple):
    """A stored integer q stands for scale * (q - offset)."""

    scale: float
    offset: int = 0


def convert(
    dst: basic.LocalTensor, src: basic.LocalTensor, count: int, rounding: basic.RoundMode = basic.RoundMode.CAST_RINT
) -> None:
    """Copy or cast between float types, without a barrier. A copy moves whole blocks."""
    if dst.dtype == src.dtype:
        basic.data_copy(dst, src, count)
    else:
        basic.cast(dst, src, rounding if src.dtype == basic.float32 else basic.RoundMode.CAST_NONE, count)


def widen(
    work: basic.LocalTensor, src: basic.LocalTensor, count: int, staging: basic.LocalTensor | None = None
) -> basic.LocalTensor:
    """`src` as float32: itself, or else `work`. Bytes have no direct cast, so they pass through halves in `staging`."""
    if src.dtype == basic.float32:
        return src
    if staging is not None and src.dtype.sizeof() == 1:
        halves = staging.reinterpret_cast(basic.float16)
        step(basic.cast, halves, src, basic.RoundMode.CAST_NONE, count)
        src = halves
    step(basic.cast, work, src, basic.RoundMode.CAST_NONE, count)
    return work


def quantize(
    dst: basic.LocalTensor, work: basic.LocalTensor, count: int, staging: basic.LocalTensor, to: Quantization
) -> None:
    """dst = clamp(round(work / scale) + offset), with ties away from zero. Overwrites `work`."""
    step(basic.muls, work, work, 1 / to.scale, count)
    step(basic.cast, work, work, basic.RoundMode.CAST_ROUND, count)
    if to.offset:
        step(basic.adds, work, work, float(to.offset), count)
    # The last cast saturates; this keeps a very negative logarithm from overflowing the half before it.
    step(basic.maxs, work, work, float(np.iinfo(np.dtype(dst.dtype)).min), count)
    halves = staging.reinterpret_cast(basic.float16)
    step(basic.cast, halves, work, basic.RoundMode.CAST_RINT, count)
    step(basic.cast, dst, halves, basic.RoundMode.CAST_RINT, count)


def library_rounding() -> basic.RoundMode:
    """How the vendor's softmax family narrows to half: ties to even on 3510, and away from zero on 2201."""
    return basic.RoundMode.CAST_RINT if has_registers() else basic.RoundMode.CAST_ROUND
