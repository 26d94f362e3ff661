"""The C API's loads and stores of registers. The name says the distribution, and the pointer its element size."""

from __future__ import annotations

from typing import Annotated, Any

from aicore_sim.calls.c_api.registers import spelling
from aicore_sim.calls.declare import Function, adapter, spell
from aicore_sim.calls.parameters import Cpp
from aicore_sim.calls.reg import transfers
from aicore_sim.calls.reg.declare import HIDDEN, Dst, Mask, Other, Recorded, Src, Stream
from aicore_sim.calls.reg.transfers import AddrReg, At, ByBlocks, ByBytes, ByElements, Elements, Moving, Whole
from aicore_sim.lowering.core import current
from aicore_sim.lowering.reg.operands import MaskReg
from aicore_sim.lowering.reg.options import LoadDist, MaskDist, StoreDist
from aicore_sim.lowering.reg.trace import Cursor

_Elements = Annotated[Any, Cpp("::aicore::vf::Offset<0>")]
_Bytes = Annotated[Any, Cpp("::aicore::vf::Offset<1>")]
_Blocks = Annotated[Any, Cpp("::aicore::vf::Offset<32>")]


def _dist(kind: type[LoadDist | StoreDist], family: str, arguments: tuple[Any, ...]) -> Any:
    dtype = next(each.dtype for each in arguments if isinstance(each, Cursor))
    for name in (f"DIST_{family}", f"DIST_{family}_B{8 * dtype.size}"):
        if name in kind.__members__:
            return kind[name]
    current().fail("unsupported", f"this load or store has no form for {dtype}", fix="reinterpret the pointer")


def _load(*arguments: Any, family: str) -> None:
    transfers.load_align(*arguments, dist=_dist(LoadDist, family, arguments))


def _store(*arguments: Any, family: str) -> None:
    if type(arguments[-1]) is not MaskReg:  # these ignore their mask, so any will do
        unwritten = MaskReg()
        unwritten.name = -1
        arguments += (unwritten,)
    transfers.store_align(*arguments, dist=_dist(StoreDist, family, arguments))


def _placed(function: Function, target: Function, word: str, form: Function, retype: Any, **fixed: Any) -> None:
    """At a pointer, with or without an offset; and, as ``_postupdate``, at one that then moves on."""
    pointer = "src" if function is transfers.load_align else "dst"
    offset, advance = (
        (_Bytes | AddrReg | None, ByBytes)
        if form in (transfers.mask_load_form, transfers.mask_store_form)
        else (_Blocks, ByBlocks)
        if form in (transfers.strided_load_form, transfers.strided_store_form)
        else (_Elements | AddrReg | None, ByElements)
    )
    name, mark, version = f"asc_{function.__name__.replace('_', '')}{word}".partition("_v")
    retype = {"dist": HIDDEN, "copies": HIDDEN, **retype}
    adapter(function, name + mark + version, **spelling(form, retype | {"by": offset}, **fixed))(target)
    moves = spelling(form, retype | {"by": advance, pointer: Moving}, **fixed)
    adapter(function, f"{name}_postupdate{mark}{version}", **moves)(target)


_LOADS = {
    "NORM": [""],
    "BRC": ["_brc", "_brc_elem"],
    "BLK": ["_brc_v2", "_brc_datablock"],
    "E2B": ["_brc_v3", "_brc_elem2datablock"],
    "US": ["_upsample"],
    "DS": ["_downsample"],
    "UNPACK": ["_unpack"],
    "UNPACK4": ["_unpack_v2", "_unpack4"],
    "DINTLV": ["_deintlv"],
}
_STORES = {
    "NORM": [""],
    "PACK": ["_pack"],
    "PACK4_B32": ["_pack_v2", "_pack_quarter"],
    "FIRST_ELEMENT": ["_1st"],
    "INTLV": ["_intlv"],
}
_load_align, _store_align = transfers.load_align, transfers.store_align
for _family, _words in _LOADS.items():
    for _word in _words:
        _second = {"second": Dst if _family == "DINTLV" else HIDDEN}
        _placed(_load_align, _load, _word, transfers.load_form, _second, family=_family)
for _family, _words in _STORES.items():
    for _word in _words:
        _second = {"second": Src if _family == "INTLV" else HIDDEN}
        _second |= {"mask": HIDDEN} if _family in ("INTLV", "FIRST_ELEMENT") else {}
        _placed(_store_align, _store, _word, transfers.store_form, _second, family=_family)
for _word, _dist_of_mask in (
    ("", MaskDist.DIST_NORM),
    ("_upsample", MaskDist.DIST_US),
    ("_downsample", MaskDist.DIST_DS),
):
    _placed(_load_align, _load_align, _word, transfers.mask_load_form, {}, dist=_dist_of_mask)
for _word, _dist_of_mask in (("", MaskDist.DIST_NORM), ("_pack", MaskDist.DIST_PACK)):
    _placed(_store_align, _store_align, _word, transfers.mask_store_form, {}, dist=_dist_of_mask)
_placed(_load_align, _load_align, "", transfers.strided_load_form, {})
_placed(_store_align, _store_align, "", transfers.strided_store_form, {})


# Here an unaligned store names its stream before its source.
def _counted_form(dst: Moving, stream: Stream, src: Src, count: Elements) -> Recorded: ...
def _squeezed_form(dst: At, stream: Stream, src: Src) -> Recorded: ...
def _offset_form(dst: At, stream: Stream, src: Src, by: AddrReg, count: Whole) -> Recorded: ...
def _old_scatter_form(src: Src, dst: At, index: Other, mask: Mask) -> Recorded: ...
def _mask_form(dst: Moving, stream: Stream, src: Mask, by: transfers.MaskBytes) -> None: ...


def _store_in_place(dst: At, stream: Stream, src: Src) -> None:
    transfers.store_by_offset(dst, src, stream, None, None)


_form: Function
_NO_POST = {"post": HIDDEN}
spell(transfers.load_unalign_pre, "asc_loadunalign_pre", **spelling(transfers.pre_form))
spell(transfers.load_unalign, "asc_loadunalign", **spelling(transfers.unaligned_load_form))
for _form in (transfers.moving_load_form, transfers.offset_load_form):
    spell(transfers.load_unalign, "asc_loadunalign_postupdate", **spelling(_form, _NO_POST))
for _form in (_counted_form, _squeezed_form, _mask_form):
    spell(transfers.store_unalign, "asc_storeunalign_postupdate", **spelling(_form))
adapter(transfers.store_unalign, "asc_storeunalign_postupdate", **spelling(_offset_form))(_store_in_place)
adapter(transfers.store_unalign, "asc_storeunalign", **spelling(_counted_form, {"dst": At}))(_store_in_place)
_post = transfers.store_unalign_post
spell(_post, "asc_storeunalign_post", **spelling(transfers.post_form, {"by": _Elements | AddrReg | None}))
spell(_post, "asc_storeunalign_post_postupdate", **spelling(transfers.moving_post_form, _NO_POST))

spell(transfers.gather, "asc_gather", **spelling(transfers.gather_form))
spell(transfers.gather, "asc_gather", **spelling(transfers.register_gather_form))
spell(transfers.gather_b, "asc_gather_datablock", **spelling())
spell(transfers.scatter, "asc_scatter", **spelling())
spell(transfers.scatter, "asc_scatter", **spelling(_old_scatter_form))
