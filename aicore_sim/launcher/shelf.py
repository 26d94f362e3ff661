"""Keep memory low when calls never repeat, by packing away the templates that have had their use."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable
from typing import Any

from aicore_sim.isa.instruction import COMPUTE, Instruction, V
from aicore_sim.machine.costs import Table
from aicore_sim.record.cost import Cost
from aicore_sim.record.lazy import LazyList

_BATCH = 2048  # templates
_SAMPLE = 16  # one in so many is remembered, to see whether the packed ones come back


class Shelf:
    def __init__(self, table: Table, forget: Callable[[], None]) -> None:
        """``forget`` empties the caches that hold on to templates."""
        self._table, self._forget = table, forget
        self._packed: list[bytes] = []
        self._done, self._limit = 0, _BATCH
        self._seen: set[int] = set()
        self._alike: dict[Any, Any] = {}

    def tidy(self) -> None:
        """Call this now and then, between rows."""
        table = self._table
        if len(table.templates) - self._done < self._limit:
            return
        numbers = [n for n in range(self._done, len(table.templates)) if self._is_vector(table.templates[n])]
        hashes = {hash(table.templates[n].work) for n in numbers}
        sample = {each for each in hashes if each % _SAMPLE == 0}
        if 4 * len(sample & self._seen) > len(sample):  # a long loop, whose templates are better kept
            self._limit *= 4
            return
        self._seen |= sample
        self._packed.append(zlib.compress(pickle.dumps([self._take(number) for number in numbers]), 1))
        self._done = len(table.templates)
        self._forget()

    def finished(self) -> tuple[list[Instruction], list[Cost]]:
        """The run's templates and costs."""
        templates, costs, packed = self._table.templates, self._table.costs, self._packed
        _drop_effects(templates)
        if not packed:
            return templates, costs

        def unpack() -> None:
            while packed:
                for number, cost, op, pipe, kind, work, accesses, dtype in pickle.loads(zlib.decompress(packed.pop())):
                    templates[number], costs[number] = Instruction(op, pipe, kind, work, accesses, dtype=dtype), cost
                    templates[number].index = number

        return LazyList.of(templates, unpack), LazyList.of(costs, unpack)

    @staticmethod
    def _is_vector(template: Instruction) -> bool:
        """The engine needs only the times of these."""
        return template.pipe == V and template.kind == COMPUTE

    def _take(self, number: int) -> tuple[Any, ...]:
        """Leave in the table what all templates of the same op and times can share."""
        table = self._table
        template, cost, row = table.templates[number], table.costs[number], (*table.rows[number][:-1], None)
        outline = template.op, cost.assumed, cost.assumed_steps
        if outline not in self._alike:
            stand_in = Instruction(template.op, V, COMPUTE, template.work)
            self._alike[outline] = stand_in, Cost(assumed=cost.assumed, assumed_steps=cost.assumed_steps)
        (table.templates[number], table.costs[number]), table.rows[number] = (
            self._alike[outline],
            self._alike.setdefault(row, row),
        )
        return number, cost, template.op, V, COMPUTE, template.work, template.accesses, template.dtype


def _drop_effects(templates: list[Instruction]) -> None:
    """They hold on to the kernel's working memory."""
    for template in templates:
        template.effect = None
