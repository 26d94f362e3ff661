"""Conversions between types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, overload

import numpy as np

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import (
    AnyMask,
    Cpp,
    LocalT,
    LocalU,
    Repeats,
    SetMask,
    Uint32,
    Unused,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.calls.repeats import UnaryRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import FLOATS, Array, DataType
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg import narrow
from aicore_sim.isa.rounding import KEEP_INF, WRAP_CASTS, convert, to_integral
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, RepeatParams, count_form, either_form
from aicore_sim.lowering.legality import Overlap, Takes, illegal, listed, spelt
from aicore_sim.lowering.narrowing import stride_fields
from aicore_sim.lowering.overlap import check_overlap, contiguous_operands
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["cast", "truncate"]

_NONE = frozenset({RoundMode.CAST_NONE})
_FIVE = frozenset(RoundMode) - {RoundMode.CAST_NONE, RoundMode.CAST_ODD}
_ANY = frozenset(RoundMode)

_Modes = dict[DataType, dict[DataType, frozenset[RoundMode]]]  # by source, and then by destination

_ON_2201: _Modes = {
    dt.float32: {dt.float16: _ANY} | dict.fromkeys((dt.bfloat16, dt.int16, dt.int32, dt.int64, dt.float32), _FIVE),
    dt.float16: {dt.float32: _NONE, dt.int16: _FIVE, dt.int32: _FIVE}
    | dict.fromkeys((dt.int8, dt.uint8, dt.int4), _FIVE | _NONE),
    dt.bfloat16: {dt.float32: _NONE, dt.int32: _FIVE},
    dt.int4: {dt.float16: _NONE},
    dt.int8: {dt.float16: _NONE},
    dt.uint8: {dt.float16: _NONE},
    dt.int16: {dt.float16: _FIVE | _NONE, dt.float32: _NONE},
    dt.int32: {dt.float32: _FIVE | _NONE, dt.int16: _NONE, dt.int64: _NONE, dt.float16: _ANY},
    dt.int64: {dt.float32: _FIVE, dt.int32: _NONE},
}
_TO_HIFLOAT8 = {narrow.hifloat8: frozenset({RoundMode.CAST_ROUND})}  # its random CAST_HYBRID is not modelled
# 3510 has all of those too. Its manual leaves out CAST_NONE for some of them, but its headers take it.
_MORE_ON_3510: _Modes = {
    dt.float32: dict.fromkeys((dt.float8_e4m3fn, dt.float8_e5m2), frozenset({RoundMode.CAST_RINT})) | _TO_HIFLOAT8,
    dt.float16: {dt.bfloat16: _FIVE} | _TO_HIFLOAT8,
    dt.bfloat16: dict.fromkeys((dt.float16, narrow.float4_e2m1, narrow.float4_e1m2), _FIVE),
    narrow.hifloat8: {dt.float16: _NONE, dt.float32: _NONE},
    narrow.float4_e2m1: {dt.bfloat16: _NONE},
    narrow.float4_e1m2: {dt.bfloat16: _NONE},
    dt.float8_e4m3fn: {dt.float32: _NONE},
    dt.float8_e5m2: {dt.float32: _NONE},
    dt.float64: {dt.float32: _FIVE, dt.bfloat16: _FIVE}
    | dict.fromkeys((dt.int32, dt.int64), frozenset({RoundMode.CAST_TRUNC})),
    dt.int4: {dt.int16: _NONE, dt.bfloat16: _NONE},
    dt.int8: {dt.int16: _NONE, dt.int32: _NONE},
    dt.uint8: {dt.uint16: _NONE, dt.uint32: _NONE},
    dt.int16: dict.fromkeys((dt.int4, dt.uint8, dt.int32, dt.uint32), _NONE),
    dt.uint16: {dt.uint8: _NONE, dt.uint32: _NONE},
    dt.int32: {dt.uint8: _NONE, dt.uint16: _NONE},
    dt.uint32: dict.fromkeys((dt.uint8, dt.int16, dt.uint16), _NONE),
    dt.int64: {dt.float64: _FIVE},
}


def _by_pair(*tables: _Modes) -> dict[tuple[DataType, DataType], frozenset[RoundMode]]:
    return {(source, to): modes for table in tables for source, row in table.items() for to, modes in row.items()}


MODES = {"2201": _by_pair(_ON_2201), "3510": _by_pair(_ON_2201, _MORE_ON_3510)}
_CAST = Takes(set(MODES["2201"]), set(MODES["3510"]), {dt.float64}, Overlap.EXACT)
_TRUNCATE = Takes(on_3510=FLOATS | {dt.bfloat16}, overlap=Overlap.EXACT)


def _check_pair(builder: Builder, form: Form, source: DataType, target: DataType, mode: RoundMode) -> None:
    """On 3510 an illegal cast builds, and writes nothing. We compute it if we can, so that the run goes on."""
    chip, legal = builder.core.chip, MODES[builder.core.arch]
    modes = legal.get((source, target))
    goes_on = builder.core.traits.runs_calls_on_registers and (
        modes is not None or (source.is_int() and target.is_int()) or (source, target) == (dt.float32, dt.float64)
    )
    if modes is None:
        steps = [to for origin, to in legal if origin is source and (to, target) in legal]
        exact = [step for step in steps if step.size >= min(source.size, target.size)] or steps
        fix = (
            f"cast through {exact[0]}"
            if steps
            else f"cast to one of {listed(to for origin, to in legal if origin is source)} first"
        )
        if source.is_int() and target.is_int() and source.bits == target.bits:
            fix = f"use {spelt(builder.core, 'reinterpret_cast')}"
        builder.refuse(illegal(f"{chip.name} has no cast from {source} to {target}", fix), goes_on)
    elif mode not in modes:
        headline = f"a cast from {source} to {target} does not take {mode.name} on {chip.name}"
        builder.refuse(illegal(headline, f"use {' or '.join(known.name for known in sorted(modes))}"), goes_on)
    else:
        builder.allow(_CAST, (source, target), form, goes_on=True)


_Mode = Annotated[RoundMode, Cpp("const RoundMode&")]


# fmt: off
@overload
def cast(dst: LocalT, src: LocalU, round_mode: _Mode, count: Uint32, is_set_mask: Unused[SetMask] = True) -> None: ...
@overload
def cast(dst: LocalT, src: LocalU, round_mode: _Mode, mask: AnyMask, repeat_times: Repeats,
         repeat_params: UnaryRepeatParams, is_set_mask: SetMask = True) -> None: ...
# fmt: on
@call("Cast", takes=_CAST)  # type: ignore[misc]
def cast(
    dst: LocalTensor,
    src: LocalTensor,
    round_mode: RoundMode,
    count: Any = None,
    repeat_times: Any = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Any = None,
) -> None:
    """Convert each element, rounding as ``round_mode`` says. Each pair of types takes only some of the modes.

    The wider type decides how many lanes a repeat has. int32 to float16 multiplies by `set_deq_scale`'s factor.
    """
    core = current()
    cast_in_form(core, either_form(core, count, mask, repeat_times, repeat_params, is_set_mask), dst, src, round_mode)


def cast_in_form(core: Core, form: Form, dst: LocalTensor, src: LocalTensor, round_mode: RoundMode) -> None:
    key = "cast", round_mode, form, core.registers.ctrl, dst.key, src.key
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build(core, form, dst, src, RoundMode(round_mode))
    issue(core, template, 0, core.control.deq_scale)


def _operand(builder: Builder, role: str, tensor: LocalTensor, lanes: Lanes, strides: tuple[int, ...]) -> Operand:
    if tensor.dtype.bits == 4:  # walk its bytes: each holds two lanes
        pairs = sum((lanes.bits >> 2 * pair & 1) << pair for pair in range(lanes.width // 2))
        if lanes.active % 2 or lanes.per_repeat != 2 * pairs.bit_count():
            builder.core.fail(
                "alignment", f"a cast of {tensor.dtype} must cover whole pairs of elements", fix="use an even count"
            )
        lanes, tensor = Lanes(lanes.repeats, lanes.width // 2, pairs, lanes.active // 2), tensor.view(0, dt.int8)
    return builder.operand(role, tensor, lanes, strides, write=role == "dst")


def _build(core: Core, form: Form, dst: LocalTensor, src: LocalTensor, mode: RoundMode) -> Template:
    source, target = src.dtype, dst.dtype
    builder = Builder(core, "cast")
    _check_pair(builder, form, source, target, mode)
    lanes = builder.lanes(form, width_of(source, target))
    form = builder.fit_strides(form, lanes, stride_fields(UnaryRepeatParams))
    output = _operand(builder, "dst", dst, lanes, form.strides[:2])
    operand = _operand(builder, "src", src, lanes, form.strides[2:])
    if 4 not in (source.bits, target.bits):
        check_overlap(builder, output, operand)
    function = _conversion(core, source, target, mode)

    def effect(memory: Memory, _address: int, scale: Any) -> None:
        output.write(memory, function(operand.read(memory), scale))

    return builder.vector(form, lanes, target, source, effect)


def _conversion(core: Core, source: DataType, target: DataType, mode: RoundMode) -> Callable[[Array, Any], Array]:
    """A function of the elements and the dequantising scale. 4-bit elements come and go two to a byte."""
    wrap, keep_inf = bool(core.registers.ctrl & WRAP_CASTS), bool(core.registers.ctrl & KEEP_INF)
    if source in narrow.FORMATS:
        decode = narrow.decoder(source, target)
        return lambda codes, _: decode(codes.reshape(1, -1)).ravel()
    if target in narrow.FORMATS:
        encode = narrow.encoder(target, mode, saturates=not (wrap if target is dt.int4 else keep_inf))
        return lambda values, _: encode(values.reshape(1, -1)).ravel()
    if (source, target) == (dt.int32, dt.float16):
        return lambda values, scale: convert(values * np.float64(scale), target, RoundMode.CAST_RINT, keep_inf=keep_inf)
    if source is target and not core.traits.rounding_keeps_zero_sign:
        return lambda values, _: convert(values, target, mode) + 0
    return lambda values, _: convert(values, target, mode, wrap=wrap, keep_inf=keep_inf)


@call("Truncate", takes=_TRUNCATE)
def truncate(dst: LocalT, src: LocalT, count: Uint32, round_mode: Angled[RoundMode] = RoundMode.CAST_RINT) -> None:
    """Round floats to whole numbers of the same type."""
    core = current()
    form = count_form(core, count)
    key = "truncate", form, round_mode, dst.key, src.key
    issue(core, moves.interned(core, key, _build_truncate, form, dst, src, RoundMode(round_mode)))


def _build_truncate(core: Core, form: Form, dst: LocalTensor, src: LocalTensor, mode: RoundMode) -> Template:
    builder = Builder(core, "truncate")
    builder.allow(_TRUNCATE, dst.dtype)
    output, source = contiguous_operands(builder, form, dst=dst, src=src)
    builder.require_same_dtype(dst, src)
    if mode in (RoundMode.CAST_NONE, RoundMode.CAST_ODD):
        core.fail(
            "unsupported", f"{builder.name} does not take {mode.name}", fix="use RINT, ROUND, FLOOR, CEIL or TRUNC"
        )

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        output.write(memory, to_integral(source.read(memory), mode))

    return builder.vector(form, output.walk.lanes, dst.dtype, dst.dtype, effect)
