"""Names for the arrays that pass between the core and plugins."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Array: TypeAlias = NDArray[Any]


def effective_size(weights: Vector) -> float:
    """Kish's effective sample size: how many equally weighted rows are as informative."""
    return float(weights.sum() ** 2 / (weights @ weights))


def random_positions(n_rows: int, most: int, seed: int = 0) -> Array:
    """At most `most` distinct positions in order, the same for a table however it is stored."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))


def deal_folds(n_rows: int, n_folds: int, seed: int, strata: Array | None = None) -> Array:
    """The fold of each row. Rows are dealt like cards, so that a rare stratum is no obstacle."""
    order = np.random.default_rng(seed).permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(n_rows, dtype=np.intp)
    folds[order] = np.arange(n_rows) % n_folds
    return folds


def deal_clusters(clusters: Array, n_folds: int, seed: int) -> Array:
    """The fold of each row, with the rows of one cluster kept together. Clusters are numbered from 0."""
    return np.asarray(deal_folds(int(clusters.max()) + 1, n_folds, seed)[clusters])
