"""Element types."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


class DataType:
    """An element type. There is one object per type, so they compare by identity."""

    __slots__ = ("bits", "dtype", "name", "size", "unsigned")

    def __new__(cls, name: str, dtype: npt.DTypeLike | None = None, bits: int | None = None) -> DataType:
        """With only a name, as pyasc kernels call it, this gives the existing type."""
        return as_dtype(name) if dtype is None else super().__new__(cls)

    def __init__(self, name: str, dtype: npt.DTypeLike | None = None, bits: int | None = None) -> None:
        if dtype is None:
            return
        self.name = name
        self.dtype: np.dtype[Any] = np.dtype(dtype)  # NumPy takes any object with this attribute as a dtype
        self.size = self.dtype.itemsize
        self.bits = bits or 8 * self.size
        self.unsigned: np.dtype[Any] = np.dtype(f"u{self.size}")  # the same bytes as raw bits
        _BY_NAME[name] = self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def sizeof(self) -> int:
        return self.size

    def is_int(self) -> bool:
        return self.dtype.kind in "iu"

    def is_float(self) -> bool:
        return "float" in self.name

    def is_numeric(self) -> bool:
        return self.is_int() or self.is_float()

    def is_signed(self) -> bool:
        return self.dtype.kind == "i"

    def is_unsigned(self) -> bool:
        return self.dtype.kind == "u"

    def scalar(self, value: Any) -> Any:
        """The value in this type, converted as C does: integers wrap, and a float loses its fraction."""
        if value is None:  # NumPy would make it NaN
            raise TypeError("this call takes a number where it is given None")
        if self.dtype.kind not in "iu":
            return self.dtype.type(value)
        return self.unsigned.type(int(value) % (1 << 8 * self.size)).view(self.dtype)


_BY_NAME: dict[str, DataType] = {}

int8, uint8 = DataType("int8", np.int8), DataType("uint8", np.uint8)
int16, uint16 = DataType("int16", np.int16), DataType("uint16", np.uint16)
int32, uint32 = DataType("int32", np.int32), DataType("uint32", np.uint32)
int64, uint64 = DataType("int64", np.int64), DataType("uint64", np.uint64)
float16, float32 = DataType("float16", np.float16), DataType("float32", np.float32)
float64 = DataType("float64", np.float64)
bfloat16 = DataType("bfloat16", ml_dtypes.bfloat16)
float8_e4m3fn = DataType("float8_e4m3fn", ml_dtypes.float8_e4m3fn)
float8_e5m2 = DataType("float8_e5m2", ml_dtypes.float8_e5m2)
complex64 = DataType("complex64", np.complex64)
int4 = DataType("int4", np.int8, bits=4)  # two to a byte, low nibble first; only Cast reads or writes it

FLOATS = frozenset({float16, float32})
SIGNED = frozenset({int8, int16, int32, int64})
UNSIGNED = frozenset({uint8, uint16, uint32, uint64})
INTEGERS = SIGNED | UNSIGNED
EVERY_TYPE = frozenset(_BY_NAME.values()) - {int4}
BYTES = frozenset(dtype for dtype in EVERY_TYPE if dtype.size == 1)
WORDS = frozenset(dtype for dtype in EVERY_TYPE if dtype.size in (2, 4))

_BY_NAME.update(half=float16, float=float32, double=float64, bool=uint8, float8_e8m0fnu=uint8)


def as_dtype(dtype: Any) -> DataType:
    """The element type for one of ours, a name, or anything that NumPy takes as a dtype."""
    if type(dtype) is DataType:
        return dtype
    try:
        return _BY_NAME[dtype if isinstance(dtype, str) and dtype in _BY_NAME else np.dtype(dtype).name]
    except (KeyError, TypeError):
        known = ", ".join(sorted(known.name for known in EVERY_TYPE))
        raise TypeError(f"{dtype!r} is not an element type of the vector core; use one of {known}") from None
