"""Arithmetic and logic on registers."""

from __future__ import annotations

from typing import Any

from aicore_sim.calls import arithmetic as memory
from aicore_sim.calls.declare import spell
from aicore_sim.calls.reg.declare import (
    BYTES,
    ELEMENT,
    HIDDEN,
    LONGS,
    REALS,
    ZEROING,
    Dst,
    Mask,
    MaskDst,
    Merge,
    Other,
    Recorded,
    Src,
    instruction,
    masks,
    recorded,
    taking,
    type_of,
)
from aicore_sim.calls.reg.families import Binary, Own, WithScalar, binary, lanewise, number, unary, with_scalar
from aicore_sim.isa.dtypes import FLOATS, INTEGERS, SIGNED, bfloat16, complex64, int32, int64, uint32
from aicore_sim.lowering.reg.forms import Objection, Rule, Use
from aicore_sim.lowering.reg.operands import MaskReg, RegTensor
from aicore_sim.lowering.reg.trace import active

__all__ = [
    "abs", "abs_sub", "add", "add_c", "adds", "and_", "axpy", "div", "exp", "leaky_relu", "ln", "log", "log2", "log10",
    "max", "maxs", "min", "mins", "mul", "mul_add_dst", "mul_dst_add", "mull", "muls", "neg", "not_", "or_", "prelu",
    "relu", "shift_left", "shift_lefts", "shift_right", "shift_rights", "sqrt", "sub", "sub_c", "xor",
]  # fmt: skip

abs = unary(memory.abs)
neg = unary(memory.neg)
relu = unary(memory.relu)
exp = unary(memory.exp)
ln = unary(memory.ln)
sqrt = unary(memory.sqrt)
not_ = unary(memory.bitwise_not)
log = unary(Own("log", "Log", "The natural logarithm."), FLOATS)
log2 = unary(Own("log2", "Log2", "The logarithm to base 2."), FLOATS)
log10 = unary(Own("log10", "Log10", "The logarithm to base 10."), FLOATS)

add = binary(memory.add, merges=True)
sub = binary(memory.sub)
mul = binary(memory.mul)
div = binary(memory.div)
max = binary(memory.max, merges=True)
min = binary(memory.min, merges=True)
and_ = binary(memory.bitwise_and)
or_ = binary(memory.bitwise_or)
prelu = binary(memory.prelu)
abs_sub = binary(memory.abs_sub, FLOATS | {int64})
xor = binary(Own("xor", "Xor", "``a ^ b``."), INTEGERS)

adds = with_scalar(memory.adds, REALS | {complex64})
muls = with_scalar(memory.muls, FLOATS | INTEGERS - BYTES | {complex64})
maxs = with_scalar(memory.maxs, REALS)
mins = with_scalar(memory.mins, REALS)
leaky_relu = with_scalar(memory.leaky_relu)
shift_lefts = with_scalar(Own("shift_lefts", "ShiftLefts", "``src << scalar``."), INTEGERS)
shift_rights = with_scalar(Own("shift_rights", "ShiftRights", "``src >> scalar``."), INTEGERS)

_FUSED, _WORDS = recorded("T mode", forms=[Binary]), Rule(taking({int32, uint32}))


@instruction("MulAddDst Mula", _FUSED, Rule(taking(REALS - BYTES)))
def mul_add_dst(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """``a * b + dst``, rounded once."""
    lanewise("mul_add_dst", dst, (a, b, dst), mask)


@instruction("MulDstAdd FusedMulDstAdd", _FUSED, Rule(taking(FLOATS | {bfloat16})))
def mul_dst_add(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """``dst * a + b``, rounded once."""
    lanewise("mul_dst_add", dst, (a, b, dst), mask)


@instruction(
    "Axpy", recorded("T N mode", ELEMENT, forms=[WithScalar]), Rule(taking(FLOATS | LONGS), scalars=FLOATS | LONGS)
)
def axpy(dst: RegTensor, src: RegTensor, scalar: Any, mask: MaskReg) -> None:
    """``src * scalar + dst``, rounded once."""
    lanewise("axpy", dst, (src, dst), mask, scalar=number("axpy", scalar))


def shift_form(dst: Dst, src: Src, count: Other, mask: Mask, mode: Merge = ZEROING) -> Recorded: ...


def _signed_count(use: Use) -> Objection | None:
    count, wanted = use.operands[1].kind, f"int{8 * use.results[0].kind.size}"
    return None if count in SIGNED else (f"counts of type {count}", f"reinterpret them as {wanted}")


_SHIFT = recorded("T U mode", forms=[shift_form]), Rule(taking(INTEGERS), check=_signed_count)


def _shift(op: str, dst: RegTensor, src: RegTensor, count: RegTensor, mask: MaskReg) -> None:
    type_of(op, count)
    active().record((op, type_of(op, dst, src)), (dst,), (src, count, *masks(op, mask)))


@instruction("ShiftLeft", *_SHIFT)
def shift_left(dst: RegTensor, src: RegTensor, count: RegTensor, mask: MaskReg) -> None:
    """``src << count``, with a count in each lane."""
    _shift("shift_left", dst, src, count, mask)


@instruction("ShiftRight", *_SHIFT)
def shift_right(dst: RegTensor, src: RegTensor, count: RegTensor, mask: MaskReg) -> None:
    """``src >> count``, with a count in each lane."""
    _shift("shift_right", dst, src, count, mask)


@instruction("Mull", recorded("T"), _WORDS)
def mull(low: Dst, high: Dst, a: Src, b: Src, mask: Mask) -> Recorded:
    """The low and the high half of ``a * b``."""
    active().record(("mull", type_of("mull", low, high, a, b)), (low, high), (a, b, *masks("mull", mask)))


def _with_carry(op: str, carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, *rest: MaskReg | None) -> None:
    given = masks(op, *(mask for mask in rest if mask is not None))
    active().record((op, type_of(op, dst, a, b)), (*masks(op, carry), dst), (a, b, *given))


_CARRIED = recorded("T", retype={"carry_in": Mask})


@instruction("AddC AddCarryOuts", _CARRIED, _WORDS)
def add_c(carry: MaskDst, dst: Dst, a: Src, b: Src, carry_in: MaskReg | None, mask: Mask) -> Recorded:
    """``a + b + carry_in``, and its carry. With ``carry_in`` None, this is Ascend C's Add with a carry out."""
    _with_carry("add_c", carry, dst, a, b, carry_in, mask)


@instruction("SubC SubCarryOuts", _CARRIED, _WORDS)
def sub_c(carry: MaskDst, dst: Dst, a: Src, b: Src, carry_in: MaskReg | None, mask: Mask) -> Recorded:
    """``a - b``, where a carry means that nothing is borrowed. With ``carry_in`` None, this is Sub with a carry out."""
    _with_carry("sub_c", carry, dst, a, b, carry_in, mask)


NO_CARRY_IN = recorded("T", retype={"carry_in": HIDDEN}, fixed={"carry_in": None})
spell(add_c, "Add", "AddCarryOut", **NO_CARRY_IN)
spell(sub_c, "Sub", "SubCarryOut", **NO_CARRY_IN)
