"""Kernel mean matching, in time and memory linear in the rows."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Matrix, MomentMatrix, Pooling, Range, Rows, Shift, Vector, WeightEstimator
from shiftkit_builtin.weights.kernels import Gaussians, gaussian, inverse_root, squared_distances
from shiftkit_builtin.weights.moment_matching.links import Linear
from shiftkit_builtin.weights.moment_matching.newton import solve

_FITTED_ROWS = 100_000  # A bound on memory: 160 MB with 200 centres.


@dataclass
class KMM(WeightEstimator):
    """Weights from 0 to `upper` that bring the source's mean in a Gaussian kernel's space to the target's.

    The kernel is approximated on `centers` rows (Nyström), which turns the quadratic programme into
    penalised linear calibration and lets new rows be weighed. `penalty` is the cost of uneven weights, as a
    multiple of the sampling variance of the two means. Left out, `width` is the median distance between rows.
    It is fitted on at most 100,000 rows a side.

    Reference: Huang, Smola, Gretton, Borgwardt and Schölkopf (2007), Correcting sample selection bias by
    unlabeled data.
    """

    centers: Annotated[int, Range(2, 2000)] = 200
    width: Annotated[float, Range(above=0)] | None = None
    upper: Annotated[float, Range(above=1)] = 1000.0
    penalty: Annotated[float, Range(above=0)] = 1.0

    def fit(self, shift: Shift) -> None:
        few = shift.sample(self.centers // 2)
        small = shift.sample(_FITTED_ROWS)
        source = small.source
        target = small.target
        centres = np.vstack([few.source.X, few.target.X])
        squares = squared_distances(centres, centres)
        self.kernels_ = Gaussians(centres, self.width or float(np.sqrt(np.median(squares) or squares.mean())) or 1.0)
        whitening = inverse_root(gaussian(squares, self.kernels_.width))
        features = self.kernels_.combine(source, whitening)
        goals = self.kernels_.mean(target) @ whitening
        self.link_ = Linear(0.0, min(self.upper, shift.trim or np.inf))
        self.intercept_, slopes = match_means(small, features, goals, self.link_, self.penalty)
        self.alpha_ = whitening @ slopes

    def importance(self, rows: Rows) -> Vector:
        return self.link_.weight(self.intercept_ + self.kernels_.combine(rows, self.alpha_))

    def describe(self) -> dict[str, Any]:
        return {"width": self.kernels_.width}


def match_means(shift: Shift, features: Matrix, goals: Vector, link: Linear, penalty: float) -> tuple[float, Vector]:
    """Intercept and slopes of the g of least ‖mean of g·features − goals‖² + penalty × variance × mean of (g − 1)²."""
    pooling = Pooling.of(shift)
    if pooling.only_noise:
        return 0.0, np.zeros(len(goals))
    matrix = MomentMatrix(features, goals, {}, [], [], shift.source.weights / len(shift.source))
    variance = sum(1 / size for size in pooling.sizes)
    ridge = np.r_[0.0, np.full(len(goals), penalty * variance)]
    alpha = solve(lambda function: function(matrix), link, np.ones(len(ridge)), ridge=ridge).alpha
    return float(alpha[0] - goals @ alpha[1:]), alpha[1:]
