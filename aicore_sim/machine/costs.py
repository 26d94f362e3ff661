"""Ask the timing models, once for each template."""

from __future__ import annotations

from typing import Any

import msgspec

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import AWAIT, COMPUTE, Instruction
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.machine import scalar_costs, vector2201, vector3510
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import Cost


class Table:
    """A run's templates and their costs, by index."""

    def __init__(self, chip: Chip, ideal: frozenset[str] = frozenset(), caches: Caches | None = None) -> None:
        self.chip, self.ideal, self.caches = chip, ideal, caches or Caches()
        self._piped = False  # once the kernel has made a TPipe
        self.templates: list[Instruction] = []
        self.costs: list[Cost] = []
        self.rows: list[tuple[int, int, int, int, int, Any]] = []  # what the engine needs, to unpack in one step

    def add(self, instruction: Instruction) -> int:
        self._piped |= isinstance(instruction.work, ScalarWork) and instruction.work.action == "pipe"
        issue = scalar_costs.issue_cycles(instruction, self.chip, self._piped)
        cost = msgspec.structs.replace(self._cost(instruction), issue=issue)
        self.templates.append(instruction)
        self.costs.append(cost)
        self.rows.append(
            (instruction.pipe, instruction.kind, cost.issue, cost.occupancy, cost.latency, instruction.work)
        )
        return len(self.templates) - 1

    def _cost(self, instruction: Instruction) -> Cost:
        if instruction.kind != COMPUTE:
            # Nothing is published on what an atomic store or a wait for other cores takes.
            work = instruction.work
            return Cost(assumed=instruction.kind == AWAIT or (isinstance(work, Transfer) and bool(work.atomic)))
        if isinstance(instruction.work, ScalarWork):
            return scalar_costs.cost(instruction, self.chip, self.caches.state)
        model = vector2201.cost if self.chip.arch == "2201" else vector3510.cost
        return model(instruction, self.chip, self.ideal)

    def caveats(self) -> list[str]:
        """What a reader of this run's timing should know."""
        borrowed = f": it is derived from that of {self.chip.derived_from}" * bool(self.chip.derived_from)
        notes = [] if self.chip.calibrated else [f"The timing of {self.chip.name} is uncalibrated{borrowed}."]
        costs = zip(self.templates, self.costs, strict=True)
        ops = sorted({op for template, cost in costs if cost.assumed for op in cost.assumed_steps or [template.op]})
        return notes + [f"The timing of {', '.join(ops)} is assumed: no published figure covers it."] * bool(ops)
