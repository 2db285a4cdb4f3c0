"""Importance from a classifier that tells target rows from source rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from sklearn.base import BaseEstimator

from shiftkit.plugin import Matrix, Pooling, Range, Rows, Shift, ShiftkitError, Vector, WeightEstimator, build_learner
from shiftkit_builtin.weights.crossfit import CrossFit


@dataclass
class Classifier(WeightEstimator):
    """The odds that a row is from the target, cross-fitted and calibrated.

    `model` is a learner's name or any scikit-learn classifier.

    Reference: Bickel, Brückner and Scheffer (2009), Discriminative learning under covariate shift.
    """

    model: str | BaseEstimator = "gradient-boosting:max_leaf_nodes=4,max_iter=60"
    folds: Annotated[int, Range(least=2)] = 5

    def fit(self, shift: Shift) -> None:
        source, target = shift.sides
        if min(np.count_nonzero(source.weights), np.count_nonzero(target.weights)) < 2:
            raise ShiftkitError("A classifier needs at least 2 rows of the source and 2 of the target.")
        X = np.vstack([source.X, target.X])
        weights = np.r_[source.weights, target.weights]
        in_target = np.repeat([0, 1], [len(source), len(target)])
        model = build_learner(self.model, "classification", shift.seed)
        pooling = Pooling.of(shift)
        self.model_: CrossFit | None = None
        self._held_out = np.ones(len(source))
        if pooling.only_noise:
            return
        fitted, held_out = CrossFit.fit(model, X, in_target, weights, self.folds, shift.seed, pooling.groups)
        # Scores that point the wrong way on held-out rows come of rows that stand in both tables, or of chance.
        if fitted.calibration.coef_[0, -1] > 0:
            self.model_ = fitted
            self._held_out = _odds(held_out[: len(source)])

    def source_importance(self, shift: Shift) -> Vector:
        return np.asarray(self.__dict__.pop("_held_out"))  # Not kept: a model file holds nothing row by row.

    def importance(self, rows: Rows) -> Vector:
        return _odds(self.model_.predict_proba(rows.X)) if self.model_ else np.ones(len(rows))


def _odds(probabilities: Matrix) -> Vector:
    return np.asarray(probabilities[:, 1] / probabilities[:, 0].clip(1e-12))
