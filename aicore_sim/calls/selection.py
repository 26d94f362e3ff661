"""Comparing and selecting: a comparison writes one bit for each element, and a selection reads them."""

from __future__ import annotations

from collections.abc import Callable
from operator import index as whole_number
from typing import Annotated, Any, overload

import numpy as np

from aicore_sim.calls.declare import call, forms_of, spell
from aicore_sim.calls.families import scalar_anywhere
from aicore_sim.calls.parameters import (
    AnyMask,
    Cpp,
    LocalT,
    LocalU,
    Mask,
    PythonOnly,
    Repeats,
    ScalarT,
    SetMask,
    Uint32,
    Unused,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.calls.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import EVERY_TYPE, FLOATS, INTEGERS, WORDS, Array, DataType
from aicore_sim.isa.enums import CMPMODE, SelMode
from aicore_sim.isa.instruction import V
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import COMPARE_MASK, Memory
from aicore_sim.isa.work import BLOCK, Stream
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, RepeatParams, either_form, repeat_form
from aicore_sim.lowering.legality import Fault, Overlap, Takes, illegal, spelt
from aicore_sim.lowering.narrowing import stride_fields
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.registers import mask_value
from aicore_sim.lowering.state import ALL_LANES
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["compare", "compare_scalar", "compares", "get_cmp_mask", "select", "set_cmp_mask"]

_TESTS: dict[CMPMODE, Callable[[Any, Any], Any]] = {
    CMPMODE.LT: np.less,
    CMPMODE.GT: np.greater,
    CMPMODE.EQ: np.equal,
    CMPMODE.LE: np.less_equal,
    CMPMODE.GE: np.greater_equal,
    CMPMODE.NE: np.not_equal,
}
_REALS = FLOATS | INTEGERS | {dt.bfloat16}
_COMPARE = Takes(FLOATS | {dt.int32}, _REALS | {dt.float64}, EVERY_TYPE - WORDS)
_EQUALITY_ONLY = Takes(on_2201={dt.int32})
_INTO_REGISTER = Takes(FLOATS, FLOATS)
_SELECT = Takes(FLOATS, _REALS | {dt.complex64}, EVERY_TYPE - WORDS, Overlap.EXACT)
_Source = Annotated[LocalTensor | float, Cpp("const LocalTensor<T>&")]
_REGISTER_BYTES = 16

Reader = Callable[[Memory, Any], Array]


def _cached(core: Core, build: Callable[..., Template], *arguments: Any) -> Template:
    key = build, *[each.key if type(each) is LocalTensor else each for each in arguments]
    template: Template | None = core.templates.get(key)
    if template is None:
        template = core.templates[key] = build(core, *arguments)
    return template


def _split(operands: tuple[Any, Any]) -> tuple[list[LocalTensor | None], Any]:
    """Tensors stay, and a number gives way to None and travels as the row's value."""
    tensors = [each if type(each) is LocalTensor else None for each in operands]
    if tensors == [None, None]:
        raise TypeError("at least one source must be a LocalTensor")
    return tensors, operands[tensors.index(None)] if None in tensors else None


def _readers(
    builder: Builder, form: Form, lanes: Lanes, sources: tuple[LocalTensor | None, ...], scalar_at: int, dst: Any = None
) -> tuple[list[Reader], DataType]:
    """How to get each source's active elements. A tensor at ``scalar_at`` gives only its first."""
    dtype = next(each.dtype for each in sources if each is not None)
    builder.require_same_dtype(*(each for each in sources if each is not None))
    if scalar_at == 0 or (scalar_at == 1 and sources[1] is not None):
        builder.core.require_arch("3510", f"{builder.name} with its scalar first, or in a tensor")

    def reader(place: int, tensor: LocalTensor | None) -> Reader:
        if tensor is None:
            return lambda _, value: dtype.scalar(value)
        if place == scalar_at:
            builder.scalar(tensor)
            address = tensor.address
            return lambda memory, _: memory.elements(address, 1, dtype.dtype)
        first = 2 + 2 * place if len(form.strides) == 6 else 2
        operand = builder.operand(f"src{place}", tensor, lanes, form.strides[first : first + 2], write=False)
        if dst is not None:
            check_overlap(builder, dst, operand)
        return lambda memory, _: operand.read(memory)

    return [reader(place, tensor) for place, tensor in enumerate(sources)], dtype


def _check_compare(builder: Builder, form: Form, mode: CMPMODE, dtype: DataType, dst: LocalTensor | None) -> None:
    core, bits = builder.core, {dt.uint8} if builder.op == "compare_scalar" else {dt.int8, dt.uint8}
    builder.allow(_INTO_REGISTER if dst is None else _COMPARE, dtype, form, goes_on=dtype in _COMPARE.on(core.arch))
    if mode != CMPMODE.EQ and dtype in _EQUALITY_ONLY.on(core.arch):
        headline = f"{builder.name} does not take {dtype} with {mode.name} on {core.chip.name} (arch {core.arch})"
        builder.refuse(illegal(headline, "use EQ, or cast to float32"), goes_on=False)
    if core.traits.runs_calls_on_registers and dst is not None and dst.dtype not in bits:
        _refuse_bits(builder, "dst", dst)


def _refuse_bits(builder: Builder, role: str, bits: LocalTensor) -> None:
    headline = f"{builder.name} does not take {bits.dtype} for its {role} on {builder.core.chip.name}"
    builder.refuse(illegal(headline, f"{spelt(builder.core, 'reinterpret_cast')} it to uint8"), goes_on=True)


def _build_compare(
    core: Core, form: Form, mode: CMPMODE, scalar_at: int, dst: LocalTensor | None, *sources: LocalTensor | None
) -> Template:
    builder = Builder(core, "compare" if scalar_at < 0 else "compare_scalar")
    lanes = builder.lanes(form, width_of(next(each.dtype for each in sources if each is not None)))
    form = builder.fit_strides(
        form, lanes, stride_fields(BinaryRepeatParams if len(form.strides) == 6 else UnaryRepeatParams)
    )
    if core.traits.compares_whole_repeats and dst is not None:
        repeats = lanes.active // lanes.width if form.kind == "count" else lanes.repeats
        if form.kind == "count" and not lanes.full:
            headline = (
                f"{builder.name} skips the last {lanes.active % lanes.width} elements: it does whole repeats only"
            )
            builder.faults.append(Fault("alignment", "error", headline, "", f"round the count up to {lanes.width}s"))
        elif form.kind == "normal" and not lanes.full:
            headline = f"{builder.name} ignores its mask on arch 2201, and writes a bit for every lane"
            builder.faults.append(Fault("mask", "note", headline, "", "do not rely on the bits of the other lanes"))
        lanes = Lanes.masked(repeats, lanes.width, -1)
    (left, right), dtype = _readers(builder, form, lanes, sources, scalar_at)
    _check_compare(builder, form, mode, dtype, dst)
    size, address = lanes.repeats * lanes.width // 8, -1 if dst is None else dst.address
    if dst is not None:
        builder.dense("dst", dst, size, write=True)
        builder.streams.append(Stream("dst", True, address, BLOCK, lanes.width // 8, 1))
    test, positions = _TESTS[mode], slice(None) if lanes.full else lanes.positions()
    nan_is_equal = mode == CMPMODE.NE and not core.traits.nan_is_unequal

    def effect(memory: Memory, _address: int, value: Any) -> None:
        a, b = left(memory, value), right(memory, value)
        bits = np.zeros(8 * size, bool)
        bits[positions] = (a < b) | (a > b) if nan_is_equal else test(a, b)
        packed = np.packbits(bits, bitorder="little")
        if address < 0:
            memory.registers[COMPARE_MASK : COMPARE_MASK + lanes.width // 8] = packed[-(lanes.width // 8) :]
        else:
            memory.ub[address : address + size] = packed

    scratch = core.traits.runs_calls_on_registers and dst is None
    return builder.vector(form, lanes, dt.uint8, dtype, effect, bitwise=True, uses_reserved=scratch)


def _compare_form(count: Any, mask: Any, repeats: Any, params: RepeatParams | None, is_set_mask: bool) -> Form:
    """On 2201 a compare into a tensor never writes the mask registers, and obeys a counter that they hold."""
    core = current()
    if not core.traits.compares_whole_repeats:
        return either_form(core, count, mask, repeats, params, is_set_mask)
    if params is None and mask is None and count is not None and not core.registers.counter_mode:
        return Form("count", whole_number(count))
    form = either_form(core, count, mask, None if params is None else repeats, params, False)
    if form.kind != "normal":
        return form
    return form._replace(
        mask=mask_value(core, count if mask is None else mask) if is_set_mask and params else ALL_LANES
    )


def _compare(form: Form, mode: CMPMODE, scalar_at: int, dst: LocalTensor | None, a: Any, b: Any) -> None:
    core, (sources, value) = current(), _split((a, b))
    issue(core, _cached(core, _build_compare, form, CMPMODE(mode), scalar_at, dst, *sources), 0, value)


def _compare_to_tensor(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    count: Any = None,
    repeat_times: Any = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    mask: Any = None,
) -> None:
    _compare(_compare_form(count, mask, repeat_times, repeat_params, is_set_mask), cmp_mode, -1, dst, src0, src1)


def _compare_to_register(
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Any,
    repeat_params: RepeatParams,
    is_set_mask: bool = True,
) -> None:
    _compare(repeat_form(current(), mask, 1, repeat_params.strides(), is_set_mask), cmp_mode, -1, None, src0, src1)


# fmt: off
@overload
def compare(dst: LocalU, src0: LocalT, src1: LocalT, cmp_mode: CMPMODE, count: Uint32,
            is_set_mask: Unused[SetMask] = True) -> None: ...
@overload
def compare(dst: LocalU, src0: LocalT, src1: LocalT, cmp_mode: CMPMODE, mask: AnyMask, repeat_times: Repeats,
            repeat_params: BinaryRepeatParams, is_set_mask: SetMask = True) -> None: ...
@overload
def compare(src0: LocalT, src1: LocalT, cmp_mode: CMPMODE, mask: Mask, repeat_params: BinaryRepeatParams,
            is_set_mask: SetMask = True) -> None: ...
# fmt: on
@call("Compare", takes=_COMPARE, template=("T",))
def compare(*args: Any, **kwargs: Any) -> None:
    """Write one bit for each pair of elements. Without dst, one repeat goes into the compare-mask register.

    Arch 2201 compares whole repeats and ignores the mask, and takes int32 only for EQ.
    """
    tensors = sum(type(each) is LocalTensor for each in (*args, *kwargs.values()))
    if tensors < 3 and len(args) > 3 and isinstance(args[3], CMPMODE):
        raise TypeError("compare takes three LocalTensors; to compare with a number, use compare_scalar")
    (_compare_to_tensor if tensors == 3 else _compare_to_register)(*args, **kwargs)


# fmt: off
@overload
def compare_scalar(dst: LocalU, src0: _Source, src1_scalar: Any, cmp_mode: CMPMODE, count: Uint32,
                   is_set_mask: SetMask = True, *, scalar_index: int = 1) -> None: ...
@overload
def compare_scalar(dst: LocalU, src0: _Source, src1_scalar: Any, cmp_mode: CMPMODE, mask: AnyMask,
                   repeat_times: Repeats, repeat_params: UnaryRepeatParams, is_set_mask: SetMask = True, *,
                   scalar_index: int = 1) -> None: ...
# fmt: on
@call("Compares", "CompareScalar", takes=_COMPARE, forms=())  # type: ignore[misc]
def compare_scalar(
    dst: LocalTensor,
    src0: Any,
    src1_scalar: Any,
    cmp_mode: CMPMODE,
    count: Any = None,
    repeat_times: Any = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Any = None,
    scalar_index: int = 1,
) -> None:
    """Write one bit for each element, compared with a scalar.

    On arch 3510 the scalar may come first, or be the first element of the tensor that ``scalar_index`` names.
    """
    form = _compare_form(count, mask, repeat_times, repeat_params, is_set_mask)
    _compare(form, cmp_mode, scalar_index if type(src0) is LocalTensor else 0, dst, src0, src1_scalar)


compares = compare_scalar
_HEAD = ("P", "Q", "is_set_mask", "scalar_index")
scalar_anywhere(compares, ("Compares", "CompareScalar"), [compares], ("src0", "src1_scalar"), _HEAD)


def _build_register_move(core: Core, tensor: LocalTensor, write: bool) -> Template:
    builder, address = Builder(core, "get_cmp_mask" if write else "set_cmp_mask"), tensor.address
    builder.dense("dst" if write else "src", tensor, _REGISTER_BYTES, write)
    builder.streams.append(Stream("dst" if write else "src", write, address, blocks=1))

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        register = memory.registers[COMPARE_MASK : COMPARE_MASK + _REGISTER_BYTES]
        place = memory.ub[address : address + _REGISTER_BYTES]
        np.copyto(*((place, register) if write else (register, place)))

    form = Form("count", _REGISTER_BYTES)
    return builder.vector(form, form.lanes(256), dt.uint8, dt.uint8, effect, bitwise=True)


@call("GetCmpMask")
def get_cmp_mask(dst: LocalT) -> None:
    """Store the 128 bits of the compare-mask register."""
    issue(current(), _cached(current(), _build_register_move, dst, True))


@call("SetCmpMask")
def set_cmp_mask(src: LocalT) -> None:
    """Load the compare-mask register, for `select`."""
    issue(current(), _cached(current(), _build_register_move, src, False))


def _build_select(
    core: Core,
    form: Form,
    mode: SelMode,
    scalar_at: int,
    staged: bool,
    dst: LocalTensor,
    bits: LocalTensor | None,
    *sources: LocalTensor | None,
) -> Template:
    builder = Builder(core, "select")
    builder.allow(_SELECT, dst.dtype, form, goes_on=core.traits.runs_calls_on_registers and dst.dtype in EVERY_TYPE)
    if core.traits.runs_calls_on_registers and bits is not None and not bits.dtype.is_unsigned():
        _refuse_bits(builder, "selection bits", bits)
    lanes = builder.lanes(form, width_of(dst.dtype))
    form = builder.fit_strides(form, lanes, stride_fields(BinaryRepeatParams))
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True)
    (first, second), dtype = _readers(builder, form, lanes, sources, scalar_at, output)
    builder.require_same_dtype(dst, *(each for each in sources if each is not None))
    positions = lanes.positions()
    if mode == SelMode.VSEL_CMPMASK_SPR:  # every repeat reuses the first one's bits
        positions = positions % lanes.width
    size, address = int(positions.max(initial=-1)) // 8 + 1, -1 if bits is None else bits.address
    if bits is not None:
        builder.dense("sel_mask", bits, size, write=False)

    def selected(memory: Memory) -> Array:
        if address >= 0:
            return memory.ub[address : address + size]
        register = memory.registers[COMPARE_MASK:]
        if mode == SelMode.VSEL_CMPMASK_SPR:
            return register[:size]
        return memory.ub[int(register[:4].view(np.uint32)[0]) :][:size]  # the register holds the bits' address

    def effect(memory: Memory, _address: int, value: Any) -> None:
        if value is _FROM_REGISTER:
            value = memory.registers[COMPARE_MASK : COMPARE_MASK + dtype.size].view(dtype.dtype)[0]
        chosen: Array = np.unpackbits(selected(memory), count=8 * size, bitorder="little").view(bool)[positions]
        output.write(memory, np.where(chosen, first(memory, value), second(memory, value)))

    scratch = not form.sets_mask if core.traits.runs_calls_on_registers else mode != SelMode.VSEL_CMPMASK_SPR and staged
    return builder.vector(form, lanes, dtype, dtype, effect, bitwise=True, uses_reserved=scratch)


_FROM_REGISTER = object()


def _select(
    form: Form, mode: SelMode, dst: LocalTensor, bits: LocalTensor | None, a: Any, b: Any, scalar_index: int = 1
) -> None:
    core, (sources, value) = current(), _split((a, b))
    scalar_at = (
        sources.index(None) if None in sources else scalar_index if mode == SelMode.VSEL_TENSOR_SCALAR_MODE else -1
    )
    # 2201's library first stages the scalar, or the bits' address, in the compare-mask register, between barriers.
    staged = bits is not None and b is not _FROM_REGISTER
    template = _cached(core, _build_select, form, SelMode(mode), scalar_at, staged, dst, bits, *sources)
    if staged and mode != SelMode.VSEL_CMPMASK_SPR:
        flags.barrier(core, V, "library", core.site())
    issue(core, template, 0, value)
    if form.kind == "count" and scalar_at < 0:
        flags.barrier(core, V, "library", core.site())


def _select_by_tensor(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: Any,
    src1: Any,
    sel_mode: SelMode,
    count: Any = None,
    repeat_times: Any = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    mask: Any = None,
    scalar_index: int = 1,
) -> None:
    form = either_form(current(), count, mask, repeat_times, repeat_params, is_set_mask)
    _select(form, sel_mode, dst, sel_mask, src0, src1, scalar_index)


def _select_by_register(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    repeat_times: int,
    repeat_params: RepeatParams,
    sel_mode: SelMode,
) -> None:
    _select(repeat_form(current(), 0, repeat_times, repeat_params.strides(), False), sel_mode, dst, None, src0, src1)


def _select_register_scalar(
    dst: LocalTensor, sel_mask: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: RepeatParams
) -> None:
    form = repeat_form(current(), 0, repeat_times, repeat_params.strides(), False)
    _select(form, SelMode.VSEL_TENSOR_SCALAR_MODE, dst, sel_mask, src0, _FROM_REGISTER)


# fmt: off
@overload
def select(dst: LocalT, sel_mask: LocalU, src0: _Source, src1: Any, sel_mode: SelMode, count: Uint32,
           is_set_mask: PythonOnly[bool] = True, *, scalar_index: int = 1) -> None: ...
@overload
def select(dst: LocalT, sel_mask: LocalU, src0: _Source, src1: Any, sel_mode: SelMode, mask: AnyMask,
           repeat_times: Repeats, repeat_params: BinaryRepeatParams, is_set_mask: SetMask = True, *,
           scalar_index: int = 1) -> None: ...
@overload
def select(dst: LocalT, src0: LocalT, src1: LocalT, repeat_times: Repeats, repeat_params: BinaryRepeatParams,
           sel_mode: Angled[SelMode]) -> None: ...
@overload
def select(dst: LocalT, sel_mask: LocalU, src0: LocalT, repeat_times: Repeats,
           repeat_params: BinaryRepeatParams) -> None: ...
# fmt: on
@call("Select", takes=_SELECT, forms=())
def select(*args: Any, **kwargs: Any) -> None:
    """Take src0 where the bit is 1, and src1 elsewhere. One source may be a scalar.

    The forms without a mask use what `set_cmp_mask` or `compare` left in the register: one finds the bits there, and
    the other the scalar.
    """
    given = len(args) + len(kwargs)
    if given == 5:
        _select_register_scalar(*args, **kwargs)
    elif given == 6 and any(isinstance(each, BinaryRepeatParams) for each in (*args, *kwargs.values())):
        _select_by_register(*args, **kwargs)
    else:
        _select_by_tensor(*args, **kwargs)


_FORMS = forms_of(select)
scalar_anywhere(select, ["Select"], _FORMS[:2], ("src0", "src1"), _HEAD)
spell(select, "Select", forms=_FORMS[2:])
_IDLE_FLAG = {
    "src1": LocalT | ScalarT,
    "is_set_mask": Annotated[Unused[SetMask], Cpp(default="")],
    "scalar_index": PythonOnly[int],
}
spell(select, "Select", forms=_FORMS[:1], retype=_IDLE_FLAG)
