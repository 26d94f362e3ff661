"""Print what the analysis costs, as ratios of CPU times, all measured in this one run.

python benchmarks/analysis.py [NAME ...]
"""

import argparse
import functools
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from speed import HERE, peak_bytes, random, report, small_add, timed, typical

import aicore_sim as sim
from aicore_sim import analysis, programs

NORM = HERE.parent / "examples" / "add_rms_norm"
EXPLAIN = "explain-folder"


def norm(rows: int, columns: int) -> sim.Run:
    x = random(rows * columns, "float16").reshape(rows, columns)
    return sim.load_op(NORM)(x, x.copy(), x[0].copy())


def softmax(rows: int, columns: int, chip: str) -> sim.Run:
    return programs.softmax(random(rows * columns, "float32").reshape(rows, columns), chip=chip, tile=1024)


# The arguments of a command that issues about 130,000 instructions.
COMMANDS = {
    "profile-logsoftmax": ["logsoftmax", "--shape", "6912x4096"],
    "profile-folder": [str(NORM), "x1=2304x4096:float16", "x2=2304x4096:float16", "gamma=4096:float16"],
}
# A launch of about a million instructions, at a scale of 1.
LAUNCHES: dict[str, Callable[[float], sim.Run]] = {
    "verdict-add": lambda scale: small_add(False, 3 * scale)[0]()[0],
    "verdict-softmax-910b1": lambda scale: softmax(int(92_000 * scale), 256, "910b1"),
    "verdict-softmax-950pr": lambda scale: softmax(int(364_000 * scale), 256, "950pr"),
    "verdict-folder": lambda scale: norm(int(18_000 * scale), 1024),
}


def compare_commands(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def command(*words: str) -> None:
            line = [sys.executable, "-m", "aicore_sim", words[0], *COMMANDS[name], *words[1:]]
            subprocess.run(line, check=True, capture_output=True, cwd=folder)

        command("run", "--save", "first.run")  # also any C++ build
        instructions = sim.Run.load(Path(folder, "first.run")).instructions
        running = typical(functools.partial(command, "run"))
        profiling = typical(functools.partial(command, "profile", "--out", "profile"))
    report(f"{name} ({profiling:.1f} s)", profiling / running, 2.5, f"x run, {instructions:,} instructions")


def compare_verdict(name: str) -> None:
    analysis.verdict(LAUNCHES[name](0.01))  # imports, and any C++ build
    running, run = timed(functools.partial(LAUNCHES[name], 1))
    judging, _ = timed(functools.partial(analysis.verdict, run))
    report(f"{name} ({judging:.1f} s)", judging / running, 0.5, f"x run, {run.instructions:,} instructions")


def explain_once(history: bool) -> tuple[float, int]:
    """The CPU time and peak memory of a 1024x4096 operator, with or without an answer about one element."""
    x = random(1024 * 4096, "float16").reshape(1024, 4096)
    sim.load_op(NORM)(x[:1], x[:1], x[0])  # imports, and the build

    def answer() -> None:
        run = sim.load_op(NORM)(x, x.copy(), x[0].copy(), history=history)
        if history:
            analysis.explain(run, "y", (1000, 1370))

    return timed(answer)[0], peak_bytes()


def compare_explain() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        plain, explained = pool.map(explain_once, (False, True))
    report(f"{EXPLAIN} ({explained[0]:.1f} s)", explained[0] / plain[0], 3, "x a plain run")
    report("  memory", explained[1] / plain[1], 2, "x a plain run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join([*COMMANDS, *LAUNCHES, EXPLAIN])}")
    for name in parser.parse_args().names or [*COMMANDS, *LAUNCHES, EXPLAIN]:
        if name.endswith("folder") and not shutil.which("g++"):
            print(f"{name}: skipped, because g++ is missing")
        elif name == EXPLAIN:
            compare_explain()
        else:
            (compare_commands if name in COMMANDS else compare_verdict)(name)


if __name__ == "__main__":
    main()
