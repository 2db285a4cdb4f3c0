"""How rows were drawn: design weights, strata, clusters and a finite population."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.spilled import by_code, rows_by_code, runs, taken


@dataclass(frozen=True, eq=False)
class Sampling:
    """Design weights, strata, clusters and a finite population. Each is one value a row, or None.

    A unit is a cluster, or else a row. One whose design weights are all zero shows nothing, and is not among `units`.
    It was drawn all the same, and so counts in `sizes`.
    """

    n_rows: int
    weights: Vector | None = None
    """Design weights, of mean 1."""
    strata: Array | None = None
    clusters: Array | None = None
    """Codes that no two strata share."""
    fractions: Vector | None = None
    """The part of the units of the row's stratum that was drawn."""
    counts: Vector | None = None
    """How many identical people a row of a table of cells stands for."""
    scale: float = 1.0
    """The mean of the design weights as they were given."""
    beside: Mapping[str, Any] | None = None
    """Further values of each row, which go with it into its block."""

    def take(self, which: Array | slice) -> "Sampling":
        """Some of the rows. Their weights keep their scale."""
        names = ("weights", "strata", "clusters", "fractions", "counts")
        parts: dict[str, Any] = {name: taken(row, which) for name in names if (row := getattr(self, name)) is not None}
        if self.beside:
            parts["beside"] = {name: taken(values, which) for name, values in self.beside.items()}
        if isinstance(which, slice):
            return replace(self, n_rows=len(range(self.n_rows)[which]), **parts)
        return replace(self, n_rows=int(which.sum()) if which.dtype == bool else len(which), **parts)

    @cached_property
    def units(self) -> Array:
        """The number of each row's unit, or -1 if the unit has no weight."""
        codes = np.arange(self.n_rows) if self.clusters is None else pd.factorize(self.clusters)[0]
        if self.weights is None or self.weights.all():
            return codes
        counts = np.bincount(codes, self.weights) > 0
        return np.asarray(np.where(counts, counts.cumsum() - 1, -1)[codes])

    @cached_property
    def n_units(self) -> int:
        return int(self.drawn.sum())

    @cached_property
    def effective_size(self) -> float:
        """Kish's, of the design weights."""
        if (weights := self.weights) is None:
            return self.n_rows
        total, squares = np.sum([(weights[run].sum(), weights[run] @ weights[run]) for run in runs(weights)], axis=0)
        return float(total**2 / squares)

    def of_units(self, of_rows: Array) -> Array:
        """A value that the rows of a unit share, for each unit."""
        result = np.empty(self.n_units + 1, of_rows.dtype)
        result[self.units] = of_rows
        return result[:-1]

    @cached_property
    def unit_strata(self) -> Array:
        """The code of each unit's stratum."""
        return np.zeros(self.n_units, np.intp) if self.strata is None else self.of_units(self.strata)

    @cached_property
    def drawn(self) -> Array:
        """The units with any weight in each stratum, by its code. Counting them takes no further number a row."""
        n_strata = 1 if self.strata is None else len(by_code(self.strata, None))
        if self.clusters is not None:
            counts = rows_by_code(self.clusters, len(self.cluster_strata), self.weights) > 0
            return np.bincount(self.cluster_strata[counts], minlength=n_strata)
        if self.strata is not None:
            return rows_by_code(self.strata, n_strata, self.weights)
        if (weights := self.weights) is None:
            return np.array([self.n_rows])
        return np.array([sum(np.count_nonzero(weights[run]) for run in runs(weights))])

    @cached_property
    def sizes(self) -> Array:
        """The units in each stratum, with or without weight; or the people in a table of cells."""
        return self.unweighted.drawn if self.counts is None else np.array([self.counts.sum()])

    @cached_property
    def unweighted(self) -> "Sampling":
        """The same design, in which every unit counts."""
        return self if self.weights is None else replace(self, weights=None)

    @cached_property
    def undrawn(self) -> Vector:
        """The part of each stratum that was not drawn: the finite population correction."""
        if self.fractions is None:
            return np.ones(len(self.drawn))
        return 1 - (self.fractions[:1] if self.strata is None else by_code(self.strata, self.fractions))

    @cached_property
    def cluster_strata(self) -> Array:
        """The code of the stratum of each cluster, by its own code."""
        return np.zeros(0, np.intp) if self.clusters is None else by_code(self.clusters, self.strata)

    @property
    def degrees_of_freedom(self) -> float:
        """Units with any weight, less strata. A stratum that was drawn whole adds none, and a lone unit costs none."""
        units = self.drawn if self.counts is None else self.sizes
        return max(float((units - (units > 1)) @ (self.undrawn > 0)), 1.0)

    def totals(self, scores: Array) -> Array:
        """Scores added up by unit. They are a vector, or a matrix with a column for each statistic."""
        if self.clusters is None and self.n_units == self.n_rows:
            return scores
        return _sums(self.units + 1, scores, self.n_units + 1)[1:]


def _sums(codes: Array, values: Array, size: int) -> Array:
    if values.ndim == 1:
        return np.asarray(np.bincount(codes, values, size), np.float64)
    return np.array([np.bincount(codes, column, size) for column in values.T]).reshape(-1, size).T
