"""Runs a VF: one instruction at a time, or in batches. Both leave the same bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import POISON
from aicore_sim.isa.reg import schedule
from aicore_sim.isa.reg.behaviour import MAYBE, OFF, ON, Context, as_rows
from aicore_sim.isa.reg.buffer import Cover, compact
from aicore_sim.isa.reg.function import NO_VALUE, REGISTER_BYTES, RESULT_SLOTS
from aicore_sim.isa.reg.lanewise import Lanewise
from aicore_sim.isa.reg.overlaps import Overlaps
from aicore_sim.isa.reg.routine import Routine
from aicore_sim.isa.reg.transfers import Transfer

_SHORTEST_CHAIN = 3
# What a register of each kind holds before anything has written it.
UNSET = {"v": np.full((1, REGISTER_BYTES), POISON, np.uint8), "m": np.full((1, REGISTER_BYTES), ON, np.uint8)}


class Touched(NamedTuple):
    """The pieces that some executions of a data-steered step did touch."""

    executed: Array
    addresses: Array
    enabled: Array


def run_in_order(
    routine: Routine, context: Context, bases: Sequence[int], scalars: Array, log: list[Touched] | None = None
) -> dict[int, Array]:
    """The plain way, which uses nothing that was worked out beforehand. Returns every value, by its number."""
    values: dict[int, Array] = {}
    for executed, (number, sources) in enumerate(zip(routine.order.tolist(), routine.sources.tolist(), strict=True)):
        definition, kinds, row = (
            routine.definitions[number],
            routine.steps[number].operands,
            slice(executed, executed + 1),
        )
        behaviour, on = definition.behaviour, None
        registers = [UNSET[kinds[at]] if sources[at] == NO_VALUE else values[sources[at]] for at in definition.columns]
        operands = definition.join_operands(registers)
        if behaviour.lanes is not None:
            operands, on = operands[:-1], operands[-1][:, behaviour.lanes] != OFF
        context.addresses, context.counts = routine.offsets[row] + bases[number], routine.counts[row]
        if behaviour.takes_scalar:
            context.scalar = scalars[routine.scalars[row]]
        results = definition.split_results(behaviour.run(operands, on, context), 1)
        for slot, result in zip(definition.slots, results, strict=True):
            values[RESULT_SLOTS * executed + slot] = as_rows(result, 1)
        if log is not None and number in routine.steered and context.touched is not None:
            log.append(Touched(np.array([executed]), *context.touched))
    return values


class _Batch:
    """Executions of one step that do not depend on each other."""

    def __init__(self, routine: Routine, pool: schedule.Pool, group: Array) -> None:
        self.group = group
        self.number = number = int(routine.order[group[0]])
        self.definition = definition = routine.definitions[number]
        self.behaviour = behaviour = definition.behaviour
        self.results = [pool.result(group, slot) for slot in definition.slots]
        self.rows = [pool.operand(group, column) for column in definition.columns]
        self.on: Array | None = None
        self.mask_is_data = False
        if behaviour.lanes is not None:
            lanes = routine.lanes[number][routine.rank[group]]
            self.mask_is_data = bool((lanes == MAYBE).any())
            if not self.mask_is_data:
                self.rows.pop()
                self.on = None if lanes.all() else lanes != OFF
        shares_rows = behaviour.broadcasts and not definition.paired
        self.operands = [compact(rows[:1] if shares_rows and (rows == rows[0]).all() else rows) for rows in self.rows]

        transfer = routine.transfers.get(number)
        self.offsets = routine.offsets[group] if transfer else None
        self.counts = routine.counts[group]
        self.steered = number in routine.steered
        self.writes = transfer is not None and transfer.writes
        self.cover = None
        if transfer and transfer.writes and not self.steered:
            self.cover = Cover(routine.used[number][routine.rank[group]].reshape(-1, transfer.piece))
        self.scalars = None
        if behaviour.takes_scalar:
            places = routine.scalars[group]
            self.scalars = compact(places[:1] if (places == places[0]).all() else places)

    def run(self, pool: Array, context: Context, bases: Sequence[int], scalars: Array) -> None:
        definition, on = self.definition, self.on
        operands: Sequence[Array] = [
            pool[rows] if type(rows) is slice else pool.take(rows, 0) for rows in self.operands
        ]
        if definition.paired:
            operands = definition.join_operands(operands)
        if self.mask_is_data:
            operands, on = operands[:-1], operands[-1][:, self.behaviour.lanes] != OFF
        if self.offsets is not None:
            context.addresses, context.cover = self.offsets + bases[self.number], self.cover
        if self.scalars is not None:
            context.scalar = scalars[self.scalars]
        context.counts = self.counts
        results = self.behaviour.run(operands, on, context)
        if definition.paired:
            results = definition.split_results(results, len(self.group))
        for rows, result in zip(self.results, results, strict=True):
            pool[rows].view(result.dtype)[...] = result

    def continues(self, chain: Sequence[_Batch]) -> bool:
        """Whether this is the next level of `total = op(total, term)`, with every lane on."""
        if self.number != chain[-1].number or self.behaviour.accumulator is None or self.definition.paired:
            return False
        if any(batch.on is not None or batch.mask_is_data for batch in (self, chain[-1])):
            return False
        terms = self.terms(chain[-1])
        return terms is not None and int(terms.max()) < chain[0].results[0].start

    def terms(self, previous: _Batch) -> Array | None:
        totals = np.arange(previous.results[0].start, previous.results[0].stop)
        return next((self.rows[1 - side] for side in (0, 1) if np.array_equal(self.rows[side], totals)), None)


class _PlainArithmetic(_Batch):
    """Lanes in, lanes of the same type out, with every lane on: it needs no temporary and no conversion."""

    behaviour: Lanewise

    def run(self, pool: Array, context: Context, bases: Sequence[int], scalars: Array) -> None:
        behaviour = self.behaviour
        typed = pool.view(behaviour.source)
        sources = [typed[rows] if type(rows) is slice else typed.take(rows, 0) for rows in self.operands]
        if self.scalars is not None:
            sources.append(behaviour.scalars(scalars[self.scalars]))
        if type(behaviour.function) is np.ufunc:
            behaviour.function(*sources, out=typed[self.results[0]])
        else:
            result = behaviour.function(*sources)
            pool[self.results[0]].view(result.dtype)[...] = result


class _PlainCopy(_Batch):
    """Whole registers, from or to consecutive addresses."""

    def run(self, pool: Array, context: Context, bases: Sequence[int], scalars: Array) -> None:
        assert self.offsets is not None
        start, size = bases[self.number] + int(self.offsets[0]), REGISTER_BYTES * len(self.group)
        if not 0 <= start <= len(context.ub) - size:  # lanes that nothing uses may lie outside
            super().run(pool, context, bases, scalars)
        elif self.writes:
            context.ub[start : start + size] = pool[self.operands[0]].reshape(-1)
        else:
            pool[self.results[0]] = context.ub[start : start + size].reshape(-1, REGISTER_BYTES)


def _batch(routine: Routine, pool: schedule.Pool, group: Array) -> _Batch:
    number = int(routine.order[group[0]])
    step, behaviour, kind = routine.steps[number], routine.definitions[number].behaviour, _Batch
    if not step.paired and (number not in routine.lanes or (routine.lanes[number][routine.rank[group]] == ON).all()):
        if isinstance(behaviour, Lanewise) and behaviour.plain:
            kind = _PlainArithmetic
        elif isinstance(behaviour, Transfer) and behaviour.plain and number not in routine.steered:
            kind = _PlainCopy if (np.diff(routine.offsets[group]) == REGISTER_BYTES).all() else _Batch
    return kind(routine, pool, group)


class _Chain:
    """A running sum, maximum or minimum, as one NumPy call."""

    steered = writes = False

    def __init__(self, levels: Sequence[_Batch]) -> None:
        behaviour = levels[0].behaviour
        assert isinstance(behaviour, Lanewise)
        assert behaviour.accumulator is not None
        self._levels, self._combine, self._dtype = levels, behaviour.accumulator, behaviour.source
        terms = [level.terms(previous) for previous, level in pairwise(levels)]
        self._terms = np.concatenate([*levels[0].rows[:2], *(rows for rows in terms if rows is not None)])
        self.results = [slice(levels[0].results[0].start, levels[-1].results[0].stop)]
        self.rows = [rows for level in levels for rows in level.rows]
        self.partial_totals = slice(self.results[0].start, levels[-1].results[0].start)
        self.only_last = False

    def run(self, pool: Array, context: Context, bases: Sequence[int], scalars: Array) -> None:
        terms = pool.take(self._terms, 0).view(self._dtype).reshape(len(self._levels) + 1, -1)
        if self.only_last:
            totals, rows = self._combine.reduce(terms, 0, self._dtype, initial=None), self._levels[-1].results[0]
        else:
            totals, rows = self._combine.accumulate(terms, 0, self._dtype)[1:], self.results[0]
        # Which zero or which NaN comes out depends on the order of the operands.
        if self._dtype.kind != "f" or (totals == totals if self._combine is np.add else np.abs(totals) > 0).all():
            pool[rows].view(self._dtype)[...] = totals.reshape(rows.stop - rows.start, -1)
        else:
            self.run_levels(pool)

    def run_levels(self, pool: Array) -> None:
        context = Context(pool)
        for level in self._levels:
            level.run(pool, context, (), context.scalar)


class Plan:
    """The batches of a routine whose loads and stores overlap in one particular way."""

    def __init__(self, routine: Routine, overlaps: Overlaps) -> None:
        groups = routine.groups
        if len(overlaps.earlier):
            earlier, later = (np.concatenate(ends) for ends in zip(routine.edges, overlaps[:2], strict=True))
            groups = schedule.batches(routine.order, earlier, later)
        pool = schedule.Pool(routine.steps, routine.order, routine.sources, groups)
        self._pool = pool
        self._batches = self._live(_with_chains([_batch(routine, pool, group) for group in groups]))

    def _live(self, batches: Sequence[_Batch | _Chain]) -> list[_Batch | _Chain]:
        """Leaves out what no store depends on, such as masks that are known already."""
        needed, live = np.zeros(self._pool.rows, bool), []
        for batch in reversed(batches):
            if batch.writes or batch.steered or any(needed[rows].any() for rows in batch.results):
                if isinstance(batch, _Chain):
                    batch.only_last = not needed[batch.partial_totals].any()
                for rows in batch.rows:
                    needed[rows] = True
                live.append(batch)
        return live[::-1]

    def run(self, context: Context, bases: Sequence[int], scalars: Array, log: list[Touched] | None = None) -> Array:
        """Returns the registers, which `reader` can look into."""
        pool = np.empty((self._pool.rows, REGISTER_BYTES), np.uint8)
        pool[schedule.UNSET_VECTOR], pool[schedule.UNSET_MASK] = POISON, ON
        for batch in self._batches:
            batch.run(pool, context, bases, scalars)
            if log is not None and isinstance(batch, _Batch) and batch.steered and context.touched is not None:
                log.append(Touched(batch.group, *context.touched))
        return pool

    def reader(self, pool: Array) -> Callable[[Array], Array]:
        """From value numbers to their rows, after a run. Values that no store depends on are arbitrary."""
        for batch in self._batches:
            if isinstance(batch, _Chain) and batch.only_last:
                batch.run_levels(pool)
        return lambda values: pool[self._pool.rows_of(values)]


def _with_chains(batches: Sequence[_Batch]) -> list[_Batch | _Chain]:
    chains: list[list[_Batch]] = []
    for batch in batches:
        if chains and batch.continues(chains[-1]):
            chains[-1].append(batch)
        else:
            chains.append([batch])
    return [item for chain in chains for item in (chain if len(chain) < _SHORTEST_CHAIN else [_Chain(chain)])]
