"""Mark a running kernel's rows with what its own code did between them."""

from __future__ import annotations

import copy
import functools
from array import array
from collections.abc import Iterable

import msgspec

from aicore_sim.isa.instruction import TRANSFER
from aicore_sim.isa.work import ScalarWork
from aicore_sim.machine.costs import Table
from aicore_sim.machine.stream import Stream
from aicore_sim.record.python_lines import Line, line_at
from aicore_sim.record.sites import Sites

_NO_SITE = -1


class OwnCode:
    """Python lines are estimated from their text. Ascend C counts its own steps, and names its dependent reads."""

    def __init__(self, table: Table, sites: Sites) -> None:
        self._table, self._sites = table, sites
        self._lines: list[Line] = []  # by site
        self._marks = functools.lru_cache(128)(self._work_out)  # the same rows come on every trip and core
        self._dependent: dict[int, int] = {}  # for each template, the same as a dependent read

    def mark(self, stream: Stream, first: int, stop: int, dependent_rows: Iterable[int]) -> None:
        """Call once on each row, before it is timed."""
        sites = stream.site[first - 1 : stop] if first else array("i", [_NO_SITE]) + stream.site[:stop]
        steps, dependent = self._marks(sites.tobytes(), stream.instruction[first:stop].tobytes())
        for row, count in steps:
            stream.steps[first + row] += count
        for row in (*(first + each for each in dependent), *dependent_rows):
            stream.instruction[row] = self._as_dependent(stream.instruction[row])

    def _work_out(self, site_bytes: bytes, instruction_bytes: bytes) -> tuple[list[tuple[int, int]], list[int]]:
        """The rows that have steps ahead of them, each with how many; and those that are dependent reads."""
        while len(self._lines) < len(self._sites.locations):
            self._lines.append(line_at(self._sites, len(self._lines)))
        sites, steps, dependent = array("i", site_bytes), [], []
        for row, template in enumerate(array("i", instruction_bytes)):
            line, does_work = self._lines[sites[row + 1]], self._table.rows[template][1] <= TRANSFER
            count = line.steps if sites[row] != sites[row + 1] else line.again * does_work
            if count:
                steps.append((row, count))
            if line.dependent:
                dependent.append(row)
        return steps, dependent

    def _as_dependent(self, index: int) -> int:
        if index not in self._dependent:
            template = copy.copy(self._table.templates[index])
            if isinstance(template.work, ScalarWork) and template.work.action == "ub_load":
                template.work = msgspec.structs.replace(template.work, dependent=True)
                template.index = self._table.add(template)
            self._dependent[index] = template.index
        return self._dependent[index]
