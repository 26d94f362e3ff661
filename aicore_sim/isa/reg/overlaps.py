"""Where a VF's own loads and stores meet in the unified buffer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg.routine import Spans


class Overlaps(NamedTuple):
    """Pairs of executed steps, at least one of them a store, with the first and last bytes that they share."""

    earlier: Array
    later: Array
    start: Array
    stop: Array


def find_overlaps(spans: Spans, writes: Array) -> Overlaps:
    """Each access against the latest store to its bytes, and each store against the loads since then.

    `writes` says for each span whether it is a store. The other overlapping pairs follow from these.
    """
    cuts, segments = np.unique(np.concatenate([spans.start, spans.stop]), return_inverse=True)
    first, end = np.split(segments, 2)

    def depth(chosen: Array | slice) -> Array:
        return np.cumsum(
            np.bincount(first[chosen], minlength=len(cuts)) - np.bincount(end[chosen], minlength=len(cuts))
        )

    contested = (depth(slice(None)) > 1) & (depth(writes) > 0)
    before: Array = np.cumsum(contested) - contested
    first, end = before[first], before[end]
    chosen = np.flatnonzero(end > first)
    chosen = chosen[np.argsort(spans.executed[chosen], kind="stable")]

    writer = [-1] * int(contested.sum())
    readers: list[list[int]] = [[] for _ in writer]
    shared: dict[tuple[int, int], list[int]] = {}
    rows = (column[chosen].tolist() for column in (spans.executed, writes, first, end))
    for later, is_store, low, high in zip(*rows, strict=True):
        for segment in range(low, high):
            for earlier in (writer[segment], *readers[segment]) if is_store else (writer[segment],):
                if 0 <= earlier != later:
                    shared.setdefault((earlier, later), [segment, segment])[1] = segment
            if is_store:
                writer[segment], readers[segment] = later, []
            else:
                readers[segment].append(later)
    table = np.array([(*pair, *ends) for pair, ends in shared.items()], np.int64).reshape(-1, 4)
    places = np.flatnonzero(contested)
    low, high = table[:, 2:].min(axis=1), table[:, 2:].max(axis=1)
    return Overlaps(table[:, 0], table[:, 1], cuts[places[low]], cuts[places[high] + 1])
