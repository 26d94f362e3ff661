"""Print how much faster a long sweep is in two processes than in one. It needs two idle cores."""

import time

from aicore_sim.sweep import sweep

GRID = {"shape": [(1024, 2048)], "tile": [2048, 4096], "cores": [8, 16, 32], "seed": range(12)}


def seconds(workers: int) -> float:
    started = time.perf_counter()  # elapsed time, as the point is to do the same work sooner
    table = sweep("logsoftmax", GRID, workers=workers, progress=False)
    if set(table["status"]) != {"ok"}:
        raise SystemExit(f"the sweep failed: {set(table['reason'])}")
    return time.perf_counter() - started


if __name__ == "__main__":
    one, two = seconds(1), seconds(2)
    print(f"one process {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast (target 1.7)")
