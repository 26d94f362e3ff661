"""Check a recorded stream for races again, without its values. It may have been edited."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable

import numpy as np

from aicore_sim.checks.checker import Checker
from aicore_sim.checks.clocks import Clock
from aicore_sim.checks.race_report import RaceKey
from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER_ALL, PIPE_NAMES, SET, WAIT, Instruction, S
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.isa.work import CrossSync
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import Run
from aicore_sim.record.sites import Sites

HANG = RaceKey("hang", ())

Row = tuple[Instruction, int, int]  # with its address and site


class _Found(Exception):
    pass


class _FirstRace(FindingLog):
    def repeat(self, key: Hashable, core: int, count: int = 1) -> bool:
        raise _Found(key)


def sites_of(run: Run) -> Sites:
    sites = Sites()
    for file, line in run.sites:
        sites.intern(file, line)
    return sites


def first_race(run: Run) -> RaceKey | None:
    """None if the stream is free of races, and HANG if it cannot finish."""
    sites, memory = sites_of(run), Memory(np.empty(0, np.uint8), GlobalMemory())
    checker = Checker(run.chip, [memory] * run.cores, _FirstRace(sites), sites, values=False)
    replay, events = _Replay(checker, run.cores), run.events
    order = np.argsort(events.issue, kind="stable")  # cores that poll see each other's writes as they did in the run
    columns = (column[order].tolist() for column in (events.core, events.instruction, events.address, events.site))
    try:
        for core, template, address, site in zip(*columns, strict=True):
            replay.issue(core, (run.templates[template], address, site))
        if any(replay.waiting):
            return HANG
        checker.finish()
    except _Found as found:
        key: RaceKey = found.args[0]
        return key
    return None


class _Replay:
    """Holds rows back behind a wait until its set has been observed."""

    def __init__(self, checker: Checker, cores: int) -> None:
        self._checker = checker
        self._raised: set[Hashable] = set()
        self._unissued: list[deque[Row]] = [deque() for _ in range(cores)]
        self._pipes: list[list[deque[tuple[Row, Clock]]]] = [[deque() for _ in PIPE_NAMES] for _ in range(cores)]
        self.waiting = [0] * cores

    def issue(self, core: int, row: Row) -> None:
        if self.waiting[core] or not self._try(core, row, None):
            self.waiting[core] += 1
            self._unissued[core].append(row)
            self._advance(core)
        if row[0].kind == ARRIVE:
            while any([self._advance(other) for other, count in enumerate(self.waiting) if count]):  # noqa: C419
                pass

    def _advance(self, core: int) -> bool:
        pipes, unissued, before = self._pipes[core], self._unissued[core], self.waiting[core]
        moved = True
        while moved:
            moved = False
            while unissued and (unissued[0][0].pipe != S or self._try(core, unissued[0], None)):
                row = unissued.popleft()
                if row[0].pipe == S:
                    self.waiting[core] -= 1
                else:
                    pipes[row[0].pipe].append((row, self._checker.ticket(core)))
            for pipe in pipes:
                while pipe and self._try(core, *pipe[0]):
                    pipe.popleft()
                    self.waiting[core] -= 1
                    moved = True
        return self.waiting[core] < before

    def _try(self, core: int, row: Row, ticket: Clock | None) -> bool:
        instruction, address, site = row
        kind, work = instruction.kind, instruction.work
        if kind == SET:
            self._raised.add((core, address))
        elif kind == WAIT and address >= 0:
            if (core, address) not in self._raised:
                return False
            self._raised.remove((core, address))
        elif kind == BARRIER_ALL and any(self._pipes[core]):
            return False
        elif isinstance(work, CrossSync):
            if kind != AWAIT:
                self._raised.add((work.members[0] if work.members else core, work.channel, address))
            elif not all((member, work.channel, address) in self._raised for member in work.members):
                return False
        self._checker.observe(core, instruction, address, site, None, ticket)
        return True
