"""How a host argument arrives in a kernel."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.launcher import Setup
from aicore_sim.lowering.host_data import AddressList
from aicore_sim.lowering.tensors import GlobalAddress


class Arguments:
    """Maps the arrays of one launch into global memory."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._mapped: dict[tuple[Any, ...], int] = {}
        self._copies: list[tuple[int, Array, Array]] = []

    def map(self, name: str, value: Any) -> Any:
        """Arrays and tensors become addresses, also inside a tuple, list or dict. The rest passes through."""
        if isinstance(value, np.ndarray):
            return self._map_array(name, value)
        # torch is no dependency: whoever holds one of its tensors has imported it.
        if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            return self._map_array(name, _torch_memory(name, value))
        if type(value) in (tuple, list):
            items = [self.map(f"{name}[{place}]", item) for place, item in enumerate(value)]
            if items and all(isinstance(item, GlobalAddress) for item in items):
                return AddressList(items, (item.shape for item in value))
            return type(value)(items) if any(map(operator.is_not, items, value)) else value
        if type(value) is dict:
            entries = {key: self.map(str(key), item) for key, item in value.items()}
            return entries if any(entries[key] is not value[key] for key in value) else value
        return value

    def copy_back(self) -> None:
        for number, original, dense in self._copies:
            if number in self._setup.gm.written and self._setup.values:
                original[...] = dense

    def _map_array(self, name: str, array: Array) -> GlobalAddress:
        try:
            dtype = as_dtype(array.dtype)
        except TypeError as error:
            raise TypeError(f"argument {name}: {error}") from None
        # One array given twice is one allocation, so that the checks see an update in place.
        identity = array.__array_interface__["data"][0], array.shape, array.strides, array.itemsize
        if identity not in self._mapped or not array.size:
            dense = array
            if not (array.flags.c_contiguous and array.dtype.isnative):
                dense = np.array(array, array.dtype.newbyteorder("="), order="C")
                dense.flags.writeable = array.flags.writeable
            self._mapped[identity] = address = self._setup.map(dense, name).address
            if dense is not array:
                self._copies.append((address >> ALLOCATION_SHIFT, array, dense))
        return GlobalAddress(self._mapped[identity], dtype)


def _torch_memory(name: str, tensor: Any) -> Array:
    """An array that shares the tensor's memory."""
    if tensor.device.type != "cpu":
        raise ValueError(f"{name} is a tensor on {tensor.device}; the simulator takes CPU tensors")
    dtype = as_dtype(str(tensor.dtype).removeprefix("torch."))
    # NumPy lacks some of torch's types, so the bits travel as integers of the same width.
    bits: Array = tensor.detach().view(getattr(sys.modules["torch"], f"int{8 * dtype.size}")).numpy()
    return bits.view(dtype.dtype)
