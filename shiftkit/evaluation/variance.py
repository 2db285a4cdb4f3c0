"""The error of a weighted mean, allowing for how the rows were drawn and how the weights were found."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from shiftkit.arrays import Vector, deal_folds, effective_size
from shiftkit.data.rows import Rows
from shiftkit.errors import collecting
from shiftkit.evaluation.doubly_robust import doubly_robust_mean, ridge
from shiftkit.evaluation.intervals import Linearised, Noise
from shiftkit.importance import fit_importance
from shiftkit.moments.design import Design
from shiftkit.weights import Weights

_JACKKNIFE_GROUPS = 20
"""Each costs a fit of the weights, and 19 degrees of freedom widen a 95% interval by only 7%."""
_NEARLY_EVEN = 0.9
"""Effective size over rows, from which calibration counts as a small correction: weights within a third of 1."""


def weighted_mean(found: Weights, values: Vector) -> Linearised:
    """The weighted mean. Whatever the weights were fitted to explain is taken out of its error."""
    source, shares = found.shift.source, found.values / found.values.sum()
    mean = float(shares @ values)
    if found.shift.kind == "sample" and not found.depends_on_label:
        robust = doubly_robust_mean(found, values, [ridge])
        return replace(robust, value=mean, bias=mean - robust.value)
    residuals = values - mean
    if found.shift.kind == "moments":
        residuals = _unexplained(found, residuals)
    return Linearised(mean, [Noise.of(source.sampling, shares, residuals)])


def is_calibrated(found: Weights) -> bool:
    return found.shift.kind == "moments" and bool(found.balance["gap_after"].abs().max() < 1e-6)


def _products(design: Design, weighted_values: Vector) -> Vector:
    return design.sums(design.of_cells(weighted_values))


def _unexplained(found: Weights, values: Vector) -> Vector:
    """Centred values, less the part that is cancelled when the weights are fitted to the figures."""
    designs, source = found.shift.designs, found.shift.source
    tangents = found.function.estimator.tangents(source)
    if tangents is None and not is_calibrated(found):
        return values
    weights = source.weights / len(source)
    scale = np.sqrt(
        designs.sum(lambda design: design.squares(design.weights) / design.bases(design.weights).clip(1e-300))
    )
    scale[scale == 0] = 1.0
    if tangents is None:
        # R's survey regresses with the design weights (Deville and Särndal 1992), which is right for weights near 1.
        # For others the link's slope belongs in the regression too (D'Arrigo and Skinner 2010).
        if found.shifted and effective_size(found.source_importance) < _NEARLY_EVEN * len(source):
            weights = weights * found.function.estimator.slopes(found.source_importance)
        gram = designs.sum_with(weights, lambda design, part: design.gram(design.of_cells(part)))
        system, right = gram / np.outer(scale, scale), designs.sum_with(weights * values, _products) / scale
    else:
        # The link's tangents are the instruments of the regression (Kott 2006), once rescaling is taken out of them.
        size = np.sqrt(weights @ tangents**2).clip(1e-300)
        moves = (tangents - np.outer(found.source_importance, weights @ tangents)).T * weights / size[:, None]
        system, right = np.array([designs.sum_with(move, _products) for move in moves]) / scale, moves @ values
    slopes = np.linalg.lstsq(system, right, rcond=1e-11)[0] / scale
    return values - designs.map(lambda design: design.times(slopes))


def jackknifed_mean(found: Weights, values: Vector) -> Linearised:
    """The weighted mean, with the weights fitted anew as each group of units is left out (Kott 2001)."""
    shift = found.shift
    sides = shift.source, shift.target
    n_groups = max(min(_JACKKNIFE_GROUPS, *(side.sampling.n_units for side in sides)), 2)

    def groups(rows: Rows) -> Vector:
        return deal_folds(len(rows), n_groups, shift.seed, rows.sampling.strata, clusters=rows.sampling.units)

    means, dealt = np.empty(n_groups), [groups(side) for side in sides]
    for number in range(n_groups):
        source, target = (side.take(np.flatnonzero(group != number)) for side, group in zip(sides, dealt, strict=True))
        with collecting(quiet=True):
            _, importance = fit_importance(clone(found.function.estimator), replace(shift, source=source, known=target))
        means[number] = np.average(values[dealt[0] != number], weights=importance * source.weights)
    return Linearised(
        float(np.average(values, weights=found.values)), [Noise(float(means.var()) * (n_groups - 1), n_groups - 1)]
    )
