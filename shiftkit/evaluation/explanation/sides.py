"""One value for each old row and each new row, and the engine's errors for their means."""

from dataclasses import dataclass, replace

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.sampling import Sampling
from shiftkit.variance.engine import mean_of
from shiftkit.variance.inference import Inference, SamplingError


@dataclass(frozen=True)
class Side:
    """The old rows or the new. A row that has no part in a mean has no weight, and stays in the design."""

    sampling: Sampling
    weights: Vector
    values: Vector

    @property
    def shares(self) -> Vector:
        return np.asarray(self.weights / self.weights.sum())

    @property
    def mean(self) -> float:
        usual = self.values[self.weights.argmax()]  # So that equal values have exactly their own mean.
        return float(usual + self.shares @ (self.values - usual))

    @property
    def spread(self) -> float:
        """The variance among the rows."""
        return float(self.shares @ (self.values - self.mean) ** 2)

    @property
    def influence(self) -> Vector:
        """What each row adds to the error of the mean. Those of two means of the same rows can be subtracted."""
        return np.asarray(self.shares * (self.values - self.mean))

    def only(self, inside: Array) -> "Side":
        return replace(self, weights=self.weights * inside)

    def error(self) -> SamplingError:
        """Of the mean."""
        return mean_of(self.values, self.sampling, self.weights).errors[0]

    def error_of(self, influence: Vector) -> SamplingError:
        """Of a figure on which these rows have this influence."""
        shares = self.shares
        values = np.divide(influence, shares, out=np.zeros(len(shares)), where=shares > 0)
        return replace(self, values=values).error()

    def least_variance(self, other: "Side") -> float:
        """That of the mean, at the two sides' pooled spread. A few rows can miss a tail that the other side shows."""
        return (self.spread + other.spread) / 2 * float(self.shares @ self.shares)


def at_least(error: SamplingError, variance: float) -> SamplingError:
    return replace(error, variance=max(error.variance, variance))


def on_few_units(error: SamplingError, like: SamplingError) -> SamplingError:
    """With no more degrees of freedom than another error has."""
    return replace(error, degrees_of_freedom=min(error.degrees_of_freedom, like.degrees_of_freedom))


def excludes_zero(figure: Inference, level: float) -> bool:
    low, high = figure.interval(level)
    return bool(low > 0 or high < 0)
