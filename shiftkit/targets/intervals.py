"""Standard errors and intervals from each sampled unit's influence on an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import warn
from shiftkit.data.sampling import Sampling

UNSEEN_NOISE = (
    "rests on too few clusters to show its noise: on one alone, or on no more than the weights were fitted to. "
    "Its interval takes the rows as independent, with one degree of freedom, and is only a rough guide."
)
_ROUNDING = 1e-9
"""Of the sum of all scores: what is left of a score that is 0 but for rounding is far less."""


@dataclass(frozen=True)
class Noise:
    """What one sample adds to an estimate's error."""

    variance: float
    degrees_of_freedom: float
    third_moments: tuple[float, float] = (0.0, 0.0)
    """As each unit's weight and residual were paired in the sample, and over all ways of pairing them.

    The second does not hang on whether a heavy unit happened to be in the tail.
    """

    @classmethod
    def of(cls, sampling: Sampling, shares: Vector, residuals: Vector) -> "Noise":
        """Of a mean of residuals, under weights that add up to 1."""
        terms, sizes = sampling.deviations(shares * residuals), sampling.totals(shares)
        pooled = (sizes**3).sum() * (terms[sizes > 0] ** 3 / sizes[sizes > 0] ** 2).sum()
        return cls(float(terms @ terms), sampling.degrees_of_freedom, (float((terms**3).sum()), float(pooled)))

    def among_carriers(self, sampling: Sampling, scores: Vector, constraints: int = 0) -> "Noise":
        """With the degrees of freedom of the units in which these weighted, centred scores are not all 0.

        `constraints` are taken off. If none are left, the scores cancel within clusters, whatever their noise.
        """
        sizes = sampling.totals(np.abs(scores))
        carriers = np.bincount(sampling.unit_strata, sizes > _ROUNDING * sizes.sum(), len(sampling.sizes))
        if not carriers @ sampling.undrawn:
            return self
        if (freedom := float(sampling.freedom_among(carriers)) - constraints) >= 1 or sampling.clusters is None:
            return replace(self, degrees_of_freedom=max(freedom, 1.0))
        warn(f"The estimate {UNSEEN_NOISE}")
        return Noise(max(self.variance, float(scores @ scores)), 1.0)


@dataclass(frozen=True)
class Linearised:
    """An estimate whose error is about a sum over the units of independent samples."""

    value: float
    noises: Sequence[Noise]
    bias: float = 0.0
    """A known error, as from imbalance that the weights left. It counts as its square."""

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(sum(noise.variance for noise in self.noises) + self.bias**2))

    @property
    def degrees_of_freedom(self) -> float:
        """By Welch and Satterthwaite's rule."""
        if not (variance := sum(noise.variance for noise in self.noises)):
            return self.noises[0].degrees_of_freedom
        return 1 / sum((noise.variance / variance) ** 2 / noise.degrees_of_freedom for noise in self.noises)

    def factor(self, level: float) -> float:
        """Student's quantile."""
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def interval(self, level: float) -> tuple[float, float]:
        """Student's interval, stretched on the long side by Johnson's (1978) Cornish-Fisher term for skewness.

        A sample that misses a tail is too low and too sure at once. The short side stays, since skewness is noisy.
        """
        if not (variance := sum(noise.variance for noise in self.noises)):
            return self.value - abs(self.bias), self.value + abs(self.bias)
        # A sample's terms show a skewness of 1 at most, when one dwarfs all others. The expansion fails beyond that.
        skews = (np.sum([noise.third_moments for noise in self.noises], axis=0) / variance**1.5).clip(-1, 1)
        stretches = skews * variance**0.5 * (2 * ndtri((1 + level) / 2) ** 2 + 1) / 6
        down, up = self.factor(level) * self.standard_error + np.r_[-stretches.min(initial=0), stretches.max(initial=0)]
        return float(self.value - down), float(self.value + up)

    def share_interval(self, level: float, rows: float) -> tuple[float, float]:
        """Wilson's (1927) interval, for as many independent rows as would give this standard error.

        A share of 0 or 1 has none, so `rows` stand in.
        """
        share = min(max(self.value, 0.0), 1.0)
        spread = share * (1 - share)
        term = self.factor(level) ** 2 * (self.standard_error**2 / spread if spread > _ROUNDING**1.5 else 1 / rows)
        middle, half = share + term / 2, (term * spread + term**2 / 4) ** 0.5
        return min(max((middle - half) / (1 + term), 0.0), share), max(min((middle + half) / (1 + term), 1.0), share)
