"""Cycles that a pipe loses while it is busy."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aicore_sim.analysis.rows import once_per_run, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.record.cost import SHARED_BANDWIDTH
from aicore_sim.record.run import Run

_CALL = ["core", "pipe", "instruction", "call_site"]


@once_per_run
def losses_of(run: Run) -> pd.DataFrame:
    """``core, pipe, instruction, call_site, cause, site, advice, cycles``.

    ``site`` differs from ``call_site`` inside a register function. Instructions overlap, so no row is charged more than
    the busy cycles that it owns.
    """
    events, owned = run.events, busy_cycles(run)
    lossy = np.array([bool(cost.losses) for cost in run.costs], bool)[events.instruction]
    chosen = np.flatnonzero((lossy | (events.shared > 0)) & (owned > 0))
    keys = (events.core, rows_of(run).pipe, events.instruction, events.site)
    shared = np.minimum(events.shared, owned)[chosen]
    calls = pd.DataFrame({name: key[chosen].astype(np.int64) for name, key in zip(_CALL, keys, strict=True)})
    calls = calls.assign(count=1, shared=shared, room=owned[chosen] - shared).groupby(_CALL, as_index=False).sum()

    listed = [
        (number, loss.cause, loss.site, loss.advice, loss.cycles)
        for number, cost in enumerate(run.costs)
        for loss in cost.losses
    ]
    each = pd.DataFrame(listed, columns=["instruction", "cause", "site", "advice", "each"])
    fixed = calls.merge(each.astype({"instruction": np.int64, "site": np.int64, "each": np.int64}), on="instruction")
    fixed["cycles"] = fixed["count"] * fixed["each"]
    so_far = fixed.groupby(_CALL)["cycles"].cumsum()
    fixed["cycles"] = (fixed["cycles"] - (so_far - fixed["room"]).clip(lower=0)).clip(lower=0)
    fixed["site"] = fixed["site"].where(fixed["site"] >= 0, fixed["call_site"])

    traffic = calls.assign(cause=SHARED_BANDWIDTH, site=calls["call_site"], advice="", cycles=calls["shared"])
    table = pd.concat([fixed, traffic], ignore_index=True)[[*_CALL, "cause", "site", "advice", "cycles"]]
    return table[table["cycles"] > 0]
