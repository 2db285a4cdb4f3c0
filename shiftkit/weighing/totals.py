"""What a summary needs of the weights, added up block by block, so that those of a streamed table are never held."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.rows import Rows
from shiftkit.data.tables import BLOCK_ROWS
from shiftkit.weighing.importance import Importance

HEAVIEST = 10  # As many as a page shows at a glance.
NO_WEIGHT = 1e-6
"""An exponential link meets a share of 0 only in the limit."""


@dataclass(frozen=True)
class Spread:
    """Of one number a row."""

    total: float
    squares: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Vector) -> "Spread":
        return cls(float(values.sum()), float(values @ values), float(values.min()), float(values.max()))

    def __add__(self, other: "Spread") -> "Spread":
        least = min(self.least, other.least)
        most = max(self.most, other.most)
        return Spread(self.total + other.total, self.squares + other.squares, least, most)

    def times(self, scale: float) -> "Spread":
        return Spread(self.total * scale, self.squares * scale**2, self.least * scale, self.most * scale)

    @property
    def effective_size(self) -> float:
        return self.total**2 / self.squares


@dataclass(frozen=True, kw_only=True)
class Totals:
    n_rows: int
    importance: Spread
    weights: Spread
    """With the design weights multiplied in."""
    below_cap: float
    """The sum of the weights of the rows whose importance is not capped."""
    heaviest_positions: Array
    heaviest_weights: Vector

    @classmethod
    def of(cls, importance: Vector, weights: Vector) -> "Totals":
        """Of weights that are held."""
        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(weights), BLOCK_ROWS))
        return _joined(cls._of_block(importance[block], weights[block], np.inf) for block in blocks)

    @classmethod
    def of_function(cls, function: Importance, source: Rows) -> "Totals":
        return _joined(source.each(partial(cls._of_rows, function)))

    @classmethod
    def _of_rows(cls, function: Importance, block: Rows) -> "Totals":
        importance = function(block.table)
        return cls._of_block(importance, importance * block.weights, function.cap)

    @classmethod
    def _of_block(cls, importance: Vector, weights: Vector, cap: float) -> "Totals":
        spread = Spread.of(weights)
        heaviest = _largest(weights)
        return cls(
            n_rows=len(weights),
            importance=Spread.of(importance),
            weights=spread,
            below_cap=spread.total if cap == np.inf else float(weights @ (importance < cap)),
            heaviest_positions=heaviest,
            heaviest_weights=weights[heaviest],
        )

    def __add__(self, later: "Totals") -> "Totals":
        positions = np.r_[self.heaviest_positions, self.n_rows + later.heaviest_positions]
        weights = np.r_[self.heaviest_weights, later.heaviest_weights]
        kept = _largest(weights)
        return Totals(
            n_rows=self.n_rows + later.n_rows,
            importance=self.importance + later.importance,
            weights=self.weights + later.weights,
            below_cap=self.below_cap + later.below_cap,
            heaviest_positions=positions[kept],
            heaviest_weights=weights[kept],
        )

    def times(self, scale: float) -> "Totals":
        return replace(
            self,
            importance=self.importance.times(scale),
            weights=self.weights.times(scale),
            below_cap=self.below_cap * scale,
            heaviest_weights=self.heaviest_weights * scale,
        )

    @property
    def heaviest(self) -> pd.Series:
        return pd.Series(self.heaviest_weights, self.heaviest_positions, name="weight")


def _joined(blocks: Iterable[Totals]) -> Totals:
    return reduce(Totals.__add__, blocks)


def _largest(values: Vector) -> Array:
    """The positions of the largest, in falling order, and the first of those that tie."""
    first = np.sort(values[: 100 * HEAVIEST])
    candidates = np.flatnonzero(values >= first[-min(HEAVIEST, len(first))])  # Only few rows are then sorted.
    return candidates[np.argsort(-values[candidates], kind="stable")[:HEAVIEST]]
