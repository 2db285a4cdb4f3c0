"""The doubly robust mean."""

from shiftkit.arrays import Array, Vector
from shiftkit.evaluation.intervals import Linearised
from shiftkit.evaluation.means import weighted_mean
from shiftkit.weights import Weights


def doubly_robust_mean(found: Weights, values: Vector, clusters: Array | None) -> Linearised:
    return weighted_mean(found, values)
