"""Element-wise arithmetic: one row per instruction, shared by the memory-based and the register forms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import EVERY_TYPE, FLOATS, INTEGERS, SIGNED, Array, DataType
from aicore_sim.isa.rounding import KEEP_INF, SATURATE_INTEGERS, flush_subnormals, saturate

Function = Callable[..., Array]


@dataclass(frozen=True, eq=False)
class Opcode:
    """``function`` takes the sources, then the scalar if there is one, then the old destination if it reads that."""

    name: str
    function: Function
    sources: int
    dtypes: Collection[DataType]  # those for which ``function`` is defined; a call declares which a chip takes
    unit: tuple[str, str] = ("other", "simple")  # on 2201: its names under the chip's vector.fixed and vector.rate
    steps: tuple[str, ...] = ()  # on 3510: the timing classes of the register instructions behind it
    scalar: bool = False
    reads_dst: bool = False
    flushes: bool = False  # 3510 flushes its subnormal inputs and results
    underflows: bool = True  # False if no normal input gives a subnormal result
    bitwise: bool = False  # it moves or combines bits, so no saturation applies
    coarse: bool = False  # the hardware's result is much less exact than ours


OPCODES: dict[str, Opcode] = {}


@functools.cache
def arithmetic(opcode: Opcode, dtype: DataType, ctrl: int, flush: bool) -> Function:
    """The function under these control bits. ``flush`` is true on 3510, unless the call keeps subnormals."""
    function = opcode.function
    if opcode.bitwise:
        return function
    if dtype.is_int():
        return _saturating_integers(function, dtype) if ctrl & SATURATE_INTEGERS else function
    if function is divide:
        function = np.divide
    if flush and opcode.flushes and dtype.is_float():
        function = _flushing(function, opcode.underflows)
    if dtype.size == 2 and not ctrl & KEEP_INF:
        return lambda *operands: saturate(function(*operands))
    return function


def _flushing(function: Function, underflows: bool) -> Function:
    if not underflows:
        return lambda *operands: function(*map(flush_subnormals, operands))
    return lambda *operands: flush_subnormals(function(*map(flush_subnormals, operands)))


def _saturating_integers(function: Function, dtype: DataType) -> Function:
    limits = np.iinfo(dtype.dtype)
    wide = np.int64 if dtype.size < 4 else object
    return lambda *operands: np.clip(
        function(*(np.asarray(operand).astype(wide) for operand in operands)), limits.min, limits.max
    ).astype(dtype.dtype)


def _rounded_once(function: Function) -> Function:
    """Work in float64 and round at the end. NumPy's own float32 exp and log vary with the host's processor."""

    def rounded(*operands: Array) -> Array:
        last = operands[-1]
        if last.dtype.kind in "iu":
            return function(*operands)
        return function(*[np.asarray(operand, np.float64) for operand in operands]).astype(last.dtype)

    return rounded


def _extreme(pick: np.ufunc, merge_zeros: np.ufunc) -> Function:
    """Max or min. NaN wins, and +0 counts as above -0, which NumPy leaves open."""

    def extreme(a: Array, b: Array) -> Array:
        result: Array = pick(a, b)
        if result.dtype.kind in "iuO" or result.all():
            return result
        bits = f"u{result.itemsize}"
        zeros = merge_zeros(np.asarray(a, result.dtype).view(bits), np.asarray(b, result.dtype).view(bits))
        return np.where(a == b, zeros.view(result.dtype), result)

    return extreme


maximum = _extreme(np.maximum, np.bitwise_and)
minimum = _extreme(np.minimum, np.bitwise_or)


def relu(x: Array) -> Array:
    return maximum(x, np.zeros((), x.dtype))


def divide(a: Array, b: Array) -> Array:
    """Integers divide as in C, and give all ones for a zero divisor."""
    if np.asarray(a).dtype.kind not in "iuO":
        quotient: Array = np.divide(a, b)
        return quotient
    divisor = np.where(b == 0, 1, b)
    floor = a // divisor
    floor += (floor < 0) & (floor * divisor != a)
    return np.where(b == 0, ~np.zeros((), floor.dtype), floor)


def invert(x: Array) -> Array:
    bits: Array = ~x.view(f"u{x.itemsize}")
    return bits.view(x.dtype)


def _shift(x: Array, count: Array, left: bool) -> Array:
    """A negative count shifts the other way. Right shifts of signed types are arithmetic."""
    count = np.asarray(count).astype(np.int64)
    distance = np.minimum(np.abs(count), 8 * x.itemsize).astype(x.dtype)
    shifted: Array = np.where((count >= 0) == left, x << distance, x >> distance)
    return shifted


def _shift_right_rounded(x: Array, count: Array) -> Array:
    shifted = _shift(x, count, left=False)
    return shifted + (_shift(x, count - 1, left=False) & 1) if x.dtype.kind == "i" and count > 0 else shifted


def _leaky(x: Array, slope: Array) -> Array:
    return np.where(x >= 0, x, np.minimum(x, np.zeros((), x.dtype)) * slope)


def _reciprocal(x: Array) -> Array:
    return divide(np.ones_like(x), x)


_NUMBERS = FLOATS | INTEGERS | {dt.bfloat16}
_COMPLEX = frozenset({dt.complex64})
_FUSED = FLOATS | {dt.bfloat16, dt.int64, dt.uint64}
_SLOW = ("divide", "exp", "ln", "sqrt")  # on 2201 these run at the transcendental rate


def _row(
    name: str, sources: int, function: Function, dtypes: Collection[DataType], unit: str, steps: str, **traits: Any
) -> Opcode:
    rate = traits.pop("rate", "transcendental" if unit in _SLOW else "simple")
    OPCODES[name] = Opcode(name, function, sources, dtypes, (unit, rate), tuple(steps.split()), **traits)
    return OPCODES[name]


_multiply_add = _rounded_once(lambda a, b, dst: a * b + dst)
_multiply_dst_add = _rounded_once(lambda a, b, dst: a * dst + b)
_rsqrt = _rounded_once(lambda x: 1 / np.sqrt(x))
_left, _right = functools.partial(_shift, left=True), functools.partial(_shift, left=False)
_FMA: dict[str, Any] = {"reads_dst": True, "rate": "multiply_add"}

ABS = _row("abs", 1, np.abs, FLOATS | SIGNED, "simple", "sign")
NEG = _row("neg", 1, np.negative, FLOATS | SIGNED, "other", "sign")
RELU = _row("relu", 1, relu, FLOATS | {dt.int32, dt.int64}, "simple", "sign")
EXP = _row("exp", 1, _rounded_once(np.exp), FLOATS, "exp", "exp", flushes=True)
LN = _row("ln", 1, _rounded_once(np.log), FLOATS, "ln", "ln", flushes=True, underflows=False)
SQRT = _row("sqrt", 1, np.sqrt, FLOATS, "sqrt", "div", flushes=True, underflows=False)
RSQRT = _row("rsqrt", 1, _rsqrt, FLOATS, "reciprocal", "div div", flushes=True, coarse=True)
RECIPROCAL = _row("reciprocal", 1, _reciprocal, FLOATS, "reciprocal", "div", flushes=True, coarse=True)
NOT = _row("not", 1, invert, INTEGERS | FLOATS, "logic", "select", bitwise=True)
COPY = _row("copy", 1, np.asarray, EVERY_TYPE, "copy", "", bitwise=True)
DUPLICATE = _row("duplicate", 0, np.asarray, EVERY_TYPE, "duplicate", "select", scalar=True, bitwise=True)

ADD = _row("add", 2, np.add, _NUMBERS | _COMPLEX, "add", "add")
SUB = _row("sub", 2, np.subtract, _NUMBERS | _COMPLEX, "add", "add")
MUL = _row("mul", 2, np.multiply, _NUMBERS | _COMPLEX, "multiply", "mul")
DIV = _row("div", 2, divide, FLOATS | INTEGERS | _COMPLEX, "divide", "div", flushes=True)
MAX = _row("max", 2, maximum, _NUMBERS, "simple", "select")
MIN = _row("min", 2, minimum, _NUMBERS, "simple", "select")
AND = _row("and", 2, np.bitwise_and, INTEGERS, "logic", "select", bitwise=True)
OR = _row("or", 2, np.bitwise_or, INTEGERS, "logic", "select", bitwise=True)
ADD_RELU = _row("add_relu", 2, lambda a, b: relu(a + b), _NUMBERS, "other", "add sign")
SUB_RELU = _row("sub_relu", 2, lambda a, b: relu(a - b), _NUMBERS, "other", "add sign")
ABS_SUB = _row("abs_sub", 2, lambda a, b: np.abs(a - b), FLOATS, "other", "add")
EXP_SUB = _row("exp_sub", 2, lambda a, b: EXP.function(a - b), FLOATS, "other", "exp_sub", flushes=True)
PRELU = _row("prelu", 2, _leaky, FLOATS, "other", "mul")
MUL_ADD_DST = _row("mul_add_dst", 2, _multiply_add, _FUSED, "multiply_add", "mul_add", **_FMA)
FUSED_MUL_ADD = _row("fused_mul_add", 2, _multiply_dst_add, _FUSED, "multiply_add", "mul_add", **_FMA)
FUSED_MUL_ADD_RELU = _row(
    "fused_mul_add_relu", 2, lambda *x: relu(_multiply_dst_add(*x)), _FUSED, "multiply_add", "mul_add sign", **_FMA
)
SHIFT_LEFT_BY = _row("shift_left_by", 2, _left, INTEGERS, "other", "select", bitwise=True)
SHIFT_RIGHT_BY = _row("shift_right_by", 2, _right, INTEGERS, "other", "select", bitwise=True)

ADDS = _row("adds", 1, np.add, _NUMBERS | _COMPLEX, "add", "add", scalar=True)
SUBS = _row("subs", 1, np.subtract, _NUMBERS | _COMPLEX, "other", "add", scalar=True)
MULS = _row("muls", 1, np.multiply, _NUMBERS | _COMPLEX, "multiply", "mul", scalar=True)
DIVS = _row("divs", 1, divide, FLOATS | INTEGERS | _COMPLEX, "other", "div", scalar=True, flushes=True)
MAXS = _row("maxs", 1, maximum, _NUMBERS, "simple", "select", scalar=True)
MINS = _row("mins", 1, minimum, _NUMBERS, "simple", "select", scalar=True)
ANDS = _row("ands", 1, np.bitwise_and, INTEGERS, "other", "select", scalar=True, bitwise=True)
ORS = _row("ors", 1, np.bitwise_or, INTEGERS, "other", "select", scalar=True, bitwise=True)
LEAKY_RELU = _row("leaky_relu", 1, _leaky, FLOATS, "multiply", "sign", scalar=True)
AXPY = _row("axpy", 1, _multiply_add, _FUSED, "multiply_add", "mul_add", scalar=True, reads_dst=True)
SHIFT_LEFT = _row("shift_left", 1, _left, INTEGERS, "other", "select", scalar=True, bitwise=True)
SHIFT_RIGHT = _row("shift_right", 1, _right, INTEGERS, "other", "select", scalar=True, bitwise=True)
SHIFT_RIGHT_ROUND = _row("shift_right_round", 1, _shift_right_rounded, INTEGERS, "other", "select", scalar=True)
