"""Element-wise arithmetic and logic."""

from __future__ import annotations

from collections.abc import Set
from typing import Annotated, Any

import numpy as np

from aicore_sim.calls.declare import call, forms_of, spell
from aicore_sim.calls.families import Unary, binary, unary, with_scalar
from aicore_sim.calls.parameters import Cpp, LocalT, PythonOnly, Uint32
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import (
    EVERY_TYPE,
    FLOATS,
    INTEGERS,
    SIGNED,
    WORDS,
    bfloat16,
    complex64,
    float16,
    float32,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from aicore_sim.isa.memory import Memory
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form
from aicore_sim.lowering.legality import Operands, Overlap, Takes
from aicore_sim.lowering.overlap import contiguous_operands
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import LocalTensor

__all__ = [
    "abs", "abs_sub", "add", "add_relu", "adds", "ands", "axpy", "bitwise_and", "bitwise_not", "bitwise_or", "div",
    "divs", "exp", "exp_sub", "fused_mul_add", "fused_mul_add_relu", "leaky_relu", "ln", "max", "maxs", "min", "mins",
    "mul", "mul_add_dst", "mull", "muls", "neg", "ors", "prelu", "reciprocal", "relu", "rsqrt", "shift_left",
    "shift_right", "sqrt", "sub", "sub_relu", "subs",
]  # fmt: skip


def _takes(on_2201: Set[Operands], on_3510: Set[Operands], overlap: Overlap = Overlap.EXACT) -> Takes:
    """The repeat forms take only 16-bit and 32-bit elements."""
    return Takes(on_2201, on_3510, EVERY_TYPE - WORDS, overlap)


def _counted(on_3510: Set[Operands]) -> Takes:
    return Takes(on_3510=on_3510, count_only=EVERY_TYPE, overlap=Overlap.EXACT)


_NONE: Set[Operands] = frozenset()
_BYTES, _SHORTS, _LONGS = {int8, uint8}, {int16, uint16}, {int64, uint64}
_BASIC = FLOATS | {int16, int32}
_REALS = FLOATS | INTEGERS | {bfloat16}
_WITH_SCALAR = _REALS - {uint16, uint32}
_WIDENING = {(float16, float32)}

_FLOATS = _takes(FLOATS, FLOATS)
_SUMS = _takes(_BASIC, _REALS | {complex64}, Overlap.ACCUMULATE)
_EXTREMES = _takes(_BASIC, _REALS, Overlap.ACCUMULATE)
_RECTIFIED = _takes(FLOATS | {int16}, FLOATS | {int16} | _LONGS, Overlap.ACCUMULATE)
_SHIFTS = _takes(_SHORTS | {int32, uint32}, INTEGERS)
_SCALED = _WITH_SCALAR - _BYTES | {complex64}

abs = unary("abs", "Abs", ops.ABS, "The absolute value.", _takes(FLOATS, FLOATS | SIGNED | {(complex64, float32)}))
_Complex = Annotated[LocalTensor, Cpp("const LocalTensor<Complex<T>>&")]
spell(abs, "Abs", forms=forms_of(Unary)[:1], retype={"src": _Complex, "is_set_mask": PythonOnly[bool]})
neg = unary("neg", "Neg", ops.NEG, "``-src``.", _counted(FLOATS | SIGNED))
relu = unary("relu", "Relu", ops.RELU, "``max(src, 0)``.", _takes(FLOATS | {int32}, FLOATS | {int32, int64}))
exp = unary("exp", "Exp", ops.EXP, "The natural exponential.", _FLOATS)
ln = unary("ln", "Ln", ops.LN, "The natural logarithm.", _FLOATS)
sqrt = unary("sqrt", "Sqrt", ops.SQRT, "The square root.", _FLOATS)
rsqrt = unary("rsqrt", "Rsqrt", ops.RSQRT, "``1 / sqrt(src)``.", _FLOATS)
reciprocal = unary("reciprocal", "Reciprocal", ops.RECIPROCAL, "``1 / src``.", _takes(FLOATS, FLOATS | _LONGS))
bitwise_not = unary("bitwise_not", "Not", ops.NOT, "``~src``.", _takes(_SHORTS, INTEGERS | FLOATS))

add = binary("add", "Add", ops.ADD, "``src0 + src1``.", _SUMS)
sub = binary("sub", "Sub", ops.SUB, "``src0 - src1``.", _SUMS)
mul = binary("mul", "Mul", ops.MUL, "``src0 * src1``.", _takes(_BASIC, _SUMS.on_3510 - _BYTES, Overlap.ACCUMULATE))
div = binary("div", "Div", ops.DIV, "``src0 / src1``.", _takes(FLOATS, FLOATS | INTEGERS - _BYTES | {complex64}))
max = binary("max", "Max", ops.MAX, "The larger of each pair. NaN wins.", _EXTREMES)
min = binary("min", "Min", ops.MIN, "The smaller of each pair. NaN wins.", _EXTREMES)
bitwise_and = binary("bitwise_and", "And", ops.AND, "``src0 & src1``.", _takes(_SHORTS, INTEGERS))
bitwise_or = binary("bitwise_or", "Or", ops.OR, "``src0 | src1``.", _takes(_SHORTS, INTEGERS))
add_relu = binary("add_relu", "AddRelu", ops.ADD_RELU, "``max(src0 + src1, 0)``.", _RECTIFIED)
sub_relu = binary("sub_relu", "SubRelu", ops.SUB_RELU, "``max(src0 - src1, 0)``.", _RECTIFIED)
abs_sub = binary("abs_sub", "AbsSub FusedAbsSub", ops.ABS_SUB, "``abs(src0 - src1)``.", _counted(FLOATS))
exp_sub = binary("exp_sub", "ExpSub FusedExpSub", ops.EXP_SUB, "``exp(src0 - src1)``.", _counted(FLOATS | _WIDENING))
prelu = binary("prelu", "Prelu", ops.PRELU, "``src0``, times ``src1`` where it is negative.", _counted(FLOATS))
mul_add_dst = binary(
    "mul_add_dst",
    "MulAddDst",
    ops.MUL_ADD_DST,
    "``src0 * src1 + dst``.",
    _takes(FLOATS | _WIDENING, FLOATS | _WIDENING | _LONGS),
)
fused_mul_add = binary(
    "fused_mul_add",
    "FusedMulAdd",
    ops.FUSED_MUL_ADD,
    "``src0 * dst + src1``.",
    _takes(FLOATS, FLOATS | _LONGS | {bfloat16}),
)
fused_mul_add_relu = binary(
    "fused_mul_add_relu",
    "MulAddRelu FusedMulAddRelu",
    ops.FUSED_MUL_ADD_RELU,
    "``max(src0 * dst + src1, 0)``.",
    _takes(FLOATS, FLOATS | _LONGS),
)

adds = with_scalar("adds", "Adds", ops.ADDS, "``src + scalar``.", _takes(_BASIC, _SCALED | _BYTES), flexible=True)
subs = with_scalar("subs", "Subs", ops.SUBS, "``src - scalar``.", _takes(_NONE, _SCALED), flexible=True)
muls = with_scalar("muls", "Muls", ops.MULS, "``src * scalar``.", _takes(_BASIC, _SCALED), flexible=True)
divs = with_scalar(
    "divs", "Divs", ops.DIVS, "``src / scalar``.", _takes(_NONE, FLOATS | _LONGS | {complex64}), flexible=True
)
maxs = with_scalar("maxs", "Maxs", ops.MAXS, "``max(src, scalar)``.", _takes(_BASIC, _WITH_SCALAR), flexible=True)
mins = with_scalar("mins", "Mins", ops.MINS, "``min(src, scalar)``.", _takes(_BASIC, _WITH_SCALAR), flexible=True)
ands = with_scalar("ands", "Ands", ops.ANDS, "``src & scalar``.", _takes(_NONE, _SHORTS | _LONGS), flexible=True)
ors = with_scalar("ors", "Ors", ops.ORS, "``src | scalar``.", _takes(_NONE, _SHORTS | _LONGS), flexible=True)
leaky_relu = with_scalar(
    "leaky_relu", "LeakyRelu", ops.LEAKY_RELU, "``src``, times ``scalar`` where it is negative.", _FLOATS
)
axpy = with_scalar(
    "axpy",
    "Axpy",
    ops.AXPY,
    "``src * scalar + dst``.",
    _takes(FLOATS | _WIDENING, FLOATS | _WIDENING | _LONGS | {bfloat16}),
)
shift_left = with_scalar(
    "shift_left",
    "ShiftLeft",
    ops.SHIFT_LEFT,
    "``src << scalar``. On arch 3510 a tensor gives each element's count.",
    _SHIFTS,
    by_tensor=(ops.SHIFT_LEFT_BY, _counted(INTEGERS)),
)
shift_right = with_scalar(
    "shift_right",
    "ShiftRight",
    ops.SHIFT_RIGHT,
    "``src >> scalar``, rounded with ``round_en``. On arch 3510 a tensor gives each element's count.",
    _SHIFTS,
    by_tensor=(ops.SHIFT_RIGHT_BY, _counted(INTEGERS)),
    rounded=ops.SHIFT_RIGHT_ROUND,
)

_MULL = Takes(on_3510={int32, uint32}, overlap=Overlap.EXACT)


@call("Mull", takes=_MULL)
def mull(dst0: LocalT, dst1: LocalT, src0: LocalT, src1: LocalT, count: Uint32) -> None:
    """The 64-bit products: their low words in dst0, and their high words in dst1."""
    core = current()
    form = count_form(core, count)
    key = "mull", form, dst0.key, dst1.key, src0.key, src1.key
    issue(core, moves.interned(core, key, _build_mull, form, dst0, dst1, src0, src1))


def _build_mull(core: Core, form: Form, *tensors: LocalTensor) -> Template:
    builder, dtype = Builder(core, "mull"), tensors[0].dtype
    builder.allow(_MULL, dtype)
    low, high, a, b = contiguous_operands(
        builder, form, **dict(zip(("dst0", "dst1", "src0", "src1"), tensors, strict=True))
    )
    builder.require_same_dtype(*tensors)
    wide = np.int64 if dtype.is_signed() else np.uint64

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        product = a.read(memory).astype(wide) * b.read(memory)
        low.write(memory, product.astype(dtype.dtype))
        high.write(memory, (product >> 32).astype(dtype.dtype))

    return builder.vector(form, low.walk.lanes, dtype, dtype, effect)
