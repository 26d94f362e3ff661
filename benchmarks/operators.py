"""Print the simulated time of the five operators at LLM shapes, as the tables in docs/operators.md.

python benchmarks/operators.py [NAME ...]
"""

import sys

import numpy as np

import aicore_sim as sim
from aicore_sim import analysis, asc
from aicore_sim.programs.registry import OPERATORS

CHIPS = ("910b1", "950pr")
VOCABULARY, DECODE, PREFILL = (1, 151_936), (32, 4096), (2048, 4096)
SHAPES = {
    "softmax": (VOCABULARY, (8, 151_936), DECODE, PREFILL),
    "logsoftmax": (VOCABULARY, (8, 151_936), DECODE, PREFILL),
    "argmax": (VOCABULARY, (8, 151_936), DECODE, PREFILL),
    "abs_extend": (DECODE, PREFILL),
    "atanh": (DECODE, PREFILL),
}
SHARED = [
    ("softmax", "float16"),
    ("logsoftmax", "float16"),
    *(("argmax", each) for each in ("float16", "bfloat16", "float32")),
]


def cells(name: str, shape: tuple[int, ...], chip: str) -> str:
    run = OPERATORS[name].run(np.zeros(shape, np.float16), chip=chip, values=False)
    verdict = analysis.verdict(run)
    best = f"{verdict.changes[0].gain:.1%} {verdict.changes[0].cause}" if verdict.changes else "none"
    return f"{run.task_us:.1f} | {run.cycles / verdict.bound_cycles:.2f} | {best}"


@asc.jit
def read_and_meet(x: asc.GlobalAddress, count: int) -> None:
    """What any kernel that shares a line must do, with no arithmetic: read, store a result, meet, load and store."""
    own, tile = asc.GlobalTensor(), asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, count)
    own.set_global_buffer(x + asc.get_block_idx() * count)
    for length in (count, 16):
        asc.data_copy(tile, own, length)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(own, tile, 16)
        if length == count:
            asc.sync_all()


def least_time(x: np.ndarray, chip: str) -> float:
    """Of that kernel, on its best number of cores."""
    counts = {cores: x.size // cores // 256 * 256 for cores in range(2, 49)}
    return min(
        sim.launch(read_and_meet, x, count, cores=cores, chip=chip, values=False, checks=False).task_us
        for cores, count in counts.items()
        if count * x.itemsize <= sim.load_chip(chip).ub_usable
    )


def sharing_cells(name: str, dtype: str, lines: int, chip: str) -> str:
    x = OPERATORS[name].generate((lines, VOCABULARY[1]), dtype)
    shared, alone = (OPERATORS[name].run(x, chip=chip, cores=cores, values=False).task_us for cores in (None, lines))
    return f"{shared:.1f} | {alone / shared:.1f} | {alone / least_time(x, chip):.1f}"


def main() -> None:
    print("| Operator | Shape |", " | ".join(f"µs on {chip} | Over the bound | Best change" for chip in CHIPS), "|")
    print(f"|---|---|{'--:|--:|---|' * len(CHIPS)}")
    for name in sys.argv[1:] or SHAPES:
        for shape in SHAPES[name]:
            print(f"| `{name}` | {shape[0]}x{shape[1]} |", " | ".join(cells(name, shape, chip) for chip in CHIPS), "|")
    print("\n| Operator | Lines |", " | ".join(f"µs on {chip} | Gain | Limit" for chip in CHIPS), "|")
    print(f"|---|---|{'--:|--:|--:|' * len(CHIPS)}")
    for name, dtype in SHARED:
        for lines in (1, 8) if name in (sys.argv[1:] or SHAPES) else ():
            row = " | ".join(sharing_cells(name, dtype, lines, chip) for chip in CHIPS)
            print(f"| `{name}` | {lines} of {dtype} | {row} |")


if __name__ == "__main__":
    main()
