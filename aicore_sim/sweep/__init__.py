"""Run a kernel over a grid of configurations."""

from aicore_sim.sweep.chart import plot_sweep
from aicore_sim.sweep.driver import sweep

__all__ = ["plot_sweep", "sweep"]
