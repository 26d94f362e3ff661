"""A robust least-squares fit for residuals that are slow to evaluate and not quite smooth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aicore_sim.isa.dtypes import Array

Residuals = Callable[[Array], Array]

_REWEIGHTINGS = 30


def slopes(residuals: Residuals, point: Array) -> Array:
    """By finite differences of one unit. Units are large enough to step over the rounding to whole cycles."""
    base = residuals(point)
    return np.stack([residuals(point + unit) - base for unit in np.eye(len(point))], axis=1)


@dataclass(frozen=True)
class Search:
    prior: Array
    floor: Array
    ceiling: Array
    pull: float  # towards the prior: one over the units that an unknown is expected to stray from it

    def descend(self, residuals: Residuals, point: Array, slope: Array, steps: int) -> Array:
        """Gauss-Newton steps that all use the same slopes. One that does not help is tried again at half its length."""
        errors = residuals(point)
        length = 1.0
        for _ in range(steps):
            trial = point + length * (self.leap(errors, point, slope) - point)
            trial_errors = residuals(trial)
            if self._loss(trial_errors, trial) < self._loss(errors, point):
                point, errors = trial, trial_errors
            else:
                length /= 2
        return point

    def leap(self, errors: Array, point: Array, slope: Array) -> Array:
        """The best point if the residuals were linear. An unknown that reaches a bound is held there."""
        step, free = np.zeros(len(point)), np.ones(len(point), bool)
        for _ in range(_REWEIGHTINGS):
            weighted = slope.T / np.maximum(np.abs(errors + slope @ step), 1)
            gradient = weighted @ (errors + slope @ step) + self.pull**2 * (point + step - self.prior)
            free = ~(
                ((point + step <= self.floor) & (gradient > 0)) | ((point + step >= self.ceiling) & (gradient < 0))
            )
            curvature = weighted @ slope + self.pull**2 * np.eye(len(point))
            step[free] -= np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
            step = np.clip(point + step, self.floor, self.ceiling) - point
        best: Array = point + step
        return best

    def _loss(self, errors: Array, point: Array) -> float:
        """Huber's: a figure that no parameter can reach must not drag the others."""
        size = np.abs(errors)
        return float(np.where(size < 1, size**2, 2 * size - 1).sum() + ((self.pull * (point - self.prior)) ** 2).sum())
