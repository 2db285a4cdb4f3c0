"""The covariance of figures from their values under replicate weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.variance.blocks import carrying, weights_of
from shiftkit.variance.covariance import Covariance
from shiftkit.variance.matrices import AnyMatrix
from shiftkit.variance.statistic import Statistic

CENTRES = ("mean", "full")
_ROUNDING = 1e-12  # Of a figure.


class ReplicateWeights(ABC):
    """Other weights for the same rows, under which a figure varies as it would from sample to sample."""

    scales: Vector
    """For each replicate, what its squared deviation is multiplied by."""
    centre: str = "mean"
    """What deviations are from: the "mean" of the replicates, or the figure of the "full" sample."""
    covers_target: bool = False
    """Whether the sampling error of the target's rows, if it has any, is in them."""

    @abstractmethod
    def each(self, function: Callable[[Vector], Vector]) -> Matrix:
        """A row for each replicate: the function of its weights."""

    def apply(self, function: Callable[[Rows], Vector], rows: Rows) -> Matrix:
        """A row for each replicate: the function of the rows, when they carry its weights."""
        return self.each(partial(_under, function, rows))

    def sums(self, rows: Rows, statistics: Sequence[Statistic]) -> Matrix:
        """Replicates × the columns of all these statistics, side by side: their weighted sums."""
        return self.apply(partial(_sums, statistics), rows)


def _under(function: Callable[[Rows], Vector], rows: Rows, weights: Vector) -> Vector:
    return function(carrying(rows, {"weights": weights}))


def _sums(statistics: Sequence[Statistic], rows: Rows) -> Vector:
    return np.asarray(rows.sum(partial(_sums_of_block, statistics)))


def _sums_of_block(statistics: Sequence[Statistic], block: Rows) -> Vector:
    return np.concatenate([statistic.scores(block).sums(weights_of(block)) for statistic in statistics])


@dataclass(frozen=True)
class ReplicateCovariance(Covariance):
    """Replicates that have no value for a figure count as the others do, as in R's survey."""

    values: Matrix
    """Replicates × figures, with NaN where a replicate has no rows for a figure."""
    scales: Vector
    centres: Vector | None
    """The full sample's figures, or None for deviations from the replicates' mean."""

    def combined(self, combinations: AnyMatrix) -> "ReplicateCovariance":
        lacking = np.isnan(self.values) @ abs(combinations) > 0
        values = np.where(lacking, np.nan, np.nan_to_num(self.values) @ combinations)
        centres = None if self.centres is None else np.nan_to_num(self.centres) @ combinations
        return replace(self, values=values, centres=centres)

    def variances(self) -> Vector:
        return np.asarray((self._deviations() ** 2).sum(axis=0))

    def matrix(self) -> Matrix:
        deviations = self._deviations()
        return deviations.T @ deviations

    def _deviations(self) -> Matrix:
        known = ~np.isnan(self.values)
        values = np.where(known, self.values, 0)
        centres = self.centres
        if centres is None:
            centres = values.sum(axis=0) / known.sum(axis=0).clip(1)
        deviations = np.where(known, values - centres, 0)
        deviations[np.abs(deviations) < _ROUNDING * np.abs(values)] = 0
        makes_up = self.scales.sum() / (self.scales @ known).clip(1e-300)
        return np.asarray(deviations * np.sqrt(np.outer(self.scales, makes_up)))
