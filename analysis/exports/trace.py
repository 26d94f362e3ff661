"""``trace.json``, in the Chrome trace format that Perfetto and chrome://tracing open."""

from __future__ import annotations

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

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
        file.write(f'{{{_fields(**head)},"traceEvents":[\n'.encode())
        separator = b""
        while batch := list(itertools.islice(stream, 4096)):
            file.write(separator + ",\n".join(batch).encode())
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


def _fields(**fields: Any) -> str:
    """The inside of a JSON object."""
    return json.dumps(fields, separators=(",", ":"))[1:-1]


class _Writer:
    """Events are written as text, of which all but the numbers is encoded once for each line and instruction.
    Viewers need the slices of one thread not to overlap, so a lane has a thread for each slice in flight."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._places = [_fields(**_place(run, site)) for site in range(len(run.sites))]
        self._lanes = [name + kind for name in LANE_NAMES for kind in ("", " sync")]
        self._ends: dict[tuple[int, int], list[int]] = defaultdict(list)  # by core and lane: when each thread is free

    def _nanoseconds(self, cycles: Array) -> list[int]:
        """Viewers keep whole ones."""
        times: list[int] = np.rint(cycles * (1000 / self._run.chip.clock_mhz)).astype(np.int64).tolist()
        return times

    def _slice(self, core: int, lane: int, first: int, last: int) -> tuple[str, str]:
        """Where it begins, and its whole extent. No slice is empty, so an arrow's end always lies in exactly one."""
        ends, track, last = self._ends[core, lane], 0, last if last > first else first + 1
        for free in ends:
            if free <= first:
                break
            track += 1
        ends[track : track + 1] = [last]
        begin = f'"pid":{core + 1},"tid":{lane * _TRACKS + track + 1},"ts":{first}e-3'
        return begin, f'"ph":"X",{begin},"dur":{last - first}e-3'

    def instructions(self, shown: Array) -> Iterator[str]:
        run, rows, events, places = self._run, rows_of(self._run), self._run.events, self._places
        heads = [_fields(name=template.op, cat=STATE_NAMES[state_of(template)]) for template in run.templates]
        details = [_fields(**_details(template)) for template in run.templates]
        source = np.where(rows.kind == AWAIT, events.blocker, rows.setter)
        linked = shown[np.isin(source[shown], shown)]
        waits, anchors = set(linked.tolist()), {}
        instant = (rows.kind == SET) | (rows.kind == ARRIVE)
        start, end = np.where(instant, events.end, events.start)[shown], events.end[shown]
        lanes = 2 * rows.pipe + (rows.kind > TRANSFER)
        columns = [column[shown].tolist() for column in (events.core, lanes, events.instruction, events.site)]
        times = (end - start).tolist(), self._nanoseconds(start), self._nanoseconds(end)
        for row, core, lane, number, site, cycles, first, last in zip(shown.tolist(), *columns, *times, strict=True):
            anchors[row], extent = self._slice(core, lane, first, last)
            yield f'{{{heads[number]},{extent},"args":{{{places[site]},"cycles":{cycles},{details[number]}}}}}'
            if row in waits:  # Perfetto would turn round an arrow to the wait itself, which began before the set
                anchors[row], extent = self._slice(core, lane, last, last)
                yield f'{{"name":"released","cat":"arrow",{extent}}}'
        ends = (column.tolist() for column in (linked, source[linked], rows.pipe[linked], rows.pipe[source[linked]]))
        for row, signal, to_pipe, from_pipe in zip(*ends, strict=True):
            flow = f'"name":"flow","cat":"{LANE_NAMES[from_pipe]}To{LANE_NAMES[to_pipe]}","id":{row}'
            yield f'{{{flow},"ph":"s",{anchors[signal]}}}'
            yield f'{{{flow},"ph":"f","bp":"e",{anchors[row]}}}'

    def steps(self, opened: Array) -> Iterator[str]:
        run, events = self._run, self._run.events
        for row in opened.tolist():
            template, schedule = run.templates[events.instruction[row]], run.costs[events.instruction[row]].schedule
            assert schedule is not None
            known = template.work.body.steps if isinstance(template.work, FunctionWork) else ()
            # The last stands for the steps that the compiler added.
            named = [*((step.op, step.site) for step in known), (template.op, events.site[row])]
            heads = [f'{_fields(name=op, cat="register")},"args":{{{self._places[site]}}}' for op, site in named]
            ports = [_register_lane(name) for name in schedule.lane_names]
            self._lanes += [port for port in ports if port not in self._lanes]
            step, start, end = (
                np.frombuffer(column, "<i4") for column in (schedule.step, schedule.start, schedule.end)
            )
            order, core = np.argsort(start, kind="stable"), int(events.core[row])
            lanes = np.array([self._lanes.index(port) for port in ports])[np.frombuffer(schedule.lane, np.int8)]
            numbers = np.where((step >= 0) & (step < len(known)), step, -1)
            times = (self._nanoseconds(events.start[row] + column[order].astype(np.int64)) for column in (start, end))
            for number, lane, first, last in zip(numbers[order].tolist(), lanes[order].tolist(), *times, strict=True):
                yield f"{{{heads[number]},{self._slice(core, lane, first, last)[1]}}}"

    def names(self) -> Iterator[str]:
        def meta(kind: str, core: int, thread: int, **args: Any) -> str:
            return f"{{{_fields(ph='M', name=kind, pid=core + 1, tid=thread, args=args)}}}"

        for core in sorted({core for core, _ in self._ends}):
            yield meta("process_name", core, 0, name=core_name(core))
            yield meta("process_sort_index", core, 0, sort_index=core)
        for (core, lane), ends in self._ends.items():
            for track in range(len(ends)):
                thread = lane * _TRACKS + track + 1
                yield meta("thread_name", core, thread, name=self._lanes[lane])
                yield meta("thread_sort_index", core, thread, sort_index=thread)


def _register_lane(name: str) -> str:
    unit, _, port = name.partition(" ")
    return _REGISTER_LANES.get(unit, unit) + port
