"""Tensors: typed views of the unified buffer and of global memory."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any, NoReturn, Self

from aicore_sim.isa.dtypes import DataType, as_dtype, uint8
from aicore_sim.isa.enums import CacheMode, CacheRwMode, TPosition
from aicore_sim.isa.instruction import GM, UB
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import buffers, printing, scalars
from aicore_sim.lowering.core import Core, current

UNBOUNDED = 1 << 62


def _first_element(index: Any) -> int:
    if type(index) is not slice:
        return whole_number(index)
    if index.stop is not None or index.step is not None:
        raise TypeError("a tensor view takes only a start: write t[k] or t[k:], and give the count to the call")
    return 0 if index.start is None else whole_number(index.start)


class _Tensor:
    __slots__ = ("address", "dtype", "limit", "shape_info")
    address: int
    dtype: DataType
    limit: int  # the first address past the memory that it may use
    shape_info: Any

    def __iter__(self) -> NoReturn:
        raise TypeError("a tensor is not iterable: t[k] is a view from element k, and t.get_value(k) is an element")

    def set_shape_info(self, shape_info: Any) -> None:
        """Attach a shape, for library routines to read."""
        self.shape_info = shape_info

    def get_shape_info(self) -> Any:
        """The shape that was attached, or None."""
        return self.shape_info


class LocalTensor(_Tensor):
    """A typed view of the unified buffer. ``t[k]`` is the view from element k.

    ``addr`` counts bytes, and ``tile_size`` elements. With no size, only the end of the unified buffer bounds it.
    """

    __slots__ = ("base", "key", "length", "position", "site", "slot")

    def __init__(self, dtype: Any = uint8, pos: TPosition = TPosition.VECIN, addr: int = 0, tile_size: int = 0) -> None:
        dtype, addr = as_dtype(dtype), whole_number(addr)
        length = whole_number(tile_size) * dtype.bits // 8
        if length:
            core = current()
            buffers.require_ub(core, pos)
            buffers.claim(core, addr, length, 1, "LocalTensor", pos)
        self.point(dtype, addr, length, buffers.round_to_block(addr + length) if length else UNBOUNDED, pos, None)

    def point(
        self, dtype: DataType, address: int, length: int, limit: int, position: TPosition, slot: Any, base: int = -1
    ) -> Self:
        """Make this a view of ``length`` bytes, in the queue buffer ``slot`` and a tensor that starts at ``base``."""
        self.base = base = address if base < 0 else base
        self.dtype, self.address, self.length = dtype, address, length
        self.limit, self.position, self.slot = limit, position, slot
        self.shape_info = None
        self.key = address, dtype, base, limit  # all that decides what an instruction on it does
        self.site = current().site() if address % BLOCK else -1  # an alignment error names where it was made
        return self

    def view(self, byte_offset: int, dtype: DataType) -> LocalTensor:
        address, length = self.address + byte_offset, self.length - byte_offset
        return _new(LocalTensor).point(dtype, address, length, self.limit, self.position, self.slot, self.base)

    def __getitem__(self, index: int | slice) -> LocalTensor:
        return self.view((index if type(index) is int else _first_element(index)) * self.dtype.bits // 8, self.dtype)

    def __call__(self, index: int) -> Any:
        return self.get_value(index)

    def __repr__(self) -> str:
        return f"LocalTensor({self.dtype}, {self.position.name}, {self.address:#x}, {self.get_size()})"

    def reinterpret_cast(self, dtype: Any) -> LocalTensor:
        """The same bytes as another type."""
        return self.view(0, as_dtype(dtype))

    def get_size(self) -> int:
        """Its length in elements."""
        return max(self.length, 0) * 8 // self.dtype.bits

    def set_size(self, size: int = 0) -> None:
        """Change its length in elements."""
        self.length = whole_number(size) * self.dtype.bits // 8

    def get_length(self) -> int:
        """Its length in bytes."""
        return max(self.length, 0)

    def set_buffer_len(self, data_len: int) -> None:
        """Change its length in bytes."""
        self.length = whole_number(data_len)

    def get_phy_addr(self, offset: int = 0) -> int:
        """The address of element ``offset``."""
        return self.address + offset * self.dtype.bits // 8

    def get_position(self) -> TPosition:
        """Its logical position, such as VECIN."""
        return self.position

    def set_addr_with_offset(self, src: LocalTensor, offset: int) -> None:
        """Point it at element ``offset`` of another tensor."""
        view = src[offset]
        self.point(self.dtype, view.address, view.length, view.limit, view.position, view.slot, view.base)

    def set_user_tag(self, tag: int = 0) -> None:
        """Attach a number to its buffer, which travels through the queue with it."""
        current().tags[self.slot or self.address] = tag

    def get_user_tag(self) -> int:
        """The number that was attached, or -1."""
        return int(current().tags.get(self.slot or self.address, -1))

    def get_value(self, index: int) -> Any:
        """Read one element, on the scalar unit."""
        core = current()
        return scalars.load(core, UB, self._element(core, index, "get_value reads"), self.dtype)

    def set_value(self, index: int, value: Any) -> None:
        """Write one element, on the scalar unit."""
        core = current()
        scalars.store(core, UB, self._element(core, index, "set_value writes"), self.dtype, value)

    def print(self, data_len: int | None = None) -> None:
        """Print its first elements, or all of them."""
        printing.dump(current(), self.address, self.dtype, 0, self.get_size() if data_len is None else data_len)

    def to_file(self, file_name: str) -> None:
        """Write its raw bytes to a file, as they are once all earlier instructions have taken effect."""
        printing.save(current(), self.address, self.get_length(), file_name)

    def _element(self, core: Core, index: int, verb: str) -> int:
        size = self.dtype.size
        address = self.address + whole_number(index) * size
        if address < 0 or address + size > core.chip.ub_size:
            core.fail("bounds", f"{verb} element {index}, at {address:#x}, outside the unified buffer")
        if address % size:
            core.fail("alignment", f"{verb} a {size}-byte element at {address:#x}", fix=f"align it to {size} bytes")
        if address + size > self.limit or address < self.base:
            headline = f"{verb} element {index} of a tensor of {self.get_size()}"
            core.report("bounds", "error", headline, remark=f"UB {address:#x}", fix="keep the index within the tensor")
        return address


_new = object.__new__


def local_tensor(dtype: DataType, address: int, length: int, position: TPosition) -> LocalTensor:
    """A view of memory that is already claimed."""
    return _new(LocalTensor).point(dtype, address, length, buffers.round_to_block(address + length), position, None)


class GlobalAddress:
    """How an array arrives in a kernel. ``address + n`` is n elements further on."""

    __slots__ = ("address", "dtype")

    def __init__(self, address: int, dtype: DataType) -> None:
        self.address, self.dtype = address, dtype

    def __add__(self, elements: int) -> GlobalAddress:
        return GlobalAddress(self.address + whole_number(elements) * self.dtype.size, self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: int) -> GlobalAddress:
        return self + -elements

    def __repr__(self) -> str:
        return f"GlobalAddress({self.address:#x}, {self.dtype})"


class GlobalTensor(_Tensor):
    """A typed view of global memory. ``t[k]`` is the view from element k."""

    __slots__ = ("bypass_reads", "bypass_writes", "typed")

    def __init__(self, dtype: Any = None) -> None:
        """With no type, it takes that of the address it is given."""
        self.typed = dtype is not None
        self.dtype = as_dtype(dtype) if self.typed else uint8
        self.address, self.limit, self.shape_info = 0, UNBOUNDED, None
        self.bypass_reads = self.bypass_writes = False

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point it at an argument of the kernel. An access beyond ``buffer_size`` elements is a warning."""
        if not isinstance(buffer, GlobalAddress):
            raise TypeError(f"set_global_buffer takes an array argument of the kernel, not {type(buffer).__name__}")
        self.address, self.dtype = buffer.address, self.dtype if self.typed else buffer.dtype
        self.limit = self.address + whole_number(buffer_size) * self.dtype.bits // 8 if buffer_size else UNBOUNDED

    def view(self, byte_offset: int, dtype: DataType) -> GlobalTensor:
        view = _new(GlobalTensor)
        view.address, view.dtype, view.limit = self.address + byte_offset, dtype, self.limit
        view.shape_info = None
        view.bypass_reads, view.bypass_writes, view.typed = self.bypass_reads, self.bypass_writes, self.typed
        return view

    def __getitem__(self, index: int | slice) -> GlobalTensor:
        return self.view((index if type(index) is int else _first_element(index)) * self.dtype.bits // 8, self.dtype)

    def __call__(self, offset: int) -> Any:
        return self.get_value(offset)

    def __repr__(self) -> str:
        return f"GlobalTensor({self.dtype}, {self.address:#x})"

    def reinterpret_cast(self, dtype: Any) -> GlobalTensor:
        """The same bytes as another type."""
        return self.view(0, as_dtype(dtype))

    def get_size(self) -> int:
        """The elements up to the size that was given, or 0 without one."""
        return 0 if self.limit == UNBOUNDED else max(self.limit - self.address, 0) * 8 // self.dtype.bits

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        """The address of element ``offset``."""
        return GlobalAddress(self.address, self.dtype) + offset

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Make its reads, its writes or both go past the L2 cache, or through it again."""
        bypass = mode == CacheMode.CACHE_MODE_DISABLE
        if rw_mode != CacheRwMode.WRITE:
            self.bypass_reads = bypass
        if rw_mode != CacheRwMode.READ:
            self.bypass_writes = bypass

    def get_value(self, offset: int) -> Any:
        """Read one element, through the scalar unit's data cache."""
        core, element = current(), self[offset]
        element.check(core, "get_value", self.dtype.size, write=False, padded=True)
        return scalars.load(core, GM, element.address, self.dtype)

    def set_value(self, offset: int, value: Any) -> None:
        """Write one element. It stays in the scalar unit's data cache until that is cleaned."""
        core, element = current(), self[offset]
        element.check(core, "set_value", self.dtype.size, write=True)
        scalars.store(core, GM, element.address, self.dtype, value)

    def check(self, core: Core, call: str, size: int, write: bool, padded: bool = False) -> None:
        """Make sure that the call may touch ``size`` bytes from here, and note a write. With ``padded``, the call can
        go on into the allocator's padding."""
        gm, address = core.gm, self.address
        if not gm.holds(address, size):
            self._leave_array(core, call, size, write, padded)
        elif address + size > self.limit:
            # The hardware never sees the declared size, and the bytes do belong to the array.
            headline = f"{call} goes {address + size - self.limit} bytes past the size given to set_global_buffer"
            remark = gm.describe(address, address + size)
            core.report("bounds", "warning", headline, remark=remark, fix="shorten the access, or correct that size")
        if address % self.dtype.size:
            headline = f"{call} uses {gm.describe(address, address + size)}, which splits a {self.dtype} element"
            core.fail("alignment", headline, fix=f"align the address to {self.dtype.size} bytes")
        if write and (number := address >> ALLOCATION_SHIFT) not in gm.written:
            if not gm.allocations[number].flags.writeable:
                raise ValueError(f"the kernel writes to {gm.names[number]}, but that array is read-only")
            gm.written.add(number)

    def _leave_array(self, core: Core, call: str, size: int, write: bool, padded: bool) -> None:
        gm, action = core.gm, f"{call} {'writes' if write else 'reads'}"
        number, offset = gm.locate(self.address)
        if not number:
            core.fail("bounds", f"{action} through a GlobalTensor with no buffer", fix="call set_global_buffer first")
        name, length = gm.names[number], len(gm.allocations[number])
        beyond, remark = offset + size - length, f"core {core.index}: {gm.describe(self.address, self.address + size)}"
        fix = "keep offset and count within the array"
        if 0 < beyond < BLOCK and call == "data_copy":
            fix += "; for a tail that is no multiple of 32 bytes, use data_copy_pad"
        elif 0 < beyond < BLOCK and call == "data_copy_pad":
            fix = "give block_len the exact length in bytes: it need not be a multiple of 32"
        padding = -length % BLOCK + core.traits.allocator_slack
        padded &= self.address - offset not in core.launch.constants
        # An array of the user's may be a view, and then the bytes after it belong to something else.
        if padded and offset >= 0 and beyond <= padding and (not write or number in getattr(gm, "fresh", ())):
            headline = f"{action} {beyond} bytes past the end of {name}, into the allocator's padding"
            detail = f"{name} has {length} bytes, and aclrtMalloc adds {padding}; a slice of a larger tensor has none"
            core.report("bounds", "warning", headline, remark=remark, detail=detail, fix=fix)
            return
        detail = f"it goes {beyond} bytes past the end" if offset >= 0 else ""
        core.fail("bounds", f"{action} outside {name}, which has {length} bytes", remark=remark, detail=detail, fix=fix)
