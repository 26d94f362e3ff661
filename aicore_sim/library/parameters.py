"""Annotations that the library's declarations share, and its tiling records in C++."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np

from aicore_sim.calls.declare import camel_case, enumeration, struct
from aicore_sim.calls.parameters import Cpp, LocalBytes, Out, Template, Uint32, Unused
from aicore_sim.lowering.tensors import LocalTensor

_T = TypeVar("_T")

Scratch = LocalBytes | None  # None takes the part of the unified buffer that no buffer holds
LocalFloats = Annotated[LocalTensor, Cpp("const LocalTensor<float>&")]
LocalHalves = Annotated[LocalTensor, Cpp("const LocalTensor<half>&")]
LocalInts = Annotated[LocalTensor, Cpp("const LocalTensor<int32_t>&")]
Flag = Template[bool]
Hint = Unused[Template[bool]]  # it changes no result, and none of our steps

# For the host's functions.
Arch = Annotated[Template[int], Cpp("int", "(ON_REGISTERS ? 3510 : 2201)")]
Shape = Annotated[Sequence[int], Cpp("const TensorShape&")]
Platform = Annotated[Unused[Any], Cpp("const P&")]  # only in forms, as it is not passed on
TypeCode = Annotated[int, Cpp("int")]  # a ge::DataType
Sizes = tuple[Out[Uint32], Out[Uint32]]  # the most bytes of scratch that are of use, and then the least that do
Factors = tuple[Out[Uint32], Out[Uint32]]  # tiles of scratch for each tile of input, and the bytes on top

HALF_CODE = 1
_CODES_BY_SIZE = {2: (1, 6, 7, 27), 4: (0, 3, 8), 8: (9, 10, 11)}


def size_of(code: int) -> int:
    return next((size for size, codes in _CODES_BY_SIZE.items() if code in codes), 1)


def enumerated(name: str, members: str) -> Any:
    """Declare an enum of these members, from 0."""
    kind: Any = enum.IntEnum(name, members, start=0)  # type: ignore[misc]
    enumeration(kind)
    return kind


def record(name: str = "") -> Callable[[type[_T]], type[_T]]:
    """Declare a tiling record, which host code fills and a kernel reads."""

    def declare(kind: Any) -> Any:
        names = [camel_case(field.name) for field in dataclasses.fields(kind)]
        accessors = "".join(
            f"auto get_{each}() const {{ return {each}; }} void set_{each}(decltype({each}) to) {{ {each} = to; }} "
            for each in names
        )
        return struct(name, required=1, members=accessors + _RECORD_MEMBERS)(kind)

    return declare


_RECORD_MEMBERS = (
    "size_t GetDataSize() const { return sizeof *this; } "
    "void SaveToBuffer(void* to, size_t) const { __builtin_memcpy(to, this, sizeof *this); } "
    "operator uint32_t*() { return reinterpret_cast<uint32_t*>(this); }"
)


def filled(kind: Any, place: int | None = None) -> Cpp:
    """Marks a result that fills a record of this kind, at this place among the C++ parameters. `words` makes it."""
    return Cpp("uint32_t", length=len(dataclasses.fields(kind)), place=place, out=True)


def words(tiling: Any) -> tuple[int, ...]:
    values = dataclasses.astuple(tiling)
    return tuple(int(np.float32(each).view(np.uint32)) if isinstance(each, float) else each for each in values)
