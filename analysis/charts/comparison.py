"""Two runs side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aicore_sim.analysis.charts import lanes, style
from aicore_sim.analysis.difference import Side, compared, opened, pipe_times, whole_times
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.segments import slowest_core
from aicore_sim.record.run import Run

_SECOND = "xxxx"


def plot_comparison(a: Side, b: Side, path: style.Destination = None) -> Figure:
    """Both timelines on one time scale, and each pipe's time in both. Either side may be what ``diff`` takes."""
    sides = dict(zip("ab", opened(a, b), strict=True))
    runs = {name: side for name, side in sides.items() if isinstance(side, Run)}
    times = pipe_times(*sides.values())
    ends = whole_times(times)[1:]
    heights = [*(0.33 * len(rows_of(run).pipes) for run in runs.values()), 1.7]
    with style.chart(compared(*ends), sum(heights) + 0.7 * len(heights) + 0.8, path) as figure:
        *timelines, bars = figure.subplots(len(heights), height_ratios=heights, squeeze=False).ravel()
        paints: set[int] = set()
        for axes, (name, run) in zip(timelines, runs.items(), strict=True):
            paints |= lanes.draw_lanes(axes, run, [slowest_core(run)], (0, round(max(ends) * run.chip.clock_mhz)))
            axes.set(title=f"{name}: {style.heading(run)}", xlabel="time of the slowest core (cycles)")
        _draw_times(bars, times)
        style.legend_below(figure, lanes.legend(paints))
    return figure


def _draw_times(axes: Axes, times: pd.DataFrame) -> None:
    colours = ["#9A9A9A", "#9A9A9A", *style.PIPE_COLOURS[:4]]
    places = np.arange(len(colours))
    for shift, name in ((-0.2, "a"), (0.2, "b")):
        values = times[name].to_numpy()
        hatch = _SECOND if name == "b" else None
        bars = axes.bar(
            places + shift, np.nan_to_num(values), 0.38, color=colours, hatch=hatch, edgecolor="white", linewidth=0
        )
        words = [f"{name}: NA" if np.isnan(v) else f"{name}: {v:,.{2 if v < 100 else 0}f}" for v in values]
        axes.bar_label(bars, words, padding=2, fontsize=8)
    axes.set_xticks(places, times["measure"])
    axes.set(ylabel="time (µs)", title="Time per core: a is plain, b is hatched")
    axes.margins(y=0.16)
