"""The estimators of the learner `ensemble`. Each imports its members when it is fitted: a stored one needs none."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from shiftkit.plugin import Array, Matrix, Vector, random_positions

_FAR = 5  # Standard deviations, beyond which a feature is drawn in so that a line does not run away.
_CENTRES = 120  # About as many as uLSIF takes.
_LINEAR_PART = 0.15  # Of the features beside the kernels: their spread is then about that of a kernel.
_SPLIT_ROWS = 20  # The least that the forest of amounts splits. With fewer rows in all, the ridge regression is alone.
_TAIL = 0.6  # Over the root of the rows: the part of the labels that is drawn in on each side, 2.5% of 600.
_FOREST_SHARE = 0.35  # For classes. A forest's smoothing understates AUC.
_LEAF_ROWS = 10
_LEAVES = 50  # Few rows get smaller leaves, or the forest would say little more than the base rate.


class EnsembleRegressor(RegressorMixin, BaseEstimator):
    """A forest, a plane and a smooth surface."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor

        X = np.asarray(X, np.float64)
        near = X.clip(-_FAR, _FAR)
        drawn_in = _winsorised(np.asarray(y, np.float64))
        self.plane_ = _ridge().fit(near, drawn_in, sample_weight)
        self.forest_ = None
        if len(X) >= _SPLIT_ROWS:
            forest = ExtraTreesRegressor(
                30, min_samples_split=_SPLIT_ROWS, max_features=0.5, random_state=self.random_state
            )
            self.forest_ = forest.fit(X, y, sample_weight)
            self.centres_ = near[random_positions(len(X), _CENTRES, self.random_state)]
            self.width_ = max(float(np.median(self._squared_distances(self.centres_))), 1.0)
            self.surface_ = _ridge().fit(self._kernels(near), drawn_in, sample_weight)
        return self

    def predict_members(self, X: Matrix) -> Matrix:
        """One column for each of the three."""
        X = np.asarray(X, np.float64)
        near = X.clip(-_FAR, _FAR)
        plane = self.plane_.predict(near)
        if self.forest_ is None:
            return np.column_stack([plane, plane, plane])
        return np.column_stack([self.forest_.predict(X), plane, self.surface_.predict(self._kernels(near))])

    def predict(self, X: Matrix) -> Vector:
        return np.asarray(self.predict_members(X).mean(axis=1))

    def _squared_distances(self, X: Matrix) -> Matrix:
        return np.asarray((X**2).sum(axis=1)[:, None] - 2 * X @ self.centres_.T + (self.centres_**2).sum(axis=1))

    def _kernels(self, X: Matrix) -> Matrix:
        """Gaussian, around some of the rows, and as wide as the median distance."""
        kernels = np.exp(-self._squared_distances(X) / self.width_)
        return np.column_stack([_LINEAR_PART * X, kernels])


class EnsembleClassifier(ClassifierMixin, BaseEstimator):
    """The mean of a ridge logistic regression and a small forest."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Matrix, y: Array, sample_weight: Vector | None = None) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression

        leaf_rows = min(_LEAF_ROWS, len(X) // _LEAVES + 1)
        forest = ExtraTreesClassifier(10, min_samples_leaf=leaf_rows, max_features=0.5, random_state=self.random_state)
        self.forest_ = forest.fit(X, y, sample_weight)
        self.regression_ = LogisticRegression(max_iter=1000).fit(X, y, sample_weight)
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X: Matrix) -> Matrix:
        of_forest = _FOREST_SHARE * self.forest_.predict_proba(X)
        return np.asarray(of_forest + (1 - _FOREST_SHARE) * self.regression_.predict_proba(X))

    def predict(self, X: Matrix) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def _ridge() -> Any:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(-2, 5, 8))


def _winsorised(y: Vector) -> Vector:
    """A few huge losses would set a line's slopes. The part that is drawn in vanishes as the rows grow."""
    tail = _TAIL / np.sqrt(len(y))
    if tail >= 0.5:
        return y
    drawn_in = y.clip(*np.quantile(y, [tail, 1 - tail]))
    return drawn_in if np.ptp(drawn_in) else y
