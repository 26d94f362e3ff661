"""Walk back from some bytes of global memory to every row that they depend on.

Each byte whose writer is sought carries tags, which say on which paths it lies.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.analysis.values.dependence import inputs_of, is_steered, type_of
from aicore_sim.analysis.values.elements import Spans, spans_of
from aicore_sim.analysis.values.replay import Replay, history_of
from aicore_sim.analysis.values.scalars import ScalarSources
from aicore_sim.analysis.values.stores import NOBODY, Stores
from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.instruction import GM, UB
from aicore_sim.isa.places import Place
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.reg.history import Contribution
from aicore_sim.record.history import Applied
from aicore_sim.record.run import Run

ON_PATH, DIRECT = 1, 2  # DIRECT: no wide reduction lies between it and the element
_REDUCTION_TAGS = (4, 8, 16, 32, 64, 128)  # for the nearest reductions: it went into that one
_WIDE = 8  # inputs for each output, from which an instruction counts as a reduction
_MOST_TRACED = 8  # calls of one register function whose steps are listed
_MOST_VALUES = 1 << 20  # kept over all rows

Key = tuple[int, int]  # a core, and a place among its applied rows


class Operand(NamedTuple):
    """The part of an operand that is on the path."""

    role: str
    space: int
    spans: Spans
    values: Array | None
    direct: Any  # the value of its most telling element
    whole: Array | None  # all of its elements, on the path or not
    undefined: Spans | None = None  # bytes that nothing had written
    skipped: Spans | None = None  # the rest of a load that is mostly on the path


@dataclass
class Link:
    """A row on the path."""

    core: int
    row: Applied
    writes: list[Operand]
    reads: list[Operand]
    feeds: Key | None  # the first row that used its result
    steps: list[Contribution] = field(default_factory=list)  # inside a register function
    tag: int = 0  # if it is a reduction, the tag of what went into it
    inferred: bool = False  # it is on the path through the kernel's own scalar code
    takes_scalar: bool = False


class _Demand(NamedTuple):
    """What is wanted of a row, apart from bytes of its core's unified buffer."""

    tags: int
    feeds: Key | None
    addresses: Array | None = None  # in global memory; None asks for its scalar result or its special registers
    inferred: bool = False


class Ancestry:
    def __init__(self, run: Run, addresses: Array) -> None:
        self._run, self._history = run, history_of(run)
        self._first_row = np.searchsorted(run.events.core, np.arange(run.cores))
        turns, self._numbers = np.zeros((2, len(run.events)), np.int64)
        for first, rows in zip(self._first_row, self._history.cores, strict=True):
            places = first + np.array([row.row for row in rows], np.int64)
            turns[places], self._numbers[places] = [row.turn for row in rows], np.arange(len(rows))
        self._stores = Stores(run, turns)
        self._scalars = ScalarSources(run)
        self._demands: dict[int, dict[int, list[_Demand]]] = defaultdict(lambda: defaultdict(list))
        self._known: dict[Hashable, list[Array]] = {}
        self._traced: Counter[int] = Counter()
        self._tags: dict[int, int] = {}  # by site
        self._room = _MOST_VALUES
        self.links: dict[Key, Link] = {}
        self.inputs: dict[int, list[Spans]] = defaultdict(list)  # by tag: bytes that the host gave

        self._ask_stores(addresses, np.full(len(addresses), ON_PATH | DIRECT, np.uint8), None, None)
        while self._demands:  # the latest first, since it may add to the demands on the others
            self._sweep(max(self._demands, key=lambda core: self._history.cores[core][max(self._demands[core])].turn))

    def _ask_stores(self, addresses: Array, tags: Array, before: int | None, feeds: Key | None) -> None:
        writers = self._stores.writers(addresses, before)
        for tag in (ON_PATH, *self._tags.values()):
            self.inputs[tag].append(spans_of(addresses[(writers == NOBODY) & (tags & tag != 0)]))
        for row in np.unique(writers[writers != NOBODY]).tolist():
            for each in np.unique(tags[writers == row]).tolist():
                demand = _Demand(each, feeds, addresses[(writers == row) & (tags == each)])
                self._demands[int(self._run.events.core[row])][int(self._numbers[row])].append(demand)

    def _sweep(self, core: int) -> None:
        replay, demands = Replay(self._run, core), self._demands[core]
        self._pending = np.zeros(len(replay.memory.ub), np.uint8)
        self._readers = np.zeros(len(replay.memory.ub), np.int32)
        for number in range(max(demands), -1, -1):
            row = replay.rows[number]
            writes = (a for a in row.instruction.accesses if a.write and a.space == UB)
            starts = ((a.start + row.address * a.moving, a.stop - a.start) for a in writes)
            if number in demands or any(self._pending[start : start + size].any() for start, size in starts):
                self._visit(replay, (core, number), demands.pop(number, []))
                if not demands and not self._pending.any():
                    break
        del self._demands[core]

    def _visit(self, replay: Replay, key: Key, demands: list[_Demand]) -> None:
        core, number = key
        row = replay.rows[number]
        writes, reads = replay.places(row, write=True), replay.places(row, write=False)
        wanted, feeds = self._take(core, writes, demands)
        whole = int(np.bitwise_or.reduce([demand.tags for demand in demands if demand.addresses is None] or [0]))
        if not whole and not any(tags.any() for tags in wanted):
            return
        replay.before(number)
        results = replay.outcome(row, writes)
        written = [self._operand(row, *each) for each in zip(writes, wanted, results, strict=True) if each[1].any()]
        link = Link(core, row, written, [], feeds, inferred=bool(demands) and all(each.inferred for each in demands))
        # A second visit, for another core's sake, adds its rows and leaves this one as it was.
        self.links.setdefault(key, link)
        every = np.concatenate([np.zeros(0, np.uint8), *wanted])
        tags = whole | int(np.bitwise_or.reduce(every))
        needs = [np.full(len(place.offsets), whole, np.uint8) for place in reads]
        for tag in (tag for tag in (ON_PATH, DIRECT, *_REDUCTION_TAGS) if (every & tag).any()):
            found = self._inputs(replay, link, reads, writes, every & tag != 0)
            for place, need, flags in zip(reads, needs, found, strict=True):
                need[flags] |= tag & ~DIRECT if "mask" in place.access.role else tag
        self._mark_reduction(link, reads, writes, wanted, needs)
        for place, need in zip(reads, needs, strict=True):
            if need.any():
                link.reads.append(self._follow(replay, key, place, need))
        link.takes_scalar = _takes_scalar(replay, row, writes, results)
        if link.takes_scalar:
            for read in self._scalars.reads_behind(core, number):
                self._demands[core][read].append(_Demand(tags, key, inferred=True))
        if _reads_registers(replay, row, reads, writes):
            changes = (
                n
                for n in range(number - 1, -1, -1)
                if not n or replay.rows[n - 1].registers != replay.rows[n].registers
            )
            if (source := next(changes, None)) is not None:
                self._demands[core][source].append(_Demand(tags, key))

    def _take(self, core: int, writes: list[Place], demands: list[_Demand]) -> tuple[list[Array], Key | None]:
        """The tags on each written byte, whose writer is now found."""
        wanted, users = [], [demand.feeds for demand in demands if demand.feeds is not None]
        for place in writes:
            addresses = place.start + place.offsets
            if place.access.space == UB:
                tags = self._pending[addresses]
                self._pending[addresses] = 0
                users += [(core, int(self._readers[addresses[tags != 0]].min()))] if tags.any() else []
            else:
                tags = np.zeros(len(addresses), np.uint8)
                for demand in demands:
                    if demand.addresses is not None:
                        tags[np.isin(addresses, demand.addresses)] |= demand.tags
            wanted.append(tags)
        return wanted, min(users, key=lambda user: self._history.cores[user[0]][user[1]].turn, default=None)

    def _inputs(
        self, replay: Replay, link: Link, reads: list[Place], writes: list[Place], wanted: Array
    ) -> list[Array]:
        row = link.row
        is_function = isinstance(row.instruction.work, FunctionWork)
        if not is_function and (wanted.all() or not reads) and not is_steered(row.instruction):
            return [np.ones(len(place.offsets), bool) for place in reads]
        # Where the data steers, one call says nothing about the next.
        alone = is_steered(row.instruction) or (is_function and (link.steps or self._traced[row.site] < _MOST_TRACED))
        key = row.instruction, row.turn if alone else -1, wanted.tobytes(), *(len(place.window) for place in reads)
        if key not in self._known and is_function:
            effect: Any = replay.effects[row.instruction]
            addresses = np.concatenate([place.start + place.offsets for place in writes])[wanted]
            steps, loaded = effect.history(replay.memory, row.value).explain(addresses)
            if alone and not link.steps:
                link.steps = steps
                self._traced[row.site] += 1
            self._known[key] = [np.isin(place.start + place.offsets, loaded) for place in reads]
        elif key not in self._known:
            self._known[key] = inputs_of(replay, row, reads, writes, wanted)
        return self._known[key]

    def _mark_reduction(
        self, link: Link, reads: list[Place], writes: list[Place], wanted: list[Array], needs: list[Array]
    ) -> None:
        def elements(places: list[Place], tags: list[Array]) -> int:
            sizes = (type_of(link.row.instruction, place).size for place in places)
            return sum(-(-int(np.count_nonzero(each)) // size) for each, size in zip(tags, sizes, strict=True))

        if elements(reads, needs) < _WIDE * max(elements(writes, wanted), 1):
            return
        if link.row.site not in self._tags and len(self._tags) < len(_REDUCTION_TAGS):
            link.tag = self._tags[link.row.site] = _REDUCTION_TAGS[len(self._tags)]
        for need in needs:
            need[need != 0] |= link.tag
            if np.count_nonzero(need & DIRECT) > _WIDE * 4:
                need &= ~np.uint8(DIRECT)

    def _follow(self, replay: Replay, key: Key, place: Place, need: Array) -> Operand:
        """Seek the writers of what a row read."""
        row, used = replay.rows[key[1]], need != 0
        operand, addresses = self._operand(row, place, need, place.read()), place.start + place.offsets
        if place.access.space == GM:
            self._ask_stores(addresses[used], need[used], row.turn, key)
            return operand._replace(skipped=spans_of(addresses[~used])) if 0.5 < used.mean() < 1 else operand
        self._pending[addresses] |= need
        self._readers[addresses[used]] = key[1]
        undefined = addresses[used & (replay.first_written[addresses] >= key[1])]
        return operand._replace(undefined=spans_of(undefined)) if len(undefined) else operand

    def _operand(self, row: Applied, place: Place, tags: Array, data: Array) -> Operand:
        dtype: DataType = type_of(row.instruction, place)
        whole = len(data) // dtype.size * dtype.size
        by_element = np.bitwise_or.reduce(tags[:whole].reshape(-1, dtype.size), axis=1)
        values = data[:whole].view(dtype.dtype)
        direct, every, values = values[by_element & DIRECT != 0], values, values[by_element != 0]
        self._room -= len(every)
        spans = spans_of(place.start + place.offsets[tags != 0])
        kept = values if self._room > 0 or len(values) == 1 else None
        telling = most_telling(direct if len(direct) else values)
        return Operand(place.access.role, place.access.space, spans, kept, telling, every if self._room > 0 else None)


def most_telling(values: Array) -> Any:
    """A NaN if there is one, or else the largest in magnitude."""
    return values[np.argmax(np.abs(values.astype(np.float64)))] if len(values) else np.nan


def _takes_scalar(replay: Replay, row: Applied, writes: list[Place], results: list[Array]) -> bool:
    """Some calls are given a scalar that only a few of their forms use."""
    if not isinstance(row.value, int | float | np.generic) or "compare" in row.instruction.op:
        return row.value is not None
    others = (replay.outcome(row._replace(value=type(row.value)(value)), writes) for value in (0, 100))
    return any((old != new).any() for other in others for old, new in zip(results, other, strict=True))


def _reads_registers(replay: Replay, row: Applied, reads: list[Place], writes: list[Place]) -> bool:
    if not writes:
        return not reads
    if reads and not is_steered(row.instruction):
        return False
    usual = replay.outcome(row, writes)
    replay.memory.registers ^= 0xFF
    return any((old != new).any() for old, new in zip(usual, replay.outcome(row, writes), strict=True))
