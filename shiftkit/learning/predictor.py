"""One learner, fitted to weighted rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from shiftkit.base.arrays import Array, Vector, deal_folds
from shiftkit.base.errors import LearnerError, ShiftkitError, blaming, flag, listing
from shiftkit.learning.forwarding import fit_weighted, takes_weights
from shiftkit.learning.portable.reading import quickest
from shiftkit.learning.promises import Promise, promise_of
from shiftkit.learning.rounding import rounded


def rows_of(X: Any, which: Array) -> Any:
    """Some rows of a matrix or a frame."""
    return X.iloc[which] if hasattr(X, "iloc") else X[which]


@contextmanager
def _global_random_state_kept() -> Iterator[None]:
    """scikit-learn's SVR takes no seed, and draws one that it never uses from the user's global state."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


@contextmanager
def _own_folds_by_cluster(estimator: Any, clusters: Array | None, seed: int) -> Iterator[None]:
    """A search, stack or calibration that asks for so many folds gets folds of whole clusters while it is fitted."""
    from sklearn.pipeline import Pipeline

    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    asked = getattr(last, "cv", False)
    if clusters is None or not np.ptp(clusters) or not (asked is None or type(asked) is int):
        yield
        return
    fold = deal_folds(len(clusters), asked or 5, seed, clusters=clusters)  # scikit-learn's default is 5.
    last.cv = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(fold.max() + 1)]
    yield
    last.cv = asked


@dataclass
class Predictor:
    """A fitted estimator whose output has the same shape whichever classes it happened to see."""

    estimator: Any
    classes: Array | None

    def predict(self, X: Any) -> Array:
        """One value a row, or one column of probabilities a class. A hard classifier gives 0 and 1."""
        with blaming(f"Predicting with the learner {type(self.estimator).__name__}", raises=LearnerError):
            estimator = quickest(self.estimator, X)
            if self.classes is None:
                return np.asarray(estimator.predict(X), dtype=np.float64).reshape(len(X))
            if not hasattr(estimator, "predict_proba"):
                return np.asarray(np.asarray(estimator.predict(X))[:, None] == self.classes, np.float64)
            result = np.zeros((len(X), len(self.classes)))
            result[:, np.searchsorted(self.classes, estimator.classes_)] = estimator.predict_proba(X)
            return result


@dataclass
class Trainer:
    """An unfitted estimator, and how weights reach it."""

    estimator: Any
    name: str
    classes: Array | None
    resample: bool
    seed: int
    scale: float = 1.0
    """The mean of the weights that the estimator sees. It sets the strength of any penalty."""
    most_values: int | None = None
    """To which weighted columns may be rounded."""

    @cached_property
    def promise(self) -> Promise | None:
        """The estimator's own loss or constraint, if it has one."""
        return promise_of(self.estimator, regression=self.classes is None)

    def require_weights(self) -> None:
        if not (self.resample or takes_weights(self.estimator)):
            raise ShiftkitError(
                f'The learner "{self.name}" takes no sample weights. Choose another, or train it on rows '
                f"drawn in proportion to their weights with {flag('resample')}."
            )

    def fit(self, X: Any, y: Array, weights: Vector, clusters: Array | None = None) -> Predictor:
        if not weights.any():
            raise LearnerError("All rows of a fold have a weight of zero: the weights rest on too few rows.")
        weights = weights * (self.scale / weights.mean())
        equal = bool(np.allclose(weights, 1, rtol=0, atol=1e-12))
        if not equal:
            self.require_weights()
            kept = self._drawn(weights) if self.resample else np.flatnonzero(weights)
            if self.resample or len(kept) < len(y):
                X, y, weights = rows_of(X, kept), y[kept], weights[kept]
                clusters = None if clusters is None else clusters[kept]
            if self.most_values and not self.resample and isinstance(X, np.ndarray):
                X = rounded(X, weights, self.most_values)
        counts = np.unique(y, return_counts=True) if self.classes is not None else None
        if counts and len(counts[0]) == 1:
            from sklearn.dummy import DummyClassifier

            return Predictor(DummyClassifier().fit(X, y), self.classes)
        rare = counts[0][counts[1] < 5] if counts else ()
        advice = f"These classes have very few rows: {listing(rare)}." if len(rare) else ""
        estimator = clone(self.estimator)
        with (
            _own_folds_by_cluster(estimator, clusters, self.seed),
            blaming(f'The learner "{self.name}"', advice, raises=LearnerError),
            _global_random_state_kept(),
        ):
            fit_weighted(estimator, X, y, None if equal or self.resample else weights)
        return Predictor(estimator, self.classes)

    def _drawn(self, weights: Vector) -> Array:
        """Systematic resampling: each row appears its weight's number of times, give or take one."""
        rng = np.random.default_rng(self.seed)
        marks = (rng.random() + np.arange(len(weights))) / len(weights)
        drawn = np.searchsorted(np.cumsum(weights) / weights.sum(), marks)
        return rng.permutation(drawn.clip(max=len(weights) - 1))
