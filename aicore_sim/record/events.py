"""The columnar event record: a row per issued instruction, core by core, in program order.

All times are whole cycles from the kernel's start, and intervals are half open.

- The scalar unit issues every row: it works on it for ``Run.issue_cycles()`` until ``issue - queued``, then waits
  ``queued`` cycles for room in the pipe's queue. It takes up the next row at ``issue``, or at ``end`` for a row on S.
  That work is the template's ``cost.issue``, and the row's ``steps``.
- A row starts at ``max(issue, the time that its pipe's previous row lets it)``. That time is ``start + occupancy`` of
  work, ``start`` of a set or an arrive, and ``end`` of a wait or a barrier.
- Work (COMPUTE, TRANSFER) keeps its pipe busy during ``[start, end)``. Such intervals may overlap.
- A wait or barrier holds its pipe during ``[start, end)``. A set raises its token at ``end`` and holds nothing.

A run that stopped early may hold rows that never started or ended; such times equal the run's last cycle.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array


@dataclass(frozen=True)
class Events:
    # The stream. These five columns are enough to time it again.
    core: Array  # int16
    instruction: Array  # int32, into Run.templates
    site: Array  # int32, into Run.sites
    address: Array  # int64
    steps: Array  # int32: simple scalar instructions that the kernel executes ahead of the row
    # Its timing.
    issue: Array  # int64
    start: Array  # int64
    end: Array  # int64
    queued: Array  # int32
    shared: Array  # int32: cycles of a transfer that were lost to other traffic
    # int32: the row that this sync row waited for, or -1 if none held it up. For a wait it is the set, for an await
    # the last arrive, and for a set, arrive or barrier the last row to complete before it.
    blocker: Array

    def __len__(self) -> int:
        return len(self.core)

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Any) -> Events:
        """Some rows, as a stream to time again. Their blockers no longer apply."""
        columns = {name: column[rows] for name, column in self.columns().items()}
        return Events(**columns | {"blocker": np.full_like(columns["blocker"], -1)})
