"""What a proof on a recorded run covers: which launch it was, and which of its cores stand for all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aicore_sim.isa.instruction import GM
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import CrossSync
from aicore_sim.record.run import Run


def launch_in_words(run: Run) -> str:
    """Such as ``x float16[32, 4096], gamma float16[4096] on 32 cores``. Tensors alike are named once."""
    unlike = {(tensor.dtype, tensor.shape): tensor for tensor in reversed(run.tensors)}
    shapes = ", ".join(str(tensor) for tensor in run.tensors if tensor in unlike.values())
    return f"{shapes or 'the shapes of this run'} on {run.cores} core{'s' * (run.cores > 1)}"


def distinct_cores(run: Run) -> Run:
    """The stream without the cores that repeat another's on other parts of the same tensors, and so have the same
    races among their own pipes. All stay if they may talk to each other."""
    events = run.events
    if run.cores == 1 or any(isinstance(template.work, CrossSync) for template in run.templates):
        return run
    reading, writing = (
        np.array([any(a.space == GM and a.write == write for a in t.accesses) for t in run.templates], bool)[
            events.instruction
        ]
        for write in (False, True)
    )
    tensor = np.where(reading | writing, events.address >> ALLOCATION_SHIFT, 0)
    if len(np.intersect1d(tensor[reading], tensor[writing])):
        return run
    bounds, firsts = np.searchsorted(events.core, np.arange(run.cores + 1)), dict[bytes, int]()
    for core in range(run.cores):
        rows = slice(bounds[core], bounds[core + 1])
        numbers, first, which = np.unique(tensor[rows], return_index=True, return_inverse=True)
        offsets = events.address[rows] - np.where(numbers > 0, events.address[rows][first], 0)[which]
        columns = (events.instruction[rows], events.site[rows], tensor[rows], offsets)
        firsts.setdefault(b"".join(column.tobytes() for column in columns), core)
    return replace(run, events=events.take(np.isin(events.core, list(firsts.values()))))
