"""When a row may proceed. The timing engine, the sequencer and the race replay all ask here."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sized
from typing import Any, Generic, Protocol, TypeVar

from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER_ALL, PIPE_NAMES, SET, WAIT, Instruction, S

Mark = TypeVar("Mark")


class Signals(Generic[Mark]):
    """The tokens that are raised, and the cores that have arrived, each with a mark of its owner's choosing."""

    def __init__(self, cores: int) -> None:
        self.tokens: list[dict[int, Mark]] = [{} for _ in range(cores)]
        self.arrivals: dict[tuple[str, int], dict[int, Mark]] = defaultdict(dict)  # by channel and turn, then member

    def arrive(self, core: int, work: Any, turn: int, mark: Mark) -> None:
        self.arrivals[work.channel, turn][work.members[0] if work.members else core] = mark

    def may_proceed(self, core: int, kind: int, work: Any, address: int, backlogs: Iterable[Sized]) -> bool:
        """For a row at the head of its pipe. ``backlogs`` hold the unfinished rows of the core's other pipes."""
        if kind == WAIT:
            return address < 0 or address in self.tokens[core]
        if kind == AWAIT:
            arrived = self.arrivals[work.channel, address]
            return len(arrived) >= len(work.members) and all(member in arrived for member in work.members)
        return kind != BARRIER_ALL or not any(backlogs)


class Witness(Protocol):
    """Sees each row at the moment when it is performed."""

    def ticket(self, core: int) -> Any:
        """What to remember of the moment at which a row that is held back was issued."""

    def observe(self, core: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any) -> None:
        """A row that was held back comes with its ticket, and any other with None."""


class ProgramOrder:
    """Performs rows as they are issued, except that those behind a wait are held back until it may proceed."""

    def __init__(self, cores: int, witness: Witness | None) -> None:
        self.held = [0] * cores  # how many rows
        self._witness = witness
        self._signals: Signals[None] = Signals(cores)
        self._tokens, self._may_proceed = self._signals.tokens, self._signals.may_proceed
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
        held, kind = self.held[core], instruction.kind
        if ticket is None:
            others = self._backlogs[core] if held else ()
            if (others and others[instruction.pipe]) or (
                kind > SET and not self._may_proceed(core, kind, instruction.work, address, others)
            ):
                return self._hold(core, row, instruction, address, site, value)
        if self._witness is not None:
            self._witness.observe(core, instruction, address, site, value, ticket)
        if kind < SET:
            return self.perform(core, row, instruction, address, site, value)
        if kind == WAIT:
            self._tokens[core].pop(address, None)
        elif kind == SET:
            self._tokens[core][address] = None
            if held and ticket is None:
                self._release(core)
        elif kind == ARRIVE:
            self._signals.arrive(core, instruction.work, address, None)
            self.arrived(core)
            self._arrived = True
            if ticket is None:
                self._release(core)
        return None

    def holds_scalar(self, core: int) -> bool:
        return bool(self.held[core] and self._backlogs[core][S])

    def _hold(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> None:
        if not self.held[core]:
            self._backlogs[core] = [deque() for _ in PIPE_NAMES]
        ticket = True if self._witness is None else self._witness.ticket(core)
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
                while rows and self._may_proceed(core, rows[0][1].kind, rows[0][1].work, rows[0][2], backlogs[S + 1 :]):
                    self.held[core] -= 1
                    self.offer(core, *rows.popleft())
        if not self.held[core]:
            self._backlogs.pop(core, None)
