"""Whether the mean of a score differs between two samples, or from a known figure, given how rows were drawn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from shiftkit.base.arrays import Array, Matrix, Vector, effective_size
from shiftkit.data.sampling import Sampling
from shiftkit.variance.design import deviations

_BEST_EFFECT = 0.1
"""Strata and a finite population are not trusted to do better, or the rounding of a figure would be a shift."""


@dataclass
class Means:
    """The weighted means of some scores of one variable, in one sample."""

    values: Vector
    spreads: Vector
    """The variance of each score among the rows."""
    variances: Vector
    """The variance of each mean under the design."""
    sizes: Vector
    """How many independent rows would measure the variable as well."""
    degrees_of_freedom: float
    skews: Vector

    @classmethod
    def of(cls, scores: Matrix, sampling: Sampling) -> "Means":
        """NaN marks a row that a score does not apply to."""
        applies = ~np.isnan(scores)
        weights = applies * (1.0 if sampling.weights is None else sampling.weights[:, None])
        weights = weights / weights.sum(axis=0).clip(1e-300)
        scores = np.where(applies, scores, 0)
        values = (weights * scores).sum(axis=0)
        centred = scores - values
        spreads = (weights * centred**2).sum(axis=0)
        by_unit = deviations(sampling, weights * centred)
        squares = by_unit * by_unit
        variances = squares.sum(axis=0)
        people = 1.0 if sampling.counts is None else sampling.counts[:, None]
        sizes = 1 / (weights**2 / people).sum(axis=0).clip(1e-300)
        skews = (squares * by_unit).sum(axis=0) / (variances**1.5).clip(1e-300)
        effect = _design_effect(sampling, variances.sum(), (spreads / sizes).sum())
        sizes = np.where(weights.any(axis=0), sizes / effect, 1e-9)
        return cls(
            values=values,
            spreads=spreads,
            variances=variances,
            sizes=sizes,
            degrees_of_freedom=_degrees_of_freedom(sampling),
            skews=skews,
        )

    def in_whole(self, values: Vector, shares: Array, growth: float) -> "Means":
        """The same for a table that is `growth` times as large, and whose means are known."""
        spreads = np.where(shares, values * (1 - values), self.spreads)
        return replace(
            self, values=values, spreads=spreads, variances=self.variances / growth, sizes=self.sizes * growth
        )


def _design_effect(sampling: Sampling, variance: float, independent: float) -> float:
    """One for all of a variable's scores, since a level that few units have cannot show its own."""
    least = 1.0 if sampling.strata is None and sampling.fractions is None else _BEST_EFFECT
    most = np.inf if sampling.clusters is not None else 1.0
    if independent < 1e-20 or sampling.n_units < 2:
        return min(sampling.n_rows / sampling.n_units, most)
    return float(np.clip(variance / independent, least, most))


def _degrees_of_freedom(sampling: Sampling) -> float:
    """Clusters of unequal weight count as fewer."""
    if sampling.clusters is None:
        return sampling.degrees_of_freedom
    totals = sampling.totals(np.ones(sampling.n_rows) if sampling.weights is None else sampling.weights)
    return max(sampling.degrees_of_freedom * effective_size(totals) / len(totals), 1.0)


@dataclass
class Contrast:
    """For each score: the imbalance and its standard error in standard deviations, and a two-sided p-value."""

    sizes: Vector
    errors: Vector
    p_values: Vector
    scales: Vector


def between(first: Means, second: Means) -> Contrast:
    """Welch's test. No side's variance is below what it would be with the pooled spread, which keeps it true for
    rare levels and long tails."""
    part = first.sizes / (first.sizes + second.sizes)
    differences = first.values - second.values
    pooled = part * first.spreads + (1 - part) * second.spreads + part * (1 - part) * differences**2
    ours, theirs = (np.maximum(side.variances, pooled / side.sizes).clip(1e-100) for side in (first, second))
    degrees_of_freedom = (ours + theirs) ** 2 / (
        ours**2 / first.degrees_of_freedom + theirs**2 / second.degrees_of_freedom
    )
    errors = np.sqrt(ours + theirs)
    return _contrast(differences, errors, pooled, 2 * stdtr(degrees_of_freedom, -np.abs(differences) / errors))


def from_zero(misses: Means, spreads: Vector) -> Contrast:
    """A t-test of scores whose means should be 0, with the spread that they would then have, where that is known.

    Where it is not, Hall's (1992) transformation allows for a sample that has missed a long tail.
    """
    known = ~np.isnan(spreads)
    errors = np.sqrt(np.maximum(misses.variances, np.where(known, spreads, misses.spreads) / misses.sizes).clip(1e-100))
    t = (misses.values / errors).clip(-1e6, 1e6)
    skews = np.where(known, 0, misses.skews)
    size = np.minimum(np.abs(t), np.abs(t + skews * t**2 / 3 + skews**2 * t**3 / 27 + skews / 6))
    return _contrast(
        misses.values, errors, np.fmax(misses.spreads, spreads), 2 * stdtr(misses.degrees_of_freedom, -size)
    )


def _contrast(differences: Vector, errors: Vector, spreads: Vector, p_values: Vector) -> Contrast:
    scales = np.where(spreads > 1e-18, np.sqrt(spreads.clip(0)), 1.0)
    differences = np.nan_to_num(differences / scales)
    return Contrast(
        differences, np.nan_to_num(errors / scales), np.where(np.abs(differences) > 1e-7, p_values, 1.0), scales
    )
