"""Why two runs differ, or how a run differs from a measurement."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path, PurePath

import pandas as pd

from aicore_sim.analysis import costs
from aicore_sim.analysis.exports.vendor_columns import PIPE_WORDS
from aicore_sim.analysis.exports.vendor_csv import pipe_counters
from aicore_sim.analysis.measured import TIMES, TOTAL, read_pipe_times
from aicore_sim.analysis.names import label
from aicore_sim.analysis.path import path_shares
from aicore_sim.analysis.pipes import stalls, telling_stalls
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.wording import count_of, listed, size_of
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.record import storage
from aicore_sim.record.run import Run

Side = Run | str | os.PathLike[str] | pd.DataFrame  # the table is a measurement that `opened` has read
_NOTABLE = 0.02  # of the longer run
_SHOWN = 6  # rows of each table in the text


@dataclass(frozen=True, eq=False)
class Difference:
    """Each table has the columns ``a``, ``b`` and ``change``. Against a measurement, only ``pipes`` has rows."""

    headline: str
    reasons: tuple[str, ...]
    pipes: pd.DataFrame  # microseconds: the slowest core's time, then mean times over cores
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


def diff(a: Side, b: Side) -> Difference:
    """Compare two of: a Run, the path of a saved one, or the path of the vendor's ``PipeUtilization.csv``."""
    first, second = opened(a), opened(b)
    pipes = _paired(pipe_times(first), pipe_times(second), ["measure"], ranked=False)
    if isinstance(first, Run) and isinstance(second, Run):
        return _between_runs(first, second, pipes)
    times = pipes.set_index("measure")
    (time_a, time_b), busy = times.loc["slowest core"].to_numpy()[:2], times.iloc[2:].dropna()
    reasons = []
    if _core_count(first) != _core_count(second):
        reasons.append(
            f"a has {count_of(_core_count(first), 'core')} and b has {_core_count(second)}, so they are not alike."
        )
    for name, row in busy.sort_values("change", key=abs, ascending=False).head(2).iterrows():
        if abs(row["change"]) >= _NOTABLE * max(time_a, time_b):
            reasons.append(f"{name} for {row['b']:,.3f} us a core in b, against {row['a']:,.3f} in a.")
    nothing = pd.DataFrame(columns=["a", "b", "change"])
    headline = f"{compared(time_a, time_b)}: {time_b:,.3f} against {time_a:,.3f} us on the slowest core."
    return Difference(headline, tuple(reasons), pipes, nothing, nothing, nothing)


def opened(side: Side) -> Run | pd.DataFrame:
    if isinstance(side, Run | pd.DataFrame):
        return side
    saved = Path(side, f"profile{storage.SUFFIX}") if Path(side).is_dir() else Path(side)
    return Run.load(saved) if saved.is_file() and storage.looks_saved(saved) else read_pipe_times(side)


def pipe_times(side: Run | pd.DataFrame) -> pd.DataFrame:
    cores = pipe_counters(side) if isinstance(side, Run) else side
    names = ["slowest core", "mean core", *(f"{PIPE_NAMES[pipe]} busy" for pipe in PIPE_WORDS)]
    return pd.DataFrame({"measure": names, "value": [cores[TOTAL].max(), *cores[list(TIMES)].mean()]})


def _core_count(side: Run | pd.DataFrame) -> int:
    return side.cores if isinstance(side, Run) else len(side)


def compared(a: float, b: float) -> str:
    if abs(a - b) <= 0.0005 * max(a, b):
        return "b takes as long as a"
    if not a or b >= 2 * a:
        return f"b takes {b / a:,.1f} times as long as a" if a else "b takes longer than a"
    return f"b takes {abs(b / a - 1):.1%} {'less' if b < a else 'more'} time than a"


def _paired(a: pd.DataFrame, b: pd.DataFrame, keys: list[str], ranked: bool = True) -> pd.DataFrame:
    if not ranked:
        return a[keys].assign(a=a["value"], b=b["value"], change=b["value"] - a["value"])
    sides = {name: side.groupby(keys)["value"].sum() for name, side in (("a", a), ("b", b))}
    table = pd.DataFrame(sides).fillna(0).round().astype("int64")
    table = table.assign(change=table["b"] - table["a"]).reset_index()
    return table[table["change"] != 0].sort_values("change", key=abs, ascending=False, kind="stable", ignore_index=True)


def _between_runs(a: Run, b: Run, pipes: pd.DataFrame) -> Difference:
    shares = (pd.DataFrame(path_shares(run).items(), columns=["part", "value"]) for run in (a, b))
    path = _paired(next(shares), next(shares), ["part"])
    waits = _paired(_stall_cycles(a), _stall_cycles(b), ["pipe", "cause"])
    by_line = [_line_cycles(run) for run in (a, b)]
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


def _line_cycles(run: Run) -> pd.DataFrame:
    table = costs.lines(run)
    place = [f"{PurePath(file).name}:{line}" for file, line in zip(table["file"], table["line"], strict=True)]
    source = [text or where for text, where in zip(table["source"], place, strict=True)]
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
