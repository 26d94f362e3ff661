"""One core's rows, as columns that grow while its kernel runs."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

import numpy as np

from aicore_sim.record.events import Events

NOT_YET = -1
LONGEST_WAIT = 2**31 - 1  # that the columns `queued` and `shared` hold
ROW_BITS = 32  # a blocker is (core << ROW_BITS) + row until the columns are joined


class Stream:
    def __init__(self) -> None:
        self.instruction, self.site, self.address = array("i"), array("i"), array("q")
        self.steps = array("i")  # may be longer than the others, as steps come ahead of their row
        self.issue, self.start, self.end = array("q"), array("q"), array("q")
        self.queued, self.shared, self.blocker = array("i"), array("i"), array("q")

    def make_room(self) -> int:
        """Give the timing columns a place for every row, and return how many there are."""
        new = len(self.site) - len(self.issue)
        unknown, zeros = array("q", [NOT_YET]) * new, array("i", [0]) * new
        for column in (self.issue, self.start, self.end, self.blocker):
            column.extend(unknown)
        self.queued.extend(zeros)
        self.shared.extend(zeros)
        self.steps.extend(zeros[: max(len(self.site) - len(self.steps), 0)])
        return len(self.site)

    def refill(self, cycle: int) -> bool:
        """Called once the scalar unit is done with every row, at that cycle. False means that no more will come."""
        return False

    @classmethod
    def recorded(cls, events: Events, core: int) -> Stream:
        stream, rows = cls(), np.flatnonzero(events.core == core)
        for name in ("instruction", "site", "address", "steps"):
            column = getattr(stream, name)
            column.frombytes(getattr(events, name)[rows].astype(column.typecode).tobytes())
        return stream


def join(streams: Sequence[Stream], started: int) -> tuple[Events, int]:
    """The event record, and the last cycle, which is ``started`` if there are no rows. The streams are emptied as the
    record is built, to keep the peak memory low."""
    lengths = np.array([stream.make_room() for stream in streams])
    columns = {"core": np.repeat(np.arange(len(streams), dtype=np.int16), lengths)}
    for name in ("blocker", "instruction", "site", "address", "steps", "issue", "start", "end", "queued", "shared"):
        parts = zip(streams, lengths, strict=True)
        columns[name] = np.concatenate([np.asarray(getattr(stream, name))[:length] for stream, length in parts])
        for stream in streams:
            del getattr(stream, name)[:]  # in place, as the engine's processes still hold it
        if name == "blocker":
            blocker, first_row = columns[name], np.cumsum(lengths) - lengths
            known = np.flatnonzero(blocker >= 0)
            blocker[known] = first_row[blocker[known] >> ROW_BITS] + (blocker[known] & (1 << ROW_BITS) - 1)
            columns[name] = blocker.astype(np.int32)
    times = [columns[name] for name in ("issue", "start", "end")]
    cycles = max(int(column.max(initial=started)) for column in times)
    for column in times:
        column[column == NOT_YET] = cycles
    return Events(**columns), cycles
