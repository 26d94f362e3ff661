"""Fold a long vector onto one repeat before reducing it: an element-wise repeat costs a fraction of a reducing one."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
from msgspec.structs import replace

from aicore_sim.analysis.changes.proposal import WORTHWHILE, Proposal, at, heaviest_sites, without_rows
from aicore_sim.analysis.changes.scalar import library_waits, without_library_flags
from aicore_sim.analysis.names import call_name
from aicore_sim.analysis.rows import per_row, rows_of
from aicore_sim.analysis.segments import busy_cycles
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import BARRIER, COMPUTE, Instruction, V
from aicore_sim.isa.work import BLOCK, REPEAT, Stream, Sync, VectorWork
from aicore_sim.record.run import Run

_FOLDS = {"whole_reduce_max": "max", "whole_reduce_min": "min", "whole_reduce_sum": "add"}
_LEAST_REPEATS = 4


def propose(run: Run) -> Proposal | None:
    if not any(template.op in _FOLDS for template in run.templates):
        return None
    firsts, events = _reductions(run)[0], run.events
    busy = busy_cycles(run)[firsts]
    if np.bincount(events.core[firsts], busy).max(initial=0) < WORTHWHILE * run.cycles:
        return None
    sites = heaviest_sites(events.site[firsts], busy)
    template = run.templates[events.instruction[firsts[events.site[firsts] == sites[0]][0]]]
    assert isinstance(template.work, VectorWork)
    fold, name = _FOLDS[template.op], call_name(run, sites[0]) or "The reduction"
    waits = library_waits(run)[events.site == sites[0]].any()
    advice = (
        f"{name} at {at(run, sites)} reduces {template.work.repeats} repeats one by one"
        f"{', and the scalar unit waits inside it' * bool(waits)}. Fold them onto the first with one "
        f"{fold.title()} whose dst and src1 have repeat stride 0, then call {template.op.title().replace('_', '')} "
        f"on that repeat. Fold a partial last repeat with a mask of its own."
    ) + " The order of the sum changes." * (fold == "add")
    return Proposal("reduction", advice, sites, "estimate", functools.partial(_folded, sites))


def _is_reduction(template: Instruction) -> bool:
    return template.op in _FOLDS and template.pipe == V


def _place(write: bool, template: Instruction) -> int:
    streams = template.work.streams if isinstance(template.work, VectorWork) else ()
    return next((stream.address for stream in streams if stream.write == write), -1)


def gives_one_value(template: Instruction) -> bool:
    """An index would not survive the folding. A sum that has no destination stays in the accumulator."""
    written = sum(access.size for access in template.accesses if access.write)
    return _is_reduction(template) and written <= as_dtype(template.dtype).size


def _reductions(run: Run) -> tuple[Array, Array]:
    """The rows that begin to reduce many repeats to one value, and those that carry on from their results."""
    rows = rows_of(run)
    work = np.flatnonzero(rows.is_work & (rows.pipe == V))
    reduces, last = (per_row(run, fact, bool)[work] for fact in (_is_reduction, gives_one_value))
    source, target = (per_row(run, functools.partial(_place, write))[work] for write in (False, True))
    carries_on = reduces & np.roll(reduces & ~last, 1) & (source == np.roll(target, 1))
    carries_on[:1] = False
    chain = np.cumsum(~carries_on) - 1
    long = per_row(run, lambda t: isinstance(t.work, VectorWork) and t.work.repeats >= _LEAST_REPEATS, bool)[work]
    begins = ~carries_on & reduces & long & (np.bincount(chain, last) > 0)[chain]
    return work[begins], work[carries_on & np.isin(chain, chain[begins])]


def _folded(sites: list[int], run: Run) -> Run:
    run = without_library_flags(sites, run)
    events, (firsts, later) = run.events, _reductions(run)
    firsts = firsts[np.isin(events.site[firsts], sites)]
    later = later[
        np.isin(events.site[later], sites) | np.isin(rows_of(run).previous(rows_of(run).is_work)[later], firsts)
    ]
    templates, instruction = list(run.templates), events.instruction.copy()
    numbers, which = np.unique(instruction[firsts], return_inverse=True)
    instruction[firsts] = len(templates) + 3 * which
    for number in numbers:
        templates += _steps(run.templates[number])
    counts = np.ones(len(events), np.int64)
    counts[firsts] = 3
    source = np.repeat(np.arange(len(events)), counts)
    step = np.arange(len(source)) - (np.cumsum(counts) - counts)[source]
    columns = {
        "instruction": (instruction[source] + step).astype(np.int32),
        "steps": events.steps[source] * (step == 0),
    }
    opened = dataclasses.replace(run, templates=templates, events=dataclasses.replace(events.take(source), **columns))
    return without_rows(opened, np.isin(source, later))


def _steps(reduction: Instruction) -> list[Instruction]:
    """The fold, a barrier, and the reduction of one repeat."""
    work, first = reduction.work, _place(False, reduction)
    assert isinstance(work, VectorWork)
    onto = (
        Stream("dst", True, first, BLOCK, 0),
        Stream("src0", False, first + REPEAT),
        Stream("src1", False, first, BLOCK, 0),
    )
    fold = replace(
        work, op=_FOLDS[work.op], repeats=work.repeats - 1, active=work.active - work.lanes, streams=onto, form="normal"
    )
    ends = (Stream("src", False, first), Stream("dst", True, first, blocks=1))
    last = replace(work, repeats=1, active=work.lanes, streams=ends, form="normal")
    return [
        Instruction(fold.op, V, COMPUTE, fold, reduction.accesses, dtype=work.dtype),
        Instruction("pipe_barrier", V, BARRIER, Sync("auto")),
        Instruction(last.op, V, COMPUTE, last, dtype=work.dtype),
    ]
