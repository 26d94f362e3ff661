"""The scatter plot of predicted against published time."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from aicore_sim.accuracy.score import Result
from aicore_sim.chips import load_chip
from aicore_sim.record.files import atomic_write

_MARKERS = "osD^vP*X<>hp8d"
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000", "#888888")


def save_scatter(results: Sequence[Result], path: str | os.PathLike[str]) -> None:
    """Times span eight decades, which hides any error, so a second panel shows the error itself.
    Only figures with a target are drawn."""
    figure = Figure(figsize=(12, 6.2), layout="constrained")
    times, errors = figure.subplots(1, 2)
    series = defaultdict(list)
    for result in results:
        if result.target is not None and result.figure.unit != "GB/s" and result.target.mean:
            series[result.target.name].append(result)
    for (name, members), marker, colour in zip(series.items(), _MARKERS, itertools.cycle(_COLOURS)):
        published = [result.figure.published * _microseconds(result) for result in members]
        predicted = [result.predicted * _microseconds(result) for result in members]
        times.scatter(published, predicted, 26, colour, marker=marker, alpha=0.75, linewidths=0, label=name)
        percent = [100 * result.error for result in members]
        errors.scatter(published, percent, 26, colour, marker=marker, alpha=0.75, linewidths=0)
    times.set(xscale="log", yscale="log", xlabel="published (µs)", ylabel="predicted (µs)")
    times.plot(times.get_xlim(), times.get_xlim(), color="0.6", linewidth=0.8, zorder=0)
    errors.set(xscale="log", xlabel="published (µs)", ylabel="error (%); the band is ±10%")
    errors.axhspan(-10, 10, color="0.92", zorder=0)
    errors.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    figure.suptitle("Predicted against published time (in-sample)")
    if series:
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)


def _microseconds(result: Result) -> float:
    """In one unit of the result."""
    return {"us": 1, "ns": 1e-3, "cycles": 1 / load_chip(result.case.chip).clock_mhz}[result.figure.unit]
