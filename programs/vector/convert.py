"""Between stored element types and the float32 that the routines compute in."""

from typing import NamedTuple

import numpy as np

from aicore_sim import asc
from aicore_sim.programs.vector.operands import has_registers
from aicore_sim.programs.vector.strided import step


class Quantization(NamedTuple):
    """A stored integer q stands for scale * (q - offset)."""

    scale: float
    offset: int = 0


def convert(
    dst: asc.LocalTensor, src: asc.LocalTensor, count: int, rounding: asc.RoundMode = asc.RoundMode.CAST_RINT
) -> None:
    """Copy or cast between float types, without a barrier. A copy moves whole blocks."""
    if dst.dtype == src.dtype:
        asc.data_copy(dst, src, count)
    else:
        asc.cast(dst, src, rounding if src.dtype == asc.float32 else asc.RoundMode.CAST_NONE, count)


def widen(
    work: asc.LocalTensor, src: asc.LocalTensor, count: int, staging: asc.LocalTensor | None = None
) -> asc.LocalTensor:
    """`src` as float32: itself, or else `work`. Bytes have no direct cast, so they pass through halves in `staging`."""
    if src.dtype == asc.float32:
        return src
    if staging is not None and src.dtype.sizeof() == 1:
        halves = staging.reinterpret_cast(asc.float16)
        step(asc.cast, halves, src, asc.RoundMode.CAST_NONE, count)
        src = halves
    step(asc.cast, work, src, asc.RoundMode.CAST_NONE, count)
    return work


def quantize(
    dst: asc.LocalTensor, work: asc.LocalTensor, count: int, staging: asc.LocalTensor, to: Quantization
) -> None:
    """dst = clamp(round(work / scale) + offset), with ties away from zero. Overwrites `work`."""
    step(asc.muls, work, work, 1 / to.scale, count)
    step(asc.cast, work, work, asc.RoundMode.CAST_ROUND, count)
    if to.offset:
        step(asc.adds, work, work, float(to.offset), count)
    # The last cast saturates; this keeps a very negative logarithm from overflowing the half before it.
    step(asc.maxs, work, work, float(np.iinfo(np.dtype(dst.dtype)).min), count)
    halves = staging.reinterpret_cast(asc.float16)
    step(asc.cast, halves, work, asc.RoundMode.CAST_RINT, count)
    step(asc.cast, dst, halves, asc.RoundMode.CAST_RINT, count)


def library_rounding() -> asc.RoundMode:
    """How the vendor's softmax family narrows to half: ties to even on 3510, and away from zero on 2201."""
    return asc.RoundMode.CAST_RINT if has_registers() else asc.RoundMode.CAST_ROUND
