"""Where each pipe's time goes, and which lines are behind the stalls."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from aicore_sim.analysis.charts import lanes, style
from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.names import blamed_line, label
from aicore_sim.analysis.pipes import telling_stalls
from aicore_sim.analysis.rows import PIPES, rows_of
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.record.run import Run

_LOST = "////"
_SHOWN = 8


def plot_stalls(run: Run, path: style.Destination = None) -> Figure:
    """Each pipe's time by cause, as a mean over cores, and the largest stalls with their lines."""
    worst = _largest(run)
    heights = [0.36 * len(rows_of(run).pipes), 0.26 * max(len(worst), 2)]
    with style.chart(style.heading(run), sum(heights) + 2.4, path) as figure:
        upper, lower = figure.subfigures(2, height_ratios=[height + 0.8 for height in heights], squeeze=False).ravel()
        paints, lost = _draw_shares(upper.add_subplot(), run)
        _draw_largest(lower.add_subplot(), worst)
        hatched = [style.swatch(style.FAINT, "busy, but lost", _LOST)] * lost
        style.legend_below(figure, [*lanes.legend(paints), *hatched])
    return figure


def _draw_shares(axes: Axes, run: Run) -> tuple[set[int], bool]:
    segments, pipes, whole = lanes.painted(run), list(rows_of(run).pipes), max(run.cycles * run.cores, 1)
    paints = len(lanes.PAINTS)
    shares = np.bincount(segments.pipe * paints + segments.state, segments.cycles, PIPES * paints) / whole
    shares = shares.reshape(PIPES, paints)[pipes]
    losses = losses_of(run)
    lost = (np.bincount(losses["pipe"], losses["cycles"], PIPES) / whole)[pipes]
    left = np.cumsum(shares, axis=1) - shares
    for pipe, paint in np.argwhere(shares > 0).tolist():
        share, colour = shares[pipe, paint], lanes.PAINTS[paint][0]
        axes.barh(pipe, share, 0.72, left[pipe, paint], color=colour, edgecolor="#BBBBBB", linewidth=0.3)
        if share >= 0.045:
            backing = {"facecolor": colour, "edgecolor": "none", "pad": 1}
            look = {"color": style.readable_on(colour), "bbox": backing, "fontsize": 8.5}
            axes.text(left[pipe, paint] + share / 2, pipe, f"{share:.0%}", look, ha="center", va="center_baseline")
    axes.barh(pipes, lost, 0.72, shares[pipes, pipes] - lost, fill=False, hatch=_LOST, edgecolor="white", linewidth=0)
    axes.set_yticks(pipes, style.PIPE_ROLES[: len(pipes)])
    axes.set(xlim=(0, 1), ylim=(len(pipes) - 0.5, -0.5), xlabel="share of the run, mean over cores")
    axes.set_title("Where each pipe's time goes")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return set(np.flatnonzero(shares.max(axis=0) >= 0.002).tolist()), bool(lost.any())


def _largest(run: Run) -> pd.DataFrame:
    table = telling_stalls(run)
    places = {stack: label(*blamed_line(run, stack)) if stack else "" for stack in set(table["stack"])}
    table, keys = (
        table.assign(place=[places[s] for s in table["stack"]]),
        ["pipe", "cause", "busy", "waits_for", "place"],
    )
    table = table.groupby(keys, as_index=False)[["cycles"]].sum().nlargest(_SHOWN, "cycles")
    return table.assign(cycles=table["cycles"] / run.cores)


def _draw_largest(axes: Axes, worst: pd.DataFrame) -> None:
    if worst.empty:
        style.say_nothing_to_show(axes, "No pipe stalls.")
        return
    names = []
    for y, (pipe, cause, busy, awaited, place, cycles) in enumerate(worst.itertuples(index=False)):
        colour, words = style.CAUSE_COLOURS.get(cause, style.PIPE_COLOURS[PIPE_NAMES.index(pipe)]), cause
        if cause == "flag" and awaited:
            colour, words = style.PIPE_TINTS[PIPE_NAMES.index(awaited)], f"waits for {awaited}"
        axes.barh(
            y, cycles, 0.7, color=colour, hatch=_LOST * busy, edgecolor="white" if busy else "#BBBBBB", linewidth=0.3
        )
        axes.annotate(f"{cycles:,.0f}", (cycles, y), (4, 0), textcoords="offset points", va="center", fontsize=8.5)
        names.append(f"{pipe}: {words} at {style.shorten_place(place)}")
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="cycles per core", title="The largest stalls")
    style.cycle_axis(axes, 0, 1.14 * worst["cycles"].max(), 6)
