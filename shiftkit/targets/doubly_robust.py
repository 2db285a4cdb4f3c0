"""The doubly robust mean: predictions in the target, corrected by their weighted errors in the source."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, random_positions
from shiftkit.data.rows import Rows
from shiftkit.parallel.folds import cross_fit
from shiftkit.shifts.scoring import predicting
from shiftkit.shifts.shift import Shift
from shiftkit.targets.intervals import Linearised, Noise
from shiftkit.targets.means import TargetMean
from shiftkit.targets.outcome_models import Model, Predict, forest, kernel_ridge, ridge

_FOLDS, _TRAINING_ROWS = 5, 20_000  # The usual folds, and a bound on cost.
_FEWEST_ROWS, _FOREST_ROWS = 5, 20  # One for each fold; one split of the forest.
_MOST_SLOPE = 2
"""Shrunk models predict too small a spread, so that their slopes may add up to more than 1, though not by far."""
_DOUBT = 2
"""A correction counts half when its square is so many times its variance. Chosen on biased samples of real tables."""


def doubly_robust_mean(
    shift: Shift, weights: Vector, values: Vector, models: Sequence[Model] = (forest, ridge, kernel_ridge)
) -> TargetMean:
    """Right if either the weights or the predictions are, so that errors in the weights count only to second order.

    Each source row is predicted by models that saw neither it nor its cluster.
    """
    source, target, shares = shift.source, shift.target, weights / weights.sum()
    if (n_rows := np.count_nonzero(source.weights)) < _FEWEST_ROWS or not np.ptp(values):
        residuals = values - (mean := float(shares @ values))
        return TargetMean("weighted mean", Linearised(mean, [Noise.of(source.sampling, shares, residuals)]), residuals)
    source, target = predicting(shift, values[:, None])
    fold = deal_folds(len(values), _FOLDS, shift.seed, clusters=source.sampling.units.clip(0))
    work = partial(_fit_without, models if n_rows >= _FOREST_ROWS else [ridge], source, values, shift.seed)
    ((fitted, held_out),) = cross_fit([work], fold, source.n_jobs, "Modelling the outcome", threads=True)
    slopes = _slopes(held_out, values, source.weights / source.weights.sum())
    expected = target.map(lambda block: np.mean([predict(block.X) for predict in fitted], axis=0) @ slopes)
    residuals = values - held_out @ slopes
    correction = _correction(source, shares, residuals, bounded=len(np.unique(values)) <= 2)
    return corrected("doubly robust", shift, shares, residuals - correction, expected + correction)


def corrected(method: str, shift: Shift, shares: Vector, residuals: Vector, expected: Vector) -> TargetMean:
    """The target's mean of what is expected of its rows. What the weights would still correct counts as an error."""
    target_shares = shift.target.weights / shift.target.weights.sum()
    mean, left = float(target_shares @ expected), float(shares @ residuals)
    noises = [
        Noise.of(shift.source.sampling, shares, residuals - left),
        Noise.of(shift.target.sampling, target_shares, expected - mean),
    ]
    return TargetMean(method, Linearised(mean, noises, left), residuals - left, expected)


def _correction(source: Rows, shares: Vector, residuals: Vector, *, bounded: bool) -> float:
    """The weighted mean residual, shrunk toward the unweighted one as far as chance could explain their difference.

    Far residuals are drawn in, by a limit that grows with the rows. Both changes vanish in large samples.
    """
    design = source.weights / source.weights.sum()
    centred = residuals - (unweighted := float(design @ residuals))
    if not bounded:
        limit = 0.6 * (design @ design) ** -0.25 * np.sqrt(design @ centred**2)  # 3 standard deviations at 625 rows.
        centred = centred.clip(-limit, limit)
    terms = (shares - design) * (centred - design @ centred)
    gap = float(terms.sum())
    return unweighted + (
        gap**3 / (gap**2 + _DOUBT * float(source.sampling.variance(terms))) if abs(gap) > 1e-100 else 0
    )


def _fit_without(
    models: Sequence[Model], source: Rows, values: Vector, seed: int, held: Array
) -> tuple[Predict, Array]:
    rows = np.flatnonzero(~held & (source.weights > 0))
    rows = rows[random_positions(len(rows), _TRAINING_ROWS, seed)]
    fitted = [model(source.X[rows], values[rows], seed) for model in models] if len(rows) > 1 else []

    def predict(X: Matrix) -> Matrix:
        return (
            np.column_stack([each(X) for each in fitted])
            if fitted
            else np.full((len(X), len(models)), values[rows].sum())
        )

    return predict, predict(source.X[held])


def _slopes(held_out: Matrix, values: Vector, shares: Vector) -> Vector:
    """How far to trust each model. Without skill, the estimate falls back to the weighted mean."""
    from scipy.optimize import nnls

    root = np.sqrt(shares)
    slopes = nnls((held_out - shares @ held_out) * root[:, None], (values - shares @ values) * root)[0]
    return np.asarray(slopes / max(1.0, slopes.sum() / _MOST_SLOPE))
