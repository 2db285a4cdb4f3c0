"""Energy balancing, in time and memory linear in the rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from shiftkit.plugin import Array, Matrix, Range, Rows, Shift, Vector, WeightEstimator
from shiftkit_builtin.weights.kernels import inverse_root, squared_distances
from shiftkit_builtin.weights.kmm import match_means
from shiftkit_builtin.weights.moment_matching.links import Linear

_FITTED_ROWS = 30_000  # With 400 centres, 100 MB a side.
_CHUNK_ROWS = 1024  # Their distances stay in the processor's cache.


@dataclass
class Energy(WeightEstimator):
    """Weights of least energy distance, 2·E‖s − t‖ − E‖s − s′‖ − E‖t − t′‖, from weighted source s to target t.

    There is no model and no width to choose. That distance is the one between the two sides' means in the space of
    the kernel −‖x − x′‖. The kernel is approximated on `centers` rows (Nyström), so that new rows can be weighed;
    if those are all the rows, the paper's quadratic programme is solved exactly. `penalty` is the cost of uneven
    weights, as a multiple of the distance that sampling alone leaves; near 0, only the distance counts. It is
    fitted on at most 30,000 rows a side.

    Reference: Huling and Mak (2024), Energy balancing of covariate distributions.
    """

    centers: Annotated[int, Range(2, 4000)] = 400
    penalty: Annotated[float, Range(above=0)] = 1.0

    def fit(self, shift: Shift) -> None:
        few = shift.sample(self.centers // 2)
        small = shift.sample(_FITTED_ROWS)
        self.centres_ = np.vstack([few.source.X, few.target.X])
        distances = np.sqrt(squared_distances(self.centres_, self.centres_))
        # Centred on both sides, the negative of a matrix of distances is one of inner products.
        means = distances.mean(axis=0)
        products = means + means[:, None] - means.mean() - distances
        whitening = inverse_root(products) / np.sqrt(means.mean() or 1)
        source, target = (self._combine(rows.X, whitening) for rows in (small.source, small.target))
        goals = np.average(target, axis=0, weights=small.target.weights)
        self.upper_ = shift.trim
        self.intercept_, slopes = match_means(small, source - goals, 0 * goals, self._link, self.penalty)
        self.intercept_ -= float(goals @ slopes)
        self.alpha_ = whitening @ slopes

    def importance(self, rows: Rows) -> Vector:
        return self._link.weight(self.intercept_ + self._combine(rows.X, self.alpha_))

    @property
    def _link(self) -> Linear:
        return Linear(0.0, self.upper_ or np.inf)

    def _combine(self, X: Matrix, coefficients: Array) -> Array:
        chunks = np.split(X, range(_CHUNK_ROWS, len(X), _CHUNK_ROWS))
        return np.concatenate([np.sqrt(squared_distances(chunk, self.centres_)) @ coefficients for chunk in chunks])
