"""Why the model probably misses where it does. These words explain results, and never change one."""

from __future__ import annotations

from fnmatch import fnmatch

from aicore_sim.accuracy.score import Result

# By patterns of a case's id and measure. The first match counts.
_CAUSES = {
    "add.*.[23] mte2": (
        "the published pipe times add up to the task time, as if loads and stores never overlapped; "
        "the kernel as described lets them overlap, and in the model they do"
    ),
    "add.a2.[23] mte3": "the stores overlap the loads and queue behind them; on silicon they seem not to overlap",
    "add.a2.[56] mte3": "on silicon, stores wait longer behind loads that bypass L2 than behind other loads",
    "nd2nz.* mte3": "one parameter sets how long every store waits behind loads; on silicon it varies by kernel",
    "add.* scalar": "the kernel is rewritten in Python, whose scalar work is estimated from its text",
    "nd2nz.* scalar": "its description does not give the index arithmetic, so our rewrite has little",
    "*.first task": "each is a single sample, and they scatter by several microseconds",
    "softmax_950.* mte2": "a first launch's loads are slower than one page walk for each core explains",
    "rescan.16 *": "the published rate of so short a scan probably includes its launch; ours does not",
}


def likely_cause(result: Result) -> str:
    key = f"{result.case.id} {result.figure.measure}"
    return next((cause for pattern, cause in _CAUSES.items() if fnmatch(key, pattern)), "")
