"""Weights for a streamed table that are never held: each pass that needs them works them out again."""

from dataclasses import replace

import numpy as np

from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.weighing.importance import Importance, fit_unscaled, is_held_whole, no_weight, too_few_for
from shiftkit.weighing.totals import Totals

_TOLERANCE = 1e-10  # Of the mean under a cap: above the rounding of sums over billions of rows.


def needs_no_array(estimator: WeightEstimator, shift: Shift) -> bool:
    """Whether the source is streamed, and its importance is that of new rows like it."""
    is_plain = type(estimator).source_importance is WeightEstimator.source_importance
    is_same = is_plain or estimator.same_for_source or not (estimator.streams or is_held_whole(shift))
    return not shift.source.in_memory and estimator.weighs_new_rows and is_same


def fit_streamed(estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Totals]:
    """As `fit_importance`, with totals in place of values."""
    function = fit_unscaled(estimator, shift)
    totals = Totals.of_function(function, shift.source)
    if not totals.weights.total > 0:
        raise no_weight(estimator)
    function = replace(function, scale=totals.n_rows / totals.weights.total, cap=shift.trim or np.inf)
    totals = totals.times(function.scale)
    if totals.importance.most <= function.cap * (1 + 1e-9):
        return function, totals
    # The sum under the cap is concave and piecewise linear in the scale, so Newton's steps rise to its root.
    while True:
        totals = Totals.of_function(function, shift.source)
        lacking = totals.n_rows - totals.weights.total
        if lacking <= _TOLERANCE * totals.n_rows:
            return function, totals
        if not totals.below_cap > 0:
            raise too_few_for(function.cap)
        function = replace(function, scale=function.scale * (1 + lacking / totals.below_cap))
