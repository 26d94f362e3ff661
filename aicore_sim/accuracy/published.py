"""The published figures, by case."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aicore_sim.accuracy.case import Case, Figure
from aicore_sim.chips import Chip
from aicore_sim.record.run import Run

_UNITS = {
    "task": "us",
    "core": "us",
    "launch": "us",
    "scalar": "us",
    "vector": "us",
    "mte2": "us",
    "mte3": "us",
    "call": "cycles",
    "period": "ns",
    "bandwidth": "GB/s",
}
_SHORTEST_SCORED_US = 0.1  # below this, a pipe's time is mostly the profiler's own


@functools.cache
def _table() -> dict[str, tuple[str, dict[str, float]]]:
    sources = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["source"]
    return {name: (source["file"], values) for source in sources for name, values in source["cases"].items()}


def published_ids(kernel: str) -> list[str]:
    return [name for name in _table() if name.split(".")[0] == kernel]


def silicon_case(name: str, chip: str, group: str, record: Callable[[Chip], Run], **details: Any) -> Case:
    """The case of this id, with its figures and source. The id begins with the kernel's name."""
    source, values = _table()[name]
    figures = tuple(
        Figure(measure, value, _UNITS[measure], scored=_UNITS[measure] != "us" or value >= _SHORTEST_SCORED_US)
        for measure, value in values.items()
    )
    return Case(name, name.split(".")[0], chip, group, "silicon", source, figures, record, **details)
