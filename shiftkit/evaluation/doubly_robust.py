"""The doubly robust mean: predictions in the target, corrected by their weighted errors in the source."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from shiftkit.arrays import Array, Matrix, Vector, deal_folds, random_positions
from shiftkit.data.rows import Rows
from shiftkit.evaluation.intervals import Linearised, Noise
from shiftkit.parallel import run
from shiftkit.weights import Weights

_FOLDS, _TRAINING_ROWS, _FEWEST_ROWS = 5, 20_000, 20
Predict = Callable[[Matrix], Vector]
Model = Callable[[Matrix, Vector, int], Predict]


def forest(X: Matrix, y: Vector, seed: int) -> Predict:
    predict: Predict = (
        ExtraTreesRegressor(30, min_samples_split=20, max_features=0.5, random_state=seed).fit(X, y).predict
    )
    return predict


def ridge(X: Matrix, y: Vector, seed: int) -> Predict:
    model = RidgeCV(np.logspace(-2, 5, 8)).fit(X.clip(-5, 5), y)
    return lambda new: np.asarray(model.predict(new.clip(-5, 5)))


def doubly_robust_mean(found: Weights, values: Vector, models: Sequence[Model] = (forest, ridge)) -> Linearised:
    """Right if either the weights or the predictions are, so that errors in the weights count only to second order.

    Each source row is predicted by models that saw neither it nor its cluster.
    """
    shift, shares = found.shift, found.values / found.values.sum()
    source, target = shift.source, shift.target
    if np.count_nonzero(source.weights) < _FEWEST_ROWS or not np.ptp(values):
        mean = float(shares @ values)
        return Linearised(mean, [Noise.of(source.sampling, shares, values - mean)])
    fold = deal_folds(len(values), _FOLDS, shift.seed, clusters=source.sampling.units.clip(0))
    numbers = range(fold.max() + 1)
    tasks = [partial(_fitted, models, source, values, fold != number, shift.seed) for number in numbers]
    fitted = list(run(tasks, source.n_jobs, "Modelling the outcome", threads=True))
    held_out = np.empty((len(values), len(models)))
    for number in numbers:
        held_out[fold == number] = fitted[number](source.X[fold == number])
    slopes = _slopes(held_out, values, shares)
    in_target = target.map(lambda block: np.mean([predict(block.X) for predict in fitted], axis=0) @ slopes)
    residuals, target_shares = values - held_out @ slopes, target.weights / len(target)
    base, correction = target_shares @ in_target, shares @ residuals
    noises = [
        Noise.of(source.sampling, shares, residuals - correction),
        Noise.of(target.sampling, target_shares, in_target - base),
    ]
    return Linearised(float(base + correction), noises)


def _fitted(models: Sequence[Model], source: Rows, values: Vector, allowed: Array, seed: int) -> Predict:
    rows = np.flatnonzero(allowed & (source.weights > 0))
    rows = rows[random_positions(len(rows), _TRAINING_ROWS, seed)]
    fitted = [model(source.X[rows], values[rows], seed) for model in models]
    return lambda X: np.column_stack([predict(X) for predict in fitted])


def _slopes(held_out: Matrix, values: Vector, shares: Vector) -> Vector:
    """How far to trust each model. Without skill, the estimate falls back to the weighted mean."""
    root = np.sqrt(shares)
    slopes = nnls((held_out - shares @ held_out) * root[:, None], (values - shares @ values) * root)[0]
    return np.asarray(slopes / max(1.0, slopes.sum()))
