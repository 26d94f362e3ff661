"""Compare outputs with a reference, and group the wrong elements by the store that wrote them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from aicore_sim.analysis.values import patterns
from aicore_sim.analysis.values.elements import (
    addresses_of,
    name_elements,
    output_tensor,
    reshaped,
    site_columns,
    spans_of,
)
from aicore_sim.analysis.values.stores import NOBODY, Stores
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.launcher.arrays import as_array
from aicore_sim.record.run import Run, Tensor

_COLUMNS = ("output", "count", "core", "file", "line", "pattern", "where", "index", "value", "expected", "worst_error")
_RELATIVE = {"float16": 2.0**-9, "bfloat16": 2.0**-6, "float32": 2.0**-13, "float64": 2.0**-40}
_SLICE = 1 << 17  # elements compared at a time, to keep the temporaries small
_MOST_GROUPS = 6  # in the text


def mismatches(
    run: Run, expected: Mapping[str, Any], rtol: float | None = None, atol: float | None = None
) -> pd.DataFrame:
    """A row for each group of wrong elements: those of one output that one line stored on one core.

    An element is right within ``atol + rtol * |expected|``. By default ``rtol`` suits the output's type, and ``atol``
    is ``rtol`` times the reference's mean magnitude. Elements that nothing wrote have core -1 and line 0.
    ``attrs["text"]`` says it in words.
    """
    if not isinstance(run, Run) or not isinstance(expected, Mapping):
        raise TypeError("mismatches takes a Run, and the expected arrays by name, such as {'y': expected}")
    if not run.options.get("values", True):
        raise ValueError(f"{run.name} was launched with values=False, so it has no numbers to compare")
    if not all(0 <= each < math.inf for each in (rtol or 0, atol or 0)):
        raise ValueError(f"rtol and atol must be finite, and zero or more, not {rtol} and {atol}")
    stores = Stores(run, run.events.end)
    rows: list[dict[str, Any]] = []
    for name, reference in expected.items():
        rows += _groups(run, stores, name, to_array(reference, name), rtol, atol)
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "source", "stack"])
    table.attrs["text"] = _text(table)
    return table


def to_array(value: Any, name: str) -> Array:
    array = np.asarray(value) if (array := as_array(value, name)) is None else array
    if array.dtype.kind in "OSU":
        raise TypeError(f"the reference for {name} must be an array of numbers, not {type(value).__name__}")
    return array


def tolerances(dtype: np.dtype[Any], expected: Array, rtol: float | None, atol: float | None) -> tuple[float, float]:
    rtol = _RELATIVE.get(dtype.name, 0.0) if rtol is None else rtol
    if atol is None:
        sample = np.abs(expected.reshape(-1)[:: max(expected.size // _SLICE, 1) | 1].astype(np.float64))
        atol = rtol * float(np.mean(sample[np.isfinite(sample)])) if np.isfinite(sample).any() else 0.0
    return rtol, atol


def _aligned(run: Run, name: str, expected: Array) -> tuple[Tensor, Array]:
    """The output, and its elements in the reference's order."""
    tensor, actual = output_tensor(run, name), run.outputs.get(name)
    if tensor.dtype == "uint8" and tensor.shape == (expected.nbytes,):  # a program's allocations have no type
        tensor = reshaped(tensor, expected.dtype, expected.shape)
        actual = None if actual is None else actual.view(expected.dtype)
    own, given = ([size for size in shape if size != 1] for shape in (tensor.shape, expected.shape))
    if own != given and (math.prod(own) != expected.size or min(len(own), len(given)) > 1):
        raise ValueError(f"{name} has shape {tensor.shape}, and its reference has shape {expected.shape}")
    return tensor, np.full(expected.size, np.nan, np.float32) if actual is None else actual.reshape(-1)


def _groups(
    run: Run, stores: Stores, name: str, expected: Array, rtol: float | None, atol: float | None
) -> Iterator[dict[str, Any]]:
    (tensor, got), wanted = _aligned(run, name, expected), expected.reshape(-1)
    limits = tolerances(as_dtype(tensor.dtype).dtype, wanted, rtol, atol)
    wrong, by_core = np.zeros(len(wanted), bool), run.events.site.astype(np.int64) * run.cores + run.events.core
    group_of = np.append(by_core, NOBODY)  # by row. The last entry stands for NOBODY
    groups: dict[int, list[tuple[Array, Array]]] = defaultdict(list)  # pieces of: the elements, and who wrote each
    for start in range(0, len(wanted), _SLICE):
        part = slice(start, start + _SLICE)
        wrong[part] = ~_close(got[part], wanted[part], *limits)
        flat = (start + np.flatnonzero(wrong[part])).astype(np.min_scalar_type(-len(wanted) - 1))
        writers = _writers(stores, tensor, flat)
        for number in np.unique(numbers := group_of[writers]).tolist():
            groups[number].append((flat[numbers == number], writers[numbers == number]))
    own = (stores.start < tensor.address + len(wanted) * got.itemsize) & (stores.stop > tensor.address)
    faulty = {number % run.cores for number in groups if number != NOBODY}
    one_core = len(faulty) == 1 < len(np.unique(run.events.core[stores.rows[own]]))
    layout = patterns.layout(tensor, wrong)
    joined = {number: tuple(map(np.concatenate, zip(*groups.pop(number), strict=True))) for number in sorted(groups)}
    local = {
        number: patterns.within_stores(stores, tensor, flat, writers, group_of)
        for number, (flat, writers) in joined.items()
        if number != NOBODY and not layout
    }
    if sum(kinds[0].startswith("tail") for kinds in local.values() if kinds) < patterns.DENSE * len(local):
        local = {number: kinds * (kinds == ["whole stores"]) for number, kinds in local.items()}  # tails by chance
    for number, (flat, _) in joined.items():
        slices = [flat[start : start + _SLICE] for start in range(0, len(flat), _SLICE)]
        if number == NOBODY:
            place, kinds = {"core": -1, "file": "", "line": 0, "source": "", "stack": ""}, ["never written", *layout]
        else:
            site, core = divmod(number, run.cores)
            place = {"core": core, **site_columns(run, site)}
            kinds = patterns.of_values(got[slices[0]], wanted[slices[0]]) + ["one core"] * one_core
            kinds += layout or local[number]
        yield place | {
            "output": name,
            "count": len(flat),
            "pattern": ", ".join(kinds) or "scattered",
            "where": name_elements(tensor, spans_of(flat)),
            "index": tuple(map(int, np.unravel_index(flat[0], tensor.shape))),
            "value": float(got[flat[0]]),
            "expected": float(wanted[flat[0]]),
            "worst_error": max(float(patterns.errors_of(got[each], wanted[each]).max()) for each in slices),
        }


def _writers(stores: Stores, tensor: Tensor, flat: Array) -> Array:
    addresses = addresses_of(tensor, flat)
    order = np.argsort(addresses, kind="stable")
    found = np.empty(len(flat), np.int32)
    found[order] = stores.writers(addresses[order])
    return found


def _close(actual: Array, expected: Array, rtol: float, atol: float) -> Array:
    if actual.dtype.kind in "iub" and expected.dtype.kind in "iub" and not rtol and not atol:
        same: Array = actual == expected  # 64-bit integers do not fit a float
        return same
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        same = np.isclose(got, wanted, rtol, atol, equal_nan=True)
        if (infinite := np.isinf(got)).any():  # a reference beyond the type's range is rightly infinite
            same |= infinite & (got == wanted.astype(actual.dtype).astype(np.float64))
    return same


def _text(table: pd.DataFrame) -> str:
    lines = []
    for name, output in table.groupby("output", sort=False):
        lines.append(f"{output['count'].sum():,} of the elements of {name} are wrong")
        groups = sorted((rows for _, rows in output.groupby("stack")), key=lambda rows: -rows["count"].sum())
        for rows in groups[:_MOST_GROUPS]:
            first, more = (
                rows.to_dict("records")[0],
                f", and more on {len(rows) - 1} other core{'s' * (len(rows) > 2)}" * (len(rows) > 1),
            )
            core, source = first["core"], "".join(filter(str.isprintable, first["source"]))
            stored = "that no store wrote" if core < 0 else f"stored at {first['stack']}  {source}"
            lines += [
                f"  {rows['count'].sum():,} {stored}",
                f"    pattern  {'; '.join(dict.fromkeys(rows['pattern']))}",
                f"    where    {first['where']}{f' on core {core}' * (core >= 0)}{more}",
                f"    first    {name}{list(first['index'])} is {first['value']:.7g}, not {first['expected']:.7g}",
            ]
        lines += [f"  and more from {len(groups) - _MOST_GROUPS} other lines"] * (len(groups) > _MOST_GROUPS)
    return "\n".join(lines) or "The outputs match the reference."
