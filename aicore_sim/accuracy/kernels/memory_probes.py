"""Probes of latency and bandwidth. They have no target, but they pin down what few cores and small transfers cost."""

from __future__ import annotations

import functools

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import Case, transfer_rows
from aicore_sim.accuracy.kernels.pipeline import drain, hand_over, in_memory, local, time_only, untouched
from aicore_sim.accuracy.published import published_ids, silicon_case
from aicore_sim.chips import Chip
from aicore_sim.record.run import Run

_TILE = 1 << 16
_MIB = 1 << 20
_TILES_EACH = 16  # where the probe's own size is not published
_COLD_WRITE_MIB = 320  # a write is cold once every line that it takes evicts a dirty one
_CHASE_STEP = 4096


@asc.jit
def stream_kernel(x: asc.GlobalAddress, size: int, step: int, count: int, warm: bool, write: bool, idle: range) -> None:
    """Each core moves ``count`` pieces in each of two passes. A warm second pass revisits the first one's."""
    if asc.get_block_idx() in idle:
        return
    x_gm, tile = in_memory(x), local(asc.uint8, 0, size)
    for piece in range(2 * count):
        first = (2 * count * asc.get_block_idx() + (piece % count if warm else piece)) * step
        if write:
            asc.data_copy(x_gm[first:], tile, size)
            hand_over(asc.HardEvent.MTE3_S)
        else:
            asc.data_copy(tile, x_gm[first:], size)
            hand_over(asc.HardEvent.MTE2_S)
            tile.get_value(0)
    drain()


def _record_stream(cores: int, size: int, count: int, warm: bool, write: bool, chip: Chip) -> Run:
    step = max(size, _CHASE_STEP)
    # The probes keep both vector cores of each AI core busy, so the blocks between the two halves idle.
    idle = range(cores // 2, chip.cores // 2) if cores > 1 else range(0)
    x = untouched(np.uint8, 2 * (cores + len(idle)) * count * step)
    return time_only(stream_kernel, x, size, step, count, warm, write, idle, chip=chip, cores=cores + len(idle))


def _second_pass(run: Run) -> dict[str, float]:
    starts = run.events.start[transfer_rows(run)].reshape(len(np.unique(run.events.core)), -1)
    later = starts[:, starts.shape[1] // 2 :]
    period = float(np.diff(later).mean()) * 1000 / run.chip.clock_mhz
    return {"period": period, "bandwidth": len(starts) * _TILE / period}


def _stream(name: str, cores: int, size: int, count: int, warm: bool, write: bool = False, note: str = "") -> Case:
    record = functools.partial(_record_stream, cores, size, count, warm, write)
    quick = count == _TILES_EACH and cores < 30
    return silicon_case(name, "910b3", "memory_probe", record, read=_second_pass, quick=quick, note=note)


def cases() -> list[Case]:
    found = [_stream(name, 1, 32, _TILES_EACH, name.endswith("hit")) for name in published_ids("chase")]
    note = "taken to be L2 hits, one at a time"
    for name in published_ids("load"):
        found.append(_stream(name, 1, 1024 * int(name.split(".")[1]), _TILES_EACH, True, note=note))
    for name in published_ids("stream_read") + published_ids("stream_write"):
        kernel, cache, cores = name.split(".")
        write = kernel == "stream_write"
        count = _COLD_WRITE_MIB * _MIB // _TILE // int(cores) if write and cache == "cold" else _TILES_EACH
        found.append(_stream(name, int(cores), _TILE, count, cache == "hit", write))
    for name in published_ids("rescan"):
        found.append(_stream(name, 40, _TILE, int(name.split(".")[1]) * _MIB // _TILE // 40, True))
    return found
