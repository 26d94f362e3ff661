"""Reductions, under their old and new names, and Brcb."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Row, snake_case

_PAIR = "Local<T> dst, Local<T> src"
_OLD = "<class T, bool isSetMask = true>"
_NEW = "<ReduceType kind, class T, class U, bool isSetMask = true>"
_STRIDES = "int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride"
_MASK_FIRST = f"Mask mask, int32_t repeatTime, {_STRIDES}"
_ORDER = "ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX"
_WHOLE = f"{_PAIR}, Local<T> tmp"
_WHOLE_REPEATS = f"{_WHOLE}, Mask mask, int32_t repeatTime, int32_t srcRepStride"


def _kind_first(function: Callable[..., None]) -> Callable[..., None]:
    return lambda *arguments, kind, is_set_mask: function(kind, *arguments, is_set_mask=is_set_mask)


def _value_and_index(dtype: Any) -> tuple[Any, Any]:
    """C++ gets the index in the bits of a T."""
    value, index = asc.get_reduce_max_min_count(dtype)
    return value, dtype.unsigned.type(index).view(dtype.dtype)


ROWS: list[Row] = [
    *(
        Call(name, f"{_OLD} ({_PAIR}, int32_t repeatTime, Mask mask, {_STRIDES})", snake_case(name))
        for name in ("BlockReduceSum", "BlockReduceMax", "BlockReduceMin", "PairReduceSum")
    ),
    Call("WholeReduceSum", f"{_OLD} ({_PAIR}, {_MASK_FIRST})", "whole_reduce_sum"),
    Call("WholeReduceMax", f"{_OLD} ({_PAIR}, {_MASK_FIRST}, {_ORDER})", "whole_reduce_max"),
    Call("WholeReduceMin", f"{_OLD} ({_PAIR}, {_MASK_FIRST}, {_ORDER})", "whole_reduce_min"),
    Call(
        "RepeatReduceSum",
        f"{_OLD} ({_PAIR}, int32_t repeatTime, int32_t mask, int32_t dstBlkStride, int32_t srcBlkStride,"
        " int32_t dstRepStride, int32_t srcRepStride)",
        "repeat_reduce_sum",
    ),
    Call("ReduceDataBlock", f"{_NEW} (Local<T> dst, Local<U> src, {_MASK_FIRST})", _kind_first(asc.reduce_data_block)),
    Call("ReducePairElem", f"{_NEW} (Local<T> dst, Local<U> src, {_MASK_FIRST})", _kind_first(asc.reduce_pair_elem)),
    Call(
        "ReduceRepeat", f"{_NEW} (Local<T> dst, Local<U> src, {_MASK_FIRST}, {_ORDER})", _kind_first(asc.reduce_repeat)
    ),
    Call("ReduceSum", f"{_OLD} ({_WHOLE}, int32_t count)", "reduce_sum"),
    Call("ReduceSum", f"<class T> ({_WHOLE_REPEATS})", "reduce_sum"),
    *(
        Call(name, f"<class T> ({parameters}, bool calIndex = false)", snake_case(name))
        for name in ("ReduceMax", "ReduceMin")
        for parameters in (f"{_WHOLE}, int32_t count", _WHOLE_REPEATS)
    ),
    Call("GetAccVal", "int64_t ()", lambda: asc.get_acc_val(asc.uint32)),  # the old form gives the bits
    Call("GetAccVal GetReduceRepeatSumSpr", "<class T> T (Type<T>)", "get_acc_val"),
    *(
        Call("GetReduceMaxMinCount GetReduceRepeatMaxMinSpr", f"<class T> (Type<T>, {outputs})", _value_and_index)
        for outputs in ("Out<T> value", "Out<T> value, Out<T> index")
    ),
    Call("Brcb", f"<class T> ({_PAIR}, uint8_t repeatTime, BrcbRepeatParams params)", "brcb"),
]
