"""What the host hands a kernel besides single arrays: a workspace, and lists of tensors."""

from __future__ import annotations

import math
from typing import Any

from aicore_sim.calls.declare import call
from aicore_sim.isa.dtypes import as_dtype, float32
from aicore_sim.lowering.core import current
from aicore_sim.lowering.host_data import SYSTEM_WORKSPACE_BYTES, AddressList
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor

__all__ = ["ListTensorDesc", "TensorDesc", "get_sys_workspace", "get_user_workspace", "set_sys_workspace"]


@call("GetUserWorkspace", forms=[])
def get_user_workspace(workspace: GlobalAddress) -> GlobalAddress:
    """The part after the system's. An array too small to hold the system's part is the user's alone."""
    skipped = SYSTEM_WORKSPACE_BYTES * current().gm.holds(workspace.address, SYSTEM_WORKSPACE_BYTES)
    return GlobalAddress(workspace.address + skipped, workspace.dtype)


@call("SetSysWorkspace", "SetSysWorkSpacePtr", "SetSysWorkspaceForce", forms=[])
def set_sys_workspace(workspace: GlobalAddress) -> None:
    """Say where the system's workspace is."""
    current().workspace = workspace


@call("GetSysWorkSpacePtr", forms=[])
def get_sys_workspace() -> GlobalAddress:
    """The system's workspace."""
    core = current()
    if core.workspace is None:
        core.fail("bounds", "the kernel has no system workspace", fix="pass an array, and call set_sys_workspace on it")
    workspace: GlobalAddress = core.workspace
    return workspace


class TensorDesc:
    """One tensor of a list, once ``ListTensorDesc.get_desc`` has filled it in."""

    def __init__(self, dtype: Any = float32) -> None:
        self.index, self.address = 0, GlobalAddress(0, as_dtype(dtype))
        self.shape: tuple[int, ...] = ()

    @call("SetShapeAddr", forms=[])
    def set_shape_addr(self, shape_ptr: Any) -> None:
        """C++ needs room for the shape. Here the description holds it."""

    @call("GetDim", forms=[])
    def get_dim(self) -> int:
        """How many dimensions it has."""
        return len(self.shape)

    @call("GetIndex", forms=[])
    def get_index(self) -> int:
        """Its place in the list."""
        return self.index

    @call("GetShape", forms=[])
    def get_shape(self, offset: int) -> int:
        """The length of one dimension."""
        return self.shape[offset]

    @call("GetDataPtr", forms=[])
    def get_data_ptr(self) -> GlobalAddress:
        """The address of its first element."""
        return self.address

    @call("GetDataObj", forms=[])
    def get_data_obj(self) -> GlobalTensor:
        """It, as a tensor."""
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.address, math.prod(self.shape))
        return tensor


@call("ListTensorDesc", forms=[])
class ListTensorDesc:
    """Reads an argument that the host gave as a list of arrays."""

    def __init__(self, data: AddressList | None = None, length: int = 0, shape_size: int = 0) -> None:
        self.init(AddressList((), ()) if data is None else data)

    @call("Init", forms=[])
    def init(self, data: AddressList, length: int = 0, shape_size: int = 0) -> None:
        """Point it at a list."""
        if not isinstance(data, AddressList):
            current().fail("unsupported", "ListTensorDesc cannot read a table of pointers", fix="pass a list of arrays")
        self._tensors = data

    @call("GetSize", forms=[])
    def get_size(self) -> int:
        """How many tensors the list has."""
        return len(self._tensors)

    @call("GetDataPtr", forms=[])
    def get_data_ptr(self, index: int, dtype: Any) -> GlobalAddress:
        """The address of one of them."""
        if not 0 <= index < len(self._tensors):
            current().fail("bounds", f"tensor {index} of a list of {len(self._tensors)}")
        return GlobalAddress(self._tensors[index].address, as_dtype(dtype))

    @call("GetDesc", forms=[])
    def get_desc(self, desc: TensorDesc, index: int) -> None:
        """Fill in the description of one of them."""
        desc.address = self.get_data_ptr(index, desc.address.dtype)
        desc.index, desc.shape = index, self._tensors.shapes[index]
