"""The covariance of sums under a sampling design, and of figures that are combinations of those sums.

It is the sum of the products of `design.deviations`, multiplied out so that zeros stay zeros and no row is kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.sampling import Sampling
from shiftkit.variance.design import stratum_centres, stratum_factors
from shiftkit.variance.matrices import AnyMatrix, dense

_ROUNDING = 1e-13
"""A variance below this part of the squares that it is a difference of is rounding alone."""
_AT_ONCE = 200  # Figures. Each takes one number a stratum and one a column, so this bounds memory.


class Covariance(ABC):
    """Of some figures, from one sample. It is kept in factors, since the figures may be too many for the matrix."""

    @abstractmethod
    def combined(self, combinations: AnyMatrix) -> "Covariance":
        """Of linear combinations of the figures (figures × combinations)."""

    @abstractmethod
    def variances(self) -> Vector: ...

    @abstractmethod
    def matrix(self) -> Matrix: ...


@dataclass(frozen=True)
class ColumnCovariance:
    """Sums over the units, for some columns."""

    sampling: Sampling
    squares: AnyMatrix
    """Of the product of each two columns' totals, times the factor of the unit's stratum."""
    by_stratum: AnyMatrix
    """Strata × columns: of the totals."""

    def of(self, coefficients: Matrix) -> "DesignCovariance":
        """Of combinations of these columns alone."""
        none = ColumnCovariance(self.sampling, np.zeros((0, 0)), np.zeros((len(self.sampling.sizes), 0)))
        across = np.zeros((len(coefficients), 0))
        return DesignCovariance(self, none, across, coefficients, np.zeros((0, coefficients.shape[1])))


@dataclass(frozen=True)
class DesignCovariance(Covariance):
    """Each figure is a combination of a statistic's own columns and of those that all statistics share."""

    own: ColumnCovariance
    shared: ColumnCovariance
    across: AnyMatrix
    """As `squares`, of an own column with a shared one."""
    own_coefficients: AnyMatrix
    shared_coefficients: Matrix
    """Both are columns × figures."""

    def combined(self, combinations: AnyMatrix) -> "DesignCovariance":
        return replace(
            self,
            own_coefficients=self.own_coefficients @ combinations,
            shared_coefficients=self.shared_coefficients @ combinations,
        )

    def variances(self) -> Vector:
        starts = range(0, self.shared_coefficients.shape[1], _AT_ONCE)
        return np.concatenate([np.zeros(0), *(self._variances(slice(start, start + _AT_ONCE)) for start in starts)])

    def matrix(self) -> Matrix:
        result = self._products(dense(self.own_coefficients), self.shared_coefficients, _all_pairs)
        varies = self.variances() > 0
        return np.asarray((result + result.T) / 2 * np.outer(varies, varies))

    def _variances(self, figures: slice) -> Vector:
        own = dense(self.own_coefficients[:, figures])
        shared = self.shared_coefficients[:, figures]
        result = self._products(own, shared, _same_column)
        largest = np.sqrt(self.own.squares.diagonal()) @ np.abs(own)
        largest += np.sqrt(self.shared.squares.diagonal()) @ np.abs(shared)
        return np.where(result < _ROUNDING * largest**2, 0.0, result)

    def _products(self, own: Matrix, shared: Matrix, inner: Callable[[Matrix, Matrix], Any]) -> Any:
        """Σ f (u − c)² over the units, as Σ f u² − 2 Σ f c u + Σ f c², where c is the centre of the unit's stratum."""
        sampling = self.own.sampling
        squares = inner(own, self.own.squares @ own + 2 * (self.across @ shared))
        squares += inner(shared, self.shared.squares @ shared)
        sums = self.own.by_stratum @ own + self.shared.by_stratum @ shared
        centres = stratum_centres(sampling, sums)
        weighted_centres = centres * stratum_factors(sampling)[:, None]
        return squares + inner(weighted_centres, centres * sampling.sizes[:, None] - 2 * sums)


@dataclass(frozen=True)
class KnownCovariance(Covariance):
    """Each figure is a combination of a few quantities whose covariance is at hand."""

    covariance: Matrix
    coefficients: Matrix

    def combined(self, combinations: AnyMatrix) -> "KnownCovariance":
        return replace(self, coefficients=self.coefficients @ combinations)

    def variances(self) -> Vector:
        return np.asarray(_same_column(self.coefficients, self.covariance @ self.coefficients).clip(0))

    def matrix(self) -> Matrix:
        return self.coefficients.T @ self.covariance @ self.coefficients


def _same_column(left: Matrix, right: Matrix) -> Any:
    return (left * right).sum(axis=0)


def _all_pairs(left: Matrix, right: Matrix) -> Any:
    return left.T @ right
