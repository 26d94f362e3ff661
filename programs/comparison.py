"""Holding an operator's outputs to its reference."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aicore_sim.programs.tiling.arguments import Array

_SLICE = 1 << 20  # elements compared at a time, to keep the temporaries small


class Tolerance(NamedTuple):
    """An element passes within ``absolute + relative * |expected|``. Values below `floor` all count as equal."""

    relative: float = 0.0
    absolute: float = 0.0
    floor: float = -np.inf


class Comparison(NamedTuple):
    """`worst_error` is the largest absolute difference: infinite if a NaN or an infinity is out of place."""

    ok: bool
    worst_error: float
    message: str


def compare(
    outputs: Mapping[str, Array], expected: Mapping[str, Array], tolerances: Mapping[str, Tolerance]
) -> Comparison:
    results = [_compare_one(name, outputs.get(name), wanted, tolerances[name]) for name, wanted in expected.items()]
    worst = max(result.worst_error for result in results)
    failures = [result.message for result in results if not result.ok]
    return Comparison(not failures, worst, "; ".join(failures) or f"matches the reference (worst error {worst:.3g})")


def _compare_one(name: str, actual: Array | None, expected: Array, tolerance: Tolerance) -> Comparison:
    if actual is None or actual.shape != expected.shape:
        found = "is missing" if actual is None else f"has shape {actual.shape}"
        return Comparison(False, np.inf, f"{name} {found}, and the reference has shape {expected.shape}")
    got, wanted = actual.reshape(-1), expected.reshape(-1)
    worst, wrong, first = 0.0, 0, 0
    for start in range(0, got.size, _SLICE):
        errors, passed = _errors(got[start : start + _SLICE], wanted[start : start + _SLICE], tolerance)
        first = first if wrong else start + int(passed.argmin())
        worst, wrong = max(worst, float(errors.max())), wrong + int((~passed).sum())
    if not wrong:
        return Comparison(True, worst, "")
    index = [int(i) for i in np.unravel_index(first, actual.shape)]
    message = (
        f"{wrong:,} of {got.size:,} elements of {name} are wrong; {name}{index} is {got[first]}, not {wanted[first]}"
    )
    return Comparison(False, worst, message)


def _errors(actual: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, Array]:
    got, wanted = (np.maximum(values.astype(np.float64), tolerance.floor) for values in (actual, expected))
    with np.errstate(all="ignore"):
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        if actual.dtype.kind == "f":  # a value beyond the dtype's range is rightly infinite
            same |= (np.abs(wanted) > float(np.finfo(actual.dtype).max)) & (got == wanted * np.inf)
        errors = np.where(same, 0.0, np.nan_to_num(np.abs(got - wanted), nan=np.inf, posinf=np.inf))
        allowed = tolerance.absolute + tolerance.relative * np.abs(wanted)
    return errors, same | (np.isfinite(errors) & (errors <= allowed))
