"""A robust least-squares fit for residuals that are slow to evaluate and not quite smooth."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from aicore_sim.isa.dtypes import Array

Residuals = Callable[[Array], Array]

_PULL = 0.05  # towards the prior: weak, so that it decides only what the data do not
_REWEIGHTINGS = 30


def slopes(residuals: Residuals, point: Array) -> Array:
    """By finite differences of one unit. Units are large enough to step over the rounding to whole cycles."""
    base = residuals(point)
    return np.stack([residuals(point + unit) - base for unit in np.eye(len(point))], axis=1)


def descend(residuals: Residuals, point: Array, slope: Array, prior: Array, floor: Array, steps: int) -> Array:
    """Gauss-Newton steps that all use the same slopes. A step that does not help is tried again at half its length."""
    errors = residuals(point)
    length = 1.0
    for _ in range(steps):
        trial = np.maximum(point + length * _step(errors, slope, point - prior), floor)
        trial_errors = residuals(trial)
        if _loss(trial_errors, trial - prior) < _loss(errors, point - prior):
            point, errors = trial, trial_errors
        else:
            length /= 2
    return point


def _loss(errors: Array, drift: Array) -> float:
    """Huber's: a figure that no parameter can reach must not drag the others."""
    size = np.abs(errors)
    return float(np.where(size < 1, size**2, 2 * size - 1).sum() + ((_PULL * drift) ** 2).sum())


def _step(errors: Array, slope: Array, drift: Array) -> Array:
    step: Array = np.zeros(len(drift))
    for _ in range(_REWEIGHTINGS):
        weighted = slope.T / np.maximum(np.abs(errors + slope @ step), 1)
        step = -np.linalg.solve(weighted @ slope + _PULL**2 * np.eye(len(drift)), weighted @ errors + _PULL**2 * drift)
    return step
