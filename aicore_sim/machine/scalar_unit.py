"""The scalar unit, S: it runs the kernel's own code, and issues every row to its pipe."""

from __future__ import annotations

from collections.abc import Sequence

from aicore_sim.isa.instruction import ARRIVE, BARRIER_ALL, COMPUTE, MTE3, SET, S
from aicore_sim.machine.barriers import Barriers
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.pipe import Pipe
from aicore_sim.machine.stream import Stream
from aicore_sim.machine.unit import Unit

_GLOBAL_ACTIONS = ("gm_load", "gm_store", "gm_atomic", "dcci")


class ScalarUnit(Unit):
    def __init__(self, clock: Clock, core: int, stream: Stream, pipes: Sequence[Pipe]) -> None:
        """``pipes`` are V, MTE2 and MTE3."""
        super().__init__(clock, core, S, stream)
        self.pipes = pipes

    def run(self, table: Table, barriers: Barriers, memory: MemorySystem, physical_core: int, time: int) -> Process:
        clock, stream, rows, pipes, core = self.clock, self.stream, table.rows, self.pipes, self.core
        instructions, steps, issue, done = stream.instruction, stream.steps, stream.issue, 0
        step_cycles = table.chip["scalar.step"]
        while True:
            for row in range(done, done := stream.make_room()):
                pipe_number, kind, cost, _, latency, work = rows[instructions[row]]
                time += cost + round(steps[row] * step_cycles) if steps[row] else cost
                if S < pipe_number <= MTE3:
                    pipe = pipes[pipe_number - 1]
                    while not pipe.slots:
                        self.blocked = row
                        yield self.sleep()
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
                        yield clock.turn(time, core, S)
                        time += memory.scalar_access(physical_core, work, stream.address[row])
                    elif work.action == "delay":
                        time += stream.address[row]
                elif kind in (SET, ARRIVE):
                    barriers.signal(self, row, kind, work, time)
                elif kind == BARRIER_ALL:
                    yield from self._wait_for_pipes(barriers, row)
                    time = barriers.drain(max(pipes, key=lambda pipe: pipe.complete), row, time)
                else:
                    while not barriers.may_proceed(core, kind, work, stream.address[row], ()):
                        yield barriers.hold(self, row, kind)
                    time = barriers.release(self, row, kind, work, time)
                stream.end[row] = time
            self.blocked = -1
            if time > clock.cycle:
                yield clock.at(time)
            if not stream.refill(time):
                break
        yield from self._wait_for_pipes(barriers, -1)

    def _wait_for_pipes(self, barriers: Barriers, row: int) -> Process:
        while not barriers.may_proceed(self.core, BARRIER_ALL, None, 0, (pipe.queue for pipe in self.pipes)):
            self.blocked = row
            yield self.sleep()
        self.blocked = -1
