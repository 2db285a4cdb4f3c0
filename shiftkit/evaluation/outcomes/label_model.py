"""The probability of each class, from a classifier's own score and the features, with the weights as a correction.

Weights alone vary too much for AUC. The outcome model is given the score beside the features, and is averaged with the
calibrated score, which is NannyML's method. benchmarks/constants.py tries other values of the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from shiftkit.base.arrays import Array, Matrix, Vector, effective_size
from shiftkit.base.newton import logistic_derivatives, newton
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.data.scores import scored
from shiftkit.evaluation.metrics import Outputs
from shiftkit.evaluation.outcomes.cross_fitting import CrossFitted
from shiftkit.evaluation.outcomes.doubly_robust import OutcomeModel, Predictions
from shiftkit.parallel.folds import cross_fit

_FEATURE_PENALTY = 10  # That of the score is 1: it has seen the features already.
_CORRECTION_PENALTY = 50  # The correction counts half at about 300 effective rows, and in full in the limit.
_CALIBRATED_SHARE = 0.15  # Isotonic steps overstate AUC.
_SURE = 0.02  # Where a score's probabilities are drawn in.
_FAR = 4  # Where standardised values are.
_LEAST_PROBABILITY = 1e-4  # So that log odds are finite.
_SCALING_STEPS = 200  # Scaling to shares takes far fewer.


def class_probabilities(model: OutcomeModel, source: Outputs, target: Outputs) -> Predictions:
    """Rows × classes, for the source and for the target."""
    count = source.truth.shape[1]
    if count == 2:
        return Predictions(*(np.column_stack([1 - each, each]) for each in _of_class(model, source, target, 1)))
    sides = zip(*(_of_class(model, source, target, number) for number in range(count)), strict=True)
    return Predictions(*(_normalised(np.column_stack(side)) for side in sides))


def at_level(probabilities: Matrix, weights: Vector, shares: Sequence[float]) -> Matrix:
    """With each class's odds scaled so that the classes have these shares."""
    for _ in range(_SCALING_STEPS):
        probabilities = _normalised(probabilities * np.clip(shares, 1e-12, 1) / np.average(probabilities, 0, weights))
    return probabilities


def _normalised(probabilities: Matrix) -> Matrix:
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class _ScoreForms:
    """A score as log odds and as a rank, both standardised by the source's."""

    ordered: Vector
    means: Vector
    spreads: Vector

    @classmethod
    def of(cls, scores: Vector) -> "_ScoreForms":
        plain = cls(np.sort(scores), np.zeros(2), np.ones(2))
        forms = plain.unscaled(scores)
        return cls(plain.ordered, forms.mean(axis=0), forms.std(axis=0) + 1e-9)

    def unscaled(self, scores: Vector) -> Matrix:
        ranks = np.searchsorted(self.ordered, scores) + np.searchsorted(self.ordered, scores, "right")
        are_probabilities = self.ordered[0] >= 0 and self.ordered[-1] <= 1
        return np.column_stack([logit(scores.clip(_SURE, 1 - _SURE)) if are_probabilities else scores, ranks])

    def __call__(self, scores: Vector) -> Matrix:
        return np.asarray(((self.unscaled(scores) - self.means) / self.spreads).clip(-_FAR, _FAR))


@dataclass(frozen=True, kw_only=True)
class _ClassModel:
    """Of one class. It depends on the source alone."""

    encoder: Encoder
    forms: _ScoreForms
    learnt: CrossFitted
    calibrations: list[Any]
    held_out: Vector

    @classmethod
    def fit(cls, learner: Any, source: Rows, scores: Vector, y: Vector, seed: int) -> "_ClassModel":
        rows = scored(source, (y - scores.clip(0, 1))[:, None], seed)
        forms = _ScoreForms.of(scores)
        learnt = CrossFitted.fit(learner, rows, y, seed, X=_inputs(forms(scores), rows), is_class=True)
        ((calibrations, calibrated),) = cross_fit([partial(_calibrate_without, scores, y, rows.weights)], learnt.fold)
        held_out = _mixed(calibrated, learnt.held_out)
        return cls(encoder=rows.encoder, forms=forms, learnt=learnt, calibrations=calibrations, held_out=held_out)

    def predict(self, rows: Rows, scores: Vector) -> Vector:
        calibrated = np.mean([np.interp(scores, *steps) for steps in self.calibrations], axis=0)
        return _mixed(calibrated, self.learnt.predict(_inputs(self.forms(scores), rows.read_with(self.encoder))))


def _inputs(forms: Matrix, rows: Rows) -> Matrix:
    return np.column_stack([forms, rows.X.clip(-_FAR, _FAR) * _FEATURE_PENALTY**-0.5])


def _mixed(calibrated: Vector, learnt: Matrix) -> Vector:
    mixed = _CALIBRATED_SHARE * calibrated + (1 - _CALIBRATED_SHARE) * learnt.mean(axis=1)
    return np.asarray(mixed.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _calibrate_without(scores: Vector, y: Vector, weights: Vector, held: Array) -> tuple[tuple[Any, Any], Vector]:
    """The corners of an isotonic regression."""
    from sklearn.isotonic import IsotonicRegression

    used = ~held & (weights > 0)
    steps: tuple[Any, Any] = ([0.0], [0.5])
    if used.any():
        isotonic = IsotonicRegression().fit(scores[used], y[used], weights[used])
        steps = (isotonic.X_thresholds_, isotonic.y_thresholds_)
    return steps, np.interp(scores[held], *steps)


def _of_class(model: OutcomeModel, source: Outputs, target: Outputs, number: int) -> Predictions:
    assert source.decisions is not None and target.decisions is not None
    weights = model.weights
    rows = weights.target.rows
    assert rows is not None
    y = source.truth[:, number].astype(np.float64)
    scores = source.values[:, number].astype(np.float64)
    key = ("class", y.tobytes(), scores.tobytes(), tuple(weights.shift.source.encoder.names))
    if key not in model.fits:
        model.fits[key] = _ClassModel.fit(model.learner, weights.shift.source, scores, y, weights.shift.seed)
    fitted: _ClassModel = model.fits[key]
    of_target = fitted.predict(rows, target.values[:, number])
    if weights.target.source_positions is not None:
        of_target[weights.target.source_positions] = fitted.held_out

    decided = source.decisions[:, number].mean()

    def terms(outputs: Outputs) -> Matrix:
        assert outputs.decisions is not None
        ranks = fitted.forms(outputs.values[:, number])[:, 1]
        return np.column_stack([np.ones(len(ranks)), ranks, outputs.decisions[:, number] - decided])

    offsets = logit(fitted.held_out)
    slopes = _correction(terms(source), offsets, y, weights.values)
    return Predictions(expit(offsets + terms(source) @ slopes), expit(logit(of_target) + terms(target) @ slopes))


def _correction(terms: Matrix, offsets: Vector, y: Vector, weights: Vector) -> Vector:
    """A penalised logistic regression under the weights: the targeting step of van der Laan and Rubin (2006)."""
    weights = weights * effective_size(weights) / weights.sum()
    return newton(
        lambda slopes: logistic_derivatives(terms, y, weights, offsets + terms @ slopes),
        np.zeros(terms.shape[1]),
        penalty=_CORRECTION_PENALTY,
        length=lambda step: float(np.abs(step).max()),
    ).coefficients
