"""Comparing, selecting and filling lanes, moving them about, and reducing them."""

from __future__ import annotations

from typing import Annotated, Any

from aicore_sim.calls.declare import adapter, spell
from aicore_sim.calls.parameters import Cpp, DtypeT, PythonOnly, Template
from aicore_sim.calls.reg.conversions import convert
from aicore_sim.calls.reg.declare import (
    ANY_TYPE,
    BYTES,
    ELEMENT,
    HIDDEN,
    LONGS,
    ON_MASKS,
    REALS,
    ZEROING,
    AnyDst,
    AnySrc,
    Dst,
    Mask,
    MaskDst,
    Merge,
    Other,
    Recorded,
    Scalar,
    Src,
    instruction,
    masks,
    recorded,
    sized,
    taking,
    type_of,
)
from aicore_sim.calls.reg.families import Unary, lanewise, number
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.enums import CMPMODE, ReduceType
from aicore_sim.lowering.reg.forms import RULES, Objection, Rule, Use
from aicore_sim.lowering.reg.operands import MaskReg, Register, RegTensor
from aicore_sim.lowering.reg.options import (
    GatherMaskMode,
    HighLowPart,
    HistogramsBinType,
    HistogramsType,
    IndexOrder,
    MaskMergeMode,
    PairReduce,
)
from aicore_sim.lowering.reg.trace import active

__all__ = [
    "arange", "compare", "compares", "de_interleave", "duplicate", "histograms", "interleave", "move",
    "pair_reduce_elem", "reduce", "reduce_data_block", "select", "squeeze", "unsqueeze",
]  # fmt: skip


@instruction("Compare", recorded("T mode"), Rule(taking(REALS)))
def compare(dst: MaskDst, a: Src, b: Src, mask: Mask, mode: Template[CMPMODE] = CMPMODE.EQ) -> Recorded:
    """Switches on the lanes that are on in ``mask``, and for which the comparison holds."""
    form = "compare", type_of("compare", a, b), None, (CMPMODE(mode).name,)
    active().record(form, masks("compare", dst), (a, b, *masks("compare", mask)))


@instruction("Compares CompareScalar", recorded("T mode R", ELEMENT), Rule(taking(REALS)))
def compares(dst: MaskDst, src: Src, scalar: Scalar, mask: Mask, mode: Template[CMPMODE] = CMPMODE.EQ) -> Recorded:
    """Compares each lane with one number."""
    dtype = type_of("compares", src)
    form = "compares", dtype, None, (CMPMODE(mode).name,)
    active().record(form, masks("compares", dst), (src, *masks("compares", mask)), scalar=(scalar, dtype))


@instruction("Select", recorded("T"))
def select(dst: AnyDst, a: AnySrc, b: AnySrc, mask: Mask) -> Recorded:
    """Takes ``a`` where the mask is on, and ``b`` elsewhere. It also selects between masks."""
    lanewise("select", dst, (a, b), mask)


def _move_form(dst: Dst, src: Src, mask: Mask, mode: Merge = MaskMergeMode.MERGING) -> Recorded: ...


def _merging_only(use: Use) -> Objection | None:
    return ("MaskMergeMode::ZEROING", "use MERGING, or Select with zeros") if "ZEROING" in use.modes else None


@instruction(
    "Move Copy",
    recorded("T", retype={"mask": HIDDEN}),
    Rule(taking(REALS), ANY_TYPE, merges=True, check=_merging_only),
)
def move(dst: AnyDst, src: AnySrc, mask: Annotated[Mask, Cpp(default="")] | None = None) -> Recorded:
    """Copies a register. Lanes that are off keep their value in a vector register, and become 0 in a mask register."""
    if type(dst) is MaskReg:
        active().record(("mask_move",), (dst,), masks("move", src) if mask is None else masks("move", src, mask))
    elif mask is None:
        active().record(("move", type_of("move", dst, src)), (dst,), (src,))
    else:
        lanewise("move", dst, (src,), mask, MaskMergeMode.MERGING)


spell(select, "Select", "MaskSel", **recorded(retype=ON_MASKS))
spell(move, "Move", "Copy", **recorded("T mode", forms=[_move_form]))
spell(move, "Move", "MaskMov", **recorded(retype=ON_MASKS))


def fill_form(dst: Dst, value: Scalar) -> Recorded: ...
def masked_fill_form(
    dst: Dst, value: Scalar, mask: Mask, mode: Merge = ZEROING
) -> Annotated[None, Cpp("::aicore::vf::IfNumber<N, R>")]: ...


@instruction("Duplicate", recorded("T mode N", ELEMENT, forms=[fill_form, masked_fill_form]), Rule(merges=True))
def duplicate(dst: RegTensor, value: Any, mask: MaskReg | None = None, mode: MaskMergeMode = ZEROING) -> None:
    """Fills the lanes with a number, or with the first element of another register."""
    if isinstance(value, Register):
        lanewise("duplicate", dst, (value,), masks("duplicate", mask)[0], mode, ("BROADCAST",))
    elif mask is None:
        dtype = type_of("duplicate", dst)
        active().record(("duplicate", dtype), (dst,), (), scalar=(value, dtype))
    else:
        lanewise("duplicate", dst, (), mask, mode, scalar=number("duplicate", value))


@adapter(duplicate, "Duplicate", **recorded("T part mode"))
def broadcast(
    dst: Dst, src: Src, mask: Mask, part: Template[HighLowPart] = HighLowPart.LOWEST, mode: Merge = ZEROING
) -> Recorded:
    lanewise("duplicate", dst, (src,), mask, mode, ("BROADCAST", *["HIGHEST"] * part))


@instruction("Arange", recorded("T order N", ELEMENT), Rule(taking(dt.FLOATS | dt.SIGNED), dt.INTEGERS))
def arange(dst: Dst, start: Scalar, order: Template[IndexOrder] = IndexOrder.INCREASE_ORDER) -> Recorded:
    """``start``, ``start + 1``, ... from the first lane up, or from the last lane down."""
    dtype = type_of("arange", dst)
    active().record(("arange", dtype, None, (order.name,)), (dst,), (), scalar=(start, dtype))


def _shuffle(op: str, registers: tuple[Register, ...], dtype: Any) -> None:
    if type(registers[0]) is not MaskReg:
        active().record((op, type_of(op, *registers)), registers[:2], registers[2:])
    elif dtype is None:
        raise TypeError(f"reg.{op} of mask registers needs the dtype whose lanes they govern")
    else:
        active().record((f"mask_{op}", dt.as_dtype(dtype)), masks(op, *registers)[:2], registers[2:])


def _wide_in_pairs(use: Use) -> Objection | None:
    if use.results[0].kind.size == 8 and use.results[0].width == 1:
        return "64-bit elements in single registers", "use RegTraitNumTwo, or move their 32-bit halves"
    return None


@instruction("Interleave", recorded("T"), Rule(check=_wide_in_pairs))
def interleave(dst0: AnyDst, dst1: AnyDst, a: AnySrc, b: AnySrc, dtype: PythonOnly[Any] = None) -> Recorded:
    """Elements of ``a`` and ``b`` in turn. Mask registers need the ``dtype`` whose lanes they govern."""
    _shuffle("interleave", (dst0, dst1, a, b), dtype)


@instruction("DeInterleave", recorded("T"), Rule(check=_wide_in_pairs))
def de_interleave(dst0: AnyDst, dst1: AnyDst, a: AnySrc, b: AnySrc, dtype: PythonOnly[Any] = None) -> Recorded:
    """The even and the odd elements of ``a`` and then ``b``. Mask registers need the ``dtype`` of their lanes."""
    _shuffle("de_interleave", (dst0, dst1, a, b), dtype)


ON_TYPED_MASKS = {**ON_MASKS, "dtype": DtypeT}
spell(interleave, "Interleave", "MaskInterleave", **recorded(retype=ON_TYPED_MASKS))
spell(de_interleave, "DeInterleave", "MaskDeInterleave", **recorded(retype=ON_TYPED_MASKS))
RULES["mask_interleave"] = RULES["mask_de_interleave"] = Rule(sized(1, 2, 4), ANY_TYPE)


@instruction("Squeeze GatherMask", recorded("T store"), Rule(taking(dt.FLOATS | dt.INTEGERS - LONGS), ANY_TYPE))
def squeeze(dst: Dst, src: Src, mask: Mask, store: Template[GatherMaskMode] = GatherMaskMode.NO_STORE_REG) -> Recorded:
    """Packs the lanes that are on. With STORE_REG, a `store_unalign` with no count must then store exactly those."""
    lanewise("squeeze", dst, (src,), mask, names=(store.name,))


@instruction("Unsqueeze PrefixSum", recorded("T"), Rule(taking(dt.INTEGERS - LONGS), LONGS))
def unsqueeze(dst: Dst, mask: Mask) -> Recorded:
    """Each lane gets the number of lanes before it that are on."""
    lanewise("unsqueeze", dst, (), mask)


@instruction("Histograms", recorded("T U bins kind S"), Rule(taking({(dt.uint8, dt.uint16)}), {dt.uint16}))
def histograms(
    dst: Dst,
    src: Other,
    mask: Mask,
    bins: Template[HistogramsBinType] = HistogramsBinType.BIN0,
    kind: Template[HistogramsType] = HistogramsType.FREQUENCY,
) -> Recorded:
    """Adds to ``dst`` how often each of the lower or upper 128 byte values occurs, or it or a smaller one does."""
    form = "histograms", type_of("histograms", dst), type_of("histograms", src), (bins.name, kind.name)
    active().record(form, (dst,), (src, dst, *masks("histograms", mask)))


def _reduce_form(
    dst: Dst, src: Other, mask: Mask, kind: Template[ReduceType] = ReduceType.SUM, mode: Merge = ZEROING
) -> Recorded: ...


def _sum_widens(use: Use) -> Objection | None:
    source, widens = use.form.source, use.form.source is not use.form.dtype
    if "SUM" not in use.modes and widens:
        return "two types for a maximum or minimum", f"give it a destination of {source}"
    if "SUM" in use.modes and not widens and source in (dt.int16, dt.uint16):
        return f"a sum in {source}", "give it a 32-bit destination"
    return None


_REDUCED = dt.FLOATS | dt.INTEGERS - BYTES
_WIDENED = {(dt.int16, dt.int32), (dt.uint16, dt.uint32)}
_REDUCTION = recorded("kind T U mode", forms=[_reduce_form])


@instruction("Reduce", _REDUCTION, Rule(taking(_REDUCED | _WIDENED), _REDUCED, check=_sum_widens))
def reduce(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """The sum, maximum or minimum goes to lane 0. MAX and MIN put its index, as raw bits, in lane 1."""
    convert("reduce", dst, (src,), mask, ReduceType(kind).name)


@instruction("ReduceDataBlock", _REDUCTION, Rule(taking(_REDUCED - LONGS | _WIDENED), _REDUCED - LONGS))
def reduce_data_block(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """One result for each 32-byte block, in lanes 0 to 7."""
    convert("reduce_data_block", dst, (src,), mask, ReduceType(kind).name)


_PAIRS = recorded(
    "kind T mode",
    forms=[_reduce_form],
    retype={"src": Src, "kind": Annotated[Template[PairReduce], Cpp(default="PairReduce::SUM")]},
)


@instruction("PairReduceElem", _PAIRS, Rule(taking(dt.FLOATS)))
def pair_reduce_elem(dst: RegTensor, src: RegTensor, mask: MaskReg) -> None:
    """The sum of each pair of neighbours, in the lower half of the lanes."""
    convert("pair_reduce_elem", dst, (src,), mask, "SUM")


_ONE_TYPE = {"src": Src, "mode": Annotated[Merge, Cpp(default="")]}
spell(reduce_data_block, "ReduceDataBlock", **recorded("kind T mode", forms=[_reduce_form], retype=_ONE_TYPE))
spell(reduce, "ReduceSum", **recorded("T U mode", forms=[Unary], retype={"src": Other}))
spell(pair_reduce_elem, "PairReduceSum", **recorded("T mode", forms=[Unary]))
for _kind in ReduceType.SUM, ReduceType.MAX, ReduceType.MIN:
    _old = recorded("T mode", forms=[Unary], fixed={"kind": _kind})
    spell(reduce_data_block, f"Reduce{_kind.name.title()}WithDataBlock", **_old)
    if _kind != ReduceType.SUM:
        spell(reduce, f"Reduce{_kind.name.title()}", **_old)
