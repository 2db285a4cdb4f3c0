"""The doubly robust mean: predictions in the target, corrected by their weighted errors in the source."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, random_positions
from shiftkit.data.rows import Rows
from shiftkit.parallel.folds import cross_fit
from shiftkit.shifts.shift import Shift
from shiftkit.targets.intervals import Linearised, Noise

_FOLDS, _TRAINING_ROWS, _FEWEST_ROWS = 5, 20_000, 20  # The usual folds; a bound on cost; one split of the forest.
Predict = Callable[[Matrix], Vector]
Model = Callable[[Matrix, Vector, int], Predict]


def forest(X: Matrix, y: Vector, seed: int) -> Predict:
    from sklearn.ensemble import ExtraTreesRegressor

    predict: Predict = (
        ExtraTreesRegressor(30, min_samples_split=20, max_features=0.5, random_state=seed).fit(X, y).predict
    )
    return predict


def ridge(X: Matrix, y: Vector, seed: int) -> Predict:
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(np.logspace(-2, 5, 8)).fit(X.clip(-5, 5), y)
    return lambda new: np.asarray(model.predict(new.clip(-5, 5)))


def doubly_robust_mean(
    shift: Shift, weights: Vector, values: Vector, models: Sequence[Model] = (forest, ridge)
) -> Linearised:
    """Right if either the weights or the predictions are, so that errors in the weights count only to second order.

    Each source row is predicted by models that saw neither it nor its cluster.
    """
    source, target, shares = shift.source, shift.target, weights / weights.sum()
    if np.count_nonzero(source.weights) < _FEWEST_ROWS or not np.ptp(values):
        mean = float(shares @ values)
        return Linearised(mean, [Noise.of(source.sampling, shares, values - mean)])
    fold = deal_folds(len(values), _FOLDS, shift.seed, clusters=source.sampling.units.clip(0))
    work = partial(_fit_without, models, source, values, shift.seed)
    ((fitted, held_out),) = cross_fit([work], fold, source.n_jobs, "Modelling the outcome", threads=True)
    slopes = _slopes(held_out, values, shares)
    in_target = target.map(lambda block: np.mean([predict(block.X) for predict in fitted], axis=0) @ slopes)
    residuals, target_shares = values - held_out @ slopes, target.weights / len(target)
    base, correction = target_shares @ in_target, shares @ residuals
    noises = [
        Noise.of(source.sampling, shares, residuals - correction),
        Noise.of(target.sampling, target_shares, in_target - base),
    ]
    return Linearised(float(base + correction), noises)


def _fit_without(
    models: Sequence[Model], source: Rows, values: Vector, seed: int, held: Array
) -> tuple[Predict, Array]:
    rows = np.flatnonzero(~held & (source.weights > 0))
    rows = rows[random_positions(len(rows), _TRAINING_ROWS, seed)]
    fitted = [model(source.X[rows], values[rows], seed) for model in models]

    def predict(X: Matrix) -> Matrix:
        return np.column_stack([each(X) for each in fitted])

    return predict, predict(source.X[held])


def _slopes(held_out: Matrix, values: Vector, shares: Vector) -> Vector:
    """How far to trust each model. Without skill, the estimate falls back to the weighted mean."""
    from scipy.optimize import nnls

    root = np.sqrt(shares)
    slopes = nnls((held_out - shares @ held_out) * root[:, None], (values - shares @ values) * root)[0]
    return np.asarray(slopes / max(1.0, slopes.sum()))
