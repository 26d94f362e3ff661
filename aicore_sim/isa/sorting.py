"""Sort32 and MrgSort. Both work on 8-byte records: a score in the low bytes and a uint32 index in the high four."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType

RECORD = 8  # bytes
GROUP = 32  # scores that one repeat of Sort32 orders


def scores_of(records: Array, dtype: DataType) -> Array:
    return records.view(dtype.dtype)[:: RECORD // dtype.size]


def _descending(scores: Array) -> Array:
    """The order from high to low along the last axis. Ties keep their places, and NaN counts as highest."""
    keys = -scores.astype(np.float64)
    return np.lexsort((np.nan_to_num(keys, nan=-np.inf, posinf=np.inf, neginf=-np.inf), ~np.isnan(keys)))


def sort_groups(scores: Array, indices: Array) -> Array:
    """Records, as uint64, with each run of 32 in descending order."""
    order = _descending(scores.reshape(-1, GROUP))
    records = scores.view(f"u{scores.itemsize}").astype(np.uint64) | indices.astype(np.uint64) << np.uint64(32)
    return np.take_along_axis(records.reshape(-1, GROUP), order, axis=1).ravel()


def merge(queues: Sequence[Array], dtype: DataType, stop_when_exhausted: bool) -> tuple[Array, list[int]]:
    """Merge queues of records by always taking the highest head. Also says how many came from each queue."""
    # A record cannot leave before those ahead of it, so it competes with the lowest score so far in its queue.
    # That makes one stable sort equal to the merge, even for queues that are not in order.
    scores = np.concatenate([np.fmin.accumulate(scores_of(queue, dtype)) for queue in queues])
    order = _descending(scores)
    ends = np.cumsum([len(queue) for queue in queues])
    if stop_when_exhausted and len(order):
        empty = min(map(len, queues)) == 0
        order = order[: 0 if empty else np.flatnonzero(np.isin(order, ends - 1))[0] + 1]
    taken = np.bincount(np.searchsorted(ends, order, side="right"), minlength=len(queues))
    return np.concatenate(queues)[order], taken.tolist()
