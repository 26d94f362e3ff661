"""The element-wise calls. Each takes a count, or a mask, a repeat count and strides."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.elementwise import Function, Operation, arithmetic
from aicore_sim.isa.instruction import Effect
from aicore_sim.isa.memory import Memory
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form, either_form, repeat_form
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.params import RepeatParams
from aicore_sim.lowering.row_copy import copy_rows
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_FOLDS = {np.add: np.add, ops.maximum: np.maximum, ops.minimum: np.minimum}


class Call(Protocol):
    def __call__(self, dst: LocalTensor, *args: Any, **kwargs: Any) -> None: ...


def apply(
    core: Core,
    operation: Operation,
    form: Form,
    dst: LocalTensor,
    sources: tuple[LocalTensor, ...],
    scalar: Any = None,
    *,
    scalar_first: bool = False,
    subnormals: bool = False,
) -> None:
    """Issue one element-wise instruction. On 3510 the scalar may be a tensor, whose first element is used."""
    scalar_key = scalar.key if type(scalar) is LocalTensor else None
    key = operation, form, core.ctrl, scalar_first, subnormals, scalar_key, dst.key, *[each.key for each in sources]
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build(core, operation, form, dst, sources, scalar, scalar_first, subnormals)
    issue(core, template, 0, scalar)


def _build(
    core: Core,
    operation: Operation,
    form: Form,
    dst: LocalTensor,
    sources: tuple[LocalTensor, ...],
    scalar: Any,
    scalar_first: bool,
    subnormals: bool,
) -> Template:
    builder = Builder(core, operation.name)
    if form.strides and len(form.strides) != 2 + 2 * len(sources):
        raise TypeError(f"{operation.name} takes {'Binary' if len(sources) == 2 else 'Unary'}RepeatParams")
    is_taken = dst.dtype in (dt.int32, dt.uint32) or form.kind == "count"
    if operation in (ops.AND, ops.OR) and core.arch == "2201" and is_taken and dst.dtype.size != 2:
        # With a count, the vendor's library takes any type, and counts it as 16-bit elements.
        dst, sources = dst.reinterpret_cast(dt.int16), tuple(each.reinterpret_cast(dt.int16) for each in sources)
    builder.require_dtype(dst.dtype, operation.dtypes[core.arch])
    source_dtype = sources[0].dtype if sources else dst.dtype
    widens = operation in (ops.AXPY, ops.MUL_ADD_DST, ops.EXP_SUB) and (dst.dtype, source_dtype) == (
        dt.float32,
        dt.float16,
    )
    shifts = operation in (ops.SHIFT_LEFT_BY, ops.SHIFT_RIGHT_BY)
    builder.require_same_dtype(*(sources if widens else (dst, sources[0]) if shifts else (dst, *sources)))
    if operation.coarse:
        core.note(f"{operation.name} is computed exactly here; on the chip it is good to about 9 bits.")

    lanes = builder.lanes(form, width_of(dst.dtype))
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True, read=operation.reads_dst)
    roles = ("src0", "src1") if len(sources) == 2 else ("src",)
    inputs = [
        builder.operand(roles[i], each, lanes, form.strides[2 * i + 2 : 2 * i + 4], write=False)
        for i, each in enumerate(sources)
    ]
    carried = [check_overlap(builder, output, each, operation.accumulates and each.role == "src1") for each in inputs]

    scalar_address = -1
    if type(scalar) is LocalTensor:
        core.require_arch("3510", f"{operation.name} with a tensor as its scalar")
        builder.dense("scalar", scalar, scalar.dtype.size, write=False, alignment=scalar.dtype.size)
        scalar_address = scalar.address
    if scalar_first:
        core.require_arch("3510", f"{operation.name} with its scalar first")

    function = arithmetic(operation, dst.dtype, core.ctrl, core.arch == "3510" and not subnormals)
    if widens:
        narrow = function
        function = lambda *operands: narrow(*(np.asarray(each, np.float32) for each in operands))  # noqa: E731
    if operation.reads_dst:
        inputs.append(output)
        carried.append(not output.walk.distinct)
    effect = _effect(operation, function, output, inputs, any(carried), scalar_first, scalar_address)
    return builder.vector(form, lanes, dst.dtype, source_dtype, effect, bitwise=operation.bitwise)


def _effect(
    operation: Operation,
    function: Function,
    output: Operand,
    inputs: list[Operand],
    carried: bool,
    scalar_first: bool,
    scalar_address: int,
) -> Effect:
    scalar_dtype = inputs[0].dtype if inputs else output.dtype
    scalar_place = 0 if scalar_first else operation.sources
    direct = isinstance(function, np.ufunc) and output.walk.contiguous

    def scalars(memory: Memory, value: Any) -> list[Array]:
        if not operation.scalar:
            return []
        if scalar_address >= 0:
            value = memory.elements(scalar_address, 1, scalar_dtype.dtype)[0]
        return [np.asarray(scalar_dtype.scalar(value))]

    def at_once(memory: Memory, _address: int, value: Any) -> None:
        operands = [each.read(memory) for each in inputs]
        operands[scalar_place:scalar_place] = scalars(memory, value)
        if direct:
            function(*operands, out=output.read(memory))
        else:
            output.write(memory, function(*operands))

    def in_turn(memory: Memory, _address: int, value: Any) -> None:
        if _fold(function, memory, output, inputs):
            return
        constants, step = scalars(memory, value), output.walk.lanes.per_repeat
        places = [(each.address + each.walk.offsets()) // each.dtype.size for each in (output, *inputs)]
        views = [memory.ub.view(each.dtype.dtype) for each in (output, *inputs)]
        for first in range(0, len(places[0]), step):
            operands = [view[at[first : first + step]] for view, at in zip(views[1:], places[1:], strict=True)]
            operands[scalar_place:scalar_place] = constants
            views[0][places[0][first : first + step]] = function(*operands)

    return in_turn if carried else at_once


def _fold(function: Function, memory: Memory, output: Operand, inputs: list[Operand]) -> bool:
    """Do ``acc = op(src, acc)`` over all repeats in one NumPy call, when that gives the same bits."""
    path, lanes = output.walk, output.walk.lanes
    if function not in _FOLDS or len(inputs) != 2 or inputs[1][1:] != output[1:]:
        return False
    apart = not -inputs[0].walk.extent < inputs[0].address - output.address < path.extent
    if not (apart and lanes.full and path.repeat_stride == 0 and path.block_stride == 32):
        return False
    total = memory.elements(output.address, lanes.width, output.dtype.dtype)
    rows = np.vstack([total, inputs[0].read(memory).reshape(-1, lanes.width)])
    result = _FOLDS[function].reduce(rows, axis=0, dtype=rows.dtype)
    if not result.all():  # NumPy's reductions leave the sign of a zero open
        return False
    total[:] = result
    return True


def _unary(operation: Operation) -> Call:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        subnormals: bool = False,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        apply(core, operation, form, dst, (src,), subnormals=subnormals)

    return _named(call, operation)


def _binary(operation: Operation) -> Call:
    def call(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        subnormals: bool = False,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        apply(core, operation, form, dst, (src0, src1), subnormals=subnormals)

    return _named(call, operation)


def _with_scalar(operation: Operation, by_tensor: Operation | None = None) -> Call:
    def call(
        dst: LocalTensor,
        src: Any,
        scalar: Any,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        scalar_index: int = 1,
        round_en: bool = False,
    ) -> None:
        """On 3510 the scalar may come first. If both are tensors, ``scalar_index`` says which one is the scalar."""
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        if by_tensor is not None and type(scalar) is LocalTensor:
            apply(core, by_tensor, form, dst, (src, scalar))
        elif type(src) is not LocalTensor or scalar_index == 0:
            apply(core, operation, form, dst, (scalar,), src, scalar_first=True)
        else:
            apply(core, ops.SHIFT_RIGHT_ROUND if round_en else operation, form, dst, (src,), scalar)

    return _named(call, operation)


def _named(call: Any, operation: Operation) -> Call:
    call.__name__ = call.__qualname__ = operation.name
    named: Call = call
    return named


def duplicate(
    dst: LocalTensor,
    scalar: Any,
    count: Any = None,
    repeat_times: int | None = None,
    dst_block_stride: int = 1,
    dst_repeat_stride: int = 8,
    is_set_mask: bool = True,
    *,
    mask: Any = None,
) -> None:
    core = current()
    if repeat_times is None:
        form = count_form(core, dst.get_size() if count is None else count)
    else:
        strides = dst_block_stride, dst_repeat_stride
        form = repeat_form(core, count if mask is None else mask, repeat_times, strides, is_set_mask)
    apply(core, ops.DUPLICATE, form, dst, (), scalar)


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
    core = current()
    if core.counter_mode and repeat_params is not None:
        copy_rows(core, repeat_form(core, mask, 1, repeat_params.strides(), is_set_mask), repeat_time or 0, dst, src)
        return
    form = either_form(core, mask if count is None else count, None, repeat_time, repeat_params, is_set_mask)
    apply(core, ops.COPY, form, dst, (src,))


abs, neg, relu, bitwise_not = map(_unary, (ops.ABS, ops.NEG, ops.RELU, ops.NOT))
exp, ln, sqrt, rsqrt, reciprocal = map(_unary, (ops.EXP, ops.LN, ops.SQRT, ops.RSQRT, ops.RECIPROCAL))
add, sub, mul, div, max, min = map(_binary, (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MAX, ops.MIN))
bitwise_and, bitwise_or, add_relu, sub_relu = map(_binary, (ops.AND, ops.OR, ops.ADD_RELU, ops.SUB_RELU))
abs_sub, exp_sub, prelu, mul_add_dst = map(_binary, (ops.ABS_SUB, ops.EXP_SUB, ops.PRELU, ops.MUL_ADD_DST))
fused_mul_add, fused_mul_add_relu = map(_binary, (ops.FUSED_MUL_ADD, ops.FUSED_MUL_ADD_RELU))
adds, subs, muls, divs, maxs, mins = map(_with_scalar, (ops.ADDS, ops.SUBS, ops.MULS, ops.DIVS, ops.MAXS, ops.MINS))
ands, ors, leaky_relu, axpy = map(_with_scalar, (ops.ANDS, ops.ORS, ops.LEAKY_RELU, ops.AXPY))
shift_left = _with_scalar(ops.SHIFT_LEFT, ops.SHIFT_LEFT_BY)
shift_right = _with_scalar(ops.SHIFT_RIGHT, ops.SHIFT_RIGHT_BY)
