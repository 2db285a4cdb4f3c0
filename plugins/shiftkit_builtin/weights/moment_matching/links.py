"""Links g = F(αᵀm) under which meeting the moments is a convex problem (Deville and Särndal, 1992).

Each has F(0) = 1 and F′(0) = 1. Weights meet the moments where the mean of F's integral, less α₀, is least.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from shiftkit.plugin import Vector

_FLAT = 1e-6
"""Stands for the slope of 0 at a bound, so that a Newton step can still lead away from it."""


@dataclass
class Link(ABC):
    lower: float = 0.0
    upper: float = np.inf

    @abstractmethod
    def weight(self, index: Vector) -> Vector: ...

    @abstractmethod
    def slope(self, weight: Vector) -> Vector: ...

    @abstractmethod
    def integral(self, index: Vector, weight: Vector) -> Vector: ...

    @property
    def is_bounded(self) -> bool:
        return self.lower > 0 or self.upper < np.inf


class Exponential(Link):
    """Raking, or entropy balancing."""

    def weight(self, index: Vector) -> Vector:
        weight = np.exp(index.clip(-300, 300) if index @ index > 300**2 else index)
        return np.asarray(weight.clip(self.lower, self.upper) if self.is_bounded else weight)

    def slope(self, weight: Vector) -> Vector:
        return np.where((weight > self.lower) & (weight < self.upper), weight, _FLAT) if self.is_bounded else weight

    def integral(self, index: Vector, weight: Vector) -> Vector:
        return np.asarray(weight * (index - np.log(weight) + 1)) if self.is_bounded else weight


class Linear(Link):
    """Regression calibration, clipped at the bounds."""

    def weight(self, index: Vector) -> Vector:
        return (1 + index).clip(self.lower, self.upper)

    def slope(self, weight: Vector) -> Vector:
        return np.where((weight > self.lower) & (weight < self.upper), 1.0, _FLAT)

    def integral(self, index: Vector, weight: Vector) -> Vector:
        return weight * index - (weight - 1) ** 2 / 2


class Logistic(Link):
    """An S-curve that nears the bounds without touching them."""

    @property
    def _steepness(self) -> float:
        return (self.upper - self.lower) / ((self.upper - 1) * (1 - self.lower))

    def _logit(self, index: Vector) -> Vector:
        return np.asarray(self._steepness * index + np.log((1 - self.lower) / (self.upper - 1)))

    def weight(self, index: Vector) -> Vector:
        return np.asarray(self.lower + (self.upper - self.lower) * expit(self._logit(index)))

    def slope(self, weight: Vector) -> Vector:
        return self._steepness * (weight - self.lower) * (self.upper - weight) / (self.upper - self.lower)

    def integral(self, index: Vector, weight: Vector) -> Vector:
        rise = (self.upper - self.lower) / self._steepness
        return np.asarray(self.lower * index + rise * np.logaddexp(0, self._logit(index)))


LINKS: dict[str, type[Link]] = {"exponential": Exponential, "linear": Linear, "logistic": Logistic}
