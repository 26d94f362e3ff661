"""Turns a call of a register function into one instruction on the vector pipe. Both languages end up here."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.checks.function_hazards import Hazard, report_hazard
from aicore_sim.isa.dtypes import Array, int64
from aicore_sim.isa.instruction import COMPUTE, Instruction, S, V
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.effect import AR_REGISTER, FunctionEffect, LatestCall, ar_register
from aicore_sim.isa.reg.execute import Plan, Touched, run_in_order
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.operation import Context
from aicore_sim.isa.reg.routine import MOST_EXECUTED_STEPS, Recording, Routine, Spans, StepError
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import scalars as scalar_unit
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.reg import faults
from aicore_sim.lowering.reg.layout import Clusters, Layout, cluster, extents, overlaps_within


class _Call(NamedTuple):
    instruction: Instruction
    faults: list[faults.Fault]
    hazards: list[Hazard]


class Function:
    """A routine, and what has been worked out for the calls of it so far. All cores share it."""

    def __init__(self, core: Core, recording: Recording) -> None:
        try:
            self.routine = routine = Routine(recording, core.ctrl)
        except StepError as error:
            faults.fail_at(core, error.site, "unsupported", str(error))
        self._reach = extents(routine.spans)
        self._alignment = faults.Alignment(routine)
        self._faults = faults.register_faults(core, routine)
        self._layouts: dict[Clusters, Layout] = {}
        self._calls: dict[Hashable, _Call] = {}
        stored = {
            routine.steps[step].dtype for step in {*self._reach, *routine.steered} if routine.transfers[step].writes
        }
        self._dtype = element_type(stored.pop()).name if len(stored) == 1 else ""

    def call(self, core: Core, starts: tuple[int, ...], limits: tuple[int, ...] | None, scalars: Array) -> None:
        """`starts` holds the address from which each step's offsets were recorded; `limits` the end of its tensor."""
        key: Hashable = starts, limits
        log = None
        if self.routine.steered and (memory := core.peek()) is not None:
            log, batched = self._probe(core, memory, self.bases(starts), scalars)
            key = key, batched, _digest(log)
        call = self._calls.get(key)
        if call is None:
            bases = self.bases(starts)
            if log is None:
                call = self._prepare(core, bases, limits)
            else:
                call = self._prepare_steered(core, bases, limits, log, batched)
            self._calls[key] = call
        for fault in call.faults:
            fault.report(core)
        for hazard in call.hazards:
            report_hazard(core.launch.findings, core.index, core.chip, self.routine.body, self.bases(starts), hazard)
        core.emit(call.instruction, 0, scalars)

    def bases(self, starts: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(int.__add__, starts, self.routine.first_offsets))

    def rehearse(self, memory: Memory, bases: Sequence[int], scalars: Array) -> tuple[Array, dict[int, Array]]:
        """The unified buffer and the registers as this call would leave them. Nothing changes."""
        context = Context(memory.ub.copy(), int(ar_register(memory)[0]))
        with np.errstate(all="ignore"):
            return context.ub, run_in_order(self.routine, context, bases, scalars)

    def _layout(self, bases: Sequence[int]) -> Layout:
        clusters = cluster(self._reach, bases)
        if clusters not in self._layouts:
            self._layouts[clusters] = Layout(self.routine, self.routine.spans, clusters, bases)
        return self._layouts[clusters]

    def _prepare(self, core: Core, bases: tuple[int, ...], limits: Sequence[int] | None) -> _Call:
        routine = self.routine
        if routine.steered:  # and no data to steer it: count only what is certain
            return self._prepare_steered(core, bases, limits, [], batched=False)
        self._alignment.check(core, bases)
        found = faults.bounds_faults(core, routine, routine.spans, self._reach, bases, limits)
        layout = self._layout(bases)
        return self._finish(core, bases, layout, layout.plan if core.values and not routine.in_order else None, found)

    def _prepare_steered(
        self, core: Core, bases: tuple[int, ...], limits: Sequence[int] | None, log: Sequence[Touched], batched: bool
    ) -> _Call:
        self._alignment.check(core, bases)
        spans = self._touched_spans(bases, log)
        reach = extents(spans)
        found = faults.bounds_faults(core, self.routine, spans, reach, bases, limits)
        for executed, addresses, enabled in log:
            faults.check_block_indices(core, self.routine.steps[self.routine.order[executed[0]]], addresses, enabled)
        layout = Layout(self.routine, spans, cluster(reach, bases), bases)
        return self._finish(core, bases, layout, self._layout(bases).plan if batched else None, found)

    def _finish(
        self, core: Core, bases: tuple[int, ...], layout: Layout, plan: Plan | None, found: list[faults.Fault]
    ) -> _Call:
        work = FunctionWork(self.routine.body, bases)
        effect = FunctionEffect(self.routine, plan, bases, core.templates.setdefault(LatestCall, LatestCall()))
        instruction = Instruction("vf", V, COMPUTE, work, layout.accesses(bases), effect, self._dtype)
        if not core.launch.checks:
            return _Call(instruction, [], [])
        return _Call(instruction, [*self._faults, *found, *faults.lost_tails(self.routine, bases)], layout.hazards)

    def _probe(self, core: Core, memory: Memory, bases: Sequence[int], scalars: Array) -> tuple[list[Touched], bool]:
        """Runs the call on a copy, to see which bytes its data steers it to, and whether batches may run it."""
        routine = self.routine
        self._alignment.check(core, bases)
        fixed = {step: reach for step, reach in self._reach.items() if step not in routine.steered}
        faults.bounds_faults(core, routine, routine.spans, fixed, bases, [core.chip.ub_size] * len(bases))
        log: list[Touched] = []
        with np.errstate(all="ignore"):
            if not routine.in_order:
                self._layout(bases).plan.run(Context(memory.ub.copy()), bases, scalars, log)
                if self._indexed_steps_are_alone(bases, log):
                    return log, True
                log.clear()
            run_in_order(routine, Context(memory.ub.copy(), int(ar_register(memory)[0])), bases, scalars, log)
        return log, False

    def _indexed_steps_are_alone(self, bases: Sequence[int], log: Sequence[Touched]) -> bool:
        """The plan could not order a gather or scatter against other accesses. Was there any need?"""
        routine = self.routine
        indexed = [step for step in routine.steered if routine.transfers[step].indexed]
        if not indexed:
            return True
        spans = self._touched_spans(bases, log)
        clusters = tuple(each for each in cluster(extents(spans), bases) if any(step in indexed for step, _ in each))
        overlaps = overlaps_within(routine, spans, clusters, bases)
        return not np.isin(routine.order[np.concatenate(overlaps[:2])], indexed).any()

    def _touched_spans(self, bases: Sequence[int], log: Sequence[Touched]) -> Mapping[int, Spans]:
        routine = self.routine
        parts: dict[int, list[Spans]] = {step: [] for step in routine.steered}
        for executed, addresses, enabled in log:
            step = int(routine.order[executed[0]])
            used = routine.used[step][routine.rank[executed]].reshape(enabled.shape)
            parts[step].append(Spans.of(executed, addresses - bases[step], enabled & used))
        return routine.spans | {step: Spans.join(each) for step, each in parts.items()}


def _digest(log: Sequence[Touched]) -> bytes:
    digest = hashlib.sha256()
    for _, addresses, enabled in log:
        digest.update(np.where(enabled.any(axis=1), addresses, -1).data)
        digest.update(np.packbits(enabled).data)
    return digest.digest()


def function_for(core: Core, key: Hashable, record: Callable[[], Recording]) -> Function:
    """The function that a front end knows by `key`, recorded in full only the first time."""
    key = Function, key, core.ctrl
    function: Function | None = core.templates.get(key)
    if function is None:
        core.require_arch("3510", "a register function")
        function = core.templates[key] = Function(core, record())
    return function


def limit_length(core: Core, executed_steps: int) -> None:
    if executed_steps > MOST_EXECUTED_STEPS:
        headline = (
            f"one call of this register function runs over {MOST_EXECUTED_STEPS:,} instructions, which is our limit"
        )
        core.fail("unsupported", headline, fix="check its trip counts, or call it on smaller tiles")


def _zero_ar(memory: Memory, _address: int, _value: None) -> None:
    ar_register(memory)[0] = 0


def clear_ar(core: Core) -> None:
    """ClearSpr outside a register function."""
    if clear_ar not in core.templates:
        core.templates[clear_ar] = Instruction("clear_spr", S, COMPUTE, ScalarWork("register"), effect=_zero_ar)
    core.emit(core.templates[clear_ar])


def get_spr(spr: object = None) -> Any:
    """The AR register: how many bytes the squeezed stores have written since it was cleared."""
    core = current()
    core.require_arch("3510", "get_spr")
    return scalar_unit.read_register(core, "get_spr", AR_REGISTER, int64, V)
