"""What the checks work out once for each template."""

from __future__ import annotations

from aicore_sim.checks.flow import Flow
from aicore_sim.checks.gm_races import GmRaces, Touch
from aicore_sim.checks.reach import Reach
from aicore_sim.isa.instruction import UB, Instruction
from aicore_sim.isa.work import ScalarWork


class Plan:
    __slots__ = ("cleans", "flow", "reach", "reaches", "touches")

    def __init__(self, instruction: Instruction, touches: list[Touch], values: bool) -> None:
        local = [access for access in instruction.accesses if access.space == UB]
        moving = any(access.moving for access in local)
        self.reach = Reach(instruction, 0) if local and not moving else None
        self.reaches: dict[int, Reach] | None = {} if moving else None  # by address
        self.flow = Flow(instruction) if local and values else None
        self.touches = touches
        work = instruction.work
        self.cleans = work if isinstance(work, ScalarWork) and work.action == "dcci" else None


class Plans(dict[Instruction, Plan]):
    def __init__(self, gm: GmRaces, values: bool) -> None:
        self._gm, self._values = gm, values

    def __missing__(self, instruction: Instruction) -> Plan:
        plan = self[instruction] = Plan(instruction, self._gm.add(instruction), self._values)
        return plan
