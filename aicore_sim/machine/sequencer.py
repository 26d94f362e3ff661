"""Apply each row's effect, and show it to the checker, in an order that its synchronisation allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from aicore_sim.checks.checker import Checker
from aicore_sim.isa.instruction import Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.ordering import ProgramOrder
from aicore_sim.machine.flag_delay import FlagDelay, Issuer
from aicore_sim.machine.timeline_order import TimelineOrder


class Sequencer(ProgramOrder):
    def __init__(
        self, memories: Sequence[Memory], checker: Checker | None, values: bool, timeline: TimelineOrder | None = None
    ) -> None:
        """With a ``timeline``, these memories are copies for the checker, and the kernel sees the timeline's."""
        super().__init__(len(memories), checker)
        self.memories, self.checker, self.values = memories, checker, values
        self._timeline = timeline
        self._streams: list[Issuer] = [] if timeline is None else timeline.streams
        self._flags = FlagDelay(self._streams) if len(memories) > 1 and timeline is None else None
        self._float_flags = 0

    def attach(self, stream: Issuer) -> None:
        """Each core's stream calls this, in turn."""
        self._streams.append(stream)

    def watching_floats(self) -> np.errstate:
        """The context in which kernels run, so that the checker hears of an overflow, a division by zero or a NaN."""

        def note(_kind: str, flags: int) -> None:
            self._float_flags |= flags

        return np.errstate(all="call", under="ignore", call=note)

    def peek(self, core: int) -> Memory | None:
        return self.memories[core] if self.values and not self.held[core] else None

    def arrived(self, core: int) -> None:
        if self._flags is not None:
            self._flags.synchronised(core)

    def perform(self, core: int, row: int, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        result, effect = None, instruction.effect
        if effect is not None and self.values:
            self._float_flags = 0
            result = effect(self.memories[core], address, value)
            if self._float_flags and self.checker is not None:
                self.checker.overflowed(instruction, site, self._float_flags)
            if self._timeline is not None:
                self._timeline.add(core, row, instruction, address, value)
                if instruction.pipe == S:
                    return self._timeline.answer(core)
        if self._flags is not None and (size := self._flags.sizes[instruction]):
            if size > 0:
                self._flags.stored(core, row, address, address + size)
            elif not self._releasing:  # only the core that is running can be made to wait
                self._flags.polled(core, address, address - size, site)
        return result
