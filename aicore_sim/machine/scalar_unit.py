"""The scalar unit, S: it runs the kernel's own code, and issues every row to its pipe."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import ARRIVE, BARRIER_ALL, COMPUTE, MTE3, SET, S, V
from aicore_sim.machine.barriers import Barriers
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.pipe import Pipe
from aicore_sim.machine.startup import startup
from aicore_sim.machine.stream import LONGEST_WAIT, Stream
from aicore_sim.machine.unit import Unit
from aicore_sim.record.run import Run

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
        # A read of the unified buffer overlaps a read just before it, and gives way to a vector instruction.
        next_load, behind_vector = round(table.chip["scalar.next_load"]), round(table.chip["scalar.behind_vector"])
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
                        stream.queued[row], time = min(free - time, LONGEST_WAIT), free
                    issue[row] = time
                    pipe.queue.append(row)
                    if pipe.alarm is not None and pipe.blocked < 0:
                        pipe.wake()
                    continue
                issue[row] = stream.start[row] = time
                if kind == COMPUTE:
                    action = work.action
                    if action == "ub_load" and row:
                        before = rows[instructions[row - 1]]
                        if before[1] == COMPUTE and before[0] == V:
                            latency += min(behind_vector, before[4])
                        elif before[1] == COMPUTE and before[5].action == action and not work.dependent:
                            latency = min(latency, next_load)
                    time += latency
                    if action in _GLOBAL_ACTIONS:
                        yield clock.turn(time, core, S)
                        time += memory.scalar_access(physical_core, work, stream.address[row], time)
                    elif action == "delay":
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


def busy_cycles(run: Run) -> Array:
    """Each core's scalar time, as the vendor's profiler counts it: with start-up, and without waits for the pipes."""
    events = run.events
    own = np.array([template.pipe == S and template.kind == COMPUTE for template in run.templates], bool)
    rows = run.issue_cycles() + np.where(own[events.instruction], events.end - events.start, 0)
    cycles: Array = np.bincount(events.core, rows, run.cores).astype(np.int64)
    cycles[: run.chip.cores] += startup(run.chip, run.cores, run.caches.state).scalar
    return cycles
