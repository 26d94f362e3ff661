"""Turns a call of a register function into one instruction on the vector pipe. Both languages end up here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.checks.function_hazards import Hazard, report_hazard
from aicore_sim.isa.dtypes import Array, int64
from aicore_sim.isa.instruction import COMPUTE, Instruction, S, V
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.behaviour import Context
from aicore_sim.isa.reg.effect import AR_REGISTER, FunctionEffect, LatestCall, ar_register
from aicore_sim.isa.reg.execute import Plan, run_in_order
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.routine import MOST_EXECUTED_STEPS, Recording, Routine, StepError
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import scalars as scalar_unit
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg import faults, streams
from aicore_sim.lowering.reg.counts import spent_counts
from aicore_sim.lowering.reg.layout import Clusters, Layout, cluster, extents
from aicore_sim.lowering.reg.steering import Probe, Steering


class _Call(NamedTuple):
    instruction: Instruction
    faults: list[faults.Fault]
    hazards: list[Hazard]
    repeats: bool = True  # equal steering inputs lead to this call again


class Function:
    """A routine, and what has been worked out for the calls of it so far. All cores share it."""

    def __init__(self, core: Core, recording: Recording) -> None:
        try:
            self.routine = routine = Routine(recording, core.registers.ctrl)
        except StepError as error:
            faults.fail_at(core, error.site, "unsupported", str(error))
        self._reach = extents(routine.spans)
        self._alignment = faults.Alignment(routine)
        self._faults = [*faults.register_faults(core, routine), *spent_counts(routine), *streams.alternation(routine)]
        self._ar = streams.ArUse(routine)
        self._steering = Steering(routine) if routine.steered else None
        self._layouts: dict[Clusters, Layout] = {}
        self._calls: dict[Hashable, _Call] = {}
        stored = {
            routine.steps[step].dtype for step in {*self._reach, *routine.steered} if routine.transfers[step].writes
        }
        self._dtype = element_type(stored.pop()).name if len(stored) == 1 else ""

    def call(self, core: Core, starts: tuple[int, ...], limits: tuple[int, ...] | None, scalars: Array) -> None:
        """`starts` holds the address from which each step's offsets were recorded; `limits` the end of its tensor."""
        if self._steering is not None:
            call = self._steered_call(core, self._steering, self.bases(starts), limits, scalars)
        elif (starts, limits) in self._calls:
            call = self._calls[starts, limits]
        else:
            call = self._calls[starts, limits] = self._fixed_call(core, self.bases(starts), limits)
        for fault in call.faults:
            fault.report(core)
        if self.routine.in_order:
            self._ar.check(core)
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

    def _fixed_call(self, core: Core, bases: tuple[int, ...], limits: Sequence[int] | None) -> _Call:
        self._alignment.check(core, bases)
        found = faults.bounds_faults(core, self.routine, self.routine.spans, self._reach, bases, limits)
        return self._finish(core, bases, self._layout(bases), self._plan(core, bases), found)

    def _steered_call(
        self, core: Core, steering: Steering, bases: tuple[int, ...], limits: tuple[int, ...] | None, scalars: Array
    ) -> _Call:
        memory = core.peek()
        inputs = "inputs", bases, limits, None if memory is None else steering.inputs(memory, bases, scalars)
        if inputs in self._calls:
            return self._calls[inputs]
        self._alignment.check(core, bases)
        fixed = {step: reach for step, reach in self._reach.items() if step not in self.routine.steered}
        found = faults.bounds_faults(core, self.routine, self.routine.spans, fixed, bases, limits)
        plan = self._plan(core, bases)
        # With no data to go by, the steered steps count as touching nothing.
        probe = Probe([], False) if memory is None else steering.probe(memory, plan, bases, scalars)
        touched = "touched", bases, limits, probe.digest()
        if touched not in self._calls:
            spans = steering.spans(bases, probe.log)
            reach = extents(spans)
            steered = {step: reach[step] for step in sorted(reach.keys() - fixed.keys())}
            found += faults.bounds_faults(core, self.routine, spans, steered, bases, limits)
            for executed, addresses, enabled in probe.log:
                step = self.routine.steps[self.routine.order[executed[0]]]
                faults.check_block_indices(core, step, addresses, enabled)
            found += faults.stray_lanes(core, self.routine, probe.log) + faults.odd_tables(self.routine, bases)
            layout = Layout(self.routine, spans, cluster(reach, bases), bases)
            call = self._finish(core, bases, layout, plan if probe.batched else None, found)
            self._calls[touched] = call._replace(repeats=steering.inputs_suffice(layout.overlaps))
        if self._calls[touched].repeats:
            self._calls[inputs] = self._calls[touched]
        return self._calls[touched]

    def _plan(self, core: Core, bases: Sequence[int]) -> Plan | None:
        return self._layout(bases).plan if core.values and not self.routine.in_order else None

    def _finish(
        self, core: Core, bases: tuple[int, ...], layout: Layout, plan: Plan | None, found: list[faults.Fault]
    ) -> _Call:
        work = FunctionWork(self.routine.body, bases)
        latest = core.templates.setdefault(LatestCall, LatestCall())
        effect = FunctionEffect(self.routine, plan, bases, layout.spans, latest)
        instruction = Instruction("vf", V, COMPUTE, work, layout.accesses(bases), effect, self._dtype)
        if not core.launch.checks:
            return _Call(instruction, [], [])
        return _Call(instruction, [*self._faults, *found, *streams.broken_streams(self.routine, bases)], layout.hazards)


def function_for(core: Core, key: Hashable, record: Callable[[], Recording]) -> Function:
    """The function that a front end knows by `key`, recorded in full only the first time."""
    key = Function, key, core.registers.ctrl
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
    core.ar_cleared = True
    core.emit(core.templates[clear_ar])


def read_ar(core: Core) -> Any:
    return scalar_unit.read_register(core, "get_spr", AR_REGISTER, int64, V)
