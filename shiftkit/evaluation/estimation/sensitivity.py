"""How far selection on something unmeasured could move an estimate (Tan 2006; Dorn and Guo 2023)."""

import math
from dataclasses import dataclass

import numpy as np

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError

_LARGEST_FACTOR = 1e9  # One row in a billion then takes all weight, so the bounds have reached their limits.


@dataclass(frozen=True)
class Sensitivity:
    """Each weight may be off by a factor from 1/Γ to Γ, of mean 1. What the features explain cannot move."""

    value: float
    limits: tuple[float, float]
    shares: Vector
    """Of the weight, from 0 up to each row in the order of the residuals."""
    sums: Vector
    """Of the weighted residuals, likewise."""

    @classmethod
    def of(cls, value: float, limits: tuple[float, float], weights: Vector, residuals: Vector) -> "Sensitivity":
        order = np.argsort(residuals)
        shares = weights[order] / weights.sum()
        centred = residuals[order] - shares @ residuals[order]
        return cls(value, limits, shares=np.r_[0, shares.cumsum()], sums=np.r_[0, (shares * centred).cumsum()])

    def bounds(self, factor: float) -> tuple[float, float]:
        """The furthest 1/(1 + Γ) of the residuals, on either side, get Γ, and the rest 1/Γ."""
        if not 1 <= factor < math.inf:
            raise ShiftkitError(f"The factor by which weights may be off must be at least 1, not {factor}.")
        tails = np.interp([1 / (1 + factor), factor / (1 + factor)], self.shares, self.sums) * [1, -1]
        low, high = np.clip(self.value + (factor - 1 / factor) * tails, *self.limits).tolist()
        return low, high

    def tipping_point(self, value: float) -> float:
        from scipy.optimize import brentq

        def short(log_factor: float) -> float:
            low, high = self.bounds(math.exp(log_factor))
            return max(low - value, value - high) or -1e-300  # At a limit it stays 0, and the least factor is wanted.

        if not math.isfinite(value):
            raise ShiftkitError(f"A tipping point needs a finite value to reach, not {value}.")
        if value == self.value:
            return 1.0
        if short(math.log(_LARGEST_FACTOR)) > 0:
            return math.inf
        return math.exp(brentq(short, 0, math.log(_LARGEST_FACTOR), maxiter=200))
