"""How an element-wise call becomes its one instruction."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.elementwise import Function, Opcode, arithmetic
from aicore_sim.isa.instruction import Effect
from aicore_sim.isa.memory import Memory
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Operands, Overlap, Takes, illegal
from aicore_sim.lowering.narrowing import Field
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_FOLDS = {np.add: np.add, ops.maximum: np.maximum, ops.minimum: np.minimum}


@dataclass(frozen=True, eq=False)
class Elementwise:
    """What lowering needs from a declaration."""

    call: str
    opcode: Opcode
    takes: Takes
    strides: Mapping[str, Field]


def apply(
    core: Core,
    declared: Elementwise,
    form: Form,
    dst: LocalTensor,
    sources: tuple[LocalTensor, ...],
    scalar: Any = None,
    *,
    scalar_first: bool = False,
    subnormals: bool = False,
) -> None:
    """Issue one element-wise instruction. On 3510 the scalar may be a tensor, whose first element is used."""
    scalar_key, ctrl = scalar.key if type(scalar) is LocalTensor else None, core.registers.ctrl
    first, last = (sources[0], sources[-1]) if sources else (dst, dst)
    key = declared, form, ctrl, scalar_first, subnormals, scalar_key, dst.key, first.key, last.key
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build(core, declared, form, dst, sources, scalar, scalar_first, subnormals)
    issue(core, template, 0, scalar)


def _build(
    core: Core,
    declared: Elementwise,
    form: Form,
    dst: LocalTensor,
    sources: tuple[LocalTensor, ...],
    scalar: Any,
    scalar_first: bool,
    subnormals: bool,
) -> Template:
    opcode, takes = declared.opcode, declared.takes
    builder = Builder(core, opcode.name, declared.call)
    if form.strides and len(form.strides) != 2 + 2 * len(sources):
        raise TypeError(f"{opcode.name} takes {'Binary' if len(sources) == 2 else 'Unary'}RepeatParams")
    is_taken = dst.dtype in (dt.int32, dt.uint32) or form.kind == "count"
    if opcode in (ops.AND, ops.OR) and not core.traits.runs_calls_on_registers and is_taken and dst.dtype.size != 2:
        # With a count, the vendor's library takes any type, and counts it as 16-bit elements.
        if form.strides:
            headline = f"{builder.name} does not take {dst.dtype} with a mask and repeats on {core.chip.name}"
            builder.refuse(illegal(headline, "reinterpret_cast the operands to int16"), goes_on=True)
        dst, sources = dst.reinterpret_cast(dt.int16), tuple(each.reinterpret_cast(dt.int16) for each in sources)
    source_dtype = sources[0].dtype if sources else dst.dtype
    converts = (source_dtype, dst.dtype) in takes.on_3510
    operands: Operands = (source_dtype, dst.dtype) if converts else dst.dtype
    builder.allow(takes, operands, form, goes_on=core.traits.runs_calls_on_registers and dst.dtype in opcode.dtypes)
    shifts = opcode in (ops.SHIFT_LEFT_BY, ops.SHIFT_RIGHT_BY)
    builder.require_same_dtype(*(sources if converts else (dst, sources[0]) if shifts else (dst, *sources)))
    if shifts and not (sources[1].dtype.is_signed() and sources[1].dtype.size == dst.dtype.size):
        headline = f"{builder.name} does not take counts of {sources[1].dtype} for {dst.dtype}"
        builder.refuse(illegal(headline, f"give them as int{dst.dtype.bits}"), goes_on=True)
    if opcode is ops.COPY and not core.traits.runs_calls_on_registers and not form.strides:
        headline = f"{builder.name} has no form with a count on {core.chip.name}"
        builder.refuse(illegal(headline, "give it a mask and repeats, or use data_copy"), goes_on=True)
    if opcode.coarse and dst.dtype.is_float():
        core.note(f"{opcode.name} is computed exactly here; on the chip it is good to about 9 bits.")

    lanes = builder.lanes(form, width_of(dst.dtype, source_dtype))
    form = builder.fit_strides(form, lanes, declared.strides)
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True, read=opcode.reads_dst)
    roles = ("src0", "src1") if len(sources) == 2 else ("src",)
    inputs = [
        builder.operand(roles[i], each, lanes, form.strides[2 * i + 2 : 2 * i + 4], write=False)
        for i, each in enumerate(sources)
    ]
    accumulates = takes.overlap is Overlap.ACCUMULATE
    carried = [check_overlap(builder, output, each, accumulates and each.role == "src1") for each in inputs]

    scalar_address = -1
    if type(scalar) is LocalTensor:
        core.require_arch("3510", f"{builder.name} with a tensor as its scalar")
        builder.scalar(scalar, may_overlap=not sources)
        scalar_address = scalar.address
    if scalar_first:
        core.require_arch("3510", f"{builder.name} with its scalar first")

    function = arithmetic(opcode, dst.dtype, core.registers.ctrl, core.traits.flushes_subnormals and not subnormals)
    if source_dtype.size < dst.dtype.size:
        narrow = function
        function = lambda *operands: narrow(*(np.asarray(each, np.float32) for each in operands))  # noqa: E731
    if opcode.reads_dst:
        inputs.append(output)
        carried.append(not output.walk.distinct)
    effect = _effect(opcode, function, output, inputs, any(carried), scalar_first, scalar_address)
    return builder.vector(form, lanes, dst.dtype, source_dtype, effect, bitwise=opcode.bitwise)


def _effect(
    opcode: Opcode,
    function: Function,
    output: Operand,
    inputs: list[Operand],
    carried: bool,
    scalar_first: bool,
    scalar_address: int,
) -> Effect:
    scalar_dtype = inputs[0].dtype if inputs else output.dtype
    scalar_place, has_scalar = 0 if scalar_first else opcode.sources, opcode.scalar
    direct = isinstance(function, np.ufunc) and output.walk.contiguous
    *sources, target = [(each.walk.lanes.active, each.dtype.dtype, each.address, None) for each in (*inputs, output)]
    are_dense = all(each.walk.contiguous for each in inputs)
    fold = _fold(function, output, inputs) if carried else None

    def scalar(memory: Memory, value: Any) -> Array:
        if scalar_address >= 0:
            value = memory.elements(scalar_address, 1, scalar_dtype.dtype)[0]
        return np.asarray(scalar_dtype.scalar(value))

    def at_once(memory: Memory, _address: int, value: Any) -> None:
        operands = [*map(memory.views.__getitem__, sources)] if are_dense else [each.read(memory) for each in inputs]
        if has_scalar:
            operands.insert(scalar_place, scalar(memory, value))
        if direct:
            function(*operands, memory.views[target])
        else:
            output.write(memory, function(*operands))

    def in_turn(memory: Memory, _address: int, value: Any) -> None:
        if fold is not None and fold(memory):
            return
        constants, step = [scalar(memory, value)] if has_scalar else [], output.walk.lanes.per_repeat
        places = [(each.address + each.walk.offsets()) // each.dtype.size for each in (output, *inputs)]
        views = [memory.ub.view(each.dtype.dtype) for each in (output, *inputs)]
        for first in range(0, len(places[0]), step):
            operands = [view[at[first : first + step]] for view, at in zip(views[1:], places[1:], strict=True)]
            operands[scalar_place:scalar_place] = constants
            views[0][places[0][first : first + step]] = function(*operands)

    return in_turn if carried else at_once


def _fold(function: Function, output: Operand, inputs: list[Operand]) -> Callable[[Memory], bool] | None:
    """Do ``acc = op(src, acc)`` over all repeats in one NumPy call. It says whether that gave the same bits."""
    path, width, dtype = output.walk, output.walk.lanes.width, output.dtype.dtype
    if function not in _FOLDS or len(inputs) != 2 or inputs[1][1:] != output[1:]:
        return None
    apart = not -inputs[0].walk.extent < inputs[0].address - output.address < path.extent
    if not (apart and path.lanes.full and path.repeat_stride == 0 and path.block_stride == 32):
        return None
    reduce = _FOLDS[function].reduce

    def fold(memory: Memory) -> bool:
        total = memory.elements(output.address, width, dtype)
        result = reduce(np.concatenate((total, inputs[0].read(memory))).reshape(-1, width), 0, dtype)
        if np.count_nonzero(result) < width:  # NumPy's reductions leave the sign of a zero open
            return False
        total[:] = result
        return True

    return fold
