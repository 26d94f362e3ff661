"""The scalar unit, S: it runs the kernel's own code, and issues every row to its pipe."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import ARRIVE, BARRIER_ALL, COMPUTE, SET, WAIT, S, V
from aicore_sim.machine.barriers import Barriers, Flags
from aicore_sim.machine.clock import Clock, Process
from aicore_sim.machine.costs import Table
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.pipe import Pipe
from aicore_sim.machine.startup import startup
from aicore_sim.machine.stream import LONGEST_WAIT, NOT_YET, Stream
from aicore_sim.machine.unit import Unit
from aicore_sim.record.run import Run

_GLOBAL_ACTIONS = ("gm_load", "gm_store", "gm_atomic", "dcci")


class ScalarUnit(Unit):
    def __init__(self, clock: Clock, core: int, stream: Stream, pipes: Sequence[Pipe]) -> None:
        """``pipes`` are V, MTE2 and MTE3."""
        super().__init__(clock, core, S, stream)
        self.pipes = pipes

    def run(
        self, table: Table, flags: Flags, barriers: Barriers, memory: MemorySystem, physical_core: int, time: int
    ) -> Process:
        clock, stream, rows, core, done = self.clock, self.stream, table.rows, self.core, 0
        instructions, issue, queued = stream.instruction, stream.issue, stream.queued
        pipes: list[Pipe | None] = [None, *self.pipes, None]  # by number: work for the AI CPU holds this unit too
        step_cycles = table.chip["scalar.step"]
        # A read of the unified buffer overlaps a read just before it, and gives way to a vector instruction.
        next_load, behind_vector = round(table.chip["scalar.next_load"]), round(table.chip["scalar.behind_vector"])
        while True:
            first, done = done, stream.make_room()
            new = zip(range(first, done), instructions[first:done], stream.steps[first:done], strict=True)
            for row, template, steps in new:
                pipe_number, kind, cost, _, latency, work = rows[template]
                time += cost + round(steps * step_cycles) if steps else cost
                pipe = pipes[pipe_number]
                if pipe is not None:
                    while not pipe.slots:
                        pipe.awaited = True
                        yield self.sleep(row)
                    free = pipe.slots.popleft()
                    if free > time:
                        queued[row] = free - time if free - time < LONGEST_WAIT else LONGEST_WAIT
                        time = free
                    issue[row] = time
                    if not pipe.queue:
                        pipe.wake()
                    pipe.queue.append(row)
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
                elif kind == SET:
                    flags.set(self, row, time)
                elif kind == WAIT:
                    while (seen := flags.wait(row, time)) == NOT_YET:
                        yield flags.hold(self, row)
                    time = seen
                elif kind == BARRIER_ALL:
                    yield from self._wait_for_pipes(row)
                    time = barriers.drain(max(self.pipes, key=lambda pipe: pipe.complete), row, time)
                elif kind == ARRIVE:
                    barriers.signal(self, row, work, time)
                else:
                    time = yield from barriers.meet(self, row, work, time)
                stream.end[row] = time
            if time > clock.cycle:
                yield clock.at(time, core)
            if not stream.refill(time):
                break
        yield from self._wait_for_pipes(-1)

    def _wait_for_pipes(self, row: int) -> Process:
        for pipe in self.pipes:
            while pipe.queue:
                pipe.awaited = True
                yield self.sleep(row)


def busy_cycles(run: Run) -> Array:
    """Each core's scalar time, as the vendor's profiler counts it: with start-up, and without waits for the pipes."""
    events = run.events
    own = np.array([template.pipe == S and template.kind == COMPUTE for template in run.templates], bool)
    rows = run.issue_cycles() + np.where(own[events.instruction], events.end - events.start, 0)
    cycles: Array = np.bincount(events.core, rows, run.cores).astype(np.int64)
    cycles[: run.chip.cores] += startup(run.chip, run.cores, run.caches.state).scalar
    return cycles
