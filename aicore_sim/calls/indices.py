"""Consecutive numbers."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from aicore_sim.calls.arithmetic import adds
from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import (
    LenientStride8,
    LocalT,
    Mask,
    OwnScalar,
    Repeats,
    Stride16,
    Uint32,
)
from aicore_sim.calls.repeats import UnaryRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import EVERY_TYPE, FLOATS, WORDS
from aicore_sim.isa.instruction import S, V
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form, repeat_form
from aicore_sim.lowering.legality import Takes, report
from aicore_sim.lowering.narrowing import fields_of
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["create_vec_index"]

_TAKES = Takes(FLOATS | {dt.int16, dt.int32}, FLOATS | dt.SIGNED, EVERY_TYPE - WORDS)


# fmt: off
@overload
def create_vec_index(dst: LocalT, first_value: OwnScalar, count: Uint32) -> None: ...
@overload
def create_vec_index(dst: LocalT, first_value: OwnScalar, mask: Mask, repeat_times: Repeats,
                     dst_blk_stride: Stride16 = ..., dst_rep_stride: LenientStride8 = ...) -> None: ...
# fmt: on
@call("CreateVecIndex", takes=_TAKES, template=("P",))  # type: ignore[misc]
def create_vec_index(
    dst: LocalTensor,
    first_value: Any,
    count: Any = None,
    repeat_times: int | None = None,
    dst_blk_stride: Stride16 = 1,
    dst_rep_stride: LenientStride8 = 8,
    *,
    mask: Any = None,
) -> None:
    """Lane i of repeat r gets ``first_value + r * lanes + i``."""
    core = current()
    if repeat_times is None:
        form = count_form(core, count)
    else:
        form = repeat_form(core, count if mask is None else mask, repeat_times, (dst_blk_stride, dst_rep_stride))
    form, template = moves.interned(core, ("create_vec_index", form, dst.key), _build, form, dst)
    if core.traits.runs_calls_on_registers or template.instruction is None:
        issue(core, template, 0, first_value)
    else:
        for fault in template.faults:
            report(core, fault)
        _count_by_adding(core, form, dst, first_value)


def _build(core: Core, form: Form, dst: LocalTensor) -> tuple[Form, Template]:
    builder, dtype = Builder(core, "create_vec_index"), dst.dtype
    builder.allow(_TAKES, dtype, form, goes_on=dtype in _TAKES.on(core.arch))
    lanes = builder.lanes(form, width_of(dtype))
    form = builder.fit_strides(form, lanes, fields_of(create_vec_index))
    output = builder.operand("dst", dst, lanes, form.strides, write=True)

    def effect(memory: Memory, _address: int, first: Any) -> None:
        wide = np.int64 if dtype.is_int() else np.float64
        output.write(memory, (lanes.positions().astype(wide) + wide(dtype.scalar(first))).astype(dtype.dtype))

    return form, builder.vector(form, lanes, dtype, dtype, effect)


def _count_by_adding(core: Core, form: Form, dst: LocalTensor, first: Any) -> None:
    """2201 has no such instruction. The scalar unit writes a block, and each further block, then each further repeat,
    is the one before it plus a constant. That chain of dependent additions is what makes the call slow."""
    site, width, per_block = core.site(), width_of(dst.dtype), BLOCK // dst.dtype.size
    lanes = form.lanes(width)
    block_stride, repeat_stride = form.strides or (1, 8)
    bits = lanes.bits if form.kind == "normal" else (1 << min(lanes.active, width)) - 1
    by_scalar = bits if bits & (bits + 1) else bits & (1 << per_block) - 1  # a mask with holes is written lane by lane
    for lane in range(by_scalar.bit_length()):
        if by_scalar >> lane & 1:
            dst.set_value(lane // per_block * block_stride * per_block + lane % per_block, first + lane)
    flags.order(core, S, V, moves.LIBRARY, site)

    params, state = UnaryRepeatParams(block_stride, block_stride), (core.registers.counter_mode, core.registers.mask)
    core.registers.counter_mode = False

    def extend(part: int, blocks_apart: int, step: int, mask: int) -> None:
        to, origin = (dst[each * blocks_apart * per_block] for each in (part, part - 1))
        adds(to, origin, step, [mask, mask >> 64], 1, params)
        flags.barrier(core, V, moves.LIBRARY, site)

    if by_scalar != bits:
        for block in range(1, -(-bits.bit_length() // per_block)):
            extend(block, block_stride, per_block, bits >> block * per_block & (1 << per_block) - 1)
    for repeat in range(1, lanes.repeats):
        left = lanes.active - repeat * width
        extend(repeat, repeat_stride, width, bits if form.kind == "normal" else (1 << min(left, width)) - 1)
    core.registers.counter_mode, core.registers.mask = state
