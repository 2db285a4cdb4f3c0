"""The chance of each class, from a classifier's own score and the features, with the weights as a correction.

Weights alone are too noisy for AUC. The model is a mean of the calibrated score, which is NannyML's method, and of a
ridge logistic regression and a forest on score and features. Its constants were chosen on real shifts and biased
samples of real tables.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit, logit

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, effective_size, random_positions
from shiftkit.evaluation.metrics import Outputs
from shiftkit.parallel.folds import cross_fit
from shiftkit.shifts.scoring import predicting
from shiftkit.shifts.shift import Shift
from shiftkit.targets.outcome_models import Predict

_FOLDS, _TRAINING_ROWS = 5, 20_000  # The usual folds, and a bound on cost.
_FEATURE_PENALTY = 10  # That of the score is 1: it has seen the features already.
_CORRECTION_PENALTY = 50  # The correction counts half at about 300 effective rows, and in full in the limit.
_SHARES = (0.15, 0.55, 0.3)
"""Of the three. Isotonic steps overstate AUC, and a forest's smoothing understates it."""
_TREES = 10  # In each fold, so that 50 predict the target.
_LEAF_ROWS, _LEAVES = 10, 50  # Few rows get smaller leaves, or the forest would say little more than the base rate.
_SURE, _FAR = 0.02, 4  # Where probabilities and standardised features are drawn in.
_STEPS = 50  # Newton's method, and scaling to shares, take far fewer.


def chances(shift: Shift, weights: Vector, source: Outputs, target: Outputs) -> Matrix:
    """For the source's rows, each by models that did not see it, and then for the target's."""
    count = source.truth.shape[1]
    of_class = [_of_class(shift, weights, source, target, at) for at in range(count == 2, count)]
    result = np.column_stack([1 - of_class[0], *of_class] if count == 2 else of_class)
    return np.asarray(result / result.sum(axis=1, keepdims=True))


def at_level(chances: Matrix, weights: Vector, shares: Sequence[float]) -> Matrix:
    """With each class's odds scaled so that the classes have these shares."""
    for _ in range(4 * _STEPS):
        chances = chances * np.clip(shares, 1e-12, 1) / np.average(chances, 0, weights)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _of_class(shift: Shift, weights: Vector, source: Outputs, target: Outputs, at: int) -> Vector:
    assert source.decisions is not None and target.decisions is not None
    rows, y, n_rows = shift.source, source.truth[:, at], len(weights)
    scores, said = (
        np.r_[source.values[:, at], target.values[:, at]],
        np.r_[source.decisions[:, at], target.decisions[:, at]],
    )
    ordered = np.sort(scores[:n_rows])
    ranks = np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")
    odds = logit(scores.clip(_SURE, 1 - _SURE)) if ordered[0] >= 0 and ordered[-1] <= 1 else scores
    forms = np.column_stack([odds, ranks])
    forms = ((forms - forms[:n_rows].mean(axis=0)) / (forms[:n_rows].std(axis=0) + 1e-9)).clip(-_FAR, _FAR)

    def inputs(X: Matrix, part: slice) -> Matrix:
        return np.column_stack([scores[part], forms[part], X.clip(-_FAR, _FAR) * _FEATURE_PENALTY**-0.5])

    fold = deal_folds(n_rows, _FOLDS, shift.seed, y, clusters=rows.sampling.units.clip(0))
    rows, of_target = predicting(shift, (y - scores[:n_rows].clip(0, 1))[:, None])
    ((models, held_out),) = cross_fit(
        [partial(_fit_without, inputs(rows.X, slice(n_rows)), y, rows.weights, shift.seed)], fold
    )
    theirs = inputs(of_target.X, slice(n_rows, None))
    offsets = logit(np.r_[held_out, np.mean([model(theirs) for model in models], axis=0)].clip(1e-4, 1 - 1e-4))
    basis = np.column_stack([np.ones(len(scores)), forms[:, 1], said - said[:n_rows].mean()])
    slopes = _correction(basis[:n_rows], offsets[:n_rows], y, weights * effective_size(weights) / weights.sum())
    return np.asarray(expit(offsets + basis @ slopes))


def _fit_without(inputs: Matrix, y: Array, weights: Vector, seed: int, held: Array) -> tuple[Predict, Vector]:
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    rows = np.flatnonzero(~held & (weights > 0))
    rows = rows[random_positions(len(rows), _TRAINING_ROWS)]
    if both := 0 < y[rows].sum() < len(rows):
        calibration = IsotonicRegression(out_of_bounds="clip").fit(inputs[rows, 0], y[rows], weights[rows])
        regression = LogisticRegression(max_iter=1000).fit(inputs[rows, 1:], y[rows], weights[rows])
        leaf, own_seed = min(_LEAF_ROWS, len(rows) // _LEAVES + 1), seed + int(held.argmax()) % 1000
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, max_features=0.5, random_state=own_seed)
        forest.fit(inputs[rows, 1:], 1.0 * y[rows], weights[rows])

    def predict(new: Matrix) -> Vector:
        if not both:
            return np.full(len(new), (y[rows].sum() + 0.5) / (len(rows) + 1))
        each = calibration.predict(new[:, 0]), regression.predict_proba(new[:, 1:])[:, 1], forest.predict(new[:, 1:])
        return np.asarray(np.average(each, 0, _SHARES))

    return predict, predict(inputs[held])


def _correction(basis: Matrix, offsets: Vector, y: Array, weights: Vector) -> Vector:
    """A penalised logistic regression under the weights: the targeting step of van der Laan and Rubin (2006)."""
    slopes, penalty = np.zeros(basis.shape[1]), _CORRECTION_PENALTY * np.eye(basis.shape[1])
    for _ in range(_STEPS):
        chance = expit(offsets + basis @ slopes)
        curvature = (basis.T * weights * chance * (1 - chance)) @ basis + penalty
        step = np.linalg.solve(curvature, (weights * (y - chance)) @ basis - penalty @ slopes)
        slopes += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return slopes
