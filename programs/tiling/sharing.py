"""Cores that share a long line: which part is whose, and how they learn each other's partial results."""

import numpy as np

from aicore_sim import asc
from aicore_sim.library.steps.strided import step
from aicore_sim.programs.tiling.arguments import Array
from aicore_sim.programs.tiling.axis import AxisTiling
from aicore_sim.programs.tiling.transfers import Box, Queues, Steps, global_tensor, my_share


def workspace_for(tiling: AxisTiling, fields: int, floats: int) -> Array | None:
    """Room for each part's partial results, if lines are shared: some fields, each of so many floats."""
    return np.empty((tiling.jobs, fields, tiling.parts, floats), np.float32) if tiling.parts > 1 else None


def my_jobs(tiling: AxisTiling) -> tuple[range, int]:
    """The running core's jobs, and its part of their lines. A spare core attends the exchange here."""
    if tiling.parts == 1:
        return my_share(tiling.jobs), 0
    job, part = divmod(int(asc.get_block_idx()), tiling.parts)
    if job >= tiling.jobs:
        asc.sync_all()
    return range(job, min(job + 1, tiling.jobs)), part


def publish(
    queues: Queues, workspace: asc.GlobalAddress, tiling: AxisTiling, fields: list[asc.LocalTensor], floats: int
) -> None:
    """Store this core's partial results, and wait until every core has."""
    job, part = divmod(int(asc.get_block_idx()), tiling.parts)
    outgoing, pitch = queues.output(asc.float32), tiling.parts * floats
    for number, values in enumerate(fields):
        step(asc.data_copy, outgoing[number * floats :], values, floats)
    box = Box(job * len(fields) * pitch + part * floats, 0, floats, floats, Steps(len(fields), pitch, floats))
    queues.send(outgoing, (global_tensor(workspace), [box]))
    asc.sync_all()


def gather(
    queues: Queues, workspace: asc.GlobalAddress, tiling: AxisTiling, fields: int, floats: int
) -> asc.LocalTensor:
    """The partial results for this core's job, by field and then by part. Release them after use."""
    size = fields * tiling.parts * floats
    return queues.fetch(global_tensor(workspace), [Box(int(asc.get_block_idx()) // tiling.parts * size, 0, size, size)])
