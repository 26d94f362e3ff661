"""The column names of the vendor's profiler, in its order (github.com/Ascend/msopprof at d6c29df)."""

from __future__ import annotations

from typing import Final

from aicore_sim.isa.instruction import MTE2, MTE3, S, V

PIPE_WORDS: Final = {S: "scalar", V: "vec", MTE2: "mte2", MTE3: "mte3"}
LANE_NAMES: Final = ("SCALAR", "VECTOR", "MTE2", "MTE3", "AICPU")


def _times(*names: str) -> list[str]:
    return [f"{name}_time(us)" for name in names]


def _pipes(*names: str, bandwidth: bool = False) -> list[str]:
    endings = ("time(us)", "ratio", "active_bw(GB/s)")[: 2 + bandwidth]
    return [f"{name}_{ending}" for name in names for ending in endings]


def _header(cube: list[str], vector: list[str]) -> tuple[str, ...]:
    halves = (("aic", cube), ("aiv", vector))
    columns = (f"{core}_{name}" for core, names in halves for name in ("time(us)", "total_cycles", *names))
    return ("block_id", "sub_block_id", *columns)


def _scalar(*states: str) -> list[str]:
    return [
        *_pipes("scalar"),
        *_times(*(f"scalar_{state}" for state in ("single", "dual", *states, "wait_ib", "wait"))),
    ]


def _conflicts(*kinds: str) -> tuple[str, ...]:
    vector = [
        *(f"vec_{kind}_cflt_ratio" for kind in kinds),
        *(f"{pipe}_wait_ratio" for pipe in ("vec", "mte2", "mte3")),
    ]
    return _header([f"{pipe}_wait_ratio" for pipe in ("cube", "mte1", "mte2", "mte3")], vector)


_CACHE = "icache_miss_rate"
PIPE_UTILIZATION: Final = {
    "2201": _header(
        [
            *_pipes("cube", "mte1", "mte2"),
            *_pipes("mte3", "fixpipe", bandwidth=True),
            _CACHE,
            *_scalar("mte1_stall", "mte2_stall", "mte3_stall", "cube_stall"),
        ],
        [
            *_pipes("vec"),
            *_pipes("mte2", "mte3", bandwidth=True),
            _CACHE,
            *_scalar("mte2_stall", "mte3_stall", "stall_by_ub", "vector_stall"),
        ],
    ),
    "3510": _header(
        [*_pipes("cube", "scalar"), *_pipes("mte1", "mte2", "mte3", "fixpipe", bandwidth=True), _CACHE],
        [*_pipes("vec", "scalar"), *_pipes("mte2", "mte3", bandwidth=True), _CACHE],
    ),
}
RESOURCE_CONFLICT_RATIO: Final = {
    "2201": _conflicts("total", "bankgroup", "bank", "resc", "mte"),
    "3510": _conflicts("stu", "ldu", "sfu"),
}
OP_BASIC_INFO: Final = (
    "Op Name",
    "Op Type",
    "Task Duration(us)",
    "Block Dim",
    "Mix Block Dim",
    "Device Id",
    "Pid",
    "Current Freq",
    "Rated Freq",
)
INSTRUCTIONS: Final = ("instr", "addr", "pipe", "call_count", "cycles", "running_time(us)", "detail")
LINES: Final = ("code", "call_count", "cycles", "running_time(us)")
