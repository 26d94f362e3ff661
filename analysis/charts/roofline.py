"""The roofline: arithmetic achieved, against what memory and the vector units allow."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from aicore_sim.analysis import costs
from aicore_sim.analysis.charts import style
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.wording import count_of
from aicore_sim.isa.instruction import MTE2, V
from aicore_sim.record.run import Run


def plot_roofline(run: Run, path: style.Destination = None) -> Figure:
    """An operation is one unmasked lane of one vector instruction. The flat roof is for the simplest instructions, so a
    kernel that divides or takes exponentials cannot reach it."""
    lanes, moved = costs.lanes(run), int(rows_of(run).bytes.sum())
    operations = int(lanes["active"].sum())
    with style.chart(style.heading(run), 4.6, path) as figure:
        axes = figure.add_subplot()
        if not operations or not moved:
            lacking = "does no vector arithmetic" if not operations else "copies nothing to or from global memory"
            style.say_nothing_to_show(axes, f"The kernel {lacking}, so it has no place on a roofline.")
            return figure
        _draw(axes, run, operations / moved, operations / run.time_us / 1000, costs.peak_lanes(run))
    return figure


def _draw(axes: Axes, run: Run, intensity: float, achieved: float, lanes_per_cycle: float) -> None:
    chip, cores = run.chip, min(run.cores, run.chip.cores)
    gigahertz = chip.clock_mhz / 1000
    peak = lanes_per_cycle * cores * gigahertz
    ports = (chip["dma.load_port"] + chip["dma.store_port"]) * cores * gigahertz
    slopes = {"HBM": chip["hbm.bandwidth"], "L2": chip["l2.bandwidth"]}
    slopes = {name: rate for name, rate in slopes.items() if rate < ports} | (
        {"Copy ports": ports} if ports <= slopes["L2"] else {}
    )
    slowest, fastest = min(slopes.values()), max(slopes.values())
    left, right = min(intensity, peak / fastest) / 12, max(intensity, peak / slowest) * 8

    axes.plot([peak / fastest, right], [peak, peak], color=style.PIPE_COLOURS[V], linewidth=2.2)
    axes.lines[-1].set_label(f"Vector peak of {count_of(cores, 'core')}: {peak:,.0f} Gop/s")
    for (name, rate), dashes in zip(slopes.items(), ("-", "--"), strict=False):
        axes.plot([left, peak / rate], [left * rate, peak], dashes, color=style.PIPE_COLOURS[MTE2], linewidth=2)
        axes.lines[-1].set_label(f"{name}: {rate:,.0f} GB/s")
    roof = min(peak, intensity * min([rate for rate in slopes.values() if intensity * rate >= achieved] or [fastest]))
    axes.plot([intensity] * 2, [achieved, roof], ":", color=style.FAINT)
    axes.plot(intensity, achieved, "o", color=style.INK, markersize=8)
    words = f"{achieved:,.3g}" if achieved < 100 else f"{achieved:,.0f}"
    words += f" Gop/s at {intensity:,.3g} op/B\n{achieved / roof:.0%} of the roof above it"
    axes.annotate(words, (intensity, achieved), (10, -6), textcoords="offset points", va="top")

    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(min(achieved / 4, left * slowest), peak * 2))
    axes.set(xlabel="vector operations per byte copied (op/B)", ylabel="vector operations (Gop/s)", title="Roofline")
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 2000 else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: np.format_float_positional(value, 6, trim="-")))
        axis.set_minor_formatter(NullFormatter())
    axes.grid()
    axes.legend(loc="lower right")
