"""Cast, and the pairs of types that each architecture converts directly."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.rounding import KEEP_INF, WRAP_CASTS, convert
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, RepeatParams, either_form
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

_NONE = frozenset({RoundMode.CAST_NONE})
_FIVE = frozenset(RoundMode) - {RoundMode.CAST_NONE, RoundMode.CAST_ODD}
_ANY = frozenset(RoundMode)

_ON_2201: dict[DataType, dict[DataType, frozenset[RoundMode]]] = {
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
_EXTRA_ON_3510: dict[DataType, tuple[DataType, ...]] = {
    dt.float32: (dt.float8_e4m3fn, dt.float8_e5m2, dt.float64),
    dt.float16: (dt.bfloat16,),
    dt.bfloat16: (dt.float16,),
    dt.float8_e4m3fn: (dt.float32,),
    dt.float8_e5m2: (dt.float32,),
    dt.float64: (dt.float32, dt.bfloat16, dt.int32, dt.int64),
    dt.int64: (dt.float64,),
    dt.int4: (dt.bfloat16,),
}


def _check_pair(core: Core, source: DataType, target: DataType, mode: RoundMode) -> None:
    modes = _ON_2201.get(source, {}).get(target)
    if core.arch == "3510":  # its manual and its library disagree on the modes, so any is taken
        direct = modes or target in _EXTRA_ON_3510.get(source, ()) or (source.is_int() and target.is_int())
        modes = _ANY if direct else None
    if modes is None:
        steps = [step.name for step in _ON_2201.get(source, {}) if target in _ON_2201.get(step, {})]
        headline = f"{core.chip.name} has no cast from {source} to {target}"
        core.fail("unsupported", headline, fix=f"cast through {steps[0]}" if steps else "")
    if mode not in modes:
        headline = f"a cast from {source} to {target} does not take {mode.name} on {core.chip.name}"
        core.fail("unsupported", headline, fix=f"use {' or '.join(known.name for known in sorted(modes))}")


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
    core = current()
    form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
    key = "cast", round_mode, form, core.registers.ctrl, dst.key, src.key
    template = core.templates.get(key)
    if template is None:
        template = core.templates[key] = _build(core, form, dst, src, RoundMode(round_mode))
    issue(core, template, 0, core.control.deq_scale)


def _operand(builder: Builder, role: str, tensor: LocalTensor, lanes: Lanes, strides: tuple[int, ...]) -> Operand:
    if tensor.dtype is dt.int4:  # walk its bytes: each holds two lanes
        pairs = sum((lanes.bits >> 2 * pair & 1) << pair for pair in range(lanes.width // 2))
        if lanes.active % 2 or lanes.per_repeat != 2 * pairs.bit_count():
            builder.core.fail("alignment", "an int4 cast must cover whole pairs of elements", fix="use an even count")
        lanes, tensor = Lanes(lanes.repeats, lanes.width // 2, pairs, lanes.active // 2), tensor.view(0, dt.int8)
    return builder.operand(role, tensor, lanes, strides, write=role == "dst")


def _build(core: Core, form: Form, dst: LocalTensor, src: LocalTensor, mode: RoundMode) -> Template:
    source, target = src.dtype, dst.dtype
    _check_pair(core, source, target, mode)
    builder = Builder(core, "cast")
    lanes = builder.lanes(form, width_of(source, target))
    output = _operand(builder, "dst", dst, lanes, form.strides[:2])
    operand = _operand(builder, "src", src, lanes, form.strides[2:])
    if dt.int4 not in (source, target):
        check_overlap(builder, output, operand)
    wrap, keep_inf = bool(core.registers.ctrl & WRAP_CASTS), bool(core.registers.ctrl & KEEP_INF)
    scaled = (source, target) == (dt.int32, dt.float16)
    drops_zero_sign = source is target and core.arch == "2201"

    def effect(memory: Memory, _address: int, scale: Any) -> None:
        values = operand.read(memory)
        if source is dt.int4:
            values = np.stack([(values << 4) >> 4, values >> 4], axis=-1).ravel()
        if scaled:
            values = values.astype(np.float64) * float(scale)
        result = convert(values, target, RoundMode.CAST_RINT if scaled else mode, wrap=wrap, keep_inf=keep_inf)
        output.write(memory, _pack(result) if target is dt.int4 else result + 0 if drops_zero_sign else result)

    return builder.vector(form, lanes, target, source, effect)


def _pack(nibbles: Array) -> Array:
    packed: Array = (nibbles[0::2] & 0xF) | (nibbles[1::2] << 4)
    return packed
