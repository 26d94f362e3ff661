"""The parameter structures of the copies. Fields are in the vendor's order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class DataCopyParams:
    """The strides are gaps, from one row's end to the next one's start."""

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0


@dataclass(slots=True)
class DataCopyExtParams(DataCopyParams):
    rsv: int = 0


@dataclass(slots=True)
class DataCopyPadParams:
    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: Any = 0


@dataclass(slots=True)
class DataCopyPadExtParams:
    dtype: Any = None
    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: Any = 0

    def __post_init__(self) -> None:
        if type(self.dtype) is bool:  # C++ has no such field, so a kernel copied from there shifts the others
            raise TypeError("DataCopyPadExtParams takes the element type first, and then is_pad")


@dataclass(slots=True)
class LoopModeParams:
    """Two loops around each padded copy. Their strides run from start to start, in bytes."""

    loop1_size: int = 0
    loop2_size: int = 0
    loop1_src_stride: int = 0
    loop1_dst_stride: int = 0
    loop2_src_stride: int = 0
    loop2_dst_stride: int = 0
