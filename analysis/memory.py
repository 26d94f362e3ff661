"""Bytes moved, and what the unified buffer holds."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aicore_sim.analysis.names import buffer_names, locations, stacks_of, tensor_names
from aicore_sim.analysis.rows import allocations, pipe_names, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import TRANSFER, UB
from aicore_sim.isa.work import BLOCK
from aicore_sim.record.run import Run


def gigabytes_per_second(run: Run, size: float, cycles: float) -> float:
    return size / max(cycles, 1) * run.chip.clock_mhz / 1000


def traffic(run: Run) -> pd.DataFrame:
    """A row per call that copies, and tensor: ``pipe, file, line, transfers, bytes, mean_bytes, busy_cycles,
    active_gbps, gbps, tensor, stack``.

    ``active_gbps`` is one core's rate while its pipe is busy. ``gbps`` is all cores' rate over the whole run.
    """
    rows = rows_of(run)
    copies = np.flatnonzero(rows.kind == TRANSFER)
    columns = {"pipe": rows.pipe, "site": run.events.site, "tensor": allocations(run)}
    columns |= {"bytes": rows.bytes, "busy": busy_cycles(run)}
    table = pd.DataFrame({name: column[copies] for name, column in columns.items()}).assign(transfers=1)
    table = table.groupby(["pipe", "site", "tensor"], as_index=False).sum()
    rate = gigabytes_per_second(run, 1, 1)
    return pd.DataFrame(
        {
            "pipe": pipe_names(table["pipe"].to_numpy()),
            **locations(run, table["site"].to_numpy()),
            "transfers": table["transfers"],
            "bytes": table["bytes"],
            "mean_bytes": table["bytes"] / table["transfers"],
            "busy_cycles": table["busy"],
            "active_gbps": rate * table["bytes"] / table["busy"].clip(lower=1),
            "gbps": rate * table["bytes"] / max(run.cycles, 1),
            "tensor": tensor_names(run, table["tensor"].to_numpy()),
            "stack": stacks_of(run)[table["site"].to_numpy()],
        }
    )


def buffers(run: Run) -> pd.DataFrame:
    """A row per buffer: ``core, owner, position, start, size, count, bytes, touched_bytes, ratio, file, line, name``.

    ``touched_bytes`` are in 32-byte blocks that some instruction reads or writes. ``ratio`` is of the unified buffer.
    """
    table = pd.DataFrame(
        [(b.core, b.owner, b.position, b.start, b.size, b.count, b.size * b.count) for b in run.buffers],
        columns=["core", "owner", "position", "start", "size", "count", "bytes"],
    ).astype(dict.fromkeys(["core", "start", "size", "count", "bytes"], np.int64))
    so_far = np.pad(touched_blocks(run).cumsum(axis=1), ((0, 0), (1, 0)))
    core, start, size = (table[name].to_numpy() for name in ("core", "start", "bytes"))
    first, last = (np.minimum(block, so_far.shape[1] - 1) for block in (start // BLOCK, -(-(start + size) // BLOCK)))
    return table.assign(
        touched_bytes=np.minimum((so_far[core, last] - so_far[core, first]) * BLOCK, size),
        ratio=size / run.chip.ub_size,
        **locations(run, np.array([buffer.site for buffer in run.buffers], np.int64)),
        name=np.array(buffer_names(run), object),
    )


def occupancy(run: Run) -> pd.DataFrame:
    """A row per core: unified-buffer ``allocated_bytes`` and ``touched_bytes``, and the larger as a ``ratio``."""
    allocated, touched = allocated_blocks(run).sum(axis=1) * BLOCK, touched_blocks(run).sum(axis=1) * BLOCK
    ratio = np.maximum(allocated, touched) / run.chip.ub_size
    columns = {"allocated_bytes": allocated, "touched_bytes": touched, "ratio": ratio}
    return pd.DataFrame({"core": np.arange(run.cores), **columns})


def free_bytes(run: Run) -> int:
    """What the fullest core leaves of the unified buffer, below its reserved top."""
    used = (allocated_blocks(run) | touched_blocks(run)).sum(axis=1).max(initial=0) * BLOCK
    return max(run.chip.ub_size - run.chip.ub_reserved - int(used), 0)


def allocated_blocks(run: Run) -> Array:
    spans = np.array([(b.core, b.start, b.start + b.size * b.count) for b in run.buffers], np.int64).reshape(-1, 3)
    return _covered(run, *spans.T)


def touched_blocks(run: Run) -> Array:
    """By core and block. An access counts from its first byte to its last."""
    listed = [
        (number, access.start, access.stop, access.moving)
        for number, template in enumerate(run.templates)
        for access in template.accesses
        if access.space == UB
    ]
    accesses = pd.DataFrame(
        np.array(listed, np.int64).reshape(-1, 4), columns=["instruction", "start", "stop", "moving"]
    )
    events = run.events
    moves = np.isin(events.instruction, accesses["instruction"][accesses["moving"] > 0])
    uses = pd.DataFrame({"core": events.core, "instruction": events.instruction, "base": events.address * moves})
    uses = uses.drop_duplicates().merge(accesses, on="instruction")
    base = (uses["base"] * uses["moving"]).to_numpy()
    return _covered(run, uses["core"].to_numpy(), uses["start"].to_numpy() + base, uses["stop"].to_numpy() + base)


def _covered(run: Run, core: Array, start: Array, stop: Array) -> Array:
    blocks = run.chip.ub_size // BLOCK
    steps = np.zeros((run.cores, blocks + 1), np.int64)
    np.add.at(steps, (core, (start // BLOCK).clip(0, blocks)), 1)
    np.add.at(steps, (core, (-(-stop // BLOCK)).clip(0, blocks)), -1)
    covered: Array = steps.cumsum(axis=1)[:, :blocks] > 0
    return covered
