"""Reductions of each pair, block or repeat, and Brcb, which spreads their results out again."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from aicore_sim.calls.repeats import BrcbRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.enums import ReduceOrder, ReduceType
from aicore_sim.isa.instruction import UB, Effect, pieces
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import REDUCE_RESULT, Memory
from aicore_sim.isa.trees import extreme, identity, tree_sum
from aicore_sim.isa.work import BLOCK, Stream
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import MAX_REPEATS, Form, repeat_form
from aicore_sim.lowering.templates import Builder, Fault, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_WHOLE, _BLOCK, _PAIR = "whole", "block", "pair"
_INTEGERS_ON_3510 = frozenset({dt.int16, dt.uint16, dt.int32, dt.uint32})


class Reduction(Protocol):
    def __call__(self, dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None: ...


def keep_result(memory: Memory, value: Array, index: int) -> None:
    """Leave a reduction's result in the register that the scalar unit can read."""
    memory.registers[REDUCE_RESULT : REDUCE_RESULT + value.itemsize] = np.asarray(value).reshape(1).view(np.uint8)
    memory.registers[REDUCE_RESULT + 8 : REDUCE_RESULT + 16].view(np.int64)[0] = index


def reduce_groups(
    core: Core,
    scope: str,
    kind: ReduceType,
    form: Form,
    dst: LocalTensor,
    src: LocalTensor,
    dst_rep_stride: int,
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
) -> None:
    """``form.strides`` are the source's."""
    key = scope, kind, form, dst_rep_stride, order, core.registers.ctrl, dst.key, src.key
    template = core.templates.get(key)
    if template is None:
        template = _build(core, scope, ReduceType(kind), form, dst, src, int(dst_rep_stride), ReduceOrder(order))
        core.templates[key] = template
    issue(core, template)


def _build(
    core: Core,
    scope: str,
    kind: ReduceType,
    form: Form,
    dst: LocalTensor,
    src: LocalTensor,
    dst_rep_stride: int,
    order: ReduceOrder,
) -> Template:
    builder = Builder(core, f"{scope}_reduce_{kind.name.lower()}")
    integers = _INTEGERS_ON_3510 if core.arch == "3510" and scope == _WHOLE else frozenset()
    builder.require_dtype(src.dtype, dt.FLOATS | integers)
    builder.require_range("dst_rep_stride", dst_rep_stride, 0xFFFF)
    if not (kind == ReduceType.SUM and src.dtype.is_int()) and order != ReduceOrder.ORDER_ONLY_INDEX:
        builder.require_same_dtype(dst, src)
    lanes = builder.lanes(form, width_of(src.dtype))
    source = builder.operand("src", src, lanes, form.strides, write=False)

    group = {_WHOLE: lanes.width, _BLOCK: BLOCK // src.dtype.size, _PAIR: 2}[scope]
    size = dst.dtype.size  # of what one group writes
    if order != ReduceOrder.ORDER_ONLY_VALUE:
        size = 4 if order == ReduceOrder.ORDER_ONLY_INDEX else 2 * size
    groups = lanes.width // group
    builder.place("dst", dst, min(groups * size, BLOCK))
    if not lanes.active:
        return builder.vector(form, lanes, dst.dtype, src.dtype, None)

    places = (np.arange(lanes.repeats)[:, None] * dst_rep_stride * groups + np.arange(groups)).ravel()
    written: Any = slice(None)
    if core.arch == "2201" and not lanes.full:  # a group with no active lane is left alone; 3510 writes the identity
        written = np.flatnonzero(lanes.enabled().reshape(-1, group).any(axis=1))
    places = places[written]
    builder.touch(dst, pieces(UB, True, dst.address + places * size, size, "dst"))
    builder.streams.append(
        Stream("dst", True, dst.address, BLOCK, dst_rep_stride * groups * size, -(-groups * size // BLOCK))
    )
    effect = _effect(core, kind, order, source, group, dst, size, places, written)
    return builder.vector(form, lanes, dst.dtype, src.dtype, effect)


def _effect(
    core: Core,
    kind: ReduceType,
    order: ReduceOrder,
    source: Operand,
    group: int,
    dst: LocalTensor,
    size: int,
    places: Array,
    written: Any,
) -> Effect:
    dtype, address, result_dtype = source.dtype, dst.address, dst.dtype
    add = ops.arithmetic(ops.ADD, result_dtype, core.registers.ctrl, False)
    fill, slots, raw = identity(kind, dtype.dtype), int(places.max()) + 1, np.dtype(f"u{size}")
    whole = group == source.walk.lanes.width

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        groups = source.walk.read_repeats(memory, source.address, dtype.dtype, fill).reshape(-1, group)
        if kind == ReduceType.SUM:
            result = tree_sum(groups.astype(result_dtype.dtype, copy=False), add)
        else:
            result, index = extreme(groups, kind)
            if whole:
                best, repeat = extreme(result[None], kind)
                keep_result(memory, best, int(repeat[0]) * group + int(index[repeat[0]]))
            result = _with_index(result, index, order, dtype)
        memory.elements(address, slots, raw)[places] = np.ascontiguousarray(result).view(raw).reshape(-1)[written]

    return effect


def _with_index(value: Array, index: Array, order: ReduceOrder, dtype: DataType) -> Array:
    """An index is raw unsigned bits, in a slot as wide as the value."""
    if order == ReduceOrder.ORDER_ONLY_VALUE:
        return value
    if order == ReduceOrder.ORDER_ONLY_INDEX:
        return index.astype(np.uint32)
    pair = [value.view(dtype.unsigned), index.astype(dtype.unsigned)]
    return np.stack(pair if order == ReduceOrder.ORDER_VALUE_INDEX else pair[::-1], axis=-1)


def reduce_repeat(
    kind: ReduceType,
    dst: LocalTensor,
    src: LocalTensor,
    mask: Any,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
    is_set_mask: bool = True,
) -> None:
    """One result for each repeat. ``dst_rep_stride`` counts results."""
    core = current()
    form = repeat_form(core, mask, repeat_time, (src_blk_stride, src_rep_stride), is_set_mask)
    order = ReduceOrder.ORDER_ONLY_VALUE if kind == ReduceType.SUM else order
    reduce_groups(core, _WHOLE, kind, form, dst, src, dst_rep_stride, order)


def _of_groups(scope: str) -> Any:
    def reduce(
        kind: ReduceType,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Any,
        repeat_time: int,
        dst_rep_stride: int,
        src_blk_stride: int,
        src_rep_stride: int,
        is_set_mask: bool = True,
    ) -> None:
        """One result for each block or pair. ``dst_rep_stride`` counts whole repeats of results."""
        core = current()
        form = repeat_form(core, mask, repeat_time, (src_blk_stride, src_rep_stride), is_set_mask)
        reduce_groups(core, scope, kind, form, dst, src, dst_rep_stride)

    return reduce


reduce_data_block, reduce_pair_elem = _of_groups(_BLOCK), _of_groups(_PAIR)


def whole_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Any,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    reduce_repeat(ReduceType.SUM, dst, src, mask, repeat_time, *strides, is_set_mask=is_set_mask)


def whole_reduce_max(dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    reduce_repeat(ReduceType.MAX, dst, src, *args, **kwargs)


def whole_reduce_min(dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    reduce_repeat(ReduceType.MIN, dst, src, *args, **kwargs)


def repeat_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: Any,
    dst_blk_stride: int,
    src_blk_stride: int,
    dst_rep_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    whole_reduce_sum(dst, src, mask, repeat_time, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask)


def _block_reduce(kind: ReduceType) -> Reduction:
    def call(dst: LocalTensor, src: LocalTensor, repeat: int, mask: Any, *args: Any, **kwargs: Any) -> None:
        reduce_data_block(kind, dst, src, mask, repeat, *args, **kwargs)

    return call


block_reduce_sum, block_reduce_max, block_reduce_min = map(_block_reduce, ReduceType)


def pair_reduce_sum(dst: LocalTensor, src: LocalTensor, repeat_time: int, mask: Any, *args: Any, **kwargs: Any) -> None:
    reduce_pair_elem(ReduceType.SUM, dst, src, mask, repeat_time, *args, **kwargs)


def brcb(dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams) -> None:
    """Each repeat reads 8 elements and fills one block with each."""
    core, strides = current(), (repeat_params.dst_blk_stride, repeat_params.dst_rep_stride)
    key = "brcb", repeat_times, strides, dst.key, src0.key
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build_brcb(core, dst, src0, int(repeat_times), strides)
    issue(core, template)


def _build_brcb(core: Core, dst: LocalTensor, src: LocalTensor, repeats: int, strides: tuple[int, int]) -> Template:
    builder, dtype, address = Builder(core, "brcb"), dst.dtype, src.address
    builder.require_dtype(dtype, dt.EVERY_TYPE if core.arch == "3510" else moves.WORDS)
    builder.require_same_dtype(dst, src)
    builder.require_range("the repeat count", repeats, MAX_REPEATS)
    lanes = Lanes.masked(repeats, width_of(dtype), -1)
    output = builder.operand("dst", dst, lanes, strides, write=True)
    builder.dense("src", src, 8 * repeats * dtype.size, write=False)
    builder.streams.append(Stream("src", False, address, BLOCK, 8 * dtype.size, 1))
    if repeats and -8 * repeats * dtype.size < address - dst.address < output.walk.extent:
        written, read = (access.byte_addresses() for access in builder.accesses)
        if np.isin(read, written).any():
            remark = f"dst UB {dst.address:#x}, src UB {address:#x}"
            builder.faults.append(
                Fault("overlap", "error", "brcb: dst and src overlap", remark, "write to a separate buffer")
            )

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        output.write(memory, np.repeat(memory.elements(address, 8 * repeats, dtype.dtype), BLOCK // dtype.size))

    return builder.vector(Form("count", lanes.active, sets_mask=False), lanes, dtype, dtype, effect, bitwise=True)
