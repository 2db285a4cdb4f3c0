"""Gaussian kernels centred on rows, shared by uLSIF, KLIEP and KMM."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.plugin import Array, Matrix, Pooling, Rows, Shift, Vector, deal_folds

FOLDS = 5  # The usual number.
SELECTION_ROWS = 20_000
"""Rows a side on which width and penalty are chosen. More would hardly change the choice."""
_CHUNK_ROWS = 1024  # With 100 centres, 0.8 MB: within a second-level cache.
_WIDTHS = (0.15, 0.22, 0.32, 0.45, 0.65, 1.0, 2.0)
"""As multiples of the median distance from a row to a centre."""


def squared_distances(X: Matrix, centres: Matrix) -> Matrix:
    """|x|² − 2 x·c + |c|², as one product."""
    left = np.column_stack([X, (X * X).sum(axis=1), np.ones(len(X))])
    right = np.column_stack([-2 * centres, np.ones(len(centres)), (centres * centres).sum(axis=1)])
    squares = left @ right.T
    return np.asarray(squares.clip(0, np.inf, out=squares))


def gaussian(squares: Array, width: float) -> Array:
    exponent = squares * squares.dtype.type(-0.5 / width**2)
    # Products of denormal numbers are many times slower, and add nothing.
    return np.asarray(np.exp(exponent.clip(-40, 0, out=exponent), out=exponent))


@dataclass
class Gaussians:
    """Kernels of one width."""

    centres: Matrix
    width: float

    def chunks(self, rows: Rows) -> Iterator[tuple[Matrix, Vector]]:
        """Kernel values and design weights, for so few rows at a time that they stay in the cache."""
        X = rows.X
        weights = rows.weights
        for start in range(0, len(X), _CHUNK_ROWS):
            span = slice(start, start + _CHUNK_ROWS)
            yield gaussian(squared_distances(X[span], self.centres), self.width), weights[span]

    def combine(self, rows: Rows, coefficients: Array) -> Array:
        return np.concatenate([kernels @ coefficients for kernels, _ in self.chunks(rows)])

    def mean(self, rows: Rows) -> Vector:
        """The weighted mean of k."""
        result = rows.sum(lambda block: sum(weights @ kernels for kernels, weights in self.chunks(block)))
        return np.asarray(result / len(rows))

    def mean_square(self, rows: Rows) -> Matrix:
        """The weighted mean of kkᵀ."""
        result = rows.sum(lambda block: sum(weighted_square(*chunk) for chunk in self.chunks(block)))
        return np.asarray(result / len(rows))


def weighted_square(kernels: Array, weights: Vector) -> Any:
    scaled = kernels if (weights == 1).all() else kernels * np.sqrt(weights, dtype=kernels.dtype)[:, None]
    return scaled.T @ scaled


def inverse_root(square: Matrix) -> Matrix:
    """A with AᵀSA = I, over the directions in which S is more than rounding."""
    values, vectors = np.linalg.eigh(square)
    kept = values > 1e-8 * values.max(initial=1e-8)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


Fold = tuple[Array, Vector]
"""Squared distances to the centres, and design weights."""


class Trial:
    """A sample of both sides, measured against the centres once and cut into folds."""

    def __init__(self, shift: Shift, n_centres: int) -> None:
        small = shift.sample(SELECTION_ROWS)
        source = small.source
        target = small.target
        probabilities = target.weights / target.weights.sum()
        n_centres = min(n_centres, int(np.count_nonzero(probabilities)))
        chosen = np.random.default_rng(shift.seed).choice(len(target), n_centres, replace=False, p=probabilities)
        self.centres = target.X[chosen]
        to_source, to_target = (squared_distances(rows.X, self.centres) for rows in (source, target))
        self.scale = float(np.sqrt(np.median(to_source[:: 1 + len(source) // 300]) or to_source.mean())) or 1.0
        pooling = Pooling.of(small)
        ours, theirs = (None, None) if pooling.groups is None else np.split(pooling.groups, [len(source)])
        # A held-out row would find itself or its cluster among the centres, and so favour ever narrower kernels.
        own = np.arange(len(target)) if theirs is None else theirs
        to_target[own[:, None] == own[chosen]] = np.inf if len(target) > 1 else 0
        n_folds = min(FOLDS, _count(source.weights, ours), _count(target.weights, theirs))
        self.source = _cut(to_source, source.weights, n_folds, shift.seed, ours)
        self.target = _cut(to_target, target.weights, n_folds, shift.seed, theirs)
        self.gain_by_chance = sum(1 / size for size in pooling.sizes)
        """The size of the gain over equal weights that chance alone gives."""
        if pooling.shifted is not None:
            self.gain_by_chance = 0.0 if pooling.shifted else np.inf

    def widths(self, given: float | None) -> list[float]:
        return [given] if given else [self.scale * factor for factor in _WIDTHS]


def _count(weights: Vector, groups: Array | None) -> int:
    return int(np.count_nonzero(weights)) if groups is None else len(np.unique(groups[weights > 0]))


def _cut(squares: Matrix, weights: Vector, n_folds: int, seed: int, groups: Array | None) -> list[Fold]:
    counts = weights > 0 if groups is None else np.isin(groups, groups[weights > 0])
    fold = deal_folds(len(weights), n_folds, seed, counts, clusters=groups)
    single = squares.astype(np.float32)
    return [(single[fold == number], weights[fold == number]) for number in range(n_folds)]


def held_in_and_out(sums: list[Any], folds: list[Fold]) -> tuple[Array, Array]:
    """From each fold's weighted sum: the mean without that fold, and the mean of that fold."""
    stacked = np.array(sums, dtype=np.float64)
    sizes = np.array([weights.sum() for _, weights in folds]).reshape(-1, *[1] * (stacked.ndim - 1))
    return (stacked.sum(axis=0) - stacked) / (sizes.sum() - sizes), stacked / sizes
