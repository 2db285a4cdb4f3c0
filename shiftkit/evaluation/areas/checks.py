"""Whether the respondents, or a published figure, contradict the model."""

import numpy as np
from scipy.special import ndtri

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import listing
from shiftkit.base.text import number
from shiftkit.evaluation.areas.draws import residual_variance
from shiftkit.evaluation.areas.known import Known
from shiftkit.evaluation.areas.model import Answers, AreaModel
from shiftkit.evaluation.areas.sides import Sides

_FALSE_ALARMS = 0.01  # As often as the tests of a shift raise one.
_FEWEST_ROWS = 8  # Fewer show too little of their own spread.
_LEAST_LEFT = 0.15
"""Of a direct estimate's variance, the least that its residual is given: three times the error of the draws."""


def contradicting_areas(sides: Sides, answers: Answers, model: AreaModel) -> Array:
    """The positions of the areas whose respondents are further from the model than sampling error explains.

    An area's own rows pull the model toward them, which takes the posterior variance off that of their residual.
    The variance of an answer is the model's or the area's own, whichever is larger, so that one wild answer or a
    rare class is no contradiction. The bar rises with the number of areas (Bonferroni).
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
    own = averaging @ residuals**2 - (averaging @ residuals) ** 2
    usual = residual_variance(answers, model) if answers.n_classes is None else expected * (1 - expected)
    variance = np.maximum(own, usual) / rows[tested, None]
    variance = np.maximum(variance - fitted.var(axis=2), _LEAST_LEFT * variance)
    n_tests = len(tested) * max(direct.shape[1] - 1, 1)
    is_far = np.abs(direct - expected) > -ndtri(_FALSE_ALARMS / 2 / n_tests) * np.sqrt(variance) + _rounding(direct)
    return tested[is_far.any(axis=1)]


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
