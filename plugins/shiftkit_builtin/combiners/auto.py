"""The default combiner: a smooth form of Tran and Aussem's hybrid."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.plugin import Array, Combiner, LearnerError, Predictor, Training, Vector, effective_size, warn
from shiftkit_builtin.combiners.relative import RelativeImportance, relative_importance

_FOLDS, _FEWEST_ROWS = 3, 40  # The fewest folds that average, and a dozen rows in each.
_FOLDS_SHARE = 0.25
"""The folds' models steady a noisy learner, but have seen fewer rows, which costs where there is little noise."""
_PRIOR, _PRIOR_SD = np.array([0.45, 0.4]), np.array([0.25, 1.0])
"""Of the weighted model's share at average importance, and of its rise with the lean."""
_SHARES = (-0.5, 1.25)
"""A little beyond the two models is often better still, where importance is very low or very high."""


@dataclass
class Auto(Combiner):
    """The weighted model where selection depends on the label, and otherwise a mix of it and the unweighted one.

    The weighted model's share rises with a row's importance. Its level and rise are fitted to held-out
    predictions, and shrunk toward an even mix as far as the evidence is weak. Each of the two is a model of all
    rows, averaged with those of 3 folds. That costs about 6 plain fits, or 3 for the full correction.
    """

    averages = True

    def fit(self, training: Training) -> None:
        importance = training.importance
        self.relative_: RelativeImportance | None = None
        self.line_ = np.array([1.0, 0.0])
        self.unweighted_: list[Predictor] = []
        self.folds_share_ = _FOLDS_SHARE
        if np.ptp(importance) < 1e-9:
            self.choice_, self.weighted_ = "one model, since the weights are equal", [training.fit(importance)]
        elif not _can_spare_a_fold(training):
            self._fit_without_folds(training)
        else:
            try:
                (self._fit_full if training.depends_on_label else self._fit_mix)(training)
            except LearnerError as error:  # An encoder of the user's may meet a rare level only in held-out rows.
                self._fit_without_folds(training)
                warn(f"The learner failed on a fold, so it was trained on all rows alone: {error}")
        self.range_ = np.array([training.truth.min(), training.truth.max()])

    def _fit_full(self, training: Training) -> None:
        self.choice_ = "the full correction, since the weights depend on the label"
        # With no unweighted model to temper their noise, uneven weights call for more averaging.
        self.folds_share_ += (1 - effective_size(training.importance) / len(training.y)) / 2
        ((self.weighted_, _),) = _train(training, [training.importance])

    def _fit_without_folds(self, training: Training) -> None:
        self.choice_, self.weighted_ = "the full correction", [training.fit(training.importance)]
        if not training.depends_on_label:
            self.choice_, self.line_ = "an even mix, since no rows could be held out", np.array([0.5, 0.0])
            self.unweighted_ = [training.fit(training.importance**0)]

    def _fit_mix(self, training: Training) -> None:
        importance, n_rows = training.importance, len(training.y)
        (self.weighted_, weighted), (unweighted_models, baseline) = _train(training, [importance, importance**0])
        errors, moves = ((each - baseline).reshape(n_rows, -1) for each in (training.truth, weighted))
        relative = RelativeImportance.fit(training.X, importance, training.seed)
        relatives = relative(training.X)
        if training.depends_on_label is None and _follows_label(
            relative_importance(importance), relatives, errors, training
        ):
            self.choice_ = "the full correction, since the weights follow the label"
            return
        self.unweighted_, self.relative_ = unweighted_models, relative
        self.line_ = _share_line(relatives, (moves * errors).sum(axis=1), (moves**2).sum(axis=1), training)
        low, high = self._shares(np.quantile(relatives, [0.05, 0.95]))
        self.choice_ = f"a mix, in which the weighted model has {low:z.0%} at low importance and {high:z.0%} at high"

    def _shares(self, relatives: Vector) -> Vector:
        return np.asarray((self.line_[0] + self.line_[1] * relatives).clip(*_SHARES))

    def _mean(self, models: list[Predictor], X: Any) -> Array:
        whole, *folds = (model.predict(X) for model in models)
        return np.asarray(whole + self.folds_share_ * (np.mean(folds, axis=0) - whole)) if folds else whole

    def predict(self, X: Any, importance: Vector | None) -> Array:
        weighted = self._mean(self.weighted_, X)
        if not self.unweighted_:
            return weighted
        baseline = self._mean(self.unweighted_, X)
        shares = self._shares(self.relative_(X) if self.relative_ else np.zeros(len(X)))
        mixed = baseline + (shares * (weighted - baseline).T).T
        # Going beyond the two models must not leave the label's range, or rule out a class that both allow.
        if mixed.ndim == 1:
            both, (low, high) = np.array([baseline, weighted]), self.range_
            return np.asarray(mixed.clip(both.min(axis=0, initial=low), both.max(axis=0, initial=high)))
        mixed = np.maximum(mixed, np.minimum(baseline, weighted) / 2)
        return np.asarray(mixed / mixed.sum(axis=1, keepdims=True))

    def describe(self) -> dict[str, Any]:
        return {"correction": self.choice_}


def _train(training: Training, importances: list[Vector]) -> list[tuple[list[Predictor], Array]]:
    """For each importance: the model of all rows followed by the folds' models, and the held-out predictions."""
    pairs = zip(training.fit_each(importances), training.cross_fit(importances, _FOLDS), strict=True)
    return [([whole, *folds], held_out) for whole, (folds, held_out) in pairs]


def _can_spare_a_fold(training: Training) -> bool:
    rarest = np.inf if training.classes is None else training.truth.sum(axis=0).min()
    units = np.count_nonzero(training.by_cluster(training.weights))
    return bool(np.count_nonzero(training.weights) >= _FEWEST_ROWS and min(rarest, units) > _FOLDS)


def _share_line(relatives: Vector, agreement: Vector, distance: Vector, training: Training) -> Vector:
    """The posterior mean of the line of least weighted squared loss, with the sandwich as its sampling variance."""
    basis, weights = np.column_stack([np.ones(len(relatives)), relatives]), training.weights
    unit = weights @ distance or 1.0
    curvature = (basis.T * (weights * distance / unit)) @ basis
    scores = training.by_cluster(basis * (weights * (agreement - distance * (basis @ _PRIOR)) / unit)[:, None])
    spread = np.diag(_PRIOR_SD**2) @ curvature
    return np.asarray(_PRIOR + spread @ np.linalg.pinv(curvature @ spread + scores.T @ scores) @ scores.sum(axis=0))


def _follows_label(actual: Vector, predicted: Vector, errors: Array, training: Training) -> bool:
    """Whether what the features leave unexplained of importance goes with what they leave of the label."""
    rest, design_weights = actual - predicted, training.design_weights
    products = (design_weights * (rest - np.average(rest, weights=design_weights)))[:, None] * (
        errors - errors.mean(axis=0)
    )
    sums = np.abs(products.sum(axis=0))
    beyond_chance = sums > 3.5 * np.sqrt((training.by_cluster(products) ** 2).sum(axis=0))
    return bool((beyond_chance & (sums > 0.1 * len(rest) * actual.std() * errors.std(axis=0))).any())
