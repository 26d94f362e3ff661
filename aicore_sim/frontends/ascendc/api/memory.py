"""What the tensor and queue classes send (include/aicore/tensors.h and queues.h), and raw loads and stores."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aicore_sim.calls import pipes, queues
from aicore_sim.calls.tensors import LocalMemAllocator
from aicore_sim.frontends.ascendc.addresses import slot_of
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.isa import dtypes
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.enums import TPosition
from aicore_sim.lowering import buffers
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.host_data import SYSTEM_WORKSPACE_BYTES
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor

_CACHE_LINE = 64
_RECENT_HANDLES = 8
_WORDS = (dtypes.uint64, dtypes.uint32, dtypes.uint16, dtypes.uint8)
_CLASSES = (pipes.TPipe, pipes.TBufPool, queues.TQueBind, queues.TBuf, LocalMemAllocator, LocalTensor)
_METHODS = {
    **{"init_queue": "init_buffer", "init_buffer": "init_buffer", "init_pool": "init_buf_pool"},
    **{"set_tag": "set_user_tag", "get_tag": "get_user_tag"},
    **{name: name for name in ("alloc_tensor", "enque", "deque", "free_tensor", "free_all_event", "set_value")},
    **{name: name for name in ("vacant_in_que", "has_tensor_in_que", "has_idle_buffer", "get_tensor_count_in_que")},
    **{name: name for name in ("alloc_event_id", "fetch_event_id", "release_event_id", "reset", "destroy")},
    **{name: name for name in ("alloc", "get_cur_addr", "refuse_form")},
}


def _constructor(kind: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _link, *arguments: kind(*arguments)


def _method(name: str) -> Callable[..., Any]:
    return lambda _link, owner, *arguments: getattr(owner, name)(*arguments)


def _get_value(_link: CoreLink, tensor: LocalTensor | GlobalTensor, index: int) -> bytes:
    value = tensor.get_value(index)
    known = value if isinstance(value, int | complex) else float(value)  # float() refuses when values are off
    return np.array(known, tensor.dtype.dtype).tobytes()


def _pieces(pointer: int, size: int) -> Iterator[tuple[int, DataType]]:
    """The aligned words that make up a raw access."""
    done = 0
    while done < size:
        word = next(word for word in _WORDS if word.size <= size - done and (pointer + done) % word.size == 0)
        yield done, word
        done += word.size


@contextlib.contextmanager
def _unsynchronised(core: Core, is_raw: bool) -> Iterator[None]:
    """The vendor's compiler adds no synchronisation for a raw pointer."""
    inserter = core.inserter
    core.inserter = None if is_raw else inserter
    try:
        yield
    finally:
        core.inserter = inserter


def _load(link: CoreLink, pointer: int, size: int, is_raw: bool) -> bytes:
    with _unsynchronised(link.core, is_raw):
        return b"".join(_get_value(link, link.tensor_at(word, pointer + at), 0) for at, word in _pieces(pointer, size))


def _store(link: CoreLink, pointer: int, data: bytes, is_raw: bool) -> None:
    with _unsynchronised(link.core, is_raw):
        for at, word in _pieces(pointer, len(data)):
            link.tensor_at(word, pointer + at).set_value(0, int.from_bytes(data[at : at + word.size], "little"))


def read_tiling(link: CoreLink, pointer: int, _layout: int, size: int, least: int) -> bytes:
    """Copy a struct from GM, at the cost of one scalar load for each cache line."""
    tiling = link.remote(dtypes.uint8, pointer, 0, 0)
    tiling.check(link.core, f"GET_TILING_DATA, for a struct of {size} bytes,", least, write=False)
    for offset in range(0, least, _CACHE_LINE):
        tiling.get_value(offset)
    return link.core.gm.view(tiling.address, size).tobytes().ljust(size, b"\0")


def _addresses(link: CoreLink, handle: int) -> list[int]:
    recent = range(max(len(link.objects) - _RECENT_HANDLES, 1), len(link.objects))
    handles = [*(each for each in recent if isinstance(link.objects[each], LocalTensor)), handle]
    return [number for each in handles for number in (each, link.objects[each].address)]


def _pool_address(_link: CoreLink, pool: pipes.TBufPool, address: int | None = None) -> int:
    pool.next = pool.next if address is None else address
    return pool.next


def _place(
    _link: CoreLink, pool: pipes.TBufPool, owner: Any, index: int, count: int, address: int, length: int
) -> None:
    """A user's pool says where each buffer of a queue lies."""
    if index:
        owner.slots[index].move_to(address)
    else:
        pool.next, before = address, pool.next
        pool.init_buffer(owner, count, length)
        pool.next = before


def _stack_buffer(_link: CoreLink) -> tuple[int, int]:
    tensor = pipes.pop_stack_buffer(dtypes.uint8)
    return tensor.address, tensor.length


def _static_array(link: CoreLink, size: int, upwards: bool = False) -> int:
    """The compiler lays arrays out from 0. In a source with tensors they go down from the top, clear of those."""
    core = link.core
    if upwards:
        start = buffers.top(core)
        buffers.allocate(core, start, buffers.round_to_block(size), 1, "array", TPosition.VECCALC)
        return start
    core.arrays_start = start = core.arrays_start - buffers.round_to_block(size)
    if start < 0:
        core.fail("capacity", f"the unified buffer is full: its arrays need {-start} more bytes")
    return start


def _user_workspace(link: CoreLink, pointer: int) -> int:
    """An array too small to hold the system's part is taken to be the user's part alone."""
    address = link.session.addresses.get(slot_of(pointer))
    has_system_part = address is not None and link.core.gm.holds(address, SYSTEM_WORKSPACE_BYTES)
    return pointer + SYSTEM_WORKSPACE_BYTES * has_system_part


HOOKS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: _constructor(kind) for kind in _CLASSES},
    **{key: _method(name) for key, name in _METHODS.items()},
    "get_buffer": lambda _link, buffer: buffer.get(dtypes.uint8),
    "get_value": _get_value,
    "load": _load,
    "store": _store,
    "tiling": read_tiling,
    "register_tiling": lambda _link, _layout: None,  # matters only to a loaded kernel, which has its own hook
    "addresses": _addresses,
    "pool_address": _pool_address,
    "place": _place,
    "stack_buffer": _stack_buffer,
    "static_array": _static_array,
    "user_workspace": _user_workspace,
    "workspace": lambda link: link.session.workspace,
}
