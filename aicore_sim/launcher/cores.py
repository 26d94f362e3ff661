"""The cores of one launch: each one's kernel, memory and checks, ready for the engine to run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable

import numpy as np

from aicore_sim.checks.checker import Checker
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.memory import Memory
from aicore_sim.launcher.aliases import AliasedStream
from aicore_sim.launcher.options import Options
from aicore_sim.launcher.recorder import Recorder
from aicore_sim.launcher.setup import Setup
from aicore_sim.launcher.shelf import Shelf
from aicore_sim.lowering import flags, registers
from aicore_sim.lowering.auto_sync import AutoSync
from aicore_sim.lowering.callers import Callers
from aicore_sim.lowering.core import Core, Launch
from aicore_sim.machine.costs import Table
from aicore_sim.machine.live import LiveStream, Shared
from aicore_sim.machine.register_file import RegisterFile
from aicore_sim.machine.sequencer import Sequencer
from aicore_sim.machine.timeline_order import TimelineOrder
from aicore_sim.machine.unified_buffer import UnifiedBuffer
from aicore_sim.record.cost import Cost
from aicore_sim.record.finding import FindingLog

_NO_BUFFER = np.zeros(0, np.uint8)


class Cores:
    """A block holds a unified buffer only while it runs, unless effects wait for their simulated time."""

    def __init__(self, body: Callable[[], None], setup: Setup, options: Options, table: Table, log: FindingLog) -> None:
        self._body, self._setup, self._progress, chip = body, setup, options.progress, setup.chip
        timed = options.order == "timeline" and options.values
        files = [RegisterFile(options.dirty_mask) for _ in range(setup.cores)]
        memories = [Memory(UnifiedBuffer(chip).data if timed else _NO_BUFFER, setup.gm, each.special) for each in files]
        self._timeline = TimelineOrder(memories, chip) if timed else None
        memories = memories if self._timeline is None else self._timeline.copies
        self._checker = Checker(chip, memories, log, options.values) if options.checks else None
        recorder = Recorder(memories, self._checker) if options.history else None
        self._sequencer = recorder or Sequencer(memories, self._checker, options.values, self._timeline)
        self._shared = Shared(table, self._sequencer, log, options.max_instructions, self._paused)
        self._shelf = Shelf(table, self._forget)
        self.history = None if recorder is None else recorder.history
        self.lowering = Launch(chip, setup.cores, setup.gm, log, Callers(setup.sites), options.values, options.checks)
        self.lowering.label_prints = options.label_prints
        aliases = setup.arrays.aliases
        new_stream = functools.partial(AliasedStream, aliases) if aliases.views else LiveStream
        self.streams = [new_stream(self._shared, index, file) for index, file in enumerate(files)]
        for index, stream in enumerate(self.streams):
            stream.load(functools.partial(self._run, index))

    @property
    def failure(self) -> BaseException | None:
        """What a kernel raised."""
        return self._shared.failure

    def finish(self) -> tuple[list[Instruction], list[Cost]]:
        """Complete the checks and the values, and return the templates with their costs."""
        if self._checker is not None:
            self._checker.finish()
        if self._timeline is not None:
            self._timeline.run_until(sys.maxsize)
        return self._shelf.finished()

    def _run(self, index: int) -> None:
        memory = self._sequencer.memories[index]
        if self._timeline is None:
            memory.use(UnifiedBuffer(self._setup.chip).data)
        core = Core(self.lowering, index, self.streams[index])
        core.inserter = AutoSync(core) if self._setup.auto_sync else None
        core.at_exit += [
            functools.partial(flags.report_flags_left_set, core),
            functools.partial(registers.report_state_left, core),
        ]
        core.run(self._body)
        if self._setup.cores > self._setup.chip.cores and self._timeline is None and not self._sequencer.held[index]:
            if self._checker is not None:
                self._checker.retire(index)
            memory.use(_NO_BUFFER)

    def _paused(self, issued: int) -> None:
        if self._checker is not None:
            self._checker.catch_up()
        if self.history is None:
            self._shelf.tidy()
        if self._progress is not None:
            self._progress(issued)

    def _forget(self) -> None:
        self.lowering.templates.clear()
        if self._checker is not None:
            self._checker.forget()
