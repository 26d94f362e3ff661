"""The bank-conflict map."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from aicore_sim.analysis.charts import style
from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.names import label, locations, source_text
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import V
from aicore_sim.record.cost import BANK_CONFLICT
from aicore_sim.record.run import Run

_SHOWN = 6


def plot_banks(run: Run, path: style.Destination = None) -> Figure:
    """Cycles that the vector pipe loses at each bank of the unified buffer, and the lines that lose them."""
    losses = losses_of(run)
    losses = losses[losses["cause"] == BANK_CONFLICT]
    by_line = losses["cycles"].groupby(list(locations(run, losses["site"].to_numpy()).values())).sum() / run.cores
    worst = by_line.nlargest(_SHOWN)
    with style.chart(style.heading(run), 3.7 + 0.28 * len(worst) if len(worst) else 1.4, path) as figure:
        if not len(worst):
            style.say_nothing_to_show(figure.add_subplot(), "No vector instruction loses a cycle to a bank conflict.")
            return figure
        upper, lower = figure.subfigures(2, height_ratios=[2.4, 0.9 + 0.28 * len(worst)], squeeze=False).ravel()
        grid, axes = _by_bank(run) / run.cores, upper.add_subplot()
        picture = axes.pcolormesh(grid, cmap=style.shades(V), vmin=0, edgecolors="#DDDDDD", linewidth=0.5)
        upper.colorbar(picture, label="cycles per core", format="{x:,.0f}", aspect=10, pad=0.015)
        for (bank, group), cycles in np.ndenumerate(grid):
            if cycles >= 0.5 and grid.shape[1] <= 16:
                words = f"{cycles:,.0f}" if cycles < 1e4 else f"{cycles / 1000:,.0f}k"
                axes.text(group + 0.5, bank + 0.5, words, ha="center", va="center", fontsize=8)
        axes.set_xticks(np.arange(grid.shape[1]) + 0.5, map(str, range(grid.shape[1])))
        axes.set_yticks(np.arange(grid.shape[0]) + 0.5, map(str, range(grid.shape[0])))
        axes.set(xlabel="bank group (consecutive 32-byte blocks)", ylabel="bank in the group", ylim=(len(grid), 0))
        axes.set_title(f"Bank conflicts cost {by_line.sum():,.0f} cycles per core")

        axes = lower.add_subplot()
        names = [f"{style.shorten_place(label(*at))}  {style.shorten(source_text(run, *at), 40)}" for at in worst.index]
        bars = axes.barh(range(len(worst)), worst, 0.7, color=style.PIPE_COLOURS[V])
        axes.bar_label(bars, fmt="{:,.0f}", padding=4, fontsize=8.5)
        axes.set_yticks(range(len(worst)), names)
        axes.set(ylim=(len(worst) - 0.5, -0.5), xlabel="cycles per core", title="By line")
        style.cycle_axis(axes, 0, 1.14 * worst.max(), 5)
    return figure


def _by_bank(run: Run) -> Array:
    """Each instruction's lost cycles, shared out as the model saw its accesses refused."""
    grid = np.zeros((int(run.chip["banks.per_group"]), int(run.chip["banks.groups"])))
    losses = losses_of(run)
    lost = losses[losses["cause"] == BANK_CONFLICT].groupby("instruction")["cycles"].sum()
    for number, cycles in zip(lost.index, lost, strict=True):
        refusals = [refusal for loss in run.costs[number].losses for refusal in loss.banks]
        total = sum(weight for _, _, weight in refusals)
        for group, bank, weight in refusals:
            grid[bank % len(grid), group % grid.shape[1]] += cycles * weight / max(total, 1)
    return grid
