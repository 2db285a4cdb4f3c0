"""The likelihood of a shift in a model's scores, given labelled target rows and published figures."""

from dataclasses import dataclass

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.learning.posterior import Quadratic
from shiftkit.learning.predicted import Predicted
from shiftkit.learning.published import Published
from shiftkit.learning.recalibration import outputs_of

_TRUST = 0.8
"""What a labelled row counts for. Errors have longer tails than the likelihood allows: at 1, more models are hurt.
benchmarks/learning_constants.py tries other values."""
_DRAWN = 0.15
"""The curvature is taken this part of the way to the true class. A row whose class was all but ruled out has
next to none, and would seem to ask for a shift without end. On average it changes the curvature by 2%."""
_EXACT = 1e-3
"""A figure is met to within this part of a row's spread at best, since published numbers are rounded."""


@dataclass
class Evidence:
    """The shift is `functions` times coefficients, which are in multiples of `unit`. The first is the level."""

    target: Predicted
    scores: Matrix
    functions: Matrix
    published: Published | None
    unit: float
    """In regression, also the standard deviation of the errors."""

    def __call__(self, coefficients: Vector) -> Quadratic:
        rows = self.target.with_outputs(outputs_of(self.scores + self._shift(coefficients)))
        parts = [self._of_labels(rows)] if rows.is_labelled.any() else []
        parts += [self._of_figures(rows, self.published)] if self.published else []
        curvature, gradient = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        return curvature * self.unit**2, gradient * self.unit

    def _shift(self, coefficients: Vector) -> Matrix:
        return self.unit * self.functions @ coefficients.reshape(-1, self.scores.shape[1])

    def length(self, step: Vector) -> float:
        """Above 1, the step goes beyond where slopes can be trusted."""
        return float(np.sqrt(np.mean(self._shift(step) ** 2)) / self.unit)

    def _of_labels(self, rows: Predicted) -> Quadratic:
        functions = self.functions[rows.is_labelled]
        rows = rows.take(rows.is_labelled)
        weights = _TRUST * rows.shares * rows.size(rows.errors)
        if rows.outputs.ndim == 1:
            weighted = functions.T * weights / self.unit**2
            return weighted @ functions, weighted @ rows.errors[:, 0]
        n_classes = rows.outputs.shape[1]
        drawn = rows.outputs + _DRAWN * rows.errors
        joint = (functions[:, :, None] * drawn[:, None, :]).reshape(len(rows), -1)
        curvature = -(joint.T * weights) @ joint
        for at, probabilities in enumerate(drawn.T):
            curvature[at::n_classes, at::n_classes] += (functions.T * (weights * probabilities)) @ functions
        return curvature, ((functions.T * weights) @ rows.errors).ravel()

    def _of_figures(self, rows: Predicted, published: Published) -> Quadratic:
        expected, slopes = published.expected(rows)
        misses, variance = rows.mean(expected)
        # The target's rows are a sample, so their mean need match the figure only within its sampling error.
        spread = rows.shares @ (expected**2 + ((self.unit * slopes) ** 2).sum(axis=2))
        tolerance = np.where(spread > 0, variance + _EXACT**2 * spread, np.inf)
        weighted = self.functions.T * rows.shares
        if not published.is_exact:
            weighted[1:] = 0  # A median or a band says where the level is, and too little of anything else.
        jacobian = np.tensordot(weighted, slopes, 1).transpose(1, 0, 2).reshape(len(misses), -1)
        return (jacobian.T / tolerance) @ jacobian, -(misses / tolerance) @ jacobian
