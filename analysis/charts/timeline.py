"""The per-pipe timeline."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aicore_sim.analysis.charts import lanes, style
from aicore_sim.analysis.rows import PIPES, rows_of
from aicore_sim.analysis.segments import BUSY, segments_of, slowest_core
from aicore_sim.isa.instruction import PIPE_NAMES, TRANSFER
from aicore_sim.record.run import Run

_MAX_CORES = 16  # drawn lane by lane
_CLOSE_UP_FROM = 60  # pieces of work in a lane
_CLOSE_UP_TILES = 4
_CLOSE_UP_BARS = 120


def plot_timeline(
    run: Run,
    path: style.Destination = None,
    *,
    cores: Sequence[int] | None = None,
    window: tuple[int, int] | None = None,
) -> Figure:
    """Each pipe's work and stalls, coloured by cause.

    By default it shows the slowest core, a close-up if that is crowded, and an overview of all cores. ``cores`` picks
    the cores to draw lane by lane instead, and ``window`` a first and last cycle.
    """
    pipes = rows_of(run).pipes
    shown = [slowest_core(run)] if cores is None else _checked_cores(run, cores)
    span = (0, run.cycles) if window is None else _checked_window(run, window)
    crowded = len(shown) == 1 and window is None and lanes.stretches(run, shown[0], span) > _CLOSE_UP_FROM
    overview = cores is None and run.cores > 1
    heights = [0.36 * len(pipes) * len(shown)] * (1 + crowded) + [min(0.7 + 0.03 * run.cores, 1.9)] * overview
    with style.chart(style.heading(run), sum(heights) + 0.72 * len(heights) + 0.85, path) as figure:
        if not run.cycles:
            style.say_nothing_to_show(figure.add_subplot(), "The kernel issued no instructions.")
            return figure
        grid = figure.add_gridspec(len(heights), len(pipes), height_ratios=heights)
        whole = figure.add_subplot(grid[0, :])
        paints = lanes.draw_lanes(whole, run, shown, span)
        whole.set_title(_title(run, shown, span, overview))
        whole.set_xlabel("time (cycles)")
        if crowded:
            detail, close = figure.add_subplot(grid[1, :]), close_up(run, shown[0])
            paints |= lanes.draw_lanes(detail, run, shown, close)
            detail.set(
                title="Close-up of the marked stretch: thick bars are work, and a number is a source line",
                xlabel="time (cycles)",
            )
            whole.axvspan(*close, facecolor="none", edgecolor=style.INK, linewidth=0.9)
        if overview:
            _draw_overview([figure.add_subplot(grid[-1, pipe]) for pipe in pipes], run, span)
        style.legend_below(figure, lanes.legend(paints))
    return figure


def _title(run: Run, cores: list[int], window: tuple[int, int], slowest: bool) -> str:
    title = f"Core {cores[0]}{', the slowest' * slowest}" if len(cores) == 1 else "Chosen cores"
    if any(lanes.is_dense(run, core, window) for core in cores):
        return f"{title}: a lane's height is divided by share of time"
    return f"{title}: thick bars are work, thin bars are stalls, and a number is a source line"


def _checked_cores(run: Run, cores: Sequence[int]) -> list[int]:
    chosen = list(dict.fromkeys(cores))
    if not 0 < len(chosen) <= _MAX_CORES:
        raise ValueError(f"choose 1 to {_MAX_CORES} cores, not {len(chosen)}; without a choice, all are summarised")
    for core in chosen:
        if core not in range(run.cores):
            raise ValueError(f"the run has no core {core}: its cores are 0 to {run.cores - 1}")
    return chosen


def _checked_window(run: Run, window: tuple[int, int]) -> tuple[int, int]:
    first, last = window
    if not 0 <= first < min(last, run.cycles):
        raise ValueError(f"the window {first} to {last} holds none of the run's cycles, 0 to {run.cycles}")
    return int(first), int(min(last, run.cycles))


def close_up(run: Run, core: int) -> tuple[int, int]:
    """A few tiles from the middle of a core's run, or fewer if they would still be crowded."""
    rows, events = rows_of(run), run.events
    work = np.flatnonzero(rows.is_work & (events.core == core))
    copies = work[rows.kind[work] == TRANSFER]
    middle, ends = int(np.median(events.start[work])), [run.cycles]
    if len(copies):
        # A copy that runs once a tile is the rarest of those that repeat.
        sites, counts = np.unique(events.site[copies], return_counts=True)
        site = sites[np.where(counts > 2 * _CLOSE_UP_TILES, counts, len(events) + 1 - counts).argmin()]
        starts = events.start[copies[events.site[copies] == site]]
        if len(starts) > 2 * _CLOSE_UP_TILES:
            middle = int(starts[len(starts) // 2])
            ends.append(int(starts[len(starts) // 2 + _CLOSE_UP_TILES]))
    for pipe in rows.pipes:
        later = events.start[work[(rows.pipe[work] == pipe) & (events.start[work] >= middle)]]
        ends.extend(later[_CLOSE_UP_BARS : _CLOSE_UP_BARS + 1].tolist())
    return middle, max(min(ends), middle + 1)


def _draw_overview(panels: list[Axes], run: Run, window: tuple[int, int]) -> None:
    """A picture per pipe, with a row for each core, darker where the pipe is busier."""
    segments = segments_of(run)
    busy = segments.where(segments.state == BUSY)
    edges, tiles = np.linspace(*window, 241), lanes.tile_count(run, slowest_core(run), window)
    for pipe, axes in enumerate(panels):
        share = lanes.shares(busy, np.arange(run.cores) * PIPES + pipe, edges, tiles)
        extent = (*window, run.cores - 0.5, -0.5)
        axes.imshow(share, style.shades(pipe), vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
        axes.set(title=f"{PIPE_NAMES[pipe]}, all cores: {share.mean():.0%} busy", xlabel="time (cycles)")
        axes.title.set_fontsize(9.5)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 4, 8, 10]))
        axes.tick_params(labelleft=pipe == 0, labelsize=8.5)
        axes.set_ylim(run.cores * 1.02 - 0.5, -0.5 - run.cores * 0.02)  # the frame must not cover a core's row
        axes.spines[:].set_visible(True)
        style.cycle_axis(axes, *window, ticks=2)
    panels[0].set_ylabel("core")
