"""A routine whose buffers overlap in one particular way: its plan, its accesses and its hazards.

None of these changes when buffers move, as long as those that overlap move together. So a kernel that calls one VF
for row after row works them out once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from aicore_sim.checks.function_hazards import Hazard, find_hazards
from aicore_sim.isa.instruction import UB, Access, pieces
from aicore_sim.isa.reg.execute import Plan
from aicore_sim.isa.reg.overlaps import Overlaps, find_overlaps
from aicore_sim.isa.reg.routine import Routine, Spans

Extents = dict[int, tuple[int, int]]
Clusters = tuple[tuple[tuple[int, int], ...], ...]  # steps whose extents overlap, each with its base less the first's


def extents(spans: Mapping[int, Spans]) -> Extents:
    """The first byte that each step touches and the one after its last, counted from its base."""
    return {step: (int(each.start.min()), int(each.stop.max())) for step, each in spans.items() if len(each.start)}


def cluster(reach: Extents, bases: Sequence[int]) -> Clusters:
    groups: list[list[int]] = []
    end = 0
    for start, stop, step in sorted(
        (bases[step] + low, bases[step] + high, step) for step, (low, high) in reach.items()
    ):
        if not groups or start >= end:
            groups.append([])
        groups[-1].append(step)
        end = max(end, stop)
    return tuple(
        tuple((step, bases[step] - bases[min(group)]) for step in group) for group in sorted(map(sorted, groups))
    )


def overlaps_within(routine: Routine, spans: Mapping[int, Spans], clusters: Clusters, bases: Sequence[int]) -> Overlaps:
    stores = np.array([step.unit.endswith("store") for step in routine.steps])
    written = [members for members in clusters if any(stores[step] for step, _ in members)]
    every = Spans.join([spans[step].shifted(bases[step]) for members in written for step, _ in members])
    return find_overlaps(every, stores[routine.order[every.executed]])


class Layout:
    def __init__(self, routine: Routine, spans: Mapping[int, Spans], clusters: Clusters, bases: Sequence[int]) -> None:
        self._routine, self._bases, self.spans = routine, bases, spans
        self._accesses: list[tuple[int, Access]] = []
        for members in clusters:
            for writes in (False, True):
                chosen = [spans[step].shifted(at) for step, at in members if routine.transfers[step].writes == writes]
                if chosen:
                    _, start, stop = Spans.join(chosen)
                    role = "dst" if writes else "src"
                    self._accesses.append((members[0][0], pieces(UB, writes, start, stop - start, role)))
        self.overlaps = overlaps_within(routine, spans, clusters, bases)

    def accesses(self, bases: Sequence[int]) -> tuple[Access, ...]:
        return tuple(
            access._replace(start=access.start + bases[step], stop=access.stop + bases[step])
            for step, access in self._accesses
        )

    @cached_property
    def plan(self) -> Plan:
        return Plan(self._routine, self.overlaps)

    @cached_property
    def hazards(self) -> list[Hazard]:
        return find_hazards(self._routine.body, self._bases, self.overlaps)
