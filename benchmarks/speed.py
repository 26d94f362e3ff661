"""Print the simulator's speed as ratios of CPU times, all measured in this one run.

    python benchmarks/speed.py [--quick] [NAME ...]

Each workload runs in a process of its own, so that its peak memory is its own. --quick leaves out the tenfold sizes.
"""

import argparse
import functools
import multiprocessing
import resource
import runpy
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import simpy

import aicore_sim as sim
from aicore_sim import programs

HERE = Path(__file__).parent
ATANH_TILE = 8192
# A simulation, which returns its run and its result, and the same work in NumPy.
Work = tuple[Callable[[], tuple[sim.Run, Any]], Callable[[], Any]]


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    before = cpu_seconds()
    result = function()
    return cpu_seconds() - before, result


def typical(function: Callable[[], Any], times: int = 3) -> float:
    """The median, not the least: the tenfold size runs only once, and should be compared with a run like it."""
    return statistics.median(timed(function)[0] for _ in range(times))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def random(size: int, dtype: str, seed: int = 0) -> Any:
    """Filled in pieces, so that making it sets no memory peak."""
    generator, values = np.random.default_rng(seed), np.empty(size, dtype)
    for start in range(0, size, 1 << 16):
        values[start : start + (1 << 16)] = generator.uniform(-0.98, 0.98, min(1 << 16, size - start))
    return values


def add(size: int, dtype: str, cores: int, tile: int, source: bool, scale: float) -> Work:
    per_core = -(-int(size * scale) // (16 * cores)) * 16
    x, y, z = (random(per_core * cores, dtype, seed) for seed in range(3))
    if source:
        kernel = sim.load(HERE / "kernels.cpp", "add", defines={"DTYPE": "half" if dtype == "float16" else "float"})
    else:
        kernel = runpy.run_path(str(HERE.parent / "examples" / "add.py"))["add"]
    return lambda: (sim.launch(kernel, x, y, z, per_core, tile, 2, cores=cores), z), lambda: x + y


def atanh(source: bool, scale: float) -> Work:
    per_core = max(int(32 * scale), 1) * ATANH_TILE
    x = random(64 * per_core, "float32")

    def simulate() -> tuple[sim.Run, Any]:
        if not source:
            run = programs.atanh(x, chip="950pr", cores=64, tile=ATANH_TILE)
            return run, run.outputs["y"]
        y, kernel = np.empty_like(x), sim.load(HERE / "kernels.cpp", "inverse_tanh", defines={"DTYPE": "float"})
        return sim.launch(kernel, x, y, per_core, ATANH_TILE, chip="950pr", cores=64), y

    return simulate, lambda: 0.5 * np.log((1 + x) / (1 - x))


def logsoftmax(chip: str, scale: float) -> Work:
    x = random(int(4096 * scale) * 4096, "float32").reshape(-1, 4096)

    def formula() -> Any:
        e = np.exp(x - x.max(axis=1, keepdims=True))
        return np.log10(e / e.sum(axis=1, keepdims=True))

    return lambda: ((run := programs.logsoftmax(x, chip=chip)), run.outputs["y"]), formula


def scale_rows(scale: float) -> Work:
    rows = max(int(400 * scale), 1)
    x = random(16 * rows * 128, "float32").reshape(-1, 128)
    y, kernel = np.empty_like(x), sim.load(HERE / "kernels.cpp", "scale_rows", defines={"DTYPE": "float"})
    return lambda: (sim.launch(kernel, x, y, rows, 128, cores=16), y), lambda: x * (x[:, :1] + x[:, 1:2])


def bare_simpy(instructions: int) -> None:
    env = simpy.Environment()
    store = simpy.Store(env)

    def issue() -> Any:
        for number in range(instructions):
            yield store.put(number)
            yield env.timeout(1)

    def execute() -> Any:
        for _ in range(instructions):
            yield store.get()
            yield env.timeout(1)

    env.process(issue())
    env.run(env.process(execute()))


small_add = functools.partial(add, 20_000 * 256, "float32", 1, 256)
large_add = functools.partial(add, 8192 * 8192, "float16", 48, 16384)
# What to run, what to compare it with, and the target for that ratio.
WORKLOADS: dict[str, tuple[Callable[[float], Work], str, float]] = {
    "add-small-tiles": (functools.partial(small_add, False), "SimPy", 1.5),
    "add-8192": (functools.partial(large_add, False), "NumPy", 3),
    "atanh": (functools.partial(atanh, False), "NumPy", 10),
    "logsoftmax-910b1": (functools.partial(logsoftmax, "910b1"), "NumPy", 10),
    "logsoftmax-950pr": (functools.partial(logsoftmax, "950pr"), "NumPy", 10),
    "add-small-tiles-c++": (functools.partial(small_add, True), "add-small-tiles", 5),
    "add-8192-c++": (functools.partial(large_add, True), "add-8192", 5),
    "atanh-c++": (functools.partial(atanh, True), "atanh", 5),
    "queues-and-scalars-c++": (scale_rows, "SimPy", 5),
}


class Measurement(NamedTuple):
    seconds: float
    baseline: float
    instructions: int
    memory: int  # beyond the tensors


def measure(name: str, scale: int) -> Measurement:
    prepare, against, _ = WORKLOADS[name]
    prepare(0.01)[0]()  # imports, and any C++ build
    simulate, formula = prepare(scale)
    before = peak_bytes()
    seconds, (run, result) = timed(simulate)
    new_tensors = 0 if name.startswith(("add", "queues")) else sum(output.nbytes for output in run.outputs.values())
    memory, instructions = peak_bytes() - before - new_tensors, run.instructions
    if run.findings or not np.allclose(result, formula(), rtol=1e-4, atol=1e-6):
        raise SystemExit(f"{name} is wrong: {run.findings}")
    if scale > 1:
        return Measurement(seconds, 0, instructions, memory)
    baseline = functools.partial(bare_simpy, instructions) if against == "SimPy" else formula
    # In turn, so that a busy host slows both. NumPy's first call after a pause can take twice as long as its next.
    turns = [(timed(simulate)[0], typical(baseline, 3 if against == "NumPy" else 1)) for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return Measurement(ours, theirs, instructions, memory)


def in_new_process(name: str, scale: int) -> Measurement:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, name, scale).result()


def report(label: str, value: float, target: float, unit: str) -> None:
    print(f"{label:34} {value:7.2f} {unit:28} target {target:<4g} {'MISSED' * (value > target)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--quick", action="store_true")
    arguments, once = parser.parse_args(), functools.cache(lambda name: in_new_process(name, 1))
    for name in arguments.names or WORKLOADS:
        _, against, target = WORKLOADS[name]
        if name.endswith("c++") and not shutil.which("g++"):
            print(f"{name}: skipped, because g++ is missing")
            continue
        one = once(name)
        baseline = once(against).seconds if against in WORKLOADS else one.baseline
        report(f"{name} ({one.seconds:.1f} s)", one.seconds / baseline, target, f"x {against}")
        if not arguments.quick:
            ten = in_new_process(name, 10)
            report("  ten times the size", ten.seconds / one.seconds, 12, "x the time")
            report(
                "  memory",
                (ten.memory - one.memory) / (ten.instructions - one.instructions),
                200,
                "B per added instruction",
            )

    def starting(*words: str) -> float:
        return typical(lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True), 7)

    report(
        "aicore-sim --help",
        starting("-m", "aicore_sim", "--help") / starting("-c", "import numpy"),
        2,
        "x import numpy",
    )


if __name__ == "__main__":
    main()
