"""Vector clocks: which work is certain to be complete when a pipe starts its next instruction.

Every row gets a stamp that grows in the order observed. A clock holds, for each pipe of its own core, the stamp up to
which that pipe is known to have finished, and last the same table for all cores. That table changes only when cores
synchronise, so clocks share it, and it is None until then.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final

import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.architectures import ARCHITECTURES
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import MTE2, MTE3, S, V

LANES: Final = (S, V, MTE2, MTE3)
LANE_OF_PIPE: Final = (*LANES, S)  # the AI CPU runs alone, as if it were the scalar unit
REMOTE: Final = len(LANES)

Clock = tuple[Any, ...]  # four stamps, then the (cores, lanes) table or None
START: Final[Clock] = (0, 0, 0, 0, None)


class Tables:
    """Gives each table a number. None is -1."""

    def __init__(self) -> None:
        self._tables: list[Array] = []
        self._numbers = {id(None): -1}

    def number(self, table: Any) -> int:
        number = self._numbers.get(id(table))
        if number is None:
            number = self._numbers[id(table)] = len(self._tables)
            self._tables.append(table)
        return number

    def table(self, number: int) -> Any:
        return None if number < 0 else self._tables[number]


def serial_pipes(chip: Chip) -> frozenset[int]:
    """On these, the hardware itself makes each instruction see the results of the one before."""
    return frozenset({S, V} if ARCHITECTURES[chip.arch].orders_vector_work else {S})


def join(first: Clock, second: Clock) -> Clock:
    """What is known once both are."""
    a, b, c, d, table = first
    e, f, g, h, other = second
    if other is not table and other is not None:
        table = other if table is None else _join_tables(table, other)
    return (a if a > e else e, b if b > f else f, c if c > g else g, d if d > h else h, table)


def advanced(clock: Clock, lane: int, stamp: int) -> Clock:
    stamps = [*clock]
    stamps[lane] = stamp
    return tuple(stamps)


def has_finished(clock: Clock, own_core: int, core: int, lane: int, stamp: int) -> bool:
    """Whether a clock of ``own_core`` knows the row with this stamp, on that core and pipe, to be complete."""
    if core == own_core:
        return bool(clock[lane] >= stamp)
    return clock[REMOTE] is not None and bool(clock[REMOTE][core, lane] >= stamp)


def gathered(clocks: Iterable[tuple[int, Clock]], cores: int) -> Array:
    """One table of all that these (core, clock) pairs know."""
    table = np.zeros((cores, len(LANES)), np.int64)
    merged = None
    for core, clock in clocks:
        np.maximum(table[core], clock[:REMOTE], out=table[core])
        if clock[REMOTE] is not None and clock[REMOTE] is not merged:
            merged = clock[REMOTE]
            np.maximum(table, merged, out=table)
    return table


def seen_from(core: int, table: Array) -> Clock:
    return (*table[core].tolist(), table)


def _join_tables(first: Array, second: Array) -> Array:
    # Handing back one of the two keeps later joins on their fast path.
    if (second >= first).all():
        return second
    return first if (first >= second).all() else np.maximum(first, second)
