"""Where a kernel first leaves the user's own intermediate results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.analysis.names import label
from aicore_sim.analysis.values.comparison import mismatches, to_array, tolerances
from aicore_sim.analysis.values.elements import checked_index, output_tensor
from aicore_sim.analysis.values.explanation import story
from aicore_sim.isa.dtypes import Array
from aicore_sim.record.run import Run
from aicore_sim.record.sites import Location

_Row = dict[Any, Any]
_FEW, _NEIGHBOURS = 16, 4


class Departure(NamedTuple):
    name: str  # the first of the intermediate results that the kernel never produces
    file: str
    line: int
    core: int
    op: str
    value: Any  # what that line produced
    expected: Any  # that intermediate result, for this element
    element: str
    lines: tuple[Location, ...]  # all that no intermediate result confirms, oldest first

    def __str__(self) -> str:
        later = ", ".join(label(*place) for place in self.lines if place != (self.file, self.line))
        return (
            f"For {self.element}, the kernel never produces {self.name} = {self.expected:.7g}. It departs at "
            f"{label(self.file, self.line)}, where {self.op} gives {self.value:.7g} on core {self.core}."
        ) + f" Nothing confirms {later} either." * bool(later)


def first_departure(
    run: Run,
    intermediates: Mapping[str, Any],
    output: str | None = None,
    index: int | Sequence[int] | None = None,
    rtol: float | None = None,
) -> Departure | None:
    """Follow one element, and name the first line whose value none of your ``intermediates`` confirms.

    They are whole arrays, in the order in which your reference computes them. Without an ``index``, one of them must be
    named after an output, and its first wrong element is followed. None means that the kernel produces them all.
    """
    arrays = {name: to_array(value, name) for name, value in intermediates.items()}
    output = output or next((name for name in reversed(arrays) if name in run.outputs), None)
    if output is None or (index is None and output not in arrays):
        known = ", ".join(run.outputs) or "none"
        raise ValueError(f"name one of the results after an output ({known}), or give output= and index=")
    if index is None:
        wrong = mismatches(run, {output: arrays[output]}, rtol)
        if wrong.empty:
            return None
        index = wrong["index"].iloc[int(np.argmax(wrong["core"] >= 0))]
    tensor = output_tensor(run, output)
    place, table = checked_index(tensor, index), story(run, output, index)
    rows: list[_Row] = table.to_dict("records")
    if not rows:
        raise ValueError(table.attrs["text"])
    confirmed, missing = set(), []
    for name, array in arrays.items():
        array = array.reshape(tensor.shape) if array.shape == (math.prod(tensor.shape),) else array
        places = _part(name, array, tensor.shape, place)
        wanted = array.reshape(-1)[places].astype(np.float64)
        producing = _producing(rows, wanted, rtol)
        if name != output and len(wanted) == 1:
            producing |= {n for n, row in enumerate(rows) if _holds_beside(row, array, int(places[0]), rtol)}
        confirmed |= producing
        missing += [(name, wanted)] * (0 not in producing if name == output else not producing)
    if not missing:
        return None
    # What goes into a confirmed result is taken to be right too.
    sound = set(confirmed)
    for number, row in enumerate(rows):
        sound |= {number} if row["feeds"] in sound else set()
    fed = {row["feeds"]: row for row in reversed(rows)}
    suspects = [n for n in reversed(range(len(rows))) if n not in sound and not _only_moves(n, rows)]
    after_confirmed = [
        n for n in suspects if n in fed and any(_leads_to(each, n, rows, suspects) for each in confirmed)
    ]
    blamed = rows[_first(after_confirmed, suspects, rows)]
    name, wanted = missing[0]
    lines = tuple(dict.fromkeys((rows[n]["file"], rows[n]["line"]) for n in suspects))
    file, line, core, op, value = (blamed[column] for column in ("file", "line", "core", "op", "value"))
    return Departure(name, file, line, core, op, value, float(wanted[0]), table.attrs["element"], lines)


def _part(name: str, array: Array, shape: tuple[int, ...], place: tuple[int, ...]) -> Array:
    """The places in an intermediate result that belong to one element. Its axes are the output's first, or last."""
    for axes in (range(len(shape)), range(max(len(shape) - array.ndim, 0), len(shape))):
        pairs = [(size, axis) for size, axis in zip(array.shape, axes, strict=False)]
        if all(size in (1, shape[axis]) or shape[axis] == 1 for size, axis in pairs):
            chosen = [range(size) if shape[axis] == 1 else [place[axis] % size] for size, axis in pairs]
            chosen += [range(size) for size in array.shape[len(pairs) :]]
            return np.ravel(np.ravel_multi_index(np.ix_(*chosen), array.shape) if chosen else 0)
    raise ValueError(f"{name} has shape {array.shape}, which does not line up with the output's {shape}")


def _producing(rows: list[_Row], wanted: Array, rtol: float | None) -> set[int]:
    """The rows of the lines that produce all of these values. A value that is one among many may be an accident."""
    lines: dict[tuple[str, str], list[int]] = {}
    for number, row in enumerate(rows):
        lines.setdefault((row["stack"], row["op"]), []).append(number)
    found: set[int] = set()
    for numbers in lines.values():
        known = [rows[n]["values"] for n in numbers if rows[n]["values"] is not None]
        if not known:
            continue
        relative, _ = tolerances(known[0].dtype, wanted, rtol, 0)
        if len(wanted) == 1:
            found |= {n for n in numbers if np.isclose(float(rows[n]["value"]), wanted[0], relative, 0, True)}
            continue
        values = np.sort(np.concatenate([each.astype(np.float64) for each in known]))
        at = np.searchsorted(values, wanted)
        near = (np.isclose(values[(at + step).clip(0, len(values) - 1)], wanted, relative, 0, True) for step in (-1, 0))
        found |= set(numbers) if np.logical_or(*near).all() and len(values) >= len(wanted) else set()
    return found


def _holds_beside(row: _Row, array: Array, place: int, rtol: float | None) -> bool:
    """Whether a reduction, or a row that leads to one, produces that value off the element's own path."""
    if row["whole"] is None or (row["elements"] == 1 and "reduce" not in row["op"]):
        return False
    relative, _ = tolerances(row["whole"].dtype, array, rtol, 0)
    # Among many values one may agree by accident, so its neighbours must agree too.
    count = min(_NEIGHBOURS if len(row["whole"]) > _FEW and "reduce" not in row["op"] else 1, array.size)
    start = place - place % count if place - place % count + count <= array.size else array.size - count
    with np.errstate(all="ignore"):
        windows = np.lib.stride_tricks.sliding_window_view(row["whole"].astype(np.float64), count)
        wanted = array.reshape(-1)[start : start + count].astype(np.float64)
        return bool(np.isclose(windows, wanted, relative, 0).all(axis=1).any())


def _only_moves(number: int, rows: list[_Row]) -> bool:
    """It is an input, or it passes on a value that it was given."""
    sources = [row for row in rows[number + 1 :] if row["feeds"] == number]
    if not sources:
        return any(word in rows[number]["op"] for word in ("load", "copy", "get_value", "duplicate", "mask"))
    return (
        len(sources) == 1
        and sources[0]["elements"] == rows[number]["elements"]
        and sources[0]["value"] == rows[number]["value"]
    )


def _leads_to(source: int, target: int, rows: list[_Row], suspects: list[int]) -> bool:
    """Whether the target is the first suspect to take the source's result."""
    at = rows[source]["feeds"]
    while at >= 0 and at not in suspects:
        at = rows[at]["feeds"]
    return bool(at == target)


def _first(after_confirmed: list[int], suspects: list[int], rows: list[_Row]) -> int:
    """The oldest suspect that takes a confirmed value and no doubtful one, or else the oldest of all."""
    clean = (n for n in after_confirmed if not any(_leads_to(other, n, rows, suspects) for other in suspects))
    return next(clean, suspects[0] if suspects else 0)
