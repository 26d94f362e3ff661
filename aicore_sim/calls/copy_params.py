"""The parameter structs of the copies that keep the layout. Fields are in the vendor's order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from aicore_sim.calls.declare import struct
from aicore_sim.calls.parameters import Cpp, PythonOnly, Uint8, Uint16, Uint32, Uint64
from aicore_sim.lowering.narrowing import Field

__all__ = ["DataCopyExtParams", "DataCopyPadExtParams", "DataCopyPadParams", "DataCopyParams", "LoopModeParams"]

_Rows = Annotated[Uint16, Field(16, "split the copy: it takes at most 4095 rows")]
_Short = Annotated[Uint16, Field(16, "use data_copy_pad with DataCopyExtParams, whose fields are wider")]
_WideGap = Annotated[int, Cpp("std::conditional_t<ON_REGISTERS, int64_t, uint32_t>")]
_Padding = Annotated[Uint8, Field(8, "pad at most 32 bytes on each side, and fill the rest with Duplicate")]


@struct(required=4)
@dataclass(slots=True)
class DataCopyParams:
    """``block_count`` rows of ``block_len``: in 32-byte blocks for `data_copy`, and in bytes for `data_copy_pad`.

    The strides are gaps, from one row's end to the next one's start.
    """

    block_count: _Rows = 1
    block_len: _Short = 0
    src_stride: Annotated[_Short, Cpp(names=("srcStride", "srcGap"))] = 0
    dst_stride: Annotated[_Short, Cpp(names=("dstStride", "dstGap"))] = 0


@struct(required=5)
@dataclass(slots=True)
class DataCopyExtParams(DataCopyParams):
    """The rows of a `data_copy_pad`, in wider fields. A gap counts bytes in global memory, and blocks in UB."""

    block_len: Uint32 = 0
    src_stride: _WideGap = 0
    dst_stride: _WideGap = 0
    rsv: Uint32 = 0


@struct()
@dataclass(slots=True)
class DataCopyPadParams:
    """Elements to add on each side of a loaded row. Unless ``is_pad`` is set, their value is unspecified."""

    is_pad: bool = False
    left_padding: _Padding = 0
    right_padding: _Padding = 0
    padding_value: Annotated[Any, Cpp("uint64_t")] = 0


@struct()
@dataclass(slots=True)
class DataCopyPadExtParams:
    """As `DataCopyPadParams`, with a value of the element type. Python gives that type first."""

    dtype: PythonOnly[Any] = None
    is_pad: bool = False
    left_padding: _Padding = 0
    right_padding: _Padding = 0
    padding_value: Annotated[Any, Cpp("T")] = 0

    def __post_init__(self) -> None:
        if type(self.dtype) is bool:  # C++ has no such field, so a kernel copied from there shifts the others
            raise TypeError("DataCopyPadExtParams takes the element type first, and then is_pad")


@struct()
@dataclass(slots=True)
class LoopModeParams:
    """Two loops around each padded copy. Their strides run from start to start, in bytes."""

    loop1_size: Uint32 = 0
    loop2_size: Uint32 = 0
    loop1_src_stride: Uint64 = 0
    loop1_dst_stride: Uint64 = 0
    loop2_src_stride: Uint64 = 0
    loop2_dst_stride: Uint64 = 0
