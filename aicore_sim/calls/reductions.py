"""Reductions of each pair, block or repeat."""

from __future__ import annotations

import enum
import inspect
from typing import Any, Protocol

import numpy as np

from aicore_sim.calls.declare import adapter, call, enumeration
from aicore_sim.calls.parameters import (
    Int32,
    LocalT,
    LocalU,
    Mask,
    PointerT,
    PythonOnly,
    Repeats,
    SetMask,
    Uint16,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import FLOATS, INTEGERS, WORDS, Array, DataType
from aicore_sim.isa.enums import ReduceOrder, ReduceType
from aicore_sim.isa.instruction import UB, Effect, pieces
from aicore_sim.isa.memory import REDUCE_RESULT, Memory
from aicore_sim.isa.trees import extreme, extreme_value, first_extreme, identity, tree_sum
from aicore_sim.isa.work import BLOCK, Stream
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, repeat_form
from aicore_sim.lowering.legality import Takes, illegal
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = [
    "block_reduce_max", "block_reduce_min", "block_reduce_sum", "pair_reduce_sum", "reduce_data_block",
    "reduce_pair_elem", "reduce_repeat", "repeat_reduce_sum", "whole_reduce_max", "whole_reduce_min",
    "whole_reduce_sum",
]  # fmt: skip

_WHOLE, _BLOCK, _PAIR = "whole", "block", "pair"
_OF_REPEATS = Takes(FLOATS, FLOATS | (INTEGERS & WORDS))
_OF_GROUPS = Takes(FLOATS, FLOATS)
_WIDER_SUM = {dt.int16: dt.int32, dt.uint16: dt.uint32}
_Kind = Angled[ReduceType]
_KIND_FIRST = ("kind", "T", "U")


def keep_result(memory: Memory, value: Array, index: int) -> None:
    """Leave a reduction's result in the register that the scalar unit can read."""
    memory.registers.data[REDUCE_RESULT : REDUCE_RESULT + value.itemsize] = value.tobytes()
    memory.registers.data[REDUCE_RESULT + 8 : REDUCE_RESULT + 16] = index.to_bytes(8, "little")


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
    builder.allow(_OF_REPEATS if scope == _WHOLE else _OF_GROUPS, src.dtype)
    if scope == _PAIR and kind != ReduceType.SUM:
        builder.refuse(illegal(f"pairs can only be summed, not reduced by {kind.name}", "use SUM"), goes_on=True)
    if (
        kind == ReduceType.SUM
        and src.dtype.is_int()
        and dst.dtype is not (total := _WIDER_SUM.get(src.dtype, src.dtype))
    ):
        builder.refuse(
            illegal(f"{builder.name} does not sum {src.dtype} into {dst.dtype}", f"make dst {total}"), goes_on=True
        )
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
    if (
        not core.traits.runs_calls_on_registers and not lanes.full
    ):  # a group with no active lane is left alone; 3510 writes the identity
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
    targets: Any = slice(None) if np.array_equal(places, np.arange(slots)) else places

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        groups = source.walk.read_repeats(memory, source.address, dtype.dtype, fill).reshape(-1, group)
        if kind == ReduceType.SUM:
            result = tree_sum(groups.astype(result_dtype.dtype, copy=False), add)
        elif not whole:
            result = extreme_value(groups, kind)
        else:
            result, index = extreme(groups, kind)
            best, repeat = first_extreme(result, kind)
            keep_result(memory, best, repeat * group + int(index[repeat]))
            result = _with_index(result, index, order, dtype)
        memory.elements(address, slots, raw)[targets] = result.ravel().view(raw)[written]

    return effect


def _with_index(value: Array, index: Array, order: ReduceOrder, dtype: DataType) -> Array:
    """An index is raw unsigned bits, in a slot as wide as the value."""
    if order == ReduceOrder.ORDER_ONLY_VALUE:
        return value
    if order == ReduceOrder.ORDER_ONLY_INDEX:
        return index.astype(np.uint32)
    pair = [value.view(dtype.unsigned), index.astype(dtype.unsigned)]
    return np.stack(pair if order == ReduceOrder.ORDER_VALUE_INDEX else pair[::-1], axis=-1)


@call("ReduceRepeat", takes=_OF_REPEATS, template=_KIND_FIRST)
def reduce_repeat(
    kind: _Kind,
    dst: LocalT,
    src: LocalU,
    mask: Mask,
    repeat_time: Int32,
    dst_rep_stride: Int32,
    src_blk_stride: Int32,
    src_rep_stride: Int32,
    order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
    is_set_mask: SetMask = True,
) -> None:
    """The sum, maximum or minimum of each repeat. ``dst_rep_stride`` counts results.

    A maximum or minimum comes with its index, as ``order`` says.
    """
    core = current()
    form = repeat_form(core, mask, repeat_time, (src_blk_stride, src_rep_stride), is_set_mask)
    order = ReduceOrder.ORDER_ONLY_VALUE if kind == ReduceType.SUM else order
    reduce_groups(core, _WHOLE, kind, form, dst, src, dst_rep_stride, order)


# fmt: off
@call("ReduceDataBlock", takes=_OF_GROUPS, template=_KIND_FIRST)
def reduce_data_block(kind: _Kind, dst: LocalT, src: LocalU, mask: Mask, repeat_time: Int32, dst_rep_stride: Int32,
                      src_blk_stride: Int32, src_rep_stride: Int32, is_set_mask: SetMask = True) -> None:
    """The sum, maximum or minimum of each 32-byte block. ``dst_rep_stride`` counts whole repeats of results."""
    form = repeat_form(current(), mask, repeat_time, (src_blk_stride, src_rep_stride), is_set_mask)
    reduce_groups(current(), _BLOCK, kind, form, dst, src, dst_rep_stride)


@call("ReducePairElem", takes=_OF_GROUPS, template=_KIND_FIRST)
def reduce_pair_elem(kind: _Kind, dst: LocalT, src: LocalU, mask: Mask, repeat_time: Int32, dst_rep_stride: Int32,
                     src_blk_stride: Int32, src_rep_stride: Int32, is_set_mask: SetMask = True) -> None:
    """The sum of each pair of neighbours. ``dst_rep_stride`` counts whole repeats of results."""
    form = repeat_form(current(), mask, repeat_time, (src_blk_stride, src_rep_stride), is_set_mask)
    reduce_groups(current(), _PAIR, kind, form, dst, src, dst_rep_stride)


@call("WholeReduceSum", takes=_OF_REPEATS, template=("P", "is_set_mask"))
def whole_reduce_sum(dst: LocalU, src: LocalT, mask: Mask, repeat_time: Int32, dst_rep_stride: Int32,
                     src_blk_stride: Int32, src_rep_stride: Int32, is_set_mask: SetMask = True) -> None:
    """The older name of `reduce_repeat` for sums."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    reduce_repeat(ReduceType.SUM, dst, src, mask, repeat_time, *strides, is_set_mask=is_set_mask)


@call("RepeatReduceSum", takes=_OF_REPEATS, template=("P", "is_set_mask"))
def repeat_reduce_sum(dst: LocalU, src: LocalT, repeat_time: Int32, mask: Mask, dst_blk_stride: Int32,
                      src_blk_stride: Int32, dst_rep_stride: Int32, src_rep_stride: Int32,
                      is_set_mask: SetMask = True) -> None:
    """`whole_reduce_sum`, with its arguments in another order. ``dst_blk_stride`` has no effect."""
    whole_reduce_sum(dst, src, mask, repeat_time, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask)


@call("PairReduceSum", takes=_OF_GROUPS)
def pair_reduce_sum(dst: LocalT, src: LocalT, repeat_time: Int32, mask: Mask, dst_rep_stride: Int32,
                    src_blk_stride: Int32, src_rep_stride: Int32, is_set_mask: SetMask = True) -> None:
    """The older name of `reduce_pair_elem`. The repeat count comes before the mask."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    reduce_pair_elem(ReduceType.SUM, dst, src, mask, repeat_time, *strides, is_set_mask)


class _WholeExtreme(Protocol):
    def __call__(self, dst: LocalT, src: LocalT, mask: Mask, repeat_time: Int32, dst_rep_stride: Int32,
                 src_blk_stride: Int32, src_rep_stride: Int32, order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
                 is_set_mask: SetMask = True) -> None: ...


class _OfBlocks(Protocol):
    def __call__(self, dst: LocalT, src: LocalT, repeat: Int32, mask: Mask, dst_rep_stride: Int32,
                 src_blk_stride: Int32, src_rep_stride: Int32, is_set_mask: SetMask = True) -> None: ...
# fmt: on


def _older(scope: str, kind: ReduceType, protocol: Any, function: Any, summary: str, takes: Takes) -> Any:
    function.__name__ = function.__qualname__ = f"{scope}_reduce_{kind.name.lower()}"
    function.__doc__ = summary
    function.__signature__ = inspect.signature(protocol.__call__.__get__(function))
    return call(f"{scope.title()}Reduce{kind.name.title()}", takes=takes, forms=[protocol])(function)


def _whole_extreme(kind: ReduceType) -> _WholeExtreme:
    def function(*arguments: Any, **named: Any) -> None:
        reduce_repeat(kind, *arguments, **named)

    summary = f"The older name of `reduce_repeat` for {kind.name}."
    made: _WholeExtreme = _older(_WHOLE, kind, _WholeExtreme, function, summary, _OF_REPEATS)
    return made


def _of_blocks(kind: ReduceType) -> _OfBlocks:
    def function(dst: LocalTensor, src: LocalTensor, repeat: int, mask: Any, *strides: Any, **named: Any) -> None:
        reduce_data_block(kind, dst, src, mask, repeat, *strides, **named)

    summary = f"The older name of `reduce_data_block` for {kind.name}. The repeat count comes before the mask."
    made: _OfBlocks = _older(_BLOCK, kind, _OfBlocks, function, summary, _OF_GROUPS)
    return made


whole_reduce_max, whole_reduce_min = _whole_extreme(ReduceType.MAX), _whole_extreme(ReduceType.MIN)
block_reduce_sum, block_reduce_max, block_reduce_min = map(_of_blocks, ReduceType)

# The compiler's own intrinsics for these, which take pointers and leave the mask register alone.
_Order = enum.IntEnum("_Order", "VALUE_INDEX INDEX_VALUE ONLY_VALUE ONLY_INDEX", start=0)
enumeration(_Order, "Order_t", namespace="", scoped=False)


def _intrinsic(
    dst: PointerT,
    src: PointerT,
    repeats: Repeats,
    dst_stride: Uint16,
    block_stride: Uint16,
    stride: Uint16,
    order: _Order,
    *,
    kind: PythonOnly[ReduceType],
) -> None:
    reduce_repeat(kind, dst, src, 0, repeats, dst_stride, block_stride, stride, ReduceOrder(order), is_set_mask=False)


adapter(reduce_repeat, "vcmax", namespace="", fixed={"kind": ReduceType.MAX})(_intrinsic)
adapter(reduce_repeat, "vcmin", namespace="", fixed={"kind": ReduceType.MIN})(_intrinsic)
