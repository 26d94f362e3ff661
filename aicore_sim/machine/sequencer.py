"""Apply each row's effect, and show it to the checker, in an order that its synchronisation allows.

That is program order, with one exception: rows behind a wait whose set is not yet issued are held back until it is.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from aicore_sim.checks.checker import Checker
from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER_ALL, SET, TRANSFER, WAIT, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.machine.flag_delay import FlagDelay, Issuer
from aicore_sim.machine.timeline_order import TimelineOrder

_Held = tuple[int, Instruction, int, int, Any, Any]  # row, instruction, address, site, value, ticket


class Sequencer:
    def __init__(
        self, memories: Sequence[Memory], checker: Checker | None, values: bool, timeline: TimelineOrder | None = None
    ) -> None:
        """With a ``timeline``, these memories are copies for the checker, and the kernel sees the timeline's."""
        self.memories, self.checker, self.values = memories, checker, values
        self._timeline = timeline
        self._streams: list[Issuer] = [] if timeline is None else timeline.streams
        self._flags = FlagDelay(self._streams) if len(memories) > 1 and timeline is None else None
        self._held: list[list[deque[_Held]]] = [[deque() for _ in range(5)] for _ in memories]
        self._held_rows = [0] * len(memories)
        self._tokens: list[set[int]] = [set() for _ in memories]
        self._arrivals: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._arrived = False
        self._float_flag = False

    def attach(self, stream: Issuer) -> None:
        """Each core's stream calls this, in turn."""
        self._streams.append(stream)

    def note_float_flag(self, _kind: str, _flag: int) -> None:
        """NumPy calls this when an operation overflows or divides by zero."""
        self._float_flag = True

    def offer(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        """Take a row as it is issued, and return what its effect returns."""
        held, kind = self._held_rows[core], instruction.kind
        if (held and self._held[core][instruction.pipe]) or (
            kind > SET and not self._ready(core, instruction, address)
        ):
            ticket = self.checker.ticket(core) if self.checker else None
            self._held[core][instruction.pipe].append((row, instruction, address, site, value, ticket))
            self._held_rows[core] += 1
            return None
        result = self._apply(core, row, instruction, address, site, value, None)
        if kind > TRANSFER:
            if self._arrived or (held and kind == SET):
                self._release(core)
        elif self._flags is not None:
            size = self._flags.sizes[instruction]
            if size < 0:
                self._flags.polled(core, address, address - size, site)
        elif self._timeline is not None and instruction.pipe == S and instruction.effect is not None:
            return self._timeline.answer(core)
        return result

    def holds_scalar(self, core: int) -> bool:
        return bool(self._held[core][S])

    def peek(self, core: int) -> Memory | None:
        return self.memories[core] if self.values and not self._held_rows[core] else None

    def _ready(self, core: int, instruction: Instruction, address: int) -> bool:
        kind = instruction.kind
        if kind == WAIT:
            return address < 0 or address in self._tokens[core]
        if kind == AWAIT:
            work: Any = instruction.work
            return self._arrivals[work.channel, address].issuperset(work.members)
        return kind != BARRIER_ALL or not any(self._held[core][S + 1 :])

    def _apply(
        self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any, ticket: Any
    ) -> Any:
        checker, kind = self.checker, instruction.kind
        if checker is not None:
            checker.observe(core, instruction, address, site, value, ticket)
        if kind <= TRANSFER:
            if self._flags is not None and (size := self._flags.sizes[instruction]) > 0:
                self._flags.stored(core, row, address, address + size)
            if instruction.effect is None or not self.values:
                return None
            if self._timeline is not None:
                self._timeline.add(core, row, instruction, address, value)
            self._float_flag = False
            result = instruction.effect(self.memories[core], address, value)
            if self._float_flag and checker is not None:
                checker.overflowed(core, instruction, site)
            return result
        if kind == SET:
            self._tokens[core].add(address)
        elif kind == WAIT:
            self._tokens[core].discard(address)
        elif kind == ARRIVE:
            work: Any = instruction.work
            self._arrivals[work.channel, address].add(work.members[0] if work.members else core)
            self._arrived = True
            if self._flags is not None:
                self._flags.synchronised(core)
        return None

    def _release(self, core: int) -> None:
        self._release_core(core)
        while self._arrived:
            self._arrived = False
            for other, held in enumerate(self._held_rows):
                if held:
                    self._release_core(other)

    def _release_core(self, core: int) -> None:
        before = None
        while self._held_rows[core] not in (0, before):
            before = self._held_rows[core]
            for rows in self._held[core]:
                while rows and self._ready(core, rows[0][1], rows[0][2]):
                    self._held_rows[core] -= 1
                    self._apply(core, *rows.popleft())
