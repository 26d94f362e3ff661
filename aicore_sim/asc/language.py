"""pyasc's language constructs: compile-time values, scalar arrays and shapes."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator
from typing import Any, Generic, NoReturn, TypeVar

from aicore_sim.asc.arithmetic import number
from aicore_sim.calls.declare import call
from aicore_sim.isa.dtypes import DataType, as_dtype, int32
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import current

__all__ = ["DEFAULT_C0_SIZE", "ONE_BLK_SIZE", "ConstExpr", "DataFormat", "ShapeInfo", "array", "get_shape_size"]
__all__ += ["inline", "property", "static_assert"]

T_co = TypeVar("T_co", covariant=True)

ONE_BLK_SIZE = DEFAULT_C0_SIZE = BLOCK


class ConstExpr(Generic[T_co]):
    """As an annotation, it marks a compile-time argument, whose arithmetic is Python's."""

    def __new__(cls, value: Any) -> Any:
        return value  # pyasc unwraps one wherever a kernel names it

    @staticmethod
    def unwrap(value: Any) -> Any:
        return value


@call("static_assert", forms=())
def static_assert(test: bool, message: str | None = None) -> None:
    """Raise `AssertionError` unless the test holds."""
    if not test:
        raise AssertionError(message or "static_assert failed")


def property(value: int) -> Any:
    """A constant of the C++ library, as a run-time value."""
    return number(value, int32)


def inline(code: str, args: Any = None, before_function: bool = False) -> NoReturn:
    """In pyasc this embeds C++. Here it is refused."""
    current().fail("unsupported", "asc.inline embeds C++, which a Python kernel cannot run here")


class ScalarArray:
    """A fixed number of run-time scalars on the core's stack."""

    def __init__(self, dtype: DataType, values: Iterable[Any]) -> None:
        self.dtype = dtype
        self._values = [number(value, dtype) for value in values]

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, index: int) -> Any:
        return self._values[self._checked(index)]

    def __setitem__(self, index: int, value: Any) -> None:
        self._values[self._checked(index)] = number(value, self.dtype)

    def _checked(self, index: int) -> int:
        if not 0 <= index < len(self):
            current().fail("bounds", f"element {index} of an array of {len(self)}", fix="keep the index within it")
        return index


@call()
def array(dtype: DataType, length_or_values: int | Iterable[Any], fill_value: Any = None) -> ScalarArray:
    """An array of scalars on the stack: ``array(dtype, values)``, or ``array(dtype, length, fill_value)``."""
    if isinstance(length_or_values, Iterable):
        return ScalarArray(as_dtype(dtype), length_or_values)
    return ScalarArray(as_dtype(dtype), [fill_value or 0] * length_or_values)


class DataFormat(enum.IntEnum):
    """The layout that a `ShapeInfo` states."""

    ND = 0
    NZ = 1
    NCHW = 2
    NC1HWC0 = 3
    NHWC = 4


class ShapeInfo:
    """A tensor's shape, padded and original. Library routines read it."""

    def __init__(
        self,
        shape: Iterable[int] | None = None,
        original_shape: Iterable[int] | None = None,
        data_format: DataFormat | None = None,
    ) -> None:
        self.dims = () if shape is None else tuple(map(int, shape))
        self.original_dims = self.dims if original_shape is None else tuple(map(int, original_shape))
        self.data_format = data_format or DataFormat.ND

    def shape(self, dim: int) -> int:
        return self.dims[dim]

    def original_shape(self, dim: int) -> int:
        return self.original_dims[dim]


@call("GetShapeSize", forms=())
def get_shape_size(shape_info: ShapeInfo) -> int:
    """The number of elements."""
    return math.prod(shape_info.dims) if shape_info.dims else 0
