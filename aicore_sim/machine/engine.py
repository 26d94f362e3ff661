"""The timing engine: a SimPy process for each core's scalar unit and for each of its pipes.

Each process keeps its own clock and runs ahead of SimPy's, which is safe while it touches nothing shared. It returns
to SimPy only to wait: for a row, for a token, for room in a queue, or for its turn at the memory system.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import simpy
from simpy.events import NORMAL, EventPriority

from aicore_sim.isa.instruction import (
    ARRIVE,
    AWAIT,
    BARRIER,
    BARRIER_ALL,
    COMPUTE,
    MTE2,
    MTE3,
    SET,
    TRANSFER,
    WAIT,
    S,
    V,
)
from aicore_sim.machine import scalar_costs
from aicore_sim.machine.costs import Table
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.stream import ROW_BITS, Stream

Process = Generator[simpy.Event, Any, None]
_GLOBAL_ACTIONS = ("gm_load", "gm_store", "gm_atomic", "dcci")


class Blocked(NamedTuple):
    """A row that will never finish."""

    core: int
    pipe: int
    row: int
    missing: tuple[int, ...] = ()  # the cores that an await has not heard from


class _Turn(simpy.Event):
    """A timeout for using the memory system. Ties go by core and pipe, not by how far each process had run ahead."""

    def __init__(self, env: simpy.Environment, time: int, core: int, pipe: int) -> None:
        self.env, self.callbacks, self._ok, self._value = env, [], True, None
        env.schedule(self, EventPriority(NORMAL + 1 + 4 * core + pipe), time - env.now)


class _Pipe:
    """The state of a pipe, or of the scalar unit."""

    __slots__ = ("alarm", "blocked", "complete", "last", "queue", "slots")

    def __init__(self, depth: int) -> None:
        self.queue: deque[int] = deque()  # rows that are issued and not done with
        self.slots: deque[int] = deque([0] * depth)  # when each place in the queue came free
        self.complete, self.last = 0, -1  # when all of its rows so far are complete, and which one ends last
        self.alarm: simpy.Event | None = None
        self.blocked = -1  # the row at which it is stuck

    def sleep(self, env: simpy.Environment) -> simpy.Event:
        self.alarm = simpy.Event(env)
        return self.alarm

    def wake(self) -> None:
        if self.alarm is not None:
            alarm, self.alarm = self.alarm, None
            alarm.succeed()


class Engine:
    def __init__(self, table: Table, streams: Sequence[Stream], reuse_tokens: bool = False) -> None:
        """With ``reuse_tokens``, several waits may name one set, as they can in a stream edited for a what-if."""
        chip = table.chip
        self.env, self.table, self.reuse_tokens = simpy.Environment(), table, reuse_tokens
        self.physical_cores = min(len(streams), chip.cores)
        self.memory = MemorySystem(chip, self.physical_cores, table.ideal)
        self.flag_latency, self.barrier_latency = round(chip["sync.flag_latency"]), round(chip["sync.barrier"])
        self.cross_core_latency, self.queue_depth = round(chip["sync.cross_core"]), int(chip["scalar.queue_depth"])
        # By channel and turn: when each member arrived, and at which row.
        self.arrivals: dict[tuple[str, int], dict[int, tuple[int, int]]] = defaultdict(dict)
        self.listeners: list[_Pipe] = []
        self.cores = [_Core(self, index, stream) for index, stream in enumerate(streams)]

    def run(self) -> list[Blocked]:
        """Run until nothing can move. An empty event queue is success only if no row is left blocked."""
        for first in range(self.physical_cores):
            self.env.process(self._run_blocks(first))
        self.env.run()
        return [blocked for core in self.cores for blocked in core.blocked()]

    def _run_blocks(self, first: int) -> Process:
        """A launch with more blocks than the chip has cores runs them in waves."""
        time = scalar_costs.start_cycles(self.table.chip, self.physical_cores)
        for core in self.cores[first :: self.physical_cores]:
            for pipe in (V, MTE2, MTE3):
                self.env.process(core.run_pipe(pipe))
            yield from core.run_scalar(time)
            time = max(int(self.env.now), *(pipe.complete for pipe in core.pipes))


class _Core:
    def __init__(self, engine: Engine, index: int, stream: Stream) -> None:
        self.engine, self.env, self.index, self.stream = engine, engine.env, index, stream
        self.pipes = [_Pipe(engine.queue_depth) for _ in range(4)]
        self.physical = index % engine.physical_cores
        self.base = index << ROW_BITS
        self.tokens: dict[int, int] = {}  # the row that raised each
        self.waiters: dict[int, list[_Pipe]] = {}

    def run_scalar(self, time: int) -> Process:
        env, stream, table, pipes, scalar = self.env, self.stream, self.engine.table.rows, self.pipes, self.pipes[S]
        instructions, issue, done = stream.instruction, stream.issue, 0
        while True:
            for row in range(done, done := stream.make_room()):
                pipe_number, kind, cost, _, latency, work = table[instructions[row]]
                time += cost
                if S < pipe_number <= MTE3:
                    pipe = pipes[pipe_number]
                    while not pipe.slots:
                        scalar.blocked = row
                        yield scalar.sleep(env)
                    free = pipe.slots.popleft()
                    if free > time:
                        stream.queued[row], time = free - time, free
                    issue[row] = time
                    pipe.queue.append(row)
                    if pipe.alarm is not None and pipe.blocked < 0:
                        pipe.wake()
                    continue
                issue[row] = stream.start[row] = time
                if kind == COMPUTE:
                    time += latency
                    if work.action in _GLOBAL_ACTIONS:
                        yield _Turn(env, time, self.index, S)
                        time += self.engine.memory.scalar_access(self.physical, work, stream.address[row])
                    stream.end[row] = time
                elif kind == BARRIER_ALL:
                    yield from self._drain(row)
                    slowest = max(pipes[V:], key=lambda each: each.complete)
                    time = self._finish_barrier(row, time, slowest)
                else:
                    time = yield from self._synchronise(scalar, row, kind, time, work)
            scalar.blocked = -1
            if time > env.now:
                yield env.timeout(time - env.now)
            if not stream.refill(time):
                break
        yield from self._drain(-1)

    def _drain(self, row: int) -> Process:
        scalar = self.pipes[S]
        while any(pipe.queue for pipe in self.pipes):
            scalar.blocked = row
            yield scalar.sleep(self.env)
        scalar.blocked = -1

    def run_pipe(self, number: int) -> Process:
        env, stream, table, pipe, scalar = (
            self.env,
            self.stream,
            self.engine.table.rows,
            self.pipes[number],
            self.pipes[S],
        )
        instructions, issue, start, end, queue = stream.instruction, stream.issue, stream.start, stream.end, pipe.queue
        transfer, tokens, time = self.engine.memory.transfer, self.tokens, 0
        while True:
            while not queue:
                scalar.wake()
                yield pipe.sleep(env)
            row = queue[0]
            _, kind, _, occupancy, latency, work = table[instructions[row]]
            if issue[row] > time:
                time = issue[row]
            start[row] = time
            pipe.slots.append(time)
            if scalar.alarm is not None:
                scalar.wake()
            if kind == COMPUTE:
                finish, time = time + latency, time + occupancy
            elif kind == TRANSFER:
                yield _Turn(env, time, self.index, number)
                time, finish, stream.shared[row] = transfer(self.physical, work, stream.address[row], time)
            elif kind == SET:
                finish = self._raise(pipe, row, time)
            elif kind == WAIT and stream.address[row] in tokens:
                finish = time = self._pass(row, time)
            elif kind == BARRIER:
                finish = time = self._finish_barrier(row, time, pipe)
            else:
                time = yield from self._synchronise(pipe, row, kind, time, work)
                finish = end[row]
            end[row] = finish
            if finish > pipe.complete:
                pipe.complete, pipe.last = finish, row
            queue.popleft()

    def _synchronise(self, pipe: _Pipe, row: int, kind: int, time: int, work: Any) -> Generator[simpy.Event, Any, int]:
        """Carry out a set, wait, arrive or await, and return when the pipe may go on."""
        stream, engine, address = self.stream, self.engine, self.stream.address[row]
        if kind == SET:
            self._raise(pipe, row, time)
            return time
        if kind == ARRIVE:
            stream.end[row] = self._after_earlier_work(pipe, row, time)
            member = work.members[0] if work.members else self.index
            engine.arrivals[work.channel, address][member] = stream.end[row], self.base + row
            while engine.listeners:
                engine.listeners.pop().wake()
            return time
        pipe.blocked = row
        if kind == AWAIT:
            arrived = engine.arrivals[work.channel, address]
            while len(arrived) < len(work.members) or any(member not in arrived for member in work.members):
                engine.listeners.append(pipe)
                yield pipe.sleep(self.env)
            last, blocker = max((arrived[member] for member in work.members), default=(0, -1))
            if last + engine.cross_core_latency > time:
                time, stream.blocker[row] = last + engine.cross_core_latency, blocker
        elif address >= 0:
            while address not in self.tokens:
                self.waiters.setdefault(address, []).append(pipe)
                yield pipe.sleep(self.env)
            time = self._pass(row, time)
        pipe.blocked, stream.end[row] = -1, time
        return time

    def _after_earlier_work(self, pipe: _Pipe, row: int, time: int) -> int:
        if pipe.complete <= time:
            return time
        self.stream.blocker[row] = self.base + pipe.last
        return pipe.complete

    def _finish_barrier(self, row: int, time: int, pipe: _Pipe) -> int:
        self.stream.end[row] = finish = self._after_earlier_work(pipe, row, time) + self.engine.barrier_latency
        return finish

    def _raise(self, pipe: _Pipe, row: int, time: int) -> int:
        self.stream.end[row] = finish = self._after_earlier_work(pipe, row, time)
        token = self.stream.address[row]
        self.tokens[token] = row
        if self.waiters:
            for waiter in self.waiters.pop(token, ()):
                waiter.wake()
        return finish

    def _pass(self, row: int, time: int) -> int:
        """When a wait whose token is raised ends."""
        token = self.stream.address[row]
        setter = self.tokens[token] if self.engine.reuse_tokens else self.tokens.pop(token)
        seen = self.stream.end[setter] + self.engine.flag_latency
        if seen <= time:
            return time
        self.stream.blocker[row] = self.base + setter
        return seen

    def blocked(self) -> list[Blocked]:
        stuck = []
        for number, pipe in enumerate(self.pipes):
            if pipe.blocked >= 0:
                _, kind, _, _, _, work = self.engine.table.rows[self.stream.instruction[pipe.blocked]]
                missing: tuple[int, ...] = ()
                if kind == AWAIT:
                    arrived = self.engine.arrivals[work.channel, self.stream.address[pipe.blocked]]
                    missing = tuple(member for member in work.members if member not in arrived)
                stuck.append(Blocked(self.index, number, pipe.blocked, missing))
        return stuck
