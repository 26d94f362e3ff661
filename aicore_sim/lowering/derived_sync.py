"""pyasc's ``insert_sync``: the compiler drops the kernel's flags and barriers, and derives its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa.enums import HardEvent
from aicore_sim.isa.instruction import BARRIER, BARRIER_ALL, SET, UB, Access, Instruction, S, V
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK, Sync
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import Core

_PIPES = range(4)
_NOTE = (
    "insert_sync: the simulator derived the synchronisation and placed the buffers itself, so timing is approximate."
)


class DerivedSync:
    """Orders each instruction after the earlier ones that it depends on, unless a queue has already done so.

    Instructions are numbered per pipe. ``_seen[a][b]`` is the last of pipe b's that later work on pipe a is behind.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        self._issued = [0] * 4
        self._seen = [[0] * 4 for _ in _PIPES]
        self._raised: dict[int, list[int]] = {}  # what each token's wait will learn
        self._ub = np.zeros((2, 4, core.chip.ub_size // BLOCK), np.int64)  # the last read and write of each block
        self._gm: dict[tuple[int, bool, int], tuple[int, int, int]] = {}  # start, stop and number, by allocation

    def before(self, instruction: Instruction, address: int, site: int) -> None:
        pipe = instruction.pipe
        if pipe not in _PIPES or not instruction.accesses:
            return
        needed = np.max([self._conflicts(access, address) for access in instruction.accesses], axis=0)
        if pipe == V:  # pyasc separates all vector calls, related or not
            needed[V] = self._issued[V]
        for other in _PIPES:
            if needed[other] > self._seen[pipe][other] and (other, pipe) != (S, S):
                if other == pipe:
                    flags.barrier(self._core, pipe, flags.AUTO, site)
                else:
                    flags.order(self._core, other, pipe, flags.AUTO, site)
                self._learn(pipe, self._completed(other))
        self._issued[pipe] += 1
        for access in instruction.accesses:
            self._record(access, address, pipe)

    def admits(self, instruction: Instruction, token: int) -> bool:
        kind, pipe, work = instruction.kind, instruction.pipe, instruction.work
        if isinstance(work, Sync) and work.origin == "user":
            if kind in (BARRIER, BARRIER_ALL):
                return False
            # Half of a pair that began before the first LocalTensorAuto still needs its other half.
            flag = flags.flag_of(self._core, HardEvent[work.event], work.id)
            return flag.sets < flag.waits if kind == SET else flag.sets > flag.waits
        if kind == BARRIER_ALL:
            self._seen = [list(self._issued) for _ in _PIPES]
        elif kind == BARRIER:
            self._learn(pipe, self._completed(pipe))
        elif kind == SET:
            self._raised[token] = self._completed(pipe)
        else:
            self._learn(pipe, self._raised.pop(token, [0] * 4))
        return True

    def _completed(self, pipe: int) -> list[int]:
        return [self._issued[pipe] if other == pipe else self._seen[pipe][other] for other in _PIPES]

    def _learn(self, pipe: int, numbers: list[int]) -> None:
        self._seen[pipe] = list(map(max, self._seen[pipe], numbers))

    def _conflicts(self, access: Access, address: int) -> Any:
        """For each pipe, its last instruction that this access must follow."""
        start, stop = _extent(access, address)
        kinds = (False, True) if access.write else (True,)
        if access.space == UB:
            return self._ub[int(kinds[0]) :, :, start // BLOCK : -(-stop // BLOCK)].max(axis=(0, 2), initial=0)
        last = [0] * 4
        for pipe in _PIPES:
            for write in kinds:
                low, high, number = self._gm.get((pipe, write, start >> ALLOCATION_SHIFT), (0, 0, 0))
                if start < high and low < stop:
                    last[pipe] = max(last[pipe], number)
        return last

    def _record(self, access: Access, address: int, pipe: int) -> None:
        start, stop = _extent(access, address)
        if access.space == UB:
            self._ub[int(access.write), pipe, start // BLOCK : -(-stop // BLOCK)] = self._issued[pipe]
        else:
            key = pipe, access.write, start >> ALLOCATION_SHIFT
            low, high, _ = self._gm.get(key, (start, stop, 0))
            self._gm[key] = min(low, start), max(high, stop), self._issued[pipe]


def _extent(access: Access, address: int) -> tuple[int, int]:
    base = address if access.moving else 0
    return base + access.start, base + access.stop


def choose_sync(core: Core, derived: bool) -> None:
    """Derive the synchronisation from here on, or keep the kernel's own whatever it declares later."""
    core.compilation.sync_chosen = True
    if derived:
        core.inserter = DerivedSync(core)
        core.note(_NOTE)
