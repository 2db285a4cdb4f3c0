"""Newton's method for a penalised likelihood: the one loop behind every generalised linear model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector

_HALVINGS = 8  # A step that is no better at 1/128 of its length points nowhere.


@dataclass(frozen=True)
class NewtonFit:
    """Where Newton's method stopped."""

    coefficients: Vector
    last_step: Vector
    """Where a coefficient is infinite, as with separated classes, its steps stay long while their gain vanishes."""
    converged: bool


def solve_penalised(information: Matrix, penalty: Vector, gradient: Vector) -> Vector:
    """(information + diag(penalty))⁻¹ gradient, whatever the terms' units. If it is singular, by least squares."""
    matrix = information + np.diag(penalty)
    sizes = np.sqrt(matrix.diagonal().clip(1e-300))
    matrix = matrix / np.outer(sizes, sizes)
    try:
        solution = np.linalg.solve(matrix, gradient / sizes)
    except np.linalg.LinAlgError:
        solution = np.linalg.lstsq(matrix, gradient / sizes)[0]
    return np.asarray(solution / sizes)


def newton(
    derivatives: Callable[[Vector], tuple[Any, Vector]],
    start: Vector,
    *,
    penalty: Vector | float = 0.0,
    centre: Vector | float = 0.0,
    loss: Callable[[Vector], float] | None = None,
    length: Callable[[Vector], float] | None = None,
    tolerance: float = 1e-12,
    steps: int = 50,
    solve: Callable[[Any, Vector, Vector], Vector] = solve_penalised,
) -> NewtonFit:
    """Maximise log-likelihood(β) − ½ Σ penalty × (β − centre)².

    Parameters
    ----------
    derivatives
        From coefficients to the information matrix and the gradient of the log-likelihood, without the penalty.
        They may be sums over blocks of rows, and the information may be Gauss-Newton's.
    start
        The coefficients to start from.
    penalty, centre
        The precision and the mean of a normal prior: one number, or one for each coefficient.
    loss
        From coefficients to minus the log-likelihood, without the penalty. If it is given, a step is halved until
        it is an improvement, and the search ends when none is.
    length
        From a step to its length. If it is given, a step is shortened to a length of at most 1.
    tolerance
        The search ends after a step for which step · gradient, twice the expected gain, is below it.
    steps
        The most steps to take.
    solve
        From information, penalty and gradient to the step, for an information matrix that is not a dense array.

    Returns
    -------
    NewtonFit
        `coefficients`, `last_step` and `converged`.

    Examples
    --------
    The log odds of three successes in four:

    >>> X, y = np.ones((4, 1)), np.array([1, 1, 1, 0])
    >>> fit = newton(lambda beta: logistic_derivatives(X, y, np.ones(4), X @ beta), np.zeros(1))
    >>> np.exp(fit.coefficients).round(6).tolist()
    [3.0]
    """
    precision = np.broadcast_to(penalty, start.shape)

    def objective(coefficients: Vector) -> float:
        assert loss is not None
        return loss(coefficients) + float(precision @ (coefficients - centre) ** 2) / 2

    coefficients = start
    step = np.zeros(len(start))
    lowest = objective(start) if loss else np.inf
    for _ in range(steps):
        information, gradient = derivatives(coefficients)
        gradient = gradient - precision * (coefficients - centre)
        step = solve(information, precision, gradient)
        converged = bool(step @ gradient < tolerance)
        if length:
            step = step / max(length(step), 1.0)
        if loss:
            improvement = _halved(objective, coefficients, step, lowest)
            if improvement is None:
                return NewtonFit(coefficients, step, converged)
            step, lowest = improvement
        coefficients = coefficients + step
        if converged:
            return NewtonFit(coefficients, step, converged=True)
    return NewtonFit(coefficients, step, converged=False)


def _halved(
    objective: Callable[[Vector], float], start: Vector, step: Vector, lowest: float
) -> tuple[Vector, float] | None:
    """The longest of a step and its halves that lowers the objective, and the objective there."""
    for _ in range(_HALVINGS):
        with np.errstate(all="ignore"):  # A step that is far too long overflows, and is halved like any other.
            value = objective(start + step)
        if value < lowest:
            return step, value
        step = step / 2
    return None


def logistic_derivatives(X: Matrix, y: Array, weights: Vector, log_odds: Vector) -> tuple[Matrix, Vector]:
    """The information and the gradient of a weighted logistic likelihood, for `newton`.

    `X` holds the derivatives of each row's log odds by the coefficients: in a linear model, its terms.
    """
    probability = expit(log_odds)
    scaled = X * np.sqrt(weights * probability * (1 - probability))[:, None]
    return scaled.T @ scaled, (weights * (y - probability)) @ X
