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

    overload: Any = repeated if len(args) > 2 or "src_rep_stride" in kwargs else counted
    overload.__qualname__ = "a whole-tensor reduction"  # for Python's own message about a missing argument
    parsed: tuple[Form, bool] = overload(*args, **kwargs)
    return parsed


def _reduce(kind: ReduceType, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, form: Form, indexed: bool) -> None:
    core = current()
    if core.arch == "3510" or (kind == ReduceType.SUM and form.kind == "count"):
        _at_once(core, kind, dst, src, form, indexed)
        return
    lanes = form.lanes(width_of(src.dtype))
    if lanes.repeats > 1:
        _through_scratch(core, kind, dst, src, tmp.reinterpret_cast(src.dtype), form, indexed)
    else:
        _at_once(core, kind, dst, src, form, indexed)
    if form.kind == "count" and lanes.repeats > 1 and not lanes.full:
        _merge_tail(core, kind, tmp.reinterpret_cast(src.dtype))
    # The library mostly lets the scalar unit move the result to dst. Kernels rely on the flags that this takes.
    stays_on_v = lanes.repeats == 1 if indexed else kind == ReduceType.SUM and lanes.repeats > lanes.width
    if lanes.active and not stays_on_v:
        flags.order(core, V, S, _LIBRARY, core.site())
        _after_scalar_store(core, core.site())


def _after_scalar_store(core: Core, site: int) -> None:
    flags.order(core, S, V, _LIBRARY, site)
    flags.order(core, S, MTE3, _LIBRARY, site)


def _merge_tail(core: Core, kind: ReduceType, tmp: LocalTensor) -> None:
    """The library reduces a partial last repeat apart, and then merges the two results, each time through the scalar
    unit. Our passes have already taken that repeat in, so these two instructions only take their time."""
    key = "reduce tail", kind, tmp.key
    if key not in core.templates:
        builder, form = Builder(core, f"whole_reduce_{kind.name.lower()}"), Form("count", 2)
        builder.streams += [Stream("src", False, tmp.address, blocks=1), Stream("dst", True, tmp.address, blocks=1)]
        core.templates[key] = builder.vector(form, form.lanes(width_of(tmp.dtype)), tmp.dtype, tmp.dtype, None)
    for _ in range(2):
        flags.order(core, V, S, _LIBRARY, core.site())
        issue(core, core.templates[key])


def _at_once(core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, form: Form, indexed: bool) -> None:
    scalar_tail = kind == ReduceType.SUM and form.kind == "count"
    key = "reduce", kind, form, indexed, core.registers.ctrl, dst.key, src.key
    if key not in core.templates:
        core.templates[key] = _build(core, kind, dst, src, form, indexed)
    vector, scalar = core.templates[key]
    issue(core, vector)
    if scalar_tail and vector.instruction:  # the sum passes through the scalar unit, so the call stalls it
        site = core.site()
        flags.order(core, V, S, _LIBRARY, site)
        if scalar:
            core.port.issue_row(scalar, 0, site, None)
            _after_scalar_store(core, site)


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
    store = Instruction("reduce_sum", S, COMPUTE, work, tuple(builder.accesses), effect, dtype.name)
    builder.accesses.pop()
    return builder.vector(form, lanes, dtype, dtype, None), store


def _effect(core: Core, kind: ReduceType, source: Operand, address: int, form: Form, indexed: bool) -> Effect:
    dtype, lanes, arch = source.dtype, source.walk.lanes, core.arch
    add, fill = ops.arithmetic(ops.ADD, dtype, core.registers.ctrl, False), identity(kind, dtype.dtype)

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
    Builder(core, f"reduce_{kind.name.lower()}").require_same_dtype(dst, src)
    reduce_groups(core, "whole", kind, form, tmp, src, 1, order)
    results = form.lanes(width).repeats
    pitch = int(form.strides[1]) * BLOCK // src.dtype.size if form.strides else width
    while results > 1:
        flags.barrier(core, V, _LIBRARY, core.site())
        following = -(-results * slots // width)
        target = dst if following == 1 else tmp
        if slots == 1:
            reduce_groups(core, "whole", kind, Form("count", results), target, tmp, 1)
        else:
            key = "reduce pairs", kind, results, pitch, indexed, target.key, tmp.key
            if key not in core.templates:
                core.templates[key] = _build_pairs(core, kind, target, tmp, results, pitch, indexed or following > 1)
            issue(core, core.templates[key])
        results, pitch = following, 0


def _build_pairs(
    core: Core, kind: ReduceType, dst: LocalTensor, tmp: LocalTensor, pairs: int, pitch: int, indexed: bool
) -> Template:
    """Reduce (value, index) pairs. The first level's indices count within repeats that lie ``pitch`` elements apart."""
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
        index += (repeat * (lanes.width // 2) + pair) * pitch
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
