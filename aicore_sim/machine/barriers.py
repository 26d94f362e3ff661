"""Flags, pipe barriers and the barriers among cores: what is raised, who waits, and what each takes."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import simpy

from aicore_sim.chips import Chip
from aicore_sim.isa.ordering import Arrivals
from aicore_sim.machine.stream import NOT_YET, Stream
from aicore_sim.machine.unit import Unit


class Flags:
    """One core's. A raised token is marked with its cycle, and the row that raised it."""

    def __init__(self, chip: Chip, stream: Stream, reuse_tokens: bool) -> None:
        self._latency, self._tokens, self._blockers = round(chip["sync.flag_latency"]), stream.address, stream.blocker
        self._raised: dict[int, tuple[int, int]] = {}
        self._take = self._raised.__getitem__ if reuse_tokens else self._raised.pop
        self._waiters: dict[int, list[Unit]] = {}  # by token

    def set(self, unit: Unit, row: int, time: int) -> int:
        """Return when the token is raised. A set does not hold its pipe."""
        if unit.complete > time:
            time = unit.drained(row, time)
        token = self._tokens[row]
        self._raised[token] = time, unit.base + row
        if token in self._waiters:
            for waiter in self._waiters.pop(token):
                waiter.wake()
        return time

    def wait(self, row: int, time: int) -> int:
        """When the wait ends, or NOT_YET if its token is still to be raised."""
        token = self._tokens[row]
        if token not in self._raised:
            return time if token < 0 else NOT_YET
        seen, blocker = self._take(token)
        seen += self._latency
        if seen <= time:
            return time
        self._blockers[row] = blocker
        return seen

    def hold(self, unit: Unit, row: int) -> simpy.Event:
        """Put a unit to sleep until the token of this wait is raised."""
        self._waiters.setdefault(self._tokens[row], []).append(unit)
        return unit.sleep(row)


class Barriers(Arrivals[tuple[int, int]]):
    """An arrival is marked as a token is."""

    def __init__(self, chip: Chip) -> None:
        super().__init__()
        self._barrier_latency, self._cross_core_latency = round(chip["sync.barrier"]), round(chip["sync.cross_core"])
        self._listeners: list[Unit] = []  # waiting for other cores

    def signal(self, unit: Unit, row: int, work: Any, time: int) -> int:
        """Carry out an arrive, and return when the others can see it. It does not hold its pipe."""
        time = unit.drained(row, time)
        self.arrive(unit.core, work, unit.stream.address[row], (time, unit.base + row))
        while self._listeners:
            self._listeners.pop().wake()
        return time

    def meet(self, unit: Unit, row: int, work: Any, time: int) -> Generator[simpy.Event, Any, int]:
        """Hold a unit at an await until every member has arrived, and return when the await ends."""
        turn = unit.stream.address[row]
        while not self.all_arrived(work, turn):
            self._listeners.append(unit)
            yield unit.sleep(row)
        arrived = self.arrivals[work.channel, turn]
        seen, blocker = max((arrived[member] for member in work.members), default=(0, -1))
        seen += self._cross_core_latency
        if seen <= time:
            return time
        unit.stream.blocker[row] = blocker
        return seen

    def drain(self, unit: Unit, row: int, time: int) -> int:
        """When a barrier on this unit's work ends."""
        return unit.drained(row, time) + self._barrier_latency
