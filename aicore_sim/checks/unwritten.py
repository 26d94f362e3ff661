"""Global memory that nothing has written: read or accumulated into too early, or left so in an output.

Only for memory that the simulator allocated is it known that the bytes mean nothing. For the user's own arrays, a gap
in what the kernel stores is at most a note.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from functools import lru_cache

import numpy as np

from aicore_sim.checks.flow import SOUND
from aicore_sim.checks.gm_races import Touch, Visits
from aicore_sim.checks.intervals import ATOMIC, READ, WRITE, Shapes, union
from aicore_sim.checks.wording import noun
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import PIPE_NAMES, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK, GlobalMemory, Memory, is_workspace
from aicore_sim.record.finding import FindingLog, Severity


class Unwritten:
    def __init__(self, gm: GlobalMemory, findings: FindingLog, touches: list[Touch]) -> None:
        self._gm = gm
        self._findings = findings
        self._touches = touches
        self.watched = set(gm.fresh)  # the allocations that may hold unwritten bytes
        # Only an allocation that is read needs a shadow, so its stores wait here as offsets and touches.
        self._stores: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._shadows: dict[int, bytearray] = {}
        self._offsets = lru_cache(64)(
            lambda touch: touches[touch].access.byte_addresses() - touches[touch].access.start
        )

    def access(self, core: int, touch: Touch, start: int, site: int) -> str:
        """To a watched allocation. For a load that brings unwritten bytes into UB, say which they are."""
        number, offset, unwritten = start >> ALLOCATION_SHIFT, start & OFFSET_MASK, ""
        if touch.mode != WRITE:
            unwritten = self._unwritten(number, offset, touch)
            if unwritten and (touch.mode == ATOMIC or touch.instruction.pipe == S):
                self._report_early(core, touch, site, unwritten)
                unwritten = ""
        if touch.mode != READ:
            self._stores[number].extend((offset, touch.number))
        return unwritten

    def destinations(self, touch: Touch, start: int, address: int, ub_size: int) -> Array:
        """Where a load puts its unwritten bytes. It is tried on the shadow, and on the shadow's inverse."""
        gm, effect = self._with_shadow(start >> ALLOCATION_SHIFT), touch.instruction.effect
        assert effect is not None
        window = gm.view(start, touch.access.stop - touch.access.start)
        plain, inverse = np.zeros((2, ub_size), np.uint8)
        for ub in (plain, inverse):
            effect(Memory(ub, gm), address, 0)
            window ^= SOUND
        return np.flatnonzero(inverse > plain)

    def park(self, touch: Touch, start: int, address: int, ub_shadow: Array) -> None:
        """A store takes undefined bytes to the workspace, where they count as unwritten. It is tried on the shadows."""
        assert touch.instruction.effect is not None
        self.watched.add(start >> ALLOCATION_SHIFT)
        touch.instruction.effect(Memory(ub_shadow, self._with_shadow(start >> ALLOCATION_SHIFT)), address, 0)

    def _with_shadow(self, number: int) -> GlobalMemory:
        gm = GlobalMemory()
        gm.allocations = list(self._gm.allocations)
        gm.allocations[number] = np.frombuffer(self._shadow(number), np.uint8)
        return gm

    def finish(self, visits: Visits) -> None:
        if self._findings.has(severity="error"):  # a kernel that stopped, or one whose gaps have a known cause
            return
        allocation = visits.start >> ALLOCATION_SHIFT
        is_store = np.array([touch.mode != READ for touch in self._touches], bool)[visits.touch]
        written, read = (set(np.unique(allocation[rows]).tolist()) for rows in (is_store, ~is_store))
        inputs = {len(data) for number, data in enumerate(self._gm.allocations) if number in read}
        shapes = Shapes([touch.access for touch in self._touches]) if written else None
        for number, data in enumerate(self._gm.allocations):
            if shapes is not None and number in written:
                if number in self._gm.results or (number not in read and not is_workspace(self._gm.names[number])):
                    stores = Visits(*(column[is_store & (allocation == number)] for column in visits))
                    self._find_gaps(number, stores, shapes, inputs)
            elif number in self._gm.results and len(data):
                headline = f"no core writes the output {self._gm.names[number]}"
                is_spare = number in self._gm.spare
                fix = "nothing, if these inputs and attributes switch it off" if is_spare else "store it"
                severity: Severity = "note" if is_spare else "warning"
                self._findings.add("unwritten", severity, headline, [], core=0, fix=fix, key=headline)

    def _unwritten(self, number: int, offset: int, touch: Touch) -> str:
        shadow, access = self._shadow(number), touch.access
        first = shadow.find(0, offset, offset + access.stop - access.start)
        last = shadow.rfind(0, offset, offset + access.stop - access.start) if first >= 0 else -1
        if first >= 0 and access.spans is not None:
            touched = self._touched(shadow, offset, touch.number)
            touched = touched[np.frombuffer(shadow, np.uint8)[touched] == 0]
            first, last = (int(touched[0]), int(touched[-1])) if len(touched) else (-1, -1)
        base = number << ALLOCATION_SHIFT
        return self._gm.describe(base + first, base + last + 1) if first >= 0 else ""

    def _touched(self, shadow: bytearray, offset: int, touch: int) -> Array:
        touched: Array = offset + self._offsets(touch)
        return touched[: np.searchsorted(touched, len(shadow))]  # the rest is the allocator's padding

    def _shadow(self, number: int) -> bytearray:
        if number not in self._shadows:
            self._shadows[number] = bytearray([0 if number in self._gm.fresh else SOUND]) * len(
                self._gm.allocations[number]
            )
        shadow, stores = self._shadows[number], self._stores.pop(number, ())
        for offset, touch in zip(stores[::2], stores[1::2], strict=True):
            access, marks = self._touches[touch].access, np.frombuffer(shadow, np.uint8)
            if access.spans is None:
                marks[offset : offset + access.stop - access.start] = SOUND
            else:
                marks[self._touched(shadow, offset, touch)] = SOUND
        return shadow

    def _report_early(self, core: int, touch: Touch, site: int, where: str) -> None:
        what, pipe = noun(touch.instruction), PIPE_NAMES[touch.instruction.pipe]
        if touch.mode == ATOMIC:
            severity: Severity = "error"
            headline = f"the {what} accumulates into memory that nothing has written, so its old bytes count"
            fix = "clear it first, on the host, or with InitGlobalMemory and then SyncAll"
        else:
            severity, headline = "warning", f"the {what} reads global memory that nothing has written"
            fix = "write it first, on the host or in the kernel"
        self._findings.add("undefined", severity, headline, [(site, f"{pipe:4}  {where}")], core=core, fix=fix)

    def _find_gaps(self, number: int, stores: Visits, shapes: Shapes, inputs: set[int]) -> None:
        size, offsets = len(self._gm.allocations[number]), stores.start & OFFSET_MASK
        begins, ends = (np.minimum(edges, size) for edges in union(offsets, stores.touch, shapes))
        written = int((ends - begins).sum())
        if written == size:
            return
        plain = np.array([touch.access.size * (touch.mode == WRITE) for touch in self._touches])
        repeated = int(plain[stores.touch].sum()) - written
        # A program's own aclrtMalloc is often larger than its kernel needs.
        signs = (number in self._gm.fresh) + _looks_unfinished(size, written, repeated, inputs)
        known = number in self._gm.results or signs == 2
        if not (known or signs):
            return
        start, stop = (0, int(begins[0])) if begins[0] else (int(ends[0]), int(np.append(begins, size)[1]))
        # The line to look at is the store that borders on the first gap.
        edges = offsets + shapes.lengths[stores.touch] if start else offsets
        _, touch, site, core = (int(column[np.abs(edges - (start or stop)).argmin()]) for column in stores)
        name, element = self._gm.names[number], as_dtype(self._touches[touch].instruction.dtype or "uint8").size
        detail = f"the first gap is elements {start // element}..{(stop - 1) // element} of {size // element}"
        detail += f"; {repeated} bytes are stored over others" * (repeated > 0)
        fix = "check that the offset advances" if repeated > 0 else "check the tail, and each core's offset and count"
        self._findings.add(
            "unwritten",
            "warning" if known else "note",
            f"{size - written} of the {size} bytes of {name} ({100 * (size - written) / size:.3g}%) are never written",
            [(site, f"core {core} stores next to the first gap")],
            core=core,
            fix=fix if known else f"nothing, if {name} is meant to have that gap; otherwise {fix}",
            detail=detail,
            key=("unwritten", number),
        )


def _looks_unfinished(size: int, written: int, repeated: int, inputs: set[int]) -> bool:
    """Updating part of an array is ordinary. Not so storing over one's own results by about as much as is missing, or
    stopping a little short in an array that is as long as one of the inputs, in elements of some size."""
    matched = any(size * ratio in inputs for ratio in (0.25, 0.5, 1, 2, 4))
    return 2 * repeated >= size - written or (matched and 4 * written > 3 * size)
