"""The special registers as every chapter meets them: at the start, in a call's mask, and when the kernel ends."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any

from aicore_sim.lowering.core import Core
from aicore_sim.lowering.state import ALL_LANES

WORD = (1 << 64) - 1


def reset_state(core: Core) -> None:
    core.registers.counter_mode, core.registers.mask, core.mask_site = False, ALL_LANES, -1
    core.control.atomic = None
    core.control.loops.clear()


def mask_value(core: Core, mask: Any) -> int:
    """What a call's mask argument leaves in the mask register: a count, a number of lanes, or [low, high] words."""
    if isinstance(mask, list | tuple) or getattr(mask, "shape", None):
        return sum((int(word) & WORD) << 64 * place for place, word in enumerate(mask))
    lanes = whole_number(mask)
    if lanes < 0:
        core.fail("mask", f"the mask is {lanes}; it cannot be negative")
    return lanes if core.registers.counter_mode else (1 << min(lanes, 256)) - 1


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
    for mode in control.loops.values():
        left("state", "the loop mode of copies is still on", mode.site, "call reset_loop_mode_para")
    for bit, site in control.ctrl_sites.items():
        fix = "read it with get_ctrl_spr first, and write that value back before the kernel returns"
        left("state", f"bit {bit} of CTRL is still {core.registers.ctrl >> bit & 1}", site, fix)
