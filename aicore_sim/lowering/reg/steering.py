"""Finds the bytes that a call touches when data decides them: gathers, scatters, and stores under a computed mask.

The call is run on a copy of the unified buffer first. That is skipped when all that steers it is as it was before.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.behaviour import Context
from aicore_sim.isa.reg.effect import ar_register
from aicore_sim.isa.reg.execute import Plan, Touched, run_in_order
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS
from aicore_sim.isa.reg.overlaps import Overlaps
from aicore_sim.isa.reg.routine import Routine, Spans
from aicore_sim.lowering.reg.layout import cluster, extents, overlaps_within


class Probe(NamedTuple):
    log: Sequence[Touched]
    batched: bool  # whether the plan, which knew nothing of these accesses, may run the call

    def digest(self) -> bytes:
        pieces = ((np.where(enabled.any(axis=1), at, -1), np.packbits(enabled)) for _, at, enabled in self.log)
        return _digest(array for both in pieces for array in both) + bytes([self.batched])


class Steering:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        steps = _steering_steps(routine)
        self._loads = sorted(steps.intersection(routine.transfers))
        # Whole loads, since the index of a gather's lane counts even where its result does not.
        self._reach = extents({step: _whole(routine, step) for step in self._loads})
        scalars = [
            routine.executions[step] for step in sorted(steps) if routine.definitions[step].behaviour.takes_scalar
        ]
        self._scalars = routine.scalars[np.concatenate([np.zeros(0, int), *scalars])]

    def inputs(self, memory: Memory, bases: Sequence[int], scalars: Array) -> bytes:
        """A digest of what the call's indices and masks are computed from."""
        loaded = (
            memory.ub[max(bases[step] + low, 0) : bases[step] + high] for step, (low, high) in self._reach.items()
        )
        return _digest([scalars[self._scalars], ar_register(memory), *loaded])

    def inputs_suffice(self, overlaps: Overlaps) -> bool:
        """Not if an index or a mask comes from a gather, or from bytes that the call itself has written."""
        indirect = any(self._routine.transfers[step].indexed for step in self._loads)
        return not indirect and not np.isin(self._routine.order[overlaps.later], self._loads).any()

    def probe(self, memory: Memory, plan: Plan | None, bases: Sequence[int], scalars: Array) -> Probe:
        log: list[Touched] = []
        with np.errstate(all="ignore"):
            if plan is not None:
                plan.run(Context(memory.ub.copy()), bases, scalars, log)
                if self._indexed_steps_are_alone(bases, log):
                    return Probe(log, True)
                log.clear()
            run_in_order(self._routine, Context(memory.ub.copy(), int(ar_register(memory)[0])), bases, scalars, log)
        return Probe(log, False)

    def spans(self, bases: Sequence[int], log: Sequence[Touched]) -> dict[int, Spans]:
        """Those of the routine, with each steered step's replaced by what it did touch."""
        routine = self._routine
        parts: dict[int, list[Spans]] = {step: [] for step in routine.steered}
        for executed, addresses, enabled in log:
            step = int(routine.order[executed[0]])
            used = routine.used[step][routine.rank[executed]].reshape(enabled.shape)
            parts[step].append(Spans.of(executed, addresses - bases[step], enabled & used))
        return routine.spans | {step: Spans.join(each) for step, each in parts.items()}

    def _indexed_steps_are_alone(self, bases: Sequence[int], log: Sequence[Touched]) -> bool:
        """The plan could not order a gather or scatter against other accesses. Was there any need?"""
        routine = self._routine
        indexed = [step for step in routine.steered if routine.transfers[step].indexed]
        if not indexed:
            return True
        spans = self.spans(bases, log)
        clusters = tuple(each for each in cluster(extents(spans), bases) if any(step in indexed for step, _ in each))
        overlaps = overlaps_within(routine, spans, clusters, bases)
        return not np.isin(routine.order[np.concatenate(overlaps[:2])], indexed).any()


def _whole(routine: Routine, step: int) -> Spans:
    transfer, executed = routine.transfers[step], routine.executions[step]
    starts = transfer.piece_addresses(routine.offsets[executed])
    return Spans.of(executed, starts, np.ones((len(starts), transfer.piece), bool))


def _steering_steps(routine: Routine) -> set[int]:
    """The steps whose results go into an index, or into the mask of a steered store or a counted Squeeze."""

    def producers(step: int, columns: Sequence[int]) -> set[int]:
        values = routine.sources[routine.executions[step]][:, list(columns)]
        return set(np.unique(routine.order[values[values != NO_VALUE] // RESULT_SLOTS]).tolist())

    fresh: set[int] = set()
    for number, (step, definition) in enumerate(zip(routine.steps, routine.definitions, strict=True)):
        if number in routine.steered or definition.behaviour.in_order:
            data = 0 if step.unit == "load" else int(step.pairs[0]) if step.paired else 1
            fresh |= producers(number, definition.columns[data:])
    found: set[int] = set()
    while fresh:
        found |= fresh
        fresh = {each for step in fresh for each in producers(step, routine.definitions[step].columns)} - found
    return found


def _digest(arrays: Iterable[Array]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.data)
    return digest.digest()
