"""The data behind the live timeline. data.js reads it.

Every core has a coarse picture of its busy time. Instructions come in chunks of neighbouring cores, which the page
unpacks when it needs them. A chunk is deflated: the length of a JSON header, the header, then integer columns.
"""

from __future__ import annotations

import base64
import functools
import itertools
import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.analysis.charts import lanes, style
from aicore_sim.analysis.names import buffer_names, stacks_of
from aicore_sim.analysis.path import ACTIVITIES, ISSUE, path_of
from aicore_sim.analysis.rows import PIPES, bytes_of, issue_cycles, rows_of
from aicore_sim.analysis.segments import BUSY, awaited_rows, core_ends, cycles_between, segments_of, slowest_core
from aicore_sim.analysis.wording import count_of, size_of
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import GM, PIPE_NAMES, Access, Instruction
from aicore_sim.isa.reg.function import FunctionBody, FunctionWork
from aicore_sim.isa.work import BLOCK, Sync, Transfer, VectorWork
from aicore_sim.record.cost import Schedule
from aicore_sim.record.run import Run

_MAX_BYTES = 10 << 20  # of chunks; base64 adds a third
_CHUNK_ROWS = 20_000  # cores with fewer share a chunk
_MAX_CHUNK_ROWS = 1_200_000  # more would take a browser too long to unpack
_MAX_STEPS = 500_000  # of all register functions together
_MAX_SPANS = 256  # an operand in more pieces is shown as one stretch
_COLUMNS = 240  # of the coarse picture
_ORIGINS = {"user": "", "auto": "added by the compiler", "library": "inside a library call", "mutex": "of a mutex"}


class Payload(NamedTuple):
    facts: dict[str, Any]
    blobs: dict[str, str]  # base64, by name
    omitted: str  # in words; empty if it holds everything


def payload_of(run: Run, files: Mapping[str, int]) -> Payload:
    packer = _Packer(run)
    chunks: list[dict[str, int]] = []
    blobs, room = {}, _MAX_BYTES
    for first, stop in _slowest_first(run, packer.first_rows):
        wanted = int(packer.first_rows[stop] - packer.first_rows[first])
        count = min(wanted, _MAX_CHUNK_ROWS)
        blob = packer.chunk(first, stop, count)
        while len(blob) > room and not chunks and count > 1:  # the slowest core is shown at least in part
            count //= 2
            blob = packer.chunk(first, stop, count)
        if len(blob) > room and chunks:
            break
        room -= len(blob)
        blobs[f"cores-{first}"] = blob
        chunks.append({"first": first, "stop": stop, "rows": count, "until": packer.until(first, stop, count)})
    blobs |= {"busy": _pack({}, {"share": _busy_shares(run)}), "functions": _functions(packer.functions)}

    path, chip = path_of(run), run.chip
    path_cores = run.events.core[path.row]
    turns = np.flatnonzero(np.diff(path_cores, prepend=-1))
    facts = {
        "cycles": run.cycles,
        "clock": chip.clock_mhz,
        "slowest": slowest_core(run),
        "firstRows": packer.first_rows.tolist(),
        "chunks": chunks,
        "columns": _COLUMNS,
        "pipes": [{"name": PIPE_NAMES[p], "role": style.PIPE_ROLES[p]} for p in rows_of(run).pipes],
        "paints": [{"colour": colour, "ink": style.readable_on(colour), "name": name} for colour, name in lanes.PAINTS],
        "activities": ACTIVITIES,
        "path": {"steps": len(path.row), "turns": turns.tolist(), "cores": path_cores[turns].tolist()},
        "files": list(files),
        "stacks": [[(files[file], line) for file, line in stack] for stack in stacks_of(run)[:-1]],
        "tensors": run.gm_names,
        "ub": {
            "size": chip.ub_size,
            "block": BLOCK,
            "groups": int(chip["banks.groups"]),
            "perGroup": int(chip["banks.per_group"]),
            "rows": int(chip["banks.rows"]) if "banks.rows" in chip else 1,
        },
    }
    encoded = {name: base64.b64encode(blob).decode() for name, blob in blobs.items()}
    return Payload(facts, encoded, _omissions(run, chunks, packer.closed))


def _slowest_first(run: Run, first_rows: Array) -> list[tuple[int, int]]:
    """Ranges of cores. Those on the critical path come first, then those that end last."""
    bounds = [0]
    for core in range(1, run.cores):
        if first_rows[core + 1] - first_rows[bounds[-1]] > _CHUNK_ROWS:
            bounds.append(core)
    rank = core_ends(run)
    rank[run.events.core[path_of(run).row]] += run.cycles
    return sorted(itertools.pairwise([*bounds, run.cores]), key=lambda cores: -rank[slice(*cores)].max(initial=0))


def _omissions(run: Run, chunks: list[dict[str, int]], closed: int) -> str:
    rows, cores = sum(c["rows"] for c in chunks), sum(c["stop"] - c["first"] for c in chunks)
    notes = []
    if rows < run.instructions:
        notes.append(
            f"To stay small, this page holds {rows:,} of {run.instructions:,} instructions, from the slowest "
            f"{cores:,} of {count_of(run.cores, 'core')}. The rest is summarised as each pipe's busy share over time."
        )
    if closed:
        notes.append(f"The steps of {count_of(closed, 'register function')} are left out.")
    return " ".join([*notes, "The verdict, tables and source figures cover the whole run."]) if notes else ""


def _pack(header: dict[str, Any], columns: Mapping[str, Array], stepping: tuple[str, ...] = ()) -> bytes:
    """A column is stored a byte plane at a time, signs in the lowest bit; one that steps along, as its differences.
    Both leave long runs of equal bytes."""
    layout, planes = [], []
    for name, column in columns.items():
        values = np.asarray(column, np.int64)
        values = np.diff(values, prepend=0) if name in stepping else values
        values = (values << 1) ^ (values >> 63)
        width = (int(values.max(initial=0)).bit_length() + 7) // 8
        layout.append((name, len(values), width, name in stepping))
        planes.append(values.astype("<i8", copy=False).view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())
    text = json.dumps(header | {"layout": layout}, separators=(",", ":")).encode()
    return zlib.compress(b"".join([len(text).to_bytes(4, "little"), text, *planes]), 1)


def _busy_shares(run: Run) -> Array:
    """In 127ths, by core, pipe and stretch of time."""
    segments, edges = segments_of(run), np.linspace(0, max(run.cycles, 1), _COLUMNS + 1)
    shown = (np.arange(run.cores)[:, None] * PIPES + rows_of(run).pipes).ravel()
    busy = cycles_between(segments.where(segments.state == BUSY), shown, edges)
    shares: Array = (127 * busy / edges[1]).round().ravel()
    return shares


def _functions(functions: Mapping[tuple[FunctionBody, Schedule], int]) -> bytes:
    described, columns = [], dict[str, Array]()
    for (body, schedule), number in functions.items():
        steps = [(" ".join(filter(None, (step.op, step.dtype))), step.site) for step in body.steps]
        described.append({"ports": schedule.lane_names, "steps": steps})
        step, start, end = (np.frombuffer(column, "<i4") for column in (schedule.step, schedule.start, schedule.end))
        named = {"step": step, "port": np.frombuffer(schedule.lane, np.int8), "start": start, "cycles": end - start}
        order = np.argsort(start, kind="stable")
        columns |= {f"{name}{number}": column[order] for name, column in named.items()}
    return _pack({"functions": described}, columns, tuple(name for name in columns if name.startswith("start")))


class _Packer:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.first_rows = np.searchsorted(run.events.core, np.arange(run.cores + 1))
        self.functions: dict[tuple[FunctionBody, Schedule], int] = {}
        self.closed = 0  # functions whose steps did not fit
        self._steps = 0
        self._template = functools.cache(self._describe)
        self._buffers: list[list[Any]] = [[] for _ in range(run.cores)]
        for b, name in zip(run.buffers, buffer_names(run), strict=True):
            self._buffers[b.core].append((name or b.owner, f"{b.owner} {b.position}", b.start, b.size, b.count, b.site))

    def until(self, first: int, stop: int, count: int) -> int:
        """The cycle up to which a chunk of this many rows is complete."""
        row = self.first_rows[first] + count
        if row == self.first_rows[stop]:
            return self._run.cycles
        events = self._run.events
        return int(events.issue[row - 1]) if stop == first + 1 else 0

    def chunk(self, first: int, stop: int, count: int) -> bytes:
        run, events, begin = self._run, self._run.events, int(self.first_rows[first])
        rows, number = slice(begin, begin + count), np.arange(begin, begin + count)
        used, template = np.unique(events.instruction[rows], return_inverse=True)
        awaited, until = awaited_rows(run)[rows], self.until(first, stop, count)

        segments = lanes.painted(run)
        segments = segments.where(slice(*np.searchsorted(segments.lane, [first * PIPES, stop * PIPES])))
        segments = segments.where(segments.start < until)  # each starts where the last ended, so none may be missing
        path = path_of(run)
        steps = np.flatnonzero((path.row >= begin) & (path.row < rows.stop) & (path.start < until))
        steps = steps[np.argsort(events.core[path.row[steps]], kind="stable")]
        activity = path.activity[steps]
        columns = {
            "template": template,
            "site": events.site[rows],
            "stride": _strides(events.address[rows] * rows_of(run).is_work[rows], template),
            "issue": events.issue[rows],
            "delay": events.start[rows] - events.issue[rows],
            "cycles": events.end[rows] - events.start[rows],
            "scalar": issue_cycles(run)[rows],
            "queued": events.queued[rows],
            "shared": events.shared[rows],
            "back": np.where(awaited >= 0, number - awaited, 0),
            "lane": segments.core * len(rows_of(run).pipes) + segments.pipe,
            "length": segments.cycles,
            "paint": segments.state,
            "row": np.minimum(segments.row, rows.stop - 1),
            "step": steps,
            "stepRow": path.row[steps],
            "stepCore": events.core[path.row[steps]],
            "stepPaint": np.where((activity == BUSY) | (activity >= ISSUE), path.pipe[steps], lanes.CAUSES + activity),
            "stepActivity": activity,
            "stepStart": path.start[steps],
            "stepCycles": path.cycles[steps],
        }
        header = {"templates": [self._template(n) for n in used.tolist()], "buffers": self._buffers[first:stop]}
        return _pack(header, columns, ("issue", "lane", "row", "step", "stepRow", "stepCore", "stepStart"))

    def _describe(self, number: int) -> dict[str, Any]:
        template, cost = self._run.templates[number], self._run.costs[number]
        described = {
            "op": template.op,
            "pipe": template.pipe,
            "what": _in_words(template),
            "element": as_dtype(template.dtype).size if isinstance(template.work, Transfer) and template.dtype else 0,
            "operands": [_operand(access) for access in template.accesses],
            "losses": [(loss.cause, loss.cycles, loss.advice, loss.banks) for loss in cost.losses],
        }
        if isinstance(template.work, FunctionWork) and cost.schedule is not None:
            key = template.work.body, cost.schedule
            if key in self.functions or self._steps + len(cost.schedule.lane) <= _MAX_STEPS:
                self._steps += len(cost.schedule.lane) * (key not in self.functions)
                described["function"] = self.functions.setdefault(key, len(self.functions))
            else:
                self.closed += 1
        return described


def _strides(address: Array, template: Array) -> Array:
    """Each address, less the last one of the same template."""
    order = np.argsort(template, kind="stable")
    earlier = np.where(np.diff(template[order], prepend=-1) == 0, np.roll(address[order], 1), 0)
    strides = np.empty_like(address)
    strides[order] = address[order] - earlier
    return strides


def _operand(access: Access) -> tuple[Any, ...]:
    spans = access.spans.ravel().tolist() if access.spans is not None and len(access.spans) <= _MAX_SPANS else None
    flags = (int(flag) for flag in (access.space == GM, access.write, access.moving))
    return (access.role, *flags, int(access.start), int(access.stop), int(access.size), spans)


def _in_words(template: Instruction) -> str:
    return ", ".join(filter(None, [template.dtype, *_details(template)]))


def _details(template: Instruction) -> Iterator[str]:
    work = template.work
    if isinstance(work, VectorWork):
        yield f"{count_of(work.active, 'element')} in {count_of(work.repeats, 'repeat')}"
    elif isinstance(work, Transfer):
        yield size_of(bytes_of(template)) + f" in {work.bursts:,} bursts" * (work.bursts > 1)
        yield work.atomic and f"atomic {work.atomic}"
    elif isinstance(work, FunctionWork):
        yield count_of(len(work.body.order), "step")
    elif isinstance(work, Sync):
        yield work.event and f"{work.event} id {work.id}"
        yield _ORIGINS.get(work.origin, f"of a queue's {work.origin}")
