"""What a launch takes before a kernel's first instruction, and around its cores."""

from __future__ import annotations

from typing import NamedTuple

from aicore_sim.chips import Chip


class Startup(NamedTuple):
    fetch: int  # cycles that each core waits for its code, on a first launch
    scalar: int  # cycles that its scalar unit then spends on the arguments and the stack
    launch_us: float  # what the task takes beyond its slowest core
    spread: float  # cycles from the first core's first instruction to the last core's

    @property
    def cycles(self) -> int:
        """Core time before the first instruction."""
        return self.fetch + self.scalar


def startup(chip: Chip, cores: int, state: str) -> Startup:
    others, per_ns, first = min(cores, chip.cores) - 1, chip.clock_mhz / 1000, state == "first"
    # The cores read the same arguments, and queue for them unless they are still cached.
    queueing = 0 if state == "warm" else others * chip["launch.start_cycles_per_core"]
    dispatch_ns = others * chip["launch.task_per_core"]
    return Startup(
        fetch=round(first * chip["launch.first_fetch"] * chip.clock_mhz),
        scalar=round(chip["launch.start_cycles"] + queueing),
        launch_us=chip["launch.task"] + dispatch_ns / 1000 + first * chip["launch.first_task"],
        spread=dispatch_ns * per_ns + queueing,
    )
