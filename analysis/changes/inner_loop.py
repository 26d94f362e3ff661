"""Put a loop around part of a trip, as a kernel does that copies several rows at once and works on each in turn."""

from __future__ import annotations

import dataclasses

import numpy as np

from aicore_sim.analysis.rows import rows_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import CHANNELS, MTE2, MTE3, SET, WAIT
from aicore_sim.record.run import Run


def with_inner_loops(run: Run, begins: Array, times: Array) -> Run:
    """Each row runs ``times`` times, in a loop that ``begins`` at some row. A row in no loop begins its own.

    Copies and their flags still happen once: what brings data in comes in the first turn, and what hands it on in the
    last.
    """
    rows, events = rows_of(run), run.events
    setter, copying = rows.setter, (rows.pipe == MTE2) | (rows.pipe == MTE3)
    same_loop = (setter >= 0) & (begins[setter] == begins)
    inner = same_loop & ~copying & ~copying[setter]
    inner[setter[inner]] = True
    last = (rows.pipe == MTE3) | ((rows.kind == SET) & ~inner & (rows.pipe != MTE2))
    last |= same_loop & last[setter]
    once = last | copying | ((rows.kind == WAIT) & ~inner)

    counts = np.where(once, 1, times)
    source = np.repeat(np.arange(len(events)), counts)
    turn = np.where(last[source], times[source] - 1, np.arange(len(source)) - (np.cumsum(counts) - counts)[source])
    order = np.lexsort((source, turn, begins[source]))
    source, turn = source[order], turn[order]
    unused = (events.address[rows.kind == SET].max(initial=0) // CHANNELS + 1) * CHANNELS  # tokens, for each turn
    address = events.address[source] + inner[source] * turn * unused
    return dataclasses.replace(run, events=dataclasses.replace(events.take(source), address=address))
