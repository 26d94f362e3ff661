"""Copies between global memory and the unified buffer, and the registers that steer them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from operator import index as whole_number
from typing import Annotated, Any, overload

from aicore_sim.calls.copy_params import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    LoopModeParams,
)
from aicore_sim.calls.declare import call, spell
from aicore_sim.calls.layout_copies import Nd2NzParams, NdDmaParams, Nz2NdParamsFull, SliceInfo, copy_slices
from aicore_sim.calls.parameters import Cpp, GlobalT, LocalT, PointerT, Template, Uint32
from aicore_sim.isa.enums import DataCopyMVType, PaddingMode, TPosition
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import copies
from aicore_sim.lowering.copies import Shape
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.narrowing import fields_of
from aicore_sim.lowering.scalars import touch_register
from aicore_sim.lowering.state import Loop, LoopMode
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor
from aicore_sim.lowering.unknown import Unknown

__all__ = ["data_copy", "data_copy_pad", "reset_loop_mode_para", "set_loop_mode_para", "set_pad_value"]

_Slices = Annotated[Sequence[SliceInfo], Cpp("SliceInfo", length="dim_value")]
_TypedPadding = Annotated[DataCopyPadExtParams, Cpp("const DataCopyPadExtParams<::aicore::Scalar<T>>&")]
_Mode = Template[PaddingMode]
_FIELDS = fields_of(DataCopyParams), fields_of(DataCopyExtParams)


@overload
def data_copy(dst: LocalT | GlobalT, src: LocalT | GlobalT, count: Uint32) -> None: ...
@overload
def data_copy(dst: LocalT | GlobalT, src: LocalT | GlobalT, repeat_params: DataCopyParams) -> None: ...
@overload
def data_copy(
    dst: LocalT | GlobalT, src: LocalT | GlobalT, slice_list1: _Slices, slice_list2: _Slices, dim_value: Uint32 = 1
) -> None: ...
@overload
def data_copy(dst: GlobalT, src: LocalT, intri_params: Nz2NdParamsFull) -> None: ...
@overload
def data_copy(
    dst: LocalT,
    src: GlobalT,
    intri_params: Annotated[Nd2NzParams | NdDmaParams, Cpp("const Nd2NzParams&")],  # pieces/copies.h has the other
    *,
    enable_small_c0: Template[bool] = False,
) -> None: ...
@call("DataCopy", takes=copies.TAKES)  # type: ignore[misc]
def data_copy(
    dst: Any, src: Any, count: Any = None, *more: Any, repeat_params: Any = None, intri_params: Any = None, **named: Any
) -> None:
    """Copy a count of elements, rounded down to 32 bytes; or rows, slices or a matrix, as a struct describes them."""
    params = count if count is not None else repeat_params or intri_params or named.pop("slice_list1", None)
    if hasattr(params, "__index__") and not (more or named):
        copies.copy(current(), dst, src, _one_row(whole_number(params) * src.dtype.bits // 8))
    elif type(params) is DataCopyParams:
        core = current()
        rows, length, src_gap, dst_gap = _fields(core, params)
        copies.copy(core, dst, src, Shape("data_copy", rows, BLOCK * length, BLOCK * src_gap, BLOCK * dst_gap))
    elif isinstance(params, list | tuple):
        copy_slices(dst, src, params, *more, *named.values())
    elif isinstance(params, Nd2NzParams | Nz2NdParamsFull | NdDmaParams):
        if named.get("enable_small_c0"):
            current().fail("unsupported", "DataCopy with enableSmallC0 is not modelled")
        params.copy(dst, src)
    else:
        raise TypeError("data_copy takes a whole count or a DataCopyParams; DataCopyExtParams is for data_copy_pad")


@functools.lru_cache(maxsize=1024)
def _one_row(length: int) -> Shape:
    return Shape("data_copy", 1, length)


def _fields(core: Core, params: DataCopyParams) -> Sequence[int]:
    """Rows, length and both gaps as the chip sees them. NumPy's narrow integers would overflow as bytes."""
    rows, length = int(params.block_count), int(params.block_len)
    src_gap, dst_gap = int(params.src_stride), int(params.dst_stride)
    if not (rows | length | src_gap | dst_gap) >> 16:
        return rows, length, src_gap, dst_gap
    values = {"block_count": rows, "block_len": length, "src_stride": src_gap, "dst_stride": dst_gap}
    for name, field in _FIELDS[isinstance(params, DataCopyExtParams)].items():
        if rows == 1 and name.endswith("stride"):  # nothing reads it
            values[name] = field.cut(values[name])
        elif values[name] > 0 or core.pinned_site >= 0:  # in Python a negative number stays one
            values[name] = field.fit(core, name, values[name])
    return list(values.values())


def _load(
    dst: LocalT, src: GlobalT, params: DataCopyParams, pad: DataCopyPadParams, *, mode: _Mode = PaddingMode.Normal
) -> None: ...
def _wide_load(
    dst: LocalT, src: GlobalT, params: DataCopyExtParams, pad: _TypedPadding, *, mode: _Mode = PaddingMode.Normal
) -> None: ...
def _store(
    dst: GlobalT, src: LocalT, params: DataCopyParams | DataCopyExtParams, *, mode: _Mode = PaddingMode.Normal
) -> None: ...


@call("DataCopyPad", takes=copies.TAKES, forms=[_load, _wide_load, _store])
def data_copy_pad(
    dst: LocalTensor | GlobalTensor,
    src: LocalTensor | GlobalTensor,
    data_copy_params: DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | None = None,
    *,
    mode: PaddingMode = PaddingMode.Normal,
) -> None:
    """Load or store rows of any length in bytes.

    A gap counts bytes on the global side, and blocks in the unified buffer.
    """
    core, loading = current(), type(src) is GlobalTensor
    if loading == (type(dst) is GlobalTensor):
        core.fail("unsupported", "data_copy_pad is modelled only between global memory and the unified buffer")
    rows, length, src_gap, dst_gap = _fields(core, data_copy_params)
    gaps = (src_gap, BLOCK * dst_gap) if loading else (BLOCK * src_gap, dst_gap)
    left = right = 0
    filler = None
    if loading and pad_params is not None:
        left, right, size = int(pad_params.left_padding), int(pad_params.right_padding), dst.dtype.size
        if (left | right) >> 8:
            sides = zip(fields_of(DataCopyPadParams).items(), (left, right), strict=True)
            left, right = (field.fit(core, name, value) for (name, field), value in sides)
        left, right = left * size, right * size
        if left or right or core.traits.pads_every_row:
            filler = pad_params.padding_value if pad_params.is_pad else core.control.pad_value
            if size == 8 and (left or right) and pad_params.is_pad:
                _check_wide_filler(core, dst, filler)
    shape = Shape("data_copy_pad", rows, length, *gaps, left, right, filler is not None, mode == PaddingMode.Compact)
    copies.copy_in_loops(core, dst, src, shape, filler)


def _check_wide_filler(core: Core, dst: LocalTensor | GlobalTensor, filler: Any) -> None:
    if not isinstance(filler, Unknown) and (word := dst.dtype.scalar(filler).tobytes())[:4] != word[4:]:
        headline = f"data_copy_pad cannot pad {dst.dtype} with {filler}: the manual allows only 0 for 64-bit types"
        core.report("unsupported", "error", headline, fix="pad with 0, or fill the buffer with Duplicate first")


# The pointer forms behind those calls. They are not documented, but the vendor's own operators use them.
def _pointer_copy(dst: PointerT, src: PointerT, params: DataCopyParams) -> None: ...


_POINTERS = {"dst": PointerT, "src": PointerT}
spell(data_copy, "DataCopyGM2UBImpl", "DataCopyUB2GMImpl", forms=[_pointer_copy])
spell(data_copy_pad, "DataCopyPadGm2UBImpl", forms=[_load, _wide_load], retype=_POINTERS)
spell(data_copy_pad, "DataCopyPadUB2GMImpl", forms=[_store], retype=_POINTERS)


@call("SetPadValue", takes=copies.TAKES)
def set_pad_value(padding_value: Annotated[Any, Cpp("T")], pos: Template[TPosition] = TPosition.MAX) -> None:
    """Give the value with which later loads pad, when their ``is_pad`` is off."""
    core = current()
    core.control.pad_value = padding_value
    touch_register(core, "set_pad_value")


@call("SetLoopModePara")
def set_loop_mode_para(loop_params: LoopModeParams, type: DataCopyMVType) -> None:
    """Repeat each later padded load, or store, in two loops. Arch 3510 only."""
    core, given = current(), loop_params
    core.require_arch("3510", "SetLoopModePara")
    inner = Loop(given.loop1_size, given.loop1_src_stride, given.loop1_dst_stride)
    outer = Loop(given.loop2_size, given.loop2_src_stride, given.loop2_dst_stride)
    core.control.loops[type == DataCopyMVType.OUT_TO_UB] = LoopMode(inner, outer, core.site())
    touch_register(core, "set_loop_mode_para")


@call("ResetLoopModePara")
def reset_loop_mode_para(type: DataCopyMVType) -> None:
    """End the loop mode of loads, or of stores. Arch 3510 only."""
    core = current()
    core.expect_arch("3510", "ResetLoopModePara")
    core.control.loops.pop(type == DataCopyMVType.OUT_TO_UB, None)
    touch_register(core, "set_loop_mode_para")
