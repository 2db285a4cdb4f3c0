"""What strata, clusters and a finite population do to a variance and to its degrees of freedom.

The first stage is taken as drawn with replacement, but for the finite population correction (Lumley 2010, Complex
Surveys). A stratum of one unit is measured from the mean of all units, which errs on the high side. A unit of no
weight scores 0 and stays in the design, as a subgroup's absent units do.
"""

from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.sampling import Sampling
from shiftkit.variance.matrices import adder


def stratum_factors(sampling: Sampling) -> Vector:
    """What each stratum's sum of squared deviations is multiplied by. A table of counts is exact."""
    if sampling.counts is not None:
        return np.zeros(len(sampling.sizes))
    return np.asarray(sampling.undrawn * sampling.sizes / (sampling.sizes - 1).clip(1))


def stratum_centres(sampling: Sampling, sums: Array) -> Array:
    """What a unit's totals are measured from, given their sums in each stratum (strata × columns)."""
    sizes = sampling.sizes
    centres = sums / sizes.clip(1)[:, None]
    centres[sizes == 1] = sums.sum(axis=0) / sizes.sum()
    return np.asarray(centres)


def deviations(sampling: Sampling, scores: Array) -> Array:
    """One term a unit, whose squares add up to the variance of the sum of the scores: a vector, or columns.

    `covariance.py` has the same sum of squares multiplied out, for scores that come block by block.
    """
    design = sampling.unweighted
    strata = design.unit_strata
    totals = design.totals(scores).reshape(design.n_units, -1)
    centres = stratum_centres(sampling, adder(strata, len(sampling.sizes)) @ totals)
    result = (totals - centres[strata]) * np.sqrt(stratum_factors(sampling))[strata, None]
    return np.asarray(result.reshape(design.n_units, *scores.shape[1:]))


def variance_of_sum(sampling: Sampling, scores: Array) -> Any:
    """The variance of the sum of the scores, or of each of their columns."""
    return (deviations(sampling, scores) ** 2).sum(axis=0)


def degrees_of_freedom(sampling: Sampling, units: Array) -> Vector:
    """Of figures that rest on so many units of each stratum (figures × strata): their units less their strata.

    A stratum that was drawn whole adds none. One that has a single unit in all is not centred, and so costs none.
    """
    centred = (units > 0) & (sampling.sizes > 1)
    by_stratum = (units - centred) * (sampling.undrawn > 0)
    return np.asarray(np.minimum(by_stratum.sum(axis=1), units.sum(axis=1) - 1), np.float64)


def independent_units(sampling: Sampling, units: Array) -> Vector:
    """How many of those units can differ from the rest. With none, a figure cannot show its own variance."""
    free = (sampling.sizes - (sampling.sizes > 1)) * (sampling.undrawn > 0)
    return np.asarray(np.minimum(np.minimum(units, free).sum(axis=1), units.sum(axis=1) - 1), np.float64)
