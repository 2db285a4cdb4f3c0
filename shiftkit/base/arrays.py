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


def deal_folds(
    n_rows: int, n_folds: int, seed: int, strata: Array | None = None, *, clusters: Array | None = None
) -> Array:
    """The fold of each row. Rows, or whole clusters, are dealt like cards, so that a rare stratum is no obstacle."""
    if clusters is not None:
        _, first, cluster = np.unique(clusters, return_index=True, return_inverse=True)
        return np.asarray(deal_folds(len(first), n_folds, seed, None if strata is None else strata[first])[cluster])
    order = np.random.default_rng(seed).permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(n_rows, dtype=np.intp)
    folds[order] = np.arange(n_rows) % n_folds
    return folds
