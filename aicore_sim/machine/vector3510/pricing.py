"""The cost of one call on the vector pipe. Calls whose buffers lie in the same banks share one schedule."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence

import msgspec
import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.work import BLOCK, VectorWork
from aicore_sim.machine.vector3510.allocation import most_live, with_spills
from aicore_sim.machine.vector3510.compiler import compile_function
from aicore_sim.machine.vector3510.library import direct_cycles, expand_call
from aicore_sim.machine.vector3510.losses import explain
from aicore_sim.machine.vector3510.nodes import Node
from aicore_sim.machine.vector3510.scheduler import Timeline, schedule
from aicore_sim.machine.vector3510.unit import LOAD, VectorUnit, vector_unit
from aicore_sim.record.cost import REGISTERS, Cost, Schedule

Call = FunctionWork | VectorWork


def cost(instruction: Instruction, chip: Chip, ideal: Collection[str] = ()) -> Cost:
    """`ideal` names causes of lost cycles to leave out."""
    work, unit = instruction.work, vector_unit(chip)
    assert isinstance(work, Call)
    if isinstance(work, VectorWork) and (direct := direct_cycles(work, unit)) is not None:
        return Cost(*_occupancy_and_latency(direct, unit), assumed=True)
    return _cost(_in_first_rows(work, unit), unit, frozenset(ideal))


def cycles(work: FunctionWork, chip: Chip) -> int:
    """The latency of `cost`, without the search for causes, which takes most of its time."""
    unit = vector_unit(chip)
    nodes, _ = compile_function(work, unit)
    return _occupancy_and_latency(schedule(_allocated(nodes, unit), unit).cycles, unit)[1]


def _in_first_rows(work: Call, unit: VectorUnit) -> Call:
    period = unit.banks * BLOCK
    if isinstance(work, FunctionWork):
        return FunctionWork(work.body, tuple(base % period for base in work.bases))
    streams = tuple(msgspec.structs.replace(s, address=s.address % period // BLOCK * BLOCK) for s in work.streams)
    return msgspec.structs.replace(work, streams=streams, active=0)


@functools.lru_cache(maxsize=1024)
def _cost(work: Call, unit: VectorUnit, ideal: frozenset[str]) -> Cost:
    nodes, assumed = compile_function(work, unit) if isinstance(work, FunctionWork) else expand_call(work, unit)
    emitted = nodes if REGISTERS in ideal else _allocated(nodes, unit)
    if emitted is not nodes:
        assumed += ("register spills",)
    timeline = schedule(emitted, unit, ideal)
    return Cost(
        *_occupancy_and_latency(timeline.cycles, unit),
        losses=explain(nodes, emitted, timeline, unit, ideal),
        assumed=bool(assumed),
        assumed_steps=assumed,
        schedule=_lanes(emitted, timeline, unit) if isinstance(work, FunctionWork) else None,
    )


def _allocated(nodes: list[Node], unit: VectorUnit) -> list[Node]:
    return with_spills(nodes, unit) if most_live(nodes) > unit.registers else nodes


def _occupancy_and_latency(running: int, unit: VectorUnit) -> tuple[int, int]:
    latency = max(unit.startup + running + unit.drain, 1)
    return max(latency - unit.overlap, 1), latency


def _lanes(nodes: Sequence[Node], timeline: Timeline, unit: VectorUnit) -> Schedule:
    names = ("load 0", "load 1", "store", "barrier", *(f"compute {port}" for port in range(unit.ports)))
    units, ports = np.array([node.operation.unit for node in nodes], int), np.array(timeline.port, int)
    lanes = np.select([units < LOAD, units == LOAD], [4 + ports, ports], units - LOAD + 1)
    return Schedule(
        names,
        step=np.array([node.step for node in nodes], "<i4").tobytes(),
        lane=lanes.astype("i1").tobytes(),
        start=(np.array(timeline.start, int) + unit.startup).astype("<i4").tobytes(),
        end=(np.array(timeline.end, int) + unit.startup).astype("<i4").tobytes(),
    )
