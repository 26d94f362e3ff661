"""Writes out every trip of a traced Python function. This happens once for each distinct function."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, Step
from aicore_sim.isa.reg.routine import SPENT, Nest, Recording
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg.issue import limit_length


class Varying(NamedTuple):
    """A whole number for each trip, in a form that can be hashed."""

    shape: tuple[int, ...]
    data: bytes


class Executed(NamedTuple):
    """A register call. Registers and counters are known by number."""

    step: int
    results: tuple[int, ...]
    operands: tuple[int, ...]
    offset: int | Varying
    size: int | Varying  # in bytes
    scalar: int | Varying
    counter: int
    advance: int | Varying


class Restart(NamedTuple):
    counter: int
    value: int | Varying


class Begin(NamedTuple):
    trips: int
    unroll: int
    is_loop: bool = True  # keeps it from comparing equal to a Restart


Entry = Executed | Restart | Begin | None  # None ends a loop


def expand(core: Core, steps: Sequence[Step], entries: Sequence[Entry]) -> Recording:
    nests: dict[int, Nest] = {}
    streams: dict[int, Iterator[tuple[int, ...]]] = {}
    around: list[tuple[int, Begin]] = []
    total = 0
    for place, entry in enumerate(entries):
        if entry is None or isinstance(entry, Begin):
            around = [*around, (place, entry)] if entry else around[:-1]
            continue
        trips = tuple(loop.trips for _, loop in around)
        total += math.prod(trips)
        limit_length(core, total)
        if isinstance(entry, Executed):
            nests.setdefault(entry.step, tuple((start, loop.unroll) for start, loop in around))
        fields = (
            [entry.value] if isinstance(entry, Restart) else [entry.offset, entry.size, entry.scalar, entry.advance]
        )
        if isinstance(entry, Executed) and steps[entry.step].op == "update_mask" and trips:
            fields[2] = Varying((trips[-1], *[1] * (len(trips) - 1)), np.arange(trips[-1]).tobytes())
        streams[place] = zip(*(_values(field, trips) for field in fields), strict=False)

    width = max(1, *(len(step.operands) for step in steps))
    held: dict[int, int] = {}  # each register's value number, and each counter's value
    began: dict[int, int] = {}  # each counter's first value
    rows: list[list[int]] = []
    for place in _walk(entries, 0, len(entries)):
        entry = entries[place]
        if isinstance(entry, Restart):
            held[entry.counter] = began[entry.counter] = next(streams[place])[0]
        elif isinstance(entry, Executed):
            offset, size, scalar, advance = next(streams[place])
            if entry.counter >= 0:
                if steps[entry.step].op == "update_mask":  # `size` is that of a lane
                    left = max(held[entry.counter], 0)
                    size = SPENT if began[entry.counter] > left == 0 else size * left
                else:
                    offset += held[entry.counter]
                held[entry.counter] += advance
            sources = [held.get(name, NO_VALUE) for name in entry.operands]
            for slot, name in enumerate(entry.results):
                held[name] = RESULT_SLOTS * len(rows) + slot
            rows.append([entry.step, offset, size, scalar, *sources, *[NO_VALUE] * (width - len(sources))])
    table = np.array(rows, np.int64)
    order, offsets, counts, scalars = table[:, :4].T.copy()
    return Recording(
        steps, [nests[step] for step in range(len(steps))], order, table[:, 4:].copy(), offsets, counts, scalars
    )


def _values(field: int | Varying, trips: tuple[int, ...]) -> Iterator[int]:
    if isinstance(field, int):
        return repeat(field)
    values = np.frombuffer(field.data, np.int64).reshape(field.shape)
    return iter(np.broadcast_to(values, trips[::-1]).T.ravel().tolist())


def _walk(entries: Sequence[Entry], place: int, stop: int) -> list[int]:
    """The places of the entries, in the order in which they run."""
    places: list[int] = []
    while place < stop:
        entry = entries[place]
        if isinstance(entry, Begin):
            first, depth = place + 1, 1
            while depth:
                place += 1
                depth += isinstance(entries[place], Begin) - (entries[place] is None)
            places += _walk(entries, first, place) * entry.trips
        else:
            places.append(place)
        place += 1
    return places
