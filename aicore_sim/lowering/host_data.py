"""What the host hands a kernel besides single arrays: a workspace, and lists of tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from aicore_sim.isa.dtypes import as_dtype, float32
from aicore_sim.lowering.core import current
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor

SYSTEM_WORKSPACE_BYTES = 16 << 20


def get_user_workspace(workspace: GlobalAddress) -> GlobalAddress:
    """The part after the system's. An array too small to hold the system's part is the user's alone."""
    skipped = SYSTEM_WORKSPACE_BYTES * current().gm.holds(workspace.address, SYSTEM_WORKSPACE_BYTES)
    return GlobalAddress(workspace.address + skipped, workspace.dtype)


def set_sys_workspace(workspace: GlobalAddress) -> None:
    current().workspace = workspace


def get_sys_workspace() -> GlobalAddress:
    core = current()
    if core.workspace is None:
        core.fail("bounds", "the kernel has no system workspace", fix="pass an array, and call set_sys_workspace on it")
    workspace: GlobalAddress = core.workspace
    return workspace


class AddressList(list[GlobalAddress]):
    """How a list of arrays arrives in a kernel."""

    def __init__(self, addresses: Iterable[GlobalAddress], shapes: Iterable[Iterable[int]]) -> None:
        super().__init__(addresses)
        self.shapes = [tuple(shape) for shape in shapes]


class TensorDesc:
    """One tensor of a list, once ``ListTensorDesc.get_desc`` has filled it in."""

    def __init__(self, dtype: Any = float32) -> None:
        self.index, self.address = 0, GlobalAddress(0, as_dtype(dtype))
        self.shape: tuple[int, ...] = ()

    def set_shape_addr(self, shape_ptr: Any) -> None:
        """C++ needs room for the shape. Here the description holds it."""

    def get_dim(self) -> int:
        return len(self.shape)

    def get_index(self) -> int:
        return self.index

    def get_shape(self, offset: int) -> int:
        return self.shape[offset]

    def get_data_ptr(self) -> GlobalAddress:
        return self.address

    def get_data_obj(self) -> GlobalTensor:
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.address, math.prod(self.shape))
        return tensor


class ListTensorDesc:
    """Reads an argument that the host gave as a list of arrays."""

    def __init__(self, data: AddressList | None = None, length: int = 0, shape_size: int = 0) -> None:
        self.init(AddressList((), ()) if data is None else data)

    def init(self, data: AddressList, length: int = 0, shape_size: int = 0) -> None:
        if not isinstance(data, AddressList):
            current().fail("unsupported", "ListTensorDesc cannot read a table of pointers", fix="pass a list of arrays")
        self._tensors = data

    def get_size(self) -> int:
        return len(self._tensors)

    def get_data_ptr(self, index: int, dtype: Any) -> GlobalAddress:
        if not 0 <= index < len(self._tensors):
            current().fail("bounds", f"tensor {index} of a list of {len(self._tensors)}")
        return GlobalAddress(self._tensors[index].address, as_dtype(dtype))

    def get_desc(self, desc: TensorDesc, index: int) -> None:
        desc.address = self.get_data_ptr(index, desc.address.dtype)
        desc.index, desc.shape = index, self._tensors.shapes[index]
