"""The instructions that turn finite values into infinity, or numbers into NaN.

Padding lanes do both all the time, and harmlessly. So those elements are followed like undefined ones, and the
instruction is reported once they bear on something that is stored or read.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from aicore_sim.checks.flow import SOUND, Flow, Trials
from aicore_sim.checks.reach import describe
from aicore_sim.checks.shadow import Shadow
from aicore_sim.checks.wording import noun
from aicore_sim.isa.dtypes import Array, as_dtype, float16, float32
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.effect import FunctionEffect, Overflowed
from aicore_sim.record.finding import FindingLog

_POLES = ("div", "divs", "reciprocal", "rsqrt", "ln", "log", "log2", "log10")
_INVALID = 8  # NumPy's flag for an operation that makes NaN. The others that we hear of make infinity.
_PASS_NAN_ON = re.compile(r"cast|max|min|relu|sort")
_NAN_CAUSES = {
    "div": ("0 / 0 or inf / inf", "keep the divisor away from zero, with an epsilon or a Select"),
    "sqrt": ("the root of a negative number", "clamp the operand at zero first: rounding can make a variance negative"),
    "ln": ("the logarithm of a negative number", "clamp the operand first"),
    "log": ("the logarithm of a negative number", "clamp the operand first"),
    "mul": ("0 * inf", "keep the infinity out, or choose the result with Select in place of a factor of zero"),
    "": ("inf - inf", "keep the infinity out: mask with the lowest finite number, not with -inf"),
}


class _Cause(NamedTuple):
    site: int
    op: str
    dtype: str
    nan: bool


@dataclass
class _Suspect:
    """A line that has made infinity or NaN, but not yet in a way that matters."""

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
        self.suspects: dict[_Cause, _Suspect] = {}

    def raised(self, flow: Flow, site: int, defined: Array, flags: int) -> None:
        """NumPy signalled these flags in the instruction that has just taken effect."""
        if flow.moving or not flow.writes:
            return
        instruction = flow.instruction
        function = instruction.effect if isinstance(instruction.effect, FunctionEffect) else None
        whole = [Overflowed(site, instruction.op, instruction.dtype)]
        if flags & ~_INVALID and (steps := function.overflows() if function else whole):
            addresses, saturated = self._extremes(flow, may_saturate=function is None)
            vanished = function is not None and not len(addresses)  # in a register, and what was stored is finite
            addresses = addresses[defined[addresses] == SOUND]
            for cause in (_Cause(*step, nan=False) for step in steps if vanished or len(addresses)):
                if self._suspect(cause, addresses, saturated) and vanished:
                    self._report(cause, vanished=True)
        if flags & _INVALID and (function or not (instruction.bitwise or _PASS_NAN_ON.search(instruction.op))):
            addresses = self._new_nans(flow, defined, lanewise=function is None)
            for step in (function.nans() if function else whole) if len(addresses) else ():
                self._suspect(_Cause(*step, nan=True), addresses)

    def step(self, flow: Flow, address: int, site: int, value: Any) -> None:
        shift = address if flow.moving else 0
        for cause, suspect in list(self.suspects.items()):
            source = suspect.shadow.source(flow, shift)
            if source is None:
                suspect.passed_over |= flow.escapes and bool(flow.reads)
                suspect.shadow.write(flow, flow.sound, shift)
            elif not flow.escapes:
                suspect.shadow.spread(flow, address, value)
            else:
                addresses, dtype = suspect.shadow.doubtful_bytes(source, shift), flow.instruction.dtype
                if not cause.nan:
                    self._report(cause, vanished=len(self._where(np.isfinite, addresses, dtype)) == len(addresses))
                elif len(self._where(np.isnan, addresses, dtype)):  # one that only steers a comparison is an idiom
                    self._report_nan(cause, flow, site)

    def finish(self) -> None:
        """With nothing stored after an overflow, nothing shows that it was in padding."""
        for cause, suspect in list(self.suspects.items()):
            if not (suspect.passed_over or cause.nan):
                self._report(cause)

    def _suspect(self, cause: _Cause, addresses: Array, saturated: bool = False) -> bool:
        """Follow these bytes, unless their line is already reported."""
        if self._findings.repeat(cause, self._core):
            return False
        if cause not in self.suspects:
            self.suspects[cause] = _Suspect(Shadow(self._memory, self._trials, sound=True), addresses, saturated)
        suspect = self.suspects[cause]
        suspect.addresses, suspect.count = addresses, suspect.count + 1
        suspect.shadow.doubt(addresses)
        return True

    def _where(self, test: Callable[[Array], Array], addresses: Array, type_name: str) -> Array:
        """Those of these bytes whose element is a float that passes the test."""
        dtype = as_dtype(type_name or "uint8")
        if not dtype.is_float():
            return addresses[:0]
        values = self._memory.ub[: len(self._memory.ub) // dtype.size * dtype.size].view(dtype.dtype)
        with np.errstate(all="ignore"):
            found: Array = addresses[test(values[addresses // dtype.size])]
        return found

    def _written(self, test: Callable[[Array], Array], flow: Flow) -> Array:
        """The same, among the bytes that an instruction has written."""
        dtype, found = as_dtype(flow.instruction.dtype or "uint8"), []
        for region in flow.writes:
            if region.gaps is not None or (region.start | region.stop) % dtype.size or not dtype.is_float():
                found.append(self._where(test, region.access.byte_addresses(), dtype.name))
                continue
            with np.errstate(all="ignore"):
                elements = np.flatnonzero(test(self._memory.ub[region.start : region.stop].view(dtype.dtype)))
            found.append((region.start + dtype.size * elements[:, None] + np.arange(dtype.size)).ravel())
        return np.concatenate(found)

    def _extremes(self, flow: Flow, may_saturate: bool) -> tuple[Array, bool]:
        """The written bytes that hold infinity; or, if none does, the largest number, and then True."""
        dtype, infinite = as_dtype(flow.instruction.dtype or "uint8"), self._written(np.isinf, flow)
        if len(infinite) or not (may_saturate and dtype.is_float() and dtype.size < 4):
            return infinite, False
        return self._written(lambda values: np.abs(values) == ml_dtypes.finfo(dtype.dtype).max, flow), True

    def _new_nans(self, flow: Flow, defined: Array, lanewise: bool) -> Array:
        """The written bytes that hold NaN, but not from undefined bytes or from the same lane of a source."""
        target, nans = flow.writes[0], self._written(np.isnan, flow)
        nans = nans[defined[nans] == SOUND]
        for source in flow.reads if lanewise and len(flow.writes) == 1 else ():
            shift = source.start - target.start
            if shift and source.stop - target.stop == shift:
                nans = self._where(lambda values: ~np.isnan(values), nans + shift, flow.instruction.dtype) - shift
        return nans

    def _report_nan(self, cause: _Cause, flow: Flow, site: int) -> None:
        suspect = self.suspects.pop(cause)
        if self._findings.has(code="overflow"):  # the infinity came first, and has its own finding
            return
        why, fix = next(text for name, text in _NAN_CAUSES.items() if name in cause.op)
        exit_ = f"{PIPE_NAMES[flow.instruction.pipe]:4}  {'stores' if flow.stores else 'reads'} it"
        lines = [(cause.site, f"V     gives NaN, which lands in {_describe(suspect.addresses)}"), (site, exit_)]
        headline = f"the {cause.op} makes NaN, from {why}, and it reaches the {noun(flow.instruction)}"
        self._findings.add("nan", "warning", headline, lines, core=self._core, fix=fix, key=cause, count=suspect.count)

    def _report(self, cause: _Cause, vanished: bool = False) -> None:
        """``vanished`` says that all which it led to is finite."""
        suspect, dtype = self.suspects.pop(cause), as_dtype(cause.dtype)
        meant = vanished and cause.op == "exp" and dtype is float32  # a sigmoid is right with 1 / (1 + inf)
        largest, addresses = f"{float(ml_dtypes.finfo(dtype.dtype).max):g}", suspect.addresses
        result = f"±{largest}" if suspect.saturated else "inf"
        where = _describe(addresses) if len(addresses) else ""
        if cause.op in _POLES:
            fix = "keep the operand away from zero"
        elif dtype is float16:
            fix = "keep this step in float32, or scale the values down first"
        else:
            fix = "scale or clamp the values first"
        mode = "saturating" if suspect.saturated else "inf/NaN, not saturating"
        self._findings.add(
            "overflow",
            "note" if meant else "warning",
            f"the {cause.op} overflows {dtype.name}: finite values become {result}",
            [(cause.site, f"V     gives {result} in {where or 'a register'}")],
            core=self._core,
            fix="nothing, if it is only divided by: what is stored is finite" if meant else fix,
            detail=f"the mode is {mode}; the largest {dtype.name} is {largest}",
            key=(cause, "meant") if meant else cause,
            count=suspect.count,
        )


def _describe(addresses: Array) -> str:
    return describe(int(addresses.min()), int(addresses.max()) + 1, len(addresses))
