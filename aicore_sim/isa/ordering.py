"""When a row may proceed. The sequencer and the race replay take rows in this order."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Any, Generic, Protocol, TypeVar

from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER_ALL, PIPE_NAMES, SET, WAIT, Instruction, S
from aicore_sim.isa.passage import Passage

Mark = TypeVar("Mark")


class Arrivals(Generic[Mark]):
    """The cores that have arrived at a barrier, each with a mark of its owner's choosing."""

    def __init__(self) -> None:
        self.arrivals: dict[tuple[str, int], dict[int, Mark]] = defaultdict(dict)  # by channel and turn, then member

    def arrive(self, core: int, work: Any, turn: int, mark: Mark) -> None:
        self.arrivals[work.channel, turn][work.members[0] if work.members else core] = mark

    def all_arrived(self, work: Any, turn: int) -> bool:
        arrived = self.arrivals[work.channel, turn]
        return len(arrived) >= len(work.members) and all(member in arrived for member in work.members)


class Witness(Protocol):
    """Sees each row just before it is performed."""

    core: int  # whose rows it is taking
    rows: list[Any]  # to which each row adds its instruction, address and site

    def turn_to(self, core: int) -> None: ...

    def observe(self, instruction: Instruction, address: int, site: int, value: Any) -> None:
        """For a row that does work."""

    def retaken(self, site: int, blocks: int, is_only: bool) -> None:
        """For a wait with a value: that of a queue for one of its buffers."""

    def hold(self, core: int, pipe: int) -> Any:
        """A row is held back. This returns its ticket."""

    def resume(self, core: int, pipe: int, ticket: Any) -> None:
        """Ahead of a row that was held back."""

    def resumed(self, core: int, pipe: int) -> None:
        """After it."""


class ProgramOrder:
    """Performs rows as they are issued, except that those behind a wait are held back until it may proceed."""

    def __init__(self, cores: int, witness: Witness | None) -> None:
        self.held = [0] * cores  # how many rows
        self._witness = witness
        self._tokens: list[set[int]] = [set() for _ in range(cores)]  # those that are raised
        self._meetings: Arrivals[None] = Arrivals()
        self._backlogs: dict[int, list[deque[tuple[Any, ...]]]] = {}  # by core and pipe, while any row is held
        self._arrived = self._releasing = False

    def perform(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        """Carry out a row that does work."""

    def arrived(self, core: int) -> None:
        """Called when a core has arrived at a barrier among cores."""

    def offer(
        self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any, late: bool = False
    ) -> Any:
        """Take a row as it is issued, and return what performing it returns. None may follow a held scalar row."""
        kind, witness = instruction.kind, self._witness
        may_wait = self.held[core] or (address not in self._tokens[core] if kind == WAIT else kind == AWAIT)
        if may_wait and not late and self._must_wait(core, instruction, address):
            return self._hold(core, row, instruction, address, site, value)
        if witness is not None:
            if witness.core != core:
                witness.turn_to(core)
            witness.rows += instruction, address, site
            if kind < SET:
                witness.observe(instruction, address, site, value)
            elif value is not None:
                witness.retaken(site, *value)
        if kind == WAIT:
            self._tokens[core].discard(address)
        elif kind == SET:
            self._tokens[core].add(address)
            if may_wait and not late:
                self._release(core)
        elif kind < SET:
            return self.perform(core, row, instruction, address, site, value)
        elif kind == ARRIVE:
            self._meetings.arrive(core, instruction.work, address, None)
            self.arrived(core)
            self._arrived = True
            if not late:
                self._release(core)
        return None

    def offer_passage(self, core: int, first_row: int, passage: Passage) -> None:
        witness = self._witness
        if self.held[core]:
            for number, row in enumerate(passage.rows):
                self.offer(core, first_row + number, *row)
            return
        if witness is not None and witness.core != core:
            witness.turn_to(core)
        for number, (instruction, address, site, value), rows in passage.work:
            if witness is not None:
                witness.rows += rows
                witness.observe(instruction, address, site, value)
            self.perform(core, first_row + number, instruction, address, site, value)
        if witness is not None:
            witness.rows += passage.tail

    def holds_scalar(self, core: int) -> bool:
        return bool(self.held[core] and self._backlogs[core][S])

    def _must_wait(self, core: int, instruction: Instruction, address: int) -> bool:
        is_behind = self.held[core] and self._backlogs[core][instruction.pipe]
        return bool(is_behind) or not self._may_proceed(core, instruction, address)

    def _may_proceed(self, core: int, instruction: Instruction, address: int) -> bool:
        """For a row at the head of its pipe."""
        if instruction.kind == WAIT:
            return address < 0 or address in self._tokens[core]
        if instruction.kind == AWAIT:
            return self._meetings.all_arrived(instruction.work, address)
        return instruction.kind != BARRIER_ALL or not any(self._backlogs.get(core, [])[S + 1 :])

    def _hold(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> None:
        if not self.held[core]:
            self._backlogs[core] = [deque() for _ in PIPE_NAMES]
        ticket = None if self._witness is None else self._witness.hold(core, instruction.pipe)
        self._backlogs[core][instruction.pipe].append((row, instruction, address, site, value, ticket))
        self.held[core] += 1

    def _release(self, core: int) -> None:
        self._releasing = True
        self._release_core(core)
        while self._arrived:
            self._arrived = False
            for other in sorted(self._backlogs):
                self._release_core(other)
        self._releasing = False

    def _release_core(self, core: int) -> None:
        before, backlogs = None, self._backlogs.get(core, [])
        while self.held[core] not in (0, before):
            before = self.held[core]
            for rows in backlogs:
                while rows and self._may_proceed(core, *rows[0][1:3]):
                    self.held[core] -= 1
                    self._resume(core, *rows.popleft())
        if not self.held[core]:
            self._backlogs.pop(core, None)

    def _resume(
        self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any
    ) -> None:
        if self._witness is not None:
            self._witness.resume(core, instruction.pipe, ticket)
        self.offer(core, row, instruction, address, site, value, late=True)
        if self._witness is not None:
            self._witness.resumed(core, instruction.pipe)
