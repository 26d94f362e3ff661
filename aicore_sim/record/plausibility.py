"""Checksums catch altered bytes. This catches a run that was written wrongly, before a table trips over it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.instruction import ARRIVE, AWAIT, COMPUTE, GM, MTE2, MTE3, PIPE_NAMES, TRANSFER, Instruction, V
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, FunctionBody, FunctionWork
from aicore_sim.isa.work import CrossSync, ScalarWork, Sync, Transfer, VectorWork
from aicore_sim.record.contents import Contents

_MOST_CYCLES = 1 << 48  # two days of a core
_MOST_BYTES = 1 << 40
_MOST_LOCAL = 1 << 27  # bits of the largest unified buffer

_Range = tuple[str, Any, float, float]  # a name, its values, and the least and the most that they may be


def check_plausible(run: Contents) -> None:
    for name, values, least, most in _ranges(run):
        numbers = np.asarray(values)
        if numbers.size and not (least <= numbers.min() and numbers.max() <= most):
            raise ValueError(f"{name} is out of range")


def _ranges(run: Contents) -> Iterator[_Range]:
    events, last_site = run.events, len(run.sites) - 1
    yield "the core count", run.cores, 1, (1 << 15) - 1
    yield "the cycle count", run.cycles, 0, _MOST_CYCLES
    yield "the launch time", run.launch_us, 0, 1e9
    yield "a core number", events.core, 0, run.cores - 1
    yield "the order of cores", np.diff(events.core), 0, math.inf
    yield "an instruction number", events.instruction, 0, len(run.templates) - 1
    yield "a site number", events.site, 0, last_site
    yield "a blocker number", events.blocker, -1, len(events) - 1
    yield "a count of steps", events.steps, 0, math.inf
    for name in ("issue", "start", "end", "queued", "shared"):
        yield f"a time in {name}", getattr(events, name), 0, run.cycles
    yield "a duration", events.end - events.start, 0, math.inf
    yield "the number of callers", len(run.callers) or len(run.sites), len(run.sites), len(run.sites)
    yield "a caller", [site - caller if caller >= -1 else 0 for site, caller in enumerate(run.callers)], 1, math.inf
    yield "a line number", [line for _, line in run.sites], 0, 1 << 31
    for buffer in run.buffers:
        yield "a buffer's place", [buffer.start, buffer.size, buffer.count], 0, _MOST_LOCAL
        yield "a buffer's core", buffer.core, 0, run.cores - 1
        yield "a buffer's site", buffer.site, -1, last_site
    for tensor in run.tensors:
        yield "a tensor's shape", [np.dtype(tensor.dtype).itemsize, *tensor.shape], 0, _MOST_BYTES
    for cost in run.costs:
        lost = (loss.cycles for loss in cost.losses)
        yield "a cost", [cost.issue, cost.occupancy, cost.latency, *lost], 0, _MOST_CYCLES
        yield "the site of a loss", [loss.site for loss in cost.losses], -1, last_site
    for template in run.templates:
        yield from _template_ranges(template)
    for body in {t.work.body for t in run.templates if isinstance(t.work, FunctionWork)}:
        yield from _body_ranges(body, last_site)


def _template_ranges(template: Instruction) -> Iterator[_Range]:
    work, kind = template.work, template.kind
    yield "a pipe number", template.pipe, 0, len(PIPE_NAMES) - 1
    for access in template.accesses:
        yield "an operand's space", access.space, 0, GM
        yield "an operand's size", access.stop - access.start, 0, _MOST_BYTES
        yield "an operand's piece", () if access.spans is None else access.spans, 0, access.stop - access.start
    if isinstance(work, Sync):
        yield "a flag's kind", kind, TRANSFER + 1, ARRIVE - 1
    elif isinstance(work, CrossSync):
        yield "a barrier's kind", kind, ARRIVE, AWAIT
    elif isinstance(work, Transfer):
        yield "a copy's kind", kind, TRANSFER, TRANSFER
        yield "a copy's pipe", template.pipe, MTE2, MTE3
        yield "a copy's size", [work.bursts - 1, work.burst_bytes, work.bursts * work.burst_bytes], 0, _MOST_LOCAL
        yield "a copy's pitch", abs(work.gm_pitch), 0, _MOST_BYTES
    else:
        yield "an instruction's kind", kind, COMPUTE, COMPUTE
    if isinstance(work, ScalarWork):
        yield "a scalar's cost", [work.size, work.cycles], 0, _MOST_CYCLES
    elif isinstance(work, VectorWork):
        yield "a vector's pipe", template.pipe, V, V
        sizes = [as_dtype(name).size for name in (work.dtype, work.source_dtype)]
        yield "a vector's size", [*sizes, work.repeats, work.lanes, work.active + 1], 1, _MOST_LOCAL
        walks = [[s.address, abs(s.block_stride), abs(s.repeat_stride), s.blocks] for s in work.streams]
        yield "an operand's walk", walks, 0, _MOST_LOCAL
    elif isinstance(work, FunctionWork):
        yield "the number of a function's addresses", len(work.bases), len(work.body.steps), len(work.body.steps)


def _body_ranges(body: FunctionBody, last_site: int) -> Iterator[_Range]:
    count = len(body.order)
    yield "a step number", body.order, 0, len(body.steps) - 1
    yield "the length of a function", [len(body.offsets), len(body.active_bytes)], count, count
    yield "a register's source", body.sources, NO_VALUE, RESULT_SLOTS * count
    yield "a step's site", [step.site for step in body.steps], 0, last_site
    yield "a step's loop", [step.loop for step in body.steps], -1, len(body.loops) - 1
