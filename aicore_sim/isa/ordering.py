"""When a row may proceed. The sequencer and the race replay take rows in this order."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER_ALL, PIPE_NAMES, SET, WAIT, Instruction, S

Mark = TypeVar("Mark")
Observer = Callable[[int, Instruction, int, int, Any], None]  # takes a core, and a row with its site and value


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

    @property
    def observers(self) -> Sequence[Observer]:
        """By the kind of instruction, for rows that are performed as they are issued."""

    def ticket(self, core: int, pipe: int) -> Any:
        """What to remember of the moment at which a row that is held back was issued. It is not None."""

    def observe_late(
        self, core: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any
    ) -> None: ...


class _Nobody:
    observers: Sequence[Observer] = [lambda *row: None] * (AWAIT + 1)

    def ticket(self, core: int, pipe: int) -> bool:
        return True

    def observe_late(self, *row: Any, **named: Any) -> None:
        pass


class ProgramOrder:
    """Performs rows as they are issued, except that those behind a wait are held back until it may proceed."""

    def __init__(self, cores: int, witness: Witness | None) -> None:
        self.held = [0] * cores  # how many rows
        self._witness: Witness = witness or _Nobody()
        self._observers = self._witness.observers
        self._tokens: list[set[int]] = [set() for _ in range(cores)]  # those that are raised
        self._meetings: Arrivals[None] = Arrivals()
        self._backlogs: dict[int, list[deque[tuple[Any, ...]]]] = {}  # by core and pipe, while any row is held
        self._arrived = self._releasing = False

    def perform(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        """Carry out a row that does work."""

    def arrived(self, core: int) -> None:
        """Called when a core has arrived at a barrier among cores."""

    def offer(
        self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any = None
    ) -> Any:
        """Take a row as it is issued, and return what performing it returns. None may follow a held scalar row."""
        kind = instruction.kind
        if ticket is not None:
            self._witness.observe_late(core, instruction, address, site, value, ticket)
        elif (
            self.held[core] or (address not in self._tokens[core] if kind == WAIT else kind == AWAIT)
        ) and self._must_wait(core, instruction, address):
            return self._hold(core, row, instruction, address, site, value)
        else:
            self._observers[kind](core, instruction, address, site, value)
        if kind == WAIT:
            self._tokens[core].discard(address)
        elif kind == SET:
            self._tokens[core].add(address)
            if self.held[core] and ticket is None:
                self._release(core)
        elif kind < SET:
            return self.perform(core, row, instruction, address, site, value)
        elif kind == ARRIVE:
            self._meetings.arrive(core, instruction.work, address, None)
            self.arrived(core)
            self._arrived = True
            if ticket is None:
                self._release(core)
        return None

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
        ticket = self._witness.ticket(core, instruction.pipe)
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
                    self.offer(core, *rows.popleft())
        if not self.held[core]:
            self._backlogs.pop(core, None)
