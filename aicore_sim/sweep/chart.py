"""Draw a sweep's table."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aicore_sim.record.files import atomic_write
from aicore_sim.sweep.grid import RESULT_COLUMNS

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_FAILURES, _LABEL_WIDTH = 30, 8, 70
_BEST, _USABLE, _UNUSABLE = "#009E73", "#56B4E9", "#D55E00"  # Okabe and Ito's colour-blind safe set


def varying_axes(table: pd.DataFrame) -> list[str]:
    axes = [name for name in table.columns if name not in (*RESULT_COLUMNS, "best")]
    return [name for name in axes if table[name].map(repr).nunique() > 1] or axes


def label(row: Any, axes: list[str]) -> str:
    cells = ("x".join(map(str, row[name])) if isinstance(row[name], tuple) else row[name] for name in axes)
    return " ".join(f"{name}={cell}" for name, cell in zip(axes, cells, strict=True)) or "defaults"


def leaders(table: pd.DataFrame, count: int) -> list[dict[Any, Any]]:
    """The quickest usable rows, with each shape's together and its best first."""
    groups: dict[str, list[dict[Any, Any]]] = {}
    for row in table[table["status"] == "ok"].to_dict("records"):
        groups.setdefault(label(row, table.attrs.get("per", [])), []).append(row)
    each = max(count // max(len(groups), 1), 1)
    return [row for rows in groups.values() for row in sorted(rows, key=lambda row: row["task_us"])[:each]][:count]


def plot_sweep(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> Figure:
    """A bar for each configuration, quickest first, and then those that cannot be used, with the reason."""
    from matplotlib.figure import Figure

    usable = table[table["status"] == "ok"]
    failures = table[table["status"] != "ok"]
    rows = [*failures.head(_MOST_FAILURES).to_dict("records")]
    rows[:0] = leaders(table, _MOST_BARS - len(rows))
    figure = Figure(figsize=(10, 1.3 + 0.28 * len(rows)), dpi=120, layout="constrained")
    plot, axes = figure.subplots(), varying_axes(table)
    for place, row in enumerate(rows):
        ok = row["status"] == "ok"
        text = f"{row['task_us']:,.2f}{'  best' * row['best']}" if ok else f"{row['status']}: {row['reason']}"
        plot.barh(place, row["task_us"] if ok else 0, color=_BEST if row["best"] else _USABLE)
        style: dict[str, Any] = {
            "va": "center",
            "fontsize": 8,
            "color": "black" if ok else _UNUSABLE,
            "parse_math": False,
        }
        plot.annotate(
            _shorten(text, 100), (row["task_us"] if ok else 0, place), (4, 0), textcoords="offset points", **style
        )
    names = [_shorten(label(row, axes), _LABEL_WIDTH) for row in rows]
    plot.set_yticks(range(len(rows)), names, fontsize=8, parse_math=False)
    plot.set(xlabel="task time (\N{MICRO SIGN}s)", ylim=(len(rows) - 0.4, -0.6), xlim=(0, plot.get_xlim()[1] * 1.1))
    plot.spines[["top", "right"]].set_visible(False)
    shown = f"; {len(rows)} shown" * (len(rows) < len(table))
    plot.set_title(f"{len(usable)} of {len(table)} configurations are correct and free of errors{shown}", loc="left")
    if path is not None:
        with atomic_write(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower() or "png")
    return figure


def _shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
