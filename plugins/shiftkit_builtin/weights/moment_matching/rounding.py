"""Figures that follow from each other, and so cannot all be met once they are rounded.

The means of the regions and their shares give the overall mean, and the shares of states give those of regions.
"""

import numpy as np

from shiftkit.plugin import Vector
from shiftkit_builtin.weights.moment_matching import diagnosis, sizes
from shiftkit_builtin.weights.moment_matching.calibration import TOLERANCE, Calibration
from shiftkit_builtin.weights.moment_matching.groups import Groups
from shiftkit_builtin.weights.moment_matching.links import Link

_ROUNDING = 0.01  # In standard deviations: half a point on a share of 50%, as in a table of whole percents.
_FLAT = 1e-12  # The variance of a sum of standardised functions that is constant, but for the rounding in sums.


def fit_but_for_rounding(calibration: Calibration, groups: Groups, link: Link) -> sizes.Fit | None:
    """The nearest fit, if the figures contradict each other by no more than rounding and nothing else is missed."""
    contradiction = np.abs(_unavoidable_misses(calibration)).max()
    if not TOLERANCE / 10 < contradiction <= _ROUNDING or diagnosis.lone_fault(calibration.matrices):
        return None
    fit = sizes.nearest(calibration, groups, link)
    misses = calibration.misses_at(fit.importance) / calibration.scale
    return fit if (np.abs(misses) <= _ROUNDING).all() else None


def _unavoidable_misses(calibration: Calibration) -> Vector:
    """The least misses of any weights, even negative ones: those in the directions in which all rows are alike."""
    scale = calibration.scale
    gram = calibration.matrices.sum(lambda matrix: matrix.gram(matrix.weights)) / np.outer(scale, scale)
    means = gram[0, 1:] / gram[0, 0]
    variances, directions = np.linalg.eigh(gram[1:, 1:] / gram[0, 0] - np.outer(means, means))
    flat = directions[:, variances < _FLAT]
    return np.asarray(flat @ (flat.T @ means))
