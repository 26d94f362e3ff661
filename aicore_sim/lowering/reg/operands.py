"""The things that a register function written in Python names: registers, pointers, counts and loop indices."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any, NoReturn

import numpy as np

from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.lowering.tensors import LocalTensor


class Index(np.ndarray[Any, np.dtype[Any]]):
    """The index of `reg.loop`: all its values at once, with one axis for each enclosing loop, innermost first."""

    def _refuse(self) -> NoReturn:
        raise TypeError(
            "the body of reg.loop runs once for all trips, so its index cannot decide a branch, a trip count or a "
            "tensor view; add it to a reg.pointer, or loop with range()"
        )

    __bool__ = __int__ = __index__ = __float__ = _refuse


Number = Any  # a whole number, or an Index


def offset_value(value: Number) -> Number:
    if type(value) is not Index:
        return whole_number(value)
    if value.dtype.kind not in "iu":
        raise TypeError("an offset or a count must be a whole number; divide the loop index with //")
    return value


class Register:
    """`kind` is "m", "u", or a vector register's element type. `name` is shared by views of one register.

    `width` is 2 for Ascend C's RegTraitNumTwo pairs.
    """

    __slots__ = ("kind", "name", "width")
    kind: Any
    name: object
    width: int


class RegTensor(Register):
    """A vector register: 256 bytes, read as elements of one type."""

    __slots__ = ()

    def __init__(self, dtype: Any) -> None:
        self.kind, self.name, self.width = as_dtype(dtype), object(), 1

    @property
    def dtype(self) -> DataType:
        dtype: DataType = self.kind
        return dtype

    def reinterpret_cast(self, dtype: Any) -> RegTensor:
        """The same register, read as another type."""
        view = RegTensor(dtype)
        view.name, view.width = self.name, self.width
        return view


class MaskReg(Register):
    """A mask register: one bit for each byte of a vector register."""

    __slots__ = ()

    def __init__(self) -> None:
        self.kind, self.name, self.width = "m", object(), 1


class UnalignReg(Register):
    """Holds the partial block between one unaligned load, or store, and the next."""

    __slots__ = ()

    def __init__(self) -> None:
        self.kind, self.name, self.width = "u", object(), 1


class Pointer:
    """An address in the unified buffer. `p + k` and `p[k:]` are k elements further on, and k may use loop indices."""

    __slots__ = ("address", "dtype", "limit", "varying")
    __array_ufunc__ = None  # so that `index + pointer` comes here

    def __init__(self, address: int, dtype: DataType, limit: int, varying: Number = 0) -> None:
        self.address, self.dtype, self.limit = address, dtype, limit
        self.varying = varying  # the part of the address that differs from trip to trip, in bytes

    def __add__(self, elements: Number) -> Pointer:
        size = self.dtype.size
        if type(elements) is not Index:
            return Pointer(self.address + whole_number(elements) * size, self.dtype, self.limit, self.varying)
        varying = offset_value(elements).view(np.ndarray) * size
        first = varying.item(0)  # kept apart, so that the same walk from another start is the same function
        if first:
            varying -= first
        if type(self.varying) is not int:
            varying = varying + self.varying
        return Pointer(self.address + first, self.dtype, self.limit, varying)

    __radd__ = __add__

    def __sub__(self, elements: Number) -> Pointer:
        return self.__add__(-elements)

    def __getitem__(self, start: Number) -> Pointer:
        if type(start) is not slice:
            return self.__add__(start)
        if start.stop is not None or start.step is not None:
            raise TypeError("a pointer takes only a start: write p[k:], and limit the lanes with a mask")
        return self if start.start is None else self + start.start

    def __iter__(self) -> NoReturn:
        raise TypeError("a pointer is not iterable")

    def reinterpret_cast(self, dtype: Any) -> Pointer:
        return Pointer(self.address, as_dtype(dtype), self.limit, self.varying)


def pointer(tensor: LocalTensor | Pointer) -> Pointer:
    """The address of a local tensor, as `GetPhyAddr` gives it in Ascend C."""
    if isinstance(tensor, LocalTensor):
        return Pointer(tensor.address, tensor.dtype, tensor.limit)
    if not isinstance(tensor, Pointer):
        raise TypeError(f"registers load from and store to a LocalTensor or a reg.pointer, not {type(tensor).__name__}")
    return tensor
