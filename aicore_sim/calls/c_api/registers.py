"""The C API's calls on registers. A mode that `Reg::` takes as a template argument is part of the name here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from aicore_sim.calls.c_api.names import COMPARISONS, ROUNDINGS, TYPES
from aicore_sim.calls.declare import Function, Options, adapter, spell
from aicore_sim.calls.parameters import Cpp, Int16
from aicore_sim.calls.reg import arithmetic, conversions, lanes, masks
from aicore_sim.calls.reg.declare import ELEMENT, HIDDEN, NAMESPACE, ON_MASKS, Mask, Other, Recorded, recorded
from aicore_sim.calls.reg.families import Binary, Unary, WithScalar
from aicore_sim.calls.reg.intrinsics import of_width
from aicore_sim.isa.enums import ReduceType, RoundMode
from aicore_sim.lowering.reg.operands import RegTensor
from aicore_sim.lowering.reg.options import (
    GatherMaskMode,
    HighLowPart,
    HistogramsBinType,
    HistogramsType,
    IndexOrder,
    RegLayout,
)


def spelling(form: Any = None, retype: Mapping[str, Any] | None = None, number: str = "", **fixed: Any) -> Options:
    """``number`` is the C++ type of the call's scalar. The parameters in ``fixed`` are left out."""
    scalars = dict.fromkeys(("scalar", "value", "start"), Annotated[Any, Cpp(number)]) if number else {}
    hidden = dict.fromkeys(("mode", *fixed), HIDDEN)
    options = recorded("", number, namespace="", retype={**hidden, **scalars, **(retype or {})}, fixed=fixed)
    return options | {"forms": [form]} if form else options


def _name(function: Function, names: str, *how: Any, **fixed: Any) -> None:
    spell(function, *(f"asc_{name}" for name in names.split()), **spelling(*how, **fixed))


def _on_bits(function: Function, names: str, **fixed: Any) -> None:
    """For the calls that only move bits, which the C API also takes for floats."""

    @adapter(function, *(f"asc_{name}" for name in names.split()), **spelling(function, **fixed))
    def reinterpreted(*registers: Any, **modes: Any) -> None:
        function(*(r.reinterpret_cast(r.dtype.unsigned) if type(r) is RegTensor else r for r in registers), **modes)


_each: Any
for _each in (
    *(arithmetic.abs, arithmetic.neg, arithmetic.relu, arithmetic.exp, arithmetic.ln, arithmetic.sqrt, arithmetic.not_),
    *(arithmetic.add, arithmetic.sub, arithmetic.mul, arithmetic.div, arithmetic.max, arithmetic.min, arithmetic.xor),
    *(arithmetic.prelu, arithmetic.abs_sub, arithmetic.mull, lanes.select, lanes.unsqueeze),
):
    _name(_each, _each.__name__.rstrip("_"))
for _each in (arithmetic.not_, arithmetic.and_, arithmetic.or_, arithmetic.xor, lanes.select):
    _name(_each, _each.__name__.rstrip("_"), None, ON_MASKS)
for _each in (arithmetic.adds, arithmetic.muls, arithmetic.maxs, arithmetic.mins):
    _name(_each, f"{_each.__name__[:-1]}_scalar", None, None, ELEMENT)
for _each, _word in ((arithmetic.add_c, "add"), (arithmetic.sub_c, "sub")):
    _name(_each, _word, carry_in=None)
    _name(_each, f"{_word}c", None, {"carry_in": Mask})
_on_bits(arithmetic.and_, "and")
_on_bits(arithmetic.or_, "or")
_name(arithmetic.mul_dst_add, "madd", Binary)
_name(arithmetic.leaky_relu, "leakyrelu", None, None, ELEMENT)
_name(arithmetic.axpy, "axpy", WithScalar, None, ELEMENT)
_name(arithmetic.shift_left, "shiftleft", arithmetic.shift_form)
_name(arithmetic.shift_right, "shiftright", arithmetic.shift_form)
_name(arithmetic.shift_lefts, "shiftleft_scalar", None, None, "int16_t")
_name(arithmetic.shift_rights, "shiftright_scalar", None, None, "int16_t")

for _word, _mode in COMPARISONS.items():
    spell(lanes.compare, _word, **spelling(mode=_mode))
    spell(lanes.compares, f"{_word}_scalar", **spelling(None, None, ELEMENT, mode=_mode))
_name(lanes.move, "copy", Unary)
_name(lanes.move, "copy", None, ON_MASKS)
_name(masks.mask_gen_with_reg_tensor, "copy", None, {"offset": Int16})
adapter(lanes.duplicate, "asc_duplicate", **spelling(Unary))(lanes.broadcast)
_name(lanes.duplicate, "duplicate_scalar", lanes.fill_form, None, ELEMENT)
_name(lanes.duplicate, "duplicate_scalar", lanes.masked_fill_form, {"return": Recorded}, ELEMENT)
_name(lanes.arange, "arange", None, None, ELEMENT, order=IndexOrder.INCREASE_ORDER)
_name(lanes.arange, "arange_descend", None, None, ELEMENT, order=IndexOrder.DECREASE_ORDER)
_on_bits(lanes.squeeze, "squeeze", store=GatherMaskMode.NO_STORE_REG)
_on_bits(lanes.squeeze, "squeeze_v2 squeeze_with_status", store=GatherMaskMode.STORE_REG)
for _each, _word in ((lanes.interleave, "intlv"), (lanes.de_interleave, "deintlv")):
    _name(_each, _word)
    for _bits in (8, 16, 32):
        _name(_each, f"{_word}_b{_bits}", None, ON_MASKS, dtype=f"uint{_bits}")
for _kind in (ReduceType.SUM, ReduceType.MAX, ReduceType.MIN):
    _name(lanes.reduce, f"reduce_{_kind.name.lower()}", Unary, {"src": Other}, kind=_kind)
    _name(lanes.reduce_data_block, f"reduce_{_kind.name.lower()}_datablock", Unary, {"src": Other}, kind=_kind)
_name(lanes.pair_reduce_elem, "pair_reduce_sum", Unary)
for _bins in HistogramsBinType:
    _name(lanes.histograms, f"frequency_histogram_bin{_bins:d}", bins=_bins, kind=HistogramsType.FREQUENCY)
    _name(lanes.histograms, f"cumulative_histogram_bin{_bins:d}", bins=_bins, kind=HistogramsType.ACCUMULATE)
_name(masks.clear_spr, "clear_ar_spr", spr=None)
for _bits in (16, 32):
    spell(masks.move_mask, f"asc_get_mask_spr_b{_bits}", **of_width(_bits, masks.MADE, {}))
spell(masks.get_spr, "asc_get_ar_spr", "asc_get_squeeze_status", namespace="", retype={"spr": HIDDEN})

for _suffix, _layout in (("", RegLayout.ZERO), ("_v2", RegLayout.ONE)):
    _name(conversions.exp_sub, f"exp_sub{_suffix}", conversions.exp_sub_form, layout=_layout)
    _name(conversions.muls_cast, f"muls{_suffix}", None, None, "float", layout=_layout)
for _each, _words, _part in (
    (conversions.pack, "pack pack_to_low", HighLowPart.LOWEST),
    (conversions.pack, "pack_v2 pack_to_high", HighLowPart.HIGHEST),
    (conversions.unpack, "unpack_lower", HighLowPart.LOWEST),
    (conversions.unpack, "unpack_upper", HighLowPart.HIGHEST),
):
    _name(_each, _words, part=_part)
    _name(_each, _words, None, ON_MASKS, part=_part)
for _word in ("rint", "round", "floor", "ceil", "trunc"):
    _name(conversions.truncate, _word, Unary, round_mode=RoundMode[f"CAST_{_word.upper()}"])


def _cast(dst: RegTensor, src: RegTensor, mask: Any, modes: tuple[str, ...]) -> None:
    conversions.convert("cast", dst, (src,), mask, *modes)


def _casts(source: str, to: str, roundings: list[str], saturates: bool, layouts: list[str]) -> None:
    """A name says the types, the rounding, whether it saturates, and then the layout, as a version from 2."""
    retype = {
        "dst": Annotated[RegTensor, Cpp(f"::{NAMESPACE}::RegTensor<{TYPES[to][1]}>&")],
        "src": Annotated[RegTensor, Cpp(f"const ::{NAMESPACE}::RegTensor<{TYPES[source][1]}>&")],
        "return": type(None),
    }
    typed = spelling(Unary, retype)
    for rounding in [each for each in roundings if each in ROUNDINGS] or ["UNKNOWN"]:
        for saturation, word in (("NO_SAT", ""), ("SAT", "_sat")) if saturates else (("UNKNOWN", ""),):
            for version, layout in enumerate(layouts or ["UNKNOWN"], start=1):
                name = f"asc_{TYPES[source][0]}2{TYPES[to][0]}{ROUNDINGS.get(rounding, '')}{word}"
                fixed: Options = {"fixed": {"modes": (layout, saturation, "ZEROING", rounding)}}
                adapter(conversions.cast, name + f"_v{version}" * (version > 1), **typed | fixed)(_cast)


for (_source, _to), _needs in conversions.CASTS.items():
    if _source.name in TYPES and _to.name in TYPES:
        _casts(_source.name, _to.name, *_needs, conversions.layouts(_source, _to))
