"""Write a run as the vendor's profiler would, so that scripts which read those files keep working."""

from __future__ import annotations

import csv
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aicore_sim.analysis.costs import parts_of
from aicore_sim.analysis.exports import vendor_columns as columns
from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.rows import PIPES, rows_of
from aicore_sim.analysis.segments import (
    AUTO_SYNC,
    BUSY,
    CROSS_CORE,
    FLAG,
    QUEUE_FULL,
    core_ends,
    segments_of,
    state_cycles,
)
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import AICPU, MTE2, MTE3, S, V
from aicore_sim.machine import scalar_unit
from aicore_sim.record.cost import BANK_CONFLICT
from aicore_sim.record.files import write_text
from aicore_sim.record.run import Run

_GIBIBYTE = 1 << 30  # the vendor's "GB"
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(run: Run, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the three summary files, and each core's files of instructions and lines. Returns their paths."""
    counters = pipe_counters(run)
    tables = {
        Path("OpBasicInfo.csv"): _basic_info(run),
        Path("PipeUtilization.csv"): counters.reindex(columns=columns.PIPE_UTILIZATION[run.chip.arch]),
        Path("ResourceConflictRatio.csv"): counters.reindex(columns=columns.RESOURCE_CONFLICT_RATIO[run.chip.arch]),
    }
    options: dict[str, Any] = {"index": False, "na_rep": "NA", "float_format": "%.6f", "lineterminator": "\n"}
    texts = {name: table.to_csv(**options) for name, table in tables.items()} | dict(_core_files(run))
    for name, text in texts.items():
        write_text(Path(folder, name), text)
    return [Path(folder, name) for name in texts]


def pipe_counters(run: Run) -> pd.DataFrame:
    """A row per core, with every vendor column that is modelled. A ratio is of that core's own time."""
    cycles, rows, clock = state_cycles(run), rows_of(run), run.chip.clock_mhz
    total = core_ends(run) - block_starts(run)
    whole = np.maximum(total, 1)
    table: dict[str, Array | str] = {"block_id": np.arange(run.cores), "sub_block_id": "vector0"}
    table |= {"aiv_time(us)": total / clock, "aiv_total_cycles": total}
    moved = np.bincount(rows.lane, rows.bytes, run.cores * PIPES).reshape(run.cores, PIPES)
    segments = segments_of(run)
    stalled = segments.where((segments.state >= FLAG) & (segments.state <= QUEUE_FULL))
    stalled_for = rows.pipe[stalled.row]

    def stall_cycles(chosen: Array) -> Array:
        return np.bincount(stalled.core[chosen], stalled.cycles[chosen], run.cores)

    for pipe, word in columns.PIPE_WORDS.items():
        busy = scalar_unit.busy_cycles(run) if pipe == S else cycles[:, pipe, BUSY]
        # The hardware counts a pipe's own waits, not the time in which it starves behind a stalled scalar unit.
        waits = stall_cycles((stalled.pipe == pipe) & (stalled_for == pipe) & (stalled.state <= CROSS_CORE))
        queue = stall_cycles((stalled.pipe == S) & (stalled_for == pipe) & (stalled.state == QUEUE_FULL))
        table |= {f"aiv_{word}_time(us)": busy / clock, f"aiv_{word}_ratio": busy / whole}
        if pipe == S:
            table["aiv_scalar_wait_time(us)"] = cycles[:, S, FLAG : AUTO_SYNC + 1].sum(axis=1) / clock
            continue
        table[f"aiv_{word}_wait_ratio"] = waits / whole
        table[f"aiv_scalar_{'vector' if pipe == V else word}_stall_time(us)"] = queue / clock
        if pipe in (MTE2, MTE3):
            table[f"aiv_{word}_active_bw(GB/s)"] = moved[:, pipe] / _GIBIBYTE / np.maximum(busy, 1) * clock * 1e6
    losses = losses_of(run)
    conflicts = losses[losses["cause"] == BANK_CONFLICT]
    table["aiv_vec_total_cflt_ratio"] = np.bincount(conflicts["core"], conflicts["cycles"], run.cores) / whole
    return pd.DataFrame(table)


def block_starts(run: Run) -> Array:
    """When each block gets its core: at once, unless the launch has more blocks than the chip has cores."""
    return np.append(np.zeros(run.chip.cores, np.int64), core_ends(run))[: run.cores].clip(max=core_ends(run))


def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula."""
    return f"'{text}" if text.startswith(_FORMULA_MARKS) else text


def _basic_info(run: Run) -> pd.DataFrame:
    kind, clock = "aicpu" if AICPU in rows_of(run).pipes else "vector", round(run.chip.clock_mhz)
    row = (_as_text(run.name), kind, run.task_us, run.cores, None, None, None, clock, clock)
    return pd.DataFrame([row], columns=list(columns.OP_BASIC_INFO))


def _core_files(run: Run) -> Iterator[tuple[Path, str]]:
    """The blocks that take turns on one core of the chip are summed."""
    parts = parts_of(run)
    codes = np.array([_as_text(f"{file}:{line}") for file, line in run.sites], object)
    table = pd.DataFrame(
        {
            "core": parts["core"] % run.chip.cores,
            "instr": parts["op"],
            "pipe": np.array(columns.LANE_NAMES)[parts["pipe"].to_numpy(np.int64)],
            "code": codes[parts["site"].to_numpy(np.int64)],
            "dtype": parts["dtype"],
            "call_count": parts["calls"],
            "cycles": parts["busy_cycles"] + parts["stall_cycles"] + parts["issue_cycles"],
        }
    )
    kinds = (("instr", ["instr", "pipe", "code", "dtype"], columns.INSTRUCTIONS), ("code", ["code"], columns.LINES))
    for kind, keys, header in kinds:
        rows = table.groupby(["core", *keys], as_index=False)[["call_count", "cycles"]].sum()
        rows = rows.sort_values(["core", "cycles"], ascending=[True, False], kind="stable")
        rows["running_time(us)"] = [f"{cycles / run.chip.clock_mhz:.6f}" for cycles in rows["cycles"]]
        if kind == "instr":
            rows = rows.assign(
                addr="NA", detail=[" ".join(pair).rstrip() for pair in zip(rows["code"], rows["dtype"], strict=True)]
            )
        records = zip(*(rows[name].tolist() for name in ("core", *header)), strict=True)
        for core, own in itertools.groupby(records, key=lambda record: record[0]):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([header, *(record[1:] for record in own)])
            yield Path(core_name(core), f"{core_name(core)}_{kind}_exe.csv"), text.getvalue()


def core_name(core: int) -> str:
    """An AI core holds two vector cores."""
    return f"core{core // 2}.veccore{core % 2}"
