"""The doubly robust mean: predictions in the target, corrected by their weighted errors in the source."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from shiftkit.arrays import Array, Matrix, Vector, deal_clusters, random_positions
from shiftkit.data.rows import Rows
from shiftkit.evaluation.intervals import Linearised
from shiftkit.evaluation.means import weighted_mean
from shiftkit.parallel import run
from shiftkit.weights import Weights

_FOLDS, _TRAINING_ROWS, _FEWEST_ROWS = 5, 20_000, 20


def doubly_robust_mean(found: Weights, values: Vector, clusters: Array | None) -> Linearised:
    """Right if either the weights or the predictions are, so that errors in the weights count only to second order.

    Each source row is predicted by models that saw neither it nor its cluster.
    """
    shift = found.shift
    source, target = shift.source, shift.target
    if np.count_nonzero(source.weights) < _FEWEST_ROWS or not np.ptp(values):
        return weighted_mean(found, values)
    fold = deal_clusters(np.arange(len(values)) if clusters is None else clusters, _FOLDS, shift.seed)
    numbers = range(fold.max() + 1)
    tasks = [partial(_fitted, source, values, fold != number, shift.seed) for number in numbers]
    models = list(run(tasks, source.n_jobs, "Modelling the outcome", threads=True))
    held_out = np.empty((len(values), 2))
    for number in numbers:
        held_out[fold == number] = _predictions(models[number], source.X[fold == number])
    shares = found.values / found.values.sum()
    slopes = _slopes(held_out, values, shares)

    def expected(block: Rows) -> Vector:
        return np.asarray(np.mean([_predictions(pair, block.X) for pair in models], axis=0) @ slopes)

    in_target, target_shares = target.map(expected), target.weights / len(target)
    residuals = values - held_out @ slopes
    base, correction = target_shares @ in_target, shares @ residuals
    mean = Linearised.of_mean(float(base + correction), shares, residuals - correction)
    return replace(mean, target=target_shares * (in_target - base))


def _fitted(source: Rows, values: Vector, allowed: Array, seed: int) -> tuple[Any, Any]:
    rows = np.flatnonzero(allowed & (source.weights > 0))
    rows = rows[random_positions(len(rows), _TRAINING_ROWS, seed)]
    X, y = source.X[rows], values[rows]
    forest = ExtraTreesRegressor(30, min_samples_split=20, max_features=0.5, random_state=seed)
    return forest.fit(X, y), RidgeCV(np.logspace(-2, 5, 8)).fit(X.clip(-5, 5), y)


def _predictions(models: tuple[Any, Any], X: Matrix) -> Matrix:
    return np.column_stack([models[0].predict(X), models[1].predict(X.clip(-5, 5))])


def _slopes(held_out: Matrix, values: Vector, shares: Vector) -> Vector:
    """How far to trust each model. Without skill, the estimate falls back to the weighted mean."""
    root = np.sqrt(shares)
    slopes = nnls((held_out - shares @ held_out) * root[:, None], (values - shares @ values) * root)[0]
    return np.asarray(slopes / max(1.0, slopes.sum()))
