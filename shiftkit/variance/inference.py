"""The one rule for intervals and p-values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from shiftkit.variance.statistic import Kind

TOO_FEW_CLUSTERS = (
    "rests on too few clusters to show its sampling error: on one alone, or on no more than the weights were fitted "
    "to. Its interval takes the rows as independent, with one degree of freedom, and is only a rough guide."
)
AT_BOUND = 1e-7
"""A proportion this near to 0 or 1 is so but for the tolerance to which weights meet a published share."""


@dataclass(frozen=True)
class SamplingError:
    """What one independent sample adds to an estimate's error."""

    variance: Any
    degrees_of_freedom: Any
    third_moment: Any = 0.0
    pooled_third_moment: Any = 0.0
    """Over all ways of pairing weights with residuals: it does not hang on whether a heavy unit was in the tail."""

    def scaled(self, factor: float) -> "SamplingError":
        """Of the estimate times a factor."""
        third, pooled = (moment * factor**3 for moment in (self.third_moment, self.pooled_third_moment))
        return SamplingError(self.variance * factor**2, self.degrees_of_freedom, third, pooled)

    def take(self, which: Any) -> "SamplingError":
        return SamplingError(**{name: _taken(values, which) for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Inference:
    """An estimate with its errors. Every number may be an array instead, with one entry a figure."""

    value: Any
    errors: Sequence[SamplingError]
    """The source's first, and then those of any other sample."""
    bias: Any = 0.0
    """A known error, as from imbalance that the weights left. It counts as its square."""
    kind: Kind = "amount"
    effective_rows: Any = np.inf
    """For a proportion or a count: they stand in where it is at a bound, and so shows no variance."""
    base_total: Any = np.nan
    """For a count: what it would be if every row of its base counted."""
    hidden_variances: tuple[Any, Any] = field(default=(0.0, 0.0))
    """For a contrast of proportions at a bound: the variances below and above it that they do not show."""

    def __getitem__(self, which: Any) -> "Inference":
        """One of several figures, or some."""
        below, above = self.hidden_variances
        return replace(
            self,
            value=_taken(self.value, which),
            errors=[error.take(which) for error in self.errors],
            bias=_taken(self.bias, which),
            effective_rows=_taken(self.effective_rows, which),
            base_total=_taken(self.base_total, which),
            hidden_variances=(_taken(below, which), _taken(above, which)),
        )

    @property
    def variance(self) -> Any:
        """Of sampling alone."""
        return sum(error.variance for error in self.errors)

    @property
    def standard_error(self) -> Any:
        return _plain(np.sqrt(self.variance + self.bias**2) + 0 * self.value)

    @property
    def degrees_of_freedom(self) -> Any:
        """By Welch and Satterthwaite's rule."""
        if not self.errors:
            return np.inf
        variance = np.where(self.variance > 0, self.variance, np.inf)
        inverse = sum((error.variance / variance) ** 2 / error.degrees_of_freedom for error in self.errors)
        with np.errstate(divide="ignore"):
            return _plain(np.where(inverse > 0, np.divide(1, inverse), self.errors[0].degrees_of_freedom))

    @property
    def skewness(self) -> Any:
        """Of the estimate's sampling distribution."""
        return self._standardised(sum(error.third_moment for error in self.errors))

    @property
    def p_value(self) -> Any:
        """Two-sided, for the hypothesis that the figure is 0. NaN if it shows no variance."""
        below, above = self.hidden_variances
        error = np.sqrt(self.standard_error**2 + np.where(self.value > 0, below, above))
        size = np.abs(self.value) / np.where(error > 0, error, np.nan)
        return _plain(2 * stdtr(self.degrees_of_freedom, -size))

    def factor(self, level: float) -> Any:
        """Student's quantile."""
        return _plain(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def interval(self, level: float) -> tuple[Any, Any]:
        """Wilson's for a proportion, and otherwise Student's, with the long side of a skewed amount stretched."""
        if self.kind == "proportion":
            low, high = self._wilson(level)
        else:
            low, high = self._student(level)
        if self.kind == "count":
            low = np.maximum(low, 0)
            high = np.where(self.value == 0, self.base_total * self._wilson(level)[1], high)
        return _plain(low), _plain(high)

    def _standardised(self, third_moment: Any) -> Any:
        """A sample's terms show a skewness of 1 at most, when one dwarfs all others."""
        return _plain(np.clip(third_moment / np.where(self.variance > 0, self.variance, np.inf) ** 1.5, -1, 1))

    def _student(self, level: float) -> tuple[Any, Any]:
        """With Johnson's (1978) Cornish-Fisher term, since a sample that misses a tail is too low and too sure at once.

        The short side stays as it is, because a measured skewness is itself uncertain.
        """
        pooled = self._standardised(sum(error.pooled_third_moment for error in self.errors))
        stretch = np.sqrt(self.variance) * (2 * ndtri((1 + level) / 2) ** 2 + 1) / 6
        factor = self.factor(level)
        below, above = (factor * np.sqrt(self.standard_error**2 + hidden) for hidden in self.hidden_variances)
        below = below - stretch * np.minimum(np.minimum(self.skewness, pooled), 0)
        above = above + stretch * np.maximum(np.maximum(self.skewness, pooled), 0)
        return self.value - below, self.value + above

    def _wilson(self, level: float) -> tuple[Any, Any]:
        """Wilson's (1927) interval, for as many independent rows as would give this standard error."""
        share = np.clip(self.value, 0.0, 1.0)
        spread = share * (1 - share)
        # No sample's share is nearer to a bound than its standard error, but a model's may be.
        inverse_rows = self.standard_error**2 / np.maximum(spread, self.standard_error / 2 + 1e-300)
        at_bound = np.maximum(inverse_rows, 1 / np.maximum(self.effective_rows, 1e-9))
        inverse_rows = np.where(spread > AT_BOUND, inverse_rows, at_bound)
        term = self.factor(level) ** 2 * inverse_rows
        middle = share + term / 2
        half = np.sqrt(term * spread + term**2 / 4)
        low = np.clip((middle - half) / (1 + term), 0.0, share)
        high = np.clip((middle + half) / (1 + term), share, 1.0)
        return low, high


def _taken(values: Any, which: Any) -> Any:
    return _plain(values[which]) if np.ndim(values) else values


def _plain(values: Any) -> Any:
    """A Python float for one figure, and otherwise the array."""
    return values if np.ndim(values) else float(values)
