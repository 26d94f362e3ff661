"""From a tensor's elements to their addresses, and back to words such as ``x[0, 0:1344]``."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from aicore_sim.analysis.names import label, source_text
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import GM
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK
from aicore_sim.record.run import Run, Tensor

Spans = Array  # sorted, disjoint (begin, end) rows
_MOST_PARTS = 4


def output_tensor(run: Run, name: str) -> Tensor:
    """Where an output lies, in the shape in which the user sees it."""
    if not run.tensors:
        raise ValueError(f"{run.name} has no record of its arguments: launch it again")
    array, written = run.outputs.get(name), written_allocations(run)
    found = [tensor for tensor in run.tensors if tensor.name == name]
    if array is not None and not found:  # a program may give its outputs other names than its kernel does
        stored = (tensor for tensor in run.tensors if tensor.address >> ALLOCATION_SHIFT in written)
        found = [tensor for tensor in stored if _size(tensor) == array.nbytes]
    if not found:
        raise ValueError(f"{run.name} has no output {name!r}; its outputs are {', '.join(run.outputs) or 'none'}")
    if array is None or array.shape == found[0].shape:
        return found[0]
    return reshaped(found[0], array.dtype, array.shape)


def reshaped(tensor: Tensor, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Tensor:
    strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Tensor(tensor.name, tensor.address, dtype.name, shape, strides)


def written_allocations(run: Run) -> set[int]:
    found: set[int] = set()
    for number, template in enumerate(run.templates):
        for access in template.accesses:
            if access.space == GM and access.write:
                starts = access.start + run.events.address[run.events.instruction == number] * access.moving
                found.update(np.unique(starts >> ALLOCATION_SHIFT).tolist())
    return found


def checked_index(tensor: Tensor, index: int | Sequence[int]) -> tuple[int, ...]:
    """One number counts through the whole tensor."""
    try:
        places = tuple(map(operator.index, index if isinstance(index, Iterable) else [index]))
    except TypeError:
        raise TypeError(f"an element's index is made of whole numbers, not {index!r}") from None
    shape = tensor.shape if len(places) != 1 else (math.prod(tensor.shape),)
    if len(places) != len(shape) or not all(-size <= place < size for place, size in zip(places, shape, strict=True)):
        raise ValueError(f"{tensor} has no element {list(places)}")
    flat = np.ravel_multi_index(places, shape, mode="wrap") if places else 0
    return tuple(map(int, np.unravel_index(flat, tensor.shape)))


def addresses_of(tensor: Tensor, flat: Array) -> Array:
    """Of the elements at these places in row-major order."""
    addresses, rest = np.full(len(flat), tensor.address, np.int64), flat
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.strides), strict=True):
        rest, place = np.divmod(rest, np.int64(size))
        addresses += place * stride
    return addresses


def spans_of(numbers: Array) -> Spans:
    """The runs among sorted, distinct numbers."""
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    if not len(numbers):
        return np.zeros((0, 2), np.int64)
    return np.stack([numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)] + 1], axis=1)


def merged(parts: Sequence[Spans]) -> Spans:
    spans = np.concatenate([np.zeros((0, 2), np.int64), *parts])
    spans = spans[np.argsort(spans[:, 0])]
    ends = np.maximum.accumulate(spans[:, 1])
    first = np.append(True, spans[1:, 0] > ends[:-1])[: len(spans)]
    return np.stack([spans[first, 0], ends[np.roll(first, -1)]], axis=1)


def site_columns(run: Run, site: int) -> dict[str, Any]:
    file, line = run.sites[site]
    stack = " < ".join(label(*frame) for frame in run.stack(site))
    return {"file": file, "line": line, "source": source_text(run, file, line), "stack": stack}


def name_local(spans: Spans) -> str:
    return "UB " + _listed(
        [f"{begin:#x}..{end - 1:#x}" for begin, end in spans[: _MOST_PARTS + 1].tolist()], len(spans)
    )


def name_global(run: Run, spans: Spans) -> str:
    names = []
    for number in np.unique(spans[:, 0] >> ALLOCATION_SHIFT).tolist():
        own = spans[spans[:, 0] >> ALLOCATION_SHIFT == number]
        tensors = (t for t in run.tensors if t.address <= own[0, 0] and own[-1, 1] <= t.address + _size(t))
        tensor = next((t for t in tensors if t.strides == reshaped(t, np.dtype(t.dtype), t.shape).strides), None)
        if tensor is None:
            parts = [f"{begin}..{end - 1}" for begin, end in (own[: _MOST_PARTS + 1] & OFFSET_MASK).tolist()]
            names.append(f"{run.gm_names[number]} bytes {_listed(parts, len(own))}")
        else:
            size = as_dtype(tensor.dtype).size
            names.append(name_elements(tensor, (own - tensor.address + [0, size - 1]) // size))
    return "; ".join(names)


def name_elements(tensor: Tensor, spans: Spans) -> str:
    """``spans`` count elements in row-major order."""
    shape = tensor.shape or (1,)
    first, last = (np.array(np.unravel_index(flat, shape)) for flat in (spans[:, 0], spans[:, 1] - 1))
    low, high = np.minimum(first, last).min(axis=1), np.maximum(first, last).max(axis=1)
    whole_below = np.cumsum(np.append(False, (first != last).any(axis=1)[:-1])) > 0  # under an axis that a span crosses
    low, high = np.where(whole_below, 0, low), np.where(whole_below, np.array(shape) - 1, high)
    if math.prod(high - low + 1) == np.diff(spans).sum():
        return (
            f"{tensor.name}[{', '.join(f'{a}' if a == b else f'{a}:{b + 1}' for a, b in zip(low, high, strict=True))}]"
        )
    if len(spans) == 1:
        return f"{tensor.name}{first[:, 0].tolist()} to {tensor.name}{last[:, 0].tolist()}"
    return _listed(
        [name_elements(tensor, spans[n : n + 1]) for n in range(min(len(spans), _MOST_PARTS + 1))], len(spans)
    )


def _listed(parts: list[str], count: int) -> str:
    return ", ".join(parts) if count <= _MOST_PARTS else f"{', '.join(parts[:2])} and {count - 2:,} more pieces"


def _size(tensor: Tensor) -> int:
    return math.prod(tensor.shape) * as_dtype(tensor.dtype).size
