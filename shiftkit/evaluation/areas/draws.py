"""From the model's mean in each area to the area's own mean, which differs from it in a finite population."""

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.evaluation.areas.model import Answers, AreaModel
from shiftkit.evaluation.areas.sides import Sides


def area_draws(sides: Sides, answers: Answers, model: AreaModel, seed: int) -> Array:
    """Draws of each area's mean or shares, by area, output and draw."""
    n_areas = len(sides.names)
    unexplained = residual_variance(answers, model)
    explained = _variance_within_areas(sides, model.target_predictions)
    target_rows = sides.target.effective_rows(n_areas)
    draws = model.of_target
    if sides.holds_source:
        # The respondents are some of these very people, and their answers need no predicting.
        side = answers.side
        ones = np.ones(len(side.areas))
        residuals = side.averaging(n_areas, ones) @ (answers.truth - model.source_predictions)
        predicted = side.averaging(n_areas, side.weights) @ model.source_predictions
        sampled = side.totals(ones, n_areas) / target_rows
        draws = draws + sampled[:, None, None] * ((residuals + predicted)[:, :, None] - model.of_respondents)
        variances = unexplained * (1 - sampled).clip(0) / target_rows
    elif sides.is_cells:
        variances = np.zeros(n_areas) if sides.people is None else unexplained / sides.people.clip(1)
    elif sides.is_weighted_sample:
        variances = explained / target_rows
    else:
        # The rows may be the population, or a sample of it. The interval serves for either.
        variances = (unexplained + explained) / target_rows

    errors = _row_errors(model.of_target, seed)
    if answers.n_classes is not None:
        variances = variances / (unexplained + explained)
    return np.asarray(draws + np.sqrt(variances)[:, None, None] * errors)


def residual_variance(answers: Answers, model: AreaModel) -> float:
    """Of one answer about its prediction, summed over any classes."""
    predictions = model.source_predictions
    weights = answers.side.weights
    if answers.n_classes is not None:
        return float(np.average((predictions * (1 - predictions)).sum(axis=1), weights=weights))
    # The rows pulled their areas' effects toward them, which took the posterior variance off their residuals.
    of_areas = answers.side.totals(weights, len(model.of_respondents)) @ model.of_respondents[:, 0].var(axis=1)
    return float((weights @ (answers.values - predictions[:, 0]) ** 2 + of_areas) / weights.sum())


def _variance_within_areas(sides: Sides, predictions: Matrix) -> float:
    target = sides.target
    means = target.averaging(len(sides.names), target.weights) @ predictions
    return float(np.average(((predictions - means[target.areas]) ** 2).sum(axis=1), weights=target.weights))


def _row_errors(draws: Array, seed: int) -> Array:
    """Mirrored normal errors: of variance 1 for a number, and with the covariance of one row's class for shares."""
    n_areas, n_outputs, n_draws = draws.shape
    normals = np.random.default_rng([seed, 1]).standard_normal((n_areas, n_outputs, n_draws // 2))
    normals /= np.sqrt(np.mean(normals**2, axis=2, keepdims=True))
    if n_outputs > 1:
        shares = draws.mean(axis=2, keepdims=True).clip(0)
        scaled = np.sqrt(shares) * normals
        normals = scaled - shares * scaled.sum(axis=1, keepdims=True)
    return np.concatenate([normals, -normals], axis=2)


def overall(draws: Array, sizes: Vector) -> Matrix:
    """Everybody's figure, by output and draw."""
    return np.asarray(np.tensordot(sizes, draws, 1))
