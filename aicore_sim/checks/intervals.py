"""Which accesses to global memory follow one another on some byte, found for a whole run at once in NumPy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Access
from aicore_sim.isa.memory import ALLOCATION_SHIFT

READ: Final = 0
ATOMIC: Final = 1
WRITE: Final = 2

_BATCH = 1 << 18  # pieces in memory at once, beyond a few for each access


class Shapes:
    """The spans of many templates in one sorted table, so that one search serves accesses of any shape."""

    def __init__(self, accesses: Sequence[Access]) -> None:
        spans = [np.array([[0, a.stop - a.start]]) if a.spans is None else a.spans for a in accesses]
        self.lengths = np.array([access.stop - access.start for access in accesses], np.int64)
        self.origins = np.cumsum(self.lengths + 1) - self.lengths - 1
        table = np.concatenate(spans) + np.repeat(self.origins, [len(rows) for rows in spans])[:, None]
        self.begins, self.ends = np.ascontiguousarray(table.T)


class Accesses(NamedTuple):
    """Columns, in the order observed."""

    start: Array
    shape: Array  # into Shapes
    mode: Array  # READ, ATOMIC or WRITE
    agent: Array  # one number for each pipe of each core


class Pairs(NamedTuple):
    earlier: Array
    later: Array
    byte: Array  # an address that both touch


def nearest_conflicts(accesses: Accesses, shapes: Shapes) -> Iterator[Pairs]:
    """On each byte, accesses fall into groups: a write alone, or a run of reads, or a run of atomics.

    If every group is ordered after the one before it, nothing races. These are the pairs that must be ordered.
    """
    stop = accesses.start + shapes.lengths[accesses.shape]
    rows = _contended(accesses, stop)
    windows = [(0, 1 << 62, rows)]
    while windows:
        low, high, rows = windows.pop()
        rows = rows[(accesses.start[rows] < high) & (stop[rows] > low)]
        if len(rows) < 2:
            continue
        low, high = max(low, int(accesses.start[rows].min())), min(high, int(stop[rows].max()))
        cells = _cells(accesses, shapes, rows, low, high)
        if cells is None:
            windows += [((low + high) // 2, high, rows), (low, (low + high) // 2, rows)]
        else:
            yield _neighbours(accesses, *cells)


def union(start: Array, shape: Array, shapes: Shapes) -> tuple[Array, Array]:
    """The sorted, disjoint runs of bytes that these accesses touch: where each begins, and where it ends."""
    first = np.searchsorted(shapes.begins, shapes.origins[shape])
    counts = np.searchsorted(shapes.begins, shapes.origins[shape] + shapes.lengths[shape]) - first
    begins = ends = np.empty(0, np.int64)
    for rows in np.split(np.arange(len(start)), np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH)) + 1):
        spans = _ranges(first[rows], counts[rows])
        shift = np.repeat(start[rows] - shapes.origins[shape[rows]], counts[rows])
        begins = np.sort(np.append(begins, shapes.begins[spans] + shift), kind="stable")
        ends = np.sort(np.append(ends, shapes.ends[spans] + shift), kind="stable")
        apart = begins[1:] > ends[:-1]
        begins, ends = begins[np.append(True, apart)], ends[np.append(apart, True)]
    return begins, ends


def _contended(accesses: Accesses, stop: Array) -> Array:
    """The rows whose extent meets that of another, in an allocation that something writes."""
    allocation = accesses.start >> ALLOCATION_SHIFT
    rows = np.flatnonzero(np.isin(allocation, np.unique(allocation[accesses.mode != READ])))
    rows = rows[np.argsort(accesses.start[rows], kind="stable")]
    meets = accesses.start[rows[1:]] < np.maximum.accumulate(stop[rows])[:-1]
    return np.sort(rows[np.append(meets, False) | np.append(False, meets)]) if len(rows) else rows


def _ranges(first: Array, counts: Array) -> Array:
    """first[0], first[0] + 1, ... for counts[0] numbers, then the same for each of the others."""
    numbers: Array = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return numbers


def _cells(accesses: Accesses, shapes: Shapes, rows: Array, low: int, high: int) -> tuple[Array, Array] | None:
    """Cut the window at every edge. Gives (address, row) for each part of each access, or None if they are too many."""
    budget = _BATCH + 4 * len(rows)
    start, shape = accesses.start[rows], accesses.shape[rows]
    origin, length = shapes.origins[shape], shapes.lengths[shape]
    first = np.searchsorted(shapes.ends, origin + np.maximum(low - start, 0), side="right")
    counts = np.searchsorted(shapes.begins, origin + np.minimum(high - start, length)) - first
    if counts.sum() > budget:
        return None
    spans, shift = _ranges(first, counts), np.repeat(start - origin, counts)
    begins, ends = np.maximum(shapes.begins[spans] + shift, low), np.minimum(shapes.ends[spans] + shift, high)
    edges = np.sort(np.concatenate([begins, ends]))
    edges = edges[np.diff(edges, prepend=-1) != 0]
    first_part = np.searchsorted(edges, begins)
    parts = np.searchsorted(edges, ends) - first_part
    if parts.sum() > budget:
        return None
    cell, row = _ranges(first_part, parts), np.repeat(np.repeat(rows, counts), parts)
    order = np.argsort(cell, kind="stable")
    return edges[cell[order]], row[order]


def _neighbours(accesses: Accesses, byte: Array, row: Array) -> Pairs:
    mode = accesses.mode[row]
    opens = (np.diff(byte, prepend=-1) != 0) | (np.diff(mode, prepend=-1) != 0) | (mode == WRITE)
    heads = np.flatnonzero(opens)
    group = np.cumsum(opens) - 1
    follows = np.diff(byte[heads], prepend=-1) == 0
    # A pipe that has finished its last access of a group has finished the others too.
    cells = np.flatnonzero(np.append(follows[1:], False)[group])[::-1]
    agents = accesses.agent[row[cells]]
    _, lasts = np.unique(group[cells] * (int(agents.max(initial=0)) + 1) + agents, return_index=True)
    sources = cells[lasts]
    sizes = np.diff(heads, append=len(row))[group[sources] + 1]
    targets = _ranges(heads[group[sources] + 1], sizes)
    return Pairs(np.repeat(row[sources], sizes), row[targets], byte[targets])
