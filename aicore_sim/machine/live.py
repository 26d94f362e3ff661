"""Run each core's kernel in a greenlet, a little ahead of the timing engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from greenlet import GreenletExit, getcurrent, greenlet

from aicore_sim.isa.instruction import COMPUTE, SET, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.passage import Passage
from aicore_sim.isa.work import ScalarWork
from aicore_sim.machine.costs import Table
from aicore_sim.machine.own_code import OwnCode
from aicore_sim.machine.register_file import RegisterFile
from aicore_sim.machine.sequencer import Sequencer
from aicore_sim.machine.stream import Stream
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import Stop

_RUN_AHEAD = 512  # rows; enough to make switching cheap
_MOST_STEPS = 1 << 30  # in one row


@dataclass
class Shared:
    """What the running cores of one launch share."""

    table: Table
    sequencer: Sequencer
    findings: FindingLog
    max_instructions: int
    progress: Callable[[int], None] | None = None
    issued: int = 0
    failure: BaseException | None = None
    # The row for scalar work that leads to no call.
    scalar_work: Instruction = field(default_factory=lambda: Instruction("scalar", S, COMPUTE, ScalarWork("delay")))

    def __post_init__(self) -> None:
        self.own_code = OwnCode(self.table, self.findings.sites)


class LiveStream(Stream):
    """The stream of a kernel that is running. The kernel sees it as its port into the machine."""

    def __init__(self, shared: Shared, core: int, registers: RegisterFile) -> None:
        super().__init__()
        self.registers = registers
        self.running = False  # whether its kernel has the thread
        self._shared, self._core = shared, core
        self._offer = shared.sequencer.offer
        shared.sequencer.attach(self)
        self._kernel: greenlet | None = None
        self._pause_at = self._counted = self._cycle = 0
        self._dependent_rows: list[int] = []

    def load(self, kernel: Callable[[], None]) -> None:
        def run() -> None:
            try:
                with self._shared.sequencer.watching_floats():
                    kernel()
                if self.site and any(self.steps[len(self.site) :]):
                    self.spend(0, self.site[-1])
                self._count()
            except GreenletExit:
                raise
            except BaseException as error:
                self._shared.failure = self._shared.failure or error

        self._kernel = greenlet(run)

    def issue_row(self, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        index, row = instruction.index, len(self.site)
        if index < 0:
            index = instruction.index = self._shared.table.add(instruction)
        self.instruction.append(index)
        self.address.append(address)
        self.site.append(site)
        result = self._offer(self._core, row, instruction, address, site, value)
        if row >= self._pause_at or (
            instruction.pipe == S and instruction.kind > SET and self._shared.sequencer.holds_scalar(self._core)
        ):
            self.catch_up()
        return result

    def issue_passage(self, passage: Passage) -> None:
        first = len(self.site)
        if passage.steps:
            self._room_for_steps(first + len(passage.rows))
            for number, steps in passage.steps:
                self.steps[first + number] += steps
        self.instruction += passage.indices
        self.address += passage.addresses
        self.site += passage.sites
        self._shared.sequencer.offer_passage(self._core, first, passage)
        if len(self.site) > self._pause_at:
            self.catch_up()

    def spend(self, steps: int, site: int = -1) -> None:
        """Execute simple scalar instructions: ahead of the next row, or as a row of their own at ``site``."""
        row = len(self.site)
        self._room_for_steps(row)
        steps += self.steps[row]
        self.steps[row] = min(steps, _MOST_STEPS)
        if site >= 0 or steps > _MOST_STEPS:
            self.issue_row(self._shared.scalar_work, 0, site if site >= 0 else self.site[-1] if row else 0, None)
            if steps > _MOST_STEPS:
                self.spend(steps - _MOST_STEPS, site)

    def next_read_depends(self) -> None:
        """Say that the address of the next read comes from the read before it, so that the two cannot overlap."""
        self._dependent_rows.append(len(self.site))

    def make_room(self) -> int:
        first = len(self.issue)
        stop = super().make_room()
        if stop > first:
            self._shared.own_code.mark(self, first, stop, (row for row in self._dependent_rows if row < stop))
            self._dependent_rows = [row for row in self._dependent_rows if row >= stop]
        return stop

    def catch_up(self) -> int:
        self._count()
        engine = getcurrent().parent
        assert engine is not None
        engine.switch()
        return self._cycle

    def peek(self) -> Memory | None:
        return self._shared.sequencer.peek(self._core)

    def refill(self, cycle: int) -> bool:
        if self._kernel is None or self._kernel.dead or self._shared.failure:
            return False
        shared = self._shared
        self._cycle = cycle
        self._pause_at = len(self.site) + min(_RUN_AHEAD, shared.max_instructions - shared.issued)
        self.running = True
        self._kernel.switch()
        self.running = False
        return True

    def close(self) -> None:
        """Unwind a kernel that did not finish, so that its ``finally`` blocks run now."""
        if self._kernel:  # true only between its start and its end
            self._kernel.throw()
        self._kernel = None

    def _room_for_steps(self, row: int) -> None:
        if row >= len(self.steps):
            self.steps.frombytes(bytes(self.steps.itemsize * (row - len(self.steps) + _RUN_AHEAD + 1)))

    def _count(self) -> None:
        shared = self._shared
        shared.issued += len(self.site) - self._counted
        self._counted = len(self.site)
        if shared.progress is not None:
            shared.progress(shared.issued)
        if shared.issued > shared.max_instructions:
            shared.findings.add(
                "deadlock",
                "error",
                f"the kernel is still running at the limit of {shared.max_instructions:,} instructions",
                [(self.site[-1], f"core {self._core} was here")],
                core=self._core,
                fix="end the loop, or raise the limit with max_instructions= (--max-instructions)",
            )
            raise Stop
