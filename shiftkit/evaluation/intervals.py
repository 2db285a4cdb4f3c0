"""Standard errors and intervals from each row's influence on an estimate."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from shiftkit.arrays import Array, Vector


@dataclass(frozen=True)
class Linearised:
    """An estimate whose error is about the sum of independent terms."""

    value: float
    source: Vector
    target: Vector = field(default_factory=lambda: np.empty(0))

    def clustered(self, clusters: Array | None) -> "Linearised":
        """Rows of one cluster are not independent, so their terms count as one."""
        if clusters is None:
            return self
        return Linearised(self.value, np.asarray(np.bincount(clusters, self.source), np.float64), self.target)

    @property
    def standard_error(self) -> float:
        sides = [terms for terms in (self.source, self.target) if len(terms) > 1]
        return float(np.sqrt(sum(len(terms) * terms.var(ddof=1) for terms in sides)))

    def interval(self, level: float) -> tuple[float, float]:
        reach = float(stdtrit(len(self.source) - 1, (1 + level) / 2)) * self.standard_error
        return self.value - reach, self.value + reach
