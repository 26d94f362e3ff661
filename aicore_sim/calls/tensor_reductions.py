"""Reductions of a whole tensor: several instructions on 2201, one on 3510."""

from __future__ import annotations

from typing import Annotated, Any, Protocol, overload

import numpy as np

from aicore_sim.calls.declare import adapter, call
from aicore_sim.calls.parameters import (
    Cpp,
    DtypeT,
    Int32,
    Int64,
    LocalT,
    Mask,
    Out,
    SetMask,
)
from aicore_sim.calls.reductions import keep_result, reduce_groups
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import BYTES, EVERY_TYPE, FLOATS, INTEGERS, WORDS, Array, as_dtype
from aicore_sim.isa.enums import ReduceOrder, ReduceType
from aicore_sim.isa.instruction import COMPUTE, MTE3, Effect, Instruction, S, V
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import REDUCE_RESULT, Memory
from aicore_sim.isa.trees import extreme, identity, tree_sum
from aicore_sim.isa.work import BLOCK, ScalarWork, Stream
from aicore_sim.lowering import flags, moves, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form, repeat_form
from aicore_sim.lowering.legality import Takes
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["get_acc_val", "get_reduce_max_min_count", "reduce_max", "reduce_min", "reduce_sum"]

_EXTREMES = Takes(FLOATS, FLOATS | INTEGERS - BYTES, EVERY_TYPE - WORDS)
_SUMS = Takes(FLOATS, _EXTREMES.on_3510 - {dt.int16, dt.uint16}, EVERY_TYPE - WORDS)
_LAST_EXTREME = Takes(on_2201=FLOATS)


def _form(count: Any, mask: Any, repeats: Any, stride: int | None, is_set_mask: bool) -> Form:
    core = current()
    if (
        (count is None) == (mask is None)
        or (stride is not None and repeats is None)
        or (stride is None and count is None)
    ):
        raise TypeError("a whole-tensor reduction takes a count, or mask, repeat_time and src_rep_stride")
    if stride is None:
        return count_form(core, count, is_set_mask)
    form = repeat_form(
        core, count if mask is None else mask, min(repeats, 1), (1, stride)
    )  # the library loops past 255
    return form._replace(repeats=min(int(repeats), core.chip.ub_size))


def _reduce(kind: ReduceType, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, form: Form, indexed: bool) -> None:
    core = current()
    if core.traits.runs_calls_on_registers or (kind == ReduceType.SUM and form.kind == "count"):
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
        flags.order(core, V, S, moves.LIBRARY, core.site())
        _after_scalar_store(core, core.site())


def _after_scalar_store(core: Core, site: int) -> None:
    flags.order(core, S, V, moves.LIBRARY, site)
    flags.order(core, S, MTE3, moves.LIBRARY, site)


def _merge_tail(core: Core, kind: ReduceType, tmp: LocalTensor) -> None:
    """The library reduces a partial last repeat apart, and then merges the two results, each time through the scalar
    unit. Our passes have already taken that repeat in, so these two instructions only take their time."""
    key = "reduce tail", kind, tmp.key
    if key not in core.templates:
        builder, form = Builder(core, f"whole_reduce_{kind.name.lower()}"), Form("count", 2)
        builder.streams += [Stream("src", False, tmp.address, blocks=1), Stream("dst", True, tmp.address, blocks=1)]
        core.templates[key] = builder.vector(form, form.lanes(width_of(tmp.dtype)), tmp.dtype, tmp.dtype, None)
    template = core.templates[key]
    for _ in range(2):
        flags.order(core, V, S, moves.LIBRARY, core.site())
        issue(core, template)


def _at_once(core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, form: Form, indexed: bool) -> None:
    scalar_tail = kind == ReduceType.SUM and form.kind == "count"
    key = "reduce", kind, form, indexed, core.registers.ctrl, dst.key, src.key
    if key not in core.templates:
        core.templates[key] = _build(core, kind, dst, src, form, indexed)
    vector, scalar = core.templates[key]
    issue(core, vector)
    if scalar_tail and vector.instruction:  # the sum passes through the scalar unit, so the call stalls it
        site = core.site()
        flags.order(core, V, S, moves.LIBRARY, site)
        if scalar:
            core.port.issue_row(scalar, 0, site, None)
            _after_scalar_store(core, site)


def _build(
    core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, form: Form, indexed: bool
) -> tuple[Template, Instruction | None]:
    name, dtype = f"reduce_{kind.name.lower()}", src.dtype
    builder = Builder(core, name if core.traits.runs_calls_on_registers else f"whole_{name}", name)
    builder.allow(_SUMS if kind == ReduceType.SUM else _EXTREMES, dtype, form, goes_on=dtype in _EXTREMES.on(core.arch))
    builder.require_same_dtype(dst, src)
    lanes = builder.lanes(form, width_of(dtype))
    source = builder.operand("src", src, lanes, form.strides, write=False)
    builder.dense("dst", dst, dtype.size * (1 + indexed), write=True, alignment=dtype.size)
    effect = _effect(core, kind, source, dst.address, form, indexed)
    if core.traits.runs_calls_on_registers or kind != ReduceType.SUM or form.kind != "count":
        builder.streams.append(Stream("index" if indexed else "dst", True, dst.address, BLOCK, 0, 1))
        return builder.vector(form, lanes, dtype, dtype, effect), None
    # V only fills its accumulator. The scalar unit stores it, so that store carries the arithmetic.
    work = ScalarWork("ub_store", dtype.size)
    store = Instruction("reduce_sum", S, COMPUTE, work, tuple(builder.accesses), effect, dtype.name)
    builder.accesses.pop()
    return builder.vector(form, lanes, dtype, dtype, None), store


def _effect(core: Core, kind: ReduceType, source: Operand, address: int, form: Form, indexed: bool) -> Effect:
    dtype, lanes, on_registers = source.dtype, source.walk.lanes, core.traits.runs_calls_on_registers
    add, fill = ops.arithmetic(ops.ADD, dtype, core.registers.ctrl, False), identity(kind, dtype.dtype)

    def total(rows: Array) -> Array:
        if on_registers and form.kind != "normal" and 256 < lanes.active * dtype.size <= 1024:
            return tree_sum(_in_turn(rows, add)[None], add)
        sums = tree_sum(rows, add)
        return tree_sum(sums[None], add) if on_registers else _in_turn(sums[:, None], add)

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
        flags.barrier(core, V, moves.LIBRARY, core.site())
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


# fmt: off
@overload
def reduce_sum(dst: LocalT, src: LocalT, shared_tmp_buffer: LocalT, count: Int32, *,
               is_set_mask: SetMask = True) -> None: ...
@overload
def reduce_sum(dst: LocalT, src: LocalT, shared_tmp_buffer: LocalT, mask: Mask, repeat_time: Int32,
               src_rep_stride: Int32) -> None: ...
# fmt: on
@call("ReduceSum", takes=_SUMS)  # type: ignore[misc]
def reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor,
    count: Any = None,
    repeat_time: Any = None,
    src_rep_stride: int | None = None,
    cal_index: bool = False,
    *,
    mask: Any = None,
    is_set_mask: bool = True,
) -> None:
    """The sum of all elements, in dst's first. Only arch 2201 uses the scratch tensor."""
    _reduce(
        ReduceType.SUM, dst, src, shared_tmp_buffer, _form(count, mask, repeat_time, src_rep_stride, is_set_mask), False
    )


# fmt: off
class _Extreme(Protocol):
    @overload
    def __call__(self, dst: LocalT, src: LocalT, shared_tmp_buffer: LocalT, count: Int32,
                 cal_index: bool = False) -> None: ...
    @overload
    def __call__(self, dst: LocalT, src: LocalT, shared_tmp_buffer: LocalT, mask: Mask, repeat_time: Int32,
                 src_rep_stride: Int32, cal_index: bool = False) -> None: ...
# fmt: on


def _extreme(kind: ReduceType, word: str) -> _Extreme:
    def function(
        dst: LocalTensor,
        src: LocalTensor,
        shared_tmp_buffer: LocalTensor,
        count: Any = None,
        repeat_time: Any = None,
        src_rep_stride: int | None = None,
        cal_index: bool = False,
        *,
        mask: Any = None,
        is_set_mask: bool = True,
    ) -> None:
        indexed = cal_index if src_rep_stride is not None or repeat_time is None else repeat_time  # it follows a count
        _reduce(
            kind,
            dst,
            src,
            shared_tmp_buffer,
            _form(count, mask, repeat_time, src_rep_stride, is_set_mask),
            bool(indexed),
        )

    made: Any = function
    made.__name__ = made.__qualname__ = f"reduce_{kind.name.lower()}"
    made.__doc__ = f"The {word} of all elements, in dst's first. With ``cal_index`` the bits of its index follow."
    declared: _Extreme = call(f"Reduce{kind.name.title()}", takes=_EXTREMES, forms=[_Extreme])(made)
    return declared


reduce_max, reduce_min = _extreme(ReduceType.MAX, "largest"), _extreme(ReduceType.MIN, "smallest")
_Result = Annotated[Any, Cpp("T")]


@call("GetReduceRepeatSumSpr", "GetAccVal")
def get_acc_val(dtype: DtypeT) -> _Result:
    """The result of the latest ``reduce_sum``."""
    return scalars.read_register(current(), "get_acc_val", REDUCE_RESULT, as_dtype(dtype), V)


@adapter(get_acc_val, "GetAccVal")
def _accumulated_bits() -> Int64:
    bits: int = get_acc_val(dt.uint32)
    return bits


@call("GetReduceRepeatMaxMinSpr", "GetReduceMaxMinCount", takes=_LAST_EXTREME, forms=())
def get_reduce_max_min_count(dtype: Any) -> tuple[Any, int]:
    """The value and index that the latest max or min reduction found, over all of its repeats."""
    _LAST_EXTREME.check(current(), "get_reduce_max_min_count", as_dtype(dtype), goes_on=True)
    index = scalars.read_register(current(), "get_reduce_index", REDUCE_RESULT + 8, dt.int64, V)
    return scalars.read_register(current(), "get_reduce_value", REDUCE_RESULT, as_dtype(dtype), V), index


@adapter(get_reduce_max_min_count, "GetReduceRepeatMaxMinSpr", "GetReduceMaxMinCount")
def _value_and_index(dtype: DtypeT) -> tuple[Out[_Result], Out[_Result] | None]:
    """C++ gets the index in the bits of a T."""
    value, index = get_reduce_max_min_count(dtype)
    return value, dtype.unsigned.type(index).view(dtype.dtype)
