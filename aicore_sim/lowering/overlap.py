"""Which overlaps between a vector call's destination and a source the hardware allows."""

from __future__ import annotations

import functools

import numpy as np

from aicore_sim.isa.lanes import Walk
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Fault
from aicore_sim.lowering.templates import Builder, Operand, width_of
from aicore_sim.lowering.tensors import LocalTensor

_PARTIAL, _CARRIED = "partial", "carried"


def check_overlap(builder: Builder, dst: Operand, src: Operand, may_accumulate: bool = False) -> bool:
    """Report an illegal overlap. True means that a repeat reads what an earlier one wrote, so they run in turn."""
    shift = src.address - dst.address
    if shift >= dst.walk.extent or -shift >= src.walk.extent:
        return False
    kind = _overlap(dst.walk, src.walk, shift)
    if kind == _CARRIED and may_accumulate and 0 in (dst.walk.repeat_stride, src.walk.repeat_stride):
        return True
    # The vendor's library spreads a block over those behind it by a copy, which leaves that block as it was.
    core, is_spread = builder.core, not (shift or src.walk.repeat_stride)
    if kind and not (is_spread and core.site() in core.launch.findings.library_sites):
        how = (
            "partly overlap within a repeat"
            if kind == _PARTIAL
            else "overlap so that a repeat reads an earlier one's result"
        )
        remark = ", ".join(
            f"{each.role} UB {each.address:#x}..{each.address + each.walk.extent - 1:#x}" for each in (dst, src)
        )
        fix = "make them coincide exactly, or write to a separate buffer"
        builder.faults.append(Fault("overlap", "error", f"{builder.name}: dst and {src.role} {how}", remark, fix))
    return kind == _CARRIED


def contiguous_operands(builder: Builder, form: Form, **tensors: LocalTensor) -> list[Operand]:
    """Place the operands of a count form, named by role, and check each destination against each source."""
    lanes = builder.lanes(form, width_of(*(each.dtype for each in tensors.values())))
    operands = [builder.operand(role, each, lanes, (), write=role.startswith("dst")) for role, each in tensors.items()]
    for output in operands:
        for source in operands:
            if output.role.startswith("dst") and source.role.startswith("src"):
                check_overlap(builder, output, source)
    return operands


@functools.lru_cache(maxsize=1024)
def _overlap(dst: Walk, src: Walk, shift: int) -> str:
    if dst is src and not shift and dst.distinct:
        return ""
    unit = min(dst.size, src.size)
    written, read = dst.offsets(), src.offsets() + shift
    repeat = dst.lanes.positions() // dst.lanes.width
    base = min(int(written.min()), int(read.min()))
    # For each smallest element, the first repeat that writes it.
    first_write = np.full((max(int(written.max()) + dst.size, int(read.max()) + src.size) - base) // unit, 1 << 30)
    for part in range(dst.size // unit):
        first_write[(written[::-1] - base) // unit + part] = repeat[::-1]
    writer = np.min([first_write[(read - base) // unit + part] for part in range(src.size // unit)], axis=0)
    if (writer < repeat).any():
        return _CARRIED
    if dst.size != src.size:  # narrowing in place is safe, and so is widening from the buffer's upper half
        return _PARTIAL if dst.size > src.size and not shift else ""
    return _PARTIAL if np.isin(repeat[written != read], repeat[writer == repeat]).any() else ""
