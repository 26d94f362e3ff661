"""Special registers: the vector mask, the atomic mode and the control bits."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.enums import MaskMode
from aicore_sim.isa.rounding import DEFAULT_CTRL, KEEP_INF, SATURATE_INTEGERS
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.scalars import touch_register
from aicore_sim.lowering.state import ALL_LANES, Atomic

_WORD = (1 << 64) - 1
_ATOMIC_TYPES = (dt.int8, dt.int16, dt.int32, dt.float16, dt.bfloat16, dt.float32)


def reset_state(core: Core) -> None:
    core.registers.counter_mode, core.registers.mask, core.mask_site = False, ALL_LANES, -1
    core.control.atomic = None
    core.control.loops.clear()


def init_soc_state() -> None:
    core = current()
    reset_state(core)
    touch_register(core, "init_soc_state")


def mask_value(core: Core, mask: Any) -> int:
    """What a call's mask argument leaves in the mask register: a count, a number of lanes, or [low, high] words."""
    if isinstance(mask, list | tuple) or getattr(mask, "shape", None):
        return sum((int(word) & _WORD) << 64 * place for place, word in enumerate(mask))
    lanes = whole_number(mask)
    if lanes < 0:
        core.fail("mask", f"the mask is {lanes}; it cannot be negative")
    return lanes if core.registers.counter_mode else (1 << min(lanes, 256)) - 1


def set_mask_count() -> None:
    core = current()
    core.registers.counter_mode, core.counter_site = True, core.site()
    touch_register(core, "set_mask_count")


def set_mask_norm() -> None:
    core = current()
    if core.registers.counter_mode:
        core.mask_site = -1  # a count left in the register is how the vendor's own routines end
    core.registers.counter_mode = False
    touch_register(core, "set_mask_norm")


def set_vector_mask(
    *args: Any,
    length: int | None = None,
    mask_high: int | None = None,
    mask_low: int | None = None,
    dtype: Any = None,
    mode: MaskMode | None = None,
) -> None:
    """``(length)`` or ``(high, low)``: note that a call's own mask list is [low, high]."""
    core = current()
    mode = next((arg for arg in args if isinstance(arg, MaskMode)), mode)
    numbers = [arg for arg in args if hasattr(type(arg), "__index__") and not isinstance(arg, MaskMode)]
    numbers += [number for number in (length, mask_high, mask_low) if number is not None]
    if len(numbers) not in (1, 2):
        raise TypeError("set_vector_mask takes a length, or the high and the low 64 bits")
    if len(numbers) == 2:
        core.registers.mask = mask_value(core, numbers[::-1])
    else:
        core.registers.mask = whole_number(numbers[0]) if mode == MaskMode.COUNTER else mask_value(core, numbers[0])
    lanes = min(256 // as_dtype(dtype).size, 128) if dtype is not None else 64 if core.registers.mask == _WORD else 128
    core.mask_site = -1 if core.registers.mask & ((1 << lanes) - 1) == (1 << lanes) - 1 else core.site()
    touch_register(core, "set_vector_mask")


def reset_mask() -> None:
    core = current()
    core.registers.mask, core.mask_site = ALL_LANES, -1
    touch_register(core, "reset_mask")


def report_state_left(core: Core) -> None:
    """The next kernel on this core inherits these registers."""

    def left(code: str, what: str, site: int, fix: str) -> None:
        core.report(code, "warning", f"{what} when the kernel ends; the next kernel inherits it", fix=fix, site=site)

    control = core.control
    if core.registers.counter_mode and core.counter_site >= 0:
        left("mask", "the mask is still in counter mode", core.counter_site, "call set_mask_norm and reset_mask")
    elif core.mask_site >= 0:
        left("mask", "a partial mask is still set", core.mask_site, "call reset_mask")
    if control.atomic is not None:
        fix = "call set_atomic_none after the last atomic store"
        left("state", f"atomic {control.atomic.operation} is still on", control.atomic_site, fix)
    for _, site in control.loops.values():
        left("state", "the loop mode of copies is still on", site, "call reset_loop_mode_para")
    for bit, site in control.ctrl_sites.items():
        fix = "read it with get_ctrl_spr first, and write that value back before the kernel returns"
        left("state", f"bit {bit} of CTRL is still {core.registers.ctrl >> bit & 1}", site, fix)


def _set_atomic(operation: str, dtype: Any) -> None:
    core = current()
    control = core.control
    if dtype is not None and as_dtype(dtype) not in _ATOMIC_TYPES:
        fix = f"accumulate in one of {', '.join(each.name for each in _ATOMIC_TYPES)}"
        core.report("unsupported", "error", f"a copy cannot store {as_dtype(dtype)} atomically", fix=fix)
    control.atomic_type = control.atomic_type if dtype is None else as_dtype(dtype)
    control.atomic, control.atomic_site = Atomic(operation, control.atomic_type) if operation else None, core.site()
    touch_register(core, "set_atomic")


def set_atomic_add(dtype: Any = None) -> None:
    _set_atomic("add", dtype)


def set_atomic_max(dtype: Any = None) -> None:
    _set_atomic("max", dtype)


def set_atomic_min(dtype: Any = None) -> None:
    _set_atomic("min", dtype)


def set_atomic_none() -> None:
    _set_atomic("", None)


def set_atomic_type(dtype: Any = None) -> None:
    atomic = current().control.atomic
    _set_atomic(atomic.operation if atomic else "", dtype)


def _field(start_bit: int, end_bit: int) -> int:
    if not 0 <= start_bit <= end_bit < 64:
        raise ValueError(f"bits {start_bit} to {end_bit} are not a field of a 64-bit register")
    return (1 << end_bit + 1) - (1 << start_bit)


def _write_ctrl(core: Core, field: int, bits: int, lasting: bool = True) -> None:
    """Unless they are ``lasting``, these values need not be restored."""
    core.registers.ctrl = core.registers.ctrl & ~field | bits & field
    for bit in range(field.bit_length()):
        if field >> bit & 1:
            core.control.ctrl_sites.pop(bit, None)
            if lasting and (bits ^ DEFAULT_CTRL) >> bit & 1:
                core.control.ctrl_sites[bit] = core.site()
    touch_register(core, "set_ctrl_spr")


def set_ctrl_spr(start_bit: int, end_bit: int, value: int) -> None:
    _write_ctrl(current(), _field(start_bit, end_bit), int(value) << start_bit)


def get_ctrl_spr(start_bit: int, end_bit: int) -> int:
    core = current()
    touch_register(core, "get_ctrl_spr")
    return (core.registers.ctrl & _field(start_bit, end_bit)) >> start_bit


def reset_ctrl_spr(start_bit: int, end_bit: int) -> None:
    """The reset value of bit 48 is 0, which saturates, although a kernel starts with it set."""
    _write_ctrl(current(), _field(start_bit, end_bit), DEFAULT_CTRL & ~KEEP_INF, lasting=False)


def set_saturation(enabled: bool) -> None:
    """Make 16-bit float and integer arithmetic saturate. By default inf and NaN pass through, and integers wrap."""
    _write_ctrl(current(), KEEP_INF | SATURATE_INTEGERS, SATURATE_INTEGERS if enabled else KEEP_INF)
