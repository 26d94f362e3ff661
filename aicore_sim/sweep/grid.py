"""The configurations of a grid."""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import DataType

MAX_CONFIGURATIONS = 1_000_000
RESULT_COLUMNS = ("status", "reason", "correct", "cycles", "time_us", "task_us", "instructions", "errors", "warnings")

Configuration = dict[str, Any]


def expand(grid: Mapping[str, Any]) -> list[Configuration]:
    """Every combination, the last axis varying fastest. A value that is no list counts as a list of one."""
    axes = {}
    for name, values in grid.items():
        if not isinstance(name, str) or name in (*RESULT_COLUMNS, "best"):
            raise ValueError(f"{name!r} cannot name an axis: give a string that is not one of the result's columns")
        one_shape = name == "shape" and isinstance(values, tuple) and all(isinstance(size, int) for size in values)
        many = isinstance(values, Iterable) and not isinstance(values, str | Mapping) and not one_shape
        plain = [
            _plain(name, value) for value in itertools.islice(values if many else [values], MAX_CONFIGURATIONS + 1)
        ]
        axes[name] = list({json.dumps(value): value for value in plain}.values())
        if not plain:
            raise ValueError(f"the axis {name} has no values")
    if (count := math.prod(map(len, axes.values()))) > MAX_CONFIGURATIONS:
        raise ValueError(f"the grid has {count:,} configurations, and the limit is {MAX_CONFIGURATIONS:,}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _plain(name: str, value: Any) -> Any:
    """A value that can be stored, compared, and sent to another machine."""
    if isinstance(value, list | tuple):
        return tuple(_plain(name, item) for item in value)
    if isinstance(value, Mapping):
        return {str(key): _plain(name, item) for key, item in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.dtype | DataType) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"the axis {name} holds {value!r}; use numbers, strings, dtypes, paths, or tuples or dicts of them")
