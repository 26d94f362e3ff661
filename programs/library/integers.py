"""Library functions that also take integers, and so compute in their operands' own type."""

from aicore_sim import asc
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.strided import fill_ramp, step
from aicore_sim.programs.vector.units import runs

Bound = asc.LocalTensor | float | None


def clamp(dst: asc.LocalTensor, src: asc.LocalTensor, low: Bound, high: Bound, count: int) -> None:
    """min(max(src, low), high). Each bound is a tensor, a number or None."""
    for bound, with_tensor, with_scalar in ((low, asc.max, asc.maxs), (high, asc.min, asc.mins)):
        if bound is not None:
            step(with_tensor if isinstance(bound, asc.LocalTensor) else with_scalar, dst, src, bound, count)
            src = dst


def arange(dst: asc.LocalTensor, first: float, difference: float, count: int) -> None:
    """dst[i] = first + i * difference."""
    operands.check_dtype("Arange", (*operands.FLOATS, asc.int16, asc.int32), dst=dst)
    if count > 0:
        number = int if dst.dtype.is_int() else float
        fill_ramp(dst, number(first), number(difference), count)


def xor(
    dst: asc.LocalTensor,
    src0: asc.LocalTensor,
    src1: asc.LocalTensor,
    count: int | None = None,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """(a | b) & ~(a & b), on 16-bit integers."""
    operands.check_dtype("Xor", (asc.int16, asc.uint16), dst=dst, src0=src0, src1=src1)
    both = working_space("Xor", tmp, 32).reinterpret_cast(dst.dtype)
    for start, size in runs(src0.get_size() if count is None else int(count), both.get_size() // 16 * 16):
        out, a, b = dst[start:], src0[start:], src1[start:]
        step(asc.bitwise_and, both, a, b, size)
        step(asc.bitwise_not, both, both, size)
        step(asc.bitwise_or, out, a, b, size)
        step(asc.bitwise_and, out, out, both, size)
