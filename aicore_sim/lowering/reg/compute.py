"""The register API's calls that stay within registers. The destination comes first, and the mask last."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from aicore_sim.isa.dtypes import DataType, as_dtype, float32, int16
from aicore_sim.isa.enums import CMPMODE, ReduceType, RoundMode
from aicore_sim.isa.reg.function import REGISTER_BYTES
from aicore_sim.lowering.core import current
from aicore_sim.lowering.reg.issue import clear_ar
from aicore_sim.lowering.reg.operands import MaskReg, Number, Register, RegTensor, offset_value
from aicore_sim.lowering.reg.options import (
    CastTrait,
    GatherMaskMode,
    HighLowPart,
    HistogramsBinType,
    HistogramsType,
    IndexOrder,
    MaskMergeMode,
    MaskPattern,
    RegLayout,
)
from aicore_sim.lowering.reg.trace import Count, active

ZEROING = MaskMergeMode.ZEROING
_DEFAULT_TRAIT = CastTrait()
LEFT_UNSAID = ("UNKNOWN", "ZEROING", "CAST_NONE")  # modes that a step does not list


def lanes(dtype: Any) -> int:
    """How many elements of this type a register holds."""
    return REGISTER_BYTES // as_dtype(dtype).size


def type_of(op: str, *registers: Register) -> DataType:
    """The element type that these vector registers must share."""
    kind = getattr(registers[0], "kind", None)
    for register in registers:
        if type(register) is not RegTensor or register.kind is not kind:
            given = ", ".join(str(r.kind) if type(r) is RegTensor else type(r).__name__ for r in registers)
            raise TypeError(f"reg.{op} takes vector registers of one type, not {given}; see reinterpret_cast")
    assert isinstance(kind, DataType)
    return kind


def masks(op: str, *registers: Any) -> tuple[MaskReg, ...]:
    for register in registers:
        if type(register) is not MaskReg:
            raise TypeError(f"reg.{op} takes a mask register here, not {type(register).__name__}")
    return registers


def _lanewise(
    op: str,
    dst: Any,
    sources: tuple[Any, ...],
    mask: MaskReg,
    mode: MaskMergeMode = ZEROING,
    names: tuple[str, ...] = (),
    scalar: Any = None,
) -> None:
    if type(dst) is MaskReg and op in ("not", "and", "or", "xor"):
        active().record((f"mask_{op}",), (dst,), masks(op, *sources, mask))
        return
    dtype = type_of(op, dst, *sources)
    if mode == MaskMergeMode.MERGING:
        sources, names = (*sources, dst), ("MERGING", *names)
    typed = None if scalar is None else (scalar, int16 if op.startswith("shift") else dtype)
    active().record((op, dtype, None, names), (dst,), (*sources, *masks(op, mask)), scalar=typed)


class _Unary(Protocol):
    def __call__(
        self, dst: Register, src: Register, mask: MaskReg, mode: MaskMergeMode = ..., *, subnormals: bool = ...
    ) -> None: ...


class _Binary(Protocol):
    def __call__(
        self,
        dst: Register,
        a: Register,
        b: Register,
        mask: MaskReg,
        mode: MaskMergeMode = ...,
        *,
        subnormals: bool = ...,
    ) -> None: ...


class _WithScalar(Protocol):
    def __call__(
        self, dst: RegTensor, src: RegTensor, scalar: Any, mask: MaskReg, mode: MaskMergeMode = ...
    ) -> None: ...


def _unary(op: str) -> _Unary:
    def call(
        dst: Register, src: Register, mask: MaskReg, mode: MaskMergeMode = ZEROING, *, subnormals: bool = False
    ) -> None:
        _lanewise(op, dst, (src,), mask, mode, ("FTZ_FALSE",) * subnormals)

    call.__name__ = call.__qualname__ = op
    return call


def _binary(op: str) -> _Binary:
    def call(
        dst: Register,
        a: Register,
        b: Register,
        mask: MaskReg,
        mode: MaskMergeMode = ZEROING,
        *,
        subnormals: bool = False,
    ) -> None:
        _lanewise(op, dst, (a, b), mask, mode, ("FTZ_FALSE",) * subnormals)

    call.__name__ = call.__qualname__ = op
    return call


def _with_scalar(op: str) -> _WithScalar:
    def call(dst: RegTensor, src: RegTensor, scalar: Any, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
        _lanewise(op, dst, (src,), mask, mode, scalar=_number(op, scalar))

    call.__name__ = call.__qualname__ = op
    return call


def _number(op: str, scalar: Any) -> Any:
    if scalar is None:
        raise TypeError(f"reg.{op} takes a number, not None")
    return scalar


abs_, neg, relu, not_ = map(_unary, ("abs", "neg", "relu", "not"))
exp, ln, log, log2, log10, sqrt = map(_unary, ("exp", "ln", "log", "log2", "log10", "sqrt"))
add, sub, mul, div, max_, min_ = map(_binary, ("add", "sub", "mul", "div", "max", "min"))
and_, or_, xor, prelu, abs_sub = map(_binary, ("and", "or", "xor", "prelu", "abs_sub"))
adds, muls, maxs, mins, leaky_relu = map(_with_scalar, ("adds", "muls", "maxs", "mins", "leaky_relu"))
shift_lefts, shift_rights = map(_with_scalar, ("shift_lefts", "shift_rights"))


def mul_add_dst(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """dst = a * b + dst, rounded once."""
    _lanewise("mul_add_dst", dst, (a, b, dst), mask)


def mul_dst_add(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """dst = dst * a + b, rounded once."""
    _lanewise("mul_dst_add", dst, (a, b, dst), mask)


def axpy(dst: RegTensor, src: RegTensor, scalar: Any, mask: MaskReg) -> None:
    """dst = src * scalar + dst, rounded once."""
    _lanewise("axpy", dst, (src, dst), mask, scalar=_number("axpy", scalar))


def shift_left(dst: RegTensor, src: RegTensor, count: RegTensor, mask: MaskReg) -> None:
    _lanewise("shift_left", dst, (src, count.reinterpret_cast(dst.dtype)), mask)


def shift_right(dst: RegTensor, src: RegTensor, count: RegTensor, mask: MaskReg) -> None:
    _lanewise("shift_right", dst, (src, count.reinterpret_cast(dst.dtype)), mask)


def mull(low: RegTensor, high: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    active().record(("mull", type_of("mull", low, high, a, b)), (low, high), (a, b, *masks("mull", mask)))


def _with_carry(op: str, carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, *rest: MaskReg | None) -> None:
    given = masks(op, *(mask for mask in rest if mask is not None))
    active().record((op, type_of(op, dst, a, b)), (*masks(op, carry), dst), (a, b, *given))


def add_c(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, carry_in: MaskReg | None, mask: MaskReg) -> None:
    """With `carry_in` None, this is Ascend C's Add with a carry out."""
    _with_carry("add_c", carry, dst, a, b, carry_in, mask)


def sub_c(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, carry_in: MaskReg | None, mask: MaskReg) -> None:
    """A carry means that nothing was borrowed. With `carry_in` None, this is Ascend C's Sub with a carry out."""
    _with_carry("sub_c", carry, dst, a, b, carry_in, mask)


def _convert(
    op: str, dst: RegTensor, sources: tuple[RegTensor, ...], mask: MaskReg | None, *options: Any, scalar: Any = None
) -> None:
    names = tuple(option.name for option in options if option.name not in LEFT_UNSAID)
    form = op, type_of(op, dst), type_of(op, *sources), names
    old = (dst,) if "MERGING" in names else ()
    active().record(form, (dst,), (*sources, *old, *(() if mask is None else masks(op, mask))), scalar=scalar)


def exp_sub(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, layout: RegLayout = RegLayout.ZERO) -> None:
    """dst = exp(a - b), in float32. Of float16 sources it reads the even or the odd elements."""
    _convert("exp_sub", dst, (a, b), mask, layout)


def muls_cast(dst: RegTensor, src: RegTensor, scalar: Any, mask: MaskReg, layout: RegLayout = RegLayout.ZERO) -> None:
    _convert("muls_cast", dst, (src,), mask, layout, scalar=(scalar, float32))


def cast(dst: RegTensor, src: RegTensor, mask: MaskReg, trait: CastTrait = _DEFAULT_TRAIT) -> None:
    """One element for each wide lane; the mask is read at the source's width."""
    _convert("cast", dst, (src,), mask, *trait)


def truncate(dst: RegTensor, src: RegTensor, mask: MaskReg, round_mode: RoundMode = RoundMode.CAST_RINT) -> None:
    """Rounds floats to whole numbers."""
    _lanewise("truncate", dst, (src,), mask, names=(RoundMode(round_mode).name,))


def compare(dst: MaskReg, a: RegTensor, b: RegTensor, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ) -> None:
    form = "compare", type_of("compare", a, b), None, (CMPMODE(mode).name,)
    active().record(form, masks("compare", dst), (a, b, *masks("compare", mask)))


def compares(dst: MaskReg, src: RegTensor, scalar: Any, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ) -> None:
    dtype = type_of("compares", src)
    form = "compares", dtype, None, (CMPMODE(mode).name,)
    active().record(form, masks("compares", dst), (src, *masks("compares", mask)), scalar=(scalar, dtype))


def select(dst: Register, a: Register, b: Register, mask: MaskReg) -> None:
    """Takes a where the mask is on, and b elsewhere."""
    if type(dst) is MaskReg:
        active().record(("mask_select",), (dst,), masks("select", a, b, mask))
    else:
        _lanewise("select", dst, (a, b), mask)


def move(dst: Register, src: Register, mask: MaskReg | None = None) -> None:
    """Lanes that are off keep their value in a vector register, and become 0 in a mask register."""
    if type(dst) is MaskReg:
        active().record(("mask_move",), (dst,), masks("move", src) if mask is None else masks("move", src, mask))
    elif mask is None:
        active().record(("move", type_of("move", dst, src)), (dst,), (src,))
    else:
        _lanewise("move", dst, (src,), mask, MaskMergeMode.MERGING)


def duplicate(dst: RegTensor, value: Any, mask: MaskReg | None = None, mode: MaskMergeMode = ZEROING) -> None:
    """Fills the lanes with a number, or with the first element of another register."""
    if isinstance(value, Register):
        _lanewise("duplicate", dst, (value,), masks("duplicate", mask)[0], mode, ("BROADCAST",))
    elif mask is None:
        dtype = type_of("duplicate", dst)
        active().record(("duplicate", dtype), (dst,), (), scalar=(value, dtype))
    else:
        _lanewise("duplicate", dst, (), mask, mode, scalar=_number("duplicate", value))


def arange(dst: RegTensor, start: Any, order: IndexOrder = IndexOrder.INCREASE_ORDER) -> None:
    dtype = type_of("arange", dst)
    active().record(("arange", dtype, None, (order.name,)), (dst,), (), scalar=(start, dtype))


def reduce(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """The result goes to lane 0. MAX and MIN put its index, as raw bits, in lane 1."""
    _convert("reduce", dst, (src,), mask, ReduceType(kind))


def reduce_data_block(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """One result for each 32-byte block, in lanes 0 to 7."""
    _convert("reduce_data_block", dst, (src,), mask, ReduceType(kind))


def pair_reduce_elem(dst: RegTensor, src: RegTensor, mask: MaskReg) -> None:
    _convert("pair_reduce_elem", dst, (src,), mask, ReduceType.SUM)


def _shuffle(op: str, registers: tuple[Register, ...], dtype: Any) -> None:
    if type(registers[0]) is not MaskReg:
        active().record((op, type_of(op, *registers)), registers[:2], registers[2:])
    elif dtype is None:
        raise TypeError(f"reg.{op} of mask registers needs the dtype whose lanes they govern")
    else:
        active().record((f"mask_{op}", as_dtype(dtype)), masks(op, *registers)[:2], registers[2:])


def interleave(dst0: Register, dst1: Register, a: Register, b: Register, dtype: Any = None) -> None:
    _shuffle("interleave", (dst0, dst1, a, b), dtype)


def de_interleave(dst0: Register, dst1: Register, a: Register, b: Register, dtype: Any = None) -> None:
    _shuffle("de_interleave", (dst0, dst1, a, b), dtype)


def _repack(op: str, dst: Any, src: Any, part: HighLowPart) -> None:
    if type(dst) is MaskReg:
        active().record((f"mask_{op}", None, None, (part.name,)), (dst,), masks(op, src))
    else:
        _convert(op, dst, (src,), None, part)


def pack(dst: Register, src: Register, part: HighLowPart = HighLowPart.LOWEST) -> None:
    """The low half of each source element goes to one half of the destination."""
    _repack("pack", dst, src, part)


def unpack(dst: Register, src: Register, part: HighLowPart = HighLowPart.LOWEST) -> None:
    """Widens the elements in one half of the source."""
    _repack("unpack", dst, src, part)


def squeeze(dst: RegTensor, src: RegTensor, mask: MaskReg, store: GatherMaskMode = GatherMaskMode.NO_STORE_REG) -> None:
    """Packs the lanes that are on. With STORE_REG, a `store_unalign` with no count then stores exactly those."""
    _lanewise("squeeze", dst, (src,), mask, names=(store.name,))


def unsqueeze(dst: RegTensor, mask: MaskReg) -> None:
    """Each lane gets the number of lanes before it that are on."""
    _lanewise("unsqueeze", dst, (), mask)


def histograms(
    dst: RegTensor,
    src: RegTensor,
    mask: MaskReg,
    bins: HistogramsBinType = HistogramsBinType.BIN0,
    kind: HistogramsType = HistogramsType.FREQUENCY,
) -> None:
    form = "histograms", type_of("histograms", dst), type_of("histograms", src), (bins.name, kind.name)
    active().record(form, (dst,), (src, dst, *masks("histograms", mask)))


def clear_spr(spr: object = None) -> None:
    """Zeroes the AR register."""
    core = current()
    core.require_arch("3510", "clear_spr")
    if core.function is None:
        clear_ar(core)
    else:
        active().record(("clear_spr",), (), ())


def create_mask(dtype: Any, pattern: MaskPattern = MaskPattern.ALL) -> MaskReg:
    mask = MaskReg()
    active().record(("create_mask", as_dtype(dtype), None, (MaskPattern(pattern).name,)), (mask,), ())
    return mask


def update_mask(dtype: Any, count: Count | Number) -> MaskReg:
    """Switches on the first `count` lanes, at most all. A Count then goes down by one register's worth."""
    mask, dtype = MaskReg(), as_dtype(dtype)
    if type(count) is Count:
        active().record(("update_mask", dtype), (mask,), (), count=dtype.size, counter=count, advance=-lanes(dtype))
    else:
        active().record(("update_mask", dtype), (mask,), (), count=np.maximum(offset_value(count), 0) * dtype.size)
    return mask


def move_mask(dtype: Any) -> MaskReg:
    """The mask that `set_vector_mask` left, for lanes of this type."""
    mask = MaskReg()
    active().record(("move_mask", as_dtype(dtype), None, (f"{current().registers.mask:x}",)), (mask,), ())
    return mask


def mask_gen_with_reg_tensor(dst: MaskReg, src: RegTensor, offset: int) -> None:
    op = "mask_gen_with_reg_tensor"
    active().record((op, type_of(op, src), None, (str(int(offset)),)), masks(op, dst), (src,))
