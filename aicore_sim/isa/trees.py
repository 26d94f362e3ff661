"""Reductions, in the order in which the hardware combines elements."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.elementwise import Function
from aicore_sim.isa.enums import ReduceType


def identity(kind: ReduceType, dtype: np.dtype[Any]) -> Any:
    """What a masked lane counts as."""
    if kind == ReduceType.SUM:
        return dtype.type(0)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if kind == ReduceType.MAX else np.iinfo(dtype).max)
    return dtype.type(-np.inf if kind == ReduceType.MAX else np.inf)


def tree_sum(x: Array, add: Function = np.add) -> Array:
    """Sum the last axis as a binary tree of adjacent pairs, rounding at every node."""
    shape, width, flat = x.shape[:-1], x.shape[-1], x.reshape(-1)
    while width > 1:
        if width % 2:
            rows = flat.reshape(-1, width)
            flat, width = np.concatenate([rows, np.zeros_like(rows[:, :1])], axis=1).reshape(-1), width + 1
        flat, width = add(flat[0::2], flat[1::2]), width // 2
    return flat.reshape(shape)


def extreme_value(x: Array, kind: ReduceType) -> Array:
    """`extreme` of many short rows, without the index."""
    value: Array = (np.maximum if kind == ReduceType.MAX else np.minimum).reduce(x.T.copy())
    # Which zero or which NaN comes out depends on the order of the operands.
    return value if np.minimum.reduce(np.abs(value)) > 0 else extreme(x, kind)[0]


def first_extreme(x: Array, kind: ReduceType) -> tuple[Array, int]:
    """`extreme` of one row. The value comes as an array of one."""
    if x.itemsize >= 4:
        index = int(x.argmax() if kind == ReduceType.MAX else x.argmin())
        if x[index]:
            return x[index : index + 1], index
    value, indices = extreme(x[None], kind)
    return value, int(indices[0])


@functools.lru_cache(maxsize=256)
def _row_starts(shape: tuple[int, ...]) -> Array:
    return np.arange(0, math.prod(shape), shape[-1]).reshape(shape[:-1])


def extreme(x: Array, kind: ReduceType) -> tuple[Array, Array]:
    """The max or min of the last axis and its first index. NaN wins, and +0 is above -0."""
    keys = x.astype(np.float32) if x.dtype.kind not in "iu" and x.itemsize < 4 else x
    index = keys.argmax(-1) if kind == ReduceType.MAX else keys.argmin(-1)
    rows = _row_starts(x.shape)
    value = x.take(rows + index)
    if x.dtype.kind in "iu" or np.count_nonzero(value) == value.size:
        return value, index
    preferred = (keys == 0) & (np.signbit(keys) == (kind == ReduceType.MIN))
    index = np.where((value == 0) & preferred.any(-1), preferred.argmax(-1), index)
    return x.take(rows + index), index
