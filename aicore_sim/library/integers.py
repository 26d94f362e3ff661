"""Library functions that also take integers, and so compute in their operands' own type."""

from __future__ import annotations

import math
from typing import Any

from aicore_sim.calls.declare import adapter, call
from aicore_sim.calls.parameters import Int32, LocalT, ScalarT, Uint32, Unused
from aicore_sim.isa import dtypes
from aicore_sim.library import basic, rules
from aicore_sim.library.elementwise.families import host_functions, reuse_config
from aicore_sim.library.parameters import Factors, Hint, Scratch, Shape, Sizes
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.strided import fill_ramp, step
from aicore_sim.library.steps.units import runs
from aicore_sim.lowering.legality import Takes

__all__ = ["arange", "clamp", "xor"]

Tensor = basic.LocalTensor
_COUNTED = rules.FLOATS | {dtypes.int16, dtypes.int32}
_CLAMPED = Takes(rules.FLOATS, dtypes.EVERY_TYPE)
_SHORTS = frozenset({dtypes.int16, dtypes.uint16})
_ClampConfig: Any = reuse_config("Clamp")


@call(takes=_CLAMPED)
def clamp(dst: Tensor, src: Tensor, low: Tensor | float | None, high: Tensor | float | None, count: int) -> None:
    """min(max(src, low), high). Each bound is a tensor, a number or None."""
    rules.own_steps("Clamp")
    for bound, with_tensor, with_scalar in ((low, basic.max, basic.maxs), (high, basic.min, basic.mins)):
        if bound is not None:
            step(with_tensor if isinstance(bound, Tensor) else with_scalar, dst, src, bound, count)
            src = dst


def _one_bound(
    dst: LocalT, src: LocalT, tmp: Unused[Scratch], *, bound: ScalarT, count: Uint32, _: Hint = False
) -> None: ...
def _two_bounds(
    dst: LocalT, src: LocalT, low: LocalT | ScalarT, high: LocalT | ScalarT, count: Uint32, config: _ClampConfig
) -> None: ...


@adapter(clamp, "Clamp", forms=[_two_bounds], template=["config"])
def _clamp(dst: Tensor, src: Tensor, low: Tensor | float, high: Tensor | float, count: int) -> None:
    rules.admit("Clamp", Takes(on_3510=_CLAMPED.on_3510), dst.dtype, "use ClampMin and ClampMax")
    clamp(dst, src, low, high, count)


@adapter(clamp, "ClampMax", forms=[_one_bound], fixed={"is_low": False})
@adapter(clamp, "ClampMin", forms=[_one_bound], fixed={"is_low": True})
def _clamp_one_side(dst: Tensor, src: Tensor, bound: float, count: int, is_low: bool) -> None:
    rules.admit("ClampMin" if is_low else "ClampMax", rules.ON_BOTH, dst.dtype)
    clamp(dst, src, bound if is_low else None, None if is_low else bound, count)


@call("GetClampMaxMinTmpSize")
def _clamp_sizes(shape: Shape, type_size: Uint32, _: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    return max(math.prod(shape), 256 // type_size), 256 // type_size


@call("GetClampTmpBufferFactorSize")
def _clamp_factors(type_size: Uint32) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    return 1, 0


@call("Arange", "ArithProgression", takes=Takes(_COUNTED, _COUNTED | {dtypes.int64}))
def arange(dst: LocalT, first: ScalarT, difference: ScalarT, count: Int32) -> None:
    """dst[i] = first + i * difference."""
    if dst.dtype == dtypes.int64 and operands.has_registers():
        rules.not_modelled("Arange of int64")
    operands.check_dtype("Arange", sorted(_COUNTED, key=str), dst=dst)
    rules.own_steps("Arange")
    if count > 0:
        number = int if dst.dtype.is_int() else float
        fill_ramp(dst, number(first), number(difference), count)


@call("GetArangeMaxMinTmpSize", "GetArithProgressionMaxMinTmpSize")
def _arange_sizes() -> Sizes:
    """It takes no scratch."""
    return 0, 0


def _xor_form(
    dst: LocalT, src0: LocalT, src1: LocalT, *, temp_buffer: Scratch, count: Uint32 | None, _: Hint = False
) -> None: ...


@call("Xor", takes=Takes(_SHORTS, _SHORTS), forms=[_xor_form])
def xor(
    dst: Tensor,
    src0: Tensor,
    src1: Tensor,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """(a | b) & ~(a & b), on 16-bit integers."""
    operands.check_dtype("Xor", (basic.int16, basic.uint16), dst=dst, src0=src0, src1=src1)
    rules.own_steps("Xor")
    both = working_space("Xor", temp_buffer, 32).reinterpret_cast(dst.dtype)
    for start, size in runs(src0.get_size() if count is None else int(count), both.get_size() // 16 * 16):
        out, a, b = dst[start:], src0[start:], src1[start:]
        step(basic.bitwise_and, both, a, b, size)
        step(basic.bitwise_not, both, both, size)
        step(basic.bitwise_or, out, a, b, size)
        step(basic.bitwise_and, out, out, both, size)


host_functions("Xor", (1, 1))
