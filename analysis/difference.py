"""Why two runs differ, or how a run differs from a measurement."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass

import pandas as pd

from aicore_sim.analysis import costs
from aicore_sim.analysis.exports.folder import saved_run_at
from aicore_sim.analysis.exports.vendor_columns import PIPE_WORDS
from aicore_sim.analysis.exports.vendor_csv import pipe_counters
from aicore_sim.analysis.measured import Times, read_times
from aicore_sim.analysis.names import blamed_line, label, source_text
from aicore_sim.analysis.path import path_shares
from aicore_sim.analysis.pipes import stalls, telling_stalls
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.wording import count_of, listed, size_of
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.record.run import Run

Side = Run | str | os.PathLike[str] | Times  # the last is a measurement that `opened` has read
_NOTABLE = 0.02  # of the longer run
_SHOWN = 6  # rows of each table in the text


@dataclass(frozen=True, eq=False)
class Difference:
    """Each table has the columns ``a``, ``b`` and ``change``. Against a measurement, only ``pipes`` has rows."""

    headline: str
    reasons: tuple[str, ...]
    pipes: pd.DataFrame  # microseconds: the slowest core's time or the task's, then mean times over cores
    path: pd.DataFrame  # cycles of the critical path; the changes add up to the difference in cycles
    stalls: pd.DataFrame  # mean cycles per core, by pipe and cause
    lines: pd.DataFrame  # cycles of the critical path; lines are matched by their text, so they may have moved

    def __str__(self) -> str:
        tables = {
            "Time (us)": self.pipes,
            "Stalls (cycles per core)": self.stalls.head(_SHOWN),
            "Lines on the critical path (cycles)": self.lines.head(_SHOWN),
        }
        shown = [f"\n{title}\n{_text(table)}" for title, table in tables.items() if len(table)]
        return "\n".join([self.headline, *(f"  - {reason}" for reason in self.reasons), *shown])


def _text(table: pd.DataFrame) -> str:
    digits = 3 if table["a"].dtype == float else 0
    rows = [f"  {'a':>14}{'b':>14}{'change':>14}"]
    for *names, a, b, change in table.itertuples(index=False):
        numbers = f"{a:14,.{digits}f}{b:14,.{digits}f}{change:+14,.{digits}f}".replace("+nan", "  NA").replace(
            "nan", " NA"
        )
        rows.append(f"  {numbers}  {'  '.join(names)[:80]}")
    return "\n".join(rows)


def diff(a: Side, b: Side, op: str = "") -> Difference:
    """Compare two of: a Run, the path of a saved one, or the path of the vendor's ``PipeUtilization.csv`` or
    ``op_summary.csv``. If that holds launches of several kinds, ``op`` is a part of one's name or input shapes."""
    first, second = opened(a, b, op)
    pipes = pipe_times(first, second)
    if isinstance(first, Run) and isinstance(second, Run):
        return _between_runs(first, second, pipes)
    sides, reasons = {"a": _times(first), "b": _times(second)}, []
    for (name, times), (other_name, other) in zip(sides.items(), (("b", second), ("a", first)), strict=True):
        reasons += [f"{name} is {times.origin}."] * bool(times.origin)
        if times.origin and isinstance(other, Run) and other.caches.state != "warm":
            reasons.append(f"Repeated launches find the caches warm, but {other_name} assumes {other.caches}.")
    if all(times.cores for times in sides.values()) and sides["a"].cores != sides["b"].cores:
        reasons.append(
            f"a has {count_of(sides['a'].cores, 'core')} and b has {sides['b'].cores}, so they are not alike."
        )
    measure, time_a, time_b = whole_times(pipes)
    busy = pipes.set_index("measure").iloc[2:].dropna()
    for pipe, row in busy.sort_values("change", key=abs, ascending=False).head(2).iterrows():
        if abs(row["change"]) >= _NOTABLE * max(time_a, time_b):
            reasons.append(f"{pipe} for {row['b']:,.3f} us a core in b, against {row['a']:,.3f} in a.")
    nothing, where = pd.DataFrame(columns=["a", "b", "change"]), "for the" if measure == "task" else "on the"
    headline = f"{compared(time_a, time_b)}: {time_b:,.3f} against {time_a:,.3f} us {where} {measure}."
    return Difference(headline, tuple(reasons), pipes, nothing, nothing, nothing)


def opened(a: Side, b: Side, op: str = "") -> tuple[Run | Times, Run | Times]:
    def loaded(side: Side) -> Side:
        saved = None if isinstance(side, Run | Times) else saved_run_at(side)
        return Run.load(saved) if saved else side

    def read(side: Side, other: Side) -> Run | Times:
        return (
            side
            if isinstance(side, Run | Times)
            else read_times(side, op, other.name if isinstance(other, Run) else "")
        )

    a, b = loaded(a), loaded(b)
    return read(a, b), read(b, a)


def _times(side: Run | Times) -> Times:
    return Times.of_cores(pipe_counters(side), side.task_us) if isinstance(side, Run) else side


def pipe_times(a: Run | Times, b: Run | Times) -> pd.DataFrame:
    """A summary of launches has no slowest core, so the whole task stands in its place."""
    sides = _times(a), _times(b)
    by_task = any(math.isnan(times.slowest_core) for times in sides)
    names = ["task" if by_task else "slowest core", "mean core", *(f"{PIPE_NAMES[pipe]} busy" for pipe in PIPE_WORDS)]
    first, second = (pd.Series([times.task if by_task else times.slowest_core, *times.means]) for times in sides)
    return pd.DataFrame({"measure": names, "a": first, "b": second, "change": second - first})


def whole_times(pipes: pd.DataFrame) -> tuple[str, float, float]:
    """The widest measure that both sides have, and its times."""
    for measure, a, b, _ in pipes.head(2).dropna().itertuples(index=False):
        return measure, a, b
    raise ValueError("one side has only task times, and the other only core times")


def compared(a: float, b: float) -> str:
    if abs(a - b) <= 0.0005 * max(a, b):
        return "b takes as long as a"
    if not a or b >= 2 * a:
        return f"b takes {b / a:,.1f} times as long as a" if a else "b takes longer than a"
    return f"b takes {abs(b / a - 1):.1%} {'less' if b < a else 'more'} time than a"


def _paired(a: pd.DataFrame, b: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    sides = {name: side.groupby(keys)["value"].sum() for name, side in (("a", a), ("b", b))}
    table = pd.DataFrame(sides).fillna(0).round().astype("int64")
    table = table.assign(change=table["b"] - table["a"]).reset_index()
    return table[table["change"] != 0].sort_values("change", key=abs, ascending=False, kind="stable", ignore_index=True)


def _between_runs(a: Run, b: Run, pipes: pd.DataFrame) -> Difference:
    shares = (pd.DataFrame(path_shares(run).items(), columns=["part", "value"]) for run in (a, b))
    path = _paired(next(shares), next(shares), ["part"])
    waits = _paired(_stall_cycles(a), _stall_cycles(b), ["pipe", "cause"])
    by_line = [line_cycles(run) for run in (a, b)]
    lines = _paired(by_line[0], by_line[1], ["source"])
    places = pd.concat(by_line[::-1]).groupby("source")["place"].first()
    lines.insert(0, "line", places.reindex(lines["source"]).to_numpy())

    notable = _NOTABLE * max(a.cycles, b.cycles)
    reasons = _settings(a, b)
    if parts := [f"{row['part']} {row['change']:+,}" for _, row in path.iterrows() if abs(row["change"]) >= notable]:
        reasons.append(f"The critical path changes by {listed(parts, 7)} cycles.")
    causes = waits[waits["change"].abs() >= notable]
    for _, row in causes.drop_duplicates("cause").head(3).iterrows():
        worse = stalls(b if row["change"] > 0 else a)
        worse = worse[(worse["pipe"] == row["pipe"]) & (worse["cause"] == row["cause"])]
        place = label(*worse.groupby(["file", "line"])["cycles"].sum().sort_values().index[-1])
        reasons.append(
            f"{row['pipe']} loses {row['b']:,} cycles a core to {row['cause']} in b, against {row['a']:,} in a; "
            f"{'b' if row['change'] > 0 else 'a'} loses most at {place}."
        )
    headline = (
        f"{compared(a.time_us, b.time_us)}: {b.cycles:,} against {a.cycles:,} cycles, "
        f"{b.time_us:,.2f} against {a.time_us:,.2f} us."
    )
    return Difference(headline, tuple(reasons), pipes, path, waits, lines)


def _stall_cycles(run: Run) -> pd.DataFrame:
    table = telling_stalls(run)
    return table.assign(value=table["cycles"] / run.cores)


def line_cycles(run: Run) -> pd.DataFrame:
    """A wrapper's time goes to each line that calls it."""
    table = costs.lines(run, by="stack")
    frames = [blamed_line(run, stack) for stack in table["stack"]]
    place = [label(*frame) for frame in frames]
    source = [source_text(run, *frame) or label(*frame) for frame in frames]
    return pd.DataFrame({"place": place, "source": source, "value": table["critical_cycles"]})


def _settings(a: Run, b: Run) -> list[str]:
    """What the two runs were given, and what they were asked to do."""
    reasons = [
        f"{name} stopped early, so its time is not that of a whole run."
        for name, run in (("a", a), ("b", b))
        if not run.complete
    ]
    if a.chip.name != b.chip.name:
        reasons.append(f"a ran on {a.chip.name} and b on {b.chip.name}.")
    elif changed := [name for name in a.chip.parameters if name in b.chip and a.chip[name] != b.chip[name]]:
        reasons.append(
            f"The chip differs: {listed([f'{name} {a.chip[name]:g} to {b.chip[name]:g}' for name in changed])}."
        )
    if str(a.caches) != str(b.caches):
        reasons.append(f"a assumes {a.caches}. b assumes {b.caches}.")
    if changed := [name for name in a.tiling if name in b.tiling and a.tiling[name] != b.tiling[name]]:
        reasons.append(f"The tiling differs: {listed([f'{n} {a.tiling[n]} to {b.tiling[n]}' for n in changed])}.")
    if a.cores != b.cores:
        reasons.append(f"a ran on {count_of(a.cores, 'core')} and b on {b.cores}.")
    if a.options.get("auto_sync") != b.options.get("auto_sync"):
        reasons.append(f"Compiler auto-sync is on only in {'a' if a.options.get('auto_sync') else 'b'}.")
    if a.instructions != b.instructions:
        reasons.append(f"b issues {count_of(b.instructions, 'instruction')}, against {a.instructions:,}.")
    moved = [
        f"{size_of(int(size.sum()))} in {int((size > 0).sum()):,} copies"
        for size in (rows_of(a).bytes, rows_of(b).bytes)
    ]
    return reasons + [f"b moves {moved[1]}, against {moved[0]}."] * (moved[0] != moved[1])
