"""Which store last wrote a byte of global memory."""

from __future__ import annotations

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import GM
from aicore_sim.record.run import Run

NOBODY = -1


class Stores:
    """Every write to global memory, in the order of ``when``, which has a time for each row of the run."""

    def __init__(self, run: Run, when: Array) -> None:
        events = run.events
        self._accesses = [[a for a in template.accesses if a.space == GM and a.write] for template in run.templates]
        rows = np.flatnonzero(np.array([bool(each) for each in self._accesses], bool)[events.instruction])
        self.rows = rows[np.argsort(when[rows], kind="stable")]
        self._when, self._templates = when[self.rows], events.instruction[self.rows]
        bounds = [
            (min(a.start for a in each), max(a.stop for a in each), each[0].moving) if each else (0, 0, 0)
            for each in self._accesses
        ]
        start, stop, moving = np.array(bounds, np.int64).reshape(-1, 3)[self._templates].T
        self._shift = events.address[self.rows] * moving
        self.start, self.stop = start + self._shift, stop + self._shift

    def writers(self, addresses: Array, before: int | None = None) -> Array:
        """The row that last wrote each of these sorted addresses, or NOBODY."""
        found = np.full(len(addresses), NOBODY, np.int32)
        count = len(self.rows) if before is None else int(np.searchsorted(self._when, before))
        if not len(addresses):
            return found
        near = np.flatnonzero((self.start[:count] <= addresses[-1]) & (self.stop[:count] > addresses[0]))
        lows, highs = (np.searchsorted(addresses, bound[near]) for bound in (self.start, self.stop))
        for store, low, high in zip(*(each[lows < highs].tolist() for each in (near, lows, highs)), strict=True):
            for access in self._accesses[self._templates[store]]:
                spans = np.array([0, access.stop - access.start]) if access.spans is None else access.spans.ravel()
                offsets = addresses[low:high] - self._shift[store] - access.start
                found[low:high][np.searchsorted(spans, offsets, "right") % 2 == 1] = self.rows[store]
        return found
