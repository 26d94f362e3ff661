"""Flags in global memory. A core that polls one is ordered after the core that wrote it, and the two do not race.

One read of a flag looks just like a read that forgot to synchronise. So a line counts as polling only once it has been
seen to read an address again until another core wrote it, or when it stands in a ``while`` loop, or is a scalar atomic.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Final

from aicore_sim.checks.clocks import Clock, gathered, seen_from
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.sites import Sites

FLAG_BYTES: Final = 128  # the longest write that may be a flag
POLL_BYTES: Final = 4096  # the longest read that may poll: a cache line for each of 64 cores

_REMEMBERED = 1 << 13  # blocks that hold a flag, and reads of each core; the oldest are forgotten
_OPEN_LOOP = re.compile(r"(\}\s*)?(while\b|do\b|for\s*\(\s*;)")


@dataclass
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
        self._allocations: set[int] = set()
        self._reads: list[dict[tuple[int, int], int]] = [{} for _ in range(cores)]  # since the core last wrote
        self._in_loop: dict[int, bool] = {}
        self.polling_sites: set[int] = set()
        self.polled: set[tuple[int, int]] = set()  # the byte ranges that served as flags

    def write(self, core: int, start: int, stop: int, stamp: int, clock: Clock, atomic: bool) -> None:
        self._reads[core].clear()
        if stop - start > FLAG_BYTES:
            return
        self._allocations.add(start >> ALLOCATION_SHIFT)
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
        if start >> ALLOCATION_SHIFT not in self._allocations:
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
            if not (atomic or any(flag.stamp > previous for flag in news) or self._stands_in_open_loop(site)):
                return None
            self.polling_sites.add(site)
        for flag in news:
            flag.taken[core] = flag.stamp
            self.polled.add((flag.start, flag.stop))
        return seen_from(core, gathered((writer for flag in news for writer in flag.writers.items()), self._cores))

    def _stands_in_open_loop(self, site: int) -> bool:
        if site not in self._in_loop:
            file, number = self._sites.locations[site]
            self._in_loop[site] = _in_open_loop(self._sites.source(file).expandtabs().split("\n"), number)
        return self._in_loop[site]


def _in_open_loop(lines: list[str], number: int) -> bool:
    """Whether a loop that ends on a condition holds this line, or has the line's function as that condition.

    Nesting is judged by indentation, which serves for Python and for C++ as people lay it out.
    """
    depth, heads = 1 << 30, []
    for line in reversed(lines[:number]):
        text = line.lstrip()
        if text.strip() not in ("", "{") and not text.startswith(("#", "//")) and len(line) - len(text) < depth:
            depth = len(line) - len(text)
            heads.append(text)
    if any(_OPEN_LOOP.match(text) for text in heads):
        return True
    if any(text.startswith("for") for text in heads) and re.search(r"\bbreak\b", " ".join(lines[number - 1 :][:8])):
        return True
    names = (found[1] for text in heads[1:] if (found := re.search(r"(\w+)\(", text)))
    return any(re.search(rf"\bwhile\b.*\b{name}\(", line) for name in names for line in lines)
