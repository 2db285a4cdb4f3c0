"""A last, small correction toward the target's means and shares."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from shiftkit.plugin import Matrix, Rows, Vector

_BUDGET = 0.02
"""The most that it may change the weights, as a part of their variance. Imbalances within chance are not worth more."""
_SURVEY_BUDGET = 0.5
"""For a target with weights. Surveys are stratified and calibrated, so their margins are more exact than they seem."""


@dataclass
class MeanAdjustment:
    """A factor on importance that is linear in the columns: calibration with a ridge penalty."""

    centre: Vector
    slopes: Vector

    def __call__(self, X: Matrix) -> Vector:
        return np.asarray(1 + X @ self.slopes - self.centre @ self.slopes).clip(0.25, 4)

    @classmethod
    def fit(cls, source: Rows, target: Rows, importance: Vector) -> "MeanAdjustment":
        """The least penalty that stays within the budget."""
        importance = importance / np.average(importance, weights=source.weights)
        weights = importance * source.weights / len(source)
        centre = weights @ source.X
        centred = source.X - centre
        values, vectors = np.linalg.eigh((centred.T * weights) @ centred)
        vectors = vectors[:, values > 1e-9]
        values = values[values > 1e-9]
        imbalances = (target.weights @ target.X / len(target) - centre) @ vectors
        cost = vectors.T @ ((centred.T * (weights * importance)) @ centred) @ vectors
        exact = np.ptp(target.weights) >= 1e-9 or target.sampling.counts is not None
        budget = (_SURVEY_BUDGET if exact else _BUDGET) * (weights @ importance - 1)

        def excess(log_penalty: float) -> float:
            slopes = imbalances / (values + np.exp(log_penalty))
            return float(slopes @ cost @ slopes - budget)

        log_penalty = -20 if excess(-20) <= 0 else 20 if excess(20) >= 0 else brentq(excess, -20, 20)
        return cls(centre, vectors @ (imbalances / (values + np.exp(log_penalty))))
