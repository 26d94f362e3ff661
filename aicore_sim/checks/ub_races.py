"""Races on one core's unified buffer.

Each pipe keeps a log of what it touched. A new instruction looks only at the ends of those logs: the entries that its
clock does not know to be complete. For each byte, only the nearest conflict is reported, so one missing flag does not
echo through everything that follows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from aicore_sim.checks.clocks import LANES, Clock
from aicore_sim.checks.race_report import Party, RaceKey, report_in_core
from aicore_sim.checks.reach import Reach, describe, describe_all
from aicore_sim.checks.wording import site_of
from aicore_sim.isa.instruction import Instruction
from aicore_sim.record.finding import FindingLog

_SHORT = 8  # up to this many unfinished entries are tested one by one; more are tested as one union
_NEIGHBOURS = 17  # results of two bytes or more that are packed into one block lie within this many entries
_SLACK = 3
_SITUATIONS = 1024
_new = tuple.__new__  # twice as quick as a named tuple's own constructor


class Entry(NamedTuple):
    """One instruction in a pipe's log."""

    pipe: int
    stamp: int
    reach: Reach
    site: int


_BY_STAMP = attrgetter("stamp")


class _Log:
    """One pipe's accesses, oldest first. Of those with the same reach, only the newest need stay."""

    __slots__ = ("_unions", "entries", "limit", "newest", "pipe")

    def __init__(self, pipe: int) -> None:
        self.pipe = pipe
        self.clear()

    def clear(self) -> None:
        self.entries: list[Entry] = []
        self.newest = 0  # the stamp of the last entry
        self.limit = _SLACK
        # For each observing pipe: a stamp, and a superset of the marks up to it that the pipe does not know complete.
        self._unions = [(0, 0) for _ in LANES]

    def shrink(self) -> None:
        self.entries = sorted({entry.reach: entry for entry in self.entries}.values(), key=_BY_STAMP)
        self.limit = 3 * len(self.entries) // 2 + _SLACK

    def drop_covered(self) -> None:
        """Only the nearest conflict is ever reported, so an entry is dead once later ones cover all that it did."""
        size = max((entry.reach.stop for entry in self.entries), default=0)
        touched, written, kept = bytearray(size), bytearray(size), []
        for entry in reversed(self.entries):
            accesses = entry.reach.accesses
            if any((written if each.write else touched).find(0, each.start, each.stop) >= 0 for each in accesses):
                kept.append(entry)
                for each in (access for access in accesses if access.spans is None):
                    touched[each.start : each.stop] = ones = b"\1" * (each.stop - each.start)
                    if each.write:
                        written[each.start : each.stop] = ones
        self.entries = kept[::-1]

    def oldest_conflict(self, observer: int, finished: int, reach: Reach) -> Entry | None:
        """Among the entries after the stamp ``finished``, the oldest that conflicts with the observing pipe's reach."""
        if len(self.entries) > _SHORT:
            finished = self._past_the_harmless(observer, finished, reach.probe)
        oldest, probe = None, reach.probe
        for entry in reversed(self.entries):
            if entry.stamp <= finished:
                break
            if entry.reach.mark & probe and entry.reach.conflicts(reach):
                oldest = entry
        return oldest

    def _past_the_harmless(self, observer: int, finished: int, probe: int) -> int:
        """Test a long backlog as one union. If it shares no written block with the probe, it is as good as finished."""
        entries, own = self.entries, observer == self.pipe
        few = _NEIGHBOURS if own else _SHORT
        if len(entries) <= few or entries[-few - 1].stamp <= finished:
            return finished
        last = len(entries) - 1 - (_NEIGHBOURS if own else 0)
        reached, union = self._unions[observer]
        if reached > finished:
            union |= self._marks(reached, last)
        if reached <= finished or union & probe:  # the union may hold work that has finished since
            union = self._marks(finished, last)
        self._unions[observer] = (entries[last].stamp, union)
        return finished if union & probe else entries[last].stamp

    def _marks(self, after: int, index: int) -> int:
        entries, union = self.entries, 0
        while index >= 0 and entries[index].stamp > after:
            union |= entries[index].reach.mark
            index -= 1
        return union


class Barrier(NamedTuple):
    stamp: int
    site: int


class UbRaces:
    def __init__(self, core: int, findings: FindingLog, ordered: frozenset[int]) -> None:
        """``ordered`` holds the pipes that finish each instruction before they start the next."""
        self._core = core
        self._findings = findings
        self._logs = [_Log(pipe) for pipe in LANES]
        self._rivals = [[log for log in self._logs if log.pipe != pipe or pipe not in ordered] for pipe in LANES]
        self._situations: dict[Hashable, list[RaceKey]] = {}  # a race in a loop is worked out only once
        self.barriers = [Barrier(0, 0) for _ in LANES]  # each pipe's last hand-written one

    def access(self, pipe: int, clock: Clock, stamp: int, reach: Reach, site: int) -> bool:
        """Whether it races: with work that conflicts with it, and that its clock does not know to be finished."""
        this = oldest = _new(Entry, (pipe, stamp, reach, site))
        for rival in self._rivals[pipe]:
            finished = clock[rival.pipe]
            if rival.newest > finished:
                conflict = rival.oldest_conflict(pipe, finished, reach)
                if conflict is not None and conflict.stamp < oldest.stamp:
                    oldest = conflict
        if oldest is not this:
            self._report(this, clock, self._since(oldest, reach))
        log = self._logs[pipe]
        log.entries.append(this)
        log.newest = stamp
        if len(log.entries) > log.limit:
            log.shrink()
        return oldest is not this

    def size(self) -> int:
        return sum(len(log.entries) for log in self._logs)

    def entries(self) -> list[Entry]:
        """Each pipe's in turn, oldest first."""
        for log in self._logs:
            log.shrink()
        return [entry for log in self._logs for entry in log.entries]

    def restore(self, entries: Iterable[Entry]) -> None:
        for log in self._logs:
            log.clear()
        for entry in entries:
            log = self._logs[entry.pipe]
            log.entries.append(entry)
            log.newest = entry.stamp

    def forget(self) -> None:
        self._situations.clear()
        for log in self._logs:
            log.drop_covered()

    def writer_up_to(self, stop: int) -> tuple[Instruction, int] | None:
        """The latest instruction that wrote up to an address and no further, with its site."""
        entries = sorted(self.entries(), key=_BY_STAMP, reverse=True)
        for entry in entries[1:]:  # the newest is the one that asks
            if any(access.write and access.stop == stop for access in entry.reach.accesses):
                return entry.reach.instruction, entry.site
        return None

    def _since(self, oldest: Entry, reach: Reach) -> list[Entry]:
        """The entries of all pipes that share a block with the reach, from the newest back to ``oldest``."""
        found = []
        for log in self._logs:
            for entry in reversed(log.entries):
                if entry.stamp < oldest.stamp:
                    break
                if entry.reach.mark & reach.probe:
                    found.append(entry)
        return sorted(found, key=_BY_STAMP, reverse=True)

    def _report(self, this: Entry, clock: Clock, history: list[Entry]) -> None:
        situation = this.reach, this.site, *[(each.reach, each.site, each.stamp > clock[each.pipe]) for each in history]
        keys = self._situations.get(situation)
        if keys is None:
            if len(self._situations) > _SITUATIONS:
                self._situations.clear()
            keys = self._situations[situation] = self._add(this, clock, history)
        for key in keys:
            self._findings.repeat(key, self._core)

    def _add(self, this: Entry, clock: Clock, history: list[Entry]) -> list[RaceKey]:
        rivals = {log.pipe for log in self._rivals[this.pipe]}
        keys = []
        for earlier, wrote, writes, bits in _nearest(this.reach, history):
            key = RaceKey("UB", (earlier.site, this.site), (earlier.pipe, this.pipe))
            if earlier.pipe not in rivals or earlier.stamp <= clock[earlier.pipe] or key in keys:
                continue
            keys.append(key)
            if not self._findings.repeat(key, self._core, 0):
                start = this.reach.start + (bits & -bits).bit_length() - 1
                stop = this.reach.start + bits.bit_length()
                first, second = self._party(earlier, wrote, start, stop), self._party(this, writes, start, stop)
                between = [(p, self.barriers[p].site) for p in key.pipes if self.barriers[p].stamp > earlier.stamp]
                shared = describe(start, stop, bits.bit_count())
                report_in_core(self._findings, key, first, second, shared, between[0] if between else None)
        return keys

    def _party(self, entry: Entry, write: bool, start: int, stop: int) -> Party:
        involved = [a for a in entry.reach.accesses if a.write == write and a.start < stop and start < a.stop]
        step = site_of(entry.reach.instruction, entry.site, start, stop, write)
        return Party(self._core, entry.reach.instruction, entry.site, write, describe_all(involved), step)


class _Conflict(NamedTuple):
    earlier: Entry
    wrote: bool  # the earlier instruction
    writes: bool  # the later one
    bits: int  # a bit for each byte, from the start of the later one's reach


def _nearest(reach: Reach, history: list[Entry]) -> Iterator[_Conflict]:
    """For each byte, its last write; or, if this writes it and it was read since, each pipe's last read."""
    start, stop = reach.start, reach.stop
    reads, writes = reach.bytes(False, start, stop), reach.bytes(True, start, stop)
    read_since = [0 for _ in LANES]
    for earlier in history:
        wrote = earlier.reach.bytes(True, start, stop)
        read = earlier.reach.bytes(False, start, stop) & writes & ~wrote
        unread = writes & ~(read_since[0] | read_since[1] | read_since[2] | read_since[3])
        if wrote & reads:
            yield _Conflict(earlier, wrote=True, writes=False, bits=wrote & reads)
        elif wrote & unread:
            yield _Conflict(earlier, wrote=True, writes=True, bits=wrote & unread)
        elif read & ~read_since[earlier.pipe]:
            yield _Conflict(earlier, wrote=False, writes=True, bits=read & ~read_since[earlier.pipe])
        read_since[earlier.pipe] |= read
        reads, writes = reads & ~wrote, writes & ~wrote
        if not reads | writes:
            return
