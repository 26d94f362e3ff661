"""Mark a running kernel's rows with what its own code did between them."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable

import msgspec

from aicore_sim.isa.instruction import TRANSFER
from aicore_sim.isa.work import ScalarWork
from aicore_sim.machine.costs import Table
from aicore_sim.machine.stream import Stream
from aicore_sim.record.python_lines import Line, line_at
from aicore_sim.record.sites import Sites


class OwnCode:
    """Python lines are estimated from their text. Ascend C counts its own steps, and names its dependent reads."""

    def __init__(self, table: Table, sites: Sites) -> None:
        self._table, self._sites = table, sites
        self._lines: list[Line] = []  # by site
        self._matters: list[bool] = []  # most lines do nothing but their call
        self._dependent: dict[int, int] = {}  # for each template, the same as a dependent read

    def mark(self, stream: Stream, first: int, stop: int, dependent_rows: Iterable[int]) -> None:
        """Call once on each row, before it is timed."""
        while len(self._lines) < len(self._sites.locations):
            self._lines.append(line_at(self._sites, len(self._lines)))
            self._matters.append(any(self._lines[-1]))
        lines, rows, sites, instructions = self._lines, self._table.rows, stream.site, stream.instruction
        for row in itertools.compress(range(first, stop), map(self._matters.__getitem__, sites[first:stop])):
            steps, again, dependent = lines[sites[row]]
            if not row or sites[row - 1] != sites[row]:
                stream.steps[row] += steps
            elif again and rows[instructions[row]][1] <= TRANSFER:
                stream.steps[row] += again
            if dependent:
                instructions[row] = self._as_dependent(instructions[row])
        for row in dependent_rows:
            instructions[row] = self._as_dependent(instructions[row])

    def _as_dependent(self, index: int) -> int:
        if index not in self._dependent:
            template = copy.copy(self._table.templates[index])
            if isinstance(template.work, ScalarWork) and template.work.action == "ub_load":
                template.work = msgspec.structs.replace(template.work, dependent=True)
                template.index = self._table.add(template)
            self._dependent[index] = template.index
        return self._dependent[index]
