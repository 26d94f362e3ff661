"""The scalar unit's data cache, which nothing keeps coherent with global memory.

A scalar store stays in its core's cache until the line is cleaned, and a scalar load keeps seeing the line as it was
when first fetched. The simulator's values are always current, so both faults show only as findings. Accesses that
nothing orders are left to the race check.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from aicore_sim.checks.clocks import LANE_OF_PIPE, Clock, has_finished
from aicore_sim.checks.gm_races import Touch
from aicore_sim.checks.intervals import READ, WRITE
from aicore_sim.checks.reach import meets
from aicore_sim.checks.wording import noun
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import PIPE_NAMES, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, GlobalMemory
from aicore_sim.record.finding import FindingLog


class Visit(NamedTuple):
    """One access to global memory."""

    core: int
    stamp: int
    touch: Touch
    start: int
    site: int

    @property
    def stop(self) -> int:
        return self.start + self.touch.access.stop - self.touch.access.start

    def meets(self, scalar: Visit) -> bool:
        return meets(self.touch.access, scalar.start - self.start, scalar.stop - self.start)


class _LateClean(NamedTuple):
    """Scalar stores that were cleaned only after their core had signalled the others."""

    stores: list[Visit]
    signalled: int  # the stamp of that signal


class _Line:
    """One core's copy of a cache line."""

    __slots__ = ("fetched_at", "missed", "polled", "unclean")

    def __init__(self, site: int) -> None:
        self.fetched_at = site
        self.unclean: dict[int, Visit] = {}  # the core's scalar stores, by address
        self.missed: dict[int, Visit] = {}  # the stores that went past it, by address
        self.polled: tuple[Visit, Visit] | None = None  # an unclean store, and a read that waits for it


class Coherence:
    def __init__(self, chip: Chip, gm: GlobalMemory, findings: FindingLog, polling_sites: Container[int]) -> None:
        self._gm = gm
        self._findings = findings
        self._polling_sites = polling_sites
        self._size = int(chip["scalar.cache_line"])
        self._capacity = int(chip["scalar.cache_size"]) // self._size
        self._caches: dict[int, dict[int, _Line]] = {}  # by core, then by line, the oldest first
        self._copies: dict[int, dict[int, _Line]] = {}  # by line, then by core
        self._arrived: dict[int, int] = {}  # by core: the stamp at which it last signalled the others
        self._late: dict[int, _LateClean] = {}  # by line
        self.allocations: set[int] = set()  # those that have been in some cache

    def access(self, visit: Visit, clock: Clock) -> None:
        core, cached = visit.core, visit.touch.cached
        for holder, line in self._copies_under(visit):
            if holder == core and cached:
                continue
            if line.unclean and not (cached and visit.touch.mode == WRITE):  # two caches' stores are a race on the line
                self._meet_unclean(visit, clock, line)
            if visit.touch.mode != READ:
                line.missed[visit.start] = visit
        for number in self._lines_under(visit, self._late) if self._late else ():
            self._meet_late(visit, clock, self._late[number])
        if cached:
            line = self._fetch(core, visit.start // self._size, visit.site)
            if visit.touch.mode == WRITE:
                line.unclean[visit.start] = visit
            elif line.missed and visit.start not in line.unclean:
                self._meet_missed(visit, clock, line)

    def clean(self, core: int, address: int | None) -> None:
        """Write back and drop the line at an address, or all of the core's lines."""
        cache, signalled = self._caches.get(core, {}), self._arrived.get(core, 0)
        for number in list(cache) if address is None else cache.keys() & {address // self._size}:
            if stores := [store for store in cache[number].unclean.values() if store.stamp < signalled]:
                self._late[number] = _LateClean(stores, signalled)
            self._drop(core, number)

    def signalled(self, core: int, stamp: int) -> None:
        """The core has reached a SyncAll, or set a cross-core flag."""
        self._arrived[core] = stamp

    def finish(self) -> None:
        """A core that polls can wait for the line to be cleaned, provided that it ever is."""
        for cache in self._caches.values():
            for line in cache.values():
                if line.polled is not None:
                    self._report_unclean(*line.polled)

    def _copies_under(self, visit: Visit) -> Iterator[tuple[int, _Line]]:
        for number in self._lines_under(visit, self._copies):
            yield from self._copies[number].items()

    def _lines_under(self, visit: Visit, known: Collection[int]) -> Iterator[int]:
        lines = range(visit.start // self._size, (visit.stop - 1) // self._size + 1)
        few, many = (lines, known) if len(lines) < len(known) else (known, lines)
        return filter(many.__contains__, few)

    def _fetch(self, core: int, number: int, site: int) -> _Line:
        cache = self._caches.setdefault(core, {})
        if number not in cache:
            if len(cache) >= self._capacity and cache:
                self._drop(core, next(iter(cache)))
            cache[number] = self._copies.setdefault(number, {})[core] = _Line(site)
            self.allocations.add(number * self._size >> ALLOCATION_SHIFT)
        return cache[number]

    def _drop(self, core: int, number: int) -> None:
        if self._caches.get(core, {}).pop(number, None) is not None:
            del self._copies[number][core]
            if not self._copies[number]:
                del self._copies[number]

    def _follows(self, visit: Visit, clock: Clock, earlier: Visit) -> bool:
        lane = LANE_OF_PIPE[earlier.touch.instruction.pipe]
        same_pipe = visit.core == earlier.core and lane == LANE_OF_PIPE[visit.touch.instruction.pipe]
        ordered = same_pipe or has_finished(clock, visit.core, earlier.core, lane, earlier.stamp)
        return ordered or visit.site in self._polling_sites

    def _meet_unclean(self, visit: Visit, clock: Clock, line: _Line) -> None:
        for store in line.unclean.values():
            if visit.meets(store) and self._follows(visit, clock, store):
                if visit.site in self._polling_sites:
                    line.polled = store, visit
                else:
                    self._report_unclean(store, visit)
                return

    def _meet_late(self, visit: Visit, clock: Clock, late: _LateClean) -> None:
        """A core that has heard nothing since that signal may come before the clean."""
        writer = late.stores[0].core
        if visit.core == writer or visit.site in self._polling_sites:
            return
        if not has_finished(clock, visit.core, writer, S, late.signalled + 1):
            for store in late.stores:
                if visit.meets(store) and self._follows(visit, clock, store):
                    self._report_unclean(store, visit)
                    return

    def _report_unclean(self, store: Visit, visit: Visit) -> None:
        outcome = "may read the old bytes" if visit.touch.mode != WRITE else "may be overwritten by it"
        headline = f"a scalar store is still in its core's data cache, so {self._name(visit, store)} {outcome}"
        fix = "call DataCacheCleanAndInvalid after the scalar store, ahead of the next flag or SyncAll"
        self._report(headline, [self._row(store), self._row(visit)], visit.core, fix)

    def _meet_missed(self, visit: Visit, clock: Clock, line: _Line) -> None:
        for store in line.missed.values():
            # A store that is still in another core's cache has had its own finding.
            theirs = self._copies[visit.start // self._size].get(store.core)
            if theirs is not None and theirs.unclean.get(store.start) is store:
                continue
            if store.meets(visit) and self._follows(visit, clock, store):
                headline = f"the scalar load may get old bytes from its data cache, and miss {self._name(store, visit)}"
                fetch = line.fetched_at, f"core {visit.core}  S     brought the line into the cache before that"
                fix = "call DataCacheCleanAndInvalid before the load, or read with ReadGmByPassDCache"
                self._report(headline, [self._row(visit), self._row(store), fetch], visit.core, fix)
                return

    def _name(self, visit: Visit, other: Visit) -> str:
        return f"the {noun(visit.touch.instruction)}" + f" on core {visit.core}" * (visit.core != other.core)

    def _row(self, visit: Visit) -> tuple[int, str]:
        pipe, verb = PIPE_NAMES[visit.touch.instruction.pipe], "reads" if visit.touch.mode == READ else "writes"
        return visit.site, f"core {visit.core}  {pipe:4}  {verb:6} {self._gm.describe(visit.start, visit.stop)}"

    def _report(self, headline: str, lines: list[tuple[int, str]], core: int, fix: str) -> None:
        key = "data-cache", lines[0][0], lines[1][0]
        self._findings.add("data-cache", "warning", headline, lines, core=core, fix=fix, key=key)
