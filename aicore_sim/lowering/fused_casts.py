"""Arithmetic and a narrowing cast in one instruction, and the dequantising casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.calls.families import Binary as Call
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
from aicore_sim.lowering.casts import cast
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, RepeatParams, either_form
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.scalars import touch_register
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_GROUPS = 16  # int16 elements in a block, each with a word of its own
_SCALE_BITS, _OFFSET_SHIFT, _SIGN_SHIFT = 0xFFFFE000, 37, 46  # the scale keeps 10 bits of its mantissa


class _Fusion(NamedTuple):
    name: str
    function: Callable[[Array, Array, Any], Array]  # of both sources and the dequantising scale
    pairs: frozenset[tuple[DataType, DataType]]  # source and destination


_WIDE_PAIRS = frozenset({(dt.int64, dt.float32), (dt.int64, dt.int32)})  # 3510 only
_RELU_PAIRS = frozenset({(dt.float16, dt.int8), (dt.int16, dt.int8), (dt.float32, dt.float16)}) | _WIDE_PAIRS


def _fused(fusion: _Fusion) -> Call:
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
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        key = fusion.name, form, core.registers.ctrl, dst.key, src0.key, src1.key
        template = moves.interned(core, key, _build_fused, fusion, form, dst, src0, src1)
        issue(core, template, 0, core.control.deq_scale)

    call.__name__ = call.__qualname__ = fusion.name
    named: Any = call
    result: Call = named
    return result


def _build_fused(core: Core, fusion: _Fusion, form: Form, dst: LocalTensor, *sources: LocalTensor) -> Template:
    builder, source, target = Builder(core, fusion.name), sources[0].dtype, dst.dtype
    pairs = fusion.pairs if core.arch == "3510" else fusion.pairs - _WIDE_PAIRS
    builder.require_same_dtype(*sources)
    builder.require_dtype(source, {pair[0] for pair in pairs})
    builder.require_dtype(target, {pair[1] for pair in pairs if pair[0] is source})
    lanes, keep_inf = builder.lanes(form, width_of(source)), bool(core.registers.ctrl & KEEP_INF)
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


add_relu_cast = _fused(_Fusion("add_relu_cast", lambda a, b, _: relu(a + b), _RELU_PAIRS))
sub_relu_cast = _fused(_Fusion("sub_relu_cast", lambda a, b, _: relu(a - b), _RELU_PAIRS))
mul_cast = _fused(
    _Fusion("mul_cast", lambda a, b, _: a * b, _WIDE_PAIRS | {(dt.float16, dt.int8), (dt.float16, dt.uint8)})
)
add_deq_relu = _fused(
    _Fusion("add_deq_relu", lambda a, b, scale: relu((a + b) * float(scale)), frozenset({(dt.int32, dt.float16)}))
)


@dataclass(slots=True)
class VdeqInfo:
    """A scale, an offset and a signedness for each of the 16 elements of a block."""

    scale: Sequence[float]
    offset: Sequence[int]
    sign_mode: Sequence[bool]


def _packed(scale: float, offset: int, signed: bool) -> int:
    return int(np.float32(scale).view(np.uint32)) | (int(offset) & 0x1FF) << _OFFSET_SHIFT | bool(signed) << _SIGN_SHIFT


def set_deq_scale(
    scale: Any = None,
    offset: Any = None,
    sign_mode: bool = False,
    *,
    vdeq: LocalTensor | None = None,
    vdeq_info: VdeqInfo | None = None,
) -> None:
    """``(scale)`` for int32 to half; ``(scale, offset, sign_mode)`` or ``(vdeq, vdeq_info)`` for int16 to 8 bits."""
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
    """Scale and narrow, as ``set_deq_scale`` says. The 16 bytes made from a block of int16 fill half a block of
    ``dst``: the upper half with ``half_block``."""
    core = current()
    if len(more) >= 2 and not isinstance(more[1], int):
        repeat_times, repeat_params = more[:2]
        is_set_mask, more = more[2] if more[2:] else is_set_mask, more[3:]
    is_vec_deq, half_block = more[0] if more else is_vec_deq, more[1] if more[1:] else half_block
    if src.dtype is dt.int32:
        cast(dst, src, RoundMode.CAST_RINT, count, repeat_times, repeat_params, is_set_mask, mask=mask)
        return
    form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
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
    builder.require_dtype(src.dtype, (dt.int16, dt.int32))
    builder.require_dtype(dst.dtype, (dt.int8, dt.uint8))
    builder.place("dst", dst)
    lanes = builder.lanes(form, width_of(dt.int16))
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
