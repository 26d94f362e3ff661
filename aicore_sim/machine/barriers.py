"""Flags, pipe barriers and the barriers among cores: what is raised, who waits, and what each takes."""

from __future__ import annotations

from typing import Any

import simpy

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import AWAIT, SET
from aicore_sim.isa.ordering import Signals
from aicore_sim.machine.unit import Unit


class Barriers(Signals[tuple[int, int]]):
    """A signal's mark is the cycle at which it was raised, and the row that raised it."""

    def __init__(self, chip: Chip, cores: int, reuse_tokens: bool) -> None:
        super().__init__(cores)
        self._reuse_tokens = reuse_tokens
        self._flag_latency, self._barrier_latency = round(chip["sync.flag_latency"]), round(chip["sync.barrier"])
        self._cross_core_latency = round(chip["sync.cross_core"])
        self._waiters: list[dict[int, list[Unit]]] = [{} for _ in range(cores)]  # by token
        self._listeners: list[Unit] = []  # waiting for other cores

    def signal(self, unit: Unit, row: int, kind: int, work: Any, time: int) -> int:
        """Carry out a set or an arrive, and return when it is raised. It does not hold its pipe."""
        raised = time if unit.complete <= time else unit.drained(row, time)
        address, mark = unit.stream.address[row], (raised, unit.base + row)
        if kind == SET:
            self.tokens[unit.core][address] = mark
            if waiters := self._waiters[unit.core]:
                for waiter in waiters.pop(address, ()):
                    waiter.wake()
        else:
            self.arrive(unit.core, work, address, mark)
            while self._listeners:
                self._listeners.pop().wake()
        return raised

    def hold(self, unit: Unit, row: int, kind: int) -> simpy.Event:
        """Put a unit to sleep at a wait or an await that may not proceed yet."""
        unit.blocked = row
        if kind == AWAIT:
            self._listeners.append(unit)
        else:
            self._waiters[unit.core].setdefault(unit.stream.address[row], []).append(unit)
        return unit.sleep()

    def release(self, unit: Unit, row: int, kind: int, work: Any, time: int) -> int:
        """When a wait or an await that may proceed ends."""
        address, unit.blocked = unit.stream.address[row], -1
        if kind == AWAIT:
            arrived = self.arrivals[work.channel, address]
            seen, blocker = max((arrived[member] for member in work.members), default=(0, -1))
            seen += self._cross_core_latency
        elif address < 0:
            return time
        else:
            tokens = self.tokens[unit.core]
            seen, blocker = tokens[address] if self._reuse_tokens else tokens.pop(address)
            seen += self._flag_latency
        if seen <= time:
            return time
        unit.stream.blocker[row] = blocker
        return seen

    def drain(self, unit: Unit, row: int, time: int) -> int:
        """When a barrier on this unit's work ends."""
        return unit.drained(row, time) + self._barrier_latency
