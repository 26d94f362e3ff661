"""Tensors, and the ways to place one without a queue."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from operator import index as whole_number
from types import FrameType
from typing import Any

from aicore_sim.calls.declare import call, camel_case
from aicore_sim.calls.pipes import TPipe
from aicore_sim.calls.queues import TBuf
from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.enums import Hardware, TPosition
from aicore_sim.lowering import buffers, flags
from aicore_sim.lowering.core import current
from aicore_sim.lowering.derived_sync import choose_sync
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor, LocalTensor, local_tensor

__all__ = ["GlobalAddress", "GlobalTensor", "LocalMemAllocator", "LocalTensor", "LocalTensorAuto", "static_range"]

# Every chapter's lowering needs the two classes, so they live below. Their C++ is include/aicore/tensors.h.
_SHARED = ("get_value", "set_value", "get_size", "get_phy_addr", "reinterpret_cast")
_LOCAL = ("set_size", "get_length", "set_buffer_len", "get_position", "set_addr_with_offset", "set_shape_info")
for _kind, _names in (
    (LocalTensor, (*_SHARED, *_LOCAL, "get_shape_info", "set_user_tag", "get_user_tag")),
    (GlobalTensor, (*_SHARED, "set_global_buffer", "set_l2_cache_hint")),
):
    for _name in _names:
        call(camel_case(_name.capitalize()), forms=[])(getattr(_kind, _name))


class LocalMemAllocator:
    """Hands out the unified buffer from its start, with no synchronisation."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if hard != Hardware.UB:
            current().fail("unsupported", f"Hardware.{Hardware(hard).name} is a cube memory, which is not modelled")
        self._next = 0

    @call("GetCurAddr", forms=[])
    def get_cur_addr(self) -> int:
        """Where the next tensor will start."""
        return self._next

    @call("Alloc", forms=[])
    def alloc(self, pos: TPosition, data_type: Any, tile_size: int) -> LocalTensor:
        """A tensor of ``tile_size`` elements, after the last one."""
        core, dtype = current(), as_dtype(data_type)
        buffers.require_ub(core, pos)
        start, length = self._next, whole_number(tile_size) * dtype.bits // 8
        buffers.allocate(core, start, buffers.round_to_block(length), 1, "LocalTensor", pos)
        self._next += buffers.round_to_block(length)
        return local_tensor(dtype, start, length, pos)


@call()
def static_range(*bounds: int) -> Iterator[int]:
    """A loop that pyasc unrolls, over ``(stop)`` or ``(start, stop[, step])``.

    The counter is a compile-time number, and each pass is code of its own.
    """
    passes = current().compilation.passes
    passes.append(0)
    try:
        for passes[-1] in range(*bounds):
            yield passes[-1]
    finally:
        passes.pop()


class LocalTensorAuto:
    """A tensor that the compiler places. Each declaration owns one buffer, which a loop uses again and again."""

    def __new__(cls, dtype: Any, shape: int | Iterable[int]) -> LocalTensor:  # type: ignore[misc]
        core, dtype = current(), as_dtype(dtype)
        if not core.compilation.sync_chosen:
            flags.barrier(core, None, flags.AUTO, core.site())  # what came before was not tracked
            choose_sync(core, True)
        length = math.prod(map(whole_number, shape if isinstance(shape, Iterable) else (shape,))) * dtype.bits // 8
        pipe = core.pipe or TPipe()
        placed, key = core.compilation.placed, (pipe, length, _call_path(sys._getframe(1)), *core.compilation.passes)
        if key not in placed:
            pipe.init_buffer(buffer := TBuf(), length)
            placed[key] = buffer.address
        return local_tensor(dtype, placed[key], length, TPosition.VECCALC)


def _call_path(frame: FrameType | None) -> tuple[tuple[int, int], ...]:
    path = []
    while frame is not None:
        path.append((id(frame.f_code), frame.f_lasti))
        frame = frame.f_back
    return tuple(path)
