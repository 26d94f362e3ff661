"""The charts of one run, by the names that the command line and the report use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from matplotlib.figure import Figure

from aicore_sim.analysis.charts.banks import plot_banks
from aicore_sim.analysis.charts.breakdown import plot_stalls
from aicore_sim.analysis.charts.roofline import plot_roofline
from aicore_sim.analysis.charts.style import Destination
from aicore_sim.analysis.charts.timeline import plot_timeline
from aicore_sim.analysis.charts.usage import plot_heatmap, plot_utilisation
from aicore_sim.record.run import Run

CHARTS: Final[dict[str, Callable[[Run, Destination], Figure]]] = {
    "timeline": plot_timeline,
    "stalls": plot_stalls,
    "utilisation": plot_utilisation,
    "heatmap": plot_heatmap,
    "roofline": plot_roofline,
    "banks": plot_banks,
}
