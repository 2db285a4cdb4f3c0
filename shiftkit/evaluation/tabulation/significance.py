"""Contrasts of a panel's figures, and the letters that sum them up."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from string import ascii_uppercase

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.evaluation.tabulation.panels import Panel
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.variance.estimates import JointEstimates
from shiftkit.variance.inference import Inference

_FEW_EXPECTED = 10  # The textbooks' least count of either answer for the normal approximation to a binomial.
_MOST_GROUPS, _MOST_CELLS = 100, 1_000
"""In a panel with letters and tests. They bound the work, which grows with the cube; nobody reads more."""
_USUAL_FACTOR = 1.96  # The normal quantile of a 95% interval.
_SAME = 1e-7  # Of a figure: weights meet published figures to about this.


def between_groups(estimates: JointEstimates, first: Array, second: Array, *, for_letters: bool = False) -> Inference:
    """The figures at the positions `first`, less those at `second`, which are on the same lines.

    A group in which few give an answer seems to have less variance than it would if the groups were alike, and a test
    that trusted it would find too much. So where rows are few, the variance under that hypothesis is the least used.
    Letters go further out into the tails, and always use it.
    """
    difference = estimates.differences(first, second)
    shortfall, is_sparse = _shortfall(estimates, first, second)
    shortfall *= is_sparse | for_letters
    if estimates.kind != "proportion":
        return _widened(difference, shortfall)
    steps = 1 / estimates.effective_rows.clip(1e-9)
    return _widened(difference, shortfall, (steps[first] + steps[second]) / 2 * is_sparse)


def between_levels(estimates: JointEstimates, first: Array, second: Array) -> Inference:
    """A lead: figures less others of the same groups. With few rows, it has the variance that a tie would have."""
    lead = estimates.differences(first, second)
    if estimates.kind != "proportion":
        return lead
    rows = estimates.effective_rows[first].clip(1e-9)
    is_sparse = rows * (estimates.values[first] + estimates.values[second]) / 2 < _FEW_EXPECTED
    return _widened(lead, np.nan_to_num(lead.value) ** 2 / rows * is_sparse, is_sparse / rows)


def between_leads(estimates: JointEstimates, positions: Array) -> Inference:
    """One group's lead less another's. `positions` has a row for each of the two levels, and a column a group."""
    combination = np.zeros((len(estimates), 1))
    np.add.at(combination[:, 0], positions, [[1, -1], [-1, 1]])
    shortfall, is_sparse = _shortfall(estimates, positions[:, 0], positions[:, 1])
    # At worst, the two levels' errors go together.
    return _widened(estimates.contrast(combination), np.sqrt(shortfall * is_sparse).sum() ** 2)


def _shortfall(estimates: JointEstimates, first: Array, second: Array) -> tuple[Vector, Array]:
    """How far each difference's variance falls short of that with a pooled spread; and whether rows are few."""
    pairs = np.array([first, second])
    rows = estimates.effective_rows[pairs].clip(1e-9)
    if estimates.kind == "proportion":
        shares = np.nan_to_num(estimates.values[pairs])
        pooled_share = (rows * shares).sum(axis=0) / rows.sum(axis=0)
        spreads = shares * (1 - shares)
        pooled = pooled_share * (1 - pooled_share)
        is_sparse = rows.min(axis=0) * np.minimum(pooled_share, 1 - pooled_share) < _FEW_EXPECTED
    else:
        spreads = estimates.spread[pairs]
        pooled = (rows * spreads).sum(axis=0) / rows.sum(axis=0)
        is_sparse = ((rows.min(axis=0) < FEW_ROWS) | (spreads.min(axis=0) == 0)) & (estimates.kind == "amount")
    shown = (spreads / rows).sum(axis=0)
    design_effect = np.nan_to_num(estimates.inference.variance[pairs]).sum(axis=0) / np.where(shown > 0, shown, np.inf)
    shortfall = (pooled * (1 / rows).sum(axis=0) - shown).clip(0)
    return shortfall * design_effect.clip(1), is_sparse


def _widened(contrast: Inference, shortfall: Vector, half_step: Vector | float = 0.0) -> Inference:
    """With more variance on the side toward 0, which is the side that a test looks at.

    `half_step` is Yates's (1934) correction for continuity: at the 5% level, the interval reaches so much further.
    """
    shown = contrast.standard_error**2
    further = (np.sqrt(shown + shortfall) + half_step / _USUAL_FACTOR) ** 2 - shown
    further = np.where(shortfall + half_step > 0, further, 0)
    below, above = contrast.hidden_variances
    below = np.maximum(below, further * (contrast.value > 0))
    above = np.maximum(above, further * (contrast.value < 0))
    return replace(contrast, hidden_variances=(below, above))


def holm(p_values: Matrix) -> Matrix:
    """Holm's (1979) adjusted p-values. Each row is one family of tests, of which those with NaN are no part."""
    order = np.argsort(p_values, axis=1)
    n_tests = np.count_nonzero(~np.isnan(p_values), axis=1, keepdims=True)
    rising = np.take_along_axis(p_values, order, axis=1) * (n_tests - np.arange(p_values.shape[1]))
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(rising, axis=1).clip(max=1), axis=1)
    return adjusted


def letters(count: int) -> list[str]:
    """A to Z, and then AA, AB and so on."""
    result: list[str] = []
    length = 1
    while len(result) < count:
        result += map("".join, product(ascii_uppercase, repeat=length))
        length += 1
    return result[:count]


def has_letters(panel: Panel) -> bool:
    """Or a test. A total is larger in a larger group, which is no finding."""
    is_small = len(panel.groups) <= _MOST_GROUPS and len(panel.lines) * len(panel.groups) <= _MOST_CELLS
    return panel.is_compared and panel.statistic != "total" and len(panel.groups) > 1 and is_small


def exceeded(panel: Panel, estimates: JointEstimates, level: float) -> list[tuple[int, int]]:
    """Each figure that is significantly above another on its line, and the position of the other's group."""
    first, second = _pairs(len(panel.lines), panel.width)
    differences = between_groups(estimates, first, second, for_letters=True)
    p_values = np.array(differences.p_value)
    # Figures that the weights were fitted to have no error, and may differ by rounding alone.
    p_values[np.abs(differences.value) <= _SAME * np.abs(estimates.values[first])] = 1
    is_significant = holm(p_values.reshape(len(panel.lines), -1)).ravel() < 1 - level
    is_higher = differences.value > 0
    higher = np.where(is_higher, first, second)[is_significant]
    lower = np.where(is_higher, second, first)[is_significant]
    return sorted(zip(higher.tolist(), (lower % panel.width - 1).tolist(), strict=True))


@lru_cache(maxsize=64)
def _pairs(n_lines: int, width: int) -> tuple[Array, Array]:
    """The positions of every two groups' figures, line by line."""
    first, second = np.triu_indices(width - 1, 1)
    starts = 1 + width * np.arange(n_lines)[:, None]
    return (starts + first).ravel(), (starts + second).ravel()
