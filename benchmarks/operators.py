"""Print the simulated time of the five operators at LLM shapes, as the table in docs/operators.md.

python benchmarks/operators.py [NAME ...]
"""

import sys

import numpy as np

from aicore_sim import analysis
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


def cells(name: str, shape: tuple[int, ...], chip: str) -> str:
    run = OPERATORS[name].run(np.zeros(shape, np.float16), chip=chip, values=False)
    verdict = analysis.verdict(run)
    best = f"{verdict.changes[0].gain:.1%} {verdict.changes[0].cause}" if verdict.changes else "none"
    return f"{run.task_us:.1f} | {run.cycles / verdict.bound_cycles:.2f} | {best}"


def main() -> None:
    print("| Operator | Shape |", " | ".join(f"µs on {chip} | Over the bound | Best change" for chip in CHIPS), "|")
    print(f"|---|---|{'--:|--:|---|' * len(CHIPS)}")
    for name in sys.argv[1:] or SHAPES:
        for shape in SHAPES[name]:
            print(f"| `{name}` | {shape[0]}x{shape[1]} |", " | ".join(cells(name, shape, chip) for chip in CHIPS), "|")


if __name__ == "__main__":
    main()
