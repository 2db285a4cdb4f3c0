"""The built-in learners once fitted. Each kind gives scores, one column an output, and a link makes predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.learning.portable.checked import Checked, require, require_array, require_finite
from shiftkit.learning.portable.trees import Trees

_KERNEL_CELLS = 2**17
"""Kernel values computed at once, which then stay in the cache."""


class Scores(Protocol):
    @property
    def n_features(self) -> int: ...

    def __call__(self, X: Matrix) -> Matrix: ...


def _two_classes(second: Matrix) -> Matrix:
    return np.hstack([1 - second, second]) if second.shape[1] == 1 else second


def _softmax(scores: Matrix) -> Matrix:
    if scores.shape[1] == 1:
        return _two_classes(expit(scores))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _sigmoids(scores: Matrix) -> Matrix:
    probabilities = _two_classes(expit(scores).clip(1e-300))
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


LINKS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": np.asarray,
    "exp": np.exp,
    "softmax": _softmax,
    "sigmoids": _sigmoids,
    "chances": _two_classes,
}


@dataclass(eq=False)
class Model(Checked):
    """Predicts as the estimator that it was read from did."""

    scores: Scores
    link: str = "identity"
    classes_: Array | None = None

    def __post_init__(self) -> None:
        require(self.link in LINKS, f"there is no link {self.link!r}")

    def _scores(self, X: Any) -> Matrix:
        X = np.asarray(X, np.float64)
        require(X.shape[1:] == (self.scores.n_features,), "the learner was trained on another number of features")
        return self.scores(X)

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> Matrix:
        return LINKS[self.link](self._scores(X))

    def predict(self, X: Any) -> Array:
        result = self.predict_proba(X)
        if self.classes_ is not None:
            return np.asarray(self.classes_[result.argmax(axis=1)])
        return result[:, 0] if result.shape[1] == 1 else result


@dataclass(eq=False)
class Linear(Checked):
    coefficients: Matrix
    """By output and feature."""
    intercepts: Vector

    def __post_init__(self) -> None:
        require_finite(self.coefficients, "coefficients", None, None)
        require_finite(self.intercepts, "intercepts", len(self.coefficients))

    @property
    def n_features(self) -> int:
        return int(self.coefficients.shape[1])

    def __call__(self, X: Matrix) -> Matrix:
        return np.asarray(X @ self.coefficients.T + self.intercepts)


@dataclass(eq=False)
class Forest(Checked):
    """The mean of the trees, which see features in single precision."""

    trees: Trees

    @property
    def n_features(self) -> int:
        return self.trees.n_features

    def __call__(self, X: Matrix) -> Matrix:
        return self.trees.total(X.astype(np.float32)) / len(self.trees.sizes)


@dataclass(eq=False)
class Boosting(Checked):
    """For each output, a baseline plus the sum of its own trees."""

    trees: list[Trees]
    baselines: Vector

    def __post_init__(self) -> None:
        require_finite(self.baselines, "baselines", len(self.trees))
        require(len({each.n_features for each in self.trees}) == 1, "the trees differ in their features")

    @property
    def n_features(self) -> int:
        return self.trees[0].n_features

    def __call__(self, X: Matrix) -> Matrix:
        return np.hstack([trees.total(X, start) for trees, start in zip(self.trees, self.baselines, strict=True)])


@dataclass(eq=False)
class Kernels(Checked):
    """Sums of kernels on support vectors: one sum or, with several groups of vectors, one for each pair of groups."""

    vectors: Matrix
    groups: Array
    """How many of the vectors belong to each."""
    coefficients: Matrix
    """By other group and vector, as LIBSVM has them."""
    intercepts: Vector
    kernel: str
    gamma: float
    degree: int
    offset: float

    def __post_init__(self) -> None:
        require_finite(self.vectors, "support vectors", None, None)
        require_array(self.groups, "groups", "i", None)
        require(self.groups.min() >= 0 and self.groups.sum() == len(self.vectors), "the groups do not add up")
        others = len(self.groups) - 1
        require_finite(self.coefficients, "coefficients", others or 1, len(self.vectors))
        require_finite(self.intercepts, "intercepts", others * (others + 1) // 2 or 1)
        require(self.kernel in ("rbf", "poly") and self.degree in range(100), "the kernel is unknown")

    @property
    def n_features(self) -> int:
        return int(self.vectors.shape[1])

    def __call__(self, X: Matrix) -> Matrix:
        step = max(16, _KERNEL_CELLS // (len(self.vectors) + 1))
        squares, scaled = self.gamma * (self.vectors**2).sum(axis=1), self.gamma * self.vectors.T
        parts = (self._kernel(X[at : at + step], scaled, squares) for at in range(0, len(X), step))
        return np.concatenate([sums_by_pair(part, self.groups, self.coefficients) for part in parts]) + self.intercepts

    def _kernel(self, X: Matrix, scaled: Matrix, squares: Vector) -> Matrix:
        if self.kernel == "poly":
            base, result = X @ scaled + self.offset, np.ones((len(X), len(self.vectors)))
            for _ in range(self.degree):  # Many times faster than a power.
                result *= base
            return result
        result = 2 * X @ scaled
        result -= squares
        result -= self.gamma * (X**2).sum(axis=1, keepdims=True)
        return np.asarray(np.exp(result, out=result))


def sums_by_pair(kernels: Matrix, groups: Array, coefficients: Matrix) -> Matrix:
    spans = [slice(stop - size, stop) for size, stop in zip(groups, groups.cumsum(), strict=True)]
    sums = np.stack([kernels[:, span] @ coefficients[:, span].T for span in spans], axis=1)
    first, second = np.triu_indices(len(groups), 1)
    return np.asarray(sums[:, first, second - 1] + sums[:, second, first] if len(groups) > 1 else sums[:, 0])


@dataclass(eq=False)
class SupportVectors(Checked):
    """A machine's margins, scaled and shifted: back to the label's units, or by Platt's method to log odds."""

    margins: Linear | Kernels
    scales: Vector
    shifts: Vector

    def __post_init__(self) -> None:
        require_finite(self.scales, "scales", None)
        require_finite(self.shifts, "shifts", len(self.scales))
        pairs = len(self.scales) * (len(self.scales) - 1) // 2 or 1
        require(len(self.margins.intercepts) == pairs, "the margins are not one for each pair of classes")

    @property
    def n_features(self) -> int:
        return self.margins.n_features

    def __call__(self, X: Matrix) -> Matrix:
        margins = self.margins(X)
        return (margins if margins.shape[1] == 1 else _votes(margins, len(self.scales))) * self.scales + self.shifts


def _votes(margins: Matrix, n_classes: int) -> Matrix:
    """Each class's wins against the others, with ties broken by the margins, as scikit-learn's SVC counts them."""
    wins, totals = np.zeros((2, n_classes, len(margins)))
    for margin, first, second in zip(margins.T, *np.triu_indices(n_classes, 1), strict=True):
        wins[first] += margin >= 0
        wins[second] += margin < 0
        totals[first] += margin
        totals[second] -= margin
    return np.asarray(wins + totals / (3 * (np.abs(totals) + 1))).T
