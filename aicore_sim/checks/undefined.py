"""Follow bytes that hold nothing meaningful, and report them once they reach global memory or the scalar unit."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.checks.flow import Flow, Outcome, Region, Trials
from aicore_sim.checks.reach import block_numbers, describe, placed
from aicore_sim.checks.shadow import Shadow
from aicore_sim.checks.wording import noun, site_of
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import GM, PIPE_NAMES, Instruction
from aicore_sim.isa.memory import Memory, is_workspace
from aicore_sim.isa.work import BLOCK, Transfer
from aicore_sim.record.finding import FindingLog, Severity


class Kind(enum.Enum):
    """Why bytes are undefined, as a finding says it."""

    NEVER_WRITTEN = "never written"
    STALE = "left over from the buffer's last use"
    KEPT = "kept from the buffer's last use"  # whole, and probably on purpose
    FILLER = "the filler of a load"
    GLOBAL = "global memory that nothing has written"


# On the chip a queue's buffer does keep its bytes, which a kernel may count on although the manual forbids it.
_SEVERITIES: dict[Kind, Severity] = {Kind.STALE: "warning", Kind.KEPT: "note"}


class Line(NamedTuple):
    site: int
    remark: str


class Origin(NamedTuple):
    """Where undefined bytes came from."""

    kind: Kind
    lines: tuple[Line, ...] = ()  # the line at fault first
    where: str = ""  # the bytes, once an instruction has brought them into the computation
    short: Line | None = None  # the instruction whose writing stopped where they start


ShortWriter = Callable[[int], tuple[Instruction, int] | None]


class Undefined:
    """For one core."""

    def __init__(
        self, core: int, memory: Memory, trials: Trials, findings: FindingLog, short_writer: ShortWriter
    ) -> None:
        """``short_writer`` gives the latest instruction whose writing stopped at an address, and its site."""
        self._core = core
        self._memory = memory
        self._findings = findings
        self._short_writer = short_writer
        self.shadow = Shadow(memory, trials, sound=False)
        self._origins = [Origin(Kind.NEVER_WRITTEN)]
        self._numbers: dict[Hashable, int] = {}
        self._origin_of_block = np.zeros(len(memory.ub) // BLOCK + 1, np.int32)
        self.parked = False  # the current row stores undefined bytes to the workspace
        # A bit for each block that is stale, but not yet so in the shadow. Most are overwritten before it matters.
        self.stale = 0
        # By a queue buffer's end: its blocks, who last took it, and whether it is its queue's only one.
        self._retaken: dict[int, tuple[int, int, bool]] = {}

    def retaken(self, site: int, blocks: int, is_only: bool) -> None:
        """A queue hands out the buffer with these blocks again."""
        self.stale |= blocks
        self._retaken[blocks.bit_length()] = blocks, site, is_only

    def forget(self) -> None:
        """Drop what is kept for each template, and the origins that no block has any more."""
        kept, self._origin_of_block[:] = np.unique(np.append(self._origin_of_block[:-1], 0), return_inverse=True)
        self._origins = [self._origins[number] for number in kept]
        self._numbers.clear()
        self.shadow.settled.clear()

    def meet_stale(self, flow: Flow, address: int) -> None:
        """Put the stale blocks that this instruction touches into the shadow, unless it replaces them."""
        blocks = self.stale & (1 << address // BLOCK if flow.moving else flow.blocks)
        if not blocks:
            return
        stale, self.stale = self.stale, self.stale ^ blocks
        blocks &= ~flow.replaced_blocks
        for buffer, site, is_only in reversed(self._retaken.values()) if blocks else ():
            if doubted := blocks & buffer:
                kind = Kind.STALE
                if is_only and stale & buffer == buffer and _reads(flow, address, buffer):
                    kind, doubted = Kind.KEPT, buffer
                    self.stale &= ~buffer
                numbers = self.shadow.doubt_blocks(block_numbers(doubted))
                if (site, kind) not in self._numbers:
                    self._add(
                        (site, kind), Origin(kind, (Line(site, "      takes it, and its bytes are then undefined"),))
                    )
                self._origin_of_block[numbers] = self._numbers[site, kind]
                blocks &= ~buffer

    def step(self, flow: Flow, address: int, site: int, value: Any) -> None:
        shadow, shift = self.shadow, address if flow.moving else 0
        source = shadow.source(flow, shift)
        if source is not None and not flow.escapes:
            origin = self._first_read(flow, source, site)
            self._trace(flow, shadow.spread(flow, address, value), origin)
            return
        if source is not None:
            self._report(flow, source, shift, address, site)
        shadow.write(flow, flow.filled, shift)
        filler = flow.instruction.unspecified
        if filler is not None:
            if (site, flow) not in self._numbers:
                where = describe(filler.start, filler.stop, filler.size)
                line = _line(flow.instruction, site, f"leaves unspecified filler in {where}")
                self._add((site, flow), Origin(Kind.FILLER, (line,), where))
            self._trace(flow, flow.filled, self._numbers[site, flow])
        elif source is None and not flow.moving:
            shadow.settled.add(flow)

    def loaded(self, instruction: Instruction, site: int, addresses: Array, source: str) -> None:
        """A load has put bytes at these addresses from ``source``, global memory that nothing has written."""
        if (site, Kind.GLOBAL) not in self._numbers:
            line = _line(instruction, site, f"reads  {source}, never written")
            self._add((site, Kind.GLOBAL), Origin(Kind.GLOBAL, (line,), source))
        self.shadow.doubt(addresses)
        self._origin_of_block[addresses // BLOCK] = self._numbers[site, Kind.GLOBAL]

    def _add(self, key: Hashable, origin: Origin) -> None:
        self._numbers[key] = len(self._origins)
        self._origins.append(origin)

    def _first_read(self, flow: Flow, source: Region, site: int) -> int:
        number = int(self._origin_of_block[self.shadow.first_doubtful(source) // BLOCK])
        origin = self._origins[number]
        if origin.where:
            return number
        if (site, flow, number) not in self._numbers:
            bad = self.shadow.doubtful_bytes(source)
            reader = site_of(flow.instruction, site, int(bad[0]), int(bad[0]) + 1, write=False)
            line = _line(flow.instruction, reader, f"reads  {_describe(bad)}, {origin.kind.value}")
            short = self._stopped_short(bad, source.start)
            self._add((site, flow, number), Origin(origin.kind, (line, *origin.lines), _describe(bad), short))
        return self._numbers[site, flow, number]

    def _stopped_short(self, bad: Array, start: int) -> Line | None:
        """What ends where an operand starts is only its neighbour."""
        first = int(bad[0])
        if first == start or (writer := self._short_writer(first)) is None:
            return None
        instruction, site = writer
        step = site_of(instruction, site, first - 1, first, write=True)
        return _line(instruction, step, f"stops writing at UB {first:#x}: check its count")

    def _trace(self, flow: Flow, outcome: Outcome, origin: int) -> None:
        for region, shadow in zip(flow.writes, outcome, strict=True):
            self._origin_of_block[region.doubtful_blocks(shadow)] = origin

    def _report(self, flow: Flow, source: Region, shift: int, address: int, site: int) -> None:
        origin = self._origins[self._origin_of_block[self.shadow.first_doubtful(source, shift) // BLOCK]]
        instruction, bad, gm = flow.instruction, self.shadow.doubtful_bytes(source, shift), self._memory.gm
        target = next((placed(a, address) for a in instruction.accesses if a.space == GM and a.write), None)
        is_plain_copy = isinstance(instruction.work, Transfer) and not instruction.work.atomic
        self.parked = bool(target and is_plain_copy and is_workspace(gm.names[gm.locate(target.start)[0]]))
        # DataCopy cannot move less than a block, so kernels store a short result along with the rest of its block.
        rounding = not origin.where and instruction.op == "data_copy" and _only_tails(bad)
        # A word of comparison results is read whole, and the kernel's own code then picks the bits that it wants.
        in_part = target is None and _is_integer(instruction) and self.shadow.has_sound_bits(source, shift)
        key = ("undefined", site, origin.lines[0].site if origin.where else None, rounding, self.parked, in_part)
        if self._findings.repeat(key, self._core):
            return
        remark, headline = f"reads  {_describe(bad)}", f"the {noun(instruction)} reads {len(bad)} undefined bytes"
        narrow = "do not read them"
        if target is not None:
            remark += f", storing to {gm.describe(target.start, target.stop)}"
            headline = f"the {noun(instruction)} sends {len(bad)} undefined bytes to global memory"
            narrow = "store only the valid elements (DataCopyPad takes any length)"
        own, (cause, fix) = _line(instruction, site, remark), _explain(origin, narrow)
        severity = _SEVERITIES.get(origin.kind, "error")
        detail = ""
        if rounding:
            severity, lines, cause = "note", [own], "the unwritten rest of a 32-byte block"
            fix = f"nothing, if they land in padding; otherwise {narrow}"
        elif origin.where:
            lines = [*origin.lines, own]
            if origin.short:
                detail = (
                    f"they start where {self._findings.sites.label(origin.short.site)} stopped writing: check its count"
                )
        else:
            lines = [*filter(None, [self._stopped_short(bad, source.start + shift)]), own, *origin.lines]
        if self.parked:
            severity, fix = "note", "nothing: they are followed through the workspace, and reported if they are used"
        elif in_part:
            severity, fix = "note", f"nothing, if the kernel uses only the other bits; otherwise {fix}"
        self._findings.add(
            "undefined", severity, f"{headline}: {cause}", lines, core=self._core, fix=fix, detail=detail, key=key
        )


def _reads(flow: Flow, address: int, blocks: int) -> bool:
    shift = address if flow.moving else 0
    return any(blocks >> (region.start + shift) // BLOCK & 1 for region in flow.reads)


def _is_integer(instruction: Instruction) -> bool:
    return bool(instruction.dtype) and not as_dtype(instruction.dtype).is_float()


def _explain(origin: Origin, narrow: str) -> tuple[str, str]:
    """The cause and the fix."""
    why = origin.kind.value
    if origin.kind is Kind.KEPT:
        return f"they come from bytes that were {why}", "nothing, if that is meant; a TBuf would promise to keep them"
    if origin.kind is Kind.FILLER:
        fix = f"pad the copy with a stated value, mask the filler out of the arithmetic, or {narrow}"
        return f"they come from {why}", fix
    if origin.kind is Kind.GLOBAL:
        return f"they come from {why}", f"write {origin.where} first, on the host or in the kernel, or load less"
    if not origin.where:
        return f"they were {why}", f"write those bytes first, or {narrow}"
    fix = f"write {origin.where} first (Duplicate fills a buffer), mask it out of the arithmetic, or {narrow}"
    return f"they were computed from bytes that were {why}", fix


def _only_tails(addresses: Array) -> bool:
    """Whether each run of these bytes starts inside a block and ends with it."""
    ends = addresses[np.diff(addresses, append=-1) != 1] + 1
    return bool((addresses % BLOCK).all() and not (ends % BLOCK).any())


def _line(instruction: Instruction, site: int, text: str) -> Line:
    return Line(site, f"{PIPE_NAMES[instruction.pipe]:4}  {text}")


def _describe(addresses: Array) -> str:
    return describe(int(addresses[0]), int(addresses[-1]) + 1, len(addresses))
