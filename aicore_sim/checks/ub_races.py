"""Races on one core's unified buffer.

Each pipe keeps a log of what it touched. A new instruction looks only at the ends of those logs: the entries that its
clock does not know to be complete. For each byte, only the nearest conflict is reported, so one missing flag does not
echo through everything that follows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from operator import itemgetter

from aicore_sim.checks.clocks import LANES, Clock
from aicore_sim.checks.footprints import Footprint, describe, describe_all
from aicore_sim.checks.race_report import Party, RaceKey, report_in_core
from aicore_sim.record.finding import FindingLog

Entry = tuple[int, int, Footprint, int]  # stamp, the footprint's mark, the footprint, site
History = list[tuple[int, Entry]]  # newest first, each with its pipe

_SHORT = 8  # up to this many unfinished entries are tested one by one; more are tested as one union
_NEIGHBOURS = 17  # results of two bytes or more that are packed into one block lie within this many entries
_SLACK = 3
_SITUATIONS = 1024


class _Log:
    """One pipe's accesses, oldest first. Of those with the same footprint, only the newest need stay."""

    __slots__ = ("entries", "limit", "unions")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.limit = _SLACK
        # For each observing pipe: a stamp, and a superset of the marks up to it that the pipe does not know complete.
        self.unions = [(0, 0) for _ in LANES]

    def shrink(self) -> None:
        self.entries = sorted({entry[2]: entry for entry in self.entries}.values(), key=itemgetter(0))
        self.limit = 3 * len(self.entries) // 2 + _SLACK

    def may_conflict(self, observer: int, known: int, probe: int, last: int) -> bool:
        """Whether an entry after stamp ``known``, up to index ``last``, shares a written block with the probe."""
        entries = self.entries
        reached, union = self.unions[observer]
        if reached > known:
            union |= self._marks(reached, last)
        if reached <= known or union & probe:  # the union may hold work that has finished since
            union = self._marks(known, last)
        self.unions[observer] = (entries[last][0], union)
        return bool(union & probe)

    def _marks(self, after: int, index: int) -> int:
        entries, union = self.entries, 0
        while index >= 0 and entries[index][0] > after:
            union |= entries[index][1]
            index -= 1
        return union


class UbRaces:
    def __init__(self, core: int, findings: FindingLog, ordered: frozenset[int]) -> None:
        """``ordered`` holds the pipes that finish each instruction before they start the next."""
        self._core = core
        self._findings = findings
        self._logs = [_Log() for _ in LANES]
        self._rivals = [
            [(other, self._logs[other]) for other in LANES if other != lane or lane not in ordered] for lane in LANES
        ]
        self._situations: dict[Hashable, list[RaceKey]] = {}  # a race in a loop is worked out only once
        self.barriers = [(0, 0) for _ in LANES]  # stamp and site of each pipe's last hand-written barrier

    def access(self, lane: int, clock: Clock, stamp: int, footprint: Footprint, site: int) -> None:
        probe = footprint.probe
        oldest = stamp  # of the unordered entries that conflict
        for other, log in self._rivals[lane]:
            entries, known = log.entries, clock[other]
            if not entries or entries[-1][0] <= known:
                continue
            single = _NEIGHBOURS if other == lane else _SHORT
            if len(entries) > single and entries[-single - 1][0] > known:
                single = single if other == lane else 0
                if not log.may_conflict(lane, known, probe, len(entries) - single - 1):
                    if not single:
                        continue
                    known = entries[-single - 1][0]
            for when, mark, earlier, _ in reversed(entries):
                if when <= known:
                    break
                if mark & probe and when < oldest and earlier.conflicts(footprint):
                    oldest = when
        if oldest != stamp:
            self._report(lane, clock, oldest, footprint, site)
        log = self._logs[lane]
        log.entries.append((stamp, footprint.mark, footprint, site))
        if len(log.entries) > log.limit:
            log.shrink()

    def _report(self, lane: int, clock: Clock, oldest: int, footprint: Footprint, site: int) -> None:
        history = self._since(oldest, footprint.probe)
        situation = footprint, site, *[(*entry[2:], entry[0] > clock[other]) for other, entry in history]
        keys = self._situations.get(situation)
        if keys is None:
            if len(self._situations) > _SITUATIONS:
                self._situations.clear()
            keys = self._situations[situation] = self._add(lane, clock, history, footprint, site)
        for key in keys:
            self._findings.repeat(key, self._core)

    def _add(self, lane: int, clock: Clock, history: History, footprint: Footprint, site: int) -> list[RaceKey]:
        rivals = {other for other, _ in self._rivals[lane]}
        keys = []
        for other, (when, _, earlier, earlier_site), wrote, writes, bits in _nearest(footprint, history):
            key = RaceKey("UB", (earlier_site, site), (other, lane))
            if other not in rivals or when <= clock[other] or key in keys:
                continue
            keys.append(key)
            if not self._findings.repeat(key, self._core, 0):
                start = footprint.start + (bits & -bits).bit_length() - 1
                stop = footprint.start + bits.bit_length()
                first = self._party(earlier, earlier_site, wrote, start, stop)
                second = self._party(footprint, site, writes, start, stop)
                between = [(pipe, self.barriers[pipe][1]) for pipe in (other, lane) if self.barriers[pipe][0] > when]
                shared = describe(start, stop, bits.bit_count())
                report_in_core(self._findings, key, first, second, shared, between[0] if between else None)
        return keys

    def _since(self, oldest: int, probe: int) -> History:
        found = []
        for lane, log in enumerate(self._logs):
            for entry in reversed(log.entries):
                if entry[0] < oldest:
                    break
                if entry[1] & probe:
                    found.append((lane, entry))
        return sorted(found, key=lambda item: -item[1][0])

    def _party(self, footprint: Footprint, site: int, write: bool, start: int, stop: int) -> Party:
        involved = [a for a in footprint.accesses if a.write == write and a.start < stop and start < a.stop]
        return Party(self._core, footprint.instruction, site, write, describe_all(involved))


def _nearest(footprint: Footprint, history: History) -> Iterator[tuple[int, Entry, bool, bool, int]]:
    """For each byte, its last write; or, if this writes it and it was read since, each pipe's last read.

    Yields the pipe, its entry, whether that wrote and whether this writes, and the bytes as bits.
    """
    start, stop = footprint.start, footprint.stop
    reads, writes = footprint.bytes(False, start, stop), footprint.bytes(True, start, stop)
    read_since = [0 for _ in LANES]
    for other, entry in history:
        wrote = entry[2].bytes(True, start, stop)
        read = entry[2].bytes(False, start, stop) & writes & ~wrote
        unread = writes & ~(read_since[0] | read_since[1] | read_since[2] | read_since[3])
        if wrote & reads:
            yield other, entry, True, False, wrote & reads
        elif wrote & unread:
            yield other, entry, True, True, wrote & unread
        elif read & ~read_since[other]:
            yield other, entry, False, True, read & ~read_since[other]
        read_since[other] |= read
        reads, writes = reads & ~wrote, writes & ~wrote
        if not reads | writes:
            return
