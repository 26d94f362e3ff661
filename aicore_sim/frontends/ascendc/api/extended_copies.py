"""Copies that change the layout or act as atomics, Copy, and filling global memory."""

from __future__ import annotations

import dataclasses
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Code, Row, Struct, snake_case

_LOAD, _STORE = "Local<T> dst, Global<T> src", "Global<T> dst, Local<T> src"
_SLICES = "SliceInfo dstSlices[dims], SliceInfo srcSlices[dims], uint32_t dims = 1"


def _nd_dma(dst: Any, src: Any, params: Any, config: Any) -> None:
    asc.data_copy(dst, src, dataclasses.replace(params, config=config))


def _to_nz(dst: Any, src: Any, params: Any, enable_small_c0: bool) -> None:
    if enable_small_c0:
        asc.fail("unsupported", "DataCopy with enableSmallC0 is not modelled")
    asc.data_copy(dst, src, params)


ROWS: list[Row] = [
    Struct(
        "CopyRepeatParams",
        "uint16_t dstStride = 0; uint16_t srcStride = 0; uint16_t dstRepeatSize = 8; uint16_t srcRepeatSize = 8",
        "CopyRepeatParams",
    ),
    *(
        Call("Copy", f"<class T, bool isSetMask = true> (Local<T> dst, Local<T> src, {rest})", "copy")
        for rest in ("uint32_t count", "Mask mask, uint8_t repeatTime, CopyRepeatParams params")
    ),
    Call("SetPadValue", "<class T, TPosition pos = TPosition::MAX> (T value)", "set_pad_value"),
    Struct(
        "LoopModeParams",
        "uint32_t loop1Size; uint32_t loop2Size; uint64_t loop1SrcStride; uint64_t loop1DstStride;"
        "uint64_t loop2SrcStride; uint64_t loop2DstStride",
        "LoopModeParams",
    ),
    Call("SetLoopModePara", "(LoopModeParams params, DataCopyMVType type)", "set_loop_mode_para"),
    Call("ResetLoopModePara", "(DataCopyMVType type)", "reset_loop_mode_para"),
    *(
        Call(f"SetAtomic{op}", "<class T> (Type<T>)", snake_case(f"SetAtomic{op}"))
        for op in ("Add", "Max", "Min", "Type")
    ),
    Call("SetAtomicNone DisableDmaAtomic", "()", "set_atomic_none"),
    Struct(
        "SliceInfo",
        "uint32_t startIndex = 0; uint32_t endIndex = 31; uint32_t stride = 0; uint32_t burstLen = 32;"
        "uint32_t shapeValue = 0",
        "SliceInfo",
    ),
    *(Call("DataCopy", f"<class T> ({route}, {_SLICES})", "data_copy") for route in (_LOAD, _STORE)),
    Struct(
        "Nd2NzParams",
        "uint16_t ndNum; uint16_t nValue; uint32_t dValue; uint64_t srcNdMatrixStride; uint64_t srcDValue;"
        "uint16_t dstNzC0Stride; uint16_t dstNzNStride; uint32_t dstNzMatrixStride",
        "Nd2NzParams",
        required=8,
    ),
    Call("DataCopy", f"<class T, bool enableSmallC0 = false> ({_LOAD}, Nd2NzParams params)", _to_nz),
    Struct(
        "Nz2NdParamsFull",
        "uint16_t ndNum = 1; uint16_t nValue; uint16_t dValue; uint16_t srcNdMatrixStride = 1; uint16_t srcNStride;"
        "uint16_t dstDStride; uint16_t dstNdMatrixStride = 1",
        "Nz2NdParamsFull",
        required=7,
    ),
    Call("DataCopy", f"<class T> ({_STORE}, Nz2NdParamsFull params)", "data_copy"),
    Struct(
        "NdDmaConfig",
        "bool isNearestValueMode; uint16_t loopLpSize = 0xffff; uint16_t loopRpSize = 0xffff; bool ascOptimize",
        lambda nearest, left, right, _optimize: asc.NdDmaConfig(nearest, left, right),
        members="static constexpr uint16_t unsetPad = 0xffff;",
    ),
    Struct(
        "NdDmaLoopInfo",
        "uint64_t loopSrcStride[dim]; uint32_t loopDstStride[dim]; uint32_t loopSize[dim]; uint8_t loopLpSize[dim];"
        "uint8_t loopRpSize[dim]",
        "NdDmaLoopInfo",
        "<uint8_t dim>",
    ),
    Struct("NdDmaParams", "NdDmaLoopInfo<dim> loopInfo; T constantValue", "NdDmaParams", "<class T, uint8_t dim>"),
    Code("kDefaultNdDmaConfig", "constexpr NdDmaConfig kDefaultNdDmaConfig = {};"),
    Code(
        "MultiCopyConfig MultiCopyLoopInfo MultiCopyParams kDefaultMultiCopyConfig",
        """using MultiCopyConfig = NdDmaConfig;
        template <uint8_t dim> using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
        template <class T, uint8_t dim> using MultiCopyParams = NdDmaParams<T, dim>;
        constexpr NdDmaConfig kDefaultMultiCopyConfig = {};""",
    ),
    Call(
        "DataCopy",
        f"<class T, uint8_t _dim, const NdDmaConfig& config = kDefaultNdDmaConfig>"
        f"({_LOAD}, NdDmaParams<T, _dim> params)",
        _nd_dma,
    ),
    Call("NdDmaDci", "()", "nd_dma_dci"),
    Call("InitOutput", "<class T> (Global<T> dst, uint32_t size, Scalar<T> value = 0)", "init_output"),
    Call("Fill InitGlobalMemory", "<class T> (Global<T> dst, uint64_t size, Scalar<T> value)", "fill"),
]
