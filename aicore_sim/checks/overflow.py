"""The instructions that turn finite values into infinity.

Padding lanes overflow all the time, and harmlessly. So the overflowed elements are followed like undefined ones, and
the instruction is reported once they bear on something that is stored or read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from aicore_sim.checks.flow import SOUND, Flow, Trials
from aicore_sim.checks.reach import describe
from aicore_sim.checks.shadow import Shadow
from aicore_sim.isa.dtypes import Array, as_dtype, float16
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.effect import FunctionEffect, Overflowed
from aicore_sim.record.finding import FindingLog

_POLES = ("div", "divs", "reciprocal", "rsqrt", "ln", "log", "log2", "log10")


@dataclass
class _Suspect:
    """A line that has overflowed, but not yet in a way that matters."""

    shadow: Shadow
    addresses: Array
    saturated: bool
    count: int = 0
    passed_over: bool = False  # the core has stored something since, and this had no bearing on it


class Overflow:
    """For one core."""

    def __init__(self, core: int, memory: Memory, trials: Trials, findings: FindingLog) -> None:
        self._core = core
        self._memory = memory
        self._trials = trials
        self._findings = findings
        self.suspects: dict[Overflowed, _Suspect] = {}

    def raised(self, flow: Flow, site: int, defined: Array) -> None:
        """NumPy signalled an overflow or a pole in the instruction that has just taken effect."""
        instruction = flow.instruction
        function = instruction.effect if isinstance(instruction.effect, FunctionEffect) else None
        causes = function.overflows() if function else [Overflowed(site, instruction.op, instruction.dtype)]
        if not causes or flow.moving:
            return
        addresses, saturated = self._extremes(flow, may_saturate=function is None)
        vanished = function is not None and not len(addresses)  # in a register, and what was stored is finite
        addresses = addresses[defined[addresses] == SOUND]
        if not (vanished or len(addresses)):
            return
        for cause in causes:
            if self._findings.repeat(cause, self._core):
                continue
            if cause not in self.suspects:
                self.suspects[cause] = _Suspect(Shadow(self._memory, self._trials, sound=True), addresses, saturated)
            suspect = self.suspects[cause]
            suspect.addresses, suspect.count = addresses, suspect.count + 1
            suspect.shadow.doubt(addresses)
            if vanished:
                self._report(cause)

    def step(self, flow: Flow, address: int, value: Any) -> None:
        shift = address if flow.moving else 0
        for cause, suspect in list(self.suspects.items()):
            if suspect.shadow.source(flow, shift) is None:
                suspect.passed_over |= flow.escapes and bool(flow.reads)
                suspect.shadow.write(flow, flow.sound, shift)
            elif flow.escapes:
                self._report(cause)
            else:
                suspect.shadow.spread(flow, address, value)

    def finish(self) -> None:
        """With nothing stored after an overflow, nothing shows that it was in padding."""
        for cause in [cause for cause, suspect in self.suspects.items() if not suspect.passed_over]:
            self._report(cause)

    def _extremes(self, flow: Flow, may_saturate: bool) -> tuple[Array, bool]:
        """The written bytes that hold infinity; or, if none does, the largest number, and then True."""
        dtype = as_dtype(flow.instruction.dtype or "uint8")
        if not dtype.is_float() or not flow.writes:
            return np.empty(0, np.int64), False
        addresses = np.concatenate([region.access.byte_addresses() for region in flow.writes])
        elements = addresses[: len(addresses) // dtype.size * dtype.size].reshape(-1, dtype.size)
        values = self._memory.ub[elements].view(dtype.dtype).ravel()
        with np.errstate(all="ignore"):
            extreme = np.isinf(values)
            saturated = may_saturate and dtype.size < 4 and not extreme.any()
            if saturated:
                extreme = np.abs(values) == ml_dtypes.finfo(dtype.dtype).max
        return elements[extreme].ravel(), saturated

    def _report(self, cause: Overflowed) -> None:
        suspect, dtype = self.suspects.pop(cause), as_dtype(cause.dtype)
        largest, addresses = f"{float(ml_dtypes.finfo(dtype.dtype).max):g}", suspect.addresses
        result = f"±{largest}" if suspect.saturated else "inf"
        where = describe(int(addresses.min()), int(addresses.max()) + 1, len(addresses)) if len(addresses) else ""
        if cause.op in _POLES:
            fix = "keep the operand away from zero"
        elif dtype is float16:
            fix = "keep this step in float32, or scale the values down first"
        else:
            fix = "scale or clamp the values first"
        mode = "saturating" if suspect.saturated else "inf/NaN, not saturating"
        self._findings.add(
            "overflow",
            "warning",
            f"the {cause.op} overflows {dtype.name}: finite values become {result}",
            [(cause.site, f"V     gives {result} in {where or 'a register'}")],
            core=self._core,
            fix=fix,
            detail=f"the mode is {mode}; the largest {dtype.name} is {largest}",
            key=cause,
            count=suspect.count,
        )
