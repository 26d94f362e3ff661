"""The checks that follow from the order of rows alone: races in the unified buffer and in global memory, and the
scalar unit's cache. They look at no value, so they can take the rows well after these have had their effect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from aicore_sim.checks.clocks import LANE_OF_PIPE, Clock, advanced, gathered, join, seen_from, serial_pipes
from aicore_sim.checks.coherence import Coherence, Visit
from aicore_sim.checks.core_order import CoreOrder
from aicore_sim.checks.gm_races import GmRaces, Touch
from aicore_sim.checks.intervals import ATOMIC, READ
from aicore_sim.checks.plans import Plans
from aicore_sim.checks.polling import POLL_BYTES, Polling
from aicore_sim.checks.reach import Reach
from aicore_sim.checks.ub_races import Barrier
from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import ARRIVE, BARRIER, BARRIER_ALL, SET, WAIT, Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, GlobalMemory
from aicore_sim.isa.ordering import Arrivals
from aicore_sim.isa.work import CrossSync, Sync
from aicore_sim.record.finding import FindingLog


class Rows(NamedTuple):
    """A stretch of one core's rows, as columns."""

    core: int
    first_stamp: int
    instructions: Sequence[Instruction]
    addresses: Sequence[int]
    sites: Sequence[int]


class Trail:
    """What a stretch did beyond its own core's state."""

    def __init__(self) -> None:
        self.touches: list[tuple[int, int, Clock, Touch]] = []  # each with its stamp, lane and clock
        self.is_routine = True  # it found no race, and neither told other cores anything nor learnt from them


class Order:
    def __init__(self, chip: Chip, cores: int, gm: GlobalMemory, findings: FindingLog, values: bool) -> None:
        self._count, self._findings, self._serial = cores, findings, serial_pipes(chip)
        self.gm = GmRaces(gm, findings, self._serial, int(chip["scalar.cache_line"]))
        self.plans = Plans(self.gm, values)
        self.polling = Polling(cores, findings.sites)
        self.coherence = Coherence(chip, gm, findings, self.polling.polling_sites)
        self._arrivals: Arrivals[tuple[int, Clock]] = Arrivals()  # each with its core and clock
        self._meetings: dict[tuple[CrossSync, int], Array] = {}

    def start(self, core: int) -> CoreOrder:
        return CoreOrder(core, self._findings, self._serial)

    def follow(self, state: CoreOrder, rows: Rows) -> Trail:
        """Check each row in turn."""
        core, stamp, trail, clocks = rows.core, rows.first_stamp, Trail(), state.clocks
        for instruction, address, site in zip(rows.instructions, rows.addresses, rows.sites, strict=True):
            kind, lane = instruction.kind, LANE_OF_PIPE[instruction.pipe]
            if kind < SET:
                plan = self.plans[instruction]
                reach = plan.reach
                if plan.reaches is not None:
                    reach = plan.reaches.get(address) or plan.reaches.setdefault(address, Reach(instruction, address))
                if reach is not None and state.races.access(lane, clocks[lane], stamp, reach, site):
                    trail.is_routine = False
                for touch in plan.touches:
                    trail.touches.append((stamp, lane, clocks[lane], touch))
                    if learnt := self.touch(core, lane, clocks[lane], stamp, touch, address, site):
                        trail.is_routine = False
                        state.learn(lane, learnt)
                if plan.cleans is not None:
                    trail.is_routine = False
                    self.coherence.clean(core, address if plan.cleans.size else None)
            elif kind == SET:
                state.set(lane, address, stamp)
            elif kind == WAIT:
                state.wait(lane, address)
            elif kind == BARRIER:
                state.barrier(lane, stamp)
                if isinstance(instruction.work, Sync) and instruction.work.origin == "user":
                    state.races.barriers[lane] = Barrier(stamp, site)
            elif kind == BARRIER_ALL:
                state.drain(stamp)
            else:
                trail.is_routine = False
                self._cross(core, state, instruction, address, stamp)
            stamp += 1
        return trail

    def touch(
        self, core: int, lane: int, clock: Clock, stamp: int, touch: Touch, address: int, site: int
    ) -> Clock | None:
        """One operand in global memory. If it polls a flag, this returns what it learns from that."""
        access, learnt = touch.access, None
        start = access.start + address if access.moving else access.start
        if self._count > 1:
            stop, atomic = start + access.stop - access.start, touch.mode == ATOMIC
            if may_poll(touch, lane) and (learnt := self.polling.read(core, start, stop, stamp, site, atomic)):
                clock = join(clock, learnt)
            if touch.mode != READ:
                # A scalar store follows the scalar work before it. A copy may overtake the copy before it.
                self.polling.write(core, start, stop, stamp, advanced(clock, S, stamp) if lane == S else clock, atomic)
        self.gm.access(core, clock, stamp, touch.number, start, site)
        if touch.cached or start >> ALLOCATION_SHIFT in self.coherence.allocations:
            self.coherence.access(Visit(core, stamp, touch, start, site), clock)
        return learnt

    def _cross(self, core: int, state: CoreOrder, instruction: Instruction, turn: int, stamp: int) -> None:
        work, lane = instruction.work, instruction.pipe
        assert isinstance(work, CrossSync)
        if instruction.kind == ARRIVE:
            self._arrivals.arrive(core, work, turn, (core, advanced(state.clocks[lane], lane, stamp)))
            self.coherence.signalled(core, stamp)
            return
        table = self._meetings.get((work, turn))
        if table is None:
            arrived = self._arrivals.arrivals[work.channel, turn]
            table = self._meetings[work, turn] = gathered(map(arrived.__getitem__, work.members), self._count)
        state.learn(lane, seen_from(core, table))


def may_poll(touch: Touch, lane: int) -> bool:
    reads = touch.mode == READ or (touch.mode == ATOMIC and lane == S)
    return reads and touch.access.stop - touch.access.start <= POLL_BYTES
