"""Print the simulator's peak memory in two cases that defeat its sharing of instructions.

python benchmarks/memory.py
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from speed import peak_bytes, report

import aicore_sim as sim
from aicore_sim import asc


@asc.jit
def never_the_same(calls: int) -> None:
    tile = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 16384)
    asc.duplicate(tile, 0.0, 16384)
    for call in range(calls):
        part = tile[call % 1000 * 8 :]
        asc.adds(part, part, 1.0, 1 + call // 1000 + call % 7 * 1000)


@asc.jit
def tiny(x: asc.GlobalAddress) -> None:
    stored, tile = asc.GlobalTensor(), asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8)
    stored.set_global_buffer(x + 8 * asc.get_block_idx())
    asc.duplicate(tile, 1.0, 8)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(stored, tile, 8)


def peak_of_calls(calls: int) -> tuple[int, int]:
    run = sim.launch(never_the_same, calls)
    return peak_bytes(), run.instructions


def peak_of_blocks(blocks: int) -> int:
    sim.launch(tiny, np.zeros(8 * blocks, np.float32), cores=blocks)
    return peak_bytes()


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        (less, fewer), (more, further) = pool.map(peak_of_calls, (30_000, 130_000))
        report("a new address and count each call", (more - less) / (further - fewer), 600, "B per added instruction")
        report("a tiny kernel on 2,048 blocks", pool.submit(peak_of_blocks, 2048).result() / 1e6, 200, "MB")


if __name__ == "__main__":
    main()
