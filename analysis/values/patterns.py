"""Names for the ways in which wrong elements lie, and for how wrong they are."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from aicore_sim.analysis.values.elements import addresses_of
from aicore_sim.analysis.values.stores import Stores
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.run import Tensor

DENSE = 0.75  # of a region's elements must be wrong for it to count as wrong: some come out right by luck
_LONGEST_PERIOD = 64  # blocks
_MOST_BLOCKS = 1 << 14  # that are searched for a period


def errors_of(got: Array, expected: Array) -> Array:
    """Infinite where either is not a finite number."""
    with np.errstate(all="ignore"):
        errors: Array = np.abs(got.astype(np.float64) - expected.astype(np.float64))
    return np.where(np.isnan(errors), np.inf, errors)


def of_values(got: Array, expected: Array) -> list[str]:
    values, errors = got.astype(np.float64), errors_of(got, expected)
    if not np.isfinite(values).any():
        return ["NaN or infinity"]
    if got.dtype.kind in "iub":
        return ["rounding only"] * bool(got.dtype.kind != "b" and (errors <= 1).all())
    # A float32 that holds 16-bit numbers has been through that type.
    with np.errstate(all="ignore"):
        narrow = [kind for kind in (np.float16, ml_dtypes.bfloat16) if (got.astype(kind) == got).all()]
    unit = ml_dtypes.finfo(narrow[0] if narrow and got.itemsize > 2 else got.dtype)
    steps = 2 if narrow or got.itemsize <= 2 else 16
    if (errors <= steps * float(unit.eps) * np.maximum(np.abs(expected.astype(np.float64)), float(unit.tiny))).all():
        return ["rounding only"]
    return ["zeros"] * (not values.any())


def layout(tensor: Tensor, wrong: Array) -> list[str]:
    """A pattern that holds over the whole output. ``wrong`` flags its elements."""
    count, first = np.count_nonzero(wrong), int(wrong.argmax()) if len(wrong) else 0
    if not count:
        return []
    width = tensor.shape[-1] if tensor.shape else 1
    if (length := len(wrong) - first) <= len(wrong) // 2 and count >= DENSE * length:
        return [f"tail: the last {length:,} elements"]
    rows = wrong.reshape(-1, width)
    rows = rows[rows.any(axis=1)]
    length = width - int(rows.any(axis=0).argmax())
    if length <= width // 2 and rows[:, -length:].mean() >= DENSE:
        return [f"tail: the last {length:,} elements of a row"]
    # The fault may lie in a step of another type, whose blocks hold another number of elements.
    for per_block in dict.fromkeys((max(BLOCK // as_dtype(tensor.dtype).size, 1), 8, 16)):
        if periodic := _periodic(wrong, per_block):
            return [f"{periodic} of {per_block} elements"]
    return ["nearly all"] * bool(count >= DENSE * len(wrong))


def _periodic(wrong: Array, per_block: int) -> str:
    blocks = wrong[: len(wrong) // per_block * per_block].reshape(-1, per_block).any(axis=1)
    blocks = np.trim_zeros(np.asarray(blocks))[:_MOST_BLOCKS]
    for period in range(2, min(_LONGEST_PERIOD, len(blocks) // 2) + 1):
        shares = np.append(blocks, np.zeros(-len(blocks) % period, bool)).reshape(-1, period)[:-1].mean(axis=0)
        count = int((shares >= DENSE).sum())
        if count and (shares > 0).sum() == count < period:
            ordinal = f"{period}{'th' if period // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(period % 10, 'th')}"
            if count == 1:
                return f"every {ordinal} block"
            if count == period - 1:
                return f"all but every {ordinal} block"
            return ""
    return ""


def within_stores(stores: Stores, tensor: Tensor, flat: Array, writers: Array, group_of: Array) -> list[str]:
    """A pattern in what one line stored on one core. ``writers`` has the row behind each of these wrong elements."""
    size, rows = as_dtype(tensor.dtype).size, np.unique(writers)
    own = np.flatnonzero(group_of[stores.rows] == group_of[rows[0]])
    own = own[np.argsort(stores.rows[own])]
    stops = stores.stop[own][np.searchsorted(stores.rows[own], writers)]
    length = int((stops - addresses_of(tensor, flat)).max()) // size
    if len(flat) < DENSE * length * len(rows):
        return []
    if rows.tolist() == [stores.rows[own[-1]]] and len(own) > 1:
        return [f"tail: the last {length:,} elements of the core's share"]
    if 2 * length * size <= (stores.stop - stores.start)[own].max():
        return [f"tail: the last {length:,} elements of a store"]
    return ["whole stores"]
