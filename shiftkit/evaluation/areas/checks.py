"""Whether the respondents, or a published figure, contradict the model."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import listing
from shiftkit.base.text import number
from shiftkit.evaluation.areas.draws import residual_variance
from shiftkit.evaluation.areas.known import Known
from shiftkit.evaluation.areas.model import Answers, AreaModel
from shiftkit.evaluation.areas.sides import Sides

_FALSE_ALARMS = 0.01  # As often as the tests of a shift raise one.
_FEWEST_ROWS = 8  # Fewer show too little of their own spread.


def contradicting_areas(sides: Sides, answers: Answers, model: AreaModel) -> Array:
    """The positions of the areas whose respondents are further from the model than sampling error explains.

    An area's own rows pull the model toward them, so their residual keeps only the borrowed part of its variance.
    That variance is the model's or the area's own, whichever is larger, so that one wild answer or a rare class is no
    contradiction. The bar rises with the number of areas (Bonferroni).
    """
    side = answers.side
    n_areas = len(sides.names)
    rows = side.effective_rows(n_areas)
    tested = np.flatnonzero(rows >= _FEWEST_ROWS)
    if not len(tested):
        return tested
    averaging = side.averaging(n_areas, side.weights)[tested]
    direct = averaging @ answers.truth
    fitted = model.of_respondents[tested]
    expected = fitted.mean(axis=2)

    residuals = answers.truth - model.source_predictions
    variance = np.maximum(
        _own_variance(averaging, residuals), _usual_variance(answers, model, expected) / rows[tested, None]
    )
    variance = np.maximum(variance * model.borrowed[tested, None], variance - fitted.var(axis=2))
    n_tests = len(tested) * max(direct.shape[1] - 1, 1)
    is_far = np.abs(direct - expected) > -ndtri(_FALSE_ALARMS / 2 / n_tests) * np.sqrt(variance) + _rounding(direct)
    return np.asarray(tested[is_far.any(axis=1)])


def _own_variance(averaging: Any, residuals: Matrix) -> Matrix:
    """The linearised variance of each area's weighted mean residual: Σ share² × (residual − mean)²."""
    means = averaging @ residuals
    squares = averaging.power(2)
    return np.asarray(
        squares @ residuals**2 - 2 * means * (squares @ residuals) + means**2 * squares.sum(axis=1)[:, None]
    )


def _usual_variance(answers: Answers, model: AreaModel, expected: Matrix) -> Matrix | float:
    """Of one answer. A row counts by its squared weight, as it does in the variance of a weighted mean."""
    if answers.n_classes is not None:
        return expected * (1 - expected)
    squares = (answers.values - model.source_predictions[:, 0]) ** 2
    heavy_rows = np.average(squares, weights=answers.side.weights**2)
    return max(float(heavy_rows), residual_variance(answers, model))


def of_areas(name: str, areas: list[str]) -> str:
    return (
        f'The direct estimates of "{name}" contradict the model in {listing(areas, 4)}: something that it does not '
        "know of sets them apart. Their estimates are pulled too far toward the others; add a column that describes "
        "the areas."
    )


def of_known(name: str, known: Known, draws: Array, sizes: Vector) -> str:
    """A sentence, if the areas would add up to something further from the figure than their error explains."""
    implied = known.implied(draws, sizes)
    misses = np.abs(implied.mean(axis=1) - known.goals)
    bars = -ndtri(_FALSE_ALARMS / 2 / max(len(misses) - 1, 1)) * implied.std(axis=1) + _rounding(known.goals)
    if (misses <= bars).all():
        return ""
    worst = int(np.argmax(misses - bars))
    return (
        f'The published figure for "{name}" contradicts the model: it is {number(known.goals[worst], 3)}, where the '
        f"respondents imply {number(implied[worst].mean(), 3)}. Every area was moved alike to meet it, and the "
        "intervals do not allow for a bias that differs by area."
    )


def _rounding(values: Array) -> float:
    return 1e-9 * float(np.abs(values).max())
