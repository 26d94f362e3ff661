"""How a transfer's bursts fall on requests and on cache lines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.work import Transfer
from aicore_sim.machine.l2 import Lines

_SECTOR = 128  # the least that moves between a core and memory


@dataclass(frozen=True, slots=True)
class TransferShape:
    requests: int
    size: int  # bytes, in whole sectors
    pieces: int  # stretches of global memory with gaps between them
    straddlers: int  # pieces that touch one line more than they would if aligned
    line_count: int
    lines: Lines  # counted from the line of the first byte


def shape_of(work: Transfer, offset: int, request_bytes: int, line: int) -> TransferShape:
    """``offset`` is the first byte's address, modulo a multiple of the request and line sizes."""
    starts = offset + np.arange(work.bursts) * work.gm_pitch
    requests = int(_touched(starts, work.burst_bytes, request_bytes).sum())
    size = int(_touched(starts, work.burst_bytes, _SECTOR).sum()) * _SECTOR
    length = work.burst_bytes
    if work.gm_pitch <= length:
        starts, length = starts[:1], length + (work.bursts - 1) * work.gm_pitch
    spans = _touched(starts, length, line)
    straddlers = int((spans > -(-length // line)).sum())
    firsts = starts // line - offset // line
    lines = _lines(firsts, firsts + spans, work.gm_pitch, line)
    return TransferShape(requests, size, len(starts), straddlers, sum(len(range(*run)) for run in lines), lines)


def _touched(starts: Array, length: int, unit: int) -> Array:
    counts: Array = (starts + length - 1) // unit - starts // unit + 1
    return counts


def _lines(firsts: Array, stops: Array, pitch: int, line: int) -> Lines:
    """The pieces' lines, each once, in as few runs as is easy: column by column if the pitch allows it."""
    breaks = np.flatnonzero(firsts[1:] > stops[:-1])
    width = int(stops[0])
    if pitch % line == 0 and width <= len(breaks):
        return tuple((column, int(firsts[-1]) + column + 1, pitch // line) for column in range(width))
    begins, ends = firsts[np.append(0, breaks + 1)], stops[np.append(breaks, -1)]
    return tuple((begin, end, 1) for begin, end in zip(begins.tolist(), ends.tolist(), strict=True))
