"""Weights for a target that differs from the source only in how common each class is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from shiftkit.plugin import Pooling, Rows, Shift, ShiftkitError, Vector, WeightEstimator, build_learner, listing, warn
from shiftkit_builtin.weights.crossfit import CrossFit

_MOST_CLASSES = 100  # More suggests an amount or an id.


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
        source, target = shift.source, shift.target
        self.classes_, y, counts = np.unique(source.y, return_inverse=True, return_counts=True)
        if not 2 <= len(counts) <= _MOST_CLASSES:
            raise ShiftkitError(f"label-shift needs 2 to {_MOST_CLASSES} classes; the label has {len(counts):,}.")
        if counts.min() < 2:
            raise ShiftkitError(f"label-shift needs 2 rows a class, but {listing(self.classes_[counts < 2])} has 1.")
        model = build_learner(self.model, "classification", shift.seed)
        pooling = Pooling.of(shift)
        groups = None if pooling.shifted is None or pooling.groups is None else pooling.groups[: len(y)]
        fitted, held_out = CrossFit.fit(model, source.X, y, source.weights, 5, shift.seed, groups)
        before = (np.bincount(y, source.weights) / len(y)).clip(1e-12)
        if np.average(np.log(held_out[np.arange(len(y)), y] / before[y]), weights=source.weights) < 0.01:
            warn("The features hardly tell the classes apart, so the target's class shares are a guess.")
        likelihood, shares = fitted.predict_proba(target.X) / before, before
        for _ in range(0 if pooling.only_noise else 2000):
            previous, shares = (
                shares,
                shares * ((target.weights / (likelihood @ shares)) @ likelihood) / len(target),
            )
            if np.abs(shares - previous).max() < 1e-9:
                break
        self.shares_, self.ratios_ = shares, shares / before

    def importance(self, rows: Rows) -> Vector:
        position = pd.Index(self.classes_).get_indexer(rows.y)
        if (position < 0).any():
            raise ShiftkitError(f"The source has no class {listing(np.unique(rows.y[position < 0]))}.")
        return np.asarray(self.ratios_[position])

    def describe(self) -> dict[str, Any]:
        return {"class_shares_in_target": dict(zip(map(str, self.classes_), self.shares_.tolist(), strict=True))}
