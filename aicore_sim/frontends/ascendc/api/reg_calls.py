"""The C++ of the `Reg::` calls: one row for each overload, under its new name and its old ones.

A row reads ``<template parameters> result (parameters)`` and gives a body. In the body, ``op<X, Y>: a b <- c d``
starts a step with the element types of X and Y, results a and b, and operands c and d; more follows as in
include/aicore/reg_step.h. ``{Enumeration value}`` adds a mode. A type named R must be a vector register.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from aicore_sim.frontends.ascendc.api import reg_intrinsics
from aicore_sim.frontends.ascendc.rows import snake_case


class Overload(NamedTuple):
    names: str
    signature: str
    body: str


_T = "class T = DefaultType"
_TU = f"{_T}, class U = DefaultType"
_MERGE = "MaskMergeMode mode = MaskMergeMode::ZEROING"
_PART = "HighLowPart part = HighLowPart::LOWEST"
_LAYOUT = "RegLayout layout = RegLayout::ZERO"
_TRAIT = "const RegTrait& trait = RegTraitNumOne"
_MOVES = "PostLiteral post = PostLiteral::POST_MODE_UPDATE"
_MASK = "const MaskReg& mask"

_MERGED = ".merging(merges(mode), operand(dst)).mode(algorithm(mode))"
_SCALAR = ".scalar(bits_of<typename R::ActualT>(scalar))"
_IF_MOVING = "if (post == PostLiteral::POST_MODE_UPDATE)"
_LANES = "(256 / sizeof(T) * R::REG_NUM)"


def _masked(op: str, sources: str, more: str = "") -> str:
    return f"{op}<R>: dst <- {sources} {_MERGED}.from(operand(mask)){more};"


def _arithmetic() -> Iterator[Overload]:
    one, two = f"(R& dst, const R& src, {_MASK})", f"(R& dst, const R& a, const R& b, {_MASK})"
    configurable = f"<{_T}, auto mode = MaskMergeMode::ZEROING, class R>"
    plain = f"<{_T}, {_MERGE}, class R>"
    for name in ("Abs", "Relu", "Neg", "Not"):
        yield Overload(name, f"{plain} {one}", _masked(name.lower(), "src"))
    for name in ("Exp", "Sqrt", "Ln", "Log", "Log2", "Log10"):
        yield Overload(name, f"{configurable} {one}", _masked(name.lower(), "src"))
    for names in ("Add", "Sub", "Mul", "Max", "Min", "And", "Or", "Xor", "Prelu", "AbsSub FusedAbsSub"):
        yield Overload(names, f"{plain} {two}", _masked(_op(names), "a b"))
    yield Overload("Div", f"{configurable} {two}", _masked("div", "a b"))
    for names in ("MulAddDst Mula", "MulDstAdd FusedMulDstAdd"):
        yield Overload(names, f"{plain} {two}", f"{_op(names)}<R>: dst <- a b dst mask;")
    with_scalar = f"<{_T}, class N, {_MERGE}, class R> (R& dst, const R& src, N scalar, {_MASK})"
    for name in ("Adds", "Muls", "Maxs", "Mins", "LeakyRelu"):
        yield Overload(name, with_scalar, _masked(_op(name), "src", _SCALAR))
    yield Overload("Axpy", with_scalar, f"axpy<R>: dst <- src dst mask {_SCALAR};")
    for name in ("ShiftLeft", "ShiftRight"):
        by_register = f"<{_TU}, {_MERGE}, class R, class S> (R& dst, const R& src, const S& count, {_MASK})"
        yield Overload(name, by_register, _masked(_op(name), "src count"))
        yield Overload(f"{name}s", with_scalar, _masked(f"{_op(name)}s", "src", ".scalar(bits_of<int16_t>(scalar))"))
    for name in ("Add", "Sub"):
        head, op = f"<{_T}, class R> (MaskReg& carry, R& dst, const R& a, const R& b", f"{name.lower()}_c<R>: carry dst"
        yield Overload(f"{name} {name}CarryOut", f"{head}, {_MASK})", f"{op} <- a b mask;")
        yield Overload(f"{name}C {name}CarryOuts", f"{head}, const MaskReg& in, {_MASK})", f"{op} <- a b in mask;")
    yield Overload(
        "Mull", f"<{_T}, class R> (R& low, R& high, const R& a, const R& b, {_MASK})", "mull<R>: low high <- a b mask;"
    )


def _conversions() -> Iterator[Overload]:
    yield Overload(
        "Cast",
        f"<{_TU}, const CastTrait& trait = castTrait, class R, class S> (R& dst, const S& src, {_MASK})",
        "cast<R, S>: dst <- src {RegLayout trait.layoutMode}{SatMode trait.satMode}"
        ".merging(merges(trait.mrgMode), operand(dst)){RoundMode trait.roundMode}.from(operand(mask));",
    )
    yield Overload(
        "Truncate",
        f"<{_T}, RoundMode rounding = RoundMode::CAST_NONE, {_MERGE}, class R> (R& dst, const R& src, {_MASK})",
        _masked("truncate", "src", "{RoundMode rounding}"),
    )
    yield Overload(
        "ExpSub FusedExpSub",
        f"<{_TU}, {_LAYOUT}, {_MERGE}, class R, class S> (R& dst, const S& a, const S& b, {_MASK})",
        "exp_sub<R, S>: dst <- a b mask {RegLayout layout};",
    )
    yield Overload(
        "MulsCast FusedMulsCast",
        f"<{_TU}, class N, {_LAYOUT}, class R, class S> (R& dst, const S& src, N scalar, {_MASK})",
        "muls_cast<R, S>: dst <- src mask {RegLayout layout}.scalar(bits_of<float>(scalar));",
    )
    for name in ("Pack", "UnPack"):
        op, part = name.lower(), "{HighLowPart part}"
        yield Overload(
            name, f"<{_TU}, {_PART}, class R, class S> (R& dst, const S& src)", f"{op}<R, S>: dst <- src {part};"
        )
        yield Overload(
            f"{name} Mask{name}", f"<{_PART}> (MaskReg& dst, const MaskReg& src)", f"mask_{op}: dst <- src {part};"
        )


def _lanes() -> Iterator[Overload]:
    compared = f"<{_T}, CMPMODE how = CMPMODE::EQ, class R"
    yield Overload(
        "Compare",
        f"{compared}> (MaskReg& dst, const R& a, const R& b, {_MASK})",
        "compare<R>: dst <- a b mask {CMPMODE how};",
    )
    yield Overload(
        "Compares CompareScalar",
        f"{compared}, class N> (MaskReg& dst, const R& src, N scalar, {_MASK})",
        f"compares<R>: dst <- src mask {{CMPMODE how}}{_SCALAR};",
    )
    yield Overload(
        "Select", f"<{_T}, class R> (R& dst, const R& a, const R& b, {_MASK})", "select<R>: dst <- a b mask;"
    )
    yield Overload("Move Copy", f"<{_T}, class R> (R& dst, const R& src)", "move<R>: dst <- src;")
    yield Overload(
        "Move Copy",
        f"<{_T}, MaskMergeMode mode = MaskMergeMode::MERGING, class R> (R& dst, const R& src, {_MASK})",
        'move<R>: dst <- src dst mask .mode("MERGING");',
    )
    yield Overload("Duplicate", f"<{_T}, class N, class R> (R& dst, N scalar)", f"duplicate<R>: dst <- {_SCALAR};")
    yield Overload(
        "Duplicate",
        f"<{_T}, {_MERGE}, class N, class R> IfNumber<N> (R& dst, N scalar, {_MASK})",
        _masked("duplicate", "", _SCALAR),
    )
    yield Overload(
        "Duplicate",
        f"<{_T}, {_PART}, {_MERGE}, class R> (R& dst, const R& src, {_MASK})",
        _masked("duplicate", "src", '.mode("BROADCAST").mode(part == HighLowPart::HIGHEST ? "HIGHEST" : nullptr)'),
    )
    yield Overload(
        "Arange",
        f"<{_T}, IndexOrder order = IndexOrder::INCREASE_ORDER, class N, class R> (R& dst, N scalar)",
        f"arange<R>: dst <- {{IndexOrder order}}{_SCALAR};",
    )
    for name in ("Interleave", "DeInterleave"):
        wiring = "dst0 dst1 <- a b;"
        yield Overload(name, f"<{_T}, class R> (R& dst0, R& dst1, const R& a, const R& b)", f"{_op(name)}<R>: {wiring}")
        of_masks = "<class T> (MaskReg& dst0, MaskReg& dst1, const MaskReg& a, const MaskReg& b)"
        yield Overload(f"{name} Mask{name}", of_masks, f"mask_{_op(name)}<T>: {wiring}")
    yield Overload(
        "Squeeze GatherMask",
        f"<{_T}, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, class R> (R& dst, const R& src, {_MASK})",
        "squeeze<R>: dst <- src mask {GatherMaskMode store};",
    )
    yield Overload("Unsqueeze PrefixSum", f"<{_T}, class R> (R& dst, {_MASK})", "unsqueeze<R>: dst <- mask;")
    yield Overload(
        "Gather",
        f"<{_TU}, class R, class S> (R& dst, const R& src, const S& index)",
        "gather_reg<R, S>: dst <- src index;",
    )
    yield Overload(
        "Histograms",
        f"<{_TU}, HistogramsBinType bins, HistogramsType kind, class S, class R> (R& dst, const S& src, {_MASK})",
        "histograms<R, S>: dst <- src dst mask {HistogramsBinType bins}{HistogramsType kind};",
    )


def _reductions() -> Iterator[Overload]:
    kind, same = "ReduceType kind = ReduceType::SUM", f"class R> (R& dst, const R& src, {_MASK})"
    widening = f"{_TU}, {_MERGE}, class R, class S> (R& dst, const S& src, {_MASK})"
    for name in ("Reduce", "ReduceDataBlock"):
        yield Overload(name, f"<{kind}, {widening}", f"{_op(name)}<R, S>: dst <- src mask {{ReduceType kind}};")
    one_type = f"<ReduceType kind, class T, MaskMergeMode mode, {same}"
    yield Overload("ReduceDataBlock", one_type, "reduce_data_block<R>: dst <- src mask {ReduceType kind};")
    yield Overload("ReduceSum", f"<{widening}", 'reduce<R, S>: dst <- src mask .mode("SUM");')
    for name, op, mode in (
        *((f"Reduce{mode}", "reduce", mode) for mode in ("Max", "Min")),
        *((f"Reduce{mode}WithDataBlock", "reduce_data_block", mode) for mode in ("Sum", "Max", "Min")),
        ("PairReduceSum", "pair_reduce_elem", "Sum"),
    ):
        yield Overload(name, f"<{_T}, {_MERGE}, {same}", f'{op}<R>: dst <- src mask .mode("{mode.upper()}");')
    pairs = f"<PairReduce kind = PairReduce::SUM, {_T}, {_MERGE}, {same}"
    yield Overload("PairReduceElem", pairs, 'pair_reduce_elem<R>: dst <- src mask .mode("SUM");')


def _masks() -> Iterator[Overload]:
    made, paired = (
        "MaskReg dst; {}<T>: dst <- {}; return dst;",
        '.mode(trait.REG_NUM == 2 ? "RegTraitNumTwo" : nullptr)',
    )
    yield Overload(
        "CreateMask",
        f"<class T, MaskPattern pattern = MaskPattern::ALL, {_TRAIT}> MaskReg ()",
        made.format("create_mask", f"{{MaskPattern pattern}}{paired}"),
    )
    yield Overload(
        "UpdateMask",
        f"<class T, {_TRAIT}> MaskReg (uint32_t& count)",
        made.format("update_mask", f"{paired}.count_down(count, sizeof(T) / trait.REG_NUM)"),
    )
    yield Overload("MoveMask", "<class T> MaskReg ()", made.format("move_mask", ""))
    yield Overload(
        "MaskGenWithRegTensor",
        f"<{_T}, int16_t offset, class R> (MaskReg& dst, const R& src)",
        'mask_gen_with_reg_tensor<R>: dst <- src .mode("int", offset);',
    )
    for names, sources in (
        ("Not MaskNot", "a mask"),
        *((f"{name} Mask{name}", "a b mask") for name in ("And", "Or", "Xor")),
        ("Select MaskSel", "a b mask"),
        ("Move MaskMov", "a mask"),
        ("Move MaskMov", "a"),
    ):
        parameters = "".join(f", const MaskReg& {name}" for name in sources.split())
        yield Overload(names, f"(MaskReg& dst{parameters})", f"mask_{_op(names)}: dst <- {sources};")
    for depth in range(1, 5):
        parameters = ", ".join(f"uint16_t i{n}, uint32_t stride{n}" for n in range(depth))
        elements = " + ".join(f"int64_t(i{n}) * int32_t(stride{n})" for n in range(depth))
        yield Overload(
            "CreateAddrReg", f"<class T> AddrReg ({parameters})", f"return {{({elements}) * int64_t(sizeof(T))}};"
        )


def _aligned() -> Iterator[Overload]:
    """Each access has three forms: at a pointer, at a pointer that then moves on, and at a pointer plus an AddrReg."""
    load, store = "LoadAlign DataCopy", "StoreAlign DataCopy"
    vector, of_mask = (
        "<class T = DefaultType, {post}%s dist%s, class R>",
        "<class T, {post}MaskDist dist = MaskDist::DIST_NORM>",
    )
    for names, template, parameters, step in (
        (load, vector % ("LoadDist", " = LoadDist::DIST_NORM"), "R& dst, {p}{more}", "load_align<R>: dst <-"),
        (load, vector % ("LoadDist", ""), "R& dst0, R& dst1, {p}{more}", "load_align<R>: dst0 dst1 <-"),
        (load, of_mask, "MaskReg& dst, {p}{more}", "load_align<T>: dst <-"),
        (
            store,
            vector % ("StoreDist", " = StoreDist::DIST_NORM"),
            f"{{p}}, const R& src{{more}}, {_MASK}",
            "store_align<R>: <- src mask",
        ),
        (
            store,
            vector % ("StoreDist", ""),
            f"{{p}}, const R& a, const R& b{{more}}, {_MASK}",
            "store_align<R>: <- a b mask",
        ),
        (store, of_mask, "{p}, const MaskReg& src{more}", "store_align<T>: <- src"),
    ):
        kind = re.findall(r"(\w+Dist) dist", template)[0]
        dist = (
            f"{{{kind} dist}}"
            if names == load or kind != "MaskDist"
            else '.mode(dist == MaskDist::DIST_NORM ? "NORM" : "PACK")'
        )
        unit = "1" if kind == "MaskDist" else "int64_t(sizeof(T))"
        for post, pointer, more, place in (
            ("", "T* p", "", ".at(p);"),
            ("", "T* p", ", AddrReg offset", ".at(p, offset.bytes);"),
            ("PostLiteral post, ", "T*& p", ", int32_t stride", _moving(f"stride * {unit}")),
        ):
            signature = f"{template.format(post=post)} ({parameters.format(p=pointer, more=more)})"
            yield Overload(names, signature, f"{step} {dist}{place}")
    for names, parameters, step in (
        (load, "R& dst, {p}", "load_align<R>: dst <- mask"),
        (store, "{p}, const R& src", "store_align<R>: <- src mask"),
    ):
        for post, pointer, more, place in (
            ("", "T* p", "", ".at(p);"),
            ("PostLiteral post, ", "T*& p", "uint32_t repeatStride, ", _moving("32 * int16_t(repeatStride)")),
        ):
            head = f"<{_T}, DataCopyMode dataMode, {post}class R> ({parameters.format(p=pointer)}"
            body = f"{step} .block_stride(uint16_t(blockStride)){place}"
            yield Overload(names, f"{head}, uint32_t blockStride, {more}{_MASK})", body)


def _moving(distance: str) -> str:
    """Either the access is at the pointer, which then moves, or it is that far from the pointer, which stays."""
    return f".at(p, post == PostLiteral::POST_MODE_UPDATE ? 0 : {distance}); {_IF_MOVING} advance(p, {distance});"


def _unaligned() -> Iterator[Overload]:
    stream, prime, read = (
        "UnalignReg& stream",
        "load_unalign_pre<T>: stream <- .at(p",
        "load_unalign<R>: dst stream <- stream .at(p",
    )
    write, finish = "store_unalign<R>: stream <- src stream", "store_unalign_post<T>: stream <- stream .at(p"
    names = "LoadUnAlignPre DataCopyUnAlignPre"
    yield Overload(names, f"<class T> ({stream}, T* p)", f"{prime});")
    yield Overload(names, f"<class T> ({stream}, T* p, AddrReg offset)", f"{prime}, offset.bytes);")
    names = "LoadUnAlign DataCopyUnAlign"
    yield Overload(names, f"<{_T}, class R> (R& dst, {stream}, T* p)", f"{read});")
    moving = f"<{_T}, {_MOVES}, class R>"
    yield Overload(names, f"{moving} (R& dst, {stream}, T*& p, uint32_t stride)", f"{read}); {_IF_MOVING} p += stride;")
    yield Overload(
        names, f"<{_T}, class R> (R& dst, {stream}, T* p, AddrReg offset, uint32_t)", f"{read}, offset.bytes);"
    )
    yield Overload("Load", f"<{_T}, class R> (R& dst, T* p)", f"UnalignReg stream; {prime}); {read});")
    names, counted = "StoreUnAlign DataCopyUnAlign", f"{write} .at(p).bytes(int64_t(count) * sizeof(T));"
    yield Overload(
        names, f"{moving} (T*& p, const R& src, {stream}, uint32_t count)", f"{counted} {_IF_MOVING} p += count;"
    )
    yield Overload(
        names,
        f"{moving} (T* p, const R& src, {stream}, AddrReg offset)",
        f'{write} .mode("ADDRESS_REGISTER").at(p, offset.bytes).bytes(256);',
    )
    yield Overload(
        names,
        f"{moving} (T* p, const R& src, {stream})",
        f'{write} .mode("AR").mode(post == PostLiteral::POST_MODE_UPDATE ? "POST_MODE_UPDATE" : nullptr).at(p);',
    )
    yield Overload(
        names,
        f"<class T> (T*& p, const MaskReg& src, {stream})",
        "store_unalign<T>: stream <- src stream .at(p); advance(p, 32 / sizeof(T));",
    )
    names = "StoreUnAlignPost DataCopyUnAlignPost"
    yield Overload(
        names, f"<class T, {_MOVES}> (T*& p, {stream}, int32_t stride)", f"{finish}); {_IF_MOVING} p += stride;"
    )
    yield Overload(names, f"<class T> (T* p, {stream}, AddrReg offset)", f"{finish}, offset.bytes);")
    yield Overload(names, f"<class T> (T* p, {stream})", f"{finish});")
    whole = f"<{_T}, class R> (T* p, const R& src, uint32_t count = {_LANES})"
    yield Overload("Store", whole, f"UnalignReg stream; {counted} p += count; {finish});")


def _others() -> Iterator[Overload]:
    indexed = ".from(indices<R>(index)).from(operand(mask)).mode(index_type<R, S>).at(p);"
    yield Overload(
        "Gather DataCopyGather",
        "<class To = DefaultType, class T, class By = DefaultType, class R, class S>"
        f" (R& dst, T* p, const S& index, {_MASK})",
        f"gather<R, T>: dst <- {indexed}",
    )
    yield Overload(
        "GatherB DataCopyGatherB",
        f"<{_T}, class R, class S> (R& dst, T* p, const S& index, {_MASK})",
        "gather_b<R>: dst <- index mask .at(p);",
    )
    yield Overload(
        "Scatter DataCopyScatter",
        f"<{_TU}, class R, class S> (T* p, const R& src, const S& index, {_MASK})",
        f"scatter<R>: <- src {indexed}",
    )
    yield Overload("LocalMemBar", "<MemType src, MemType dst> ()", "local_mem_bar: <- {MemType src}{MemType dst};")
    yield Overload("ClearSpr", "<SpecialPurposeReg spr> ()", "clear_spr: <- ;")


def _op(names: str) -> str:
    return snake_case(names.split()[0])


OVERLOADS = (
    *_arithmetic(),
    *_conversions(),
    *_lanes(),
    *_reductions(),
    *_masks(),
    *_aligned(),
    *_unaligned(),
    *_others(),
)

_STEP = re.compile(r"(\w+)(?:<([\w, ]+)>)?: ([\w ]*)<-([\w ]*)([^;]*);")
_SIGNATURE = re.compile(r"(?:<(.*?)> )?([\w<>]+ )?\((.*)\)")
_HELPERS = "step operand merges algorithm bits_of indices index_type advance element_code IfVector IfNumber"
_HELPER = re.compile(rf"\b({_HELPERS.replace(' ', '|')})(?=[<(])")


def _step(match: re.Match[str]) -> str:
    op, types, results, operands, more = match.groups()
    codes = [
        f"::aicore::dtype_code<{name}>" if name == "T" else f"element_code<{name}>"
        for name in re.findall(r"\w+", types or "")
    ]
    wiring = [f".to(operand({name}))" for name in results.split()] + [
        f".from(operand({name}))" for name in operands.split()
    ]
    more = re.sub(r"\{(\w+) ([\w.]+)\}", r'.mode("\1", int(\2))', more)
    return f'step("{op}"{"".join(f", {code}" for code in codes)}){"".join(wiring)}{more}.run();'


def declarations(mentioned: set[str]) -> str:
    """The C++ for ``#pragma aicore registers``. Leaving out what the source does not name keeps builds quick."""
    lines = []
    if behind_intrinsics := {call for name, call in reg_intrinsics.CALLS.items() if name in mentioned}:
        mentioned = mentioned | behind_intrinsics | {"Reg"}
    for names, signature, body in OVERLOADS if mentioned & {"Reg", "MicroAPI"} else ():
        for name in sorted(mentioned.intersection(names.split())):
            parts = _SIGNATURE.fullmatch(signature)
            assert parts is not None
            template, result, parameters = parts.groups()
            result = result or ("IfVector<R> " if "class R" in signature else "void ")
            head = f"template <{template}> " if template else ""
            text = f"{head}__attribute__((no_sanitize_thread)) inline {result}{name}({parameters})"
            lines.append(_HELPER.sub(r"::aicore::vf::\1", f"{text} {{ {_STEP.sub(_step, body)} }}"))
    lines += ["using AscendC::GetSpr;"] * ("GetSpr" in mentioned)
    scoped = ["namespace AscendC { namespace Reg {", *lines, "}", *_cast_traits(mentioned), "}"]
    return "\n".join([*scoped, *reg_intrinsics.declarations(mentioned)])


def _cast_traits(mentioned: set[str]) -> Iterator[str]:
    """The toolkit's ready-made traits. Each name spells out its own fields."""
    roundings = {None: "UNKNOWN", "R": "CAST_RINT", "A": "CAST_ROUND", "C": "CAST_CEIL", "F": "CAST_FLOOR"}
    roundings |= {"Z": "CAST_TRUNC", "H": "CAST_HYBRID"}
    for name in sorted(mentioned):
        if spelt := re.fullmatch(r"[Ll]ayoutZ(?:SatS)?MrgZ(?:Rnd([RACFZH]))?(?:SatN?S)?", name):
            saturation = "SAT" if "SatS" in name else "NO_SAT" if "SatNS" in name else "UNKNOWN"
            fields = f"Reg::RegLayout::ZERO, Reg::SatMode::{saturation}, Reg::MaskMergeMode::ZEROING"
            yield f"constexpr Reg::CastTrait {name} = {{{fields}, RoundMode::{roundings[spelt[1]]}}};"
