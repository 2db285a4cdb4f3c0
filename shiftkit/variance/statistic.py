"""What the engine is asked for: figures that are smooth functions of weighted sums of scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.rows import Rows
from shiftkit.variance.blocks import carried
from shiftkit.variance.matrices import AnyMatrix, scaled
from shiftkit.variance.scores import Scores

Kind: TypeAlias = Literal["amount", "coefficient", "proportion", "count"]
"""What a figure is, which decides its interval. See `Inference.interval`."""


@dataclass(frozen=True)
class Sums:
    """Of one statistic's scores over all rows, under the final weights."""

    weighted: Vector
    """Of each column."""
    products: AnyMatrix
    """Of the product of each two columns."""
    rows: Vector
    """For each base: its rows that have any weight."""
    weight: Vector
    """For each base: the sum of its weights."""
    squared_weights: Vector

    @classmethod
    def of_block(cls, scores: Scores, bases: AnyMatrix, weights: Vector) -> "Sums":
        members = Scores(scores.codes, scores.width, scores.values[:1])
        bases = bases[: scores.width]
        weighted = scores.sums(weights)
        return cls(
            weighted=weighted,
            products=scores.products(weights),
            rows=members.sums((weights > 0).astype(np.float64)) @ bases,
            weight=weighted[: scores.width] @ bases,
            squared_weights=members.sums(weights**2) @ bases,
        )

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: own + getattr(other, name) for name, own in vars(self).items()})

    @property
    def effective_rows(self) -> Vector:
        """Kish's effective sample size of each base."""
        return np.asarray(self.weight**2 / self.squared_weights.clip(1e-300))


class Statistic(ABC):
    """Some figures of the same rows. Say what each row scores and what the sums give, and the engine does the rest."""

    bases: AnyMatrix
    """Columns × bases. A base is the rows behind a figure, such as a group's who answered: it adds up their columns.

    Only the columns of the first of the scores' values count, and those must be 0 or 1.
    """
    base_of_figure: Array
    unit: float | None = None
    """For totals: how many of the population a weight of 1 stands for. Other figures ignore the weights' scale."""
    refit: Callable[[Rows], Vector] | None = None
    """For figures that the sums give only near the estimate: their values, from rows with a replicate's weights."""

    @abstractmethod
    def scores(self, block: Rows) -> Scores:
        """For a block of rows."""

    @abstractmethod
    def values(self, sums: Array) -> Array:
        """The figures, from the weighted sums or from a row of them for each replicate. NaN where there is none."""

    @abstractmethod
    def derivatives(self, sums: Vector) -> AnyMatrix:
        """Columns × figures: each figure's derivative by each sum."""

    def kind(self, sums: Sums) -> Kind:
        return "amount"


class Ratios(Statistic):
    """Each figure is one combination of the sums over another, as means, shares and ratios are."""

    numerators: AnyMatrix
    denominators: AnyMatrix
    """Both are columns × figures. A total has no denominator, and is its numerator times `unit`."""

    def values(self, sums: Array) -> Array:
        if self.unit is not None:
            return np.asarray(sums @ self.numerators * self.unit)
        denominators = sums @ self.denominators
        return np.asarray(sums @ self.numerators / np.where(denominators == 0, np.nan, denominators))

    def derivatives(self, sums: Vector) -> AnyMatrix:
        if self.unit is not None:
            return self.numerators * self.unit
        denominators = sums @ self.denominators
        centred = self.numerators.T - scaled(self.denominators.T, np.nan_to_num(self.values(sums)))
        return scaled(centred, 1 / np.where(denominators == 0, np.inf, denominators)).T


class Means(Ratios):
    """The mean of each column of some values that the rows carry. A row with a missing value counts for none."""

    def __init__(self, name: str, pivots: Vector, kind: Kind = "amount", least_influence: float | None = None) -> None:
        """Sums are taken about `pivots`, usual values, to keep their digits.

        With `least_influence`, the base is only the rows whose values are further than that from them.
        """
        self._name = name
        self._pivots = pivots
        self._kind = kind
        self._least_influence = least_influence
        count = len(pivots)
        self.bases = np.eye(2 + count, 1)
        self.base_of_figure = np.zeros(count, np.intp)
        self.numerators = np.vstack([np.zeros(count), pivots, np.eye(count)])
        self.denominators = np.vstack([np.zeros(count), np.ones(count), np.zeros((count, count))])

    def scores(self, block: Rows) -> Scores:
        """The base, ones, and the values."""
        values = carried(block, self._name).reshape(len(block), -1) - self._pivots
        missing = np.asarray(np.isnan(values).any(axis=1))
        values[missing] = 0
        base = None
        if self._least_influence is not None:
            base = np.asarray((np.abs(values) > self._least_influence).any(axis=1), np.float64)
        return Scores(missing.astype(np.intp), 1, [base, None, *values.T])

    def kind(self, sums: Sums) -> Kind:
        return self._kind
