"""Flags in global memory. A core that polls one is ordered after the core that wrote it, and the two do not race.

One read of a flag looks just like a read that forgot to synchronise. So a line counts as polling only when its source
is a wait, when it has been seen to read an address again until another core wrote it, or when it is a scalar atomic.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

from aicore_sim.checks.clocks import Clock, gathered, seen_from
from aicore_sim.checks.waiting_loops import waits
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.sites import Sites

FLAG_BYTES: Final = 128  # the longest write that may be a flag
POLL_BYTES: Final = 4096  # the longest read that may poll: a cache line for each of 64 cores

_REMEMBERED = 1 << 13  # blocks that hold a flag, and reads of each core; the oldest are forgotten


@dataclass(slots=True)
class _Flag:
    start: int
    stop: int
    stamp: int = 0
    writers: dict[int, Clock] = field(default_factory=dict)  # what each knew to be complete
    taken: dict[int, int] = field(default_factory=dict)  # for each reader, the stamp that it last saw


class Polling:
    def __init__(self, cores: int, sites: Sites) -> None:
        self._cores = cores
        self._sites = sites
        self._flags: dict[int, dict[int, _Flag]] = {}  # by block, then by first byte
        self.allocations: set[int] = set()  # those that may hold a flag
        self._reads: list[dict[tuple[int, int], int]] = [{} for _ in range(cores)]  # since the core last wrote
        self._waits: dict[int, bool | None] = {}
        self.polling_sites: set[int] = set()
        self.polled: set[tuple[int, int]] = set()  # the byte ranges that served as flags

    def write(self, core: int, start: int, stop: int, stamp: int, clock: Clock, atomic: bool) -> None:
        self._reads[core].clear()
        if stop - start > FLAG_BYTES:
            return
        self.allocations.add(start >> ALLOCATION_SHIFT)
        if len(self._flags) > 2 * _REMEMBERED:
            self._flags = dict(list(self._flags.items())[-_REMEMBERED:])
        flags = self._flags[start // BLOCK] = self._flags.pop(start // BLOCK, {})
        if not (atomic and start in flags):
            flags[start] = _Flag(start, stop)
        flags[start].stamp = stamp
        flags[start].writers[core] = clock

    def read(self, core: int, start: int, stop: int, stamp: int, site: int, atomic: bool) -> Clock | None:
        """What the reader learns, if it is polling and finds a new flag."""
        reads = self._reads[core]
        if len(reads) > _REMEMBERED:
            reads.clear()
        previous, reads[site, start] = reads.get((site, start), stamp), stamp
        if start >> ALLOCATION_SHIFT not in self.allocations:
            return None
        news = [
            flag
            for block in range((start - FLAG_BYTES) // BLOCK, (stop - 1) // BLOCK + 1)
            if block in self._flags
            for flag in self._flags[block].values()
            if flag.start < stop and start < flag.stop and flag.taken.get(core) != flag.stamp
            if len(flag.writers) > 1 or core not in flag.writers
        ]
        if not news:
            return None
        if site not in self.polling_sites:
            if not (atomic or self._polls(site, any(flag.stamp > previous for flag in news))):
                return None
            self.polling_sites.add(site)
        for flag in news:
            flag.taken[core] = flag.stamp
            self.polled.add((flag.start, flag.stop))
        return seen_from(core, gathered((writer for flag in news for writer in flag.writers.items()), self._cores))

    def _polls(self, site: int, seen_to_change: bool) -> bool:
        if site not in self._waits:
            file, line = self._sites.locations[site]
            self._waits[site] = waits(self._sites.source(file), line)
        verdict = self._waits[site]
        return seen_to_change if verdict is None else verdict
