"""Conversions between the element types of registers."""

from __future__ import annotations

from typing import Annotated, Any

from aicore_sim.calls.declare import adapter, spell
from aicore_sim.calls.parameters import Cpp, Template
from aicore_sim.calls.reg.declare import (
    NAMESPACE,
    ON_MASKS,
    ZEROING,
    AnyDst,
    Dst,
    Mask,
    Merge,
    Other,
    Recorded,
    Scalar,
    Src,
    instruction,
    masks,
    recorded,
    taking,
    type_of,
)
from aicore_sim.calls.reg.families import lanewise
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.lowering.reg.forms import Objection, Rule, Use
from aicore_sim.lowering.reg.operands import MaskReg, Register, RegTensor
from aicore_sim.lowering.reg.options import CastTrait, HighLowPart, MaskMergeMode, RegLayout, SatMode
from aicore_sim.lowering.reg.trace import active

__all__ = ["cast", "exp_sub", "muls_cast", "pack", "truncate", "unpack"]

_FIVE = "RINT ROUND FLOOR CEIL TRUNC"
# The manual's tables 6 to 9 of Reg::Cast. Each row gives a source's destinations, with the roundings that they need,
# if any, and whether they need a saturation mode. The headers read NONE as RINT where it is listed.
_ROWS = (
    ("int4", "int16 float16 bfloat16", "", False),
    ("int8", "int16 int32 float16", "", False),
    ("uint8", "uint16 uint32 float16", "", False),
    ("float4_e2m1 float4_e1m2 float8_e8m0", "bfloat16", "", False),
    ("hifloat8", "float16 float32", "", False),
    ("float8_e5m2 float8_e4m3fn float16 bfloat16 int16", "float32", "", False),
    ("int16", "int32 uint32", "", False),
    ("uint16", "uint32", "", False),
    ("int32", "int64", "", False),
    ("bfloat16", "float8_e8m0", "", False),
    ("int16", "int4 uint8", "", True),
    ("uint16", "uint8", "", True),
    ("int32 uint32", "uint8 int16 uint16", "", True),
    ("int64", "int32", "", True),
    ("int16", "float16", f"{_FIVE} NONE", False),
    ("int32", "float32", f"{_FIVE} NONE", False),
    ("int64", "float32", _FIVE, False),
    ("float16", "bfloat16 int32", _FIVE, False),
    ("bfloat16", "float4_e2m1 float4_e1m2", _FIVE, False),
    ("float16", "int4 int8 uint8", f"{_FIVE} NONE", True),
    ("float16", "int16", _FIVE, True),
    ("bfloat16", "float16 int32", _FIVE, True),
    ("float32", "bfloat16 int16 int32 int64", _FIVE, True),
    ("float32", "float16", f"{_FIVE} ODD NONE", True),
    ("float32", "float8_e5m2 float8_e4m3fn", "RINT", True),
    ("float16 float32", "hifloat8", "ROUND HYBRID", True),
)
CASTS = {
    (element_type(source), element_type(to)): ([f"CAST_{name}" for name in roundings.split()], saturates)
    for sources, destinations, roundings, saturates in _ROWS
    for source in sources.split()
    for to in destinations.split()
}
_LAYOUTS = [layout.name for layout in RegLayout if layout >= 0]
_DEFAULT_TRAIT = CastTrait()


def layouts(source: DataType, to: DataType) -> list[str]:
    """The places for the narrow element in a wide lane. A 4-bit type takes one of four bytes."""
    narrow, wide = sorted((source.bits, to.bits))
    return _LAYOUTS[: wide // narrow] if wide > narrow else []


def _cast_modes(use: Use) -> Objection | None:
    source, to, modes = use.form.source, use.form.dtype, {*use.modes}
    assert source is not None
    assert to is not None
    roundings, saturates = CASTS[source, to]
    single = all(each.width == 1 for each in (*use.results, *use.operands))
    places = layouts(source, to) * single
    needs = {
        "round mode": roundings,
        "layout": places[:1] if "MERGING" in modes else places,
        "saturation mode": ["SAT", "NO_SAT"] * (saturates and "ANY_SAT" not in modes),
        "merge mode": ["ZEROING", *["MERGING"] * (4 not in (source.bits, to.bits))],
    }
    for what, legal in needs.items():
        if legal and modes.isdisjoint(legal):
            return f"this {what} from {source} to {to}", f"give its trait {' or '.join(legal)}"
    return None


def convert(
    op: str, dst: RegTensor, sources: tuple[RegTensor, ...], mask: MaskReg | None, *modes: str, scalar: Any = None
) -> None:
    form = op, type_of(op, dst), type_of(op, *sources), modes
    old = (dst,) if "MERGING" in modes else ()
    active().record(form, (dst,), (*sources, *old, *(() if mask is None else masks(op, mask))), scalar=scalar)


@instruction("", {}, Rule(taking(CASTS.keys()), merges=True, check=_cast_modes))
def cast(dst: RegTensor, src: RegTensor, mask: MaskReg, trait: CastTrait = _DEFAULT_TRAIT) -> None:
    """Converts one element for each wide lane. The mask is read at the source's width."""
    layout, sat, merge, rounding = trait
    saturation = "ANY_SAT" if sat == SatMode.UNKNOWN else sat.name
    convert("cast", dst, (src,), mask, layout.name, saturation, merge.name, rounding.name)


def _rounding(value: int) -> str:
    return {mode.value: mode.name for mode in RoundMode}.get(value, "UNKNOWN" if value == 255 else "CAST_HYBRID")


_Trait = Annotated[int, Cpp(f"const ::{NAMESPACE}::CastTrait&", "castTrait", template=True)]


@adapter(cast, "Cast", **recorded("T U trait"))
def _cast(dst: Dst, src: Other, mask: Mask, trait: _Trait) -> Recorded:
    layout, sat, merge = memoryview(trait.to_bytes(4, "little")).cast("b")[:3]
    modes = RegLayout(layout).name, SatMode(sat).name, MaskMergeMode(merge).name, _rounding(trait >> 24)
    convert("cast", dst, (src,), mask, *modes)


def _whole_rounding(use: Use) -> Objection | None:
    legal = [f"CAST_{name}" for name in _FIVE.split()]
    return None if {*use.modes} & {*legal, "CAST_NONE"} else ("this round mode", f"use {' or '.join(legal)}")


@instruction("", {}, Rule(taking(dt.FLOATS | {dt.bfloat16}), check=_whole_rounding))
def truncate(dst: RegTensor, src: RegTensor, mask: MaskReg, round_mode: RoundMode = RoundMode.CAST_RINT) -> None:
    """Rounds floats to whole numbers."""
    lanewise("truncate", dst, (src,), mask, names=(RoundMode(round_mode).name,))


@adapter(truncate, "Truncate", **recorded("T round_mode mode"))
def _truncate(
    dst: Dst, src: Src, mask: Mask, round_mode: Template[RoundMode] = RoundMode.CAST_NONE, mode: Merge = ZEROING
) -> Recorded:
    lanewise("truncate", dst, (src,), mask, mode, (_rounding(round_mode),))


def _even_or_odd(use: Use) -> Objection | None:
    return None if {*use.modes} & {*_LAYOUTS[:2]} else ("this layout", "use RegLayout ZERO or ONE")


Layout = Template[RegLayout]


def exp_sub_form(
    dst: Dst, a: Other, b: Other, mask: Mask, layout: Layout = RegLayout.ZERO, mode: Merge = ZEROING
) -> Recorded: ...


@instruction(
    "ExpSub FusedExpSub",
    recorded("T U layout mode", forms=[exp_sub_form]),
    Rule(taking({dt.float32, (dt.float16, dt.float32)}), check=_even_or_odd),
)
def exp_sub(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, layout: RegLayout = RegLayout.ZERO) -> None:
    """``exp(a - b)``, in float32. Of float16 sources it reads the even or the odd elements."""
    convert("exp_sub", dst, (a, b), mask, layout.name)


@instruction(
    "MulsCast FusedMulsCast",
    recorded("T U N layout", "float"),
    Rule(taking({(dt.float32, dt.float16)}), scalars={dt.float32}, check=_even_or_odd),
)
def muls_cast(dst: Dst, src: Other, scalar: Scalar, mask: Mask, layout: Layout = RegLayout.ZERO) -> Recorded:
    """``src * scalar``, rounded to float16 in the even or the odd elements."""
    convert("muls_cast", dst, (src,), mask, layout.name, scalar=(scalar, dt.float32))


def _repack(op: str, dst: Any, src: Any, part: HighLowPart) -> None:
    if type(dst) is MaskReg:
        active().record((f"mask_{op}", None, None, (part.name,)), (dst,), masks(op, src))
    else:
        convert(op, dst, (src,), None, part.name)


def _integer(signed: bool, bits: int) -> DataType:
    return dt.as_dtype(f"{'' if signed else 'u'}int{bits}")


_Source = Annotated[Register, Cpp("const S&")]
_PACKS = {(_integer(signed, 2 * bits), _integer(False, bits)) for signed in (False, True) for bits in (8, 16, 32)}
_UNPACKS = {(_integer(signed, bits), _integer(signed, 2 * bits)) for signed in (False, True) for bits in (8, 16, 32)}


@instruction("Pack", recorded("T U part"), Rule(taking(_PACKS)))
def pack(dst: AnyDst, src: _Source, part: Template[HighLowPart] = HighLowPart.LOWEST) -> Recorded:
    """The low half of each source element goes to one half of the destination. Masks are packed likewise."""
    _repack("pack", dst, src, part)


@instruction("UnPack", recorded("T U part"), Rule(taking(_UNPACKS), dt.INTEGERS))
def unpack(dst: AnyDst, src: _Source, part: Template[HighLowPart] = HighLowPart.LOWEST) -> Recorded:
    """Widens the elements in one half of the source. Masks are unpacked likewise."""
    _repack("unpack", dst, src, part)


spell(pack, "Pack", "MaskPack", **recorded(retype=ON_MASKS))
spell(unpack, "UnPack", "MaskUnPack", **recorded(retype=ON_MASKS))
