"""Hands each row to the checks: at once to those that follow its values, and in stretches to those of its order."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from aicore_sim.checks.clocks import LANE_OF_PIPE, Clock
from aicore_sim.checks.flow import Trials
from aicore_sim.checks.gm_races import Touch
from aicore_sim.checks.intervals import READ
from aicore_sim.checks.order import Order, Rows
from aicore_sim.checks.overflow import Overflow
from aicore_sim.checks.precedents import Precedents
from aicore_sim.checks.undefined import Undefined
from aicore_sim.checks.unwritten import Unwritten
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT, Memory
from aicore_sim.record.finding import FindingLog

_FIELDS = 3  # of a row: its instruction, address and site


class Checker:
    """Rows must come in an order that agrees with happens-before: each pipe's in turn, and a wait after its set."""

    def __init__(
        self, chip: Chip, memories: Sequence[Memory], findings: FindingLog, values: bool, edited: bool = False
    ) -> None:
        """``edited`` says that the rows are not as a kernel issued them."""
        self._memories, self._findings, self._values = memories, findings, values
        self._order = Order(chip, len(memories), memories[0].gm, findings, values)
        self._precedents, self._plans = Precedents(self._order, not edited), self._order.plans
        self._unwritten = Unwritten(memories[0].gm, findings, self._order.gm.touches)
        self._trials = Trials(chip.ub_size)
        self._followers: dict[int, tuple[Undefined, Overflow]] = {}  # of the cores that are under way
        self.core = -1  # whose rows these are
        self.rows: list[Any] = []  # whose order is still to be checked
        self._stamp = 1  # of the first of them
        self._places: list[int] = []  # the addresses of those that move in the unified buffer
        findings.before_adding = self.catch_up  # so that findings are listed in the order of their rows

    def turn_to(self, core: int) -> None:
        self.catch_up()
        if core not in self._followers:
            memory, writer = self._memories[core], functools.partial(self._writer_up_to, core)
            self._followers[core] = (
                Undefined(core, memory, self._trials, self._findings, writer),
                Overflow(core, memory, self._trials, self._findings),
            )
        self.core, (self._undefined, self._overflow) = core, self._followers[core]

    def catch_up(self) -> None:
        """Check the order of the rows so far. Call this every few hundred rows."""
        if rows := self.rows:
            stretch = Rows(self.core, self._stamp, rows[::_FIELDS], rows[1::_FIELDS], rows[2::_FIELDS])
            places = tuple(self._places)
            self.rows, self._places, self._stamp = [], [], self._stamp + len(stretch.sites)
            self._precedents.follow(stretch, places)

    def observe(self, instruction: Instruction, address: int, site: int, value: Any) -> None:
        """The latest of the rows does work, and is about to take effect."""
        plan = self._plans[instruction]
        if plan.reaches is not None:
            self._places.append(address)
        flow = plan.flow
        if flow is not None:
            undefined = self._undefined
            if undefined.stale:
                undefined.meet_stale(flow, address)
            if flow not in undefined.shadow.settled:
                undefined.step(flow, address, site, value)
            if self._overflow.suspects:
                self._overflow.step(flow, address, site, value)
        for touch in plan.touches:
            self._touch(touch, address, site)

    def retaken(self, site: int, blocks: int, is_only: bool) -> None:
        """A queue hands out the buffer with these blocks again."""
        if self._values:
            self._undefined.retaken(site, blocks, is_only)

    def hold(self, core: int, pipe: int) -> Clock:
        """A row is held back. It inherits what the scalar unit knows now, and nothing that it learns meanwhile."""
        self.catch_up()
        state = self._precedents.state(core)
        state.late[LANE_OF_PIPE[pipe]] += 1
        return state.clocks[S]

    def resume(self, core: int, pipe: int, ticket: Clock) -> None:
        """The next row is one that was held back."""
        self.catch_up()
        self._precedents.state(core).learn(LANE_OF_PIPE[pipe], ticket)

    def resumed(self, core: int, pipe: int) -> None:
        self.catch_up()
        state, lane = self._precedents.state(core), LANE_OF_PIPE[pipe]
        state.late[lane] -= 1
        if not state.late[lane]:
            state.learn(lane, state.clocks[S])

    def overflowed(self, instruction: Instruction, site: int, flags: int) -> None:
        """Call this after an effect during which NumPy raised these floating-point flags."""
        flow = self._plans[instruction].flow
        if flow is not None:
            self._overflow.raised(flow, site, self._undefined.shadow.bits, flags)

    def retire(self, core: int) -> None:
        """Call this once a core's last row has been observed, to let go of its state."""
        self.catch_up()
        self._precedents.retire(core)
        if followers := self._followers.pop(core, None):
            followers[1].finish()

    def forget(self) -> None:
        """Drop what was worked out for each template. The findings stay the same."""
        self.catch_up()
        self._plans.clear()
        self._precedents.forget()
        for undefined, _ in self._followers.values():
            undefined.forget()

    def finish(self) -> None:
        self.catch_up()
        self._order.gm.finish(self._order.polling)
        for core in sorted(self._followers):
            self.retire(core)
        self._order.coherence.finish()
        self._unwritten.finish(self._order.gm.visits())

    def _writer_up_to(self, core: int, stop: int) -> tuple[Instruction, int] | None:
        self.catch_up()
        return self._precedents.state(core).races.writer_up_to(stop)

    def _touch(self, touch: Touch, address: int, site: int) -> None:
        """The bytes of one operand in global memory."""
        access, undefined, unwritten = touch.access, self._undefined, self._unwritten
        start = access.start + address if access.moving else access.start
        if touch.source is not None and self._values and len(self._memories) > 1:
            stamp = self._stamp + len(self.rows) // _FIELDS - 1
            self._order.gm.compare(self._memories[self.core].ub, stamp, touch.source, start)
        if start >> ALLOCATION_SHIFT in unwritten.watched:
            source = unwritten.access(self.core, touch, start, site)
            if source and self._values:
                addresses = unwritten.destinations(touch, start, address, len(self._memories[self.core].ub))
                undefined.loaded(touch.instruction, site, addresses, source)
        if undefined.parked and touch.mode != READ:
            undefined.parked = False
            unwritten.park(touch, start, address, undefined.shadow.bits)
