"""Races on global memory, between the pipes of one core and between cores.

While the kernel runs, an access costs one row of numbers, however many bursts it has. They are compared at the end.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicore_sim.checks import race_report
from aicore_sim.checks.clocks import LANE_OF_PIPE, LANES, Clock, Tables
from aicore_sim.checks.intervals import ATOMIC, READ, WRITE, Accesses, Pairs, Shapes, nearest_conflicts
from aicore_sim.checks.polling import Polling
from aicore_sim.checks.reach import placed
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import GM, UB, Access, Instruction
from aicore_sim.isa.memory import GlobalMemory
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.record.finding import FindingLog

_STAMP, _CORE, _TOUCH, _START, _SITE, _TABLE, _CLOCK = range(7)
_COLUMNS = _CLOCK + len(LANES)
_pack_row = struct.Struct(f"{_COLUMNS}q").pack
_GLANCE = 64  # bytes that tell most stores from what they replace


class Touch(NamedTuple):
    """One operand in global memory, of one template."""

    number: int
    instruction: Instruction
    access: Access
    mode: int
    cached: bool  # it goes through the core's data cache, which fetches and writes back whole lines
    source: Access | None  # in the unified buffer, for a plain copy out that has no gaps


class Visits(NamedTuple):
    """Columns, with a row for each access."""

    start: Array
    touch: Array
    site: Array
    core: Array


class GmRaces:
    def __init__(self, gm: GlobalMemory, findings: FindingLog, ordered: frozenset[int], line_size: int) -> None:
        self._gm = gm
        self._findings = findings
        self._ordered = ordered
        self._line_size = line_size
        self.touches: list[Touch] = []
        self._rows = array("q")
        self._unchanging = array("q")  # the stamps of stores that found their bytes already in place
        self.tables = Tables()

    def add(self, instruction: Instruction) -> list[Touch]:
        work = instruction.work
        atomic = bool(work.atomic) if isinstance(work, Transfer) else getattr(work, "action", "") == "gm_atomic"
        cached = isinstance(work, ScalarWork) and not work.bypass_cache
        first = len(self.touches)
        for access in instruction.accesses:
            if access.space == GM and access.stop > access.start and (access.write or not atomic):
                mode = ATOMIC if atomic else WRITE if access.write else READ
                plain = mode == WRITE and all(each.spans is None for each in instruction.accesses)
                source = next((a for a in instruction.accesses if plain and a.space == UB and not a.write), None)
                self.touches.append(Touch(len(self.touches), instruction, access, mode, cached, source))
        return self.touches[first:]

    def access(self, core: int, clock: Clock, stamp: int, touch: int, start: int, site: int) -> None:
        s, v, mte2, mte3, table = clock
        self._rows.frombytes(_pack_row(stamp, core, touch, start, site, self.tables.number(table), s, v, mte2, mte3))

    def compare(self, ub: Array, stamp: int, source: Access, start: int) -> None:
        """Note whether a store that is about to take effect will change nothing."""
        new, old = ub[source.start : source.stop], self._gm.view(start, source.stop - source.start)
        if new[:_GLANCE].tobytes() == old[:_GLANCE].tobytes() and new.tobytes() == old.tobytes():
            self._unchanging.append(stamp)

    def visits(self) -> Visits:
        """Every access so far."""
        rows = np.frombuffer(self._rows, np.int64).reshape(-1, _COLUMNS)
        return Visits(*(rows[:, column] for column in (_START, _TOUCH, _SITE, _CORE)))

    def finish(self, polling: Polling) -> None:
        if not self._rows:
            return
        rows = np.frombuffer(self._rows, np.int64).reshape(-1, _COLUMNS)
        touch = rows[:, _TOUCH]
        lane = np.array([LANE_OF_PIPE[t.instruction.pipe] for t in self.touches], np.int8)[touch]
        mode = np.array([t.mode for t in self.touches], np.int8)[touch]
        accesses = Accesses(rows[:, _START], touch, mode, rows[:, _CORE] * len(LANES) + lane)
        shapes = [t.access for t in self.touches]
        races = (self._unordered(rows, lane, pairs) for pairs in nearest_conflicts(accesses, Shapes(shapes)))
        self._report(rows, (_unpolled(rows, mode, pairs, polling) for pairs in races), shared_line=False)

        cached = np.array([t.cached and t.mode == WRITE for t in self.touches])[touch]
        if cached.any():
            writes = np.flatnonzero(mode != READ)
            rows, lane, cached = rows[writes], lane[writes], cached[writes]
            start = np.where(cached, rows[:, _START] // self._line_size * self._line_size, rows[:, _START])
            shape = np.where(cached, len(shapes), rows[:, _TOUCH])
            lines = Accesses(start, shape, mode[writes], accesses.agent[writes])
            found = nearest_conflicts(lines, Shapes([*shapes, Access(GM, True, 0, self._line_size)]))
            races = (self._unordered(rows, lane, self._only_by_line(rows, cached, pairs)) for pairs in found)
            self._report(rows, races, shared_line=True)

    def _unordered(self, rows: Array, lane: Array, pairs: Pairs) -> Pairs:
        earlier, later = pairs.earlier, pairs.later
        core, source = rows[earlier, _CORE], lane[earlier]
        same_core = core == rows[later, _CORE]
        known = np.where(same_core, rows[later, _CLOCK + source], 0)
        remote = np.flatnonzero(~same_core & (rows[later, _TABLE] >= 0))
        if len(remote):
            numbers, which = np.unique(rows[later[remote], _TABLE], return_inverse=True)
            known[remote] = np.stack([self.tables.table(n) for n in numbers])[which, core[remote], source[remote]]
        in_order = same_core & (source == lane[later]) & np.isin(source, list(self._ordered))
        return _select(pairs, (rows[earlier, _STAMP] > known) & ~in_order)

    def _only_by_line(self, rows: Array, cached: Array, pairs: Pairs) -> Pairs:
        """Pairs from two cores that meet in a cache line but not in the bytes that they store."""
        earlier, later = pairs.earlier, pairs.later
        stop = rows[:, _START] + np.array([t.access.stop - t.access.start for t in self.touches])[rows[:, _TOUCH]]
        gapless = np.array([t.access.spans is None for t in self.touches])[rows[:, _TOUCH]]
        meet = (rows[earlier, _START] < stop[later]) & (rows[later, _START] < stop[earlier])
        meet &= gapless[earlier] & gapless[later]
        return _select(pairs, (rows[earlier, _CORE] != rows[later, _CORE]) & (cached[earlier] | cached[later]) & ~meet)

    def _report(self, rows: Array, found: Iterator[Pairs], shared_line: bool) -> None:
        """A finding for each pair of lines, counted once for each later instruction."""
        examples = []
        for earlier, later, byte in found:
            across = rows[earlier, _CORE] != rows[later, _CORE]
            stores = np.array([touch.mode == WRITE for touch in self.touches])[rows[earlier, _TOUCH]]
            alike = across & stores & np.isin(rows[later, _STAMP], self._unchanging) & (not shared_line)
            kind = np.stack([later, rows[earlier, _SITE], across, alike], axis=1)
            _, firsts = np.unique(kind, axis=0, return_index=True)
            examples.append(np.column_stack([kind, earlier, byte])[firsts])
        counted = set()
        for later, site, across, alike, earlier, byte in sorted(row for table in examples for row in table.tolist()):
            if (later, site, across) in counted:
                continue
            counted.add((later, site, across))
            sites, core = (site, int(rows[later, _SITE])), int(rows[later, _CORE])
            if across:
                kind_name = "line" if shared_line else "alike" if alike else "cores"
                key = race_report.RaceKey(kind_name, tuple(sorted(sites)))
            else:
                pipes = (LANE_OF_PIPE[self.touches[rows[row, _TOUCH]].instruction.pipe] for row in (earlier, later))
                key = race_report.RaceKey("GM", sites, tuple(pipes))
            if not self._findings.repeat(key, core):
                self._add(key, rows[earlier].tolist(), rows[later].tolist(), byte)
                self._findings.repeat(key, core)
            self._findings.repeat(key, int(rows[earlier, _CORE]), 0)

    def _add(self, key: race_report.RaceKey, earlier: list[int], later: list[int], byte: int) -> None:
        parties, spans = [], []
        for row in (earlier, later):
            touch = self.touches[row[_TOUCH]]
            access = placed(touch.access, row[_START] - touch.access.start)
            where = self._gm.describe(access.start, access.stop)
            where += "" if access.spans is None else f" ({access.size} bytes, with gaps)"
            parties.append(race_report.Party(row[_CORE], touch.instruction, row[_SITE], access.write, where))
            spans.append(_span_at(access, byte))
        first, second = parties
        if key.kind == "line":
            line = byte // self._line_size * self._line_size
            where = self._gm.describe(line, line + self._line_size)
            race_report.report_shared_line(self._findings, key, first, second, where, self._line_size)
            return
        shared = self._gm.describe(max(span[0] for span in spans), min(span[1] for span in spans))
        if first.core == second.core:
            race_report.report_in_core(self._findings, key, first, second, shared, None)
        else:
            race_report.report_across_cores(self._findings, key, first, second, shared)


def _select(pairs: Pairs, wanted: Array) -> Pairs:
    return Pairs(*(column[wanted] for column in pairs))


def _span_at(access: Access, byte: int) -> tuple[int, int]:
    if access.spans is None:
        return access.start, access.stop
    begin, end = access.spans[max(int(np.searchsorted(access.spans[:, 0], byte - access.start, "right")) - 1, 0)]
    return access.start + int(begin), access.start + int(end)


def _unpolled(rows: Array, mode: Array, pairs: Pairs, polling: Polling) -> Pairs:
    """Cores are meant to meet on a flag."""
    if not polling.polled:
        return pairs
    starts, stops = np.array(sorted(polling.polled)).T
    before = np.searchsorted(starts, pairs.byte, side="right") - 1
    meant = (before >= 0) & (pairs.byte < np.maximum.accumulate(stops)[before])
    meant |= (mode[pairs.earlier] == READ) & np.isin(rows[pairs.earlier, _SITE], list(polling.polling_sites))
    return _select(pairs, ~meant | (rows[pairs.earlier, _CORE] == rows[pairs.later, _CORE]))
