"""Many figures with their errors, and the error of any combination of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.grouped import AnyMatrix, dense, scaled
from shiftkit.targets.intervals import Linearised, Noise
from shiftkit.targets.linearisation import Linearisation

_AT_ONCE = 200  # Figures. Each takes one number a stratum and one a column, so this bounds memory.


class Replicated(NamedTuple):
    values: Matrix
    """Replicates × figures, with NaN where a replicate has no rows for a figure."""
    scales: Vector
    covers_target: bool

    def variances(self, combinations: AnyMatrix) -> Vector:
        """About the mean of the replicates, as in R's survey. Those without a value count as the others do."""
        values = (combinations.T @ self.values.T).T
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        squares = known * (values - values.sum(axis=0) / known.sum(axis=0).clip(1)) ** 2
        squares[squares < (1e-12 * values) ** 2] = 0  # Rounding.
        return np.asarray(self.scales @ squares * self.scales.sum() / (self.scales @ known).clip(1e-300))


@dataclass(frozen=True)
class Figures:
    """Each field but the first two has one entry, or one column, a figure."""

    linearisation: Linearisation
    replicated: Replicated | None
    values: Vector
    slopes: AnyMatrix
    sums: Vector
    """As `Linearisation.errors` takes them."""
    bases: Array
    """Which of the panel's bases a figure rests on."""
    independent: Vector
    """The variance if the rows were independent. It is a floor where clusters cannot show their noise."""

    @cached_property
    def freedom(self) -> tuple[Vector, Array]:
        """The degrees of freedom, and whether none were left to show the noise."""
        covariance = self.linearisation.covariance
        sampling, carriers = covariance.sampling, dense(covariance.carriers).T
        freedom = sampling.freedom_among(carriers) - self.linearisation.adjustment.constraints
        unseen = (freedom < 1) & (carriers @ sampling.undrawn > 0)
        most = np.inf if self.replicated is None else len(self.replicated.scales) - 1
        return freedom.clip(1, most)[self.bases], unseen[self.bases]

    def each(self) -> list[Linearised]:
        identity, (freedom, unseen) = sparse.eye_array(len(self.values), format="csc"), self.freedom
        floors, spans = np.where(unseen, self.independent, 0), range(0, len(self.values), _AT_ONCE)
        parts = (slice(start, start + _AT_ONCE) for start in spans)
        return [each for part in parts for each in self._combined(identity[:, part], freedom[part], floors[part])]

    def difference(self, first: int, second: int) -> Linearised:
        """Its degrees of freedom are Welch's, and at most those of the whole sample."""
        pair, (freedom, unseen) = [first, second], self.freedom
        columns = sparse.eye_array(len(self.values), format="csc")[:, pair]
        floors = np.where(unseen, self.independent, 0)[pair]
        own = np.array([each.noises[0].variance for each in self._combined(columns, freedom[pair], floors)])
        welch = own.sum() ** 2 / (own**2 / freedom[pair]).sum() if own.sum() > 0 else np.inf
        combination, floor = sparse.csc_array(columns @ np.array([[1.0], [-1.0]])), own.sum() * unseen[pair].any()
        return self._combined(combination, np.array([min(welch, freedom.max())]), np.array([floor]))[0]

    def _combined(self, combinations: AnyMatrix, freedom: Vector, floors: Vector) -> list[Linearised]:
        source, target, bias = self.linearisation.errors(dense(self.slopes @ combinations), self.sums @ combinations)
        if self.replicated is not None:
            source = self.replicated.variances(combinations)
            target = target * (not self.replicated.covers_target)
        goal = self.linearisation.adjustment.goal
        theirs = goal.covariance.sampling.degrees_of_freedom if goal else 1.0
        columns = (combinations.T @ self.values, np.maximum(source, floors), freedom, target, bias)
        return [
            Linearised(value, [Noise(variance, ours), Noise(other, theirs)], off)
            for value, variance, ours, other, off in np.column_stack(columns).tolist()
        ]

    def transformed(self, values: Vector, derivatives: Vector) -> "Figures":
        """Other figures, each of which moves with one of these by its derivative."""
        replicated = self.replicated and self.replicated._replace(values=self.replicated.values * derivatives)
        return replace(
            self,
            replicated=replicated,
            values=values,
            slopes=scaled(self.slopes.T, np.nan_to_num(derivatives)).T,
            independent=self.independent * derivatives**2,
        )
