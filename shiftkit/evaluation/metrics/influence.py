"""Each row's influence on any function of weighted rows, by giving more weight to the rows that are like it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, blaming
from shiftkit.evaluation.metrics import scikit_learn
from shiftkit.evaluation.metrics.rows import Outputs

OfShares = Callable[[Vector], float]

_BINS = 40
"""Of the outputs. Each costs a call. tests/evaluation/test_metrics.py holds the standard error within a tenth."""
_STEP = 1e-5  # Of all weight, for a derivative: about the cube root of the rounding error of a double.
_LEAST_SHARE = 1e-3  # Of the mean share: enough for rows of no weight to be given some, and too little to matter.


def bound(function: Callable[..., Any], name: str, needs: str | None, rows: Outputs) -> OfShares:
    """The user's function at these rows, with only the weights left to give."""
    truth = rows.truth
    outputs = rows.values
    if rows.decisions is not None:
        truth = _class_numbers(rows.truth, rows.positive)
        if needs == "classes":
            outputs = _class_numbers(rows.decisions, rows.positive)
        elif rows.positive is not None:
            outputs = rows.values[:, rows.positive]
        else:
            function = scikit_learn.told_of_classes(function, rows.values.shape[1])

    def of_shares(shares: Vector) -> float:
        with blaming(f'The metric "{name}"', "It must take the truth, the outputs and sample_weight."):
            value = float(function(truth, outputs, sample_weight=shares))
        if not np.isfinite(value):
            raise ShiftkitError(f'The metric "{name}" is {value} for these rows.')
        return value

    return of_shares


def scores(of_shares: OfShares, rows: Outputs, shares: Vector) -> Vector:
    """The function's value, plus its derivative toward the cell of each row."""
    value = of_shares(shares)

    def slope(toward: Array, step: float) -> float:
        added = (shares + _LEAST_SHARE / len(shares)) * toward
        moved = (1 - step) * shares + step * added / added.sum()
        return (of_shares(moved) - value) / step

    cells = _cells(rows)
    # A quantile moves in jumps, and shows its slope only over a step as large as the sample's own error.
    uneven = (1.0 + cells) ** 2
    near = slope(uneven, _STEP)
    far = slope(uneven, 2 * _STEP)
    is_smooth = abs(near - far) < abs(near) / 10
    step = _STEP if is_smooth else float(shares @ shares) ** 0.5

    influence = np.empty(len(shares))
    for cell in np.unique(cells):
        inside = cells == cell
        influence[inside] = slope(inside, step)
    return np.asarray(value + influence - shares @ influence)


def _class_numbers(marks: Array, positive: int | None) -> Array:
    if positive is None:
        return np.asarray(marks.argmax(axis=1))
    return marks[:, positive].astype(np.int64)


def _cells(rows: Outputs) -> Array:
    """A number for each row, which it shares with those that are like it in truth and in output."""
    if rows.decisions is None:
        return np.asarray(_binned(rows.values - rows.truth, _BINS) * _BINS + _binned(rows.truth, _BINS // 2))
    n_classes = rows.values.shape[1]
    confidence = (rows.values * rows.truth).sum(axis=1)
    if rows.positive is not None:
        confidence = rows.values[:, rows.positive]
    cells = _binned(confidence, 2 * _BINS // n_classes)
    for marks in (rows.truth, rows.decisions):
        cells = cells * n_classes + _class_numbers(marks, rows.positive)
    return cells


def _binned(values: Vector, count: int) -> Array:
    """Bins that narrow toward both ends, down to single rows, since the tails have the most influence."""
    log_odds = np.linspace(-1, 1, max(count - 1, 1)) * np.log(len(values))
    return np.searchsorted(np.quantile(values, expit(log_odds)), values)
