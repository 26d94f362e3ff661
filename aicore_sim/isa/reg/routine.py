"""A VF with everything worked out that does not depend on where its buffers lie, or on its data.

Masks are followed forwards, to learn which lanes are on. Then need is followed backwards from the stores, to learn
which loaded bytes matter: loads take no mask, and a tail that nothing uses must not count as an access.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg import schedule
from aicore_sim.isa.reg.behaviour import MAYBE, OFF, Context, NotModelled
from aicore_sim.isa.reg.buffer import runs
from aicore_sim.isa.reg.function import NO_VALUE, REGISTER_BYTES, RESULT_SLOTS, FunctionBody, Loop, Step
from aicore_sim.isa.reg.lanewise import Lanewise
from aicore_sim.isa.reg.table import Definition, can_overflow, define
from aicore_sim.isa.reg.transfers import CountedStore, Transfer

MOST_EXECUTED_STEPS = 1 << 20  # a pass over the whole unified buffer is a thousand trips
SPENT = -1  # UpdateMask's count, when earlier UpdateMask calls have run its variable down to nothing

Nest = tuple[tuple[int, int], ...]  # the loops that a front end saw around a step, outermost first: (name, unroll)


class Recording(NamedTuple):
    """What a front end saw. Steps are numbered in order of first execution."""

    steps: Sequence[Step]
    nests: Sequence[Nest]
    order: Array
    sources: Array
    offsets: Array  # from the step's base, whatever the front end chose for that
    counts: Array  # bytes, for UpdateMask (or SPENT) and the unaligned stores
    scalars: Array  # where in the call's array of scalars to look; for UpdateMask, the trip of its innermost loop


class Spans(NamedTuple):
    """Runs of bytes, each with the executed step that touches it."""

    executed: Array
    start: Array
    stop: Array

    @staticmethod
    def join(parts: Sequence[Spans]) -> Spans:
        empty = np.zeros(0, np.int64)
        return Spans(*(np.concatenate([empty, *(part[field] for part in parts)]) for field in range(3)))

    @staticmethod
    def of(executed: Array, addresses: Array, enabled: Array) -> Spans:
        """From pieces: the same number for each executed step."""
        piece, start, stop = runs(addresses, enabled)
        return Spans(executed[piece // (len(addresses) // len(executed))], start, stop)

    def shifted(self, distance: int) -> Spans:
        return Spans(self.executed, self.start + distance, self.stop + distance)


class StepError(NotModelled):
    def __init__(self, message: str, site: int) -> None:
        super().__init__(message)
        self.site = site


class _Rows:
    """A row of flags for each execution of a step. Most repeat the one before, and are not stored again."""

    def __init__(self, rows: Array) -> None:
        starts = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        self.distinct, self._index = rows[starts], np.cumsum(starts, dtype=np.int32) - 1

    def __getitem__(self, ranks: Array) -> Array:
        rows: Array = self.distinct[self._index[ranks]]
        return rows


class Routine:
    def __init__(self, recording: Recording, ctrl: int) -> None:
        self.order, self.sources = recording.order, recording.sources
        self.counts, self.scalars = recording.counts, recording.scalars
        self.nests = recording.nests
        self.definitions = [_define(step, ctrl) for step in recording.steps]
        self.transfers = {
            number: definition.behaviour
            for number, definition in enumerate(self.definitions)
            if isinstance(definition.behaviour, Transfer)
        }
        ranked = np.argsort(self.order, kind="stable")
        self.executions = np.split(ranked, np.cumsum(np.bincount(self.order))[:-1])
        self.rank = np.empty(len(ranked), np.int32)  # which execution of its step each one is
        self.rank[ranked] = np.concatenate([np.arange(len(group)) for group in self.executions])
        first = recording.offsets[[group[0] for group in self.executions]]
        self.first_offsets: list[int] = first.tolist()
        self.offsets = recording.offsets - first[self.order]

        loops = _loops(recording)
        self.steps = tuple(self._complete(number, step, loops) for number, step in enumerate(recording.steps))
        self.edges = schedule.register_edges(self.order, self.sources, self.definitions)
        self.groups = schedule.batches(self.order, *self.edges)
        self.lanes: dict[int, _Rows] = {}  # by step: what is known of the lanes of its governing mask
        self.used: dict[int, _Rows] = {}  # by load or store: the bytes that may matter
        self.wanted: dict[int, _Rows] = {}  # by step that can overflow: the bytes of its result that may matter
        self.unset: set[int] = set()  # steps whose result depends on a register that nothing wrote
        active = self._follow_lanes()
        self.spans = {number: self._spans(number) for number in self.transfers}
        self.in_order = any(definition.behaviour.in_order for definition in self.definitions)
        self.steered = {number for number in self.transfers if self._is_steered(number)}

        arrays = (self.order, self.sources, np.clip(self.offsets, -(1 << 30), 1 << 30), active)
        self.body = FunctionBody(self.steps, loops, *(array.astype("<i4").tobytes() for array in arrays))

    def most_live(self, kind: str) -> int:
        """How many registers of one kind hold a value at once, in source order."""
        of_kind = np.array([[letter == kind for letter in step.results.ljust(RESULT_SLOTS)] for step in self.steps])
        consumer, column = np.nonzero(self.sources != NO_VALUE)
        last_use = np.zeros(RESULT_SLOTS * len(self.order), np.int64)
        last_use[self.sources[consumer, column]] = consumer
        values = np.flatnonzero(of_kind[self.order].ravel() & (last_use > 0))
        born, dead = (np.bincount(at, minlength=len(self.order)) for at in (values // RESULT_SLOTS, last_use[values]))
        return int(np.cumsum(born - dead).max())

    def _complete(self, number: int, step: Step, loops: Sequence[Loop]) -> Step:
        around = [index for index, loop in enumerate(loops) if loop.first <= number <= loop.last]
        transfer = self.transfers.get(number)
        return msgspec.structs.replace(
            step,
            unit=self.definitions[number].behaviour.unit,
            size=transfer.size if transfer else 0,
            loop=min(around, key=lambda index: loops[index].last - loops[index].first, default=-1),
        )

    def _is_steered(self, number: int) -> bool:
        """Whether data decides which bytes it touches."""
        transfer = self.transfers[number]
        by_mask = transfer.writes and number in self.lanes and bool((self.lanes[number].distinct == MAYBE).any())
        return transfer.indexed or by_mask

    def _spans(self, number: int) -> Spans:
        transfer, executed = self.transfers[number], self.executions[number]
        if transfer.indexed:
            return Spans.join([])
        enabled = self.used[number][self.rank[executed]].reshape(-1, transfer.piece)
        return Spans.of(executed, transfer.piece_addresses(self.offsets[executed]), enabled)

    def _follow_lanes(self) -> Array:
        """Fills `lanes`, `used`, `wanted` and `unset`, and returns how many bytes each executed step has on."""
        pool = schedule.Pool(self.steps, self.order, self.sources, self.groups)
        known = self._foresee_masks(pool)
        wanted = np.zeros((pool.rows, REGISTER_BYTES), bool)
        lanes: dict[int, Array] = {}
        used: dict[int, Array] = {}
        mattering: dict[int, Array] = {}
        for group in reversed(self.groups):
            number = int(self.order[group[0]])
            definition = self.definitions[number]
            behaviour = definition.behaviour
            rows = [pool.operand(group, column) for column in definition.columns]
            operands = definition.join_operands([known[each] for each in rows])
            results = definition.join_results([wanted[pool.result(group, slot)] for slot in definition.slots])
            if behaviour.lanes is not None:
                self._keep(lanes, number, group, operands[-1][:, behaviour.lanes])
            if can_overflow(self.steps[number]):
                self._keep(mattering, number, group, results[0])
            if isinstance(behaviour, Transfer):
                touched = behaviour.bytes_used(results, operands, self.counts[group])
                self._keep(used, number, group, touched)
            if not rows:
                continue
            if isinstance(behaviour, Transfer) and behaviour.writes:
                needs = behaviour.demand_for(touched, operands)
            else:
                needs = behaviour.demand(results, operands)
            merged = len(rows) - 2 if isinstance(behaviour, Lanewise) and behaviour.merges else -1
            for column, (each, need) in enumerate(zip(rows, definition.split_operands(needs, len(group)), strict=True)):
                need = np.broadcast_to(need.view(bool), (len(group), REGISTER_BYTES))
                _add_flags(wanted, each, need)
                if not merged - definition.paired <= column <= merged and need[each <= schedule.UNSET_MASK].any():
                    self.unset.add(number)
        self.lanes = {number: _Rows(rows) for number, rows in lanes.items()}
        self.used = {number: _Rows(rows) for number, rows in used.items()}
        self.wanted = {number: _Rows(rows) for number, rows in mattering.items() if rows.any()}
        return self._active_bytes(lanes)

    def _foresee_masks(self, pool: schedule.Pool) -> Array:
        known = np.full((pool.rows, REGISTER_BYTES), MAYBE, np.uint8)
        context = Context(known)
        for group in self.groups:
            number = self.order[group[0]]
            definition = self.definitions[number]
            if self.steps[number].results.startswith("m"):
                context.counts = self.counts[group]
                operands = definition.join_operands([known[pool.operand(group, at)] for at in definition.columns])
                results = definition.split_results(definition.behaviour.foresee(operands, context), len(group))
                for slot, result in zip(definition.slots, results, strict=False):
                    known[pool.result(group, slot)].view(result.dtype)[...] = result
        return known

    def _keep(self, table: dict[int, Array], number: int, group: Array, rows: Array) -> None:
        if number not in table:
            table[number] = np.empty((len(self.executions[number]), rows.shape[1]), rows.dtype)
        table[number][self.rank[group]] = rows

    def _active_bytes(self, lanes: dict[int, Array]) -> Array:
        active = np.full(len(self.order), REGISTER_BYTES)
        for number, rows in lanes.items():
            active[self.executions[number]] = (rows != OFF).sum(axis=1) * (REGISTER_BYTES // rows.shape[1])
        for number, transfer in self.transfers.items():
            if isinstance(transfer, CountedStore) and not transfer.indexed:
                executed = self.executions[number]
                active[executed] = np.clip(self.counts[executed] * REGISTER_BYTES // transfer.size, 0, REGISTER_BYTES)
        return active


def _define(step: Step, ctrl: int) -> Definition:
    try:
        return define(msgspec.structs.replace(step, site=0), ctrl)
    except NotModelled as error:
        raise StepError(str(error), step.site) from None


def _add_flags(flags: Array, rows: Array, more: Array) -> None:
    """`flags[rows] |= more`, where a row may be named many times."""
    if (rows[1:] > rows[:-1]).all():
        flags[rows] |= more
        return
    ranked = np.argsort(rows, kind="stable")
    starts = np.flatnonzero(np.diff(rows[ranked], prepend=-1))
    words = np.ascontiguousarray(more[ranked]).view(np.uint64)
    flags[rows[ranked[starts]]] |= np.bitwise_or.reduceat(words, starts, axis=0).view(bool)


def _loops(recording: Recording) -> tuple[Loop, ...]:
    """The loops that the front end saw, and those that show only as a jump back to an earlier step."""
    named: dict[Nest, list[int]] = {}
    for number, nest in enumerate(recording.nests):
        for depth in range(1, len(nest) + 1):
            named.setdefault(nest[:depth], []).append(number)
    unrolls = {(steps[0], steps[-1]): nest[-1][1] for nest, steps in named.items()}  # an inner loop comes later
    seen = set(unrolls)
    for before, after in set(pairwise(recording.order.tolist())):
        if after <= before:
            unrolls.setdefault((after, before), 1)
    return tuple(Loop(*span, unrolls[span], span in seen) for span in sorted(unrolls, key=lambda s: (s[0], -s[1])))
