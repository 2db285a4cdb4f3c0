"""The target's mean of a per-row value, allowing for how the weights were found."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from shiftkit.arrays import Array, Vector, deal_clusters, deal_folds
from shiftkit.errors import collecting
from shiftkit.evaluation.intervals import Linearised
from shiftkit.importance import fit_importance
from shiftkit.moments.design import Design
from shiftkit.weights import Weights

_JACKKNIFE_GROUPS = 20


def weighted_mean(found: Weights, values: Vector) -> Linearised:
    """The weighted mean. Calibration takes out of its error whatever the figures explain."""
    shares = found.values / found.values.sum()
    mean = float(shares @ values)
    residuals = values - mean
    if is_calibrated(found):
        residuals = _unexplained(found, residuals)
    return Linearised.of_mean(mean, shares, residuals)


def is_calibrated(found: Weights) -> bool:
    return found.shift.kind == "moments" and bool(found.balance["gap_after"].abs().max() < 1e-6)


def _unexplained(found: Weights, values: Vector) -> Vector:
    """Residuals of a design-weighted regression on the moment functions (Deville and Särndal, 1992)."""
    designs, source = found.shift.designs, found.shift.source

    def products(design: Design, weighted_values: Vector) -> Vector:
        return design.sums(design.of_cells(weighted_values))

    gram = designs.sum(lambda design: design.gram(design.weights))
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    right = designs.sum_with(source.weights * values / len(values), products)
    slopes = np.linalg.lstsq(gram / np.outer(scale, scale), right / scale, rcond=1e-11)[0] / scale
    return values - designs.map(lambda design: design.times(slopes))


def jackknifed_mean(found: Weights, values: Vector, clusters: Array | None) -> Linearised:
    """The weighted mean, with the weights fitted anew as each of 20 groups of rows is left out."""
    shift = found.shift
    units = np.arange(len(values)) if clusters is None else clusters
    n_groups = min(_JACKKNIFE_GROUPS, int(units.max()) + 1)
    group = deal_clusters(units, n_groups, shift.seed)
    target_group = deal_folds(len(shift.target), n_groups, shift.seed)
    means = np.empty(n_groups)
    for number in range(n_groups):
        kept = np.flatnonzero(group != number)
        source, target = shift.source.take(kept), shift.target.take(np.flatnonzero(target_group != number))
        with collecting(quiet=True):
            _, importance = fit_importance(clone(found.function.estimator), replace(shift, source=source, known=target))
        means[number] = np.average(values[kept], weights=importance * source.weights)
    terms = (means.mean() - means) * (n_groups - 1) / n_groups
    return Linearised(float(np.average(values, weights=found.values)), terms)
