"""The scalar unit's own instructions: single loads and stores, and special registers."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa.copies import with_padding
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.instruction import COMPUTE, GM, UB, Access, Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, Memory
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.unknown import Unknown


def as_python(element: Any, dtype: DataType) -> Any:
    return float(element) if dtype.is_float() else element.item()


def _template(core: Core, space: int, write: bool, dtype: DataType, bypass_cache: bool) -> Instruction:
    def element(memory: Memory, address: int) -> Any:
        if space == UB:
            return np.ndarray((1,), dtype.dtype, memory.ub, address)
        return with_padding(memory.gm, address, dtype.size).view(dtype.dtype)

    def load(memory: Memory, address: int, _: Any) -> Any:
        return as_python(element(memory, address)[0], dtype)

    def store(memory: Memory, address: int, value: Any) -> None:
        element(memory, address)[0] = dtype.scalar(value)

    action = f"{'ub' if space == UB else 'gm'}_{'store' if write else 'load'}"
    access = Access(space, write, 0, dtype.size, None, True, "dst" if write else "src")
    work = ScalarWork(action, dtype.size, bypass_cache=bypass_cache)
    instruction = Instruction(
        "set_value" if write else "get_value", S, COMPUTE, work, (access,), store if write else load, dtype.name, True
    )
    core.templates["scalar", space, write, dtype, bypass_cache] = instruction
    return instruction


def load(core: Core, space: int, address: int, dtype: DataType, bypass_cache: bool = False) -> Any:
    """Read one element. The caller has checked the address."""
    instruction = core.templates.get(("scalar", space, False, dtype, bypass_cache))
    instruction = instruction or _template(core, space, False, dtype, bypass_cache)
    result = core.emit(instruction, address) if space == UB else core.ask(instruction, address)
    if core.values:
        return result
    if space == GM and address >> ALLOCATION_SHIFT not in core.gm.written:  # still the host's data, such as tiling
        return as_python(with_padding(core.gm, address, dtype.size).view(dtype.dtype)[0], dtype)
    return Unknown(core.site())


def store(core: Core, space: int, address: int, dtype: DataType, value: Any, bypass_cache: bool = False) -> None:
    instruction = core.templates.get(("scalar", space, True, dtype, bypass_cache))
    instruction = instruction or _template(core, space, True, dtype, bypass_cache)
    (core.emit if space == UB else core.ask)(instruction, address, value)


def occupy(core: Core, op: str, action: str, address: int = 0) -> None:
    """Issue scalar work that takes time, and touches no memory of the kernel's."""
    if op not in core.templates:
        core.templates[op] = Instruction(op, S, COMPUTE, ScalarWork(action))
    core.emit(core.templates[op], address)


def touch_register(core: Core, op: str) -> None:
    """Issue a read or write of a special register whose content the lowering keeps."""
    occupy(core, op, "register")


def read_register(core: Core, op: str, offset: int, dtype: DataType, after: int) -> Any:
    """Read a register that work on the pipe ``after`` fills in. The scalar unit waits for that work."""

    def read(memory: Memory, _address: int, _value: Any) -> Any:
        return as_python(memory.registers[offset : offset + dtype.size].view(dtype.dtype)[0], dtype)

    key = op, offset, dtype
    if key not in core.templates:
        core.templates[key] = Instruction(op, S, COMPUTE, ScalarWork("register"), effect=read)
    template = core.templates[key]
    flags.order(core, after, S, flags.AUTO, core.site())
    result = core.emit(template)
    return result if core.values else Unknown(core.site())


def hint(core: Core, op: str) -> None:
    core.note(f"{op} is issued, but the time that it saves or waits is not modelled.")
    touch_register(core, op)
