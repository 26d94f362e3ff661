"""What the calls that rearrange data share: they place elements by address, not by lane."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import EVERY_TYPE, Array, DataType, int4
from aicore_sim.isa.instruction import Access, Effect
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg import narrow
from aicore_sim.isa.work import Stream
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Fault
from aicore_sim.lowering.templates import Builder, Template, width_of
from aicore_sim.lowering.tensors import LocalTensor

MOVABLE = EVERY_TYPE | {*narrow.FORMATS, narrow.complex32} - {int4}  # on 3510, by calls that leave the bits alone
LIBRARY = "library"  # the origin of synchronisation inside a call that takes several instructions


def interned(core: Core, key: Hashable, build: Callable[..., Any], *arguments: Any) -> Any:
    if key not in core.templates:
        core.templates[key] = build(core, *arguments)
    return core.templates[key]


def usable_bytes(core: Core, tensor: LocalTensor) -> int:
    """From a tensor's start to its end. One with no size reaches the end of the unified buffer."""
    return max(min(tensor.limit, core.chip.ub_size) - tensor.address, 0)


def dense_stream(builder: Builder, role: str, tensor: LocalTensor, size: int, write: bool) -> None:
    builder.dense(role, tensor, size, write)
    builder.streams.append(Stream(role, write, tensor.address))


def in_passes(stream: Stream) -> Stream:
    """A repeat of more than eight blocks goes through the unit eight at a time."""
    if stream.blocks <= 8:
        return stream
    return Stream(stream.role, stream.write, stream.address, stream.block_stride, 8 * stream.block_stride)


def forbid_overlap(builder: Builder) -> None:
    builder.faults += filter(None, [overlap_fault(builder)])


def overlap_fault(builder: Builder) -> Fault | None:
    """The error for any byte that the call both reads and writes."""
    writes, reads = ([access for access in builder.accesses if access.write == write] for write in (True, False))
    for written in writes:
        for read in reads:
            if _share_bytes(written, read):
                remark = ", ".join(f"{each.role} UB {each.start:#x}..{each.stop - 1:#x}" for each in (written, read))
                headline = f"{builder.name}: {written.role} and {read.role} overlap"
                return Fault("overlap", "error", headline, remark, "write to a separate buffer")
    return None


def _share_bytes(a: Access, b: Access) -> bool:
    return a.start < b.stop and b.start < a.stop and bool(np.isin(a.byte_addresses(), b.byte_addresses()).any())


def moved(builder: Builder, count: int, dtype: DataType, effect: Effect, width: int = 0) -> Template:
    """The template of a call that takes no mask, and moves ``count`` elements, ``width`` to a repeat."""
    form = Form("count", count, sets_mask=False)
    return builder.vector(form, form.lanes(width or width_of(dtype)), dtype, dtype, effect, bitwise=True)


def raw(memory: Memory, dtype: DataType) -> Array:
    """The whole unified buffer, as elements whose bits no copy can change."""
    return memory.ub.view(dtype.unsigned)
