"""The count and repeat forms of a vector call, and what they do to the mask register."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any, NamedTuple, Protocol

from aicore_sim.isa.lanes import Lanes
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.narrowing import REPEATS
from aicore_sim.lowering.registers import mask_value
from aicore_sim.lowering.state import ALL_LANES

MAX_REPEATS = 255
_MOST_LANES = 128  # of one repeat
_new = tuple.__new__  # twice as quick as a named tuple's own constructor, and every call makes a form


class RepeatParams(Protocol):
    def strides(self) -> tuple[int, ...]:
        """Block and repeat stride of each operand, destination first."""


class Form(NamedTuple):
    kind: str  # "count", or a repeat form's mask mode: "normal" or "counter"
    mask: int  # bits in normal mode, else the number of elements
    repeats: int = 0
    strides: tuple[int, ...] = ()  # block and repeat stride of each operand, in blocks; empty means contiguous
    sets_mask: bool = True
    mask_is_number: bool = False  # the call gave a number of lanes, and not their bits

    def lanes(self, width: int) -> Lanes:
        return (
            Lanes.masked(self.repeats, width, self.mask) if self.kind == "normal" else Lanes.counted(self.mask, width)
        )


def count_form(core: Core, count: int, is_set_mask: bool = True) -> Form:
    if not is_set_mask and not core.traits.runs_calls_on_registers:
        _check_ignored_count(core, count)
        return repeat_form(core, 0, 1, (), False)
    core.registers.counter_mode, core.registers.mask, core.mask_site = False, ALL_LANES, -1
    return _new(Form, ("count", whole_number(count), 0, (), True, False))


def repeat_form(core: Core, mask: Any, repeats: int, strides: tuple[int, ...], is_set_mask: bool = True) -> Form:
    if is_set_mask:
        core.registers.mask, core.mask_site = mask_value(core, mask), -1
    if core.registers.counter_mode:
        _check_counter(core, repeats, is_set_mask)
        return Form("counter", core.registers.mask & 0xFFFFFFFF, 0, strides, bool(is_set_mask))
    if not 0 <= repeats <= MAX_REPEATS:
        repeats = REPEATS.fit(core, "the repeat count", repeats)
    is_number = bool(is_set_mask) and isinstance(mask, int)
    return _new(Form, ("normal", core.registers.mask, whole_number(repeats), strides, bool(is_set_mask), is_number))


def either_form(
    core: Core, count: Any, mask: Any, repeats: Any, params: RepeatParams | None, is_set_mask: bool
) -> Form:
    """``(count[, is_set_mask])`` or ``(mask, repeats, params[, is_set_mask])``, by position or by keyword."""
    if params is None and mask is None and count is not None and (repeats is None or isinstance(repeats, bool)):
        return count_form(core, count, is_set_mask if repeats is None else repeats)
    if params is None or repeats is None or (count is None) == (mask is None):
        raise TypeError("give either a count, or mask, repeat_times and repeat_params")
    return repeat_form(core, count if mask is None else mask, repeats, params.strides(), is_set_mask)


def _check_ignored_count(core: Core, count: int) -> None:
    """On 2201, a call that does not set the mask makes one repeat of whatever the mask register holds."""
    if not core.registers.counter_mode and count > min(core.registers.mask.bit_count(), _MOST_LANES):
        headline = f"with is_set_mask off the count of {count} is ignored, and the call makes one repeat"
        fix = "leave is_set_mask on, or call set_mask_count and set_vector_mask first"
        core.report("mask", "warning", headline, fix=fix)


def _check_counter(core: Core, repeats: int, is_set_mask: bool) -> None:
    also = [(core.counter_site, "set counter mode")] if core.counter_site >= 0 else []
    fix = "call set_mask_norm before this line"
    count = core.registers.mask & 0xFFFFFFFF
    if count > 8 * core.chip.ub_size:
        headline = f"the mask is in counter mode, so its bits are read as a count of {count} elements"
        core.fail("mask", headline, also=also, fix=fix)
    if is_set_mask and repeats > 1 and core.registers.mask <= _MOST_LANES:
        headline = f"the mask is in counter mode, so this call ignores its {repeats} repeats and does {count} elements"
        core.report("mask", "warning", headline, also=also, fix=fix)
