"""The terms of a multilevel model, in batches whose coefficients share a variance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.plugin import Array, Matrix, Vector, random_positions

SLOPE_SCALE = 0.3
CURVE_SCALE = 0.04
LEVEL_SCALE = 0.3
"""The prior means of a batch's standard deviation, in the label's standard deviations. They are weak, and were
chosen by trial: `python benchmarks/small_areas.py priors` halves and doubles each."""
_KNOTS = 6  # Harrell (2015, section 2.4.6) finds that 5 or fewer nearly always do; the penalty makes one more harmless.
_MOST_CURVES = 30  # A bound on cost, which grows with the square of the terms.
_PLACED_ROWS = 5000  # They place a knot to within 1% of the rows.


@dataclass(eq=False)
class Curve:
    """What a natural cubic spline adds to a straight line in one number. It has a variance of 1 in all."""

    position: int
    knots: Vector
    transform: Matrix
    """From the constant, the line and the cubic at each knot to uncorrelated terms, scaled by their smoothness."""

    @classmethod
    def of(cls, position: int, values: Vector) -> "Curve | None":
        knots = np.unique(np.quantile(values, np.linspace(0.02, 0.98, _KNOTS), method="nearest"))
        if len(knots) < 3:
            return None
        # Coefficients of the cubics that sum to 0, also times the knots, make the spline straight beyond its ends.
        natural = np.linalg.svd(np.vander(knots, 2))[0][:, 2:]
        roughness, axes = np.linalg.eigh(natural.T @ np.abs(knots[:, None] - knots) ** 3 @ natural)
        cubics = natural @ axes / np.sqrt(roughness.clip(1e-12 * roughness.max()))
        raw = _raw_terms(values, knots)
        straight = np.linalg.lstsq(raw[:, :2], raw[:, 2:] @ cubics)[0]
        transform = np.vstack([-straight, cubics])
        return cls(position, knots, transform / np.sqrt((raw @ transform).var(axis=0).sum()))

    def __call__(self, numbers: Matrix) -> Matrix:
        return np.asarray(_raw_terms(numbers[:, self.position], self.knots) @ self.transform)


def _raw_terms(values: Vector, knots: Vector) -> Matrix:
    distances = np.abs(values[:, None] - knots)
    return np.column_stack([np.ones(len(values)), values, distances * distances * distances])


@dataclass
class Design:
    """The terms at some rows: dense ones first, and then a 0/1 column for each level of each category."""

    dense: Matrix
    levels: Any
    """A CSR array."""
    unknown: Array
    """By row and category, whether the row has none of its levels."""

    def __matmul__(self, coefficients: Array) -> Array:
        width = self.dense.shape[1]
        return np.asarray(self.dense @ coefficients[:width] + self.levels @ coefficients[width:])

    def sums(self, values: Vector) -> Vector:
        """Each term's sum of products with the values."""
        return np.concatenate([values @ self.dense, self.levels.T @ values])

    def take(self, which: Array | slice) -> "Design":
        return Design(self.dense[which], self.levels[which], self.unknown[which])


@dataclass(eq=False)
class Terms:
    """An intercept; a slope and a curve for each number; and an effect for each level of each category."""

    numbers: list[Any]
    centres: Vector
    scales: Vector
    curves: list[Curve]
    categories: list[Any]
    """The one with the most levels comes last."""
    levels: list[Array]
    level_scales: list[Vector]
    """For each category, each level's standard deviation as a multiple of the batch's."""

    @classmethod
    def of(cls, X: pd.DataFrame, level_scales: Mapping[Any, Vector], *, curves: bool) -> "Terms":
        categories = [name for name in X.columns if isinstance(X[name].dtype, pd.CategoricalDtype)]
        categories.sort(key=lambda name: len(X[name].cat.categories))
        numbers = [name for name in X.columns if name not in categories]
        values = X[numbers].to_numpy(np.float64)
        centres = values.mean(axis=0)
        spreads = values.std(axis=0)
        scales = np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf)
        some = (values[random_positions(len(X), _PLACED_ROWS)] - centres) / scales
        found = [Curve.of(position, column) for position, column in enumerate(some.T)] if curves else []
        return cls(
            numbers=numbers,
            centres=centres,
            scales=scales,
            curves=[curve for curve in found if curve][:_MOST_CURVES],
            categories=categories,
            levels=[X[name].cat.categories.to_numpy() for name in categories],
            level_scales=[level_scales.get(name, np.ones(len(X[name].cat.categories))) for name in categories],
        )

    @cached_property
    def sizes(self) -> Array:
        """The number of terms in each batch. The intercept is in none."""
        curves = [curve.transform.shape[1] for curve in self.curves]
        return np.array([1] * len(self.numbers) + curves + [len(levels) for levels in self.levels], np.intp)

    @cached_property
    def prior_scales(self) -> Vector:
        counts = [len(self.numbers), len(self.curves), len(self.categories)]
        return np.repeat([SLOPE_SCALE, CURVE_SCALE, LEVEL_SCALE], counts)

    @cached_property
    def relative_sds(self) -> Vector:
        """Of each term but the intercept, as a multiple of its batch's."""
        n_dense = self.sizes[: len(self.numbers) + len(self.curves)].sum()
        return np.concatenate([np.ones(n_dense), *self.level_scales])

    def batch_of(self, category: Any) -> int:
        return len(self.numbers) + len(self.curves) + self.categories.index(category)

    def span(self, batch: int) -> slice:
        """Where a batch stands among all terms."""
        start = 1 + int(self.sizes[:batch].sum())
        return slice(start, start + int(self.sizes[batch]))

    def design(self, X: pd.DataFrame) -> Design:
        numbers = (X[self.numbers].to_numpy(np.float64) - self.centres) / self.scales
        dense = np.column_stack([np.ones(len(X)), numbers, *(curve(numbers) for curve in self.curves)])
        codes = np.empty((len(X), len(self.categories)), np.intp)
        for at, (name, levels) in enumerate(zip(self.categories, self.levels, strict=True)):
            column = X[name].astype("category").cat
            codes[:, at] = np.append(pd.Index(levels).get_indexer(column.categories), -1)[column.codes]
        known = codes >= 0
        starts = np.cumsum([0, *map(len, self.levels)])
        row_starts = np.append(0, known.sum(axis=1).cumsum())
        marks = (np.ones(known.sum()), (codes + starts[:-1])[known], row_starts)
        return Design(dense, sparse.csr_array(marks, shape=(len(X), starts[-1])), ~known)
