"""Special registers: the vector mask, the atomic mode of stores, and the control bits."""

from __future__ import annotations

import enum
from operator import index as whole_number
from typing import Any

from aicore_sim.calls.declare import adapter, call, enumeration, spell
from aicore_sim.calls.parameters import DtypeT, Int8, Int32, Int64, Template, Uint64
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.enums import MaskMode
from aicore_sim.isa.rounding import DEFAULT_CTRL, KEEP_INF, SATURATE_INTEGERS
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import Takes, illegal, report
from aicore_sim.lowering.registers import WORD, mask_value, reset_state
from aicore_sim.lowering.scalars import touch_register
from aicore_sim.lowering.state import ALL_LANES, Atomic

__all__ = [
    "get_ctrl_spr", "init_soc_state", "reset_ctrl_spr", "reset_mask", "set_atomic_add", "set_atomic_max",
    "set_atomic_min", "set_atomic_none", "set_atomic_type", "set_ctrl_spr", "set_mask_count", "set_mask_norm",
    "set_saturation", "set_vector_mask",
]  # fmt: skip

# In the order of their codes in bits 6 to 8 of CTRL, from 1. Bits 9 and 10 hold the operation.
_ATOMIC_TYPES = (dt.float32, dt.float16, dt.int16, dt.int32, dt.int8, dt.bfloat16)
_ATOMIC_OPERATIONS = ("add", "max", "min")
_ATOMIC_BITS = 0b11111 << 6
_ATOMIC = Takes(frozenset(_ATOMIC_TYPES), frozenset(_ATOMIC_TYPES))
_CTRL_BITS = {"2201": (48,), "3510": (6, 7, 8, 9, 10, 45, 48, 50, 53, 59, 60)}  # those that a kernel may name


@call("InitSocState")
def init_soc_state() -> None:
    """Reset the mask, the atomic mode and the loop mode, as a TPipe does when it is made."""
    core = current()
    reset_state(core)
    touch_register(core, "init_soc_state")


@call("SetMaskCount")
def set_mask_count() -> None:
    """From now on a mask is a count of elements, and a call works out its own repeats."""
    core = current()
    core.registers.counter_mode, core.counter_site = True, core.site()
    touch_register(core, "set_mask_count")


@call("SetMaskNorm")
def set_mask_norm() -> None:
    """Leave counter mode: a mask chooses the lanes of each repeat."""
    core = current()
    if core.registers.counter_mode:
        core.mask_site = -1  # a count left in the register is how the vendor's own routines end
    core.registers.counter_mode = False
    touch_register(core, "set_mask_norm")


def _length(length: Int32, *, dtype: DtypeT, mode: Template[MaskMode] = MaskMode.NORMAL) -> None: ...
def _words(high: Uint64, low: Uint64, *, dtype: DtypeT, mode: Template[MaskMode] = MaskMode.NORMAL) -> None: ...
def _intrinsic(high: Uint64, low: Uint64) -> None: ...


@call("SetVectorMask", forms=[_length, _words])
def set_vector_mask(
    *args: Any,
    length: int | None = None,
    mask_high: int | None = None,
    mask_low: int | None = None,
    dtype: Any = None,
    mode: MaskMode | None = None,
) -> None:
    """Set the mask for calls that do not set their own: ``(length)``, or ``(high, low)`` words of bits.

    Note that a call's own mask list is [low, high].
    """
    core = current()
    mode = next((arg for arg in args if isinstance(arg, MaskMode)), mode)
    numbers = [arg for arg in args if hasattr(type(arg), "__index__") and not isinstance(arg, MaskMode)]
    numbers += [number for number in (length, mask_high, mask_low) if number is not None]
    if len(numbers) not in (1, 2):
        raise TypeError("set_vector_mask takes a length, or the high and the low 64 bits")
    if len(numbers) == 2:
        mask = mask_value(core, numbers[::-1])
    else:
        mask = whole_number(numbers[0]) if mode == MaskMode.COUNTER else mask_value(core, numbers[0])
    lanes = min(256 // as_dtype(dtype).size, 128) if dtype is not None else 64 if mask == WORD else 128
    core.registers.mask, core.mask_site = mask, -1 if mask & ((1 << lanes) - 1) == (1 << lanes) - 1 else core.site()
    touch_register(core, "set_vector_mask")


spell(set_mask_count, "set_mask_count", namespace="")
spell(set_mask_norm, "set_mask_norm", namespace="")
spell(set_vector_mask, "set_vector_mask", namespace="", forms=[_intrinsic], fixed={"dtype": dt.float16})


@call("ResetMask")
def reset_mask() -> None:
    """Turn every lane of the mask on."""
    core = current()
    core.registers.mask, core.mask_site = ALL_LANES, -1
    touch_register(core, "reset_mask")


def _set_atomic(name: str, operation: str, dtype: Any) -> None:
    core = current()
    control = core.control
    if dtype is not None:
        control.atomic_type = as_dtype(dtype)
        _ATOMIC.check(core, name, control.atomic_type, goes_on=True)
    control.atomic, control.atomic_site = Atomic(operation, control.atomic_type) if operation else None, core.site()
    touch_register(core, "set_atomic")


@call("SetAtomicAdd", takes=_ATOMIC)
def set_atomic_add(dtype: DtypeT = None) -> None:
    """Make later copies add to what global memory holds. With no type, the last one stays."""
    _set_atomic("set_atomic_add", "add", dtype)


@call("SetAtomicMax", takes=_ATOMIC)
def set_atomic_max(dtype: DtypeT = None) -> None:
    """Make later copies keep the greater of their value and what global memory holds."""
    _set_atomic("set_atomic_max", "max", dtype)


@call("SetAtomicMin", takes=_ATOMIC)
def set_atomic_min(dtype: DtypeT = None) -> None:
    """Make later copies keep the lesser of their value and what global memory holds."""
    _set_atomic("set_atomic_min", "min", dtype)


@call("SetAtomicNone", "DisableDmaAtomic")
def set_atomic_none() -> None:
    """Make later copies plain stores again."""
    _set_atomic("set_atomic_none", "", None)


@call("SetAtomicType", takes=_ATOMIC)
def set_atomic_type(dtype: DtypeT = None) -> None:
    """Choose the element type of atomic copies, and keep their operation."""
    atomic = current().control.atomic
    _set_atomic("set_atomic_type", atomic.operation if atomic else "", dtype)


def _field(core: Core, start_bit: int, end_bit: int) -> int:
    if not 0 <= start_bit <= end_bit < 64:
        raise ValueError(f"bits {start_bit} to {end_bit} are not a field of a 64-bit register")
    legal = _CTRL_BITS[core.arch]
    if not set(legal).issuperset(range(start_bit, end_bit + 1)):
        bits = f"bit {start_bit}" if start_bit == end_bit else f"bits {start_bit} to {end_bit}"
        headline = f"a kernel cannot use {bits} of CTRL on {core.chip.name} (arch {core.arch})"
        report(core, illegal(headline, f"keep to bit{'s' * (len(legal) > 1)} {', '.join(map(str, legal))}"))
    return (1 << end_bit + 1) - (1 << start_bit)


def _write_ctrl(core: Core, field: int, bits: int, lasting: bool = True) -> None:
    """Unless they are ``lasting``, these values need not be restored."""
    control = core.control
    ctrl = core.registers.ctrl = core.registers.ctrl & ~field | bits & field
    if field & KEEP_INF and control.began_unsaturated is None:
        control.began_unsaturated = bool(bits & KEEP_INF)
    # The manual gives 0 as the default of bit 48, so a kernel that sets it and then clears it has put it back.
    changed = (bits ^ DEFAULT_CTRL) & ~(KEEP_INF if control.began_unsaturated else 0)
    for bit in range(field.bit_length()):
        if (field & ~_ATOMIC_BITS) >> bit & 1:
            control.ctrl_sites.pop(bit, None)
            if lasting and changed >> bit & 1:
                control.ctrl_sites[bit] = core.site()
    if field & _ATOMIC_BITS:
        code, operation = ctrl >> 6 & 0b111, ctrl >> 9 & 0b11
        known = 0 < code <= len(_ATOMIC_TYPES) and operation < len(_ATOMIC_OPERATIONS)
        control.atomic = Atomic(_ATOMIC_OPERATIONS[operation], _ATOMIC_TYPES[code - 1]) if known else None
        control.atomic_site = core.site()
    touch_register(core, "set_ctrl_spr")


@call("SetCtrlSpr")
def set_ctrl_spr(start_bit: Template[Int8], end_bit: Template[Int8], value: Int64) -> None:
    """Write a field of the control register. Bit 48 clear makes 16-bit floats saturate; the others need arch 3510."""
    core = current()
    _write_ctrl(core, _field(core, start_bit, end_bit), int(value) << start_bit)


@call("GetCtrlSpr")
def get_ctrl_spr(start_bit: Template[Int8], end_bit: Template[Int8]) -> Int64:
    """Read a field of the control register."""
    core = current()
    touch_register(core, "get_ctrl_spr")
    return (core.registers.ctrl & _field(core, start_bit, end_bit)) >> start_bit


@call("ResetCtrlSpr")
def reset_ctrl_spr(start_bit: Template[Int8], end_bit: Template[Int8]) -> None:
    """Give a field of the control register its reset value. Arch 3510 only.

    That of bit 48 is 0, which saturates, although a kernel starts with it set.
    """
    core = current()
    core.expect_arch("3510", "ResetCtrlSpr")
    _write_ctrl(core, _field(core, start_bit, end_bit), DEFAULT_CTRL & ~KEEP_INF, lasting=False)


@call("SetSaturationFlag", forms=[])
def set_saturation(enabled: bool) -> None:
    """Make 16-bit float and integer arithmetic saturate. By default inf and NaN pass through, and integers wrap.

    Ascend C chooses one kind at a time, with a ``SaturationMode``.
    """
    _write_ctrl(current(), KEEP_INF | SATURATE_INTEGERS, SATURATE_INTEGERS if enabled else KEEP_INF)


class SaturationMode(enum.IntEnum):
    FLOAT = 0
    FLOAT8 = 1
    INT = 2
    CAST = 3


enumeration(SaturationMode)
_SATURATION = ((48, 0), (50, 0), (53, 1), (59, 0))  # each mode's bit of CTRL, and its value when saturation is on


@adapter(set_saturation, "SetSaturationFlag")
def _set_saturation_flag(mode: Template[SaturationMode], enable: bool) -> None:
    bit, on = _SATURATION[mode]
    _write_ctrl(current(), 1 << bit, (on if enable else 1 - on) << bit)


@call("GetSaturationFlag")
def _get_saturation_flag(mode: Template[SaturationMode]) -> bool:
    """Whether one kind of arithmetic saturates."""
    core, (bit, on) = current(), _SATURATION[mode]
    touch_register(core, "get_ctrl_spr")
    return core.registers.ctrl >> bit & 1 == on
