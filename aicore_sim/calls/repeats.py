"""The stride structs of the calls that take a mask and repeats. Fields are in the vendor's order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from aicore_sim.calls.declare import struct
from aicore_sim.calls.parameters import Cpp, Stride8, Stride16

__all__ = ["BinaryRepeatParams", "BrcbRepeatParams", "CopyRepeatParams", "UnaryRepeatParams"]

_UNREAD = "uint32_t blockNumber = 8; bool repeatStrideMode = false, strideSizeMode = false"


@struct(required=4, members=f"{_UNREAD}, halfBlock = false;")
@dataclass(slots=True)
class UnaryRepeatParams:
    """The strides of a call with one source. They run from start to start, in 32-byte blocks."""

    dst_blk_stride: Stride16 = 1
    src_blk_stride: Stride16 = 1
    dst_rep_stride: Stride8 = 8
    src_rep_stride: Stride8 = 8

    def strides(self) -> tuple[int, ...]:
        """Block and repeat stride of each operand, destination first."""
        return self.dst_blk_stride, self.dst_rep_stride, self.src_blk_stride, self.src_rep_stride


@struct(required=6, members=f"{_UNREAD};")
@dataclass(slots=True)
class BinaryRepeatParams:
    """The strides of a call with two sources. They run from start to start, in 32-byte blocks."""

    dst_blk_stride: Stride8 = 1
    src0_blk_stride: Stride8 = 1
    src1_blk_stride: Stride8 = 1
    dst_rep_stride: Stride8 = 8
    src0_rep_stride: Stride8 = 8
    src1_rep_stride: Stride8 = 8

    def strides(self) -> tuple[int, ...]:
        sources = self.src0_blk_stride, self.src0_rep_stride, self.src1_blk_stride, self.src1_rep_stride
        return self.dst_blk_stride, self.dst_rep_stride, *sources


@struct()
@dataclass(slots=True)
class CopyRepeatParams:
    """The block strides of `copy`, and then its repeat strides, in 32-byte blocks."""

    dst_stride: Stride16 = 0
    src_stride: Stride16 = 0
    dst_repeat_size: Annotated[Stride16, Cpp(default="8")] = 0
    src_repeat_size: Annotated[Stride16, Cpp(default="8")] = 0

    def strides(self) -> tuple[int, ...]:
        return self.dst_stride, self.dst_repeat_size, self.src_stride, self.src_repeat_size


@struct()
@dataclass(slots=True)
class BrcbRepeatParams:
    """The strides of `brcb`'s destination, in 32-byte blocks."""

    dst_blk_stride: Stride16 = 1
    dst_rep_stride: Stride16 = 8

    def strides(self) -> tuple[int, ...]:
        return self.dst_blk_stride, self.dst_rep_stride
