"""Keeps the clocks of every pipe, and hands each instruction to the checks that concern it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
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
from aicore_sim.isa.instruction import CHANNELS, FIRST_MUTEX_CHANNEL, UB, Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, Memory
from aicore_sim.isa.ordering import Arrivals, Observer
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
    __slots__ = ("clocks", "late", "overflow", "races", "tokens", "undefined")

    def __init__(self, core: int, memory: Memory, ordered: frozenset[int], trials: Trials, log: FindingLog) -> None:
        self.clocks = [START for _ in LANES]
        self.late = [0 for _ in LANES]  # how many rows of each pipe are issued, and not yet observed
        self.tokens: dict[int, Clock] = {}
        self.races = UbRaces(core, log, ordered)
        self.undefined = Undefined(core, memory, trials, log, self.races.writer_up_to)
        self.overflow = Overflow(core, memory, trials, log)

    def learn(self, lane: int, known: Clock) -> None:
        """What the scalar unit knows holds for every row that it issues from now on."""
        clocks = self.clocks
        clocks[lane] = join(clocks[lane], known)
        if lane == S:
            for pipe in LANES[S + 1 :]:
                if not self.late[pipe]:
                    clocks[pipe] = join(clocks[pipe], known)


class _Cores(dict[int, _Core]):
    """Those that are under way."""

    def __init__(self, start: Callable[[int], _Core]) -> None:
        self._start = start

    def __missing__(self, core: int) -> _Core:
        state = self[core] = self._start(core)
        return state


class Checker:
    """Rows must come in an order that agrees with happens-before: each pipe's in turn, and a wait after its set."""

    def __init__(
        self, chip: Chip, memories: Sequence[Memory], findings: FindingLog, sites: Sites, values: bool
    ) -> None:
        ordered, trials = serial_pipes(chip), Trials(chip.ub_size)
        self._cores = _Cores(lambda core: _Core(core, memories[core], ordered, trials, findings))
        self._gm = GmRaces(memories[0].gm, findings, ordered, int(chip["scalar.cache_line"]))
        self._polling = Polling(len(memories), sites)
        self._coherence = Coherence(chip, memories[0].gm, findings, self._polling.polling_sites)
        self._unwritten = Unwritten(memories[0].gm, findings, self._gm.touches)
        self._alone = len(memories) == 1
        self._memories = memories
        self._values = values
        self._plans: dict[Instruction, _Plan] = {}
        self._arrivals: Arrivals[tuple[int, Clock]] = Arrivals()  # each with its core and clock
        self._meetings: dict[tuple[CrossSync, int], Array] = {}
        self._stamp = 0

    @property
    def observers(self) -> Sequence[Observer]:
        """By the kind of instruction. Call one before its row takes effect."""
        return self._work, self._work, self._set, self._wait, self._barrier, self._drain, self._arrive, self._meet

    def ticket(self, core: int, pipe: int) -> Clock:
        """What a row that is issued now inherits from the scalar unit, to be given back when the row is observed."""
        state = self._cores[core]
        state.late[LANE_OF_PIPE[pipe]] += 1
        return state.clocks[S]

    def observe_late(
        self, core: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Clock
    ) -> None:
        state, lane = self._cores[core], LANE_OF_PIPE[instruction.pipe]
        state.learn(lane, ticket)
        self.observers[instruction.kind](core, instruction, address, site, value)
        state.late[lane] -= 1
        if not state.late[lane]:
            state.learn(lane, state.clocks[S])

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

    def _work(self, core: int, instruction: Instruction, address: int, site: int, value: Any) -> None:
        state, lane = self._cores[core], LANE_OF_PIPE[instruction.pipe]
        stamp = self._stamp = self._stamp + 1
        plan = self._plans.get(instruction) or self._plan(instruction)
        reach = plan.reach
        if plan.reaches is not None:
            reach = plan.reaches.get(address)
            if reach is None:
                reach = plan.reaches[address] = Reach(instruction, address)
        if reach is not None:
            state.races.access(lane, state.clocks[lane], stamp, reach, site)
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

    def _set(self, core: int, instruction: Instruction, token: int, _site: int, _value: Any) -> None:
        state, lane = self._cores[core], instruction.pipe
        released = [*state.clocks[lane]]
        released[lane] = self._stamp = self._stamp + 1
        state.tokens[token] = tuple(released)

    def _wait(self, core: int, instruction: Instruction, token: int, site: int, stale: Any) -> None:
        """``stale`` names the blocks of a queue buffer that is handed out again."""
        state, lane = self._cores[core], instruction.pipe
        released = state.tokens.pop(token, None)
        if released is not None and not (token % CHANNELS >= FIRST_MUTEX_CHANNEL and _set_on(released) == lane):
            state.learn(lane, released)
        if stale is not None and self._values:
            state.undefined.retaken(site, *stale)

    def _barrier(self, core: int, instruction: Instruction, _address: int, site: int, _value: Any) -> None:
        state, lane = self._cores[core], instruction.pipe
        released = [*state.clocks[lane]]
        released[lane] = self._stamp = self._stamp + 1
        state.clocks[lane] = tuple(released)
        if type(instruction.work) is Sync and instruction.work.origin == "user":
            state.races.barriers[lane] = Barrier(self._stamp, site)

    def _drain(self, core: int, _instruction: Instruction, _address: int, _site: int, _value: Any) -> None:
        state = self._cores[core]
        self._stamp += 1
        state.learn(S, functools.reduce(join, state.clocks, (*(self._stamp for _ in LANES), None)))

    def _arrive(self, core: int, instruction: Instruction, turn: int, _site: int, _value: Any) -> None:
        self._stamp += 1
        clock = advanced(self._cores[core].clocks[instruction.pipe], instruction.pipe, self._stamp)
        self._arrivals.arrive(core, instruction.work, turn, (core, clock))
        self._coherence.signalled(core, self._stamp)

    def _meet(self, core: int, instruction: Instruction, turn: int, _site: int, _value: Any) -> None:
        work = instruction.work
        assert isinstance(work, CrossSync)
        table = self._meetings.get((work, turn))
        if table is None:
            arrived = self._arrivals.arrivals[work.channel, turn]
            table = self._meetings[work, turn] = gathered(map(arrived.__getitem__, work.members), len(self._memories))
        self._cores[core].learn(instruction.pipe, seen_from(core, table))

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
                self._cores[core].learn(lane, learnt)
        if touch.mode != READ:
            # A scalar store follows the scalar work before it. A copy may overtake the copy before it.
            released = advanced(clocks[S], S, stamp) if lane == S else clocks[lane]
            self._polling.write(core, start, stop, stamp, released, atomic)
            if touch.source is not None and self._values:
                self._gm.compare(self._memories[core].ub, stamp, touch.source, start)


def _set_on(token: Clock) -> int:
    """The pipe that set a token holds its newest stamp. Two sections of a mutex on one pipe do not order each other."""
    return max(LANES, key=token.__getitem__)
