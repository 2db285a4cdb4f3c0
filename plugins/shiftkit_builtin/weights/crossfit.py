"""Cross-fitted, calibrated class probabilities from any scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from shiftkit.plugin import (
    Array,
    Matrix,
    ShiftkitError,
    Vector,
    cross_fit,
    deal_folds,
    fit_weighted,
    quickest,
    takes_weights,
)


@dataclass
class CrossFit:
    """One classifier a fold, and a logistic regression that calibrates their held-out scores."""

    models: list[Any]
    calibration: Any

    @classmethod
    def fit(
        cls, model: Any, X: Matrix, y: Array, weights: Vector, n_folds: int, seed: int, groups: Array | None = None
    ) -> tuple["CrossFit", Matrix]:
        """Also gives each row's probabilities from the classifier that did not see it, nor any row of its group."""
        from sklearn.linear_model import LogisticRegression

        equal = bool(np.allclose(weights, 1))
        if not (equal or takes_weights(model)):
            raise ShiftkitError(f"The rows have weights, which {type(model).__name__} cannot take. Use another.")
        strata = np.where(weights > 0, y, -1)  # So that each class's rows with weight are spread over the folds.
        fold = deal_folds(len(y), n_folds, seed, strata, clusters=groups)
        if groups is not None and any(len(set(fold[strata == label])) < 2 for label in np.unique(y)):
            # A class that lies in one fold could not be learnt without that fold.
            fold = deal_folds(len(y), n_folds, seed, strata)
            groups = None

        def fit_without(held: Array) -> tuple[Any, Matrix]:
            train = ~held
            fitted = clone(model)
            fit_weighted(fitted, X[train], y[train], None if equal else weights[train] / weights[train].mean())
            scores = _scores(fitted, X[held])
            if groups is not None and hasattr(fitted, "predict_proba"):
                # Whole groups leave the folds with unequal shares of the classes, which says nothing about a row.
                drift = np.log(np.bincount(y[train], weights[train]).clip(1e-9) / np.bincount(y, weights).clip(1e-9))
                scores -= drift - drift.mean()
            return fitted, scores

        ((models, scores),) = cross_fit([fit_without], fold)
        calibration = LogisticRegression(max_iter=1000).fit(scores, y, sample_weight=weights)
        return cls(models, calibration), calibration.predict_proba(scores)

    def predict_proba(self, X: Matrix) -> Matrix:
        return np.asarray(self.calibration.predict_proba(np.mean([_scores(m, X) for m in self.models], axis=0)))


def _scores(model: Any, X: Matrix) -> Matrix:
    """Centred log-probabilities, floored so that one overconfident row cannot take all the weight."""
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.decision_function(X)).reshape(len(X), -1)
    logs = np.log(quickest(model, X).predict_proba(X).clip(1e-3))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))
