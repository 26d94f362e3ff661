"""Arithmetic and a narrowing cast in one instruction, and the dequantising casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, overload

import numpy as np

from aicore_sim.calls.casts import cast_in_form
from aicore_sim.calls.declare import call, constant, forms_of, spell, struct
from aicore_sim.calls.families import FORMS, Binary, ScalarIndex
from aicore_sim.calls.parameters import (
    Cpp,
    Int16,
    LocalT,
    LocalU,
    Mask,
    Repeats,
    SetMask,
    Uint32,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.calls.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.elementwise import relu
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.instruction import UB, pieces
from aicore_sim.isa.lanes import walk
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.rounding import KEEP_INF, convert
from aicore_sim.isa.work import BLOCK, REPEAT
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, RepeatParams, count_form, either_form
from aicore_sim.lowering.legality import Overlap, Takes
from aicore_sim.lowering.narrowing import stride_fields
from aicore_sim.lowering.overlap import check_overlap, contiguous_operands
from aicore_sim.lowering.scalars import touch_register
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = [
    "VdeqInfo", "add_deq_relu", "add_relu_cast", "cast_deq", "mul_cast", "muls_cast", "set_deq_scale", "sub_relu_cast",
]  # fmt: skip

_GROUPS = 16  # int16 elements in a block, each with a word of its own
_SCALE_BITS, _OFFSET_SHIFT, _SIGN_SHIFT = 0xFFFFE000, 37, 46  # the scale keeps 10 bits of its mantissa


class _Fusion(NamedTuple):
    name: str
    function: Callable[[Array, Array, Any], Array]  # of both sources and the dequantising scale
    takes: Takes


def _converting(*pairs: tuple[DataType, DataType]) -> Takes:
    """3510 also narrows int64."""
    return Takes({*pairs}, {*pairs, (dt.int64, dt.float32), (dt.int64, dt.int32)}, {dt.int64}, Overlap.EXACT)


_RECTIFIED = _converting((dt.float16, dt.int8), (dt.int16, dt.int8), (dt.float32, dt.float16))
_PRODUCTS = _converting((dt.float16, dt.int8), (dt.float16, dt.uint8))
_TO_HALF, _TO_BYTES = {(dt.int32, dt.float16)}, {(dt.int16, dt.int8), (dt.int16, dt.uint8)}
_CAST_DEQ = Takes(_TO_HALF | _TO_BYTES, _TO_HALF | _TO_BYTES)
_MULS_CAST = Takes(on_3510={(dt.float32, dt.float16)}, overlap=Overlap.EXACT)
_Halves = Annotated[LocalTensor, Cpp("const LocalTensor<half>&")]
_Floats = Annotated[LocalTensor, Cpp("const LocalTensor<float>&")]
_Integers = Annotated[LocalTensor, Cpp("const LocalTensor<int32_t>&")]


def _fused(spelling: str, summary: str, fusion: _Fusion) -> Binary:
    def function(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        key = fusion.name, form, core.registers.ctrl, dst.key, src0.key, src1.key
        template = moves.interned(core, key, _build_fused, fusion, form, dst, src0, src1)
        issue(core, template, 0, core.control.deq_scale)

    made: Any = function
    made.__name__ = made.__qualname__ = fusion.name
    made.__doc__ = f"{summary}\n\n{FORMS}"
    declared: Binary = call(spelling, takes=fusion.takes, forms=[Binary], retype={"src0": LocalU, "src1": LocalU})(made)
    return declared


def _build_fused(core: Core, fusion: _Fusion, form: Form, dst: LocalTensor, *sources: LocalTensor) -> Template:
    builder, source, target = Builder(core, fusion.name), sources[0].dtype, dst.dtype
    builder.require_same_dtype(*sources)
    builder.allow(fusion.takes, (source, target), form, goes_on=(source, target) in fusion.takes.on(core.arch))
    lanes, keep_inf = builder.lanes(form, width_of(source)), bool(core.registers.ctrl & KEEP_INF)
    form = builder.fit_strides(form, lanes, stride_fields(BinaryRepeatParams))
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True)
    inputs = [
        builder.operand(f"src{i}", each, lanes, form.strides[2 * i + 2 : 2 * i + 4], write=False)
        for i, each in enumerate(sources)
    ]
    for each in inputs:
        check_overlap(builder, output, each)
    wide = np.int32 if source is dt.int16 else source.dtype  # the sum saturates once, in the cast

    def effect(memory: Memory, _address: int, scale: Any) -> None:
        a, b = (each.read(memory).astype(wide) for each in inputs)
        output.write(memory, convert(fusion.function(a, b, scale), target, RoundMode.CAST_RINT, keep_inf=keep_inf))

    return builder.vector(form, lanes, target, source, effect)


add_relu_cast = _fused(
    "AddReluCast",
    "``max(src0 + src1, 0)``, narrowed.",
    _Fusion("add_relu_cast", lambda a, b, _: relu(a + b), _RECTIFIED),
)
sub_relu_cast = _fused(
    "SubReluCast",
    "``max(src0 - src1, 0)``, narrowed.",
    _Fusion("sub_relu_cast", lambda a, b, _: relu(a - b), _RECTIFIED),
)
mul_cast = _fused("MulCast", "``src0 * src1``, narrowed.", _Fusion("mul_cast", lambda a, b, _: a * b, _PRODUCTS))
add_deq_relu = _fused(
    "AddDeqRelu",
    "``max((src0 + src1) * scale, 0)``, with the scale of `set_deq_scale`.",
    _Fusion("add_deq_relu", lambda a, b, scale: relu((a + b) * float(scale)), Takes(_TO_HALF, _TO_HALF)),
)
spell(
    add_deq_relu,
    "AddDeqRelu",
    forms=forms_of(Binary)[1:],
    retype={"dst": _Halves, "src0": _Integers, "src1": _Integers},
)


@call("MulsCast", "FusedMulsCast", takes=_MULS_CAST, template=("P", "Q"))
def muls_cast(
    dst: _Halves, src0: _Floats | float, src1: _Floats | float, count: Uint32, *, scalar_index: ScalarIndex = 1
) -> None:
    """Floats times a scalar, as halves rounded with ties away from zero.

    The scalar may come first, and may be a tensor's first element; ``scalar_index`` then says which source it is.
    """
    core = current()
    src: Any
    src, scalar = (src0, src1) if type(src0) is LocalTensor and scalar_index else (src1, src0)
    form, in_tensor = count_form(core, count), scalar if type(scalar) is LocalTensor else None
    key = "muls_cast", form, core.registers.ctrl, dst.key, src.key, in_tensor and in_tensor.key
    issue(core, moves.interned(core, key, _build_muls_cast, form, dst, src, in_tensor), 0, scalar)


def _build_muls_cast(
    core: Core, form: Form, dst: LocalTensor, src: LocalTensor, scalar: LocalTensor | None
) -> Template:
    builder, keep_inf = Builder(core, "muls_cast"), bool(core.registers.ctrl & KEEP_INF)
    builder.allow(_MULS_CAST, (src.dtype, dst.dtype))
    output, source = contiguous_operands(builder, form, dst=dst, src=src)
    if scalar is not None:
        builder.require_same_dtype(src, scalar)
        builder.scalar(scalar)
    address = -1 if scalar is None else scalar.address

    def effect(memory: Memory, _address: int, value: Any) -> None:
        factor = dt.float32.scalar(value) if address < 0 else memory.elements(address, 1, dt.float32.dtype)
        output.write(memory, convert(source.read(memory) * factor, dt.float16, RoundMode.CAST_ROUND, keep_inf=keep_inf))

    return builder.vector(form, output.walk.lanes, dt.float16, dt.float32, effect)


constant("VDEQ_TENSOR_SIZE", _GROUPS, "int32_t")


@struct(required=3)
@dataclass(slots=True)
class VdeqInfo:
    """A scale, an offset and a signedness for each of the 16 elements of a block."""

    scale: Annotated[Sequence[float], Cpp("float", length=_GROUPS, names=("vdeqScale",))]
    offset: Annotated[Sequence[int], Cpp("int16_t", length=_GROUPS, names=("vdeqOffset",))]
    sign_mode: Annotated[Sequence[bool], Cpp("bool", length=_GROUPS, names=("vdeqSignMode",))]


def _packed(scale: float, offset: int, signed: bool) -> int:
    return int(np.float32(scale).view(np.uint32)) | (int(offset) & 0x1FF) << _OFFSET_SHIFT | bool(signed) << _SIGN_SHIFT


# fmt: off
@overload
def set_deq_scale(scale: Annotated[float, Cpp("half")]) -> None: ...
@overload
def set_deq_scale(scale: float, offset: Int16, sign_mode: bool) -> None: ...
@overload
def set_deq_scale(vdeq: LocalT, vdeq_info: VdeqInfo) -> None: ...
# fmt: on
@call("SetDeqScale")  # type: ignore[misc]
def set_deq_scale(
    scale: Any = None,
    offset: Any = None,
    sign_mode: bool = False,
    *,
    vdeq: LocalTensor | None = None,
    vdeq_info: VdeqInfo | None = None,
) -> None:
    """Set the factor of casts from int32 to half, or with the longer forms, of those from int16 to 8 bits."""
    core = current()
    if isinstance(table := vdeq or scale, LocalTensor):
        info, words = vdeq_info or offset, table.reinterpret_cast(dt.uint64)
        for group in range(_GROUPS):
            words.set_value(group, _packed(info.scale[group], info.offset[group], info.sign_mode[group]))
        core.control.quantiser = words
    elif offset is None:
        core.control.deq_scale = dt.float16.scalar(scale) if core.values else scale
    else:
        core.control.quantiser = _packed(scale, offset, sign_mode) if core.values else 0
    touch_register(core, "set_deq_scale")


# fmt: off
@overload
def cast_deq(dst: LocalT, src: LocalU, count: Uint32, is_vec_deq: Angled[bool] = True,
             half_block: Angled[bool] = True) -> None: ...
@overload
def cast_deq(dst: LocalT, src: LocalU, mask: Mask, repeat_times: Repeats, repeat_params: UnaryRepeatParams,
             is_set_mask: SetMask = True, is_vec_deq: Angled[bool] = True, half_block: Angled[bool] = True) -> None: ...
# fmt: on
@call("CastDequant", "CastDeq", takes=_CAST_DEQ)  # type: ignore[misc]
def cast_deq(
    dst: LocalTensor,
    src: LocalTensor,
    count: Any = None,
    *more: Any,
    mask: Any = None,
    repeat_times: Any = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    is_vec_deq: bool = True,
    half_block: bool = True,
) -> None:
    """Scale and narrow, as ``set_deq_scale`` says.

    The 16 bytes made from a block of int16 fill half a block of ``dst``: the upper half with ``half_block``.
    """
    core = current()
    if len(more) >= 2 and not isinstance(more[1], int):
        repeat_times, repeat_params = more[:2]
        is_set_mask, more = more[2] if more[2:] else is_set_mask, more[3:]
    is_vec_deq, half_block = more[0] if more else is_vec_deq, more[1] if more[1:] else half_block
    form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
    if src.dtype is dt.int32:
        _CAST_DEQ.check(core, "cast_deq", (src.dtype, dst.dtype), goes_on=True)
        cast_in_form(core, form, dst, src, RoundMode.CAST_RINT)
        return
    quantiser = core.control.quantiser
    if quantiser is None or bool(is_vec_deq) != isinstance(quantiser, LocalTensor):
        wanted = "(vdeq, vdeq_info)" if is_vec_deq else "(scale, offset, sign_mode)"
        core.fail("undefined", "cast_deq has no scale to use", fix=f"call set_deq_scale{wanted} first")
    table = quantiser if is_vec_deq else None
    key = "cast_deq", form, half_block, dst.key, src.key, table and table.key
    issue(core, moves.interned(core, key, _build_deq, form, dst, src, table, bool(half_block)), 0, quantiser)


def _build_deq(
    core: Core, form: Form, dst: LocalTensor, src: LocalTensor, table: LocalTensor | None, upper: bool
) -> Template:
    builder = Builder(core, "cast_deq")
    builder.allow(_CAST_DEQ, (src.dtype, dst.dtype))
    builder.place("dst", dst)
    lanes = builder.lanes(form, width_of(dt.int16))
    form = builder.fit_strides(form, lanes, stride_fields(UnaryRepeatParams))
    source = builder.operand("src", src, lanes, form.strides[2:], write=False)
    path = walk(lanes, 2, *([BLOCK * stride for stride in form.strides[:2]] or (BLOCK, REPEAT)))
    offsets, groups = path.offsets(), lanes.positions() % _GROUPS
    places = dst.address + offsets - offsets % BLOCK + _GROUPS * upper + groups
    if lanes.active:
        builder.touch(dst, pieces(UB, True, places, 1, "dst"))
        builder.streams.append(path.stream(dst.address, True, "dst"))
    if table is not None:
        builder.dense("vdeq", table, 8 * _GROUPS, write=False)

    def effect(memory: Memory, _address: int, word: Any) -> None:
        words = np.full(_GROUPS, word) if table is None else memory.elements(table.address, _GROUPS, dt.int64.dtype)
        scale = (words & _SCALE_BITS).astype(np.uint32).view(np.float32).astype(np.float64)[groups]
        offset, signed = ((words >> _OFFSET_SHIFT) + 256 & 0x1FF) - 256, (words >> _SIGN_SHIFT & 1)[groups]
        nine_bits = np.clip(np.nan_to_num(np.rint(source.read(memory) * scale)), -256, 255).astype(np.int64)
        memory.ub[places] = np.clip(nine_bits + offset[groups], -128 * signed, 255 - 128 * signed).astype(np.uint8)

    return builder.vector(form, lanes, dst.dtype, dt.int16, effect)
