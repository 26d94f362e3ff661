"""For users' own tests: that a run is clean, that it takes the cycles it took, and which shapes to try."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Collection
from typing import Any

from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.work import BLOCK, REPEAT
from aicore_sim.record.run import Run

__all__ = ["assert_clean", "assert_cycles", "awkward_shapes"]

_UPDATE = "AICORE_SIM_UPDATE_BASELINES"
_MOST_REPEATS = 255  # of one vector instruction
_CODES = {"race", "deadlock", "flag", "bounds", "alignment", "capacity", "overlap", "undefined", "truncated-copy"}
_CODES |= {"mask", "queue", "overflow", "unsupported", "needless-sync", "crash"}
_CODES |= {"data-cache", "nan", "order", "state", "unwritten", "wrap"}


def assert_clean(run: Run, *, allow: str | Collection[str] = ()) -> Run:
    """Fail, with the findings in full, if the run has an error or a warning whose code is not in ``allow``.

    A run that stopped early, or that was launched with ``checks=False``, is never clean. Returns the run.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not isinstance(run, Run):
        raise TypeError(f"assert_clean takes the Run that a launch returns, not {type(run).__name__}")
    allowed = {allow} if isinstance(allow, str) else set(allow)
    if allowed - _CODES:
        raise ValueError(f"unknown codes {sorted(allowed - _CODES)}; the codes are {', '.join(sorted(_CODES))}")
    faults = [str(f) for f in run.findings if f.severity != "note" and (f.code not in allowed or not run.complete)]
    if not run.complete:
        faults.append("the kernel did not run to its end")
    if not run.options.get("checks", True):
        faults.append("it was launched with checks=False, so nothing was checked")
    if faults:
        raise AssertionError("\n\n".join([f"{run.name} on {run.chip.name} is not clean", *faults]))
    return run


def assert_cycles(run: Run, baseline: str | os.PathLike[str], *, tolerance: float = 0.01, update: bool = False) -> Run:
    """Fail, saying what moved, unless the run's cycles are within ``tolerance`` of those in the ``baseline`` file.

    The file is written if ``update`` is true, or the environment has ``AICORE_SIM_UPDATE_BASELINES=1``. Otherwise a
    missing one fails too. Returns the run.
    """
    __tracebackhide__ = True
    from aicore_sim.analysis.baseline import Baseline

    if not isinstance(run, Run):
        raise TypeError(f"assert_cycles takes the Run that a launch returns, not {type(run).__name__}")
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance is a share of the cycles, such as 0.02, not {tolerance!r}")
    if not run.complete:
        raise AssertionError(f"{run.name} did not run to its end, so its cycles mean nothing")
    stored = Baseline.read(baseline) if os.path.exists(baseline) else None  # another kind of file is never replaced
    if update or os.environ.get(_UPDATE) == "1":
        Baseline.of(run).write(baseline)
    elif stored is None:
        raise AssertionError(f"there is no baseline at {baseline}. Run with {_UPDATE}=1 to store {run.cycles:,} cycles")
    elif abs(run.cycles - stored.cycles) > tolerance * stored.cycles:
        moved = Baseline.of(run).moved_from(stored)
        raise AssertionError(f"{moved}\nIf that is meant, run with {_UPDATE}=1 to update {baseline}")
    return run


def awkward_shapes(tile: int, cores: int = 1, dtype: Any = "float32", dims: int = 1) -> list[tuple[int, ...]]:
    """Shapes on and around the boundaries at which kernels go wrong, smallest first. ``tile`` is in elements.

    With one dimension, the lengths lie around a 32-byte block, a repeat and a tile, and around giving each core one of
    those. With two, the rows are such lengths, and their number lies around the number of cores.
    """
    tile, cores, size = operator.index(tile), operator.index(cores), as_dtype(dtype).size
    if min(tile, cores) < 1 or dims not in (1, 2):
        raise ValueError(f"tile and cores must be at least 1, and dims 1 or 2, not {tile}, {cores} and {dims}")
    block, repeat = BLOCK // size, REPEAT // size
    edges = {1, block, repeat, tile, 2 * tile, min(_MOST_REPEATS * repeat, tile)}

    def around(numbers: set[int]) -> list[int]:
        return sorted({number + step for number in numbers for step in (-1, 0, 1)} - {0})

    if dims == 1:
        return [(length,) for length in around(edges | {cores, cores * block, cores * tile, (cores + 1) * tile})]
    # Each width and each count comes up, without the cost of every pairing.
    widths, counts = around(edges), sorted({1, *around({cores}), 2 * cores + 1})
    shapes = {*zip(itertools.cycle(counts), widths), *((count, tile + 1) for count in counts)}
    return sorted(shapes, key=lambda shape: (shape[0] * shape[1], shape))
