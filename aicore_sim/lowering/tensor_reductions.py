"""ReduceSum, ReduceMax and ReduceMin of a whole tensor: several instructions on 2201, one on 3510."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.enums import ReduceOrder, ReduceType
from aicore_sim.isa.instruction import COMPUTE, MTE3, Effect, Instruction, S, V
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import REDUCE_RESULT, Memory
from aicore_sim.isa.trees import extreme, identity, tree_sum
from aicore_sim.isa.work import BLOCK, ScalarWork, Stream
from aicore_sim.lowering import flags, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form, repeat_form
from aicore_sim.lowering.reductions import keep_result, reduce_groups
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_LIBRARY = "library"
_TYPES = {"2201": dt.FLOATS, "3510": dt.FLOATS | (dt.INTEGERS - {dt.int8, dt.uint8})}


def _form(core: Core, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Form, bool]:
    """``(count[, cal_index])`` or ``(mask, repeat_time, src_rep_stride[, cal_index])``."""

    def counted(count: int, cal_index: bool = False, is_set_mask: bool = True) -> tuple[Form, bool]:
        return count_form(core, count, is_set_mask), cal_index

    def repeated(mask: Any, repeat_time: int, src_rep_stride: int, cal_index: bool = False) -> tuple[Form, bool]:
        form = repeat_form(core, mask, min(repeat_time, 1), (1, src_rep_stride))  # the library loops past 255
        return form._replace(repeats=min(int(repeat_time), core.chip.ub_size)), cal_index

    return repeated(*args, **kwargs) if len(args) > 2 or "src_rep_stride" in kwargs else counted(*args, **kwargs)


def _reduce(kind: ReduceType, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, form: Form, indexed: bool) -> None:
    core = current()
    repeats = form.lanes(width_of(src.dtype)).repeats
    scalar_tail = kind == ReduceType.SUM and form.kind == "count"
    if core.arch == "2201" and not scalar_tail and repeats > 1:
        _through_scratch(core, kind, dst, src, tmp.reinterpret_cast(src.dtype), form, indexed)
        return
    key = "reduce", kind, form, indexed, core.ctrl, dst.key, src.key
    if key not in core.templates:
        core.templates[key] = _build(core, kind, dst, src, form, indexed)
    vector, scalar = core.templates[key]
    issue(core, vector)
    if scalar_tail and vector.instruction:  # the sum passes through the scalar unit, so the call stalls it
        site = core.site()
        flags.order(core, V, S, _LIBRARY, site)
        if scalar:
            core.port.issue_row(scalar, 0, site, None)
            flags.order(core, S, V, _LIBRARY, site)
            flags.order(core, S, MTE3, _LIBRARY, site)


def _build(
    core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, form: Form, indexed: bool
) -> tuple[Template, Instruction | None]:
    builder, dtype = Builder(core, f"{'whole_' * (core.arch == '2201')}reduce_{kind.name.lower()}"), src.dtype
    builder.require_dtype(dtype, _TYPES[core.arch])
    builder.require_same_dtype(dst, src)
    lanes = builder.lanes(form, width_of(dtype))
    source = builder.operand("src", src, lanes, form.strides, write=False)
    builder.dense("dst", dst, dtype.size * (1 + indexed), write=True, alignment=dtype.size)
    effect = _effect(core, kind, source, dst.address, form, indexed)
    if core.arch == "3510" or kind != ReduceType.SUM or form.kind != "count":
        builder.streams.append(Stream("index" if indexed else "dst", True, dst.address, BLOCK, 0, 1))
        return builder.vector(form, lanes, dtype, dtype, effect), None
    # V only fills its accumulator. The scalar unit stores it, so that store carries the arithmetic.
    work = ScalarWork("ub_store", dtype.size)
    store = Instruction("store_sum", S, COMPUTE, work, tuple(builder.accesses), effect, dtype.name)
    builder.accesses.pop()
    return builder.vector(form, lanes, dtype, dtype, None), store


def _effect(core: Core, kind: ReduceType, source: Operand, address: int, form: Form, indexed: bool) -> Effect:
    dtype, lanes, arch = source.dtype, source.walk.lanes, core.arch
    add, fill = ops.arithmetic(ops.ADD, dtype, core.ctrl, False), identity(kind, dtype.dtype)

    def total(rows: Array) -> Array:
        if arch == "3510" and form.kind != "normal" and 256 < lanes.active * dtype.size <= 1024:
            return tree_sum(_in_turn(rows, add)[None], add)
        sums = tree_sum(rows, add)
        return _in_turn(sums[:, None], add) if arch == "2201" else tree_sum(sums[None], add)

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        rows = source.walk.read_repeats(memory, source.address, dtype.dtype, fill)
        value, index = (total(rows), np.zeros(1)) if kind == ReduceType.SUM else extreme(rows.reshape(1, -1), kind)
        _store(memory, address, value, index if indexed else None)
        keep_result(memory, value, int(index[0]))

    return effect


def _in_turn(rows: Array, add: ops.Function) -> Array:
    if add is np.add:
        result: Array = np.add.accumulate(rows, axis=0, dtype=rows.dtype)[-1]
        return result
    result = rows[0]
    for row in rows[1:]:
        result = add(result, row)
    return result


def _store(memory: Memory, address: int, value: Array, index: Array | None) -> None:
    """Write values, each followed by its index as raw bits if there are indices."""
    bits = value.view(f"u{value.itemsize}")
    result = bits if index is None else np.stack([bits, index.astype(bits.dtype)], axis=-1).ravel()
    memory.elements(address, len(result), bits.dtype)[:] = result


def _through_scratch(
    core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, form: Form, indexed: bool
) -> None:
    """Reduce each repeat into tmp, then reduce tmp in place until one result is left."""
    width, slots = width_of(src.dtype), 1 if kind == ReduceType.SUM else 2
    order = ReduceOrder.ORDER_ONLY_VALUE if slots == 1 else ReduceOrder.ORDER_VALUE_INDEX
    reduce_groups(core, "whole", kind, form, tmp, src, 1, order)
    results, first = form.lanes(width).repeats, True
    while results > 1:
        flags.barrier(core, V, _LIBRARY, core.site())
        following = -(-results * slots // width)
        target = dst if following == 1 else tmp
        if slots == 1:
            reduce_groups(core, "whole", kind, Form("count", results), target, tmp, 1)
        else:
            key = "reduce pairs", kind, results, first, indexed, target.key, tmp.key
            if key not in core.templates:
                core.templates[key] = _build_pairs(core, kind, target, tmp, results, first, indexed or following > 1)
            issue(core, core.templates[key])
        results, first = following, False


def _build_pairs(
    core: Core, kind: ReduceType, dst: LocalTensor, tmp: LocalTensor, pairs: int, first: bool, indexed: bool
) -> Template:
    """Reduce (value, index) pairs. The first level's indices count from the start of their own repeats."""
    builder, dtype, address = Builder(core, f"whole_reduce_{kind.name.lower()}"), tmp.dtype, dst.address
    lanes = Lanes.counted(2 * pairs, width_of(dtype))
    source = builder.operand("tmp", tmp, lanes, (), write=False)
    builder.dense("dst", dst, lanes.repeats * dtype.size * (1 + indexed), write=True, alignment=dtype.size)
    builder.streams.append(Stream("dst", True, address, BLOCK, 2 * dtype.size, 1))

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        rows = source.walk.read_repeats(memory, source.address, dtype.dtype, identity(kind, dtype.dtype))
        value, pair = extreme(rows[:, 0::2], kind)
        repeat = np.arange(len(rows))
        index = rows.view(dtype.unsigned)[repeat, 2 * pair + 1].astype(np.int64)
        if first:
            index += (repeat * (lanes.width // 2) + pair) * lanes.width
        _store(memory, address, value, index if indexed else None)
        keep_result(memory, value[:1], int(index[0]))

    return builder.vector(Form("count", lanes.active), lanes, dtype, dtype, effect)


def reduce_sum(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    _reduce(ReduceType.SUM, dst, src, shared_tmp_buffer, _form(current(), args, kwargs)[0], False)


def reduce_max(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    _reduce(ReduceType.MAX, dst, src, shared_tmp_buffer, *_form(current(), args, kwargs))


def reduce_min(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    _reduce(ReduceType.MIN, dst, src, shared_tmp_buffer, *_form(current(), args, kwargs))


def get_acc_val(dtype: Any) -> Any:
    """The result of the latest ``reduce_sum``."""
    return scalars.read_register(current(), "get_acc_val", REDUCE_RESULT, as_dtype(dtype), V)


def get_reduce_max_min_count(dtype: Any) -> tuple[Any, int]:
    """The value and index that the latest max or min reduction found, over all of its repeats."""
    index = scalars.read_register(current(), "get_reduce_index", REDUCE_RESULT + 8, dt.int64, V)
    return scalars.read_register(current(), "get_reduce_value", REDUCE_RESULT, as_dtype(dtype), V), index
