"""Wire a kernel, the machine and the checks together."""

from aicore_sim.launcher.aicpu import launch_aicpu
from aicore_sim.launcher.launching import launch
from aicore_sim.launcher.observers import across_threads, default_option, observed
from aicore_sim.launcher.options import MAX_BLOCKS, MAX_INSTRUCTIONS, Options
from aicore_sim.launcher.retiming import retime
from aicore_sim.launcher.setup import Kernel, Setup

__all__ = [
    "MAX_BLOCKS",
    "MAX_INSTRUCTIONS",
    "Kernel",
    "Options",
    "Setup",
    "across_threads",
    "default_option",
    "launch",
    "launch_aicpu",
    "observed",
    "retime",
]
