"""The tensors and registers at one line, on one core, at one of its executions."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import PurePath
from typing import Any

import pandas as pd

from aicore_sim.analysis.names import label
from aicore_sim.analysis.values.dependence import type_of
from aicore_sim.analysis.values.elements import name_global, name_local, spans_of
from aicore_sim.analysis.values.replay import Replay, history_of
from aicore_sim.isa.instruction import UB
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.record.run import Run

_COLUMNS = ("op", "role", "written", "where", "dtype", "values", "file", "line")


def values_at(
    run: Run, line: int, file: str | os.PathLike[str] | None = None, core: int = 0, iteration: int = 0
) -> pd.DataFrame:
    """A row for each operand of a line: what it read, and what it wrote. The launch needs ``history=True``.

    ``iteration`` counts the line's executions on that core from 0, and from the end if it is negative. Inside a
    register function, the row is the register that the line wrote. ``file`` is needed if several have such a line.
    """
    history_of(run)
    if not 0 <= core < run.cores:
        raise ValueError(f"{run.name} has cores 0 to {run.cores - 1}, and no core {core}")
    place, replay = _find_line(run, line, file), Replay(run, core)
    sites = {site for site in range(len(run.sites)) if place in run.stack(site)}
    # A line has run again once one of its instructions has. A helper may be called from several lines.
    passes: list[list[tuple[int, int | None]]] = []  # each execution's rows, with a pass within a register function
    seen: Counter[Any] = Counter()
    for number, row in enumerate(replay.rows):
        if row.site in sites:
            key = row.site, row.instruction.op, tuple(a.role for a in row.instruction.accesses)
            if (
                not passes
                or seen[key]
                or run.stack(row.site)[run.stack(row.site).index(place) :] != _callers(run, replay, passes, place)
            ):
                passes.append([])
                seen.clear()
            seen[key] += 1
            passes[-1].append((number, None))
        elif isinstance(work := row.instruction.work, FunctionWork):
            steps = [n for n, step in enumerate(work.body.steps) if step.site in sites]
            passes += [
                [(number, each)] for each in range(max(((work.body.order == n).sum() for n in steps), default=0))
            ]
    if not -len(passes) <= iteration < len(passes):
        raise ValueError(
            f"{label(*place)} ran {len(passes):,} times on core {core}, so it has no iteration {iteration}"
        )
    rows = [row for number, step in passes[iteration] for row in _operands(run, replay, number, sites, step)]
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _callers(run: Run, replay: Replay, passes: list[list[tuple[int, int | None]]], place: tuple[str, int]) -> Any:
    stack = run.stack(replay.rows[passes[-1][0][0]].site)
    return stack[stack.index(place) :] if place in stack else None


def _find_line(run: Run, line: int, file: str | os.PathLike[str] | None) -> tuple[str, int]:
    parts = () if file is None else PurePath(file).parts
    named = {site for site in run.sites if not parts or PurePath(site[0]).parts[-len(parts) :] == parts}
    found = sorted(site for site in named if site[1] == line)
    if len(found) > 1:
        raise ValueError(f"several files have a line {line}: name one of {', '.join(name for name, _ in found)}")
    if not found:
        near = ", ".join(label(*site) for site in sorted(named or set(run.sites), key=lambda s: abs(s[1] - line))[:3])
        raise ValueError(
            f"line {line}{f' of {file}' * bool(parts)} issued no instruction; the nearest that did: {near}"
        )
    return found[0]


def _operands(run: Run, replay: Replay, number: int, sites: set[int], step: int | None) -> list[tuple[Any, ...]]:
    row, memory = replay.rows[number], replay.before(number)
    if step is not None:
        effect: Any = replay.effects[row.instruction]
        registers = effect.history(memory, row.value).registers(sites, step)
        return [(each.op, "register", True, "", each.dtype, each.values, *run.sites[each.site]) for each in registers]
    reads, writes = replay.places(row, write=False), replay.places(row, write=True)
    contents, found = [*(place.read() for place in reads), *replay.outcome(row, writes)], []
    for place, data in zip([*reads, *writes], contents, strict=True):
        dtype, access, spans = type_of(row.instruction, place), place.access, spans_of(place.start + place.offsets)
        where = name_local(spans) if access.space == UB else name_global(run, spans)
        values = data[: len(data) // dtype.size * dtype.size].view(dtype.dtype)
        found.append((row.instruction.op, access.role, access.write, where, dtype.name, values, *run.sites[row.site]))
    return found
