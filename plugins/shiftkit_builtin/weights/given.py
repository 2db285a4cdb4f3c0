"""Weights that need no estimating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftkit.plugin import Rows, Shift, Vector, WeightEstimator, needs_column, to_weights

ANY_TARGET = ("moments", "sample", "selection", "none")


@dataclass
class Uniform(WeightEstimator):
    """Every row counts the same."""

    targets = ANY_TARGET
    streams = True
    always_equal = True

    def fit(self, shift: Shift) -> None:
        """There is nothing to learn."""

    def importance(self, rows: Rows) -> Vector:
        return np.ones(len(rows))


@dataclass
class KnownSelection(WeightEstimator):
    """A row stands for one over its probability of selection. New rows need theirs too.

    Reference: Horvitz and Thompson (1952), A generalization of sampling without replacement.
    """

    targets = ("selection",)
    streams = True

    def depends_on_label(self, shift: Shift) -> bool:
        chance = shift.selection.chance
        source = shift.source
        return callable(chance) and source.label is not None and needs_column(chance, source.label, source)

    def fit(self, shift: Shift) -> None:
        self.selection_ = shift.selection

    def importance(self, rows: Rows) -> Vector:
        return np.asarray(1 / self.selection_.chances(rows.frame))


@dataclass
class Column(WeightEstimator):
    """Importance from the source's column `name`, which is never used as a feature."""

    name: str = "shift_weight"
    targets = ANY_TARGET
    streams = True

    def reserved_columns(self) -> Sequence[str]:
        return [self.name]

    def fit(self, shift: Shift) -> None:
        """There is nothing to learn."""

    def importance(self, rows: Rows) -> Vector:
        return to_weights(rows.column(self.name), "weights")
