"""Filling and copying within the unified buffer."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import (
    Int32,
    LocalT,
    Mask,
    OwnScalar,
    Repeats,
    SetMask,
    Stride8,
    Stride16,
    Uint32,
)
from aicore_sim.calls.repeats import BrcbRepeatParams, CopyRepeatParams
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import EVERY_TYPE, WORDS, float64
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, Stream
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.elementwise import Elementwise, apply
from aicore_sim.lowering.forms import Form, RepeatParams, count_form, either_form, repeat_form
from aicore_sim.lowering.legality import Fault, Overlap, Takes
from aicore_sim.lowering.narrowing import REPEATS, fields_of, stride_fields
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["brcb", "copy", "duplicate"]

_DUPLICATE_TAKES = Takes(WORDS, moves.MOVABLE - {float64}, count_only=EVERY_TYPE - WORDS)
_COPY = Elementwise(
    "copy", ops.COPY, Takes(WORDS, moves.MOVABLE, overlap=Overlap.EXACT), stride_fields(CopyRepeatParams)
)


# fmt: off
@overload
def duplicate(dst: LocalT, scalar: OwnScalar | LocalT, count: Int32 = ...) -> None: ...
@overload
def duplicate(dst: LocalT, scalar: OwnScalar, mask: Mask, repeat_times: Repeats, dst_block_stride: Stride16 = ...,
              dst_repeat_stride: Stride8 = ..., is_set_mask: SetMask = True) -> None: ...
# fmt: on
@call("Duplicate", takes=_DUPLICATE_TAKES, template=("P", "is_set_mask"))  # type: ignore[misc]
def duplicate(
    dst: LocalTensor,
    scalar: Any,
    count: Any = None,
    repeat_times: int | None = None,
    dst_block_stride: Stride16 = 1,
    dst_repeat_stride: Stride8 = 8,
    is_set_mask: bool = True,
    *,
    mask: Any = None,
) -> None:
    """Fill ``count`` elements, or all of dst, or the lanes of a mask in each repeat.

    On arch 3510 the scalar may be a tensor's first element.
    """
    core = current()
    if repeat_times is None:
        form = count_form(core, dst.get_size() if count is None else count)
    else:
        strides = dst_block_stride, dst_repeat_stride
        form = repeat_form(core, count if mask is None else mask, repeat_times, strides, is_set_mask)
    apply(core, _DUPLICATE, form, dst, (), scalar)


_DUPLICATE = Elementwise("duplicate", ops.DUPLICATE, _DUPLICATE_TAKES, fields_of(duplicate))


# fmt: off
@overload
def copy(dst: LocalT, src: LocalT, count: Uint32, *, is_set_mask: SetMask = True) -> None: ...
@overload
def copy(dst: LocalT, src: LocalT, mask: Mask, repeat_time: Repeats, repeat_params: CopyRepeatParams,
         is_set_mask: SetMask = True) -> None: ...
# fmt: on
@call("Copy", takes=_COPY.takes)  # type: ignore[misc]
def copy(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Any = None,
    repeat_time: int | None = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    count: int | None = None,
) -> None:
    """Copy on the vector pipe: a count of elements, or the lanes of a mask in each repeat.

    Only arch 3510 has the form with a count. In counter mode the mask counts the elements of each repeat.
    """
    core = current()
    if core.registers.counter_mode and repeat_params is not None:
        form = repeat_form(core, mask, 1, repeat_params.strides(), is_set_mask)
        key = "copy_rows", form, repeat_time, dst.key, src.key
        issue(core, moves.interned(core, key, _build_rows, form, int(repeat_time or 0), dst, src))
        return
    form = either_form(core, mask if count is None else count, None, repeat_time, repeat_params, is_set_mask)
    apply(core, _COPY, form, dst, (src,))


def _build_rows(core: Core, form: Form, repeats: int, dst: LocalTensor, src: LocalTensor) -> Template:
    """In counter mode. Unlike every other call, it takes the count for each repeat, and keeps its repeats."""
    builder, dtype = Builder(core, "copy"), dst.dtype
    builder.allow(_COPY.takes, dtype)
    builder.require_same_dtype(dst, src)
    repeats = builder.fit(REPEATS, "the repeat count", repeats)
    row = builder.lanes(form, width_of(dtype))
    lanes = Lanes.masked(repeats, row.active, -1)
    if not lanes.active:
        return Template(None, tuple(builder.faults))
    form = builder.fit_strides(form, lanes, _COPY.strides)
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True)
    source = builder.operand("src", src, lanes, form.strides[2:], write=False)
    check_overlap(builder, output, source)
    builder.streams = [moves.in_passes(stream) for stream in builder.streams]

    def effect(memory: Memory, _address: int, _value: object) -> None:
        output.write(memory, source.read(memory).copy())

    passes = row._replace(repeats=repeats * row.repeats, active=lanes.active)
    return builder.vector(form, passes, dtype, dtype, effect, bitwise=True)


_BRCB = Takes(WORDS, moves.MOVABLE, overlap=Overlap.NONE)


@call("Brcb", takes=_BRCB)
def brcb(dst: LocalT, src0: LocalT, repeat_times: Repeats, repeat_params: BrcbRepeatParams) -> None:
    """Each repeat reads 8 elements and fills one block with each."""
    core, strides = current(), repeat_params.strides()
    key = "brcb", repeat_times, strides, dst.key, src0.key
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build_brcb(core, dst, src0, int(repeat_times), strides)
    issue(core, template)


def _build_brcb(core: Core, dst: LocalTensor, src: LocalTensor, repeats: int, strides: tuple[int, ...]) -> Template:
    builder, dtype, address = Builder(core, "brcb"), dst.dtype, src.address
    builder.allow(_BRCB, dtype)
    builder.require_same_dtype(dst, src)
    repeats = builder.fit(REPEATS, "the repeat count", repeats)
    lanes = Lanes.masked(repeats, width_of(dtype), -1)
    form = builder.fit_strides(Form("count", lanes.active, 0, strides, False), lanes, stride_fields(BrcbRepeatParams))
    output = builder.operand("dst", dst, lanes, form.strides, write=True)
    builder.dense("src", src, 8 * repeats * dtype.size, write=False)
    builder.streams.append(Stream("src", False, address, BLOCK, 8 * dtype.size, 1))
    if repeats and -8 * repeats * dtype.size < address - dst.address < output.walk.extent:
        written, read = (access.byte_addresses() for access in builder.accesses)
        if np.isin(read, written).any():
            remark = f"dst UB {dst.address:#x}, src UB {address:#x}"
            builder.faults.append(
                Fault("overlap", "error", f"{builder.name}: dst and src overlap", remark, "write to a separate buffer")
            )

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        output.write(memory, memory.elements(address, 8 * repeats, dtype.dtype).repeat(BLOCK // dtype.size))

    return builder.vector(form, lanes, dtype, dtype, effect, bitwise=True)
