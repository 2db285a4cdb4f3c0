"""A new level and steepness for a model's predictions, from how it did on held-out rows."""

from dataclasses import dataclass

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector, effective_size

_FLOOR = 1e-4
"""The least probability, so that a class which a learner rules out has a score. It matters little:
benchmarks/learning_constants.py tries other values of it, and of _CARRIED_OVER."""
_STEEPNESS_SD = 0.5
_OFFSET_SD = 3.0
"""Of weak priors on the change of steepness and of a class's score. They keep a fit to separable classes finite."""
_CARRIED_OVER = 0.75
"""The part of a change of steepness that is applied. Folds' models have seen fewer rows, and so need more of it."""


def scores_of(outputs: Array) -> Matrix:
    """The scale on which predictions are moved: the value itself, or centred logs of the probabilities."""
    if outputs.ndim == 1:
        return outputs[:, None]
    logs = np.log(outputs.clip(_FLOOR))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def outputs_of(scores: Matrix) -> Array:
    """Values from one column of scores, and probabilities from several."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass
class Recalibration:
    """A straight line in the scores, whose slope all classes share.

    Each of its two parts is applied as far as it stands out from its own sampling error, by James and Stein's rule.
    """

    level: Vector
    slope: float

    def __call__(self, outputs: Array) -> Array:
        if self.slope == 1 and not self.level.any():
            return outputs
        return outputs_of(self.level + self.slope * scores_of(outputs))

    def partly(self, part: float) -> "Recalibration":
        """The line that goes only this part of the way."""
        return Recalibration(part * self.level, 1 + part * (self.slope - 1))

    @classmethod
    def fit(cls, held_out: Array, truth: Array, weights: Vector) -> "Recalibration":
        """The line that suits the population which the weights describe."""
        if not weights.any():
            return cls(np.zeros(scores_of(held_out).shape[1]), 1.0)
        weights = weights * effective_size(weights) / weights.sum()
        scores = scores_of(held_out)
        level, _ = _best_line(scores, truth, weights, slope=1.0)
        levelled = outputs_of(level + scores)
        information = weights[:, None] * (1.0 if truth.ndim == 1 else levelled * (1 - levelled) + 1e-12)
        centre = (information * scores).sum(axis=0) / information.sum(axis=0)
        tilts = (_errors(truth, levelled) * (scores - centre)).sum(axis=1, keepdims=True)
        change = _CARRIED_OVER * _shrinkage(tilts, weights) * (_best_line(scores, truth, weights)[1] - 1)
        best, slope = _best_line(scores, truth, weights, slope=1 + change)
        # The line turns about the centre unless the level is shown to be off.
        turned = -change * centre
        off = _errors(truth, outputs_of(turned + slope * scores))
        return cls(turned + _shrinkage(off, weights) * (best - turned), slope)


def _errors(truth: Array, outputs: Array) -> Matrix:
    return np.asarray((truth - outputs).reshape(len(truth), -1))


def _shrinkage(terms: Matrix, weights: Vector) -> float:
    """1 − 1/z², at least 0, where z is the weighted sum of the terms over its standard error."""
    square = ((weights @ terms) ** 2).sum()
    variance = (weights**2 @ (terms - weights @ terms / weights.sum()) ** 2).sum()
    return float(1 - variance / square) if square > variance else 0.0


def _best_line(scores: Matrix, truth: Array, weights: Vector, slope: float | None = None) -> tuple[Vector, float]:
    """The level, and the slope unless it is given, of least squared error or log loss."""
    if truth.ndim == 1:
        x, y = (each - np.average(each, weights=weights) for each in (scores[:, 0], truth))
        if slope is None:
            spread = (weights * x) @ x
            slope = float((weights * x) @ y / spread) if spread > 0 else 1.0
        return np.array([np.average(truth - slope * scores[:, 0], weights=weights)]), slope
    from scipy.optimize import minimize

    def loss(line: Vector) -> tuple[float, Vector]:
        probabilities = outputs_of(line[1:] + line[0] * scores)
        errors = (probabilities - truth) * weights[:, None]
        moved = line - start
        value = moved @ (precision * moved) / 2 - weights @ np.log((probabilities * truth).sum(axis=1) + 1e-300)
        return value, np.r_[(errors * scores).sum(), errors.sum(axis=0)] + precision * moved

    start = np.r_[1.0 if slope is None else slope, np.zeros(truth.shape[1])]
    precision = np.r_[_STEEPNESS_SD, np.full(truth.shape[1], _OFFSET_SD)] ** -2
    bounds = [(0.0, None) if slope is None else (slope, slope)] + [(None, None)] * truth.shape[1]
    line = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return line[1:], float(line[0])
