"""The covariate balancing propensity score."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Matrix, Pooling, Range, Rows, Shift, Vector, WeightEstimator, logistic_derivatives, newton
from shiftkit_builtin.weights.kernels import inverse_root, weighted_square

_FITTED_ROWS = 50_000  # A slope's standard error is then under 0.01.
_MOST_LOG_ODDS = 30
"""Beyond it a probability is 0 or 1 to 13 digits."""


@dataclass
class CBPS(WeightEstimator):
    """The odds π / (1 − π) of a logistic model that both predicts which rows are the target's and balances the columns.

    With T = 1 in the target, the likelihood asks that Σ (T − π) x = 0, and balance that Σ (T − π) x / (1 − π) = 0.
    The two-step method of moments weighs the two by their covariance. With `exact`, balance alone counts, and
    the means are met. `penalty` is a weak ridge, which keeps β finite when a level is on one side only.
    It is fitted on at most 50,000 rows a side.

    Reference: Imai and Ratkovic (2014), Covariate balancing propensity score.
    """

    exact: bool = False
    penalty: Annotated[float, Range(above=0)] = 0.1

    def fit(self, shift: Shift) -> None:
        small = shift.sample(_FITTED_ROWS)
        sides = small.sides
        pooling = Pooling.of(small)
        if pooling.only_noise:
            self.intercept_ = 0.0
            self.slopes_ = np.zeros(len(small.source.features))
            self.misfit_ = np.nan
            return
        X = np.vstack([side.X for side in sides])
        T = np.repeat([0.0, 1.0], [len(side) for side in sides])
        weights = np.concatenate([side.weights * n / len(side) for side, n in zip(sides, pooling.sizes, strict=True)])
        centre = np.average(X, axis=0, weights=weights)
        # Uncorrelated columns make the ridge even, and drop those that others repeat.
        whitening = inverse_root(weighted_square(X - centre, weights / weights.sum()))
        model = _Model(np.column_stack([np.ones(len(X)), (X - centre) @ whitening]), T, weights, self.penalty)
        beta, self.misfit_ = model.method_of_moments(model.most_likely(), self.exact)
        self.slopes_ = whitening @ beta[1:]
        self.intercept_ = float(beta[0] - centre @ self.slopes_)

    def importance(self, rows: Rows) -> Vector:
        return _odds(self.intercept_ + rows.X @ self.slopes_)

    def describe(self) -> dict[str, Any]:
        return {} if self.exact or np.isnan(self.misfit_) else {"J_statistic": self.misfit_}


@dataclass
class _Model:
    X: Matrix
    T: Vector
    weights: Vector
    penalty: float

    def most_likely(self) -> Vector:
        """The β of the logistic regression, with no penalty on its intercept."""

        def loss(beta: Vector) -> float:
            log_odds = self.X @ beta
            return float(self.weights @ (np.logaddexp(0, log_odds) - self.T * log_odds))

        def derivatives(beta: Vector) -> tuple[Matrix, Vector]:
            return logistic_derivatives(self.X, self.T, self.weights, self.X @ beta)

        size = self.X.shape[1]
        penalty = np.r_[0, np.full(size - 1, self.penalty)]
        return newton(derivatives, np.zeros(size), penalty=penalty, loss=loss).coefficients

    def method_of_moments(self, start: Vector, exact: bool) -> tuple[Vector, float]:
        """The β of least gᵀΣ⁻¹g, with Σ taken at the start, and that least value."""
        from scipy.optimize import least_squares

        X = self.X
        T = self.T
        weights = self.weights
        used = slice(len(start) if exact else 0, None)

        def conditions(beta: Vector) -> Vector:
            odds = _odds(X @ beta)
            return np.append(weights * (T - odds / (1 + odds)) @ X, weights * (T - (1 - T) * odds) @ X)[used]

        def slopes(beta: Vector) -> Matrix:
            odds = _odds(X @ beta)
            parts = odds / (1 + odds) ** 2, (1 - T) * odds
            return -np.vstack([weighted_square(X, weights * part) for part in parts])[used]

        odds = _odds(X @ start)
        score, both, balance = (weighted_square(X, weights * odds / (1 + odds) ** power) for power in (2, 1, 0))
        # Without a shift the two kinds of condition are one, and the ridge keeps their difference from counting.
        covariance = np.block([[score, both], [both, balance]]) + self.penalty * np.eye(2 * len(start))
        scaling = inverse_root(covariance[used, used]).T
        ridge = np.sqrt(self.penalty) * np.eye(len(start))[1:]
        result = least_squares(
            lambda beta: np.append(scaling @ conditions(beta), ridge @ beta),
            start,
            lambda beta: np.vstack([scaling @ slopes(beta), ridge]),
            max_nfev=50,
        )
        return result.x, float(np.sum(result.fun[: len(scaling)] ** 2))


def _odds(index: Vector) -> Vector:
    return np.asarray(np.exp(index.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)))
