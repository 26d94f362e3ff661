"""Names for the ways in which wrong elements lie, and for how wrong they are."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from aicore_sim.analysis.values.elements import addresses_of
from aicore_sim.analysis.values.stores import Stores
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.run import Tensor

_DENSE = 0.75  # of a region's elements must be wrong for it to count as wrong: some come out right by luck
_LONGEST_PERIOD = 64  # blocks


def of_values(got: Array, expected: Array, errors: Array) -> list[str]:
    values = got.astype(np.float64)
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


def layout(tensor: Tensor, wrong: Array, places: Array) -> list[str]:
    """A pattern that holds over the whole output. ``wrong`` flags its elements, and ``places`` lists those."""
    if not len(places):
        return []
    width = tensor.shape[-1] if tensor.shape else 1
    if periodic := _periodic(wrong, max(BLOCK // as_dtype(tensor.dtype).size, 1), places):
        return [periodic]
    if (length := len(wrong) - places[0]) <= len(wrong) // 2 and len(places) >= _DENSE * length:
        return [f"tail: the last {length:,} elements"]
    rows = wrong.reshape(-1, width)
    rows = rows[rows.any(axis=1)]
    length = width - int(rows.any(axis=0).argmax())
    if length <= width // 2 and rows[:, -length:].mean() >= _DENSE:
        return [f"tail: the last {length:,} elements of a row"]
    return ["nearly all"] * bool(len(places) >= _DENSE * len(wrong))


def _periodic(wrong: Array, per_block: int, places: Array) -> str:
    blocks = wrong[: len(wrong) // per_block * per_block].reshape(-1, per_block).any(axis=1)
    blocks = blocks[places[0] // per_block : places[-1] // per_block + 1]
    for period in range(2, min(_LONGEST_PERIOD, len(blocks) // 2) + 1):
        shares = np.append(blocks, np.zeros(-len(blocks) % period, bool)).reshape(-1, period)[:-1].mean(axis=0)
        count = int((shares >= _DENSE).sum())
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
    if len(flat) < _DENSE * length * len(rows):
        return []
    if rows.tolist() == [stores.rows[own[-1]]] and len(own) > 1:
        return [f"tail: the last {length:,} elements of the core's share"]
    if 2 * length * size <= (stores.stop - stores.start)[own].max():
        return [f"tail: the last {length:,} elements of a store"]
    return ["whole stores"]
