"""The instructions that turn finite values into infinity.

Padding lanes overflow all the time, and harmlessly. So the overflowed elements are followed like undefined ones, and
the instruction is reported once they bear on something that is stored or read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from aicore_sim.checks.flow import SOUND, Flow, Region, Trials
from aicore_sim.checks.footprints import describe
from aicore_sim.checks.shadow import Shadow
from aicore_sim.checks.wording import noun
from aicore_sim.isa.dtypes import Array, DataType, as_dtype, float16
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.isa.memory import Memory
from aicore_sim.record.finding import FindingLog

_POLES = ("div", "divs", "reciprocal", "rsqrt", "ln", "log")


@dataclass
class _Suspect:
    """A line that has overflowed, but not yet in a way that matters."""

    shadow: Shadow
    flow: Flow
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
        self.suspects: dict[int, _Suspect] = {}

    def raised(self, flow: Flow, site: int, defined: Array) -> None:
        """NumPy signalled an overflow or a pole in the instruction that has just taken effect."""
        dtype = as_dtype(flow.instruction.dtype or "uint8")
        if not dtype.is_float() or flow.moving:
            return
        for saturated in (False, True):
            found = [self._extremes(region, dtype, saturated, defined) for region in flow.writes]
            if any(map(len, found)):
                break
        else:
            return
        if self._findings.repeat(("overflow", site), self._core):
            return
        addresses = np.concatenate(found)
        if site not in self.suspects:
            self.suspects[site] = _Suspect(Shadow(self._memory, self._trials, sound=True), flow, addresses, saturated)
        suspect = self.suspects[site]
        suspect.flow, suspect.addresses, suspect.count = flow, addresses, suspect.count + 1
        suspect.shadow.doubt(addresses)

    def step(self, flow: Flow, address: int, value: Any) -> None:
        shift = address if flow.moving else 0
        for site, suspect in list(self.suspects.items()):
            if suspect.shadow.source(flow, shift) is None:
                suspect.passed_over |= flow.escapes and bool(flow.reads)
                suspect.shadow.write(flow, flow.sound, shift)
            elif flow.escapes:
                self._report(site, self.suspects.pop(site))
            else:
                suspect.shadow.spread(flow, address, value)

    def finish(self) -> None:
        """With nothing stored after an overflow, nothing shows that it was in padding."""
        for site, suspect in self.suspects.items():
            if not suspect.passed_over:
                self._report(site, suspect)
        self.suspects.clear()

    def _extremes(self, region: Region, dtype: DataType, saturated: bool, defined: Array) -> Array:
        """The bytes of the defined elements that hold infinity, or the largest number."""
        count = (region.stop - region.start) // dtype.size
        part = slice(region.start, region.start + count * dtype.size)
        values = self._memory.ub[part].view(dtype.dtype)
        with np.errstate(all="ignore"):
            extreme = np.abs(values) == ml_dtypes.finfo(dtype.dtype).max if saturated else np.isinf(values)
        marks = np.repeat(extreme, dtype.size) & (defined[part] == SOUND)
        return region.start + np.flatnonzero(marks if region.gaps is None else marks & (region.gaps[: len(marks)] == 0))

    def _report(self, site: int, suspect: _Suspect) -> None:
        instruction, addresses = suspect.flow.instruction, suspect.addresses
        dtype = as_dtype(instruction.dtype)
        largest = f"{float(ml_dtypes.finfo(dtype.dtype).max):g}"
        where = describe(int(addresses[0]), int(addresses[-1]) + 1, len(addresses))
        result = f"±{largest}" if suspect.saturated else "inf"
        if instruction.op in _POLES:
            fix = "keep the operand away from zero"
        elif dtype is float16:
            fix = "cast to float32 for this step, or scale the values down first"
        else:
            fix = "scale or clamp the values first"
        self._findings.add(
            "overflow",
            "warning",
            f"the {noun(instruction)} overflows {dtype.name}: finite values become {result}",
            [(site, f"{PIPE_NAMES[instruction.pipe]:4}  writes {result} to {where}")],
            core=self._core,
            fix=fix,
            detail=f"the mode is {'saturating' if suspect.saturated else 'inf/NaN, not saturating'}; "
            f"the largest {dtype.name} is {largest}",
            key=("overflow", site),
            count=suspect.count,
        )
