"""The third moments of figures, from sums of the powers of each unit's influence on them.

Only the units in a figure's base count, so that a row costs nothing in the groups that it is not in.
"""

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.sampling import Sampling
from shiftkit.variance.design import stratum_centres, stratum_factors
from shiftkit.variance.matrices import AnyMatrix, adder, dense
from shiftkit.variance.units import Units

_AT_ONCE = 16  # Figures: one banner's groups, as a rule. It bounds the work on a row, and no result hangs on it.
_ROUNDING = 1e-11  # Of a third moment, against the cubes that it is a difference of.


def power_sums(
    units: Units, totals: AnyMatrix, in_base: AnyMatrix, own: AnyMatrix, shared: Matrix, n_strata: int
) -> Array:
    """Powers × strata × figures: the sums of u, u², u³, u²/w and u³/w², for a unit of influence u and weight w.

    `in_base` marks the units of each figure, and `own` and `shared` are the coefficients of its influence.
    """
    weights = dense(units.shared[:, [0]])[:, 0]
    inverse = np.divide(1.0, weights, out=np.zeros(len(weights)), where=weights > 1e-100)
    result = np.zeros((5, n_strata, shared.shape[1]))
    if sparse.issparse(in_base):
        in_base = sparse.csc_array(in_base)
        totals = sparse.csr_array(totals)
    for start in range(0, shared.shape[1], _AT_ONCE):
        figures = slice(start, start + _AT_ONCE)
        marks = in_base[:, figures]
        kept = _marked(marks)
        influence = dense(totals[kept] @ own[:, figures]) + units.shared[kept] @ shared[:, figures]
        influence *= dense(marks[kept])
        squares = influence * influence
        cubes = squares * influence
        plain, once, twice = (adder(units.strata[kept], n_strata, inverse[kept] ** power) for power in range(3))
        result[:, :, figures] = plain @ influence, plain @ squares, plain @ cubes, once @ squares, twice @ cubes
    return result


def _marked(marks: AnyMatrix) -> Array | slice:
    """The rows that have any mark."""
    if sparse.issparse(marks):
        return np.unique(marks.indices)
    has_mark = marks.any(axis=1)
    return slice(None) if has_mark.all() else np.flatnonzero(has_mark)


def third_moments(sampling: Sampling, sums: Array, weight: Vector, cubed_weights: Vector) -> tuple[Vector, Vector]:
    """As weights and residuals were paired in the sample, and over all ways of pairing them.

    `sums` are from `power_sums`. `weight` and `cubed_weights` are sums over each stratum's units.
    """
    first, second, third, second_over_weight, third_over_weight = sums
    factors = stratum_factors(sampling) ** 1.5
    centres = stratum_centres(sampling, first)
    paired = third - 3 * centres * second + 3 * centres**2 * first - sampling.sizes[:, None] * centres**3
    paired[np.abs(paired) < _ROUNDING * np.abs(third)] = 0

    weight = np.where(weight > 0, weight, np.inf)
    mean_residuals = first / weight[:, None]
    of_residuals = third_over_weight - 3 * mean_residuals * second_over_weight + 2 * mean_residuals**2 * first
    pooled = factors @ of_residuals * cubed_weights.sum() / weight[np.isfinite(weight)].sum()
    return factors @ paired, pooled
