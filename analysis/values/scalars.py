"""Which scalar reads a row's run-time scalar came from.

The kernel's own arithmetic is not recorded, so this is inferred from all the executions of the row's line.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.analysis.names import source_text
from aicore_sim.analysis.values.replay import history_of
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.record.history import Applied
from aicore_sim.record.run import Run

_ENOUGH = 5  # distinct values, for a monotonic relation among them to be no accident
_MOST_SAMPLES = 256
_LITERAL = re.compile(r"(?<![\w.])\d+\.?\d*(?:e-?\d+)?")


class _Use(NamedTuple):
    row: Applied
    reads: list[int]  # the core's scalar reads since the line last ran, or those before that if there were none


class ScalarSources:
    def __init__(self, run: Run) -> None:
        self._run, self._cores = run, history_of(run).cores
        self._relevant: dict[int, set[int]] = {}

    def reads_behind(self, core: int, number: int) -> list[int]:
        """The rows of this core whose results went into the scalar of row ``number``."""
        rows = self._cores[core]
        use = self._uses[rows[number].site].get((core, number))
        if use is None or not use.reads:
            return []
        if use.row.site not in self._relevant:
            self._relevant[use.row.site] = self._read_sites(use.row.site)
        reads = [read for read in use.reads if rows[read].site in self._relevant[use.row.site]]
        # A value that was only carried over names its own source.
        same = [read for read in reads if _number(rows[read].result) == _number(use.row.value) != 0]
        return same[-1:] or reads

    @functools.cached_property
    def _uses(self) -> dict[int, dict[tuple[int, int], _Use]]:
        uses: dict[int, dict[tuple[int, int], _Use]] = defaultdict(dict)
        # The kernel reads its tiling as bytes, long before it uses a field.
        tilings = {number for number, name in enumerate(self._run.gm_names) if "tiling" in name.lower()}
        for core, rows in enumerate(self._cores):
            reads: list[int] = []
            last: dict[int, tuple[int, list[int]]] = {}  # by site: how many reads there had been, and its own
            for number, row in enumerate(rows):
                if row.value is not None:
                    count, earlier = last.get(row.site, (0, []))
                    last[row.site] = len(reads), reads[count:] or earlier
                    uses[row.site][core, number] = _Use(row, last[row.site][1])
                if row.result is not None and row.address >> ALLOCATION_SHIFT not in tilings:
                    reads.append(number)
        return uses

    def _read_sites(self, site: int) -> set[int]:
        """The lines whose reads precede every execution of this one, narrowed to one if it alone explains them."""
        uses = [(self._cores[core], use) for (core, _), use in self._uses[site].items() if use.reads][:_MOST_SAMPLES]
        latest = [{rows[read].site: _number(rows[read].result) for read in use.reads} for rows, use in uses]
        common = set(latest[0]).intersection(*latest)
        if len({repr(use.row.value) for use in self._uses[site].values()}) == 1:
            literals = [float(text) for text in _LITERAL.findall(source_text(self._run, *self._run.sites[site]))]
            if np.isclose(literals, abs(_number(uses[0][1].row.value)), 1e-3, 0).any():
                return set()
            return {each for each in common if len({repr(reads[each]) for reads in latest}) == 1}
        values = np.array([_number(use.row.value) for _, use in uses])
        alone = [each for each in common if _monotonic(np.array([reads[each] for reads in latest]), values)]
        return {max(alone)} if alone else common


def _number(value: Any) -> float:
    """NaN for what is not one number, such as the scalars of a register function."""
    return float(value) if isinstance(value, int | float | np.generic) else np.nan


def _monotonic(causes: Any, effects: Any) -> bool:
    order = np.argsort(causes)
    with np.errstate(all="ignore"):
        steps, ties = np.diff(effects[order]), np.diff(causes[order]) == 0
    varied = np.count_nonzero(steps) >= _ENOUGH - 1
    return bool(varied and not steps[ties].any() and ((steps >= 0).all() or (steps <= 0).all()))
