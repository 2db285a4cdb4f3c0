"""Doubly robust figures: predictions in the target, corrected by their weighted errors in the source.

They are right if either the weights or the predictions are. What is predicted is each row's linearised score, so the
same steps serve a mean, a share, a group's figure, a total and a model's metric.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.scores import scored
from shiftkit.evaluation.outcomes.cross_fitting import CrossFitted
from shiftkit.variance.augmented import augmented
from shiftkit.variance.design import variance_of_sum
from shiftkit.variance.engine import Engine
from shiftkit.variance.estimates import JointEstimates
from shiftkit.weighing.result import Weights

_FEWEST_ROWS = 5  # One for each fold.
_MOST_SLOPE = 2
"""Shrunk models predict too small a spread, so that their slopes may add up to more than 1, though not by far."""
_DOUBT = 2
"""A correction counts half when its square is so many times its variance. See benchmarks/constants.py."""
_FAR = 0.6  # Times the fourth root of the rows, in standard deviations: 3 at 625 rows.
_DIGITS = 9  # Of a standardised score. Rounding in its sums must not decide a tie in a tree.


class Predictions(NamedTuple):
    of_source: Any
    """Each by models that saw neither the row nor its cluster."""
    of_target: Any


class DoublyRobust(NamedTuple):
    estimates: JointEstimates
    residuals: Matrix
    """Source rows × figures, centred."""
    expected: Matrix
    """Target rows × figures. Their means are the estimates."""


@dataclass
class OutcomeModel:
    """A learner, for one source and target that are both in memory."""

    learner: Any
    weights: Weights
    fits: dict[Any, Any] = field(default_factory=dict)
    """Cross-fitted models by their outcome. They depend on the source alone, so calls that share it may share them."""

    def correct(self, engine: Engine, weighted: JointEstimates) -> DoublyRobust:
        """`weighted` are figures from the weights alone, taken as fixed."""
        target = self.weights.target.rows
        assert target is not None
        scores = weighted.residuals(engine.rows)
        scores -= np.average(scores, axis=0, weights=self.weights.values)
        of_source = np.zeros(scores.shape)
        of_target = np.zeros((len(target), len(weighted)))
        is_bounded = weighted.kind in ("proportion", "count")
        for base in np.unique(weighted.base_of_figure):
            figures = np.flatnonzero(weighted.base_of_figure == base)
            found = [self._predictions(scores[:, figure], is_bounded) for figure in figures]
            # Shares add up to 1, and a net to its levels. Predictions must keep such identities of the scores.
            identities = np.linalg.pinv(scores[:, figures], 1e-9) @ scores[:, figures]
            of_source[:, figures] = np.column_stack([each.of_source for each in found]) @ identities
            of_target[:, figures] = np.column_stack([each.of_target for each in found]) @ identities
        residuals = scores - of_source
        expected = np.nan_to_num(weighted.values) + of_target
        estimates = augmented(
            engine, weighted, residuals=residuals, of_source=of_source, of_target=expected, target=target.sampling
        )
        return DoublyRobust(estimates, residuals - estimates.bias, expected)

    def _predictions(self, scores: Vector, is_bounded: bool) -> Predictions:
        source = self.weights.shift.source
        target = self.weights.target.rows
        assert target is not None
        spread = float(scores.std())
        if np.count_nonzero(source.weights) < _FEWEST_ROWS or not spread > 1e-12 * np.abs(scores).max():
            return Predictions(np.zeros(len(source)), np.zeros(len(target)))
        # One model serves an outcome and its opposite, such as "yes" and "no".
        standardised = (scores - scores.mean()) / spread
        sign = np.sign(standardised[np.abs(standardised) > 0.5][0])
        outcome = (sign * standardised).round(_DIGITS) + 0.0
        model = self._fitted(outcome)
        slopes = self._slopes(model.held_out, outcome)
        of_source = sign * spread * model.held_out @ slopes
        rows = target.read_with(model.inputs.encoder)
        of_target = sign * spread * rows.map(lambda block: model.predict(model.inputs.of(block)) @ slopes)
        positions = self.weights.target.source_positions
        if positions is not None:
            of_target[positions] = of_source
        correction = self._correction(scores - of_source, is_bounded or len(np.unique(outcome)) <= 2)
        return Predictions(of_source + correction, of_target + correction)

    def _fitted(self, outcome: Vector) -> CrossFitted:
        source = self.weights.shift.source
        key = (outcome.tobytes(), tuple(source.encoder.names))
        if key not in self.fits:
            seed = self.weights.shift.seed
            self.fits[key] = CrossFitted.fit(self.learner, scored(source, outcome[:, None], seed), outcome, seed)
        model: CrossFitted = self.fits[key]
        return model

    def _slopes(self, held_out: Matrix, outcome: Vector) -> Vector:
        """How far to trust the model, or each of its members. Without skill, the estimate is the weighted mean."""
        from scipy.optimize import nnls

        weights = self.weights.shift.source.weights
        emphasis = np.sqrt(weights)
        if self.weights.target.is_exact:  # Any slopes are then right, so those of least variance are best.
            weights = self.weights.values
            emphasis = weights
        members = held_out - np.average(held_out, axis=0, weights=weights)
        centred = outcome - np.average(outcome, weights=weights)
        slopes = nnls(members * emphasis[:, None], centred * emphasis)[0]
        return np.asarray(slopes / max(1.0, slopes.sum() / _MOST_SLOPE))

    def _correction(self, residuals: Vector, is_bounded: bool) -> float:
        """The weighted mean residual. Unless the weights are known, it is shrunk toward the unweighted one.

        It is so as far as sampling could explain their difference, and far residuals are drawn in. Both changes
        vanish in large samples.
        """
        shares = self.weights.values / self.weights.values.sum()
        if self.weights.target.is_exact:
            return float(shares @ residuals)
        source = self.weights.shift.source
        design = source.weights / source.weights.sum()
        unweighted = float(design @ residuals)
        centred = residuals - unweighted
        if not is_bounded:
            limit = _FAR * (design @ design) ** -0.25 * np.sqrt(design @ centred**2)
            centred = centred.clip(-limit, limit)
        terms = (shares - design) * (centred - design @ centred)
        difference = float(terms.sum())
        if abs(difference) < 1e-100:
            return unweighted
        variance = float(variance_of_sum(source.sampling, terms))
        return unweighted + difference**3 / (difference**2 + _DOUBT * variance)
