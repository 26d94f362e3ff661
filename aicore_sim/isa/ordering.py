"""When a row may proceed. The timing engine, the sequencer and the race replay all ask here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterable, Sized
from typing import Any, Generic, TypeVar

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


class ProgramOrder(ABC):
    """Performs rows as they are issued, except that those behind a wait are held back until it may proceed."""

    def __init__(self, cores: int) -> None:
        self.held = [0] * cores  # how many rows
        self._signals: Signals[None] = Signals(cores)
        self._backlogs: list[list[deque[tuple[Any, ...]]]] = [[deque() for _ in PIPE_NAMES] for _ in range(cores)]
        self._pipe_backlogs = [backlogs[S + 1 :] for backlogs in self._backlogs]
        self._arrived = False

    @abstractmethod
    def perform(
        self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any
    ) -> Any:
        """Carry out a row. One that was held back comes with its ticket."""

    @abstractmethod
    def ticket(self, core: int) -> Any:
        """What to remember of the moment at which a row that is held back was issued."""

    def offer(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        """Take a row as it is issued, and return what performing it returns. None may follow a held scalar row."""
        held, kind = self.held[core], instruction.kind
        if (held and self._backlogs[core][instruction.pipe]) or (
            kind > SET
            and not self._signals.may_proceed(core, kind, instruction.work, address, self._pipe_backlogs[core])
        ):
            self._backlogs[core][instruction.pipe].append((row, instruction, address, site, value, self.ticket(core)))
            self.held[core] += 1
            return None
        result = self.perform(core, row, instruction, address, site, value, None)
        if kind >= SET:
            self._signal(core, instruction, address)
            if self._arrived or (held and kind == SET):
                self._release(core)
        return result

    def holds_scalar(self, core: int) -> bool:
        return bool(self._backlogs[core][S])

    def _signal(self, core: int, instruction: Instruction, address: int) -> None:
        kind = instruction.kind
        if kind == SET:
            self._signals.tokens[core][address] = None
        elif kind == WAIT:
            self._signals.tokens[core].pop(address, None)
        elif kind == ARRIVE:
            self._signals.arrive(core, instruction.work, address, None)
            self._arrived = True

    def _release(self, core: int) -> None:
        self._release_core(core)
        while self._arrived:
            self._arrived = False
            for other, held in enumerate(self.held):
                if held:
                    self._release_core(other)

    def _release_core(self, core: int) -> None:
        before, others = None, self._pipe_backlogs[core]
        while self.held[core] not in (0, before):
            before = self.held[core]
            for rows in self._backlogs[core]:
                while rows:
                    _, instruction, address, *_ = rows[0]
                    if not self._signals.may_proceed(core, instruction.kind, instruction.work, address, others):
                        break
                    self.held[core] -= 1
                    self.perform(core, *rows.popleft())
                    self._signal(core, instruction, address)
