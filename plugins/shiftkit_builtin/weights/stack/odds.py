"""Regression of the odds that a row is from the target, through one of two links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from shiftkit.plugin import Array, Matrix, Vector, logistic_derivatives, newton

_FLOOR_SD = 2.0
"""Of the prior on the log of the least probability of selection, which the data often leave open."""
_CENTRE_SD = 2.0  # Of the prior on where that probability turns: the index seldom runs further.
_FREE = 1e-6  # The penalty of the level: a prior standard deviation of 1,000.
_SETTLED = 0.1  # Twice the gain in log-likelihood that is not worth another step.


@dataclass
class Pool:
    """Rows of both sides. Each side's weights add up to its effective size, so that evidence is not overstated."""

    X: Matrix
    in_target: Array
    weights: Vector

    def take(self, which: Array) -> "Pool":
        return Pool(self.X[which], self.in_target[which], self.weights[which])

    @cached_property
    def offset(self) -> float:
        """The log odds where there is no shift."""
        return float(np.log((self.weights @ self.in_target) / (self.weights @ ~self.in_target)))

    def losses(self, log_ratio: Vector) -> Vector:
        """Each row's weighted log loss."""
        odds = log_ratio + self.offset
        # This is logaddexp, which NumPy computes several times more slowly.
        return np.asarray(self.weights * (np.log1p(np.exp(-np.abs(odds))) + odds.clip(0) - odds * self.in_target))


@dataclass
class Odds:
    """The log of importance, from an index η that is linear in some columns.

    It is η itself, as when the target is a tilted source. With `selected` it is minus the log of a probability
    floor + expit(−η), as when the source was selected from the target: importance then levels off at both ends.
    """

    slopes: Vector
    level: float = 0.0
    selected: bool = False
    centre: float = 0.0
    log_floor: float = -3.0

    def __call__(self, columns: Matrix) -> Vector:
        return self.of_index(columns @ self.slopes)[0]

    def of_index(self, index: Vector) -> tuple[Vector, Vector, Matrix]:
        """The log of importance, its derivative by the index, and those by the link's own parameters."""
        ones = np.ones(len(index))
        if not self.selected:
            return self.level + index, ones, ones[:, None]
        rising = expit(-index - self.centre)
        floor = np.exp(self.log_floor)
        probability = floor + rising
        steepness = rising * (1 - rising) / probability
        return self.level - np.log(probability), steepness, np.column_stack([ones, steepness, -floor / probability])

    def _parameters(self) -> Vector:
        return np.append(self.slopes, [self.level, self.centre, self.log_floor][: 3 if self.selected else 1])

    def _at(self, parameters: Vector) -> "Odds":
        level, *others = parameters[len(self.slopes) :].tolist()
        return Odds(parameters[: len(self.slopes)], level, self.selected, *others)

    def fitted(self, columns: Matrix, pool: Pool, penalty: float, steps: int = 25) -> "Odds":
        """The parameters of least log loss plus ½ penalty × slopes², by Gauss-Newton steps from these."""
        of_link = [_FREE, _CENTRE_SD**-2, _FLOOR_SD**-2] if self.selected else [_FREE]

        def loss(parameters: Vector) -> float:
            return float(pool.losses(self._at(parameters)(columns)).sum())

        def information_and_gradient(parameters: Vector) -> tuple[Matrix, Vector]:
            odds = self._at(parameters)
            log_ratio, steepness, own = odds.of_index(columns @ odds.slopes)
            jacobian = np.column_stack([columns * steepness[:, None] if self.selected else columns, own])
            return logistic_derivatives(jacobian, pool.in_target, pool.weights, log_ratio + pool.offset)

        fit = newton(
            information_and_gradient,
            self._parameters(),
            penalty=np.r_[np.full(len(self.slopes), penalty), of_link],
            centre=Odds(0 * self.slopes, selected=self.selected)._parameters(),
            loss=loss,
            tolerance=_SETTLED,
            steps=steps,
        )
        return self._at(fit.coefficients)


def derivatives(pool: Pool, log_ratio: Vector) -> tuple[Vector, Vector]:
    """Each row's gradient and curvature of the log-likelihood."""
    probability = expit(log_ratio + pool.offset)
    return pool.weights * (pool.in_target - probability), pool.weights * probability * (1 - probability)
