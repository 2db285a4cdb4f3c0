"""Standard errors and intervals from each row's influence on an estimate."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from shiftkit.arrays import Array, Vector


@dataclass(frozen=True)
class Linearised:
    """An estimate whose error is about the sum of independent terms."""

    value: float
    source: Vector
    target: Vector = field(default_factory=lambda: np.empty(0))
    extremes: tuple[float, float] = (0.0, 0.0)
    """The terms of half a row more, of typical weight, with the lowest and with the highest residual."""

    @classmethod
    def of_mean(cls, value: float, shares: Vector, residuals: Vector) -> "Linearised":
        """For a mean whose error is that of these residuals, weighted by these shares of 1."""
        seen, half_row = residuals[shares > 0], float(shares @ shares) / 2
        return cls(value, shares * residuals, extremes=(half_row * min(seen.min(), 0), half_row * max(seen.max(), 0)))

    def clustered(self, clusters: Array | None) -> "Linearised":
        """Rows of one cluster are not independent, so their terms count as one."""
        if clusters is None:
            return self
        return replace(self, source=np.asarray(np.bincount(clusters, self.source), np.float64))

    @property
    def standard_error(self) -> float:
        sides = [terms for terms in (self.source, self.target) if len(terms) > 1]
        return float(np.sqrt(sum(len(terms) * terms.var(ddof=1) for terms in sides)))

    def interval(self, level: float) -> tuple[float, float]:
        """Student's interval, with an extreme half row added on each side.

        Losses have long tails. A sample that misses the tail is too low and too sure of itself at once.
        """
        factor = float(stdtrit(len(self.source) - 1, (1 + level) / 2))
        down, up = (abs(term) + factor * np.sqrt(self.standard_error**2 + 2 * term**2) for term in self.extremes)
        return float(self.value - down), float(self.value + up)
