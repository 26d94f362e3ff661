"""What the measured kernels share: their flags, their buffers, and how they are launched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from aicore_sim import asc
from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.launcher import launch
from aicore_sim.record.run import Run

Tile = TypeVar("Tile")
Step = Callable[[Tile, int], None]  # takes a tile and its buffer set
Event = asc.HardEvent


def pipeline(tiles: Sequence[Tile], buffers: int, load: Step[Tile], compute: Step[Tile], store: Step[Tile]) -> None:
    """Load, compute and store each tile. With one buffer set, the first and last tiles omit their lone flags."""
    ping_pong = buffers > 1
    if ping_pong:
        on_every_buffer(asc.set_flag, buffers)
    for number, tile in enumerate(tiles):
        slot = number % buffers
        waits, sets = ping_pong or number > 0, ping_pong or number < len(tiles) - 1
        if waits:
            asc.wait_flag(Event.V_MTE2, slot)
        load(tile, slot)
        hand_over(Event.MTE2_V, slot)
        if waits:
            asc.wait_flag(Event.MTE3_V, slot)
        compute(tile, slot)
        if sets:
            asc.set_flag(Event.V_MTE2, slot)
        hand_over(Event.V_MTE3, slot)
        store(tile, slot)
        if sets:
            asc.set_flag(Event.MTE3_V, slot)
    if ping_pong:
        on_every_buffer(asc.wait_flag, buffers)
    drain()


def on_every_buffer(call: Callable[[asc.HardEvent, int], None], buffers: int) -> None:
    for event in (Event.V_MTE2, Event.MTE3_V):
        for slot in range(buffers):
            call(event, slot)


def hand_over(event: asc.HardEvent, slot: int = 0) -> None:
    asc.set_flag(event, slot)
    asc.wait_flag(event, slot)


def drain() -> None:
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def local(dtype: DataType, address: int, count: int) -> asc.LocalTensor:
    return asc.LocalTensor(dtype, asc.TPosition.VECCALC, address, count)


def in_memory(address: asc.GlobalAddress, bypass_l2: bool = False) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    if bypass_l2:
        tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    return tensor


def load_rows(dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int, row_bytes: int, pitch: int) -> None:
    """Pack rows that start ``pitch`` bytes apart into the unified buffer."""
    shape = asc.DataCopyExtParams(rows, row_bytes, pitch - row_bytes, 0, 0)
    asc.data_copy_pad(dst, src, shape, asc.DataCopyPadExtParams(dst.dtype, False, 0, 0, 0))


def share(total: int, parts: int, part: int) -> range:
    """One of ``parts`` contiguous shares. The remainder goes to the first ones."""
    size, extra = divmod(total, parts)
    first = part * size + min(part, extra)
    return range(first, first + size + (part < extra))


def untouched(dtype: type[np.generic], *shape: int) -> Array:
    """An array that costs no memory, since a run without values never reads it."""
    return np.zeros(shape, dtype)


def time_only(kernel: Any, *args: Any, chip: Chip, cores: int) -> Run:
    return launch(kernel, *args, chip=chip, cores=cores, values=False, checks=False)
