"""How busy the pipes are: in total, over time, and core by core."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aicore_sim.analysis.charts import lanes, style
from aicore_sim.analysis.rows import PIPES, rows_of
from aicore_sim.analysis.segments import BUSY, core_ends, segments_of, slowest_core, state_cycles
from aicore_sim.isa.instruction import V
from aicore_sim.record.run import Run

_STRIP = 0.72
_MAX_LABELLED_CORES = 24


def plot_utilisation(run: Run, path: style.Destination = None) -> Figure:
    """Each pipe's busy share of the run, and how that changes over time. Both are means over the cores."""
    with style.chart(style.heading(run), 3.6, path) as figure:
        total, course = figure.subplots(1, 2, width_ratios=[1, 2])
        _draw_totals(total, run)
        _draw_course(course, run)
    return figure


def _draw_totals(axes: Axes, run: Run) -> None:
    pipes = list(rows_of(run).pipes)
    ratios = state_cycles(run)[:, pipes, BUSY] / max(run.cycles, 1)
    mean, least, most = ratios.mean(axis=0), ratios.min(axis=0), ratios.max(axis=0)
    axes.barh(pipes, mean, _STRIP, color=style.PIPE_COLOURS[: len(pipes)])
    spread = bool((most - least).max() > 0.02)
    if spread:
        axes.errorbar(
            mean, pipes, xerr=np.abs([mean - least, most - mean]), fmt="none", ecolor="black", capsize=3, linewidth=1
        )
    for pipe in pipes:
        axes.text(most[pipe] + 0.025, pipe, f"{mean[pipe]:.0%}", va="center")
    axes.set_yticks(pipes, style.PIPE_ROLES[: len(pipes)])
    axes.set(xlim=(0, 1.18), xticks=[0, 0.5, 1], xlabel="busy (% of the run)", ylim=(len(pipes) - 0.4, -0.6))
    axes.set_title("Mean, and range over cores" if spread else "Whole run")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set_bounds(0, 1)


def _draw_course(axes: Axes, run: Run) -> None:
    """A strip for each pipe, level with its bar."""
    segments, window = segments_of(run), (0, max(run.cycles, 1))
    busy, pipes = segments.where(segments.state == BUSY), rows_of(run).pipes
    edges, tiles = np.linspace(*window, 321), lanes.tile_count(run, slowest_core(run), window)
    for pipe in pipes:
        share = lanes.shares(busy, np.arange(run.cores) * PIPES + pipe, edges, tiles).mean(axis=0)
        floor = pipe + _STRIP / 2
        axes.axhspan(floor - _STRIP, floor, color="#F3F3F3", linewidth=0)
        axes.stairs(
            floor - share * _STRIP, edges, baseline=floor, fill=True, color=style.PIPE_COLOURS[pipe], linewidth=0
        )
    axes.set_yticks([pipe + side * _STRIP / 2 for pipe in pipes for side in (-1, 1)], ["100%", "0%"] * len(pipes))
    axes.tick_params(axis="y", labelsize=7.5, length=2)
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(len(pipes) - 0.4, -0.6), xlabel="time (cycles)", title="Busy share over time, mean over cores")
    style.cycle_axis(axes, *window, 5)


def plot_heatmap(run: Run, path: style.Destination = None) -> Figure:
    """The busy share of every pipe of every core, and when each core finishes."""
    pipes = list(rows_of(run).pipes)
    ratios = (state_cycles(run)[:, pipes, BUSY] / max(run.cycles, 1)).T
    ink = np.array([to_rgb(style.PIPE_COLOURS[pipe]) for pipe in pipes])
    with style.chart(style.heading(run), 4.1, path) as figure:
        (cells, key), (ends, corner) = figure.subplots(2, 2, height_ratios=[2, 1], width_ratios=[14, 1])
        corner.set_axis_off()
        cells.imshow(1 - ratios[:, :, None] * (1 - ink[:, None, :]), aspect="auto", interpolation="nearest")
        cells.set_yticks(pipes, style.PIPE_ROLES[: len(pipes)])
        cells.set_title("Busy share of the run (%)")
        cells.hlines(np.array(pipes[1:]) - 0.5, -0.5, run.cores - 0.5, color="white", linewidth=2)
        if run.cores <= 128:
            cells.vlines(np.arange(1, run.cores) - 0.5, -0.5, len(pipes) - 0.5, color="white", linewidth=0.7)
        if run.cores <= _MAX_LABELLED_CORES:
            for (pipe, core), ratio in np.ndenumerate(ratios):
                colour = "white" if ratio > 0.7 and pipe != V else style.INK
                cells.text(core, pipe, f"{100 * ratio:.0f}", ha="center", va="center", color=colour)

        scale = np.linspace(0, 1, 64)[:, None, None]
        key.imshow(
            1 - scale * (1 - ink[None]), aspect="auto", origin="lower", extent=(0, 1, 0, 1), interpolation="nearest"
        )
        key.set(xticks=[], yticks=[0, 0.5, 1])
        key.yaxis.tick_right()
        key.yaxis.set_major_formatter(PercentFormatter(1))
        key.spines[:].set_visible(True)

        ends.bar(np.arange(run.cores), core_ends(run), 0.8 if run.cores <= 128 else 1, color="#9A9A9A")
        ends.set(xlabel="core", ylabel="cycles", title="Time until each core finishes", ylim=(0, max(run.cycles, 1)))
        ends.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        ends.yaxis.set_major_formatter("{x:,.0f}")
        for axes in (cells, ends):
            axes.set_xlim(-0.5, run.cores - 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(16, integer=True, steps=[1, 2, 4, 8, 10], min_n_ticks=1))
    return figure
