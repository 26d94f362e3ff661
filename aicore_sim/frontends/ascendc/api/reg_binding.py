"""Receives the register functions that runtime/registers.cpp records."""

from __future__ import annotations

import inspect
import re
import struct
import sys
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from aicore_sim.calls.declare import ENUMS
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.protocol import DTYPE_NAMES
from aicore_sim.frontends.ascendc.signatures import Parameter, qualified
from aicore_sim.frontends.ascendc.table import overload_at
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.memory import POISON, Memory
from aicore_sim.isa.reg.function import NO_VALUE, REGISTER_BYTES, Step
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.routine import MOST_EXECUTED_STEPS, Nest, Recording
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg.forms import Form, Use, step_for
from aicore_sim.lowering.reg.issue import Function, function_for, limit_length
from aicore_sim.lowering.reg.operands import MaskReg, Pointer, Register, RegTensor, UnalignReg
from aicore_sim.lowering.reg.trace import Cursor

_HEAD = struct.Struct("3I")
_RECORD_WORDS = 12
_FULL_UNROLL = 65535
_READS_MASK = re.compile(rb"MoveMask|asc_get_mask_spr")


class _Buffer(NamedTuple):
    text: bytes
    records: bytes
    starts: tuple[int, ...]
    scalars: Array


def _unpack(data: bytes) -> _Buffer:
    text_size, records_size, steps = _HEAD.unpack_from(data)
    records = _HEAD.size + text_size
    starts = records + records_size
    scalars = np.frombuffer(data[starts + 8 * steps :], np.uint64)
    return _Buffer(
        data[_HEAD.size : records], data[records:starts], struct.unpack_from(f"{steps}q", data, starts), scalars
    )


class _Listener:
    """Takes the place of a Python function's trace, while a declaration runs on the stand-ins of one C++ call."""

    use: Use

    def record(
        self, form: tuple[Any, ...], results: Sequence[Register], operands: Sequence[Register], **_: Any
    ) -> None:
        self.use = Use(Form(*form), results, operands)

    def restart(self, counter: object, value: int) -> None:
        """The recorder has moved the pointers already."""


def _dtype(code: int) -> DataType:
    return element_type(DTYPE_NAMES[code])


def _stand_in(kind: str, value: int, width: int, column: int) -> Any:
    """A register's name is its first column in the records."""
    if kind in "vmu":
        register = RegTensor(_dtype(value)) if kind == "v" else MaskReg() if kind == "m" else UnalignReg()
        register.name, register.width = column, width
        return register
    if kind == "p":
        return Cursor(Pointer(0, _dtype(value), 0))
    return _dtype(value) if kind == "t" else value if kind == "i" else 0


def _mode(parameter: Parameter, value: int) -> Any:
    if parameter.cpp.convert:
        return parameter.cpp.convert(value)
    kind: Any = next((kind for kind in ENUMS if qualified(kind) == parameter.type), ())
    return next((member for member in kind if member == value), value)


def _use(core: Core, key: str, words: Sequence[str]) -> Use:
    """Calls the declaration. It gets each argument that it has a name for, and the other registers by position."""
    tokens = [(kind, int(value), int(width)) for kind, value, width in (word.split(":") for word in words)]
    if "@" not in key:  # a scalar load or store
        return Use(Form(key, _dtype(tokens[0][1])), (), ())
    overload = overload_at(key)
    target, keywords = overload.spelling.target, dict(overload.spelling.options.get("fixed", {}))
    named = [each.name for each in inspect.signature(target).parameters.values() if each.kind != each.POSITIONAL_ONLY]
    positional, stated, scalar, column = [], [], None, 0
    listener = core.function = _Listener()
    try:
        for parameter, (kind, value, width) in zip(overload.sent, tokens, strict=False):
            argument = _mode(parameter, value) if kind == "i" else _stand_in(kind, value, width, column)
            column, scalar = column + width, _dtype(value) if kind == "n" else scalar
            if parameter.name in named:
                keywords[parameter.name] = argument
            elif kind in "vmup":
                positional.append(argument)
            elif isinstance(argument, Enum):
                stated.append(argument.name)
        target(*positional, **keywords)
    finally:
        core.function = None
    return listener.use._replace(stated=tuple(stated), scalar=scalar, c_api=key.startswith("asc_"))


def _step(link: CoreLink, line: str) -> tuple[Step, Nest, list[int]]:
    """Also the columns of the records that hold its operands."""
    key, stack, words, loops = line.split("|")
    use = _use(link.core, key, words.split())
    around = [map(int, loop.split(":")) for loop in reversed(loops.split())]
    nest = tuple((name, _FULL_UNROLL if unroll < 0 else max(unroll, 1)) for name, unroll in around)
    columns = [cast(int, each.name) + half for each in use.operands for half in range(each.width)]
    return step_for(link.core, use, link.site(int(stack))), nest, columns


def _recording(link: CoreLink, buffer: _Buffer) -> Recording:
    steps, nests, columns = zip(*(_step(link, line) for line in buffer.text.decode().splitlines()), strict=True)
    table = np.frombuffer(buffer.records, np.int32).reshape(-1, _RECORD_WORDS).astype(np.int64)
    order, offsets, counts, scalars = table[:, :4].T.copy()
    width = max(1, *map(len, columns))
    wiring = np.array([[*each, *[-1] * (width - len(each))] for each in columns])[order]
    sources = np.where(wiring < 0, NO_VALUE, np.take_along_axis(table[:, 4:], wiring, axis=1))
    return Recording(steps, nests, order, sources, offsets, counts, scalars)


def _call(link: CoreLink, data: bytes) -> None:
    core, buffer = link.core, _unpack(data)
    key = buffer.text, buffer.records, core.registers.mask if _READS_MASK.search(buffer.text) else None
    function_for(core, key, lambda: _recording(link, buffer)).call(core, buffer.starts, None, buffer.scalars)


def _so_far(link: CoreLink, memory: Memory, data: bytes) -> tuple[Array, dict[int, Array]]:
    """UB and the registers at this point of a function that has not been issued yet."""
    if not data:
        return memory.ub, {}
    buffer = _unpack(data)
    function = Function(link.core, _recording(link, buffer))
    return function.rehearse(memory, function.bases(buffer.starts), buffer.scalars)


def _load(link: CoreLink, address: int, size: int, data: bytes) -> bytes:
    core, memory = link.core, link.core.peek()
    if memory is None:
        headline = "this register function reads a scalar whose value is not known"
        core.fail("unsupported", headline, fix="run with values=True, and set each flag before waiting for it")
    if not 0 <= address <= core.chip.ub_size - size:
        core.fail("bounds", f"a scalar load reads {address:#x}, outside the unified buffer")
    return _so_far(link, memory, data)[0][address : address + size].tobytes()


def _dump(link: CoreLink, is_register: bool, where: int, dtype: DataType, label: int, count: int, data: bytes) -> None:
    memory, shown = link.core.peek(), "(values are off)"
    if memory is not None:
        ub, values = _so_far(link, memory, data)
        raw = values.get(where, np.full(REGISTER_BYTES, POISON, np.uint8)).ravel() if is_register else ub[where:]
        shown = str(raw[: min(count, len(raw) // dtype.size) * dtype.size].view(dtype.dtype).tolist())
    place = "position=REG" if is_register else f"addr={where:#x}, position=UB"
    sys.stdout.write(f"DumpTensor: desc={label}, data_type={dtype}, {place}, dump_size={count}\n{shown}\n")


def _outside(link: CoreLink) -> NoReturn:
    fix = "mark the function __simd_vf__, or call it with asc_vf_call"
    link.core.fail("unsupported", "a Reg:: call is made outside a register function", fix=fix)


HOOKS = {
    "vf": _call,
    "vf_load": _load,
    "vf_dump": _dump,
    "vf_outside": _outside,
    "vf_too_long": lambda link: limit_length(link.core, MOST_EXECUTED_STEPS + 1),
}
