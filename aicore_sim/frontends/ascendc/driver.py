"""Hand Python's arguments to a loaded kernel, in the types that it declares (include/aicore/driver.h)."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.addresses import MAX_BYTES, SLOTS, pointer_to, slot_of
from aicore_sim.frontends.ascendc.api.memory import read_tiling
from aicore_sim.frontends.ascendc.child import Child, ChildEnded
from aicore_sim.frontends.ascendc.debug_types import layouts_of
from aicore_sim.frontends.ascendc.errors import HostError
from aicore_sim.frontends.ascendc.host import HostLink
from aicore_sim.frontends.ascendc.layouts import as_fields, checked_scalar, pack
from aicore_sim.frontends.ascendc.link import CoreLink, Session, is_workspace
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.memory import OFFSET_MASK
from aicore_sim.launcher import Setup
from aicore_sim.launcher.arrays import as_array
from aicore_sim.lowering.tensors import GlobalAddress

_ROOM_FOR_A_STRUCT = 1 << 16


def is_tiling(parameter: str) -> bool:
    return "tiling" in parameter.lower()


def _as_arrays(value: Any, name: str) -> list[Array]:
    """The items of a list that holds only arrays or tensors."""
    items = [as_array(item, name) for item in value] if isinstance(value, list | tuple) else []
    return [] if any(item is None for item in items) else [item for item in items if item is not None]


class Driver(HostLink):
    def __init__(self, child: Child, setup: Setup, kernel: str, values: dict[str, Any]) -> None:
        super().__init__(child)
        self._launched = False
        self.before_tiling: Callable[[np.dtype[Any]], None] | None = None  # told of each struct that the kernel names
        self.session = Session(child, hooks={"tiling": self._read_tiling, "register_tiling": self._register_tiling})
        self._setup, self._kernel, self._values = setup, kernel, list(values.items())
        # Named values wait here, by slot, until the kernel says which struct they fill.
        self._unpacked: dict[int, tuple[str, Any]] = {}
        self._announced = 0

    def start(self, source: Path) -> Callable[[], None]:
        """Hand the arguments over, and return what each core runs."""
        try:
            while not self._launched:
                self.serve()
        except ChildEnded as ended:
            raise HostError(f"{source} ended with status {ended.status} before its kernel began") from None
        return self.session.run_core

    def on_begin_arguments(self, count: int) -> int:
        if count != len(self._values):
            raise TypeError(f"{self._kernel} takes {count} arguments, and was given {len(self._values)}")
        return self._setup.cores

    def on_scalar_argument(self, index: int, dtype: DataType) -> bytes:
        name, value = self._values[index]
        return np.asarray(checked_scalar(value, dtype.dtype, name)).tobytes()

    def on_struct_argument(self, index: int, layout: int, size: int, least: int) -> bytes:
        name, value = self._values[index]
        data = self._struct_bytes(name, value, layout)
        if not least <= len(data) <= size:
            raise ValueError(f"{name} is a struct of {size} bytes, and was given {len(data)}")
        return data.tobytes().ljust(size, b"\0")

    def on_pointer_argument(self, index: int, layout: int) -> bytes:
        name, value = self._values[index]
        if isinstance(value, GlobalAddress):
            pointer = self._slot(value.address)
        elif value is None:
            pointer = 0
        elif as_fields(value) is not None and layout:
            pointer = self._add(self._struct_bytes(name, value, layout), name)
        elif as_fields(value) is not None:
            pointer = self._add(np.zeros(_ROOM_FOR_A_STRUCT, np.uint8), name)
            self._unpacked[slot_of(pointer)] = name, value
            self.session.before_read = self._require_packed
        elif isinstance(value, bytes | bytearray):
            pointer = self._add(np.frombuffer(value, np.uint8).copy(), name)
        elif arrays := _as_arrays(value, name):
            pointer = self._add(self._tensor_list(name, arrays), name)
        elif (array := as_array(value, name)) is not None:
            pointer = self._map(array, name)
        else:
            raise TypeError(f"{name} is a pointer: it takes a NumPy array, not {type(value).__name__}")
        if is_workspace(name):
            self.session.workspace = pointer
        return pointer.to_bytes(8, "little")

    def on_launch(self, *_: Any) -> None:
        self._launched = True

    def _map(self, array: Array, name: str) -> int:
        if array.nbytes > MAX_BYTES:
            raise ValueError(f"{name} is larger than {MAX_BYTES >> 30} GiB, the limit for Ascend C")
        if array.dtype.names:
            return self._add(np.ascontiguousarray(array), name)
        try:
            return self._slot(self._setup.map(array, name).address)
        except TypeError as error:
            raise TypeError(f"argument {name}: {error}") from None

    def _add(self, data: Array, name: str) -> int:
        return self._slot(self._setup.gm.add(data, name))

    def _slot(self, address: int) -> int:
        """Arrays that overlap share an allocation, and so a slot: their pointers compare as they do on the chip."""
        offset = address & OFFSET_MASK
        known = {mapped: slot for slot, mapped in self.session.addresses.items()}
        slot = known.get(address - offset, len(known))
        if slot == SLOTS:
            raise ValueError(f"a kernel can take at most {SLOTS} arrays")
        self.session.addresses[slot] = address - offset
        return pointer_to(slot) + offset

    def _tensor_list(self, name: str, arrays: Sequence[Array]) -> Array:
        """What ListTensorDesc reads: the offset of the pointers, a rank and shape for each array, then the pointers."""
        rank = max(max(array.ndim for array in arrays), 1)
        words: list[int] = []
        for index, array in enumerate(arrays):
            words += [rank | (index or len(arrays)) << 32, *[1] * (rank - array.ndim), *array.shape]
        pointers = [self._map(array, f"{name}[{index}]") for index, array in enumerate(arrays)]
        return np.array([8 * (len(words) + 1), *words, *pointers], np.uint64)

    def _struct_bytes(self, name: str, value: Any, layout: int) -> Array:
        """Fields go by name. A structured value whose names differ from the struct's goes as its bytes."""
        fields = as_fields(value)
        if fields is not None:
            dtype = layouts_of(self.child.program).struct(layout)
            if isinstance(value, Mapping) or set(fields) == set(dtype.names or ()):
                return pack(fields, dtype, name)
        if not isinstance(value, bytes | bytearray | np.ndarray | np.void):
            raise TypeError(f"{name} is a struct: it takes a dict, a NumPy structured value or bytes")
        return np.frombuffer(value if isinstance(value, bytes | bytearray) else value.tobytes(), np.uint8).copy()

    def _fill(self, slot: int, name: str, data: Array) -> None:
        address = self.session.addresses[slot]
        if len(data) > _ROOM_FOR_A_STRUCT:
            raise ValueError(f"{name} is larger than {_ROOM_FOR_A_STRUCT} bytes: pass it as bytes")
        self._setup.gm.view(address, len(data))[:] = data
        del self._unpacked[slot]

    def _announce(self, layout: int) -> None:
        if self.before_tiling and layout and layout != self._announced:
            self._announced = layout
            try:
                struct = layouts_of(self.child.program).struct(layout)
            except ValueError:  # it has bit-fields, so it stays plain bytes
                return
            self.before_tiling(struct)

    def _register_tiling(self, _link: CoreLink, layout: int) -> None:
        self._announce(layout)
        for slot, (name, value) in list(self._unpacked.items()):
            if is_tiling(name):
                with contextlib.suppress(ValueError):  # this tiling key may read another struct
                    self._fill(slot, name, self._struct_bytes(name, value, layout))

    def _read_tiling(self, link: CoreLink, pointer: int, layout: int, size: int, least: int) -> bytes:
        self._announce(layout)
        if (slot := slot_of(pointer)) in self._unpacked:
            name, value = self._unpacked[slot]
            self._fill(slot, name, self._struct_bytes(name, value, layout))
        return read_tiling(link, pointer, layout, size, least)

    def _require_packed(self, slot: int) -> None:
        if slot in self._unpacked:
            name, value = self._unpacked[slot]
            if isinstance(value, Mapping):
                raise TypeError(
                    f"the kernel reads {name} without naming its struct: pass it as bytes or a structured value"
                )
            self._fill(slot, name, np.frombuffer(value.tobytes(), np.uint8))
