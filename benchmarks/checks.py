"""What the checks cost: ``python benchmarks/checks.py [NAME ...]``.

Each workload runs with checks off and on, then again at ten times the length. Times are CPU times, the best of three.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import aicore_sim as sim
from aicore_sim import asc, programs

Workload = Callable[..., sim.Run]


def tensor(address: asc.GlobalAddress) -> asc.GlobalTensor:
    result = asc.GlobalTensor()
    result.set_global_buffer(address)
    return result


def local(address: int) -> asc.LocalTensor:
    return asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address)


@asc.jit
def add(x: Any, y: Any, z: Any, tiles: asc.ConstExpr[int]) -> None:
    pipe, sources, target = asc.TPipe(), (tensor(x), tensor(y)), tensor(z)
    inputs, output = [asc.TQue(asc.TPosition.VECIN) for _ in sources], asc.TQue(asc.TPosition.VECOUT)
    for queue in (*inputs, output):
        pipe.init_buffer(queue, 2, 1024)
    for tile in range(tiles):
        for queue, source in zip(inputs, sources, strict=True):
            loaded = queue.alloc_tensor(asc.float32)
            asc.data_copy(loaded, source[tile * 256], 256)
            queue.enque(loaded)
        a, b, c = inputs[0].deque(asc.float32), inputs[1].deque(asc.float32), output.alloc_tensor(asc.float32)
        asc.add(c, a, b, 256)
        output.enque(c)
        inputs[0].free_tensor(a)
        inputs[1].free_tensor(b)
        asc.data_copy(target[tile * 256], output.deque(asc.float32), 256)
        output.free_tensor(c)


@asc.jit
def padded(x: Any, tiles: asc.ConstExpr[int]) -> None:
    """In place, on strided rows whose padding is undefined through all the arithmetic."""
    a, b, data = local(0), local(8192), tensor(x)
    for tile in range(tiles):
        place = data[(asc.get_block_idx() * tiles + tile) * 13]
        gap = 4 * 13 * (asc.get_block_num() * tiles - 1)
        asc.data_copy_pad(a, place, asc.DataCopyExtParams(64, 52, gap, 0))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.abs(b, a, 1024)
        asc.muls(b, b, 0.5, 1024)
        asc.add(a, a, b, 1024)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy_pad(place, a, asc.DataCopyExtParams(64, 52, 0, gap))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def tails(x: Any, y: Any, tiles: asc.ConstExpr[int], zeroed: asc.ConstExpr[bool]) -> None:
    """The arithmetic covers more than each tile loads: stale bytes, or zeros that become NaN."""
    pipe, inputs, outputs = asc.TPipe(), asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
    for queue in (inputs, outputs):
        pipe.init_buffer(queue, 2, 4096)
    for tile in range(tiles):
        a = inputs.alloc_tensor(asc.float32)
        asc.data_copy(a, tensor(x + tile * 1000), 1000)
        inputs.enque(a)
        a, b = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        if zeroed:
            asc.duplicate(a[1000], 0.0, 24)
        asc.abs(b, a, 1024)
        asc.div(b, a, b, 1024)
        asc.adds(b, b, 1.0, 1024)
        inputs.free_tensor(a)
        outputs.enque(b)
        asc.data_copy(tensor(y + tile * 1000), outputs.deque(asc.float32), 1000)
        outputs.free_tensor(b)


@asc.jit
def racy(x: Any, y: Any, tiles: asc.ConstExpr[int]) -> None:
    """No synchronisation at all, so every instruction races."""
    for tile in range(tiles):
        a, b = local(tile % 2 * 1024), local(4096 + tile % 2 * 1024)
        asc.data_copy(a, tensor(x + tile * 256), 256)
        asc.abs(b, a, 256)
        asc.data_copy(tensor(y + tile * 256), b, 256)


@asc.jit
def scalars(x: Any, tiles: asc.ConstExpr[int]) -> None:
    a, data = local(0), tensor(x + 64 * tiles * asc.get_block_idx())
    for tile in range(tiles):
        for i in range(64):
            a.set_value(i, i)
        asc.abs(a, a, 64)
        for i in range(64):
            data.set_value(64 * tile + i, a.get_value(i))


def values(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32) - 0.5


def workloads(n: int) -> dict[str, Callable[[], Workload]]:
    """Each makes its input first, outside the time that is measured."""

    def call(function: Callable[..., sim.Run], *args: Any, **fixed: Any) -> Workload:
        return lambda **options: function(*args, **fixed, **options)

    return {
        "add": lambda: call(sim.launch, add, *values(3, 256_000 * n), 1000 * n),
        "padded-strided": lambda: call(sim.launch, padded, values(64 * 13 * 800 * n), 200 * n, cores=4),
        "stale-tails": lambda: call(sim.launch, tails, *values(2, 500_000 * n) + 1, 500 * n, False),
        "nan-in-padding": lambda: call(sim.launch, tails, *values(2, 500_000 * n) + 1, 500 * n, True),
        "all-races": lambda: call(sim.launch, racy, *values(2, 512_000 * n), 2000 * n),
        "scalars": lambda: call(sim.launch, scalars, values(64 * 40 * n), 10 * n, cores=4),
        "logsoftmax": lambda: call(programs.logsoftmax, values(800 * n, 1001), cores=8),
        "argmax": lambda: call(programs.argmax, values(800 * n, 1001), 1, cores=8),
        "atanh-950pr": lambda: call(programs.atanh, values(2_000_000 * n), chip="950pr", cores=8),
    }


def seconds(workload: Workload) -> tuple[float, float, int]:
    """With checks off, with checks on, and the instructions."""
    best = [float("inf")] * 2
    for checks in (False, True) * 3:
        start = time.process_time()
        run = workload(checks=checks)
        best[checks] = min(best[checks], time.process_time() - start)
    return best[False], best[True], run.instructions


def main() -> None:
    warnings.simplefilter("ignore", sim.KernelWarning)
    print(f"{'workload':16}{'instructions':>13}{'on / off':>10}{'at 10x':>8}{'time at 10x / time':>20}")
    for name in sys.argv[1:] or workloads(1):
        (off, on, count), (long_off, long_on, _) = (seconds(workloads(n)[name]()) for n in (1, 10))
        print(f"{name:16}{count:>13,}{on / off:>10.2f}{long_on / long_off:>8.2f}{long_on / on:>20.1f}", flush=True)


if __name__ == "__main__":
    main()
