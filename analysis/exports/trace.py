"""``trace.json``, in the Chrome trace format that Perfetto and chrome://tracing open."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from aicore_sim.analysis.exports.vendor_columns import LANE_NAMES
from aicore_sim.analysis.exports.vendor_csv import core_name
from aicore_sim.analysis.rows import bytes_of, rows_of
from aicore_sim.analysis.segments import STATE_NAMES, core_ends, state_of
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import ARRIVE, AWAIT, SET, TRANSFER, WAIT, Instruction
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.work import Sync
from aicore_sim.record.files import atomic_write
from aicore_sim.record.run import Run

MAX_EVENTS = 500_000  # about 100 MB; chrome://tracing gives up at 256 MB
_REGISTER_SHARE = 0.4  # of the events, at most, for the steps inside register functions
_REGISTER_LANES = {"load": "RVECLD", "compute": "RVECEX", "store": "RVECST", "barrier": "RVECSU"}
_TRACKS = 1000  # thread numbers kept for each lane
Event = dict[str, Any]


def write_trace(run: Run, path: str | os.PathLike[str], max_events: int = MAX_EVENTS) -> str:
    """Write a run's instructions, with an arrow from each set to its wait and lanes inside register functions.

    A run too large for ``max_events`` keeps its slowest cores, and of register functions the first calls. The return
    value then says what was left out; otherwise it is empty.
    """
    rows, events = rows_of(run), run.events
    steps = np.array([len(cost.schedule.lane) if cost.schedule else 0 for cost in run.costs], np.int64)[
        events.instruction
    ]
    inner_budget = min(int(steps.sum()), int(max_events * _REGISTER_SHARE))
    rank = np.argsort(np.argsort(-core_ends(run), kind="stable"))
    order = np.argsort(rank[events.core], kind="stable")
    fitting = int(np.searchsorted(np.cumsum((1 + 3 * (rows.kind == WAIT))[order]), max_events - inner_budget, "right"))
    if fitting < len(order):  # end on a whole core, if at least one fits
        fitting = int(np.searchsorted(rank[events.core[order]], rank[events.core[order[fitting]]])) or fitting
    shown = order[:fitting]
    opened = shown[(np.cumsum(steps[shown]) <= inner_budget) & (steps[shown] > 0)]
    note = _omissions(run, shown, len(opened), int(np.count_nonzero(steps[shown])))

    writer = _Writer(run)
    head = {"displayTimeUnit": "ns", "profilingType": "op", "schemaVersion": 2}
    head |= {"otherData": {"generator": "aicore-sim", "format": 1, "kernel": run.name, "omitted": note}}
    stream = itertools.chain(writer.instructions(np.sort(shown)), writer.steps(opened), writer.names())
    with atomic_write(path) as file:
        file.write(msgspec.json.encode(head)[:-1] + b',"traceEvents":[\n')
        separator = b""
        while batch := list(itertools.islice(stream, 4096)):
            file.write(separator + b",\n".join(map(msgspec.json.encode, batch)))
            separator = b",\n"
        file.write(b"\n]}\n")
    return note


def _omissions(run: Run, shown: Array, opened: int, functions: int) -> str:
    notes = []
    if len(shown) < run.instructions:
        cores = len(np.unique(run.events.core[shown]))
        cut = f"{len(shown):,} of {run.instructions:,} instructions"
        notes.append(f"{cut}, from the slowest {cores} of {run.cores} cores")
    if opened < functions:
        notes.append(f"register lanes for the first {opened:,} of {functions:,} calls")
    return f"To stay small enough to open, the trace holds {', and '.join(notes)}." if notes else ""


def _place(run: Run, site: int) -> dict[str, str]:
    code, *callers = (f"{file}:{line}" for file, line in run.stack(site))
    return {"code": code, "called_from": " < ".join(callers)} if callers else {"code": code}


def _details(template: Instruction) -> dict[str, Any]:
    work = template.work
    if template.kind == TRANSFER:
        return {"detail": template.dtype, "process_bytes": bytes_of(template)}
    if isinstance(work, Sync):
        return {"detail": f"{work.event} id {work.id} ({work.origin})" if work.event else work.origin}
    return {"detail": template.dtype}


class _Writer:
    """Viewers need the slices of one thread not to overlap, so a lane has a thread for each slice in flight."""

    def __init__(self, run: Run) -> None:
        self._run, self._clock = run, run.chip.clock_mhz
        self._places = [_place(run, site) for site in range(len(run.sites))]
        self._lanes = {name: 2 * pipe for pipe, name in enumerate(LANE_NAMES)}
        self._lanes |= {f"{name} sync": 2 * pipe + 1 for pipe, name in enumerate(LANE_NAMES)}
        self._ends: dict[tuple[int, str], list[int]] = {}

    def _slice(self, core: int, lane: str, name: str, start: int, end: int) -> Event:
        # Viewers keep whole nanoseconds. No slice is empty, so an arrow's end always lies in exactly one.
        first = round(start * 1000 / self._clock)
        last = max(round(end * 1000 / self._clock), first + 1)
        ends = self._ends.setdefault((core, lane), [])
        track = next((track for track, free in enumerate(ends) if free <= first), len(ends))
        ends[track : track + 1] = [last]
        thread = self._lanes[lane] * _TRACKS + track + 1
        return {"ph": "X", "name": name, "pid": core + 1, "tid": thread, "ts": first / 1e3, "dur": (last - first) / 1e3}

    def instructions(self, shown: Array) -> Iterator[Event]:
        run, rows, events = self._run, rows_of(self._run), self._run.events
        details = [_details(template) for template in run.templates]
        states = [STATE_NAMES[state_of(template)] for template in run.templates]
        source = np.where(rows.kind == AWAIT, events.blocker, rows.setter)
        linked = shown[np.isin(source[shown], shown)]
        waits, signals = set(linked.tolist()), set(source[linked].tolist())
        anchors: dict[int, Event] = {}
        begins = np.where(
            (rows.kind == SET) | (rows.kind == ARRIVE), events.end, events.start
        )  # a signal is an instant
        columns = (events.core, events.instruction, events.site, begins, events.end)
        for row, core, number, site, start, end in zip(
            shown.tolist(), *(c[shown].tolist() for c in columns), strict=True
        ):
            template = run.templates[number]
            lane = LANE_NAMES[template.pipe] + " sync" * (template.kind > TRANSFER)
            event = self._slice(core, lane, template.op, start, end)
            args = {**self._places[site], "cycles": end - start, **details[number]}
            yield event | {"cat": states[number], "args": args}
            if row in waits:  # Perfetto would turn round an arrow to the wait itself, which began before the set
                event = self._slice(core, lane, "released", end, end)
                yield event | {"cat": "arrow"}
            if row in waits or row in signals:
                anchors[row] = {key: event[key] for key in ("pid", "tid", "ts")}
        for row, signal in zip(linked.tolist(), source[linked].tolist(), strict=True):
            flow = {"name": "flow", "cat": f"{LANE_NAMES[rows.pipe[signal]]}To{LANE_NAMES[rows.pipe[row]]}", "id": row}
            yield flow | {"ph": "s"} | anchors[signal]
            yield flow | {"ph": "f", "bp": "e"} | anchors[row]

    def steps(self, opened: Array) -> Iterator[Event]:
        run, events = self._run, self._run.events
        for row in opened.tolist():
            template, schedule = run.templates[events.instruction[row]], run.costs[events.instruction[row]].schedule
            assert schedule is not None
            core, began, site = int(events.core[row]), int(events.start[row]), int(events.site[row])
            known = template.work.body.steps if isinstance(template.work, FunctionWork) else ()
            lanes = [_register_lane(name) for name in schedule.lane_names]
            for lane in lanes:
                self._lanes.setdefault(lane, len(self._lanes))
            step, start, end = (
                np.frombuffer(column, "<i4") for column in (schedule.step, schedule.start, schedule.end)
            )
            for place in np.argsort(start, kind="stable").tolist():
                number, lane = int(step[place]), lanes[schedule.lane[place]]
                name, line = (known[number].op, known[number].site) if 0 <= number < len(known) else (template.op, site)
                event = self._slice(core, lane, name, began + int(start[place]), began + int(end[place]))
                yield event | {"cat": "register", "args": self._places[line]}

    def names(self) -> Iterator[Event]:
        def meta(kind: str, core: int, thread: int, **args: Any) -> Event:
            return {"ph": "M", "name": kind, "pid": core + 1, "tid": thread, "args": args}

        for core in sorted({core for core, _ in self._ends}):
            yield meta("process_name", core, 0, name=core_name(core))
            yield meta("process_sort_index", core, 0, sort_index=core)
        for (core, lane), ends in self._ends.items():
            for track in range(len(ends)):
                thread = self._lanes[lane] * _TRACKS + track + 1
                yield meta("thread_name", core, thread, name=lane)
                yield meta("thread_sort_index", core, thread, sort_index=thread)


def _register_lane(name: str) -> str:
    unit, _, port = name.partition(" ")
    return _REGISTER_LANES.get(unit, unit) + port
