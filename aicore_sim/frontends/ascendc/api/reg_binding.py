"""Receives the register functions that runtime/registers.cpp records."""

from __future__ import annotations

import struct
import sys
from enum import IntEnum
from typing import NamedTuple, NoReturn

import numpy as np

from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.protocol import DTYPE_NAMES
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Hook, Row
from aicore_sim.isa import enums
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.memory import POISON, Memory
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.routine import MOST_EXECUTED_STEPS, Nest, Recording
from aicore_sim.lowering.reg import options
from aicore_sim.lowering.reg.compute import LEFT_UNSAID, clear_spr
from aicore_sim.lowering.reg.issue import Function, function_for, get_spr, limit_length

_HEAD = struct.Struct("3I")
_RECORD_WORDS = 11
_FULL_UNROLL = 65535
_ENUMS = [kind for kind in vars(options).values() if isinstance(kind, type) and kind.__module__ == options.__name__]
_MODES = {kind.__name__: kind for kind in (*_ENUMS, enums.CMPMODE, enums.ReduceType) if issubclass(kind, IntEnum)}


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


def _mode(word: str) -> str:
    kind, _, number = word.partition(":")
    if kind == "RoundMode":
        known = {mode.value: mode.name for mode in enums.RoundMode} | {255: "UNKNOWN"}
        return known.get(int(number), "CAST_HYBRID")
    return _MODES[kind](int(number)).name.removeprefix("DIST_") if kind in _MODES else number or kind


def _step(link: CoreLink, line: str) -> tuple[Step, Nest]:
    op, dtype, source, stride, stack, results, operands, pairs, words, loops = line.split("|")
    dtype, source = ("" if int(code) < 0 else element_type(DTYPE_NAMES[int(code)]).name for code in (dtype, source))
    mode = tuple(name for name in map(_mode, words.split()) if name not in LEFT_UNSAID)
    step = Step(
        op,
        dtype=dtype,
        source_dtype="" if source == dtype else source,
        mode=(f"{link.core.registers.mask:x}",) if op == "move_mask" else mode,
        operands=operands,
        results=results,
        pairs=pairs if "2" in pairs else "",
        block_stride=int(stride),
        site=link.site(int(stack)),
    )
    around = [map(int, loop.split(":")) for loop in reversed(loops.split())]
    return step, tuple((name, _FULL_UNROLL if unroll < 0 else max(unroll, 1)) for name, unroll in around)


def _recording(link: CoreLink, buffer: _Buffer) -> Recording:
    steps, nests = zip(*(_step(link, line) for line in buffer.text.decode().splitlines()), strict=True)
    table = np.frombuffer(buffer.records, np.int32).reshape(-1, _RECORD_WORDS).astype(np.int64)
    order, offsets, counts, scalars = table[:, :4].T.copy()
    width = max(1, *(len(step.operands) for step in steps))
    return Recording(steps, nests, order, table[:, 4 : 4 + width].copy(), offsets, counts, scalars)


def _call(link: CoreLink, data: bytes) -> None:
    core, buffer = link.core, _unpack(data)
    key = buffer.text, buffer.records, core.registers.mask if b"move_mask" in buffer.text else None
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


def _declaration(kind: type[IntEnum]) -> str:
    members = ", ".join(f"{name} = {member.value}" for name, member in kind.__members__.items())
    return f"enum class {kind.__name__} {{ {members} }};"


_ALGORITHMS = "INTRINSIC PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE PRECISION_0ULP_FTZ_FALSE"
_DUMP_REGISTER = (
    "template <class T = void, class U, class As = std::conditional_t<std::is_void_v<T>, typename U::ActualT, T>>"
    " void {name}(U& from, uint32_t label, uint32_t count) {{"
    " aicore::vf::dump(nullptr, from.reg, aicore::dtype_name<As>, label, count); }}"
)

ROWS: list[Row] = [
    Hook("vf", _call),
    Hook("vf_load", _load),
    Hook("vf_dump", _dump),
    Hook("vf_outside", _outside),
    Hook("vf_too_long", lambda link: limit_length(link.core, MOST_EXECUTED_STEPS + 1)),
    Code(
        "RegLayout",
        f"namespace Reg {{ {' '.join(_declaration(kind) for kind in _ENUMS if issubclass(kind, IntEnum))} }}",
    ),
    *(Enum(f"{name}Algo", _ALGORITHMS) for name in ("Log", "Log2", "Log10")),
    *(
        Code(name, f"}} {_DUMP_REGISTER.format(name=name)} namespace AscendC {{")
        for name in ("asc_dump", "asc_dump_reg")
    ),
    Call("GetSpr", "<SpecialPurposeReg spr> int64_t ()", get_spr),
    Call("ClearSpr", "<SpecialPurposeReg spr> ()", clear_spr),
]
