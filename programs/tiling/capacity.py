"""Choosing how many elements a tile holds."""

from bisect import bisect_right
from collections.abc import Callable

from aicore_sim.library.steps.units import ceil_div
from aicore_sim.programs.tiling.arguments import Target

# In elements. Below the first, another core saves nothing; below the second, a copy's latency outweighs overlap.
_WORTH_A_CORE = 256
_WORTH_SPLITTING = 2048
_TILES_PER_CORE = 4
LARGEST_CHOSEN = 16384


def preferred_tile(target: Target, elements: int) -> int:
    """Spread the work over the cores, then cut each share so that its copies overlap its arithmetic."""
    share = max(_WORTH_A_CORE, ceil_div(elements, target.most_cores))
    return min(share, max(_WORTH_SPLITTING, ceil_div(share, _TILES_PER_CORE)), LARGEST_CHOSEN)


def level(total: int, most: int, cores: int) -> int:
    """A job size of at most `most` that gives every core the same number of jobs, as nearly as can be."""
    jobs = ceil_div(total, most)
    return most if jobs <= cores else ceil_div(total, ceil_div(jobs, cores) * cores)


def largest_tile(target: Target, space_for: Callable[[int], int]) -> int:
    """The largest tile that fits, given the bytes that each size needs. Refuses a `tile` argument above it."""
    largest = bisect_right(range(1, target.space + 1), target.space, key=space_for)
    if not largest:
        raise too_small(target)
    if target.tile is not None and target.tile > largest:
        raise ValueError(
            f"tile={target.tile} does not fit the {target.space} usable bytes of {target.chip.name}'s unified buffer: "
            f"with buffers={target.buffers} and this dtype, {target.operator} takes at most tile={largest}"
        )
    return largest


def too_small(target: Target) -> ValueError:
    return ValueError(
        f"the {target.space} usable bytes of {target.chip.name}'s unified buffer are too few for {target.operator} "
        f"with buffers={target.buffers}"
    )
