"""Check a recorded stream for races again, without its values. It may have been edited."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable

import numpy as np

from aicore_sim.checks.checker import Checker
from aicore_sim.checks.race_report import RaceKey
from aicore_sim.isa.instruction import ARRIVE, Instruction
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.isa.ordering import ProgramOrder
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import Run
from aicore_sim.record.sites import NO_CALLER, Sites

HANG = RaceKey("hang", ())
_STRETCH = 128  # rows

Row = tuple[Instruction, int, int]  # with its address and site


class _Found(Exception):
    pass


class _FirstRace(FindingLog):
    def repeat(self, key: Hashable, core: int, count: int = 1) -> bool:
        if isinstance(key, RaceKey):
            raise _Found(key)
        return False


def sites_of(run: Run) -> Sites:
    sites = Sites(run.sources)
    for site, (file, line) in enumerate(run.sites):
        sites.intern(file, line, run.callers[site] if run.callers else NO_CALLER)
    return sites


def first_race(run: Run) -> RaceKey | None:
    """None if the stream is free of races, and HANG if it cannot finish."""
    memory = Memory(np.empty(0, np.uint8), GlobalMemory())
    checker = Checker(run.chip, [memory] * run.cores, _FirstRace(sites_of(run)), values=False, edited=True)
    replay, events = _Replay(checker, run.cores), run.events
    order = np.argsort(events.issue, kind="stable")  # cores that poll see each other's writes as they did in the run
    columns = (column[order].tolist() for column in (events.core, events.instruction, events.address, events.site))
    try:
        for number, (core, template, address, site) in enumerate(zip(*columns, strict=True)):
            replay.issue(core, (run.templates[template], address, site))
            if not number % _STRETCH:
                checker.catch_up()
        checker.catch_up()
        if any(replay.held):
            return HANG
        checker.finish()
    except _Found as found:
        key: RaceKey = found.args[0]
        return key
    return None


class _Replay(ProgramOrder):
    """Shows the checker each row in an order that its synchronisation allows."""

    def __init__(self, checker: Checker, cores: int) -> None:
        super().__init__(cores, checker)
        self._unissued: dict[int, deque[Row]] = {}  # of the cores whose scalar unit is held

    def issue(self, core: int, row: Row) -> None:
        if core in self._unissued or self.holds_scalar(core):
            self._unissued.setdefault(core, deque()).append(row)
            return
        self.offer(core, 0, *row, None)
        if row[0].kind == ARRIVE:
            while freed := [other for other in self._unissued if not self.holds_scalar(other)]:
                rows = self._unissued[freed[0]]
                while rows and not self.holds_scalar(freed[0]):
                    self.offer(freed[0], 0, *rows.popleft(), None)
                if not rows:
                    del self._unissued[freed[0]]
