"""Gathers, transposes, sorting, and the fused and dequantising casts."""

from __future__ import annotations

from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Row, Struct, snake_case

_MOVE = "Local<T> dst, Local<T> src"
_CONVERT = "Local<T> dst, Local<U> src0, Local<U> src1"
_INDEXED = f"{_MOVE}, Local<uint32_t> offsets, uint32_t base"
_PAIRS = "Local<T> dst0, Local<T> dst1, Local<T> src0"
_REPEATS = "Mask mask, uint8_t repeatTime"
_DEQ_OPTIONS = "bool isVecDeq = true, bool halfBlock = true"
_PATTERN_MODE = "GatherMaskMode _mode = defaultGatherMaskMode"
_PATTERN_REST = "bool reduceMode, uint32_t mask, GatherMaskParams params, Out<uint64_t> kept"
_FUSED = ("AddReluCast", "SubReluCast", "MulCast", "AddDeqRelu")


def _gather_mask(*arguments: Any) -> tuple[Any]:
    return (asc.gather_mask(*arguments),)


def _by_address(dtype: asc.DataType, *arguments: Any) -> None:
    asc.trans_data_to_5hd(*arguments, dtype=dtype)


def _merge(dst: Any, queues: Any, lengths: Any, valid: int, repeats: int, is_exhausted_suspension: bool) -> Any:
    taken = [0] * 4
    asc.mrg_sort(dst, queues, lengths, taken, valid, repeats, is_exhausted_suspension)
    return tuple(taken)


ROWS: list[Row] = [
    Call("CreateVecIndex", "<class T> (Local<T> dst, Scalar<T> first, uint32_t count)", "create_vec_index"),
    Call(
        "CreateVecIndex",
        f"<class T> (Local<T> dst, Scalar<T> first, {_REPEATS}, uint16_t blockStride, uint8_t repeatStride)",
        "create_vec_index",
    ),
    Enum("GatherMaskMode", "VERSION_V1 VERSION_V2"),
    Code("defaultGatherMaskMode", "constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;"),
    Struct(
        "GatherMaskParams",
        "uint8_t src0BlockStride = 1; uint16_t repeatTimes = 0; uint16_t src0RepeatStride = 8;"
        "uint8_t src1RepeatStride = 8",
        "GatherMaskParams",
    ),
    Call("GatherMask", f"<class T, {_PATTERN_MODE}> ({_MOVE}, uint8_t pattern, {_PATTERN_REST})", _gather_mask),
    Call(
        "GatherMask", f"<class T, class U, {_PATTERN_MODE}> ({_MOVE}, Local<U> pattern, {_PATTERN_REST})", _gather_mask
    ),
    Call("GetGatherMaskRemainCount", "uint64_t ()", "get_gather_mask_remain_count"),
    *(
        Call(name, f"<class T> ({_INDEXED}, {rest})", name.lower())
        for name in ("Gather", "Scatter")
        for rest in ("uint32_t count", f"{_REPEATS}, uint16_t repeatStride")
    ),
    Struct("GatherRepeatParams", "uint8_t dstBlkStride = 1; uint16_t dstRepStride = 8", "GatherRepeatParams"),
    Call(
        "Gatherb",
        f"<class T> ({_MOVE}, Local<uint32_t> offsets, uint8_t repeatTime, GatherRepeatParams params)",
        "gatherb",
    ),
    Call(
        "BilinearInterpolation",
        f"<class T> ({_MOVE}, Local<uint32_t> offsets, Local<T> weights, Mask mask, uint8_t hRepeat, bool repeatMode,"
        "uint16_t blockStride, uint16_t rowOffset, uint8_t vRepeat, Local<uint8_t> scratch)",
        "bilinear_interpolation",
    ),
    Enum("TransposeType", " ".join(f"{each.name}={each.value}" for each in asc.TransposeType), "TransposeType"),
    Struct(
        "TransposeParamsExt",
        "uint16_t nSize = 0; uint16_t cSize = 0; uint16_t hSize = 0; uint16_t wSize = 0;"
        "TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16",
        "TransposeParamsExt",
    ),
    Call("Transpose", f"<class T> ({_MOVE})", "transpose"),
    Call("Transpose", f"<class T> ({_MOVE}, Local<uint8_t> scratch, TransposeParamsExt params)", "transpose"),
    Struct(
        "TransDataTo5HDParams",
        "bool dstHighHalf = false; bool srcHighHalf = false; uint8_t repeatTimes = 1; uint16_t dstRepStride = 0;"
        "uint16_t srcRepStride = 0",
        "TransDataTo5HDParams",
    ),
    *(
        Call("TransDataTo5HD", f"<class T> (Type<T>, {lists}, TransDataTo5HDParams params)", _by_address)
        for lists in (
            "Local<T> dst[16], Local<T> src[16]",
            "uint64_t dst[16], uint64_t src[16]",
            "Local<uint64_t> dst, Local<uint64_t> src",
        )
    ),
    Call("Interleave", f"<class T> ({_PAIRS}, Local<T> src1, int32_t count)", "interleave"),
    Call("DeInterleave", f"<class T> ({_PAIRS}, Local<T> src1, int32_t count)", "deinterleave"),
    Call("DeInterleave", f"<class T> ({_PAIRS}, int32_t count)", "deinterleave"),
    Struct(
        "MrgSortSrcList", "Local<T> src1; Local<T> src2; Local<T> src3; Local<T> src4", "MrgSortSrcList", "<class T>"
    ),
    Struct(
        "MrgSort4Info",
        "uint16_t elementLengths[4]; bool ifExhaustedSuspension = false; uint16_t validBit = 0;uint8_t repeatTimes = 1",
        "MrgSort4Info",
        members="""MrgSort4Info() = default;
        MrgSort4Info(const uint16_t* n, bool stops, uint16_t valid, uint16_t repeats)
            : elementLengths{n[0], n[1], n[2], n[3]}, ifExhaustedSuspension(stops), validBit(valid),
              repeatTimes(repeats) {}""",
    ),
    Call("Sort32", f"<class T> ({_MOVE}, Local<uint32_t> indices, int32_t repeatTime)", "sort32"),
    Call("MrgSort", "<class T> (Local<T> dst, MrgSortSrcList<T> queues, MrgSort4Info params)", "mrg_sort"),
    Call(
        "MrgSort",
        "<class T, bool isExhaustedSuspension = false> (Local<T> dst, MrgSortSrcList<T> queues, uint16_t lengths[4],"
        "Out<uint32_t> taken[4], uint16_t validBit, int32_t repeatTime)",
        _merge,
    ),
    Call("GetMrgSortResult", f"({', '.join(f'Out<uint16_t> taken{n}' for n in range(4))})", "get_mrg_sort_result"),
    Call(
        "Sort",
        f"<class T, bool isFullSort> ({_MOVE}, Local<uint32_t> indices, Local<T> scratch, int32_t repeatTime)",
        "sort",
    ),
    Call("Extract", "<class T> (Local<T> scores, Local<uint32_t> indices, Local<T> sorted, int32_t n)", "extract"),
    Code(
        "Concat",
        """template <class T>
        void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
            concat = src;
        }""",
    ),
    *(
        Code(
            name,
            f"template <class T> constexpr uint32_t {name}(uint32_t records) {{ return records * 8 / sizeof(T); }}",
        )
        for name in ("GetSortLen", "GetSortOffset")
    ),
    *(Call(name, f"<class T, class U> ({_CONVERT}, uint32_t count)", snake_case(name)) for name in _FUSED),
    *(
        Call(
            name,
            f"<class T, class U, bool isSetMask = true> ({_CONVERT}, {_REPEATS}, BinaryRepeatParams params)",
            snake_case(name),
        )
        for name in _FUSED
    ),
    Call(
        "AddDeqRelu",
        f"<bool isSetMask> (Local<half> dst, Local<int32_t> a, Local<int32_t> b, {_REPEATS},BinaryRepeatParams params)",
        "add_deq_relu",
    ),
    Struct(
        "VdeqInfo",
        "float vdeqScale[16]; int16_t vdeqOffset[16]; bool vdeqSignMode[16]",
        "VdeqInfo",
        members="""VdeqInfo() = default;
        VdeqInfo(const float* scale, const int16_t* offset, const bool* sign) {
            for (int i = 0; i < 16; ++i) vdeqScale[i] = scale[i], vdeqOffset[i] = offset[i], vdeqSignMode[i] = sign[i];
        }""",
    ),
    Code("VDEQ_TENSOR_SIZE", "constexpr int32_t VDEQ_TENSOR_SIZE = 16;"),
    Call("SetDeqScale", "(half scale)", "set_deq_scale"),
    Call("SetDeqScale", "(float scale, int16_t offset, bool signMode)", "set_deq_scale"),
    Call("SetDeqScale", "<class T> (Local<T> table, VdeqInfo info)", "set_deq_scale"),
    Call(
        "CastDeq CastDequant",
        f"<class T, class U, {_DEQ_OPTIONS}> (Local<T> dst, Local<U> src, uint32_t count)",
        "cast_deq",
    ),
    Call(
        "CastDeq CastDequant",
        f"<class T, class U, bool isSetMask = true, {_DEQ_OPTIONS}>"
        f"(Local<T> dst, Local<U> src, {_REPEATS}, UnaryRepeatParams params)",
        "cast_deq",
    ),
]
