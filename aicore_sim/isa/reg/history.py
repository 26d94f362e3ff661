"""One call of a VF, run again with every register kept, so that a stored byte can be followed back to its sources."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array, uint8
from aicore_sim.isa.reg.behaviour import MAYBE, Context, any_in_lanes
from aicore_sim.isa.reg.execute import UNSET, Touched, run_in_order
from aicore_sim.isa.reg.function import NO_VALUE, REGISTER_BYTES, RESULT_SLOTS
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.routine import Routine
from aicore_sim.isa.reg.transfers import Store

_NO_ADDRESSES = np.zeros(0, np.int64)


class Contribution(NamedTuple):
    """Some lanes of what one execution of a step gave. For a store, they are lanes of the register that it stored."""

    executed: int  # its place among all the steps that the call ran
    op: str
    site: int
    iteration: int  # which execution of this step it was, from 0
    dtype: str  # "bool" for a mask
    lanes: tuple[int, ...]
    values: Array
    addresses: Array  # the bytes of UB that a load or store moved for those lanes


class Ancestry(NamedTuple):
    steps: list[Contribution]  # newest first
    loaded: Array  # the bytes of UB that they read, and that the call had not written itself


class History:
    def __init__(self, routine: Routine, context: Context, bases: Sequence[int], scalars: Array) -> None:
        self._routine, self._bases, self._scalars, self._ub_size = routine, bases, scalars, len(context.ub)
        log: list[Touched] = []
        with np.errstate(all="ignore"):
            self._values = run_in_order(routine, context, bases, scalars, log)
        self._steered = {int(touched.executed[0]): touched for touched in log}

    def registers(self, sites: Collection[int], iteration: int | None = None) -> list[Contribution]:
        """Every lane that the steps at these sites wrote, or stored, on one of their executions or on all."""
        routine, found = self._routine, []
        for number in (number for number, step in enumerate(routine.steps) if step.site in sites):
            definition, executions = routine.definitions[number], routine.executions[number].tolist()
            every = [np.ones((1, definition.width), bool)] * RESULT_SLOTS
            for executed in executions if iteration is None else executions[iteration : iteration + 1]:
                found += self._contributions(executed, every, _NO_ADDRESSES)
        return sorted(found, key=lambda contribution: contribution.executed)

    def explain(self, addresses: Array) -> Ancestry:
        """What these bytes of UB depend on, once the call has ended."""
        pending = np.zeros(self._ub_size, bool)  # bytes whose writer is still sought
        pending[addresses] = True
        wanted: dict[int, Array] = {}  # by value number: the bytes that matter
        steps: list[Contribution] = []
        for executed in reversed(range(len(self._routine.order))):
            steps += self._step_back(executed, wanted, pending)
        return Ancestry(steps, np.flatnonzero(pending))

    def _step_back(self, executed: int, wanted: dict[int, Array], pending: Array) -> list[Contribution]:
        """Moves the need from a step's results to its operands."""
        routine, number = self._routine, int(self._routine.order[executed])
        definition, transfer = routine.definitions[number], routine.transfers.get(number)
        flags = [wanted.pop(RESULT_SLOTS * executed + slot, None) for slot in definition.slots]
        if not (transfer and transfer.writes) and all(each is None for each in flags):
            return []
        results = definition.join_results([np.zeros((1, REGISTER_BYTES), bool) if f is None else f for f in flags])
        operands, moved = self._operands(executed), _NO_ADDRESSES
        if transfer is None:
            needs = definition.behaviour.origins(results, operands)
        elif transfer.writes:
            addresses, enabled = self._bytes(executed)
            enabled &= pending[addresses]
            if not enabled.any():
                return []
            moved = addresses[enabled]
            pending[moved] = False
            needs = results = transfer.demand_for(enabled, operands)
        else:
            addresses, enabled = self._bytes(executed, transfer.bytes_used(results, operands, np.empty(1)))
            moved = addresses[enabled]
            pending[moved] = True
            needs = transfer.demand(results, operands) if operands else []
        needs = [np.broadcast_to(need, (1, definition.width)) for need in needs]
        if definition.behaviour.lanes is not None and not self._mask_tells(executed, needs, moved):
            needs = needs[:-1]
        sources = routine.sources[executed, definition.columns].tolist()
        for value, need in zip(sources, definition.split_operands(needs, 1), strict=False):
            if value != NO_VALUE and need.any():
                wanted[value] = wanted.get(value, False) | need.view(bool)
        return self._contributions(executed, results, np.unique(moved))

    def _mask_tells(self, executed: int, needs: Sequence[Array], moved: Array) -> bool:
        """A governing mask is part of the story if data made it, or if it is why nothing else is."""
        routine, number = self._routine, int(self._routine.order[executed])
        if (routine.lanes[number][routine.rank[executed]] == MAYBE).any():
            return True
        has_sources = len(needs) > 1 or number in routine.transfers
        return has_sources and not len(moved) and not any(need.any() for need in needs[:-1])

    def _operands(self, executed: int) -> Sequence[Array]:
        routine, number = self._routine, int(self._routine.order[executed])
        definition, kinds = routine.definitions[number], routine.steps[number].operands
        rows = [self._values.get(int(routine.sources[executed, at]), UNSET[kinds[at]]) for at in definition.columns]
        return definition.join_operands(rows)

    def _bytes(self, executed: int, used: Array | None = None) -> tuple[Array, Array]:
        """The address of each byte of a load or store, and whether it is moved and is among those `used`."""
        routine, number, row = self._routine, int(self._routine.order[executed]), slice(executed, executed + 1)
        transfer = routine.transfers[number]
        if executed in self._steered:
            _, starts, enabled = self._steered[executed]
        else:
            starts = transfer.piece_addresses(routine.offsets[row] + self._bases[number])
            enabled = routine.used[number][routine.rank[row]] if used is None else used
        addresses = (starts[:, None] + np.arange(transfer.piece)).reshape(1, -1)
        enabled = enabled.reshape(1, -1) & (addresses >= 0) & (addresses < self._ub_size)
        return np.where(enabled, addresses, 0), enabled if used is None else enabled & used

    def _contributions(self, executed: int, wanted: Sequence[Array], moved: Array) -> list[Contribution]:
        routine, number = self._routine, int(self._routine.order[executed])
        step, definition = routine.steps[number], routine.definitions[number]
        dtype = element_type(step.dtype) if step.dtype else uint8
        if isinstance(definition.behaviour, Store) and definition.behaviour.takes_scalar:
            kinds, rows = "v", [self._scalars[routine.scalars[executed]].reshape(1, 1).view(np.uint8)[:, : dtype.size]]
            wanted = [np.ones(rows[0].shape, bool)]
        elif step.unit == "store":
            kinds = "v" * (1 + ("INTLV" in "".join(step.mode))) if step.operands[0] == "v" else step.operands[0]
            rows = [*self._operands(executed)]
        else:
            kinds = step.results.replace("u", "").replace("vv", "v" * (2 - step.paired))
            rows = [*definition.join_results([self._values[RESULT_SLOTS * executed + at] for at in definition.slots])]
        found = []
        for kind, row, flags in zip(kinds, rows, wanted, strict=False):
            lanes = np.flatnonzero(any_in_lanes(np.broadcast_to(flags, row.shape), dtype.size))
            values = row[0, :: dtype.size] != 0 if kind == "m" else row[0].view(dtype.dtype)
            if len(lanes):
                head = executed, step.op, step.site, int(routine.rank[executed]), "bool" if kind == "m" else dtype.name
                found.append(Contribution(*head, tuple(lanes.tolist()), values[lanes], moved))
        return found
