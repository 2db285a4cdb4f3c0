"""Standard errors and intervals from each sampled unit's influence on an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from shiftkit.base.arrays import Vector
from shiftkit.data.sampling import Sampling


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

    def interval(self, level: float) -> tuple[float, float]:
        """Student's interval, stretched on the long side by Johnson's (1978) Cornish-Fisher term for skewness.

        A sample that misses a tail is too low and too sure at once. The short side stays, since skewness is noisy.
        """
        if not (variance := sum(noise.variance for noise in self.noises)):
            return self.value - abs(self.bias), self.value + abs(self.bias)
        # Welch and Satterthwaite's rule.
        freedom = 1 / sum((noise.variance / variance) ** 2 / noise.degrees_of_freedom for noise in self.noises)
        factor = float(stdtrit(freedom, (1 + level) / 2))
        # A sample's terms show a skewness of 1 at most, when one dwarfs all others. The expansion fails beyond that.
        skews = (np.sum([noise.third_moments for noise in self.noises], axis=0) / variance**1.5).clip(-1, 1)
        stretches = skews * variance**0.5 * (2 * ndtri((1 + level) / 2) ** 2 + 1) / 6
        down, up = factor * self.standard_error + np.array([-stretches.min(initial=0), stretches.max(initial=0)])
        return float(self.value - down), float(self.value + up)
