"""Loops of one instruction on one 2201 core: an add in eight bank layouts, and short calls of each kind."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import Case
from aicore_sim.accuracy.kernels.pipeline import drain, local, time_only
from aicore_sim.accuracy.published import published_ids, silicon_case
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import COMPUTE, V
from aicore_sim.record.run import Run

# The addresses of src0, src1 and dst; then src0's block and repeat strides.
_BANK_LAYOUTS = (
    (0, 0x10100, 0x20000, 1, 8),
    (0, 0x4000, 0x10000, 1, 8),
    (0, 0x10000, 0x14100, 1, 8),
    (0, 0x10100, 0x4000, 1, 8),
    (0, 0x10100, 0x4020, 1, 8),
    (0, 0x10100, 0x10100, 1, 8),
    (0, 0x10100, 0x10100, 0, 1),
    (0, 0x10100, 0x10100, 0, 8),
)
_BANK_CALLS = 1000
_COUNT = 256
_TRIPS = 16
_LOOP_OVERHEAD = 4  # scalar cycles in each trip of the short calls' loop, which silicon does not overlap with them

_Call = Callable[[asc.LocalTensor, asc.LocalTensor, asc.LocalTensor], object]


@asc.jit
def bank_kernel(layout: tuple[int, int, int, int, int]) -> None:
    src0, src1, dst = (local(asc.float32, address, 4096) for address in layout[:3])
    strides = asc.BinaryRepeatParams(src0_blk_stride=layout[3], src0_rep_stride=layout[4])
    for _ in range(_BANK_CALLS):
        asc.add(dst, src0, src1, 64, 64, strides)
    drain()


@asc.jit
def call_kernel(call: _Call, in_place: bool) -> None:
    x, y = local(asc.float32, 0, _COUNT), local(asc.float32, 4 * _COUNT, _COUNT)
    z = local(asc.float32, 8 * _COUNT, 8 * _COUNT)
    for _ in range(_TRIPS):
        if in_place:
            call(z, z, y)
        else:
            for slot in range(8):
                call(z[slot * _COUNT :], x, y)
    drain()


def _call_of(op: str) -> _Call:
    function = getattr(asc, op)
    if op in ("add", "sub", "mul", "div", "max", "min"):
        return lambda dst, a, b: function(dst, a, b, _COUNT)
    if op in ("adds", "muls", "maxs", "mins", "axpy"):
        return lambda dst, a, b: function(dst, a, 1.0, _COUNT)
    if op.startswith("compare"):
        return lambda dst, a, b: function(
            dst.reinterpret_cast(asc.uint8), a, b if op == "compare" else 1.0, asc.CMPMODE.LT, _COUNT
        )
    if op.startswith("whole_reduce"):
        return lambda dst, a, b: function(dst, a, 64, 1, 1, 1, 8)
    if op.startswith("block_reduce"):
        return lambda dst, a, b: function(dst, a, 1, 64, 1, 1, 8)
    if op == "sort32":
        return lambda dst, a, b: function(dst, a, b.reinterpret_cast(asc.uint32), 4)
    return lambda dst, a, b: function(dst, a, _COUNT)


def _per_call(overhead: float, run: Run) -> dict[str, float]:
    calls = np.array([template.pipe == V and template.kind == COMPUTE for template in run.templates])
    rows = calls[run.events.instruction]
    return {"call": float(np.ptp([run.events.start[rows], run.events.end[rows]]) / rows.sum()) + overhead}


def _record_banks(layout: tuple[int, ...], chip: Chip) -> Run:
    return time_only(bank_kernel, layout, chip=chip, cores=1)


def _record_calls(op: str, in_place: bool, chip: Chip) -> Run:
    return time_only(call_kernel, _call_of(op), in_place, chip=chip, cores=1)


def cases() -> list[Case]:
    found = []
    for name, layout in zip(published_ids("bank2201"), _BANK_LAYOUTS, strict=True):
        record, read = functools.partial(_record_banks, layout), functools.partial(_per_call, 0)
        found.append(silicon_case(name, "910b1", "bank2201", record, read=read, quick=True))
    for name in published_ids("instruction"):
        _, op, placement = name.split(".")
        in_place = placement == "in_place"
        record = functools.partial(_record_calls, op, in_place)
        read = functools.partial(_per_call, _LOOP_OVERHEAD / (1 if in_place else 8))
        note = f"states {_LOOP_OVERHEAD} cycles of loop overhead a trip"
        found.append(silicon_case(name, "910b1", "instruction", record, read=read, quick=True, note=note))
    return found
