"""Lower a routine once for each distinct call, and from then on issue its rows without running its Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVarTuple

from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.passage import Passage, Row, suits_passage
from aicore_sim.lowering.auto_sync import Footprint, footprint_of
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.tensors import LocalTensor

_Arguments = TypeVarTuple("_Arguments")
_LONGEST = 4096  # rows
_REMEMBERED = 1024  # calls


class _Lowered(NamedTuple):
    passage: Passage
    footprint: Footprint
    state: tuple[Any, ...]  # that it leaves


class _Listener:
    """Stands in for a core's port, and notes what goes through it."""

    def __init__(self, core: Core) -> None:
        self.port, self.registers = core.port, core.registers
        self.rows: list[Row] = []
        self.steps: list[tuple[int, int]] = []
        self.is_passage = True

    def spend(self, steps: int, site: int = -1) -> None:
        self.is_passage &= site < 0
        self.steps.append((len(self.rows), steps))
        self.port.spend(steps, site)

    def issue_row(self, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        self.is_passage &= suits_passage(instruction) and len(self.rows) < _LONGEST
        if self.is_passage:
            self.rows.append(Row(instruction, address, site, value))
        return self.port.issue_row(instruction, address, site, value)

    def issue_passage(self, passage: Passage) -> None:
        self.is_passage &= len(self.rows) < _LONGEST
        if self.is_passage:
            self.steps += [(len(self.rows) + number, steps) for number, steps in passage.steps]
            self.rows += passage.rows
        self.port.issue_passage(passage)

    def next_read_depends(self) -> None:
        self.is_passage = False
        self.port.next_read_depends()

    def catch_up(self) -> int:
        self.is_passage = False
        return self.port.catch_up()

    def peek(self) -> Memory | None:
        self.is_passage = False
        return self.port.peek()


def repeatable(routine: Callable[[*_Arguments], None]) -> Callable[[*_Arguments], None]:
    """For a routine whose calls depend only on its arguments, which are local tensors or else hashable values.

    A call is repeated only if it issued nothing but vector work, and earned no finding.
    """

    @functools.wraps(routine)
    def call(*arguments: *_Arguments) -> None:
        core = current()
        if core.inserter is not core.auto_sync:
            routine(*arguments)
            return
        key: list[Any] = [routine, core.site(), _state(core)]
        for each in arguments:
            if type(each) is not LocalTensor:
                key.append(each)
            else:
                key += each.key, each.length, each.slot is not None and each.slot.address in core.freed
        calls = core.templates.get(repeatable) or core.templates.setdefault(repeatable, {})
        known = calls.get(identity := tuple(key))
        if known is None:
            if len(calls) >= _REMEMBERED:
                calls.clear()
            if lowered := _listen(core, functools.partial(routine, *arguments)):
                calls[identity] = lowered
        elif not _repeat(core, known):
            routine(*arguments)

    return call


def _state(core: Core) -> tuple[Any, ...]:
    """All that the lowering of vector work reads or changes."""
    registers, sync = core.registers, core.auto_sync
    return (
        registers.mask,
        registers.counter_mode,
        core.mask_site,
        core.counter_site,
        sync is not None and sync.v_in_flight,
        (registers.ctrl, core.clear_of_reserve == len(core.buffers)),
    )


def _listen(core: Core, call: Callable[[], None]) -> _Lowered | None:
    findings, fixed = core.launch.findings, _state(core)[-1]
    core.port = listener = _Listener(core)
    counted = findings.counted
    try:
        call()
    finally:
        core.port = listener.port
    state = _state(core)
    if not listener.is_passage or findings.counted != counted or state[-1] != fixed:
        return None
    passage, footprint = Passage(listener.rows, listener.steps), Footprint()
    for _, row, _ in passage.work:
        footprint.add(footprint_of(core, row.instruction, row.address))
    return _Lowered(passage, footprint, state)


def _repeat(core: Core, lowered: _Lowered) -> bool:
    registers = core.registers
    mask, counter_mode, mask_site, counter_site, v_in_flight, _ = lowered.state
    if core.auto_sync is not None and not core.auto_sync.passes(lowered.footprint, v_in_flight):
        return False
    registers.mask, registers.counter_mode = mask, counter_mode
    core.mask_site, core.counter_site = mask_site, counter_site
    core.port.issue_passage(lowered.passage)
    return True
