"""Groups a VF's executed steps into batches that NumPy can run at once.

It needs no loop structure. Steps that do not feed themselves become one batch each, however many trips ran.
Steps on a dependence cycle run level by level, so the cycles of different rows still share their batches.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, Step
from aicore_sim.isa.reg.table import Definition

UNSET_VECTOR, UNSET_MASK = 0, 1  # the rows that stand for registers which nothing has written


def register_edges(order: Array, sources: Array, definitions: Sequence[Definition]) -> tuple[Array, Array]:
    """Each producer of data, and its consumer."""
    carries_data = np.zeros((len(definitions), sources.shape[1]), bool)
    for number, definition in enumerate(definitions):
        carries_data[number, definition.columns] = True
    later, column = np.nonzero(carries_data[order] & (sources != NO_VALUE))
    return sources[later, column] // RESULT_SLOTS, later


def batches(order: Array, earlier: Array, later: Array) -> list[Array]:
    """Executed steps, in groups of one step each, such that every edge leads to a later group."""
    steps = int(order.max()) + 1
    component = _components(steps, np.unique(order[earlier].astype(np.int64) * steps + order[later]))[order]
    inside = np.flatnonzero(component[earlier] == component[later])
    inside = inside[np.argsort(later[inside], kind="stable")]
    depth = [0] * len(order)
    for before, after in zip(earlier[inside].tolist(), later[inside].tolist(), strict=True):
        if depth[after] <= depth[before]:
            depth[after] = depth[before] + 1
    key = (component * len(order) + depth) * steps + order
    ranked = np.argsort(key, kind="stable")
    return np.split(ranked, np.flatnonzero(np.diff(key[ranked])) + 1)


def _components(steps: int, edges: Array) -> Array:
    """Numbers the strongly connected components of the steps' graph, in dependence order."""
    reach = [1 << step for step in range(steps)]
    backwards = [divmod(edge, steps) for edge in edges[::-1].tolist()]
    changed = True
    while changed:  # most edges lead to a later step, so this settles in a few passes
        changed = False
        for before, after in backwards:
            if reach[after] & ~reach[before]:
                reach[before] |= reach[after]
                changed = True
    # Steps reach the same set exactly when they are on a cycle together, and a producer reaches more.
    ranked = sorted(dict.fromkeys(reach), key=lambda reached: -reached.bit_count())
    numbers = {reached: number for number, reached in enumerate(ranked)}
    return np.array([numbers[reached] for reached in reach], np.int64)


class Pool:
    """Gives every result a row of one array, so that each batch's results are consecutive."""

    def __init__(self, steps: Sequence[Step], order: Array, sources: Array, groups: Sequence[Array]) -> None:
        self._steps, self._order, self._sources = steps, order, sources
        sizes = np.array([len(group) for group in groups])
        slots = np.array([len(step.results) for step in steps])[order[[group[0] for group in groups]]]
        ends = UNSET_MASK + 1 + np.cumsum(sizes * slots)
        self.rows = int(ends[-1])
        ranked = np.concatenate(groups)
        self._first, self._pitch = np.empty((2, len(order)), np.int64)
        self._first[ranked] = np.repeat(ends - sizes * slots - (np.cumsum(sizes) - sizes), sizes) + np.arange(
            len(order)
        )
        self._pitch[ranked] = np.repeat(sizes, sizes)

    def rows_of(self, values: Array) -> Array:
        producer, slot = np.divmod(values, RESULT_SLOTS)
        rows: Array = self._first[producer] + slot * self._pitch[producer]
        return rows

    def result(self, group: Array, slot: int) -> slice:
        start = int(self._first[group[0]]) + slot * len(group)
        return slice(start, start + len(group))

    def operand(self, group: Array, column: int) -> Array:
        unset = UNSET_MASK if self._steps[self._order[group[0]]].operands[column] == "m" else UNSET_VECTOR
        values = self._sources[group, column]
        return np.where(values == NO_VALUE, unset, self.rows_of(values))
