"""What can be wrong with a VF call, races aside: its addresses, and its use of registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import UB, pieces
from aicore_sim.isa.reg.execute import Touched
from aicore_sim.isa.reg.function import NO_VALUE, Step
from aicore_sim.isa.reg.routine import Routine, Spans
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg.layout import Extents
from aicore_sim.record.finding import Severity

_MASK_REGISTERS = 8


class Fault(NamedTuple):
    """A finding that does not stop the kernel. It is counted at each call."""

    code: str
    severity: Severity
    headline: str
    site: int
    fix: str
    remark: str = ""
    also: Sequence[tuple[int, str]] = ()

    def report(self, core: Core) -> None:
        code, severity, headline, site, fix, remark, also = self
        core.report(code, severity, headline, remark=remark, fix=fix, site=site, also=also)


def fail_at(core: Core, site: int, code: str, headline: str, *, remark: str = "", fix: str = "") -> NoReturn:
    """Stop the launch, naming a line inside the VF, and then the line that called it."""
    caller, core.pinned_site = core.site(), site
    core.fail(code, headline, remark=remark, fix=fix, also=[(caller, "the function's call")] * (caller != site))


def register_faults(core: Core, routine: Routine) -> list[Fault]:
    faults = [
        Fault(
            "undefined",
            "warning",
            f"{routine.steps[number].op} uses a register that nothing has written, and the result is stored",
            routine.steps[number].site,
            "fill the register first, with a load, Duplicate or CreateMask",
        )
        for number in sorted(routine.unset)
    ]
    for step, executed in zip(routine.steps, routine.executions, strict=True):
        if step.op == "load_unalign" and (routine.sources[executed, 0] == NO_VALUE).any():
            headline = "load_unalign takes its first bytes from an unaligned-access register that holds none"
            faults.append(Fault("undefined", "error", headline, step.site, "call LoadUnAlignPre at this address first"))
        if step.op == "store_unalign" and not 0 <= min(sizes := routine.counts[executed]) <= max(sizes) <= step.size:
            headline = (
                f"store_unalign is given a count outside 0 to {step.size} bytes, which is what its register holds"
            )
            faults.append(Fault("bounds", "error", headline, step.site, "store at most one register at a time"))
    for kind, name, limit in (("v", "vector", int(core.chip["vf.registers"])), ("m", "mask", _MASK_REGISTERS)):
        if (live := routine.most_live(kind)) > limit:
            headline = f"this register function keeps {live} {name} registers alive, of {limit}: the rest spill to UB"
            faults.append(Fault("capacity", "note", headline, core.site(), "split the function, or unroll less"))
    return faults


class Alignment:
    """Checks a call's addresses from its bases alone."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._rules = [
            (number, transfer.alignment, bool((routine.offsets[routine.executions[number]] % transfer.alignment).any()))
            for number, transfer in routine.transfers.items()
        ]

    def check(self, core: Core, bases: Sequence[int]) -> None:
        for number, alignment, drifts in self._rules:
            if drifts or bases[number] % alignment:
                step = self._routine.steps[number]
                addresses = self._routine.offsets[self._routine.executions[number]] + bases[number]
                trip = int(np.flatnonzero(addresses % alignment)[0])
                other = {"load_align": "LoadUnAlign", "store_align": "StoreUnAlign"}.get(step.op)
                fail_at(
                    core,
                    step.site,
                    "alignment",
                    f"{step.op} needs an address that is a multiple of {alignment} bytes",
                    remark=f"UB {int(addresses[trip]):#x}, on trip {trip}",
                    fix=f"align the address to {alignment} bytes" + (f", or use {other}" if other else ""),
                )


def odd_tables(routine: Routine, bases: Sequence[int]) -> list[Fault]:
    """The manual wants a gather's table aligned to a block, but the vendor's operators start at any element."""
    return [
        Fault(
            "alignment",
            "note",
            f"the manual asks for a {step.op} to start at a multiple of {BLOCK} bytes, though operators do without",
            step.site,
            "add the offset to the indices instead",
        )
        for number, step in enumerate(routine.steps)
        if step.op in ("gather", "scatter")
        and ((routine.offsets[routine.executions[number]] + bases[number]) % BLOCK).any()
    ]


def check_block_indices(core: Core, step: Step, addresses: Array, enabled: Array) -> None:
    if step.op == "gather_b" and len(odd := addresses[enabled[:, 0] & (addresses % BLOCK != 0)]):
        headline, fix = "gather_b has an index that is no multiple of 32", "give the byte offsets of whole blocks"
        fail_at(core, step.site, "alignment", headline, remark=f"UB {int(odd[0]):#x}", fix=fix)


def stray_lanes(core: Core, routine: Routine, log: Sequence[Touched]) -> list[Fault]:
    """A gather reads for every lane that is on, whether or not anything uses the result."""
    found: dict[int, Fault] = {}
    for executed, addresses, enabled in log:
        number = int(routine.order[executed[0]])
        step, stray = routine.steps[number], enabled[:, 0] & (addresses + enabled.shape[1] > core.chip.ub_size)
        if step.unit == "load" and number not in found and stray.any():
            first = int(stray.argmax())
            row, lane = divmod(first, len(stray) // len(executed))
            headline = f"{step.op} leaves the unified buffer, in lanes that are on though their results go unused"
            remark = f"UB {int(addresses[first]):#x}, in lane {lane} on trip {routine.rank[executed[row]]}"
            fix = "give it a mask that has only the lanes with valid indices on"
            found[number] = Fault("bounds", "warning", headline, step.site, fix, remark)
    return list(found.values())


def bounds_faults(
    core: Core,
    routine: Routine,
    spans: Mapping[int, Spans],
    reach: Extents,
    bases: Sequence[int],
    limits: Sequence[int] | None,
) -> list[Fault]:
    """`limits` is the end of each step's tensor. A raw pointer has none, and is held to the buffer that it is in."""
    faults = []
    for number, (low, high) in reach.items():
        step, start, stop = routine.steps[number], bases[number] + low, bases[number] + high
        if start < 0 or stop > core.chip.ub_size:
            headline = _headline(step, f"outside the unified buffer, which has {core.chip.ub_size} bytes")
            fail_at(core, step.site, "bounds", headline, remark=_remark(start, stop), fix=_bounds_fix(step))
        if limits is None:
            dense = step.block_stride == 1 and not routine.transfers[number].indexed
            limit = _buffer_limit(core, spans[number].shifted(bases[number]), start, stop, dense)
        else:
            limit = limits[number]
        if stop > limit:
            # Whether a loaded lane matters is judged without the data, so a load is only suspect. So is a raw
            # pointer's store into bytes that no buffer holds: the kernel may keep scratch there.
            harms = step.unit.endswith("store") and (limits is not None or _is_claimed(core, limit, stop))
            severity: Severity = "error" if harms else "warning"
            headline = _headline(step, f"{stop - limit} bytes past the end of its tensor")
            faults.append(Fault("bounds", severity, headline, step.site, _bounds_fix(step), _remark(start, stop)))
    return faults


def _buffer_limit(core: Core, spans: Spans, start: int, stop: int, dense: bool) -> int:
    """The end of a buffer that a contiguous run of these bytes leaves. One step may visit several buffers in turn.

    Each execution of a `dense` step is one run, even if only every other element of it matters.
    """
    if stop <= _buffer_end(core, start):
        return stop
    if dense:
        firsts = np.flatnonzero(np.diff(spans.executed, prepend=-1))
        spans = Spans(spans.executed[firsts], spans.start[firsts], np.maximum.reduceat(spans.stop, firsts))
    gaps = pieces(UB, False, spans.start, spans.stop - spans.start).spans
    for low, high in [(start, stop)] if gaps is None else (gaps + start).tolist():
        if high > (end := _buffer_end(core, low)):
            return end
    return stop


def _buffer_end(core: Core, address: int) -> int:
    ends = [
        buffer.start + ((address - buffer.start) // buffer.size + 1) * buffer.size
        for buffer in core.buffers.values()
        if buffer.start <= address < buffer.start + buffer.size * buffer.count
    ]
    return -(-max(ends, default=core.chip.ub_size) // BLOCK) * BLOCK


def _is_claimed(core: Core, start: int, stop: int) -> bool:
    return any(first < stop and start < first + size for first, size in core.buffers)


def _headline(step: Step, where: str) -> str:
    if step.unit.endswith("store"):
        return f"{step.op} writes {where}"
    return f"{step.op} reads {where}, and the function uses those lanes"


def _remark(start: int, stop: int) -> str:
    return f"UB {start:#x}..{stop - 1:#x}"


def _bounds_fix(step: Step) -> str:
    if step.op in ("gather", "gather_b", "scatter"):
        return "keep the indices within the tensor, or mask those lanes off"
    return "check the trip count and the distribution, and mask the tail with UpdateMask"
