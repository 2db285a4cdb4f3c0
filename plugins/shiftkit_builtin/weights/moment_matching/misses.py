"""How far any weights on rows in memory are from the figures."""

from dataclasses import dataclass

import numpy as np

from shiftkit.plugin import MomentMatrix, Vector
from shiftkit_builtin.weights.moment_matching.calibration import TOLERANCE

_WALL = 1e3
"""The residual of a group with no weight left. Misses are in standard deviations, and so far smaller."""


@dataclass
class Misses:
    matrix: MomentMatrix
    scale: Vector
    floor: Vector | None = None
    """For each term, the part of the weight that its group must keep."""

    def sums(self, importance: Vector) -> Vector:
        """The mean of g, and then the scaled mean of g·(m − M)."""
        return self.matrix.sums(self.matrix.weights * importance) / self.scale

    def of_figures(self, importance: Vector) -> Vector:
        """1, and then the reached less the asked, each among the rows that its figure holds for."""
        weights = self.matrix.weights * importance
        bases = self.matrix.bases(weights)
        return self.matrix.sums(weights) / np.where(bases > 0, bases, np.nan)

    def are_met(self, importance: Vector) -> bool:
        return bool((np.abs(self.of_figures(importance) / self.scale)[1:] <= TOLERANCE).all())

    def sizes(self, importance: Vector) -> Vector:
        """The part of the weight that each term holds for."""
        weights = self.matrix.weights * importance
        return np.asarray(weights @ self.matrix.reach / weights.sum())

    def shortfalls(self, importance: Vector) -> Vector:
        """The part of its floor that each group lacks."""
        if self.floor is None:
            return np.empty(0)
        return np.asarray((self.floor - self.sizes(importance)).clip(0) / self.floor.clip(1e-300))

    def residuals(self, importance: Vector, firmness: float) -> Vector:
        """What least squares brings near 0. `firmness` is how much it counts that the weights have mean 1."""
        weights = self.matrix.weights * importance
        sums = self.matrix.sums(weights)
        bases = self.matrix.bases(weights).clip(1e-300)
        level = firmness * np.log(sums[:1])
        walls = _WALL * self.shortfalls(importance)
        return np.concatenate([level, (sums / self.scale / bases)[1:], walls])
