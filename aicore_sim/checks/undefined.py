"""Follow bytes that were never written, and report them once they reach global memory or the scalar unit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from aicore_sim.checks.flow import Flow, Outcome, Region, Trials
from aicore_sim.checks.reach import describe, placed
from aicore_sim.checks.shadow import Shadow
from aicore_sim.checks.wording import noun
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import GM, PIPE_NAMES, Instruction
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.finding import FindingLog, Severity

_NEVER_WRITTEN = 0


class Origin(NamedTuple):
    """The instruction that brought undefined bytes into the computation."""

    site: int
    instruction: Instruction
    filler: bool  # it wrote them as filler; otherwise it was the first to read them
    where: str


class Undefined:
    """For one core."""

    def __init__(self, core: int, memory: Memory, trials: Trials, findings: FindingLog) -> None:
        self._core = core
        self._memory = memory
        self._findings = findings
        self.shadow = Shadow(memory, trials, sound=False)
        self._origins: list[Origin | None] = [None]
        self._numbers: dict[tuple[int, Flow], int] = {}
        self._origin_of_block = np.zeros(len(memory.ub) // BLOCK + 1, np.int32)

    def step(self, flow: Flow, address: int, site: int, value: Any) -> None:
        shadow, shift = self.shadow, address if flow.moving else 0
        source = shadow.source(flow, shift)
        if source is not None and not flow.escapes:
            origin = self._origin(flow, source, site)
            self._trace(flow, shadow.spread(flow, address, value), origin)
            return
        if source is not None:
            self._report(flow, source, shift, address, site)
        shadow.write(flow, flow.filled, shift)
        filler = flow.instruction.unspecified
        if filler is not None:
            if (site, flow) not in self._numbers:
                self._add_origin(flow, site, True, describe(filler.start, filler.stop, filler.size))
            self._trace(flow, flow.filled, self._numbers[site, flow])
        elif source is None and not flow.moving:
            shadow.settled.add(flow)

    def _origin(self, flow: Flow, source: Region, site: int) -> int:
        number = int(self._origin_of_block[self.shadow.first_doubtful(source) // BLOCK])
        if number != _NEVER_WRITTEN:
            return number
        if (site, flow) not in self._numbers:
            self._add_origin(flow, site, False, _describe(self.shadow.doubtful_bytes(source)))
        return self._numbers[site, flow]

    def _add_origin(self, flow: Flow, site: int, filler: bool, where: str) -> None:
        self._numbers[site, flow] = len(self._origins)
        self._origins.append(Origin(site, flow.instruction, filler, where))

    def _trace(self, flow: Flow, outcome: Outcome, origin: int) -> None:
        for region, shadow in zip(flow.writes, outcome, strict=True):
            self._origin_of_block[region.doubtful_blocks(shadow)] = origin

    def _report(self, flow: Flow, source: Region, shift: int, address: int, site: int) -> None:
        origin = self._origins[self._origin_of_block[self.shadow.first_doubtful(source, shift) // BLOCK]]
        instruction, bad = flow.instruction, self.shadow.doubtful_bytes(source, shift)
        # DataCopy cannot move less than a block, so kernels store a short result along with the rest of its block.
        rounding = origin is None and instruction.op == "data_copy" and _only_tails(bad)
        key = ("undefined", site, origin and origin.site, rounding)
        if self._findings.repeat(key, self._core):
            return
        remark = f"{PIPE_NAMES[instruction.pipe]:4}  reads  {_describe(bad)}"
        headline = f"the {noun(instruction)} reads {len(bad)} undefined bytes"
        if flow.stores:
            target = next(placed(a, address) for a in instruction.accesses if a.space == GM and a.write)
            remark += f", storing to {self._memory.gm.describe(target.start, target.stop)}"
            headline = f"the {noun(instruction)} sends {len(bad)} undefined bytes to global memory"
        narrow = "store only the valid elements (DataCopyPad takes any length)" if flow.stores else "do not read them"
        if rounding:
            lines, headline = [(site, remark)], f"{headline}: the unwritten rest of a 32-byte block"
            fix = f"nothing, if they land in padding; otherwise {narrow}"
        elif origin is None:
            lines, headline = [(site, remark)], f"{headline}: they were never written"
            fix = f"write those bytes first, or {narrow}"
        elif origin.filler:
            lines = [(origin.site, f"{_pipe(origin):4}  leaves unspecified filler in {origin.where}"), (site, remark)]
            headline += f": they come from the filler of a {noun(origin.instruction)}"
            fix = f"pad the copy with a stated value, mask the filler out of the arithmetic, or {narrow}"
        else:
            lines = [(origin.site, f"{_pipe(origin):4}  reads  {origin.where}, never written"), (site, remark)]
            headline += ": they were computed from bytes that were never written"
            fix = f"write {origin.where} first (Duplicate fills a buffer), mask it out of the arithmetic, or {narrow}"
        severity: Severity = "note" if rounding else "error"
        self._findings.add("undefined", severity, headline, lines, core=self._core, fix=fix, key=key)


def _only_tails(addresses: Array) -> bool:
    """Whether each run of these bytes starts inside a block and ends with it."""
    ends = addresses[np.diff(addresses, append=-1) != 1] + 1
    return bool((addresses % BLOCK).all() and not (ends % BLOCK).any())


def _pipe(origin: Origin) -> str:
    return PIPE_NAMES[origin.instruction.pipe]


def _describe(addresses: Array) -> str:
    return describe(int(addresses[0]), int(addresses[-1]) + 1, len(addresses))
