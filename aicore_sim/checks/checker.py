"""Keeps the clocks of every pipe, and hands each instruction to the checks that concern it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aicore_sim.checks.clocks import (
    LANE_OF_PIPE,
    LANES,
    START,
    Clock,
    advanced,
    gathered,
    join,
    seen_from,
    serial_pipes,
)
from aicore_sim.checks.coherence import Coherence, Visit
from aicore_sim.checks.flow import Flow, Trials
from aicore_sim.checks.gm_races import GmRaces, Touch
from aicore_sim.checks.intervals import ATOMIC, READ
from aicore_sim.checks.overflow import Overflow
from aicore_sim.checks.polling import POLL_BYTES, Polling
from aicore_sim.checks.reach import Reach
from aicore_sim.checks.ub_races import Barrier, UbRaces
from aicore_sim.checks.undefined import Undefined
from aicore_sim.checks.unwritten import Unwritten
from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import (
    ARRIVE,
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    FIRST_MUTEX_CHANNEL,
    SET,
    UB,
    WAIT,
    Instruction,
    S,
)
from aicore_sim.isa.memory import ALLOCATION_SHIFT, Memory
from aicore_sim.isa.work import CrossSync, ScalarWork, Sync
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.sites import Sites


class _Plan:
    """What the checks work out once for each template."""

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


class _Core:
    __slots__ = ("clocks", "inherited", "overflow", "races", "tokens", "undefined")

    def __init__(self, core: int, memory: Memory, ordered: frozenset[int], trials: Trials, log: FindingLog) -> None:
        self.clocks = [START for _ in LANES]
        self.inherited = [START for _ in LANES]  # the scalar unit's clock that each pipe last took in
        self.tokens: dict[int, Clock] = {}
        self.races = UbRaces(core, log, ordered)
        self.undefined = Undefined(core, memory, trials, log, self.races.writer_up_to)
        self.overflow = Overflow(core, memory, trials, log)


class Checker:
    """Rows must come in an order that agrees with happens-before: each pipe's in turn, and a wait after its set."""

    def __init__(
        self, chip: Chip, memories: Sequence[Memory], findings: FindingLog, sites: Sites, values: bool
    ) -> None:
        ordered = serial_pipes(chip)
        self._ordered, self._trials, self._findings = ordered, Trials(chip.ub_size), findings
        self._cores: dict[int, _Core] = {}  # those that are under way
        self._gm = GmRaces(memories[0].gm, findings, ordered, int(chip["scalar.cache_line"]))
        self._polling = Polling(len(memories), sites)
        self._coherence = Coherence(chip, memories[0].gm, findings, self._polling.polling_sites)
        self._unwritten = Unwritten(memories[0].gm, findings, self._gm.touches)
        self._alone = len(memories) == 1
        self._memories = memories
        self._values = values
        self._plans: dict[Instruction, _Plan] = {}
        self._arrivals: dict[tuple[str, int], dict[int, tuple[int, Clock]]] = {}  # by member: core and clock
        self._meetings: dict[tuple[CrossSync, int], Array] = {}
        self._stamp = 0

    def ticket(self, core: int) -> Clock:
        """What a row that is issued now inherits from the scalar unit, to be given back when the row is observed."""
        return self._cores[core].clocks[S] if core in self._cores else START

    def observe(
        self, core: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Clock | None
    ) -> None:
        """Call this before the row takes effect."""
        try:
            state = self._cores[core]
        except KeyError:
            state = self._cores[core] = _Core(core, self._memories[core], self._ordered, self._trials, self._findings)
        clocks = state.clocks
        lane = LANE_OF_PIPE[instruction.pipe]
        stamp = self._stamp = self._stamp + 1
        issued = ticket or clocks[S]
        if lane != S and issued is not state.inherited[lane]:
            state.inherited[lane] = issued
            clocks[lane] = join(clocks[lane], issued)
        kind = instruction.kind
        if kind < SET:
            plan = self._plans.get(instruction) or self._plan(instruction)
            reach = plan.reach
            if plan.reaches is not None:
                reach = plan.reaches.get(address)
                if reach is None:
                    reach = plan.reaches[address] = Reach(instruction, address)
            if reach is not None:
                state.races.access(lane, clocks[lane], stamp, reach, site)
            flow = plan.flow
            if flow is not None:
                undefined = state.undefined
                if undefined.stale:
                    undefined.meet_stale(flow, address)
                if flow not in undefined.shadow.settled:
                    undefined.step(flow, address, site, value)
                if state.overflow.suspects:
                    state.overflow.step(flow, address, site, value)
            for touch in plan.touches:
                self._touch(core, lane, touch, address, site)
            if plan.cleans is not None:
                self._coherence.clean(core, address if plan.cleans.size else None)
        elif kind == SET:
            released = list(clocks[lane])
            released[lane] = stamp
            state.tokens[address] = tuple(released)
        elif kind == WAIT:
            token = state.tokens.pop(address, None)
            if token is not None and not (address % CHANNELS >= FIRST_MUTEX_CHANNEL and _set_on(token) == lane):
                clocks[lane] = join(clocks[lane], token)
            if value is not None and self._values:  # the blocks of a queue buffer that is handed out again
                state.undefined.retaken(site, *value)
        elif kind == BARRIER:
            clocks[lane] = advanced(clocks[lane], lane, stamp)
            if isinstance(instruction.work, Sync) and instruction.work.origin == "user":
                state.races.barriers[lane] = Barrier(stamp, site)
        elif kind == BARRIER_ALL:
            drained: Clock = (*(stamp for _ in LANES), None)
            for clock in clocks:
                drained = join(drained, clock)
            clocks[S] = drained
        else:
            self._cross(core, lane, instruction, address)

    def overflowed(self, core: int, instruction: Instruction, site: int, flags: int) -> None:
        """Call this after an effect during which NumPy raised these floating-point flags."""
        state, flow = self._cores[core], self._plans[instruction].flow
        if flow is not None:
            state.overflow.raised(flow, site, state.undefined.shadow.bits, flags)

    def retire(self, core: int) -> None:
        """Call this once a core's last row has been observed, to let go of its state."""
        if state := self._cores.pop(core, None):
            state.overflow.finish()

    def forget(self) -> None:
        """Drop what was worked out for each template. The findings stay the same."""
        self._plans.clear()
        for state in self._cores.values():
            state.races.forget()
            state.undefined.forget()

    def finish(self) -> None:
        self._gm.finish(self._polling)
        for core in sorted(self._cores):
            self.retire(core)
        self._coherence.finish()
        self._unwritten.finish(self._gm.visits())

    def _plan(self, instruction: Instruction) -> _Plan:
        plan = self._plans[instruction] = _Plan(instruction, self._gm.add(instruction), self._values)
        return plan

    def _touch(self, core: int, lane: int, touch: Touch, address: int, site: int) -> None:
        """One operand in global memory."""
        state, access = self._cores[core], touch.access
        start = access.start + address if access.moving else access.start
        if not self._alone:
            self._share(core, lane, touch, start, site)
        self._gm.access(core, state.clocks[lane], self._stamp, touch.number, start, site)
        number = start >> ALLOCATION_SHIFT
        if touch.cached or number in self._coherence.allocations:
            self._coherence.access(Visit(core, self._stamp, touch, start, site), state.clocks[lane])
        unwritten = self._unwritten
        if number in unwritten.watched and (source := unwritten.access(core, touch, start, site)) and self._values:
            addresses = unwritten.destinations(touch, start, address, len(self._memories[core].ub))
            state.undefined.loaded(touch.instruction, site, addresses, source)
        if state.undefined.parked and touch.mode != READ:
            state.undefined.parked = False
            unwritten.park(touch, start, address, state.undefined.shadow.bits)

    def _share(self, core: int, lane: int, touch: Touch, start: int, site: int) -> None:
        """What an access to global memory means for the other cores."""
        clocks, stamp = self._cores[core].clocks, self._stamp
        stop = start + touch.access.stop - touch.access.start
        atomic = touch.mode == ATOMIC
        if (touch.mode == READ or (atomic and lane == S)) and stop - start <= POLL_BYTES:
            learnt = self._polling.read(core, start, stop, stamp, site, atomic)
            if learnt is not None:
                clocks[lane] = join(clocks[lane], learnt)
        if touch.mode != READ:
            # A scalar store follows the scalar work before it. A copy may overtake the copy before it.
            released = advanced(clocks[S], S, stamp) if lane == S else clocks[lane]
            self._polling.write(core, start, stop, stamp, released, atomic)
            if touch.source is not None and self._values:
                self._gm.compare(self._memories[core].ub, stamp, touch.source, start)

    def _cross(self, core: int, lane: int, instruction: Instruction, turn: int) -> None:
        work, clocks = instruction.work, self._cores[core].clocks
        assert isinstance(work, CrossSync)
        arrivals = self._arrivals.setdefault((work.channel, turn), {})
        if instruction.kind == ARRIVE:
            arrivals[work.members[0] if work.members else core] = core, advanced(clocks[lane], lane, self._stamp)
            self._coherence.signalled(core, self._stamp)
            return
        table = self._meetings.get((work, turn))
        if table is None:
            members = (arrivals[member] for member in work.members)
            table = self._meetings[work, turn] = gathered(members, len(self._memories))
        clocks[lane] = join(clocks[lane], seen_from(core, table))


def _set_on(token: Clock) -> int:
    """The pipe that set a token holds its newest stamp. Two sections of a mutex on one pipe do not order each other."""
    return max(LANES, key=token.__getitem__)
