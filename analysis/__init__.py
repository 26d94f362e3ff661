"""Tables, charts, the verdict and exports, all from a ``Run``. docs/profiling.md describes them.

Names load on first use, so the tables never import matplotlib.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aicore_sim.analysis.charts.banks import plot_banks
    from aicore_sim.analysis.charts.breakdown import plot_stalls
    from aicore_sim.analysis.charts.comparison import plot_comparison
    from aicore_sim.analysis.charts.roofline import plot_roofline
    from aicore_sim.analysis.charts.timeline import plot_timeline
    from aicore_sim.analysis.charts.usage import plot_heatmap, plot_utilisation
    from aicore_sim.analysis.costs import instructions, lanes, lines
    from aicore_sim.analysis.difference import diff
    from aicore_sim.analysis.experiments import what_if
    from aicore_sim.analysis.exports.trace import write_trace
    from aicore_sim.analysis.exports.vendor_csv import write_csv
    from aicore_sim.analysis.judgement import verdict
    from aicore_sim.analysis.memory import buffers, occupancy, traffic
    from aicore_sim.analysis.path import critical_path
    from aicore_sim.analysis.pipes import balance, stalls, timeline, utilisation
    from aicore_sim.analysis.report.page import write_report
    from aicore_sim.analysis.values.comparison import mismatches
    from aicore_sim.analysis.values.departure import first_departure
    from aicore_sim.analysis.values.explanation import explain
    from aicore_sim.analysis.values.snapshot import values_at

_HOMES = {
    "charts.banks": ("plot_banks",),
    "charts.breakdown": ("plot_stalls",),
    "charts.comparison": ("plot_comparison",),
    "charts.roofline": ("plot_roofline",),
    "charts.timeline": ("plot_timeline",),
    "charts.usage": ("plot_heatmap", "plot_utilisation"),
    "costs": ("instructions", "lanes", "lines"),
    "difference": ("diff",),
    "experiments": ("what_if",),
    "report.page": ("write_report",),
    "exports.trace": ("write_trace",),
    "exports.vendor_csv": ("write_csv",),
    "judgement": ("verdict",),
    "memory": ("buffers", "occupancy", "traffic"),
    "path": ("critical_path",),
    "pipes": ("balance", "stalls", "timeline", "utilisation"),
    "values.comparison": ("mismatches",),
    "values.departure": ("first_departure",),
    "values.explanation": ("explain",),
    "values.snapshot": ("values_at",),
}

__all__ = [
    "balance",
    "buffers",
    "critical_path",
    "diff",
    "explain",
    "first_departure",
    "instructions",
    "lanes",
    "lines",
    "mismatches",
    "occupancy",
    "plot_banks",
    "plot_comparison",
    "plot_heatmap",
    "plot_roofline",
    "plot_stalls",
    "plot_timeline",
    "plot_utilisation",
    "stalls",
    "timeline",
    "traffic",
    "utilisation",
    "values_at",
    "verdict",
    "what_if",
    "write_csv",
    "write_report",
    "write_trace",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
