from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.spatial import KDTree

from shiftkit.plugin import Range, Rows, Shift, Vector, WeightEstimator


@dataclass
class NearestNeighbour(WeightEstimator):
    """The number of target rows in a source row's Voronoi cell, plus `smoothing`.

    Reference: Loog (2012), Nearest neighbor-based importance weighting.
    """

    smoothing: Annotated[float, Range(least=0)] = 1.0

    def fit(self, shift: Shift) -> None:
        tree = KDTree(np.unique(shift.source.X[shift.source.weights > 0], axis=0))
        source, target = (np.bincount(tree.query(r.X)[1], r.weights, tree.n) for r in (shift.source, shift.target))
        self.points_, self.counts_ = tree.data, target / source + self.smoothing

    def importance(self, rows: Rows) -> Vector:
        return np.asarray(self.counts_[KDTree(self.points_).query(rows.X)[1]])
