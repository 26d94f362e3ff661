"""What each source line and each kind of instruction costs, and how full the vector lanes are."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.names import locations, source_text, stacks_of
from aicore_sim.analysis.path import START_UP, path_of
from aicore_sim.analysis.rows import issue_cycles, once_per_run, pipe_names, rows_of
from aicore_sim.analysis.segments import FLAG, QUEUE_FULL, busy_cycles, segments_of
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import Instruction, S
from aicore_sim.isa.reg.function import REGISTER_BYTES, FunctionBody, FunctionWork
from aicore_sim.isa.work import VectorWork
from aicore_sim.record.cost import Schedule
from aicore_sim.record.run import Run
from aicore_sim.record.sites import stack_of

_SPREAD = ["critical_cycles", "busy_cycles"]
_LANES = ["active", "lanes", "vectors"]
_TOTALS = ["calls", *_SPREAD, "issue_cycles", "stall_cycles", "bytes"]


def lines(run: Run, by: Literal["line", "stack"] = "line") -> pd.DataFrame:
    """A row per source line, the costliest on the critical path first. ``by="stack"`` gives a line a row for each
    chain of calls that leads to it, and that ``stack``.

    ``critical_cycles`` are the line's part of the critical path, and ``inclusive_cycles`` add what it calls. The rest
    are sums over all cores: ``busy_cycles`` of its own pipe, the ``lost_cycles`` among them, the scalar unit's
    ``issue_cycles``, all of its ``scalar_cycles``, and ``stall_cycles`` in which it holds a pipe. A register
    function's time is spread over the lines inside it.
    """
    if by not in ("line", "stack"):
        raise ValueError(f"by must be 'line' or 'stack', not {by!r}")
    stacks, parts, lost = stacks_of(run), parts_of(run), losses_of(run)
    firsts: dict[object, int] = {}  # the first site of each row stands for it
    row_of = np.array([firsts.setdefault(s if by == "stack" else s[0], n) for n, s in enumerate(stacks[:-1])], np.int64)
    inclusive, main_pipe = np.zeros(len(row_of), np.int64), np.full(len(row_of), -1)
    weights = parts[[*_SPREAD, "stall_cycles"]].assign(work=parts["calls"] * (parts["pipe"] != S))
    weights = (
        weights.groupby([parts["site"], parts["pipe"]])
        .sum()
        .sort_values([*_SPREAD, "stall_cycles", "work"], kind="stable")
    )
    for (site, pipe), cycles in zip(weights.index, weights["critical_cycles"], strict=True):
        frames = list({row_of[frame] for frame in stack_of(site, run.callers)})
        inclusive[frames] += cycles
        main_pipe[frames] = pipe

    shown = np.union1d(np.flatnonzero(main_pipe >= 0), row_of[lost["site"]])
    scalar = parts["issue_cycles"] + parts["busy_cycles"] * (parts["pipe"] == S)
    table = (
        parts[_TOTALS].assign(scalar_cycles=scalar).groupby(row_of[parts["site"]]).sum().reindex(shown, fill_value=0)
    )
    table.insert(
        3, "lost_cycles", np.bincount(row_of[lost["site"]], lost["cycles"], len(row_of))[shown].astype(np.int64)
    )
    named = pd.DataFrame({**locations(run, shown), "pipe": pipe_names(main_pipe[shown])})
    named = pd.concat([named, table.reset_index(drop=True)], axis=1).assign(inclusive_cycles=inclusive[shown])
    named.insert(10, "source", np.array([source_text(run, *run.sites[site]) for site in shown], object))
    return _costliest_first(named.assign(stack=stacks[shown]) if by == "stack" else named)


def instructions(run: Run) -> pd.DataFrame:
    """The same sums for each ``op, dtype, pipe``. Register instructions are listed one by one, beside their ``vf``."""
    table = parts_of(run).groupby(["op", "dtype", "pipe"], as_index=False)[_TOTALS].sum()
    return _costliest_first(table.assign(pipe=pipe_names(table["pipe"].to_numpy(np.int64))))


def lanes(run: Run) -> pd.DataFrame:
    """``file, line, op, dtype, calls, active, lanes, ratio``: of the vector lanes that ran, how many were unmasked."""
    parts = parts_of(run)
    vector = parts[parts["lanes"] > 0]
    vector = vector.assign(**locations(run, vector["site"].to_numpy(np.int64)))
    table = vector.groupby(["file", "line", "op", "dtype"], as_index=False)[["calls", "active", "lanes"]].sum()
    table["ratio"] = table["active"] / table["lanes"]
    return table.iloc[np.argsort((table["active"] - table["lanes"]).to_numpy(), kind="stable")].reset_index(drop=True)


def _costliest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values(_SPREAD, ascending=False, kind="stable", ignore_index=True)


@once_per_run
def parts_of(run: Run) -> pd.DataFrame:
    """Totals for each ``core, site, op, dtype, pipe``, with register functions opened up."""
    calls = _calls(run)
    facts = [(t.op, t.dtype, t.pipe, *_vector_lanes(t)) for t in run.templates]
    facts_table = pd.DataFrame(facts, columns=["op", "dtype", "pipe", *_LANES])
    calls = calls.join(facts_table.astype(dict.fromkeys(["pipe", *_LANES], np.int64)), on="instruction")
    calls[_LANES] = calls[_LANES].mul(calls["calls"], axis=0)
    keys = ["core", "site", "op", "dtype", "pipe"]
    return _with_steps(run, calls).groupby(keys, as_index=False)[[*_TOTALS, *_LANES]].sum()


def _calls(run: Run) -> pd.DataFrame:
    events, rows, path, segments = run.events, rows_of(run), path_of(run), segments_of(run)
    held = segments.where((segments.state >= FLAG) & (segments.state < QUEUE_FULL))
    held = held.where(held.lane == rows.lane[held.row])  # not the other pipes that starve meanwhile

    def by_row(row: Array, cycles: Array) -> Array:
        return np.bincount(row, cycles, len(events)).astype(np.int64)

    columns = {
        "calls": np.ones(len(events), np.int64),
        "critical_cycles": by_row(path.row, path.cycles * (path.activity != START_UP)),
        "busy_cycles": busy_cycles(run),
        "issue_cycles": issue_cycles(run),
        "stall_cycles": by_row(held.row, held.cycles),
        "bytes": rows.bytes,
    }
    keys = {"core": events.core, "site": events.site, "instruction": events.instruction}
    return pd.DataFrame(keys | columns).groupby(list(keys), as_index=False).sum()


def _vector_lanes(template: Instruction) -> tuple[int, int, int]:
    work = template.work
    return (work.active, work.repeats * work.lanes, work.repeats) if isinstance(work, VectorWork) else (0, 0, 0)


def _with_steps(run: Run, calls: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each step of each register function, and move the step's share of the call's time to it."""
    numbers: dict[tuple[FunctionBody, Schedule | None], int] = {}
    function = np.full(len(run.templates), -1)
    for index, (template, cost) in enumerate(zip(run.templates, run.costs, strict=True)):
        if isinstance(template.work, FunctionWork):
            function[index] = numbers.setdefault((template.work.body, cost.schedule), len(numbers))
    if not numbers:
        return calls
    latency = np.array([max(cost.latency, 1) for cost in run.costs])[calls["instruction"]]
    callers = calls.assign(function=function[calls["instruction"]], latency=latency, caller=calls.index)
    kept = ["function", "latency", "caller", "core", "pipe", "calls", *_SPREAD]
    steps = callers[kept].merge(pd.concat(_steps(*key).assign(function=n) for key, n in numbers.items()), on="function")
    steps[_LANES] = steps[_LANES].mul(steps["calls"], axis=0)
    steps["calls"] *= steps["runs"]
    for column in _SPREAD:
        steps[column] = (steps[column] * (steps["owned"] / steps["latency"]).clip(upper=1)).astype(np.int64)
        calls[column] -= steps.groupby("caller")[column].sum().reindex(calls.index, fill_value=0)
    return pd.concat([calls, steps.assign(issue_cycles=0, stall_cycles=0, bytes=0)], join="inner", ignore_index=True)


def _steps(body: FunctionBody, schedule: Schedule | None) -> pd.DataFrame:
    """Per static step: how often it runs, its lanes, and the cycles in which it is the oldest one unfinished."""
    count = len(body.steps)
    runs = np.bincount(body.order, minlength=count)
    owned: Array = np.zeros(count)
    if schedule is not None and schedule.step:
        step, start, end = (np.frombuffer(column, "<i4") for column in (schedule.step, schedule.start, schedule.end))
        cycles = np.diff(np.maximum.accumulate(end), prepend=start.min())
        known = (step >= 0) & (step < count)  # spills belong to no step
        owned = np.bincount(step[known], cycles[known], count)
    per_byte = np.array([1 / as_dtype(s.dtype).size if s.unit == "vector" and s.dtype else 0 for s in body.steps])
    return pd.DataFrame(
        {
            "site": np.array([step.site for step in body.steps], np.int64),
            "op": [step.op for step in body.steps],
            "dtype": [step.dtype for step in body.steps],
            "runs": runs,
            "owned": owned,
            "active": (np.bincount(body.order, body.active_bytes, count) * per_byte).astype(np.int64),
            "lanes": (runs * REGISTER_BYTES * per_byte).astype(np.int64),
            "vectors": runs * (per_byte > 0),
        }
    )


def peak_lanes(run: Run) -> float:
    """Lanes a cycle that one core could work on, with the run's own mix of element sizes."""
    parts = parts_of(run)
    per_cycle = (
        run.chip["vf.compute_ports"] if run.chip.arch == "3510" else 1 / max(run.chip["vector.rate.simple"], 1e-9)
    )
    return float(per_cycle * parts["lanes"].sum() / max(parts["vectors"].sum(), 1))
