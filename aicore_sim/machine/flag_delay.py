"""Keep a core that polls global memory waiting until the flag's copy has landed.

A copy takes effect when it is issued, long before it ends. A core that reads such a flag early would in truth have gone
on polling, so its scalar unit is held for that time.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any, Protocol

from aicore_sim.checks.polling import FLAG_BYTES, POLL_BYTES
from aicore_sim.isa.instruction import COMPUTE, GM, TRANSFER, Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import ScalarWork

_REMEMBERED = 16  # flags of each core in each allocation
_LOOK_AGAIN = 128  # cycles, while the copy has not started and its end is unknown


class Issuer(Protocol):
    """The stream of a running core."""

    start: array[int]
    end: array[int]

    def issue_row(self, instruction: Instruction, address: int, site: int, value: Any) -> Any: ...

    def catch_up(self) -> int: ...


class _Sizes(dict[Instruction, int]):
    """The bytes of flag that each template may copy out (positive) or poll (negative)."""

    def __missing__(self, instruction: Instruction) -> int:
        size = 0
        for access in instruction.accesses:
            if access.space == GM and access.moving and not access.start:
                if access.write and instruction.kind == TRANSFER and access.stop <= FLAG_BYTES:
                    size = access.stop
                elif not access.write and access.stop <= POLL_BYTES:
                    size = -access.stop
        self[instruction] = size
        return size


class FlagDelay:
    def __init__(self, streams: Sequence[Issuer]) -> None:
        self._streams = streams
        self._flags: dict[int, dict[int, list[tuple[int, int, int]]]] = {}  # by allocation and core: start, stop, row
        self._poll = Instruction("poll", S, COMPUTE, ScalarWork("delay"))
        self.sizes = _Sizes()

    def stored(self, core: int, row: int, start: int, stop: int) -> None:
        flags = self._flags.setdefault(start >> ALLOCATION_SHIFT, {}).setdefault(core, [])
        flags.append((start, stop, row))
        del flags[:-_REMEMBERED]

    def synchronised(self, core: int) -> None:
        """The core has told the others by other means, and the engine times that itself."""
        for writers in self._flags.values():
            writers.pop(core, None)

    def polled(self, core: int, start: int, stop: int, site: int) -> None:
        writers = self._flags.get(start >> ALLOCATION_SHIFT)
        if not writers:
            return
        seen = [
            (self._streams[writer], row)
            for writer, flags in writers.items()
            if writer != core and min(flags)[0] < stop and start < max(flags)[0] + FLAG_BYTES
            for first, last, row in flags
            if first < stop and start < last
        ]
        reader = self._streams[core]
        while seen:
            now = reader.catch_up()
            ends = [stream.end[row] if row < len(stream.end) else -1 for stream, row in seen]
            cycles = _LOOK_AGAIN if min(ends) < 0 else max(ends) - now
            if cycles <= 0:
                return
            reader.issue_row(self._poll, cycles, site, None)
