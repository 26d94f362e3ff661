"""Filling global memory, through the part of the unified buffer that no buffer holds."""

from __future__ import annotations

from typing import Any

from aicore_sim.calls.copies import data_copy_pad
from aicore_sim.calls.copy_params import DataCopyExtParams
from aicore_sim.calls.declare import call
from aicore_sim.calls.fills import duplicate
from aicore_sim.calls.parameters import GlobalT, ScalarT, Uint32, Uint64
from aicore_sim.calls.pipes import pop_stack_buffer
from aicore_sim.isa.instruction import MTE3, V
from aicore_sim.isa.work import BLOCK, REPEAT
from aicore_sim.lowering import flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import MAX_REPEATS
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor
from aicore_sim.lowering.unknown import Unknown

__all__ = ["fill", "init_output"]


def _holds_already(core: Core, scratch: LocalTensor, count: int, value: Any) -> bool:
    if isinstance(value, Unknown):
        return False
    wanted = scratch.dtype.scalar(value).tobytes() * count
    repeated, core.last_fill = core.last_fill == (scratch.address, wanted), (scratch.address, wanted)
    memory = core.visible_memory()
    if memory is None:
        return repeated and not core.values
    return repeated and memory.ub[scratch.address : scratch.address + len(wanted)].tobytes() == wanted


def _fill(dst: GlobalTensor, size: int, value: Any, chunk_bytes: int) -> None:
    core, scratch = current(), pop_stack_buffer(dst.dtype)
    chunk = min(scratch.get_size(), chunk_bytes // dst.dtype.size)
    if size <= 0:
        return
    if not chunk:
        core.fail("capacity", "filling global memory needs free unified buffer", fix="do it before init_buffer")
    # As in the vendor's routine, nothing waits for an earlier fill's stores: harmless if the bytes are the same.
    if not _holds_already(core, scratch, chunk, value):
        duplicate(scratch, value, chunk)
    flags.order(core, V, MTE3, moves.LIBRARY, core.site())
    for first in range(0, size, chunk):
        data_copy_pad(dst[first], scratch, DataCopyExtParams(1, min(chunk, size - first) * dst.dtype.size))


@call("InitOutput")
def init_output(dst: GlobalT, size: Uint32, value: ScalarT = 0) -> None:
    """Set ``size`` elements of global memory. Its scratch needs MTE3_V before anything else writes there."""
    _fill(dst, int(size), value, MAX_REPEATS * BLOCK)


@call("Fill", "InitGlobalMemory")
def fill(dst: GlobalT, size: Uint64, value: ScalarT) -> None:
    """As `init_output`, in larger pieces, and later stores wait for it."""
    _fill(dst, int(size), value, MAX_REPEATS * REPEAT)
    flags.barrier(current(), MTE3, moves.LIBRARY, current().site())
