"""Weights for a target that differs from the source only in how common each class is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from shiftkit.plugin import (
    Array,
    Matrix,
    Pooling,
    Rows,
    Shift,
    ShiftkitError,
    Vector,
    WeightEstimator,
    build_learner,
    listing,
    warn,
)
from shiftkit_builtin.weights.crossfit import CrossFit

_MOST_CLASSES = 100  # More suggests an amount or an id.
_FOLDS = 5  # The usual number.
_STEPS = 2000  # A bound on cost: EM is slow where the classes are hard to tell apart.
_LEAST_GAIN = 0.01
"""Held-out log-likelihood a row over that of the class shares. Two even classes give it 0.28 deviations apart."""


@dataclass
class LabelShift(WeightEstimator):
    """Finds the class shares under which the target's rows are likeliest, by EM on calibrated probabilities.

    `model` is a learner's name or any scikit-learn classifier.

    Reference: Saerens, Latinne and Decaestecker (2002), Adjusting the outputs of a classifier to new a
    priori probabilities.
    """

    model: str | BaseEstimator = "linear"
    reads_label = True

    def fit(self, shift: Shift) -> None:
        source = shift.source
        self.classes_, y = np.unique(source.y, return_inverse=True)
        self._check_classes(np.bincount(y, source.weights > 0))
        pooling = Pooling.of(shift)
        groups = pooling.groups[: len(y)] if pooling.clustered and pooling.groups is not None else None
        model = build_learner(self.model, "classification", shift.seed)
        fitted, held_out = CrossFit.fit(model, source.X, y, source.weights, _FOLDS, shift.seed, groups)

        before = (np.bincount(y, source.weights) / len(y)).clip(1e-12)
        gain = np.average(np.log(held_out[np.arange(len(y)), y] / before[y]), weights=source.weights)
        if gain < _LEAST_GAIN:
            warn("The features hardly tell the classes apart, so the target's class shares are a guess.")
        self.shares_ = before
        if not pooling.only_noise:
            likelihood = fitted.predict_proba(shift.target.X) / before
            self.shares_ = _likeliest_shares(likelihood, shift.target.weights, before)
        self.ratios_ = self.shares_ / before

    def _check_classes(self, counts: Array) -> None:
        """`counts` are the rows of each class that have any weight."""
        if not 2 <= len(counts) <= _MOST_CLASSES:
            raise ShiftkitError(f"label-shift needs 2 to {_MOST_CLASSES} classes; the label has {len(counts):,}.")
        if counts.min() < 2:
            rare = listing(self.classes_[counts < 2])
            raise ShiftkitError(f"label-shift needs 2 rows a class, but {rare} has {counts.min():.0f} with any weight.")

    def importance(self, rows: Rows) -> Vector:
        position = pd.Index(self.classes_).get_indexer(rows.y)
        if (position < 0).any():
            raise ShiftkitError(f"The source has no class {listing(np.unique(rows.y[position < 0]))}.")
        return np.asarray(self.ratios_[position])

    def describe(self) -> dict[str, Any]:
        return {"class_shares_in_target": dict(zip(map(str, self.classes_), self.shares_.tolist(), strict=True))}


def _likeliest_shares(likelihood: Matrix, weights: Vector, start: Vector) -> Vector:
    """The shares of a mixture, by EM. `likelihood` has a row for each target row and a column for each class."""
    shares = start
    for _ in range(_STEPS):
        previous = shares
        shares = shares * ((weights / (likelihood @ shares)) @ likelihood) / len(weights)
        if np.abs(shares - previous).max() < 1e-9:
            break
    return shares
