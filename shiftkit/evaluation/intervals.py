"""Standard errors and intervals from each row's influence on an estimate."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from shiftkit.arrays import Array, Vector

_UNSEEN_ROWS = 0.75
"""Half a row gave 95% on average over real tables' losses, but less on some. A whole row adds width for little."""


@dataclass(frozen=True)
class Linearised:
    """An estimate whose error is about the sum of independent terms."""

    value: float
    source: Vector
    target: Vector = field(default_factory=lambda: np.empty(0))
    extremes: tuple[float, float] = (0.0, 0.0)
    """The terms of one more row, of typical weight, with the lowest and with the highest residual."""

    @classmethod
    def of_mean(cls, value: float, shares: Vector, residuals: Vector) -> "Linearised":
        """For a mean whose error is that of these residuals, weighted by these shares of 1."""
        seen, typical = residuals[shares > 0], float(shares @ shares)
        return cls(value, shares * residuals, extremes=(typical * min(seen.min(), 0), typical * max(seen.max(), 0)))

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
        """Student's interval, with part of an extreme row added on each side.

        Losses have long tails. A sample that misses the tail is too low and too sure of itself at once.
        """
        factor = float(stdtrit(len(self.source) - 1, (1 + level) / 2))
        terms = np.abs(self.extremes)
        down, up = _UNSEEN_ROWS * terms + factor * np.sqrt(self.standard_error**2 + _UNSEEN_ROWS * terms**2)
        return float(self.value - down), float(self.value + up)
