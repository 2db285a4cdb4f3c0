"""Weights for a streamed table that are never held: each pass that needs them works them out again."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.computed import Computed
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.shifts.differences import Differences
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.weighing.importance import Importance, fit_unscaled, is_held_whole, no_weight, too_few_for
from shiftkit.weighing.result import HEAVIEST, NO_WEIGHT, Weights

_TOLERANCE = 1e-10  # Of the mean under a cap: above the rounding of sums over billions of rows.


@dataclass(frozen=True)
class Totals:
    """What the summary needs of the importance and of the weights, which have the design weights multiplied in."""

    n_rows: int
    sums: Vector
    """Of the importance, of the weights, and of the weights below the cap."""
    squares: Vector
    least: float
    most: float
    heaviest: pd.Series

    @classmethod
    def of_block(cls, function: Importance, block: Rows) -> "Totals":
        importance = function(block.table)
        weights = importance * block.weights
        top = np.sort(np.argpartition(-weights, min(HEAVIEST, len(block)) - 1)[:HEAVIEST])
        sums = np.array([importance.sum(), weights.sum(), weights @ (importance < function.cap)])
        squares = np.array([importance @ importance, weights @ weights])
        return cls(len(block), sums, squares, importance.min(), importance.max(), pd.Series(weights[top], top))

    @classmethod
    def joined(cls, blocks: Iterable["Totals"]) -> "Totals":
        whole = next(blocks := iter(blocks))
        for block in blocks:
            heaviest = pd.concat([whole.heaviest, block.heaviest.set_axis(block.heaviest.index + whole.n_rows)])
            whole = cls(
                whole.n_rows + block.n_rows, whole.sums + block.sums, whole.squares + block.squares,
                min(whole.least, block.least), max(whole.most, block.most), heaviest.nlargest(HEAVIEST),
            )  # fmt: skip
        return whole

    def times(self, scale: float) -> "Totals":
        scaled = (self.sums * scale, self.squares * scale**2, self.least * scale, self.most * scale)
        return Totals(self.n_rows, *scaled, self.heaviest * scale)


def needs_no_array(estimator: WeightEstimator, shift: Shift) -> bool:
    """Whether the source is streamed, and its importance is that of new rows like it."""
    plain = type(estimator).source_importance is WeightEstimator.source_importance
    same = plain or estimator.same_for_source or not (estimator.streams or is_held_whole(shift))
    return not shift.source.in_memory and estimator.weighs_new_rows and same


def fit_streamed(estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Totals]:
    """As `fit_importance`, with totals in place of values."""

    def totals_of(function: Importance) -> Totals:
        return Totals.joined(shift.source.each(partial(Totals.of_block, function)))

    totals = totals_of(function := fit_unscaled(estimator, shift))
    if not totals.sums[1] > 0:
        raise no_weight(estimator)
    function = replace(function, scale=totals.n_rows / totals.sums[1], cap=shift.trim or np.inf)
    if (totals := totals.times(function.scale)).most <= function.cap * (1 + 1e-9):
        return function, totals
    # The sum under the cap is concave and piecewise linear in the scale, so Newton's steps rise to its root.
    while (lacking := (totals := totals_of(function)).n_rows - totals.sums[1]) > _TOLERANCE * totals.n_rows:
        if not totals.sums[2] > 0:
            raise too_few_for(function.cap)
        function = replace(function, scale=function.scale * (1 + lacking / totals.sums[2]))
    return function, totals


def _of_frame(function: Importance, scale: float, frame: pd.DataFrame) -> Vector:
    return function(MemoryTable(frame)) * scale


def computed(function: Importance, source: Rows, scale: float = 1.0) -> Computed:
    return Computed(partial(_of_frame, function, scale), source.design_weights)


class StreamedWeights(Weights):
    """`values` and `source_importance` cost a pass over the rows, and 8 bytes a row, when they are first used."""

    def __init__(self, totals: Totals, *fields: Any) -> None:
        super().__init__(np.empty(0), np.empty(0), *fields)
        del self.values, self.source_importance
        self._totals = totals
        self.effective_size = float(totals.sums[1] ** 2 / totals.squares[1])
        self.importance_size = float(totals.sums[0] ** 2 / totals.squares[0])
        self.is_equal = bool(totals.most - totals.least < 1e-9)
        self.heaviest = totals.heaviest.nlargest(HEAVIEST).rename("weight")

    @cached_property
    def source_importance(self) -> Vector:  # type: ignore[override]
        return self.function(self.shift.source.table, self.shift.source.n_jobs)

    @cached_property
    def values(self) -> Vector:  # type: ignore[override]
        design_weights = self.shift.source.design_weights
        return self.source_importance if design_weights is None else self.source_importance * design_weights

    def column(self, population: float | None = None) -> Computed:
        return computed(self.function, self.shift.source, 1.0 if population is None else self._factor(population))

    def importance_at(self, positions: Array) -> Vector:
        return self.function(self.shift.source.take(positions).table)

    @cached_property
    def dropped(self) -> int:
        if self._totals.least >= NO_WEIGHT:
            return 0
        function = self.function
        return int(
            self.shift.source.sum(lambda block: np.sum((function(block.table) < NO_WEIGHT) & (block.weights > 0)))
        )

    @cached_property
    def differences(self) -> Differences:
        """They rest on a sample of the rows, and need the weights of those alone."""
        lazy: Any = copy(self)
        lazy.values = self.column()
        return self.target.differences(lazy)
