"""What held-out rows say about mixing the unweighted and the weighted model."""

import numpy as np

from shiftkit.plugin import Array, Training, Vector

_PRIOR = np.array([0.4, 0.35])
_PRIOR_SD = np.array([0.25, 1.0])
"""Of the weighted model's share at average importance, and of its rise with relative importance. Larger shares gain a
little under simulated selection, and hurt more models under real shifts.
benchmarks/learning_constants.py tries others."""


def share_line(relatives: Vector, outputs: list[Array], held: Training) -> Vector:
    """The weighted model's share, as a line in relative importance. `outputs` are the unweighted model's, then its own.

    It is the posterior mean of the line of least weighted squared loss, with the sandwich as its sampling variance.
    """
    errors, moves = ((each - outputs[0]).reshape(len(relatives), -1) for each in (held.truth, outputs[1]))
    agreement = (moves * errors).sum(axis=1)
    distance = (moves**2).sum(axis=1)
    basis = np.column_stack([np.ones(len(relatives)), relatives])
    weights = held.weights
    unit = weights @ distance or 1.0
    curvature = (basis.T * (weights * distance / unit)) @ basis
    scores = held.by_cluster(basis * (weights * (agreement - distance * (basis @ _PRIOR)) / unit)[:, None])
    spread = np.diag(_PRIOR_SD**2) @ curvature
    return np.asarray(_PRIOR + spread @ np.linalg.pinv(curvature @ spread + scores.T @ scores) @ scores.sum(axis=0))


def follows_label(actual: Vector, predicted: Vector, outputs: Array, held: Training) -> bool:
    """Whether what the features leave unexplained of relative importance goes with what they leave of the label."""
    rest = actual - predicted
    errors = (held.truth - outputs).reshape(len(actual), -1)
    centred = held.design_weights * (rest - np.average(rest, weights=held.design_weights))
    products = centred[:, None] * (errors - errors.mean(axis=0))
    sums = np.abs(products.sum(axis=0))
    is_significant = sums > 3.5 * np.sqrt((held.by_cluster(products) ** 2).sum(axis=0))
    return bool((is_significant & (sums > 0.1 * len(rest) * actual.std() * errors.std(axis=0))).any())
