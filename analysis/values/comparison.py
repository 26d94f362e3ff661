"""Compare outputs with a reference, and group the wrong elements by the store that wrote them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from aicore_sim.analysis.rows import label, source_text
from aicore_sim.analysis.values import patterns
from aicore_sim.analysis.values.elements import addresses_of, name_elements, output_tensor, reshaped, spans_of
from aicore_sim.analysis.values.stores import NOBODY, Stores
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.launcher.arrays import as_array
from aicore_sim.record.run import Run, Tensor

_COLUMNS = ("output", "count", "core", "file", "line", "pattern", "where", "index", "value", "expected", "worst_error")
_RELATIVE = {"float16": 2.0**-9, "bfloat16": 2.0**-6, "float32": 2.0**-13, "float64": 2.0**-40}
_SLICE = 1 << 18  # elements compared at a time, to keep the temporaries small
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
    stores, rows = Stores(run, run.events.end), []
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


def _groups(
    run: Run, stores: Stores, name: str, expected: Array, rtol: float | None, atol: float | None
) -> list[dict[str, Any]]:
    tensor, actual = output_tensor(run, name), run.outputs.get(name)
    if tensor.dtype == "uint8" and len(tensor.shape) == 1 and tensor.shape[0] == expected.nbytes:  # a program's bytes
        tensor = reshaped(tensor, expected.dtype, expected.shape)
        actual = None if actual is None else actual.view(expected.dtype).reshape(expected.shape)
    if [size for size in expected.shape if size != 1] != [size for size in tensor.shape if size != 1] and (
        expected.size != math.prod(tensor.shape) or min(expected.ndim, len(tensor.shape)) > 1
    ):
        raise ValueError(f"{name} has shape {tensor.shape}, and its reference has shape {expected.shape}")
    wanted = expected.reshape(-1)
    got = np.full(wanted.shape, np.nan, np.float32) if actual is None else actual.reshape(-1)
    limits = tolerances(as_dtype(tensor.dtype).dtype, wanted, rtol, atol)
    parts = (slice(start, start + _SLICE) for start in range(0, wanted.size, _SLICE))
    wrong = np.concatenate([np.zeros(0, bool), *(~_close(got[part], wanted[part], *limits) for part in parts)])
    places = np.flatnonzero(wrong)
    writers = np.concatenate(
        [
            np.zeros(0, np.int32),
            *(_writers(stores, tensor, places[start : start + _SLICE]) for start in range(0, len(places), _SLICE)),
        ]
    )
    # The last entry stands for NOBODY.
    group_of = np.append(run.events.site.astype(np.int64) * run.cores + run.events.core, NOBODY)
    numbers, order = group_of[writers], np.argsort(group_of[writers], kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(places) else []
    own = (stores.start < tensor.address + wanted.size * got.itemsize) & (stores.stop > tensor.address)
    storing, faulty = (
        np.unique(run.events.core[rows]) for rows in (stores.rows[own], np.unique(writers[writers >= 0]))
    )
    layout = patterns.layout(tensor, wrong, places)
    rows = []
    for members in groups:
        flat, nobody = places[members], writers[members[0]] == NOBODY
        site, core = divmod(int(numbers[members[0]]), run.cores)
        file, line = ("", 0) if nobody else run.sites[site]
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(
                np.abs(got[flat].astype(np.float64) - wanted[flat].astype(np.float64)), nan=np.inf, posinf=np.inf
            )
        kinds = ["never written"] if nobody else patterns.of_values(got[flat], wanted[flat], errors)
        kinds += ["one core"] * (not nobody and len(faulty) == 1 < len(storing))
        kinds += layout or ([] if nobody else patterns.within_stores(stores, tensor, flat, writers[members], group_of))
        rows.append(
            {"output": name, "count": len(flat), "core": -1 if nobody else core, "file": file, "line": line}
            | {"pattern": ", ".join(kinds) or "scattered", "where": name_elements(tensor, spans_of(flat))}
            | {"index": tuple(map(int, np.unravel_index(flat[0], tensor.shape))), "worst_error": float(errors.max())}
            | {"value": float(got[flat[0]]), "expected": float(wanted[flat[0]]), "source": source_text(run, file, line)}
            | {"stack": "" if nobody else " < ".join(label(*frame) for frame in run.stack(site))}
        )
    return rows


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
                rows.iloc[0],
                f", and more on {len(rows) - 1} other core{'s' * (len(rows) > 2)}" * (len(rows) > 1),
            )
            source = "".join(filter(str.isprintable, first["source"]))
            stored = "that no store wrote" if first["core"] < 0 else f"stored at {first['stack']}  {source}"
            lines += [
                f"  {rows['count'].sum():,} {stored}",
                f"    pattern  {'; '.join(dict.fromkeys(rows['pattern']))}",
                f"    where    {first['where']}{f' on core {first.core}' * (first['core'] >= 0)}{more}",
                f"    first    {name}{list(first['index'])} is {first['value']:.7g}, not {first['expected']:.7g}",
            ]
        lines += [f"  and more from {len(groups) - _MOST_GROUPS} other lines"] * (len(groups) > _MOST_GROUPS)
    return "\n".join(lines) or "The outputs match the reference."
