"""What weights add up to, when they are used for totals."""

import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from shiftkit.base.errors import ShiftkitError
from shiftkit.variance.engine import Scale

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights


@dataclass(frozen=True)
class Population:
    size: float
    scale: Scale
    origin: str
    """In words. Empty if nothing shows the size, which is then that of the source."""

    @classmethod
    def of(cls, weights: "Weights", given: float | None = None) -> "Population":
        whole = cls._whole(weights, given)
        groups = weights.procedure.groups
        if groups is None or not whole.origin:
            return whole
        return replace(whole, origin=f'{whole.origin}, shared among the groups of "{groups.column}" by their weights')

    @classmethod
    def _whole(cls, weights: "Weights", given: float | None) -> "Population":
        if given is not None:
            if not (isinstance(given, numbers.Real) and 0 < given < np.inf):
                raise ShiftkitError("Give the size of the population as a number above 0.")
            return cls(float(given), "known", "as given")
        if weights.target.population is not None:
            return cls(weights.target.population, "known", weights.target.population_origin)
        of_source = cls._of_source(weights)
        # Weights of mean 1 say nothing of the population.
        if not np.isclose(of_source.size, len(weights.shift.source), rtol=0.01):
            return of_source
        target = weights.target.rows
        if target and target.sampling.counts is None and not np.isclose(target.sampling.scale, 1, rtol=0.01):
            return cls(len(target) * target.sampling.scale, "known", "the sum of the target's weights")
        return replace(of_source, origin="")

    @classmethod
    def _of_source(cls, weights: "Weights") -> "Population":
        size = len(weights.shift.source) * weights.shift.source.sampling.scale
        if weights.target.shows_target:
            return cls(size, "design", "the sum of the design weights")
        return cls(size / weights.function.scale, "own", "the sum of the weights")
