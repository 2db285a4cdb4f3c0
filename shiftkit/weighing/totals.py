"""What a summary needs of the weights, added up block by block, so that those of a streamed table are never held."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.rows import Rows
from shiftkit.data.tables import BLOCK_ROWS
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.weighing.importance import Importance, fit_unscaled, is_held_whole, no_weight, too_few_for

HEAVIEST = 10  # As many as a page shows at a glance.
NO_WEIGHT = 1e-6
"""An exponential link meets a share of 0 only in the limit."""
_TOLERANCE = 1e-10  # Of the mean under a cap: above the rounding of sums over billions of rows.


@dataclass(frozen=True)
class Spread:
    """Of one number a row."""

    total: float
    squares: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Vector) -> "Spread":
        return cls(float(values.sum()), float(values @ values), float(values.min()), float(values.max()))

    def __add__(self, other: "Spread") -> "Spread":
        least = min(self.least, other.least)
        most = max(self.most, other.most)
        return Spread(self.total + other.total, self.squares + other.squares, least, most)

    def times(self, scale: float) -> "Spread":
        return Spread(self.total * scale, self.squares * scale**2, self.least * scale, self.most * scale)

    @property
    def effective_size(self) -> float:
        return self.total**2 / self.squares


@dataclass(frozen=True, kw_only=True)
class Totals:
    n_rows: int
    importance: Spread
    weights: Spread
    """With the design weights multiplied in."""
    below_cap: float
    """The sum of the weights of the rows whose importance is not capped."""
    heaviest_positions: Array
    heaviest_weights: Vector

    @classmethod
    def of(cls, importance: Vector, weights: Vector) -> "Totals":
        """Of weights that are held."""
        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(weights), BLOCK_ROWS))
        return _joined(cls._of_block(importance[block], weights[block], np.inf) for block in blocks)

    @classmethod
    def of_function(cls, function: Importance, source: Rows) -> "Totals":
        return _joined(source.each(partial(cls._of_rows, function)))

    @classmethod
    def _of_rows(cls, function: Importance, block: Rows) -> "Totals":
        importance = function(block.table)
        return cls._of_block(importance, importance * block.weights, function.cap)

    @classmethod
    def _of_block(cls, importance: Vector, weights: Vector, cap: float) -> "Totals":
        spread = Spread.of(weights)
        heaviest = _largest(weights)
        return cls(
            n_rows=len(weights),
            importance=Spread.of(importance),
            weights=spread,
            below_cap=spread.total if cap == np.inf else float(weights @ (importance < cap)),
            heaviest_positions=heaviest,
            heaviest_weights=weights[heaviest],
        )

    def __add__(self, later: "Totals") -> "Totals":
        positions = np.r_[self.heaviest_positions, self.n_rows + later.heaviest_positions]
        weights = np.r_[self.heaviest_weights, later.heaviest_weights]
        kept = _largest(weights)
        return Totals(
            n_rows=self.n_rows + later.n_rows,
            importance=self.importance + later.importance,
            weights=self.weights + later.weights,
            below_cap=self.below_cap + later.below_cap,
            heaviest_positions=positions[kept],
            heaviest_weights=weights[kept],
        )

    def times(self, scale: float) -> "Totals":
        return replace(
            self,
            importance=self.importance.times(scale),
            weights=self.weights.times(scale),
            below_cap=self.below_cap * scale,
            heaviest_weights=self.heaviest_weights * scale,
        )

    @property
    def heaviest(self) -> pd.Series:
        return pd.Series(self.heaviest_weights, self.heaviest_positions, name="weight")


def _joined(blocks: Iterable[Totals]) -> Totals:
    return reduce(Totals.__add__, blocks)


def _largest(values: Vector) -> Array:
    """The positions of the largest, in falling order, and the first of those that tie."""
    first = np.sort(values[: 100 * HEAVIEST])
    candidates = np.flatnonzero(values >= first[-min(HEAVIEST, len(first))])  # Only few rows are then sorted.
    return candidates[np.argsort(-values[candidates], kind="stable")[:HEAVIEST]]


def can_be_computed(estimator: WeightEstimator, shift: Shift) -> bool:
    """Whether the source is streamed, and its importance is that of new rows like it."""
    is_plain = type(estimator).source_importance is WeightEstimator.source_importance
    is_same = is_plain or estimator.same_for_source or not (estimator.streams or is_held_whole(shift))
    return not shift.source.in_memory and estimator.weighs_new_rows and is_same


def fit_computed(estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Totals]:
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
