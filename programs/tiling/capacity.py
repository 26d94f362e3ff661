"""Choosing how many cores work, and how many elements a tile holds."""

import math
from bisect import bisect_right
from collections.abc import Callable

from aicore_sim.chips import Chip
from aicore_sim.library.steps.units import ceil_div
from aicore_sim.programs.tiling.arguments import Target

_WORTH_SPLITTING = 4096  # elements. In a smaller tile, a copy's latency outweighs what overlap gains
_TILES_PER_CORE = 4
_LARGEST_CHOSEN = 16384


def useful_cores(target: Target, cycles: float) -> int:
    """For work that takes one core so long. Each further core makes a launch longer, so there is a best number."""
    if target.cores is not None:
        return target.cores
    return max(1, min(target.chip.cores, round(math.sqrt(cycles / max(cycles_to_add_a_core(target.chip), 1)))))


def cycles_to_add_a_core(chip: Chip) -> float:
    return chip["launch.start_cycles_per_core"] + chip["launch.task_per_core"] * chip.clock_mhz / 1000


def fewest(jobs: int, cores: int) -> int:
    """The fewest cores on which the busiest has no more jobs than on ``cores``."""
    return ceil_div(jobs, max(ceil_div(jobs, cores), 1))


def preferred_tile(elements: int, cores: int, wanted: int = 0) -> int:
    """Spread the work over the cores, then cut each share so that its copies overlap its arithmetic."""
    share = max(1, ceil_div(elements, cores))
    if wanted:
        return min(share, max(wanted * 3 // 4, ceil_div(share, _TILES_PER_CORE)), wanted)
    return min(share, max(_WORTH_SPLITTING, ceil_div(share, _TILES_PER_CORE)), _LARGEST_CHOSEN)


def level(total: int, most: int, cores: int) -> int:
    """A job size of at most `most` that gives every core the same number of jobs, as nearly as can be."""
    jobs = ceil_div(total, most)
    return most if jobs <= cores else ceil_div(total, ceil_div(jobs, cores) * cores)


def largest_tile(target: Target, space_for: Callable[[int], int], item_bytes: int) -> int:
    """The largest tile that fits, given the bytes that each size needs. Refuses a `tile` argument well above it.

    Released versions fitted somewhat larger tiles, most of all of bytes, and a program that names one must still run.
    """
    largest = bisect_right(range(1, target.space + 1), target.space, key=space_for)
    if not largest:
        raise too_small(target)
    accepted = largest * (13 if item_bytes == 1 else 11) // 10
    if target.tile is not None and target.tile > accepted:
        raise ValueError(
            f"tile={target.tile} does not fit the {target.space} usable bytes of {target.chip.name}'s unified buffer: "
            f"with buffers={target.buffers} and this dtype, {target.operator} takes at most tile={accepted}"
        )
    return largest


def too_small(target: Target) -> ValueError:
    return ValueError(
        f"the {target.space} usable bytes of {target.chip.name}'s unified buffer are too few for {target.operator} "
        f"with buffers={target.buffers}"
    )
