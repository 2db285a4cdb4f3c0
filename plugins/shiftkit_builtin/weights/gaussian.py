"""The ratio of two fitted normal densities."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Matrix, Pooling, Range, Rows, Shift, Vector, WeightEstimator, effective_size
from shiftkit_builtin.weights.kernels import inverse_root, weighted_square

_FITTED_ROWS = 200_000  # A mean's standard error is then 0.002.
_KEPT = (1, 0.75, 0.5, 0.25, 0.1, 0)  # Parts of a difference to try.


@dataclass
class Gaussian(WeightEstimator):
    """N(x; μₜ, Σₜ) / N(x; μₛ, Σₛ), with the two sides' means and covariances shrunk toward each other.

    Each difference is shrunk by the part of it that sampling error explains. Columns that are not normal mislead,
    so they are shrunk further as far as that lowers the weights' estimated squared error. `shrinkage` turns that
    off, and fixes the part for the covariances: at 1 they are equal, and the ratio is an exponential tilt.
    Importance is capped at √n times its mean. It is fitted on at most 200,000 rows a side.

    References: Friedman (1989), Regularized discriminant analysis; Ledoit and Wolf (2004), A well-conditioned
    estimator for large-dimensional covariance matrices; Ionides (2008), Truncated importance sampling.
    """

    shrinkage: Annotated[float, Range(0, 1)] | None = None

    def fit(self, shift: Shift) -> None:
        small = shift.sample(_FITTED_ROWS)
        pooling = Pooling.of(small)
        sides = list(zip((small.source, small.target), pooling.sizes, strict=True))
        whitening = inverse_root(_common_covariance([_Normal(rows.X, rows.weights, size) for rows, size in sides]))
        if pooling.only_noise:
            whitening = whitening[:, :0]  # No direction is left in which the sides could differ.
        source, target = (_Normal(rows.X @ whitening, rows.weights, size) for rows, size in sides)
        by_chance = _part_by_chance(
            target.covariance - source.covariance, source.covariance_error + target.covariance_error
        )
        # First the covariances are brought together, and then the means.
        path = [(1 - (1 - by_chance) * kept, 1.0) for kept in _KEPT[:-1]] + [(1.0, kept) for kept in _KEPT]
        use = partial(self._use, small, whitening, source, target)
        use(*(min(path, key=lambda point: use(*point)) if self.shrinkage is None else (self.shrinkage, 1.0)))

    def _use(
        self, shift: Shift, whitening: Matrix, source: "_Normal", target: "_Normal", shrinkage: float, kept: float
    ) -> float:
        """Take this shrinkage and this part of the means' move. Returns the weights' squared error, less a constant."""
        move = target.mean - source.mean
        move *= kept * (1 - _part_by_chance(move, source.mean_error + target.mean_error))
        # The common covariance is I. A column that is constant on one side keeps the variance of one row.
        common = np.eye(len(move))
        part = source.size / (source.size + target.size)
        precision_s, precision_t = (
            np.linalg.inv((1 - shrinkage) * side.covariance + (shrinkage + 1 / side.size) * common)
            for side in (source, target)
        )
        centre = part * source.mean + (1 - part) * target.mean
        mean_s = centre - (1 - part) * move
        mean_t = centre + part * move
        self.shrinkage_ = shrinkage
        self.curvature_ = whitening @ (precision_s - precision_t) @ whitening.T / 2
        self.slopes_ = whitening @ (precision_t @ mean_t - precision_s @ mean_s)
        ours = self._log_ratio(shift.source.X)
        counted = shift.source.weights > 0
        self.cap_ = _cap(ours[counted], shift.source.weights[counted])
        # Weights are used on the source's rows, so a target row beyond them all earns no more than the heaviest.
        top = min(self.cap_, ours[counted].max())
        g_s, g_t = (np.exp(np.minimum(logs - top, 0)) for logs in (ours, self._log_ratio(shift.target.X)))
        mean = np.average(g_s, weights=shift.source.weights)
        square = np.average(g_s**2, weights=shift.source.weights)
        return float(square / mean**2 - 2 * np.average(g_t, weights=shift.target.weights) / mean)

    def importance(self, rows: Rows) -> Vector:
        return np.asarray(np.exp(np.minimum(self._log_ratio(rows.X) - self.cap_, 0)))

    def describe(self) -> dict[str, Any]:
        return {"shrinkage": self.shrinkage_}

    def _log_ratio(self, X: Matrix) -> Vector:
        return np.asarray(((X @ self.curvature_) * X).sum(axis=1) + X @ self.slopes_)


class _Normal:
    """One side's mean and covariance, and the expected squared error of each."""

    def __init__(self, X: Matrix, weights: Vector, size: float) -> None:
        shares = weights / weights.sum()
        self.size = size
        self.mean = shares @ X
        self.covariance = weighted_square(X - self.mean, shares)
        self.mean_error = np.trace(self.covariance) / self.size
        fourth = shares @ ((X - self.mean) ** 2).sum(axis=1) ** 2
        self.covariance_error = (fourth - np.sum(self.covariance**2)) / self.size


def _part_by_chance(difference: Matrix, squared_error: float) -> float:
    return float(np.clip(squared_error / max(np.sum(difference**2), 1e-300), 0, 1))


def _common_covariance(sides: list[_Normal]) -> Matrix:
    """Pooled, and shrunk toward its diagonal, so that more columns than rows are no obstacle."""
    parts = np.array([side.size for side in sides]) / sum(side.size for side in sides)
    pooled = np.tensordot(parts, [side.covariance for side in sides], 1)
    correlated = pooled - np.diag(pooled.diagonal())
    return np.asarray(
        pooled - correlated * _part_by_chance(correlated, parts**2 @ [side.covariance_error for side in sides])
    )


def _cap(logs: Vector, weights: Vector) -> float:
    """The log of the c that is √n times the mean of min(importance, c). A lone huge ratio cannot raise it."""
    order = np.argsort(logs)
    logs = logs[order]
    shares = weights[order] / weights.sum()
    # Capped at each row's own value in turn, the mean is what lies up to that row, and the cap for the rest.
    below = np.logaddexp.accumulate(logs + np.log(shares))
    above = (1 - shares.cumsum()).clip(0)
    room = effective_size(weights) ** -0.5 - above
    last = np.flatnonzero(np.exp(below - logs) >= room)[-1]
    return float(below[last] - np.log(room[last])) if room[last] > 0 else float(logs[last])
