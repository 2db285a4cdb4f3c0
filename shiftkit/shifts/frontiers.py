"""Scores that rise toward the places where the target has rows and the source has none.

Each is learnt from some rows, to be judged on others. Together they follow straight and curved cut-offs, missing
corners and cells, and holes of no simple form.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.newton import logistic_derivatives, newton
from shiftkit.shifts.boxes import empty_boxes

Score = Callable[[Matrix], Vector]

# Bounds on cost, which keep the search to a few hundredths of a second at 3,000 rows.
_STRAIGHT_COLUMNS = 60
_BOX_COLUMNS = 16
_CURVED_COLUMNS = 12
_CROSSED_COLUMNS = 5
_NEIGHBOURS = 400
_STEPS = 14
_FLAT = 15  # Log odds beyond which a probability is 0 or 1 in single precision.
_CACHED_ROWS = 256  # With 400 neighbours, 0.8 MB: within a second-level cache.
_SETTLED = 0.1  # Twice the gain in log-likelihood that is not worth another step.
_FREE = 1e-4  # The penalty of an intercept: a prior standard deviation of 100.
_TILT_PENALTY = 25
"""A prior of 0.2 on the slopes of the tilt, so that it does not take the place of the cut-off."""
_TELLING = 4
"""Two standard errors, squared."""


def frontiers(X: Matrix, in_target: Array, weights: Vector) -> list[Score]:
    evidence = _evidence(X, in_target, weights)
    order = np.argsort(-evidence, kind="stable")
    straight = order[:_STRAIGHT_COLUMNS]
    # Curves in columns that play no part would only blur the edge.
    curved = order[: np.clip(np.sum(evidence > _TELLING), 3, _CURVED_COLUMNS)]
    return [
        _cut_off(lambda rows: rows[:, straight], X, curved, in_target, weights, penalty=0.02),
        _cut_off(_curves(X, curved), X, curved, in_target, weights, penalty=0.05),
        empty_boxes(X, in_target, weights, order[:_BOX_COLUMNS]),
        _distance(X[~in_target], straight),
    ]


def _evidence(X: Matrix, in_target: Array, weights: Vector) -> Vector:
    """For each column, the largest squared score statistic of its mean, its spread, or its product with another."""
    residuals = weights * (in_target - np.average(in_target, weights=weights))

    def alone(form: Matrix) -> Vector:
        form = form - np.average(form, axis=0, weights=weights)
        return np.asarray((residuals @ form) ** 2 / (residuals**2 @ form**2 + 1e-9))

    centred = X - np.average(X, axis=0, weights=weights)
    scores = np.maximum(alone(centred), alone(np.abs(centred)))
    best = np.argsort(-scores, kind="stable")[:_STRAIGHT_COLUMNS]
    few = centred[:, best]
    pairs = ((few.T * residuals) @ few) ** 2 / ((few.T * residuals) ** 2 @ few**2 + 1e-9)
    scores[best] = np.maximum(scores[best], np.triu(pairs, 1).max(axis=0) - 2 * np.log(len(best)))
    scores[best] = np.maximum(scores[best], np.triu(pairs, 1).max(axis=1) - 2 * np.log(len(best)))
    return np.asarray(scores)


def _curves(X: Matrix, columns: Array) -> Callable[[Matrix], Matrix]:
    """Lines and squares of these columns, with bends and products of the first."""
    numbers = [at for at in columns if len(np.unique(X[:200, at])) > 2 or len(np.unique(X[:, at])) > 2]
    bent = np.repeat(numbers[:_CROSSED_COLUMNS], 3).astype(int)
    knots = np.quantile(X[:, numbers[:_CROSSED_COLUMNS]], (0.2, 0.5, 0.8), axis=0).T.ravel()
    left, right = np.array(list(combinations(columns[:_CROSSED_COLUMNS], 2)), int).reshape(-1, 2).T

    def expand(rows: Matrix) -> Matrix:
        parts = rows[:, columns], rows[:, numbers] ** 2, np.abs(rows[:, bent] - knots), rows[:, left] * rows[:, right]
        return np.hstack(parts)

    return expand


def _cut_off(
    expand: Callable[[Matrix], Matrix], X: Matrix, tilted: Array, in_target: Array, weights: Vector, penalty: float
) -> Score:
    """The index f under which the odds of the target are a smooth tilt times 1 + exp(f), by Gauss-Newton steps.

    The tilt takes up the target rows that the source stands for, so f can grow as steep as a cut-off is.
    """
    terms = _with_intercept(expand(X))
    tilt = _with_intercept(X[:, tilted])
    width = terms.shape[1]
    signs = np.where(in_target, -1.0, 1.0)
    offset = np.log((weights @ in_target) / (weights @ ~in_target))
    # Single precision is enough to find a step, and twice as fast. The loss that judges it has full precision.
    jacobian: Array = np.asfortranarray(np.hstack([terms, tilt]), np.float32)
    single_terms = jacobian[:, :width].copy(order="F")
    single_weights: Array = weights.astype(np.float32)

    @lru_cache(maxsize=1)  # The derivatives are asked for where the loss last was.
    def index_and_log_odds(key: bytes) -> tuple[Vector, Vector]:
        parameters = np.frombuffer(key)
        index = terms @ parameters[:width]
        return index, offset + tilt @ parameters[width:] + _softplus(index)

    def loss(parameters: Vector) -> float:
        _, log_odds = index_and_log_odds(parameters.tobytes())
        return float(weights @ _softplus(signs * log_odds))

    def derivatives(parameters: Vector) -> tuple[Matrix, Vector]:
        index, log_odds = index_and_log_odds(parameters.tobytes())
        # Products of denormal numbers are many times slower, and add nothing.
        np.multiply(single_terms, expit(index.clip(-_FLAT).astype(np.float32))[:, None], out=jacobian[:, :width])
        single_log_odds: Array = log_odds.clip(-_FLAT, _FLAT).astype(np.float32)
        return logistic_derivatives(jacobian, in_target, single_weights, single_log_odds)

    start = np.zeros(jacobian.shape[1])  # With the two intercepts below, it gives equal weights.
    start[width - 1] = -1
    start[-1] = -np.log1p(np.exp(-1))
    precision = np.r_[np.full(width - 1, penalty), _FREE, np.full(len(tilted), _TILT_PENALTY), _FREE]
    fit = newton(derivatives, start, penalty=precision, loss=loss, tolerance=_SETTLED, steps=_STEPS)
    slopes = fit.coefficients[: width - 1]
    return lambda rows: (expand(rows) @ slopes).round(9)


def _with_intercept(columns: Matrix) -> Matrix:
    return np.asfortranarray(np.column_stack([columns - columns.mean(axis=0), np.ones(len(columns))]))


def _softplus(values: Vector) -> Vector:
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))


def _distance(source: Matrix, columns: Array) -> Score:
    """The squared distance to the nearest source row."""
    marks = source[:: 1 + len(source) // _NEIGHBOURS, columns]

    # |x − m|² is |x|² plus the product of (x, 1) and (−2m, |m|²).
    right = np.vstack([-2 * marks.T, (marks**2).sum(axis=1)])

    def nearest(rows: Matrix) -> Vector:
        left = np.column_stack([rows[:, columns], np.ones(len(rows))])
        runs = (left[start : start + _CACHED_ROWS] for start in range(0, len(left), _CACHED_ROWS))
        least = np.concatenate([(run @ right).min(axis=1) for run in runs])
        return np.asarray(least + (rows[:, columns] ** 2).sum(axis=1)).round(9)

    return nearest
